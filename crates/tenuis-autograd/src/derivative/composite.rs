//! Composite operations, which bring their own derivatives.

use smallvec::smallvec;
use tenuis_core::Result;
use tenuis_dense::backend::composite::{Composite, Few, Gather, Saved};

use super::pieces::Picks;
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
    if let (&Composite::Gather(Gather { axis }), [x, indices], [Some(g)]) = (op, inputs, grads) {
        let picks = Picks { axis, indices: indices.value().clone(), are_elements: true };
        return Ok(smallvec![(0, Contribution::Picked(x.signature.ty.clone(), picks, g.clone()))]);
    }
    let saved: Few<_> = match op.rules().saved() {
        Some(Saved::Results) => outputs.iter().collect(),
        Some(Saved::Indices) => smallvec![inputs[1].value()],
        Some(Saved::Nothing) => Few::new(),
        _ => inputs.iter().map(SavedInput::value).collect(),
    };
    let grads = op.derivative(&saved, grads, wanted)?.into_iter().enumerate();
    let grads = grads.filter_map(|(at, grad)| Some((at, grad.filter(|_| wanted[at])?)));
    grads.map(|(at, grad)| Ok((at, Contribution::Whole(conform(grad, &inputs[at])?)))).collect()
}
