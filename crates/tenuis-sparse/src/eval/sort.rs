//! The largest or smallest few of each lane.

use tenuis_core::Result;
use tenuis_core::backend::element_count;
use tenuis_dense::backend::{Backend, Primitive, iota};
use tenuis_dense::prelude::*;

use crate::Array;
use crate::entries::{Cells, Entries, Pairs, offsets_of};
use crate::format::Structure;
use crate::sparse::Sparse;

/// The first `keep` of the positions that sort along the last axis.
///
/// Only a lane's entries and its first `keep` absent zeros can be among them. Those zeros lie in
/// its first `entries + keep` places, so these are stored too, and then only entries are sorted.
pub(super) fn first_positions(x: &Sparse, descending: bool, keep: usize) -> Result<Array> {
    let (last, device) = (x.shape.len() - 1, x.values().device());
    let (lanes, len) = (element_count(&x.shape[..last])?, x.shape[last]);
    let in_matrix = |lane: Dense, place: Dense, values: Dense| {
        let (shape, len) = ([lanes, len].into(), lane.shape()[0]);
        Entries::new(
            Cells { shape, coords: vec![lane, place], len, device: device.clone() },
            values,
        )
    };
    let Entries { cells, values, .. } = x.entries()?.deepen(last + 1)?;
    let lane = cells.project(0..last).ravel()?;

    let sizes = Dense::ones(cells.len, (DType::I64, device))?.segment_sum(&lane, lanes)?;
    let ends = sizes.try_add(keep)?.minimum(len)?;
    let Pairs { probes, items, .. } = Pairs::in_ranges(&ends.zeros_like()?, &ends)?;
    let zeros = Dense::zeros(items.shape(), (values.dtype(), device))?;
    let both =
        vec![in_matrix(lane, cells.coords[last].clone(), values), in_matrix(probes, items, zeros)];
    let Entries { cells, values, .. } =
        Entries::concat(both)?.build_sparse(Structure::CSR)?.entries()?;

    let by_value = Dense::apply(Primitive::ArgSort { descending, keep: cells.len }, &[&values])?;
    let order = by_value.take(&cells.coords[0].take(&by_value, 0)?.argsort(0)?, 0)?;
    let starts = offsets_of(&cells.coords[0], lanes)?.narrow(0, lanes, 0)?.unsqueeze(1)?;
    let firsts = order.take(&starts.try_add(iota::<Dense>(keep, device)?)?, 0)?;
    cells.coords[1].take(&firsts, 0)?.reshape(x.shape.clone().with(last, keep)).map(Array::from)
}
