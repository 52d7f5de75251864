//! How a value carries out an operation: by passing it to tensors or to symbols.

use std::borrow::Cow;

use smallvec::SmallVec;
use tenuis::prelude::*;
use tenuis::traits::Draws;
use tenuis_autograd::backend::records;
use tenuis_dense::backend::composite::{Composite, Few};
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_random::backend::DrawOp;
use tenuis_sparse::backend::{SparseBackend, SparseOp, Structure};

use super::snapshot::snapshot;
use super::{Value, is_borrowed, is_tracing};

macro_rules! either {
    ($value:expr, $inner:ident => $result:expr) => {
        match $value {
            Value::Eager($inner) => $result,
            Value::Traced($inner) => $result,
        }
    };
}

pub(super) fn refs<'a, T: Clone>(list: &'a [Cow<'_, T>]) -> SmallVec<[&'a T; 3]> {
    list.iter().map(|item| &**item).collect()
}

pub(super) fn symbols(values: &[&Value]) -> Result<Vec<Cow<'static, Symbol>>> {
    values.iter().map(|value| value.symbol().map(Cow::Owned)).collect()
}

/// The operands of one operation, with copies of the borrowed ones that it could keep.
pub(super) fn tensors<'a>(
    values: &[&'a Value],
    takes_indices: bool,
) -> Result<Vec<Cow<'a, Tensor>>> {
    let is_recorded = values.iter().any(|value| value.eager().is_ok_and(|it| records(&[it])));
    let tensor = |&value: &&'a Value| {
        let may_index = takes_indices && value.dtype().is_integer() && !value.is_sparse();
        match (is_recorded || may_index) && value.is_borrowed() {
            true if value.is_sparse() => snapshot(value).map(Cow::Owned),
            true => value.tensor().map(Cow::Owned),
            false => value.peek(),
        }
    };
    values.iter().map(tensor).collect()
}

pub(super) fn are_traced(values: &[&Value]) -> bool {
    values.iter().any(|value| value.is_traced())
}

/// Whether a primitive may check integers once, and then trust them as positions.
fn takes_indices(op: &Primitive) -> bool {
    use Primitive::{IndexAdd, Positions, Segment, Take};
    matches!(op, IndexAdd { .. } | Positions { .. } | Segment(_) | Take { .. })
}

fn is_by_lanes(x: &Tensor) -> bool {
    x.ndim() == 2 && matches!(x.format(), Format::Csr | Format::Csc)
}

/// Whether a product reads this factor, the left (0) or the right (1), in another order than its
/// own.
fn is_reordered(factor: &Tensor, side: usize) -> bool {
    match factor.format() {
        Format::Csr | Format::Bsr(_) => side == 1,
        Format::Csc | Format::Bsc(_) => side == 0,
        format => format == Format::Coo,
    }
}

impl Backend for Value {
    fn apply(op: Primitive, inputs: &[&Self]) -> Result<Self> {
        // Where tensors would only pass the operands on, it is quicker to skip them.
        let is_direct =
            !(takes_indices(&op) || matches!(op, Primitive::Cast(_) | Primitive::Transfer(_)));
        match *inputs {
            [x] if is_direct && let Some(x) = x.as_plain() => {
                Dense::apply(op, &[x]).map(Self::from)
            }
            [x, y] if is_direct && let (Some(x), Some(y)) = (x.as_plain(), y.as_plain()) => {
                Dense::apply(op, &[x, y]).map(Self::from)
            }
            [a @ Self::Eager(x)] if !a.is_borrowed() => Tensor::apply(op, &[x]).map(Self::Eager),
            [a @ Self::Eager(x), b @ Self::Eager(y)] if !(a.is_borrowed() || b.is_borrowed()) => {
                Tensor::apply(op, &[x, y]).map(Self::Eager)
            }
            _ if are_traced(inputs) => {
                Symbol::apply(op, &refs(&symbols(inputs)?)).map(Self::Traced)
            }
            // This transpose reads no value, and shares the snapshots.
            [Self::Eager(x)] if matches!(op, Primitive::Permute(_)) && is_by_lanes(x) => {
                Tensor::apply(op, &[x]).map(Self::Eager)
            }
            _ => {
                let mut operands = tensors(inputs, takes_indices(&op))?;
                if matches!(op, Primitive::MatMul) {
                    for (side, operand) in operands.iter_mut().enumerate() {
                        if is_reordered(operand, side) && is_borrowed(operand) {
                            *operand = Cow::Owned(snapshot(inputs[side])?);
                        }
                    }
                }
                Tensor::apply(op, &refs(&operands)).map(Self::Eager)
            }
        }
    }

