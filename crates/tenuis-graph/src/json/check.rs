//! What the type rules and the kernels take for granted, since the methods that record a node have
//! seen to it. A file's nodes come from no method.

use std::ops::RangeInclusive;

use tenuis_autograd::internal::{self, UpdateOp};
use tenuis_core::internal::{Span, UpdateFormula};
use tenuis_core::{Result, Shape, ensure};
use tenuis_dense::internal::Primitive;
use tenuis_random::internal::DrawOp;
use tenuis_sparse::internal::{BagOp, Signature, SparseOp, Structure};
use tenuis_sparse::prelude::*;

use crate::ir::{Described, Op};

const ANY: usize = usize::MAX;

/// Refuses operands on which [`Op::results`], or running the node, would not be sound.
pub(super) fn operands(op: &Op, given: &[Signature]) -> Result<()> {
    match op {
        Op::Constant(_) => count(given, 0..=0),
        Op::Basic(internal::Op::Primitive(op)) => primitive(op, given),
        Op::Basic(internal::Op::Sparse(op)) => sparse(op, given),
        Op::Draw(DrawOp::Sample { numbers, .. }) => {
            let due = 1 + numbers.iter().filter(|number| number.is_none()).count();
            count(given, due..=due)
        }
        Op::Draw(DrawOp::Zipfian(_)) => count(given, 2..=2),
        Op::DropoutMask(rate) => {
            ensure!((0.0..=1.0).contains(rate), Value, "the rate {rate} is not from 0 to 1");
            count(given, 2..=2)
        }
        Op::SplitKey => count(given, 1..=1),
        Op::Update { op, targets } => update(op, *targets, given),
        // The rules of loops and branches take nothing for granted.
        _ => Ok(()),
    }
}

/// The position of an operand whose values must rise from 0 to some length, and that length.
pub(super) fn offsets(op: &Op, given: &[Signature]) -> Option<(usize, usize)> {
    match (op.as_primitive(), op.as_sparse()) {
        (Some(Primitive::Segment(_)), _) => Some((1, given[0].ty.shape[0])),
        (_, Some(SparseOp::Bags(BagOp::Sum { .. } | BagOp::Spread { .. }))) => {
            Some((2, given[1].ty.shape[0]))
        }
        _ => None,
    }
}

fn count(given: &[Signature], due: RangeInclusive<usize>) -> Result<()> {
    let (len, least) = (given.len(), due.start());
    let more = if due.end() > least { " or more" } else { "" };
    ensure!(len >= *least, Value, "it has {len} operands, not {least}{more}");
    ensure!(len <= *due.end(), Value, "it has {len} operands, but takes at most {}", due.end());
    Ok(())
}

fn axis(axis: usize, shape: &Shape) -> Result<()> {
    ensure!(axis < shape.len(), Axis, "shape {shape} has no axis {axis}");
    Ok(())
}

fn require(holds: bool, role: &str, x: &Signature, due: &str) -> Result<()> {
    ensure!(holds, Value, "its {role} is {}, not {due}", Described(x));
    Ok(())
}

fn primitive(op: &Primitive, given: &[Signature]) -> Result<()> {
    use Primitive::*;
    let due = match op {
        Full(..) | Iota(_) => 0..=0,
        Binary(_) | SetSlice(_) | Segment(_) | SearchSorted(_) | Take { .. } | MatMul => 2..=2,
        Select | IndexAdd { .. } => 3..=3,
        Concat { .. } => 1..=ANY,
        _ => 1..=1,
    };
    count(given, due)?;
    let shape = &given.first().map(|x| x.ty.shape.clone()).unwrap_or_default();
    match op {
        Iota(ty) => {
            let fits =
                ty.shape.len() == 1 && ty.dtype.promote(DType::index_for(ty.shape[0])) == ty.dtype;
            ensure!(fits && ty.dtype.is_integer(), Value, "{} {} cannot count", ty.dtype, ty.shape);
        }
        Reshape(new) => {
            ensure!(have_one_size(shape, new), Shape, "shape {shape} cannot become {new}");
        }
        Permute(order) => {
            let mut sorted = order.clone();
            sorted.sort_unstable();
            let is_order = sorted.into_iter().eq(0..shape.len());
            ensure!(is_order, Axis, "{order:?} is no order of the axes of {shape}");
        }
        Slice(list) => spans(list, shape)?,
        SetSlice(list) => {
            spans(list, shape)?;
            Broadcast(list.iter().map(|span| span.len).collect())
                .result_type(&[given[1].ty.clone()])?;
        }
        Reduce { axes, .. } => {
            ensure!(axes.is_sorted_by(|a, b| a < b), Axis, "the axes {axes:?} do not ascend");
            axes.iter().try_for_each(|&each| axis(each, shape))?;
        }
        Concat { axis: it }
        | ArgReduce { axis: it, .. }
        | Scan { axis: it, .. }
        | Take { axis: it }
        | IndexAdd { axis: it } => axis(*it, shape)?,
        Segment(_) => axis(0, shape).and_then(|()| bounds(&given[1]))?,
        Softmax { .. } => axis(0, shape)?,
        ArgSort { keep, .. } => {
            let has_enough = shape.last().is_some_and(|len| keep <= len);
            ensure!(has_enough, Shape, "the last axis of {shape} has no {keep} elements");
        }
        _ => {}
    }
    Ok(())
}

