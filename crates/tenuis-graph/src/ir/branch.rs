//! The node of a `cond`.

use std::sync::Arc;

use tenuis_core::{DType, Result, ensure};
use tenuis_sparse::backend::Signature;

use super::{Body, Bound, Described, Op, Region, Signatures};
use crate::symbol::{Symbol, Symbols};

/// The results of a choice between two lists of symbols, which were made after `start`. What they
/// use of `bound` and of older symbols becomes the node's operands.
pub(crate) fn close_cond(
    predicate: &Symbol,
    start: u64,
    bound: &[Bound],
    results: [Vec<Symbol>; 2],
) -> Result<Symbols> {
    let captured = Region::of(results.iter().flatten(), |x| x.node.number < start).frontier;
    let branches = results.map(|results| Body::between(&captured, &results));
    let operands = [predicate.clone()].into_iter().chain(Bound::outer_of(bound, &captured));
    Symbol::record(Op::Cond(Arc::new(branches)), operands.collect())
}

pub(super) fn results([yes, no]: &[Body; 2], operands: &[Signature]) -> Result<Signatures> {
    let is_flag =
        |x: &Signature| !x.is_sparse() && x.ty.dtype == DType::Bool && x.ty.shape.is_empty();
    ensure!(operands.first().is_some_and(is_flag), Value, "cond: its predicate is not one bool");
    for branch in [yes, no] {
        let fits = branch.input_signatures() == &operands[1..];
        ensure!(fits, Value, "cond: its operands are not those that its branches take");
    }
    let (first, second) = (yes.outputs.len(), no.outputs.len());
    ensure!(first == second, Shape, "cond: its branches have {first} and {second} results");
    for (position, (due, given)) in yes.output_signatures().zip(no.output_signatures()).enumerate()
    {
        Described(given)
            .ensure_is(due, format_args!("cond: result {position} of the second branch"))?;
    }
    Ok(yes.output_signatures().cloned().collect())
}
