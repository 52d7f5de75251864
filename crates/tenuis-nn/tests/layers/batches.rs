//! Batches, and reading them ahead.

use std::sync::mpsc;

use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind;
use tenuis_nn::{Batches, read_ahead};

use crate::support::assert_fails;

fn numbers(len: usize) -> Result<Tensor> {
    Tensor::arange(0, len, 1, DType::I64)
}

fn lists(batches: impl Iterator<Item = Result<Tensor>>) -> Result<Vec<Vec<i64>>> {
    batches.map(|batch| batch?.to_vec()).collect()
}

#[test]
fn an_epoch_has_each_row_once() -> Result<()> {
    let plain = Batches::new(numbers(5)?, 2)?;
    assert_eq!(lists(plain.epoch(3))?, [&[0, 1][..], &[2, 3], &[4]]);
    assert_eq!(lists(plain.without_remainder().epoch(0))?, [[0, 1], [2, 3]]);

    let order = |seed, epoch| lists(Batches::new(numbers(100)?, 7)?.shuffled(seed).epoch(epoch));
    let mut rows = order(1, 2)?.concat();
    assert!(order(1, 2)? != order(2, 1)? && order(1, 2)? != order(1, 3)?);
    rows.sort_unstable();
    assert_eq!(rows, Vec::from_iter(0..100));
    Ok(())
}

/// A saved count of steps means the same in every release.
#[test]
fn the_order_of_a_seed_is_pinned() -> Result<()> {
    let batches = Batches::new(numbers(8)?, 8)?.shuffled(7);
    assert_eq!(lists(batches.steps(0..2))?, [[7, 3, 4, 0, 2, 6, 5, 1], [7, 3, 5, 4, 2, 1, 6, 0]]);
    Ok(())
}

#[test]
fn a_run_resumes_at_any_step() -> Result<()> {
    let batches = Batches::new(numbers(10)?, 4)?.shuffled(3);
    let unbroken = lists((0..3).flat_map(|epoch| batches.epoch(epoch)))?;
    for done in 0..=9 {
        assert_eq!(lists(batches.steps(done..9))?, unbroken[done..]);
        assert_eq!(lists(batches.steps(0..9).skip(done))?, unbroken[done..]);
        assert_eq!(batches.steps(done..9).len(), 9 - done);
    }
    assert_eq!(lists(batches.epoch(usize::MAX))?.len(), 3);
    assert_eq!(Batches::new(numbers(0)?, 4)?.shuffled(0).steps(0..5).count(), 0);
    Ok(())
}

#[test]
fn every_format_gives_the_same_rows() -> Result<()> {
    let matrix = numbers(24)?.reshape([6, 4])?.remainder(5)?.cast(DType::F32)?;
    let formats = [Format::Dense, Format::Coo, Format::Csr, Format::Csc, Format::RowSparse];
    let mut tables = formats.iter().map(|&f| matrix.to_format(f)).collect::<Result<Vec<_>>>()?;
    tables.push(matrix.to_bsr([2, 2])?);
    let batches = Batches::new((numbers(6)?, &tables), 5)?;
    for batch in batches.epoch(0).chain(batches.shuffled(0).epoch(0)) {
        let (rows, tables) = batch?;
        for table in &tables {
            assert_eq!(table.to_dense()?, matrix.take(&rows, 0)?);
        }
        assert_eq!(tables.iter().map(Tensor::format).collect::<Vec<_>>()[..4], formats[..4]);
    }
    Ok(())
}

#[test]
fn data_that_has_no_common_rows_is_refused() -> Result<()> {
    use ErrorKind::{Shape, Value};
    let uneven = Batches::new((numbers(3)?, numbers(4)?), 2);
    assert_fails(uneven, Shape, r#"Batches: "1" has 4 rows, but "0" has 3"#);
    assert_fails(Batches::new(Tensor::new(1)?, 2), Shape, "Batches: ");
    assert_fails(Batches::new(Vec::<Tensor>::new(), 2), Shape, "Batches: ");
    assert_fails(Batches::new(numbers(3)?, 0), Value, "Batches: ");
    assert_fails(read_ahead(0..3, 0), Value, "read_ahead: ");
    Ok(())
}

#[test]
fn reading_ahead_keeps_the_order_and_the_length() -> Result<()> {
    let batches = Batches::new(numbers(50)?, 4)?.shuffled(0);
    let mut ahead = read_ahead(batches.epoch(1), 3)?;
    ahead.next();
    assert_eq!(ahead.len(), 12);
    assert_eq!(lists(ahead)?, lists(batches.epoch(1).skip(1))?);
    Ok(())
}

#[test]
fn an_endless_stream_is_read_no_further_than_its_depth() -> Result<()> {
    let (sender, made) = mpsc::channel();
    let ahead = read_ahead((0..).inspect(move |&item| sender.send(item).unwrap()), 3)?;
    assert_eq!(Vec::from_iter(made.iter().take(3)), [0, 1, 2]);
    drop(ahead);
    assert_eq!(made.iter().count(), 0);
    Ok(())
}

#[test]
#[should_panic(expected = "a broken reader")]
fn a_readers_panic_is_not_taken_for_the_end() {
    let items = (0..3).inspect(|&item| assert!(item < 2, "a broken reader"));
    read_ahead(items, 1).unwrap().for_each(drop);
}
