//! What a running graph passes from node to node.

use std::sync::Arc;

use tenuis_autograd::Tensor;
use tenuis_autograd::backend::{Accumulator, lengthened, zeros};
use tenuis_core::Result;
use tenuis_sparse::backend::{Signature, SparseBackend, SparseOp};
use tenuis_sparse::prelude::*;

use super::keys::Memo;
use super::recompute::Recomputer;
use crate::ir::Key;

/// An array. One that a loop stacks stays a list of rows for as long as only loops read it. So it
/// costs just the steps that ran, and sparse rows are never joined.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly all values are arrays")]
pub(crate) enum Value {
    Array(Array),
    Stack(Arc<Stack>),
    /// The key of a custom operation. As an array it has no elements.
    Memo(Arc<Memo>),
}

pub(crate) struct Stack {
    /// That of the whole array, whose further rows are zero.
    signature: Signature,
    rows: Rows,
}

/// The first rows of a stack.
pub(super) enum Rows {
    Listed(Vec<Value>),
    Joined(Array),
    /// The gathered output at this position, whose rows are computed again when they are read.
    Recomputed(Arc<Recomputer>, usize),
}

impl Value {
    pub(super) fn stack(signature: &Signature, rows: Rows) -> Self {
        match rows {
            Rows::Joined(all) if all.shape()[0] == signature.ty.shape[0] => Self::Array(all),
            rows => Self::Stack(Arc::new(Stack { signature: signature.clone(), rows })),
        }
    }

    pub(crate) fn into_array(self) -> Result<Array> {
        let stack = match self {
            Self::Array(array) => return Ok(array),
            Self::Stack(stack) => stack,
            Self::Memo(_) => return blank(&Key::Memo.signature()),
        };
        let (head, len) = (stack.filled()?, stack.signature.ty.shape[0]);
        let whole = if head.shape()[0] == len { head } else { lengthened(&head, len)? };
        stored_as(whole, &stack.signature)
    }

    /// Turns a stack into its array, once for all who read it after.
    pub(super) fn join(&mut self) -> Result<()> {
        if let Self::Stack(_) = self {
            *self = Self::Array(self.clone().into_array()?);
        }
        Ok(())
    }

    pub(super) fn row(&self, position: usize, signature: &Signature) -> Result<Self> {
        let array = match self {
            Self::Array(array) => array,
            Self::Memo(_) => return blank(signature).map(Self::Array),
            Self::Stack(stack) if position >= stack.len() => {
                return blank(signature).map(Self::Array);
            }
            Self::Stack(stack) => match &stack.rows {
                Rows::Joined(array) => array,
                Rows::Listed(rows) => return rows[position].clone().stored_as(signature),
                Rows::Recomputed(recomputer, output) => {
                    return recomputer.row(position, *output)?.stored_as(signature);
                }
            },
        };
        stored_as(array.select(position, 0)?, signature).map(Self::Array)
    }

    /// So many of the first rows, as one array.
    pub(super) fn head(&self, len: usize) -> Result<Array> {
        let rows = match self {
            Self::Stack(stack) => stack.filled()?,
            whole => whole.clone().into_array()?,
        };
        if rows.shape()[0] < len { lengthened(&rows, len) } else { rows.narrow(0, len, 0) }
    }

    /// The sum of stacks with one signature, at the cost of their filled rows.
    pub(super) fn sum_of_stacks(terms: &[Self], signature: &Signature) -> Result<Option<Self>> {
        let len = |term: &Self| match term {
            Self::Stack(stack) if stack.signature == *signature => Some(stack.len()),
            _ => None,
        };
        let Some(len) = terms.iter().try_fold(0, |most, term| Some(len(term)?.max(most))) else {
            return Ok(None);
        };
        let sum = terms[1..]
            .iter()
            .try_fold(terms[0].head(len)?, |sum, term| sum.try_add(term.head(len)?))?;
        Ok(Some(Self::stack(signature, Rows::Joined(sum))))
    }

    fn stored_as(self, signature: &Signature) -> Result<Self> {
        match self {
            Self::Array(array) => stored_as(array, signature).map(Self::Array),
            other => Ok(other),
        }
    }
}

impl Stack {
    fn len(&self) -> usize {
        match &self.rows {
            Rows::Listed(rows) => rows.len(),
            Rows::Joined(array) => array.shape()[0],
            Rows::Recomputed(recomputer, _) => recomputer.steps(),
        }
    }

    fn filled(&self) -> Result<Array> {
        let rows: Vec<Array> = match &self.rows {
            Rows::Joined(array) => return Ok(array.clone()),
            Rows::Listed(rows) => {
                rows.iter().cloned().map(Value::into_array).collect::<Result<_>>()?
            }
            Rows::Recomputed(recomputer, output) => (0..self.len())
                .map(|at| recomputer.row(at, *output)?.into_array())
                .collect::<Result<_>>()?,
        };
        if rows.is_empty() {
            let Signature { ty, structure } = &self.signature;
            return blank(&Signature {
                ty: ty.with_shape(ty.shape.clone().with(0, 0)),
                structure: *structure,
            });
        }
        Array::stack(&rows, 0)
    }
}

/// What the steps of a loop have summed.
pub(super) fn total(sum: Accumulator<Tensor>, signature: &Signature) -> Result<Array> {
    sum.total()?.map_or_else(|| blank(signature), |total| Ok(total.into()))
}

fn blank(signature: &Signature) -> Result<Array> {
    zeros::<Tensor>(signature).map(Array::from)
}

/// Stacking a sparse array and taking it apart again can change its format.
fn stored_as(array: Array, signature: &Signature) -> Result<Array> {
    if array.structure() == signature.structure {
        return Ok(array);
    }
    Array::apply_sparse(SparseOp::Convert(signature.structure), &[&array])
}
