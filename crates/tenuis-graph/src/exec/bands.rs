//! A chain and the reduction that reads it, band by band, so that the chain's result stays in the
//! cache.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::kernel::parallel;
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_dense::kernel::Chain;
use tenuis_sparse::prelude::*;

use crate::ir::Reduction;

pub(super) fn reduce(chain: &Chain, reduction: &Reduction, inputs: &[&Dense]) -> Result<Dense> {
    let Reduction { op, ref axes, ref shape, rows, .. } = *reduction;
    let fold =
        |x: Dense| Dense::apply(Primitive::Reduce { op, axes: axes.clone(), keep: true }, &[&x]);
    let band = |rows: Range<usize>| {
        let part = |x: &&Dense| match x.ndim() == shape.len() && x.shape()[0] > 1 {
            true => x.narrow(rows.start, rows.len(), 0),
            false => Ok(Dense::clone(x)),
        };
        let parts = inputs.iter().map(part).collect::<Result<Vec<_>>>()?;
        fold(chain.apply(&Vec::from_iter(&parts))?)
    };
    let bands = parallel::map(parallel::ranges(shape[0], rows), band);
    let joined = Dense::concat(&bands.into_iter().collect::<Result<Vec<_>>>()?, 0)?;
    let whole = if axes.contains(&0) { fold(joined)? } else { joined };
    whole.reshape(reduction.result.shape.clone())
}
