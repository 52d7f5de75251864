//! Lookups in which each column of a batch has a table of its own.

use tenuis_autograd::nn::Bags;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::{Shape, bail, ensure};

pub(crate) fn ensure_integers(ids: &impl Ops) -> Result<()> {
    ensure!(ids.dtype().is_integer(), DType, "the ids are {}; `cast` them", ids.dtype());
    Ok(())
}

/// Checks that ids are `[…, columns]`.
pub(crate) fn ensure_columns(ids: &[usize], columns: usize) -> Result<()> {
    let fits = ids.last() == Some(&columns);
    ensure!(fits, Shape, "the ids are {}, not […, {columns}] for {columns} tables", Tuple(ids));
    Ok(())
}

/// The column of each id in some bags, in a shape that broadcasts against the ids. `all` numbers
/// the columns.
pub(crate) fn columns_in<V: Ops>(bags: &Bags<'_, V>, all: &V) -> Result<V> {
    let (ids, columns) = (bags.ids().0.shape(), all.shape()[0]);
    let Some(offsets) = bags.offsets() else {
        let (fits, ids) = (matches!(*ids, [.., len, _] if len == columns), Tuple(ids));
        ensure!(fits, Shape, "the ids are {ids}, not […, {columns}, size] for {columns} tables");
        return all.unsqueeze(1);
    };
    let (&[len], &[count @ (1..)]) = (ids, offsets.shape()) else {
        bail!(
            Shape,
            "the ids are {} and the offsets {}, not vectors",
            Tuple(ids),
            Tuple(offsets.shape())
        )
    };
    let bags = count - 1;
    ensure!(bags % columns == 0, Shape, "{bags} bags are not as many for each of {columns} tables");
    // The lookup checks the offsets. Here they need only be harmless.
    let ends = offsets.narrow(1, bags, 0)?.cast(DType::I64)?.clamp(0, len)?;
    let ended = ends.ones_like()?.segment_sum(&ends, len + 1)?.narrow(0, len, 0)?.cumsum(0)?;
    ended.remainder(columns)
}

/// From `[…, columns, width]` to `[…, columns * width]`.
pub(crate) fn join<V: Ops>(rows: V) -> Result<V> {
    let [batch @ .., columns, width] = rows.shape() else { unreachable!("the ids had columns") };
    rows.reshape(Shape::from([batch, &[columns * width]].concat()))
}

/// [`join`] for the rows of bags, which are in one list if they are ragged.
pub(crate) fn join_bags<V: Ops>(pooled: V, bags: &Bags<'_, V>, columns: usize) -> Result<V> {
    match (bags.offsets(), pooled.shape()) {
        (Some(_), &[bags, width]) => pooled.reshape([bags / columns, columns * width]),
        _ => join(pooled),
    }
}