/// Sparse arrays and the outputs of loops can have more elements than any integer counts, so common
/// factors are cancelled.
fn have_one_size(old: &[usize], new: &[usize]) -> bool {
    if old.contains(&0) || new.contains(&0) {
        return old.contains(&0) && new.contains(&0);
    }
    let mut rest = new.to_vec();
    let cancels = |&len: &usize| {
        rest.iter_mut().fold(len, |len, other| {
            let (mut common, mut remainder) = (len, *other);
            while remainder > 0 {
                (common, remainder) = (remainder, common % remainder);
            }
            *other /= common;
            len / common
        }) == 1
    };
    old.iter().all(cancels) && rest.iter().all(|&len| len == 1)
}

fn spans(list: &[Span], shape: &Shape) -> Result<()> {
    ensure!(list.len() == shape.len(), Shape, "{} spans do not suit shape {shape}", list.len());
    for (axis, (&Span { start, step, len }, &whole)) in list.iter().zip(&**shape).enumerate() {
        let last = || start as i128 + step as i128 * (len as i128 - 1);
        let fits = match len {
            0 => (start, step) == (0, 1),
            1 => start < whole && step == 1,
            _ => start < whole && len <= whole && step != 0 && (0..whole as i128).contains(&last()),
        };
        ensure!(fits, Index, "[{start}, {step}, {len}] is no span of axis {axis} of {shape}");
    }
    Ok(())
}

fn bounds(x: &Signature) -> Result<()> {
    let fits = x.ty.dtype.is_integer() && matches!(*x.ty.shape, [len] if len > 0);
    require(fits, "list of offsets", x, "a vector of integers")
}

fn sparse(op: &SparseOp, given: &[Signature]) -> Result<()> {
    use SparseOp::*;
    let due = match op {
        Zeros(..) => 0..=0,
        AtStored(_) | AddAll => 1..=ANY,
        Mask | StoreLike | Retain | MatMul(_) | ExtremeTerm(_) => 2..=2,
        SampledMatMul => 3..=3,
        Bags(BagOp::Sum { .. } | BagOp::Spread { .. }) => 4..=4,
        _ => 1..=1,
    };
    count(given, due)?;
    match op {
        Zeros(_, structure) | StoreAll(structure) => {
            ensure!(structure.is_sparse(), Format, "it needs a sparse format");
        }
        AtStored(op) => {
            use Primitive::{Binary, Cast, Contiguous, Detach, Root, Select, Unary, WithScalar};
            let is_elementwise = matches!(
                op,
                Unary(_)
                    | Binary(_)
                    | WithScalar { .. }
                    | Select
                    | Root(_)
                    | Cast(_)
                    | Detach
                    | Contiguous
            );
            ensure!(is_elementwise, Value, "only an elementwise function runs at stored positions");
            primitive(op, &given[1..])?;
        }
        AddAll => {
            require(given[0].is_sparse(), "first term", &given[0], "sparse")?;
            given.iter().try_for_each(|term| Described(term).ensure_is(&given[0], "a term"))?;
        }
        Softmax { axis: it, .. } => axis(*it, &given[0].ty.shape)?,
        MatMul(structure) => {
            let types = [given[0].ty.clone(), given[1].ty.clone()];
            let rank = Primitive::MatMul.result_type(&types)?.shape.len();
            let is_plain = *structure == Structure::plain(structure.format, rank);
            ensure!(is_plain, Format, "a product has no more dense axes than its format must have");
        }
        ExtremeTerm(_) => require(
            given[0].ty.shape.last() != Some(&0),
            "first factor",
            &given[0],
            "a matrix with columns",
        )?,
        Bags(op @ (BagOp::Sum { .. } | BagOp::Spread { .. })) => bags(*op, given)?,
        _ => {}
    }
    Ok(())
}

fn bags(op: BagOp, given: &[Signature]) -> Result<()> {
    let [matrix, ids, offsets, weights] = given else { unreachable!("they were counted") };
    require(
        matrix.ty.dtype.is_float() && matrix.ty.shape.len() == 2,
        "first operand",
        matrix,
        "a matrix of floats",
    )?;
    require(
        ids.ty.dtype.is_integer() && ids.ty.shape.len() == 1,
        "list of ids",
        ids,
        "a vector of integers",
    )?;
    bounds(offsets)?;
    let fits = weights.ty.dtype.is_float() && weights.ty.shape == ids.ty.shape;
    require(fits, "list of weights", weights, "a float for each id")?;
    let has_rows = matches!(op, BagOp::Sum { .. }) || matrix.ty.shape[0] == offsets.ty.shape[0] - 1;
    require(has_rows, "first operand", matrix, "a row for each bag")
}

fn update(op: &UpdateOp, targets: usize, given: &[Signature]) -> Result<()> {
    let least = 1 + op.rule.states();
    ensure!((least..=least + 1).contains(&targets), Value, "it has {targets} targets, not {least}");
    let l1 = if let UpdateFormula::Ftrl { l1, .. } = op.rule.formula { l1 } else { 0.0 };
    ensure!(op.rule.clip >= 0.0 && l1 >= 0.0, Value, "clip and lambda1 are numbers from 0 up");
    count(given, targets + 1..=targets + 2)
}
