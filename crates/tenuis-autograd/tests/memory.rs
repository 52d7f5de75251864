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
