//! Composite operations, which bring their own derivatives.

use tenuis_core::Result;
use tenuis_dense::internal::composite::{Composite, Few, Saved};

use super::{Input, Part, Parts, conform};
use crate::Ops;

/// As [`derivatives`](super::derivatives) for a composite that has a derivative, given what that
/// saves.
pub fn composite_derivatives<V: Ops>(
    op: &Composite,
    inputs: &[Input<V>],
    outputs: &[V],
    grads: &[Option<V>],
    wanted: &[bool],
) -> Result<Parts<V>> {
    let saved: Few<_> = match op.rules().saved() {
        Some(Saved::Results) => outputs.iter().collect(),
        _ => inputs.iter().map(Input::value).collect(),
    };
    let shares = op.derivative(&saved, grads, wanted)?.into_iter().enumerate();
    let shares = shares.filter_map(|(at, share)| Some((at, share.filter(|_| wanted[at])?)));
    shares.map(|(at, share)| Ok((at, Part::Whole(conform(share, &inputs[at])?)))).collect()
}
