//! What each primitive does to dense arrays: it brings the operands into the form that a kernel
//! family takes, and calls the kernel of their device.

mod check;
mod elementwise;
mod index;
mod layout;
mod matmul;
mod reduce;

use smallvec::SmallVec;
use tenuis_core::backend::element_count;
use tenuis_core::device::{Input, MapFn};
use tenuis_core::kernel::Storage;
use tenuis_core::{BinaryOp, Result};

pub(crate) use check::{check_on_device, ensure_within};
pub use check::{close_checks_for, confined_on_device};
pub(crate) use elementwise::{as_inputs, map};
pub use index::add_to_rows;
pub(crate) use index::packed_indices;
pub use layout::inverse_permutation;

use crate::Dense;
use crate::api::Backend;
use crate::composite::{Composite, Few};
use crate::primitive::{Primitive, Type};

impl Backend for Dense {
    #[inline]
    fn apply(op: Primitive, inputs: &[&Self]) -> Result<Self> {
        match (&op, inputs) {
            (&Primitive::Binary(op), [lhs, rhs]) if op != BinaryOp::Pow => {
                elementwise::binary(op, lhs, rhs)
            }
            (Primitive::Reshape(_) | Primitive::Permute(_) | Primitive::Slice(_), [x]) => {
                layout::view(&op, x).map_err(|error| error.context(op.name()))
            }
            _ => evaluate(&op, inputs),
        }
    }

    fn apply_composite(op: Composite, operands: &[&Self]) -> Result<Few<Self>> {
        op.evaluate(operands)
    }

    fn constant(value: Dense) -> Self {
        value
    }

    fn apply_owned(mut self, op: Primitive, before: &[&Self], after: &[&Self]) -> Result<Self> {
        let inputs = operands(before, &self, after);
        let result = op.type_for(&inputs)?;
        if let (&Primitive::IndexAdd { axis }, &[indices, values]) = (&op, after) {
            drop(inputs);
            return index::index_add(self, indices, values, axis)
                .map_err(|error| error.context(op.name()));
        }
        if !self.owns_storage() || result.dtype != self.dtype() || *result.shape != *self.shape() {
            return elementwise::evaluate(&op, &inputs, result)
                .map_err(|error| error.context(op.name()));
        }
        let args = elementwise::checked_args(&op, &inputs).map_err(|it| it.context(op.name()))?;
        drop(inputs);
        elementwise::overwrite(&mut self, &args, before, after)?;
        Ok(self)
    }

    fn apply_assign(&mut self, op: Primitive, others: &[&Self]) -> Result<()> {
        let result = op.type_for(&operands(&[], self, others))?;
        Type::of(self).ensure_holds(op.name(), &result)?;
        if let Primitive::SetSlice(spans) = &op {
            close_checks_for(Some(self), others)?;
            return layout::set_slice(self, spans, others[0]);
        }
        let args = elementwise::checked_args(&op, &operands(&[], self, others))
            .map_err(|error| error.context(op.name()))?;
        close_checks_for(Some(self), others)?;
        elementwise::overwrite(self, &args, &[], others)
    }
}

fn operands<'a>(
    before: &[&'a Dense],
    x: &'a Dense,
    after: &[&'a Dense],
) -> SmallVec<[&'a Dense; 3]> {
    before.iter().chain([&x]).chain(after).copied().collect()
}

fn evaluate(op: &Primitive, inputs: &[&Dense]) -> Result<Dense> {
    use Primitive::*;
    let result = op.type_for(inputs)?;
    let run = || match (op, inputs) {
        (Full(_, value), []) => elementwise::full(result, *value),
        (Iota(_), []) => Dense::by_kernel(result, |kernels, out| kernels.iota(out)),
        (Detach, &[x]) => Ok(x.clone()),
        (Contiguous, [x]) => Ok(x.packed(x.dtype())?.into_owned()),
        (Cast(dtype), &[x]) if *dtype == x.dtype() => Ok(x.clone()),
        (Cast(dtype), [x]) => map(MapFn::Identity, *dtype, &[Input::Array(x.view())], result),
        (Transfer(device), &[x]) if device == x.device() => Ok(x.clone()),
        (Transfer(device), [x]) => {
            let copy = Storage::transfer(x.packed(x.dtype())?.flat(), device)?;
            Ok(Dense::from_storage(copy, result.shape))
        }
        (Unary(_) | Binary(_) | WithScalar { .. } | Select | Root(_), _) => {
            elementwise::evaluate(op, inputs, result)
        }
        (Triangle { upper, offset }, [x]) => index::triangle(x, *upper, *offset),

        (Broadcast(shape), [x]) => {
            element_count(shape).map(|_| x.with_layout(x.layout().broadcast(result.shape)))
        }
        (SetSlice(spans), &[x, value]) => {
            let mut copy = x.clone();
            layout::set_slice(&mut copy, spans, value).map(|()| copy)
        }
        (Concat { axis }, _) => layout::concat(inputs, *axis, result),

        (Reduce { op, axes, .. }, [x]) => reduce::reduce(*op, x, axes, result),
        (ArgReduce { op, axis }, [x]) => reduce::arg_reduce(*op, x, *axis, result),
        (Scan { op, axis }, [x]) => reduce::scan(*op, x, *axis, result),
        (Segment(op), [x, offsets]) => reduce::segment(*op, x, offsets, result),
        (ArgSort { descending, .. }, [x]) => index::argsort(x, *descending, result),
        (SearchSorted(side), [x, needles]) => index::search_sorted(x, needles, *side, result),

        (&Positions { op, len, wrap }, [x]) => index::positions(op, x, len, wrap),
        (Take { axis }, [x, indices]) => index::take(x, indices, *axis, result),
        (IndexAdd { axis }, &[x, indices, values]) => {
            index::index_add(x.clone(), indices, values, *axis)
        }
        (MatMul, [lhs, rhs]) => matmul::matmul(lhs, rhs, result),
        _ => unreachable!("{} does not take {} inputs", op.name(), inputs.len()),
    };
    run().map_err(|error| error.context(op.name()))
}
