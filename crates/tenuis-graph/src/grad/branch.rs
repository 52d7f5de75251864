//! The gradient of a `cond` is a `cond`. Each branch computes again what its derivative reads, so
//! the one not taken neither runs nor keeps anything.

use tenuis_autograd::internal::zeros;
use tenuis_core::Result;
use tenuis_sparse::Formats;

use super::backpropagate;
use crate::ir::{Body, Bound, Gather, close_cond};
use crate::symbol::{Symbol, next_number};

pub(super) fn derivatives(
    branches: &[Body; 2],
    operands: &[Symbol],
    grads: &[Option<Symbol>],
    wanted: &[bool],
    keeping: Gather,
) -> Result<Vec<(usize, Symbol)>> {
    let start = next_number();
    let bound: Vec<_> = operands[1..].iter().map(Bound::captured).collect();
    let arguments: Vec<_> = bound.iter().map(|bound| bound.inner.clone()).collect();
    let positions: Vec<_> = (1..operands.len()).filter(|&position| wanted[position]).collect();
    let targets: Vec<_> =
        positions.iter().map(|position| arguments[position - 1].clone()).collect();
    let [yes, no] = branches.each_ref().map(|branch| {
        let seeds = branch.replay(arguments.clone())?.into_iter().zip(grads);
        backpropagate(seeds.filter_map(|(y, g)| Some((y, g.clone()?))).collect(), &targets, keeping)
    });

    let (mut reached, mut results) = (Vec::new(), [Vec::new(), Vec::new()]);
    for (position, shares) in positions.into_iter().zip(yes?.into_iter().zip(no?)) {
        let shares = match shares {
            (None, None) => continue,
            (Some(yes), None) => [yes.clone(), zeros(yes.signature())?],
            (None, Some(no)) => [zeros(no.signature())?, no],
            (Some(yes), Some(no)) if yes.format() == no.format() => [yes, no],
            (Some(yes), Some(no)) => [yes.to_dense()?, no.to_dense()?],
        };
        reached.push(position);
        results.iter_mut().zip(shares).for_each(|(results, share)| results.push(share));
    }
    Ok(reached.into_iter().zip(close_cond(&operands[0], start, &bound, results)?).collect())
}
