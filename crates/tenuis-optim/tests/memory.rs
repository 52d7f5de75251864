//! Memory is counted for the whole process, so these tests have a program of their own, and
//! take turns.

use std::sync::Mutex;

use peak_alloc::PeakAlloc;
use tenuis_autograd::prelude::*;
use tenuis_core::memory;
use tenuis_optim::update::{Step, sgd_mom_update};
use tenuis_optim::{Adam, Checkpoint, Optimizer, SavedRun, Sgd};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

static TURN: Mutex<()> = Mutex::new(());

#[test]
fn ten_thousand_steps_take_no_more_memory_than_the_first() -> Result<()> {
    let _turn = TURN.lock();
    let shape = [100_000, 16];
    let mut table = Tensor::param(Tensor::ones(shape, DType::F32)?);
    let mut optimizer = Sgd::new(1e-3).momentum(0.9).lazy();
    let mut weight = Tensor::zeros_in(Format::RowSparse, shape, DType::F32)?;
    let (mut velocity, mut peaks, mut heaps) = (weight.clone(), Vec::new(), Vec::new());
    for steps in [100, 10_000] {
        memory::reset_peak();
        for step in 0..steps {
            let grads = table.take([4, step % 3, 99_999], 0)?.sum(..)?.backward()?;
            sgd_mom_update(
                &mut weight,
                grads.get(&table).unwrap(),
                &mut velocity,
                0.9,
                Step::new(1e-3),
            )?;
            optimizer.step([&mut table], &grads)?;
        }
        peaks.push(memory::usage().peak);
        heaps.push(HEAP.current_usage());
    }
    assert!(peaks[1] <= peaks[0] && peaks[0] < 3 * table.as_array().nbytes(), "{peaks:?}");
    assert!(heaps[1] < heaps[0] + 10_000, "the heap grows by a byte a step or more: {heaps:?}");
    assert_eq!((weight.stored()?, velocity.stored()?), (5, 5));
    Ok(())
}

#[test]
fn a_state_is_freed_with_its_parameter_or_its_optimizer() -> Result<()> {
    let _turn = TURN.lock();
    let (mut optimizer, before) = (Adam::new(0.1).lazy(), memory::usage().live);
    let megabytes = || (memory::usage().live - before) >> 20;
    let trained = |optimizer: &mut Adam| -> Result<(Tensor, Tensor)> {
        let mut table = Tensor::param(Tensor::ones([1 << 16, 16], DType::BF16)?);
        let loss = table.take([7], 0)?.sum(..)?;
        optimizer.step([&mut table], &loss.backward()?)?;
        Ok((table, loss))
    };
    for _ in 0..5 {
        let (table, _loss) = trained(&mut optimizer)?;
        let _twin = optimizer.clone();
        assert_eq!(megabytes(), 2 + 3 * 4);
        drop(table);
        assert_eq!(megabytes(), 0);
    }
    let _kept = trained(&mut optimizer)?;
    drop(optimizer);
    assert_eq!(megabytes(), 2 + 4);
    Ok(())
}

#[test]
fn restoring_a_model_takes_no_memory_beside_it() -> Result<()> {
    let _turn = TURN.lock();
    let file = tempfile::NamedTempFile::new()?.into_temp_path();
    let mut table = Tensor::param(Tensor::ones([1 << 16, 16], DType::F32)?);
    let mut optimizer = Adam::new(0.5);
    let grads = table.take([7], 0)?.sum(..)?.backward()?;
    optimizer.step([&mut table], &grads)?;
    Checkpoint::new(&table).optimizer(&optimizer).save(&file)?;

    let mut served = Tensor::param(table.detach() * 2);
    memory::reset_peak();
    HEAP.reset_peak_usage();
    let before = [memory::usage().live, HEAP.current_usage()];
    SavedRun::load(&file)?.restore_model(&mut served)?;
    let extra = [memory::usage().peak - before[0], HEAP.peak_usage() - before[1]];
    assert!(extra.iter().all(|&bytes| bytes < table.nbytes() / 16), "{extra:?}");
    assert!(served == table && served.is_param());
    Ok(())
}
