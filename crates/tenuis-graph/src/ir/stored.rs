//! The stored values of a sparse symbol.
//!
//! No type says how many entries an array stores. So a node that gives the values holds that number,
//! and checks it when it runs.

use tenuis_autograd::backend::BasicOp;
use tenuis_core::{BinaryOp, Result, Shape, bail, ensure};
use tenuis_dense::backend::{Primitive, ensure_arity};
use tenuis_sparse::backend::{Signature, SparseOp};
use tenuis_sparse::prelude::*;

use super::Op;
use super::op::dense;
use crate::Symbol;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stored {
    Values { entries: usize },
    ValuesAt { entries: usize },
    WithValues,
}

impl Stored {
    /// The node for an operation on this pattern, if it is one of the three.
    pub(crate) fn of(op: &SparseOp, pattern: &Symbol) -> Result<Option<Self>> {
        let entries = || match pattern.entries() {
            Some(entries) => Ok(entries),
            None if pattern.signature().structure.is_semi_structured() => Ok(0),
            None => bail!(
                Unsupported,
                "values: a graph does not know how many entries {pattern} stores; take the values \
                 of an input of `compile`, or of a `Variable::like`"
            ),
        };
        Ok(Some(match op {
            SparseOp::Values => Self::Values { entries: entries()? },
            SparseOp::ValuesAt => Self::ValuesAt { entries: entries()? },
            SparseOp::WithValues => Self::WithValues,
            _ => return Ok(None),
        }))
    }

    pub(crate) fn op(self) -> SparseOp {
        match self {
            Self::Values { .. } => SparseOp::Values,
            Self::ValuesAt { .. } => SparseOp::ValuesAt,
            Self::WithValues => SparseOp::WithValues,
        }
    }

    pub(super) fn result(self, operands: &[Signature]) -> Result<Signature> {
        let (name, due) = (self.op().name(), 2 - usize::from(matches!(self, Self::Values { .. })));
        ensure_arity(name, operands.len(), due..=due)?;
        self.op().signature(operands)?;
        let (pattern, source) = (&operands[0], &operands[due - 1]);
        pattern.ty.device.ensure_same(&source.ty.device, name)?;
        let (indexed, dense_axes) = pattern.ty.shape.split_at(pattern.structure.indexed);
        if let Self::Values { entries } | Self::ValuesAt { entries } = self {
            let (own, due) = (&source.ty.shape, &pattern.ty.shape);
            ensure!(own == due, Shape, "{name}: shape {own} is not the pattern's {due}");
            let shape = [&*leading_axes(pattern, entries), dense_axes].concat();
            return Ok(dense(source.ty.with_shape(shape)));
        }
        let given = &source.ty.shape;
        let leading = leading_axes(pattern, given.first().copied().unwrap_or(0));
        let (Some(dense_axes), false) = (given.strip_prefix(&*leading), source.is_sparse()) else {
            bail!(Shape, "{name}: the values {given} are not dense, with an entry in each row")
        };
        let ty = source.ty.with_shape([indexed, dense_axes].concat());
        // This refuses a shape that the format cannot hold.
        SparseOp::Zeros(ty.clone(), pattern.structure).signature(&[])?;
        Ok(Signature { ty, structure: pattern.structure })
    }
}

/// The axes of the values that come before the dense ones.
fn leading_axes(Signature { ty, structure }: &Signature, entries: usize) -> Shape {
    match structure.format {
        Format::Bsr([rows, columns]) | Format::Bsc([rows, columns]) => {
            [entries, rows, columns].into()
        }
        Format::SemiStructured => [ty.shape[0], ty.shape[1] / 2].into(),
        Format::SemiStructuredT => [ty.shape[1], ty.shape[0] / 2].into(),
        _ => entries.into(),
    }
}

impl Symbol {
    /// How many entries it stores, if it has the pattern of an array for which that is known.
    pub(crate) fn entries(&self) -> Option<usize> {
        let mut x = Some(self).filter(|x| x.is_sparse())?;
        loop {
            x = match x.op() {
                Op::Variable(_) => return x.node.entries,
                Op::Constant(value) => return value.stored().ok(),
                Op::Stored(_) => return x.node.operands[1].shape().first().copied(),
                _ => x.lender()?,
            };
        }
    }

    /// The operand that it has its entries from.
    fn lender(&self) -> Option<&Self> {
        use {Primitive::*, SparseOp::*};
        let (Op::Basic(op), operands) = (self.op(), &self.node.operands[..]) else { return None };
        let lender = match (op, operands) {
            (BasicOp::Primitive(Permute(_)), [x]) if x.ndim() == 2 => x,
            (BasicOp::Primitive(Detach | Contiguous | Cast(_) | Transfer(_)), [x]) => x,
            (BasicOp::Primitive(Unary(_) | WithScalar { .. }), [x]) => x,
            (BasicOp::Primitive(Binary(BinaryOp::Mul | BinaryOp::Div)), [x, y])
                if x.is_sparse() != y.is_sparse() =>
            {
                Some(if x.is_sparse() { x } else { y }).filter(|x| x.shape() == self.shape())?
            }
            (BasicOp::Sparse(Convert(_) | Mask | AtStored(_)), [x, ..]) => x,
            (BasicOp::Sparse(Softmax { .. } | SampledMatMul), [x, ..]) => x,
            _ => return None,
        };
        let [own, other] = [self, lender].map(|x| x.signature().structure);
        let lists_elements = |format| matches!(format, Format::Coo | Format::Csr | Format::Csc);
        let counts_alike = own == other || [own, other].iter().all(|it| lists_elements(it.format));
        (counts_alike && own.indexed == other.indexed).then_some(lender)
    }
}
