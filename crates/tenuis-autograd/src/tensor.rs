//! An array that remembers how it was made.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use tenuis_core::{Element, FromElement, Result, ensure};
use tenuis_dense::backend::composite::{Composite, Few};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_random::backend::default_key;
use tenuis_sparse::backend::{SparseBackend, SparseOp, Structure, assign_in_format};
use tenuis_sparse::prelude::*;

use crate::control::{Branch, LoopResults, LoopSpec, eager, trial};
use crate::custom::DynCustomOp;
use crate::op::BasicOp;
use crate::ops::Differentiable;
use crate::param::{Move, Training};
use crate::random::dropout::dropout_mask;
use crate::tape::{self, Mode, Origin, ParamId};
use crate::update::{self, UpdateOp};
use crate::{CustomOp, Gradients, Ops};

/// A dense or sparse array whose gradient can be taken.
///
/// It has every method of [`Array`]. An operation on tensors that depend on a
/// [parameter](Self::param) is recorded, with just the operands that its derivative needs.
///
/// Those records and all views share memory with the parameter, and an optimizer that finds it
/// shared has to copy it. So [`detach`](Ops::detach) what you keep across a step, or compute it
/// under [`no_grad`](crate::no_grad).
#[derive(Clone)]
pub struct Tensor {
    pub(crate) array: Array,
    /// Where it came from, if it depends on a parameter.
    pub(crate) origin: Option<Origin>,
    pub(crate) training: Option<Arc<Training>>,
}

impl Tensor {
    /// A new parameter: a tensor that gradients are taken for, and that optimizers update.
    ///
    /// It keeps its identity through optimizers' steps and through assignments under
    /// [`no_grad`](crate::no_grad).
    pub fn param(value: impl Into<Array>) -> Self {
        Self::new_param(ParamId::new(), value.into())
    }

    /// A parameter that is one rank's part of a table, and that [`grad`](crate::grad) refuses.
    #[doc(hidden)]
    pub fn shard_param(array: Array) -> Self {
        Self::new_param(ParamId::of_shard(), array)
    }

    /// Whether it is a parameter.
    pub fn is_param(&self) -> bool {
        self.version().is_some()
    }

    /// Whether it is a parameter or was computed from one, so that gradients flow through it.
    pub fn requires_grad(&self) -> bool {
        self.origin.is_some()
    }

    /// The array that it holds.
    pub fn as_array(&self) -> &Array {
        &self.array
    }

    /// The gradient of this single number for each parameter that it depends on.
    ///
    /// This frees what the operations saved, so it can be called once; see [`grad`](crate::grad).
    ///
    /// # Errors
    /// [`Gradient`](crate::ErrorKind::Gradient) if this is not one real number, depends on no
    /// parameter, or has been through `backward` already.
    pub fn backward(&self) -> Result<Gradients> {
        tape::backward(self).map_err(|error| error.context("backward"))
    }
}

impl Tensor {
    #[inline]
    pub(crate) fn with_origin(array: Array, origin: Option<Origin>) -> Self {
        Self { array, origin, training: None }
    }

    fn ensure_assignable(&self, op: &str) -> Result<()> {
        ensure!(
            !(self.is_param() && tape::mode() == Mode::Recording),
            Gradient,
            "{op}: a parameter cannot be changed while gradients are recorded; use `no_grad`"
        );
        Ok(())
    }
}

#[inline(always)]
fn arrays<'a>(tensors: &[&'a Tensor]) -> SmallVec<[&'a Array; 3]> {
    match *tensors {
        [x] => SmallVec::from_buf_and_len([&x.array; 3], 1),
        [x, y] => SmallVec::from_buf_and_len([&x.array, &y.array, &y.array], 2),
        _ => tensors.iter().map(|tensor| &tensor.array).collect(),
    }
}

