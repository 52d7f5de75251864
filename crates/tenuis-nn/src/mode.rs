//! Training or evaluation.

/// Whether a model is being trained. Each layer that cares takes it as an argument.
///
/// It has no bearing on gradients: evaluate inside [`no_grad`](tenuis_autograd::no_grad) to record
/// none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Dropout is on, and batch normalisation uses and records the batch's statistics.
    Train,
    /// Nothing is drawn, and nothing in the model changes.
    Eval,
}
