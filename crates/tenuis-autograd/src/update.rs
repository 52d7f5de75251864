//! The update operators: an optimizer's step as an operation on a weight and its states.
//!
//! Unlike an [`Op`](crate::op::Op) it has several results, which replace its targets, and no
//! gradient flows through it. The operators themselves are in `tenuis-optim`.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;
use tenuis_core::Result;
use tenuis_sparse::Array;
use tenuis_sparse::backend::Signature;

use crate::Tensor;

/// One step. Its targets are the weight, some states and perhaps a master copy of the weight.
pub trait UpdateOperator: Any + Send + Sync {
    /// The name of the function that users know it by.
    fn name(&self) -> &'static str;

    /// The number of states.
    fn states(&self) -> usize;

    /// Says why its settings or these operands do not suit. Each result has the signature of its
    /// target.
    fn check(&self, targets: &[Signature], inputs: &[Signature]) -> Result<()>;

    /// Replaces the targets by the results, in place where they own their memory. A failure leaves
    /// their values as they are.
    fn evaluate(&self, targets: &mut [&mut Array], inputs: &[&Array]) -> Result<()>;
}

/// An operator as tensors and graphs take it.
pub type UpdateOp = Arc<dyn UpdateOperator>;

/// Unless a master copy is among the targets, a half parameter steps its own.
pub(crate) fn apply(op: &UpdateOp, targets: &mut [&mut Tensor], inputs: &[&Array]) -> Result<()> {
    let (weight, others) = targets.split_first_mut().expect("there is a weight");
    if others.len() > op.states() {
        weight.set_master(None);
    } else if weight.is_param() || weight.has_master() {
        weight.keep_master()?;
    }
    let (weight, master) = weight.arrays_mut();
    let others = others.iter_mut().map(|other| &mut other.array);
    let mut arrays: SmallVec<[_; 4]> = [weight].into_iter().chain(others).chain(master).collect();
    op.evaluate(&mut arrays, inputs)?;
    drop(arrays);
    targets.iter_mut().for_each(|target| target.finish_step());
    Ok(())
}
