//! Reading any array at a list of positions.

use tenuis_core::backend::{Span, element_count};
use tenuis_core::{Result, Shape};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::prelude::*;

use super::{Cells, Entries};
use crate::array::{Array, ArrayRef};

/// What an array holds at some cells.
pub(crate) struct Sample {
    /// The values, which broadcast to those of the cells. Absent ones are zero.
    pub(crate) values: Dense,
    /// For a sparse array, whether it has an entry at each of the cells, over all the axes that
    /// either indexes.
    pub(crate) is_stored: Option<Dense>,
}

/// Reads an array that broadcasts to the cells' shape, without stretching it.
pub(crate) fn sample(x: &Array, cells: &Cells) -> Result<Sample> {
    let added = cells.shape.len() - x.ndim();
    match x.to_ref() {
        ArrayRef::Sparse(sparse) => look_up(sparse.entries()?, cells),
        ArrayRef::Dense(dense) => {
            let x = compact(dense)?;
            let shape: Shape = std::iter::repeat_n(1, added).chain(x.shape().to_vec()).collect();
            let (lens, dense_lens) = shape.split_at(cells.indexed());
            let slices = x.reshape([&[element_count(lens)?], dense_lens].concat())?;
            let probes = Cells { shape, ..cells.clone() };
            let is_single = slices.shape()[0] == 1;
            let values = if is_single { slices } else { slices.take(&probes.ravel()?, 0)? };
            Ok(Sample { values, is_stored: None })
        }
    }
}

fn look_up(table: Entries, cells: &Cells) -> Result<Sample> {
    let added = cells.shape.len() - table.cells.shape.len();
    let shape: Vec<_> = std::iter::repeat_n(1, added).chain(table.cells.shape.to_vec()).collect();
    let table = table.broadcast(&shape)?.deepen(cells.indexed())?;
    let deep = cells.deepen(table.cells.indexed())?;
    // Keys pass over axes of length 1, so the table's shape makes the probes broadcast.
    let probes = Cells { shape: shape.into(), ..deep.clone() };
    let [keys, wanted] = table.cells.joint_keys(&probes)?;
    let order = keys.argsort(0)?;
    let keys = keys.take(&order, 0)?;
    let nearest = keys.searchsorted(&wanted, Side::Left)?;
    let is_stored = keys.pad([(0, 1)], -1)?.take(&nearest, 0)?.equal(&wanted)?;
    // An absent entry reads a row of zeros past the end.
    let picks = is_stored.if_else(order.pad([(0, 1)], 0)?.take(&nearest, 0)?, table.cells.len)?;
    let zeros = table.values.shape().iter().map(|_| (0, 0)).skip(1);
    let padded = table.values.pad([(0, 1)].into_iter().chain(zeros).collect::<Vec<_>>(), 0)?;
    let values = padded.take(&picks, 0)?.broadcast_to(deep.values_shape())?;
    Ok(Sample { values: values.reshape(cells.values_shape())?, is_stored: Some(is_stored) })
}

/// Undoes broadcasting: the axes along which a view repeats itself get length 1.
pub(crate) fn compact(x: &Dense) -> Result<Dense> {
    let axes = x.shape().iter().zip(x.strides());
    let spans =
        axes.map(|(&len, &stride)| Span::run(0, if stride == 0 { len.min(1) } else { len }));
    Dense::apply(Primitive::Slice(spans.collect()), &[x])
}
