//! The call of ours that stands for each operation of the corpus, in a file for each family.

mod control_flow;
mod convolution;
mod files;
mod functions;
pub(crate) mod general;
mod layers;
mod optim;
mod random;
mod sequences;
mod sparse;

use tenuis::Tensor;

use crate::case::{Case, Outcome, Stop};

/// Runs a case on its inputs, or stops with [`Stop::Unmapped`] if the operation is another family's.
type Family = fn(&Case, &[Tensor]) -> Outcome<Vec<Tensor>>;

const FAMILIES: &[Family] = &[
    layers::run,
    general::run,
    convolution::run,
    functions::run,
    sparse::run,
    optim::run,
    random::run,
    files::run,
    control_flow::run,
    sequences::run,
];

pub(crate) fn run(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let mut outcomes = FAMILIES.iter().map(|family| family(case, inputs));
    outcomes.find(|outcome| !matches!(outcome, Err(Stop::Unmapped))).unwrap_or(Err(Stop::Unmapped))
}