    fn apply_composite(op: Composite, operands: &[&Self]) -> Result<Few<Self>> {
        if are_traced(operands) {
            let results = Symbol::apply_composite(op, &refs(&symbols(operands)?))?;
            return Ok(results.into_iter().map(Self::Traced).collect());
        }
        let results = Tensor::apply_composite(op, &refs(&tensors(operands, true)?))?;
        Ok(results.into_iter().map(Self::Eager).collect())
    }

    fn constant(value: Dense) -> Self {
        value.into()
    }

    fn apply_owned(self, op: Primitive, before: &[&Self], after: &[&Self]) -> Result<Self> {
        let is_plain = |value: &&Self| !(value.is_traced() || value.is_borrowed());
        if !before.iter().chain(after).chain([&&self]).all(is_plain) {
            return Self::apply(op, &[before, &[&self], after].concat());
        }
        let [before, after] = [before, after].map(|values| values.iter().flat_map(|it| it.eager()));
        let (before, after) = (Few::from_iter(before), Few::from_iter(after));
        self.into_eager()?.apply_owned(op, &before, &after).map(Self::Eager)
    }

    fn apply_assign(&mut self, op: Primitive, others: &[&Self]) -> Result<()> {
        if self.is_traced() || are_traced(others) {
            let mut symbol = self.symbol()?;
            symbol.apply_assign(op, &refs(&symbols(others)?))?;
            *self = symbol.into();
            return Ok(());
        }
        let target = self.tensor_mut()?;
        if !others.iter().any(|other| other.is_borrowed()) {
            return target
                .apply_assign(op, &Few::from_iter(others.iter().flat_map(|it| it.eager())));
        }
        // A sparse target may take over the values that it is given.
        let others = match target.is_sparse() || records(&[target]) {
            true => others.iter().map(|it| it.tensor().map(Cow::Owned)).collect(),
            false => tensors(others, false),
        };
        target.apply_assign(op, &refs(&others?))
    }
}

impl SparseBackend for Value {
    #[inline]
    fn structure(&self) -> Structure {
        either!(self, x => x.structure())
    }

    fn pattern_for(&self, values: &[usize]) -> Result<Self> {
        match self {
            Self::Eager(_) => self.peek()?.pattern_for(values).map(Self::Eager),
            Self::Traced(symbol) => symbol.pattern_for(values).map(Self::Traced),
        }
    }

    fn apply_sparse(op: SparseOp, inputs: &[&Self]) -> Result<Self> {
        if are_traced(inputs) {
            return Symbol::apply_sparse(op, &refs(&symbols(inputs)?)).map(Self::Traced);
        }
        Tensor::apply_sparse(op, &refs(&tensors(inputs, true)?)).map(Self::Eager)
    }
}

impl ArrayLike for Value {
    #[inline]
    fn shape(&self) -> &[usize] {
        either!(self, x => x.shape())
    }

    #[inline]
    fn dtype(&self) -> DType {
        either!(self, x => x.dtype())
    }

    #[inline]
    fn device(&self) -> &Device {
        either!(self, x => x.device())
    }

    // A formula on plain arrays leaves no record, so borrowed ones may take part.
    #[inline]
    fn as_plain(&self) -> Option<&Dense> {
        either!(self, x => x.as_plain())
    }

    tenuis_sparse::format_aware_methods!();
}

impl MatMul for Value {
    type Output = Self;

    fn matmul(&self, rhs: &Self) -> Result<Self> {
        Self::apply(Primitive::MatMul, &[self, rhs])
    }
}

tenuis_dense::array_operators!(Value);
tenuis_autograd::leaf!(Value);

impl Ops for Value {
    fn detach(&self) -> Self {
        either!(self, x => x.detach().into())
    }
}

impl Draws for Value {
    fn draw_fresh(op: DrawOp, operands: &[&Self]) -> Result<Vec<Self>> {
        if is_tracing() || are_traced(operands) {
            return Symbol::draw_fresh(op, &refs(&symbols(operands)?)).map(values);
        }
        Tensor::draw_fresh(op, &refs(&tensors(operands, true)?)).map(values)
    }
}

pub(super) fn values<V: Into<Value>>(list: Vec<V>) -> Vec<Value> {
    list.into_iter().map(V::into).collect()
}