impl Backend for Tensor {
    #[inline]
    fn apply(op: Primitive, inputs: &[&Self]) -> Result<Self> {
        if trial::is_on() {
            return trial::apply(BasicOp::Primitive(op), inputs);
        }
        if !tape::records(inputs) {
            let converts = matches!(op, Primitive::Cast(_) | Primitive::Transfer(_));
            let mut result = Self::from(Array::apply(op, &arrays(inputs))?);
            result.mark_converted(converts && inputs[0].comes_from_a_param());
            return Ok(result);
        }
        let result = Array::apply(op.clone(), &arrays(inputs))?;
        Ok(tape::record(BasicOp::Primitive(op), inputs, result))
    }

    fn apply_composite(op: Composite, operands: &[&Self]) -> Result<Few<Self>> {
        if trial::is_on() {
            return op.define(operands);
        }
        if !tape::records(operands) {
            let results = Array::apply_composite(op, &arrays(operands))?;
            return Ok(results.into_iter().map(Self::from).collect());
        }
        match op.rules().saved().filter(|_| !operands.iter().any(|operand| operand.is_sparse())) {
            Some(saved) => {
                let results = Array::apply_composite(op.clone(), &arrays(operands))?;
                Ok(tape::record_composite(op, saved, operands, results))
            }
            None => op.define(operands),
        }
    }

    fn constant(value: Dense) -> Self {
        value.into()
    }

    fn apply_owned(self, op: Primitive, before: &[&Self], after: &[&Self]) -> Result<Self> {
        if trial::is_on() {
            return Self::apply(op, &[before, &[&self], after].concat());
        }
        if !(tape::records(before) || tape::records(&[&self]) || tape::records(after)) {
            return self.array.apply_owned(op, &arrays(before), &arrays(after)).map(Self::from);
        }
        // The buffer is given away only if the record does not hold on to it.
        let inputs: SmallVec<[_; 3]> =
            before.iter().chain([&&self]).chain(after).copied().collect();
        let pending = tape::Pending::new(BasicOp::Primitive(op.clone()), &inputs);
        drop(inputs);
        Ok(pending.finish(self.array.apply_owned(op, &arrays(before), &arrays(after))?))
    }

    fn apply_assign(&mut self, op: Primitive, others: &[&Self]) -> Result<()> {
        let is_in_place = match self.is_param() {
            true => tape::mode() != Mode::Recording,
            false => !(tape::records(&[self]) || tape::records(others) || trial::is_on()),
        };
        if is_in_place {
            return self.update(|array| array.apply_assign(op, &arrays(others)));
        }
        self.ensure_assignable(op.name())?;
        Array::close_checks_for(Some(&self.array), &arrays(others))?;
        // Only a value with a gradient needs its zeros stored.
        let keeps_zeros = !matches!(op, Primitive::SetSlice(_)) || tape::records(others);
        assign_in_format(self, op, others, keeps_zeros)
    }
}

impl SparseBackend for Tensor {
    #[inline]
    fn structure(&self) -> Structure {
        self.array.structure()
    }

    fn pattern_for(&self, values: &[usize]) -> Result<Self> {
        self.array.pattern_for(values).map(Self::from)
    }

    fn apply_sparse(op: SparseOp, inputs: &[&Self]) -> Result<Self> {
        if trial::is_on() {
            return trial::apply(BasicOp::Sparse(op), inputs);
        }
        if !tape::records(inputs) {
            let converts = matches!(op, SparseOp::Convert(_) | SparseOp::Prune(_));
            let mut result = Self::from(Array::apply_sparse(op, &arrays(inputs))?);
            result.mark_converted(converts && inputs[0].comes_from_a_param());
            return Ok(result);
        }
        let result = Array::apply_sparse(op.clone(), &arrays(inputs))?;
        Ok(tape::record(BasicOp::Sparse(op), inputs, result))
    }
}

impl Differentiable for Tensor {
    fn apply_custom(op: Arc<dyn DynCustomOp<Self>>, inputs: &[&Self]) -> Result<Vec<Self>> {
        let results = match trial::is_on() {
            true => trial::custom(&*op, inputs),
            false => op.forward(&arrays(inputs)),
        };
        let results = results.map_err(|error| error.context(op.name()))?;
        Ok(tape::record_custom(op, inputs, results))
    }

