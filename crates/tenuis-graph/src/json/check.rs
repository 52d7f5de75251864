//! Checks of operands' values, which a type rule cannot make. The methods that record a node ensure
//! valid values, but nodes that are read from a file bypass those methods.

use tenuis_autograd::backend::BasicOp;
use tenuis_dense::backend::Primitive;
use tenuis_sparse::backend::{BagOp, Signature, SparseOp};

use crate::ir::Op;

/// The position of an operand whose values must rise from 0 to some length, and that length.
pub(super) fn offsets(op: &Op, given: &[Signature]) -> Option<(usize, usize)> {
    let (offsets, rows) = match op {
        Op::Basic(BasicOp::Primitive(op)) => of_primitive(op),
        Op::Basic(BasicOp::Sparse(op)) => of_sparse(op),
        Op::Variable(_) | Op::Key(_) | Op::Argument | Op::Constant(_) | Op::Composite(_) => None,
        Op::Draw(_) | Op::DropoutMask(_) | Op::SplitKey | Op::Update { .. } | Op::Custom(_) => None,
        Op::Loop(_) | Op::Cond(_) | Op::PanelProduct { .. } | Op::Fused(_) => None,
    }?;
    Some((offsets, given[rows].ty.shape[0]))
}

/// The positions of the offsets, and of the operand whose rows they mark off.
fn of_primitive(op: &Primitive) -> Option<(usize, usize)> {
    use Primitive::*;
    match op {
        Segment(_) => Some((1, 0)),
        Full(..) | Iota(_) | Detach | Contiguous | Cast(_) | Transfer(_) => None,
        Unary(_) | Binary(_) | WithScalar { .. } | Select | Root(_) | Triangle { .. } => None,
        Reshape(_) | Permute(_) | Broadcast(_) | Slice(_) | SetSlice(_) | Concat { .. } => None,
        Reduce { .. } | ArgReduce { .. } | Scan { .. } | ArgSort { .. } => None,
        SearchSorted(_) | Positions { .. } | Take { .. } | IndexAdd { .. } | MatMul => None,
    }
}

fn of_sparse(op: &SparseOp) -> Option<(usize, usize)> {
    use SparseOp::*;
    match op {
        Bags(BagOp::Sum { .. } | BagOp::Spread { .. }) => Some((2, 1)),
        Bags(BagOp::Dots { .. } | BagOp::Members { .. }) => Some((2, 1)),
        Bags(BagOp::Offsets { .. }) | MatMul(_) | SampledMatMul | ExtremeTerm(_) => None,
        Diagonal(_) | Extreme(_) | ChosenTerms(_) => None,
        Zeros(..) | Convert(_) | StoreAll(_) | StoreLike | Prune(_) | Mask | AtStored(_) => None,
        AddAll | Retain | Softmax { .. } | Values | WithValues | ValuesAt => None,
        Kron => None,
    }
}
