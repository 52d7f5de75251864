//! Memory is counted for the whole process, so these tests have a program of their own, and take turns.

use std::sync::Mutex;

use tenuis_autograd::prelude::*;
use tenuis_core::memory;

const SIDE: usize = 1_000_000;

static TURN: Mutex<()> = Mutex::new(());

/// The most bytes held at once by a forward and backward pass, operands included.
fn peak(
    format: Format,
    entries: usize,
    loss: fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<usize> {
    memory::reset_peak();
    let indices = Dense::from_fn([2, entries], |at| {
        ((at[1] * [7919, 104_729][at[0]] + at[0]) % SIDE) as i32
    })?;
    let a = Array::from(Coo::new(indices, Dense::ones(entries, DType::F32)?, [SIDE; 2])?)
        .to_format(format)?;
    let (a, x) = (Tensor::param(a), Tensor::param(Tensor::ones([SIDE, 8], DType::F32)?));
    let grads = loss(&a, &x)?.backward()?;
    assert!(grads.get(&a).is_none_or(|g| g.stored().unwrap() == entries) && !grads.is_empty());
    Ok(memory::usage().peak)
}

#[test]
fn backward_through_a_vast_matrix_makes_nothing_dense() -> Result<()> {
    let _turn = TURN.lock();
    let losses: [fn(&Tensor, &Tensor) -> Result<Tensor>; 3] = [
        |a, x| a.matmul(x)?.sum(..),
        |a, x| a.sampled_addmm(x, &x.t()?, 1, 1)?.sum(..),
        |a, _| (a.sin()? * a + a.t()?).sum(..),
    ];
    for format in [Format::Csr, Format::Csc, Format::Coo] {
        for (position, loss) in losses.into_iter().enumerate() {
            let (tenth, whole) = (peak(format, SIDE / 10, loss)?, peak(format, SIDE, loss)?);
            assert!(
                whole < 300_000_000 && whole <= 13 * tenth,
                "loss {position} of {format}: {tenth}, then {whole}"
            );
        }
    }
    Ok(())
}

/// The most bytes that `work` holds at once.
fn extra(work: impl FnOnce() -> Result<()>) -> Result<usize> {
    memory::reset_peak();
    let before = memory::usage().live;
    work()?;
    Ok(memory::usage().peak - before)
}

#[test]
fn products_cost_the_rows_of_a_table_that_they_touch() -> Result<()> {
    const ROWS: usize = 20_000;
    const WIDTH: usize = 256;
    let _turn = TURN.lock();
    let contiguous = |dtype| Tensor::ones([ROWS, WIDTH], dtype)?.contiguous();
    let transposed = Tensor::ones([WIDTH, ROWS], DType::F32)?.contiguous()?.t()?;
    // A table that is read where it lies is not copied however many ids there are.
    for (table, per_bag) in
        [(contiguous(DType::F16)?, 1), (contiguous(DType::BF16)?, ROWS / 100), (transposed, 1)]
    {
        let (dtype, limit) = (table.dtype(), table.as_array().nbytes() / 2);
        let id = |at: &[usize]| ((at[0] + at[1]) * 7 % ROWS) as i64;
        let ids = Tensor::from(Dense::from_fn([100, per_bag], id)?);
        let cells = Dense::from_fn([2, 100, per_bag], |at| [at[1] as i64, id(&at[1..])][at[0]])?;
        let ones = Dense::ones(100 * per_bag, dtype)?;
        let bags = Coo::new(cells.reshape([2, 100 * per_bag])?, ones, [100, ROWS])?;
        let (bags, few) = (Tensor::from(bags).to_csr()?, Tensor::ones([100, WIDTH], dtype)?);
        let (by_columns, trained) = (bags.t()?.to_csr()?.t()?, Tensor::param(table.clone()));
        let peaks = [
            extra(|| {
                let sums = nn::embedding_bag(&trained, nn::Bags::new(&ids), Aggregation::Sum)?;
                sums.sum(..)?.backward().map(drop)
            })?,
            extra(|| bags.matmul(&table).map(drop))?,
            extra(|| bags.sampled_matmul(&few, &table.t()?).map(drop))?,
            match per_bag {
                1 => extra(|| by_columns.matmul_as(&table, Format::RowSparse).map(drop))?,
                _ => 0,
            },
        ];
        assert!(peaks.iter().all(|&peak| peak < limit), "{dtype}, {per_bag} to a bag: {peaks:?}");
    }
    Ok(())
}

/// A square matrix with `per_row` entries in each row.
fn banded(side: usize, per_row: usize, format: Format) -> Result<Tensor> {
    let cells =
        Dense::from_fn([2, side, per_row], |at| ((at[1] + at[0] * at[2] * 37) % side) as i32)?;
    let (cells, ones) =
        (cells.reshape([2, side * per_row])?, Dense::ones(side * per_row, DType::F32)?);
    Tensor::from(Coo::new(cells, ones, [side; 2])?).to_format(format)
}

#[test]
fn the_shares_of_a_sparse_weight_do_not_pile_up() -> Result<()> {
    let _turn = TURN.lock();
    let w = Tensor::param(banded(1000, 100, Format::Csr)? / 100.0);
    let mut state = Tensor::ones(1000, DType::F32)?;
    for _ in 0..200 {
        state = w.matmul(&state)?;
    }
    let bytes = extra(|| state.sum(..)?.backward().map(drop))?;
    assert!(bytes < 10 * w.nbytes(), "{bytes}");
    Ok(())
}

#[test]
fn one_more_accumulated_batch_costs_its_own_rows() -> Result<()> {
    let _turn = TURN.lock();
    let table = Tensor::param(Tensor::ones([100_000, 8], DType::F32)?);
    let mut grads = table.narrow(0, 50_000, 0)?.sum(..)?.backward()?;
    let bytes = extra(|| grads.accumulate(table.take([7, 60_000], 0)?.sum(..)?.backward()?))?;
    assert!(bytes < 50_000, "{bytes}");
    assert_eq!(grads.get(&table).unwrap().stored()?, 50_001);
    Ok(())
}

#[test]
fn a_row_or_a_column_in_turn_costs_its_own_entries() -> Result<()> {
    const SIDE: usize = 70_000;
    let _turn = TURN.lock();
    let formats = [Format::Coo, Format::Csr, Format::Csc, Format::Bsr([2, 2]), Format::Bsc([2, 2])];
    let mut cases = vec![(Tensor::ones([SIDE, 8], DType::F32)?.to_row_sparse()?, 0)];
    for format in formats {
        let x = banded(SIDE, 8, format)?;
        cases.extend([(x.clone(), 0), (x, 1)]);
    }
    for (x, axis) in cases {
        // By then the passes have cost what an index does, and one is built.
        (0..130).try_for_each(|at| x.select(at, axis).map(drop))?;
        let bytes = extra(|| x.select(2, axis).map(drop))?;
        assert!(bytes < SIDE, "{bytes} for axis {axis} of {}", x.format());
    }
    Ok(())
}

#[test]
fn the_gradients_of_many_slices_cost_the_entries_once() -> Result<()> {
    let _turn = TURN.lock();
    let x = Tensor::param(banded(5000, 10, Format::Csr)?);
    let parts = x.chunk(500, 0)?.iter().map(|rows| rows.sum(..)).collect::<Result<Vec<_>>>()?;
    let (loss, mut grads) = (Tensor::stack(&parts, 0)?.sum(..)?, Gradients::default());
    let bytes = extra(|| grads.accumulate(loss.backward()?))?;
    assert!(bytes < 30 * x.nbytes(), "{bytes}");
    assert_eq!(grads.get(&x), Some(&x));
    Ok(())
}

#[test]
fn clearing_rows_of_a_tracked_matrix_stores_no_zeros() -> Result<()> {
    let _turn = TURN.lock();
    let x = Tensor::param(Tensor::eye_in(Format::Csr, 100_000, DType::F32)?);
    let mut y = &x * 2.0;
    y.assign(s![..30_000], 0)?;
    y.assign(s![30_000..50_000], Tensor::new(0.0_f32)?)?;
    assert_eq!(y.stored()?, 50_000);
    assert_eq!(y.sum(..)?.backward()?.get(&x).unwrap().sum(..)?.item::<f32>()?, 100_000.0);
    Ok(())
}

#[test]
fn extreme_aggregates_take_the_memory_of_their_result() -> Result<()> {
    let _turn = TURN.lock();
    let x = Tensor::param(Tensor::ones([10_000, 128], DType::F32)?);
    let a = Tensor::param(banded(10_000, 20, Format::Csr)?);
    let bytes = extra(|| a.aggregate(&x, Aggregation::Max)?.sum(..)?.backward().map(drop))?;
    assert!(bytes < 8 * x.nbytes(), "{bytes}");
    Ok(())
}

#[test]
fn extremes_of_bags_do_not_copy_their_rows() -> Result<()> {
    const WIDTH: usize = 512;
    let _turn = TURN.lock();
    let table = Tensor::param(Tensor::ones([500, WIDTH], DType::F32)?.contiguous()?);
    let ids = Tensor::from_fn([50, 1000], |at| ((at[0] + at[1] * 7) % 500) as i64)?;
    let weights = Tensor::param(Tensor::ones(ids.shape(), DType::F32)?);
    let copies = ids.size()? * WIDTH * size_of::<f32>();
    for bags in [nn::Bags::new(&ids), nn::Bags::new(&ids).weights(&weights).padding(3)] {
        let pooled = || nn::embedding_bag(&table, bags, Aggregation::Max);
        let bytes = extra(|| pooled()?.sum(..)?.backward().map(drop))?;
        assert!(bytes < copies / 4, "{bytes}");
    }
    Ok(())
}

#[test]
fn a_masked_product_does_not_write_out_the_terms_of_a_hub() -> Result<()> {
    const SIDE: usize = 20_000;
    let _turn = TURN.lock();
    let hub = Tensor::ones([1, SIDE], DType::F32)?.to_csr()?.pad([(0, SIDE - 1), (0, 0)], 0)?;
    let graph = banded(SIDE, 3, Format::Csr)? + &hub + hub.t()?;
    // Integers have no kernel of their own.
    for graph in [graph.cast(DType::I32)?, graph] {
        let bytes = extra(|| graph.sampled_matmul(&graph, &graph).map(drop))?;
        assert!(bytes < 60 * graph.nbytes(), "{bytes}");
    }
    Ok(())
}
