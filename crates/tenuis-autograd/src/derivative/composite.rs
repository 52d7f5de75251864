//! Composite operations, which bring their own derivatives.

use tenuis_core::Result;
use tenuis_dense::backend::composite::{Composite, Few, Saved};

use super::{Contribution, Contributions, SavedInput, conform};
use crate::Ops;

/// As [`derivatives`](super::derivatives) for a composite that has a derivative, given what that
/// saves.
pub fn composite_derivatives<V: Ops>(
    op: &Composite,
    inputs: &[SavedInput<V>],
    outputs: &[V],
    grads: &[Option<V>],
    wanted: &[bool],
) -> Result<Contributions<V>> {
    let saved: Few<_> = match op.rules().saved() {
        Some(Saved::Results) => outputs.iter().collect(),
        _ => inputs.iter().map(SavedInput::value).collect(),
    };
    let grads = op.derivative(&saved, grads, wanted)?.into_iter().enumerate();
    let grads = grads.filter_map(|(at, grad)| Some((at, grad.filter(|_| wanted[at])?)));
    grads.map(|(at, grad)| Ok((at, Contribution::Whole(conform(grad, &inputs[at])?)))).collect()
}