    fn apply_update(op: UpdateOp, targets: &mut [&mut Self], inputs: &[&Self]) -> Result<()> {
        update::apply(&op, targets, &arrays(inputs))
    }

    fn fresh_dropout_mask(&self, rate: f64) -> Result<Self> {
        dropout_mask(default_key(self.device())?, &self.array, rate).map(Self::from)
    }

    fn run_loop(spec: LoopSpec<'_, Self>) -> Result<LoopResults<Self>> {
        eager::run_loop(spec)
    }

    fn branch(predicate: &Self, [yes, no]: [Branch<'_, Self>; 2]) -> Result<Vec<Self>> {
        if predicate.item()? { yes() } else { no() }
    }

    fn at_hand(&self) -> Option<&Dense> {
        self.array.as_dense().filter(|x| x.device().is_cpu())
    }

    fn differentiate(y: &Self, wrt: &[&Self]) -> Result<Vec<Self>> {
        tape::grad(y, wrt).map_err(|error| error.context("grad"))
    }
}

impl ArrayLike for Tensor {
    #[inline]
    fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    #[inline]
    fn dtype(&self) -> DType {
        self.array.dtype()
    }

    #[inline]
    fn device(&self) -> &Device {
        self.array.device()
    }

    fn as_plain(&self) -> Option<&Dense> {
        self.array.as_dense().filter(|_| !tape::records(&[self]) && !trial::is_on())
    }

    tenuis_sparse::format_aware_methods!();
}

tenuis_dense::array_methods!(Tensor, inspect);
tenuis_sparse::sparse_methods!(Tensor, stored_values);

/// # Gradients
impl Tensor {
    crate::ops::ops!();
}

impl Ops for Tensor {
    fn detach(&self) -> Self {
        self.array.clone().into()
    }
}

impl Inspect for Tensor {
    fn elements(&self) -> Result<Dense> {
        self.array.elements()
    }

    fn to_vec<T: FromElement>(&self) -> Result<Vec<T>> {
        self.array.to_vec()
    }

    fn allclose(&self, other: &Self, rtol: f64, atol: f64) -> Result<bool> {
        self.array.allclose(&other.array, rtol, atol)
    }

    fn flat_nonzero(&self) -> Result<Dense> {
        self.array.flat_nonzero()
    }
}

impl StoredValues for Tensor {
    fn replace(&mut self, op: &str, value: Self) -> Result<()> {
        self.ensure_assignable(op)?;
        Array::close_checks_for(Some(&self.array), &[&value.array])?;
        if self.is_param() && !self.is_sparse() && value.shape() != self.shape() {
            self.finish_move(Move::Resize(value.shape().into()), value.array)?;
            self.finish_step();
            return Ok(());
        }
        if self.is_param() {
            return self.update(|array| array.replace(op, value.array));
        }
        *self = value;
        Ok(())
    }

    fn array(&self) -> &Array {
        &self.array
    }

    fn is_tracked(&self) -> bool {
        self.requires_grad()
    }
}

macro_rules! tensors_from {
    ($($type:ty),*) => {$(
        /// A constant: no gradient is taken for it.
        impl From<$type> for Tensor {
            #[inline]
            fn from(value: $type) -> Self {
                Self::with_origin(value.into(), None)
            }
        }
    )*};
}

tensors_from!(Array, Dense, Coo, Csr, Csc, Bsr, Bsc, RowSparse, SemiStructured);

/// A constant vector that takes over the buffer.
impl<T: Element> From<Vec<T>> for Tensor {
    fn from(values: Vec<T>) -> Self {
        Array::from(values).into()
    }
}

impl From<Tensor> for Array {
    fn from(tensor: Tensor) -> Self {
        tensor.array
    }
}

impl From<&Tensor> for Array {
    fn from(tensor: &Tensor) -> Self {
        tensor.array.clone()
    }
}

/// Tensors are equal if their arrays are.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        self.array == other.array
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.array, f)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_param() { "Parameter: " } else { "Tensor: " })?;
        fmt::Debug::fmt(&self.array, f)
    }
}
