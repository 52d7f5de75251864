//! The gradient of a `cond` is a `cond`. Each branch computes again what its derivative reads, so
//! the one not taken neither runs nor keeps anything.

use std::collections::HashMap;

use tenuis_autograd::backend::zeros;
use tenuis_core::{DType, Result};

use super::contributions::before_masking;
use super::presence::{Gradient, Presence, flag_of};
use super::unrounded;
use crate::ir::{Body, Bound, Gather, close_cond};
use crate::symbol::{Symbol, next_number};

pub(super) fn derivatives(
    branches: &[Body; 2],
    operands: &[Symbol],
    grads: &[Option<Gradient>],
    wanted: &[bool],
    keeping: Gather,
) -> Result<Vec<(usize, Gradient)>> {
    let start = next_number();
    let bound: Vec<_> = operands[1..].iter().map(Bound::captured).collect();
    let arguments: Vec<_> = bound.iter().map(|bound| bound.inner.clone()).collect();
    let positions: Vec<_> = (1..operands.len()).filter(|&position| wanted[position]).collect();
    let targets: Vec<_> =
        positions.iter().map(|position| arguments[position - 1].clone()).collect();
    let [yes, no] = branches.each_ref().map(|branch| {
        let seeds = branch.replay(arguments.clone())?.into_iter().zip(grads);
        unrounded(seeds.filter_map(|(y, g)| Some((y, g.clone()?))).collect(), &targets, keeping)
    });

    let mut results = [Vec::new(), Vec::new()];
    let mut give = |pair: [Symbol; 2]| {
        results.iter_mut().zip(pair).for_each(|(results, one)| results.push(one));
        results[0].len() - 1
    };
    // Gradients that exist together share a flag.
    let (mut reached, mut flags) = (Vec::new(), HashMap::new());
    for (position, (mut yes, mut no)) in positions.into_iter().zip(yes?.into_iter().zip(no?)) {
        let is_unmasked = unmask(yes.iter_mut().chain(&mut no), &arguments[position - 1]);
        let dtypes = yes.iter().chain(&no).map(|g| g.value.dtype());
        let dtype = dtypes.fold(operands[position].dtype(), DType::promote);
        let value = |g: &Option<Gradient>| g.clone().map(|g| g.or_zeros()?.cast(dtype)).transpose();
        let value = give(match (value(&yes)?, value(&no)?) {
            (None, None) => continue,
            (Some(yes), None) => [yes.clone(), zeros(yes.signature())?],
            (None, Some(no)) => [zeros(no.signature())?, no],
            (Some(yes), Some(no)) if yes.format() == no.format() => [yes, no],
            (Some(yes), Some(no)) => [yes.to_dense()?, no.to_dense()?],
        });
        let sides = [yes.as_ref(), no.as_ref()];
        let mut flag = None;
        if !sides.iter().all(|g| g.is_some_and(|g| g.presence.is_sure())) {
            let ids = sides.map(|g| g.map(|g| Vec::from_iter(g.presence.ids())));
            let pair = [flag_of(sides[0])?, flag_of(sides[1])?];
            flag = Some(*flags.entry(ids).or_insert_with(|| give(pair)));
        }
        reached.push((position, value, flag, is_unmasked));
    }
    let results = close_cond(&operands[0], start, &bound, results)?;
    let gradient = |(position, value, flag, is_unmasked): (usize, usize, Option<usize>, bool)| {
        let presence = flag.map_or(Presence::SURE, |flag| Presence::of(&results[flag]));
        let value = match is_unmasked {
            true => results[value].sparse_mask(&operands[position])?,
            false => results[value].clone(),
        };
        Ok((position, Gradient::clean(value, presence)))
    };
    reached.into_iter().map(gradient).collect()
}

/// Takes the masking by `pattern` off the branches' gradients, if they then still have one format.
fn unmask<'a>(sides: impl Iterator<Item = &'a mut Gradient>, pattern: &Symbol) -> bool {
    let sides = sides.map(|g| Some((before_masking(&g.value, pattern)?, g)));
    let Some(sides) = sides.collect::<Option<Vec<_>>>() else { return false };
    let agree = sides.array_windows().all(|[yes, no]| yes.0.signature() == no.0.signature());
    if agree {
        sides.into_iter().for_each(|(entries, g)| g.value = entries);
    }
    agree
}
