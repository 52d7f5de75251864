//! The name and the fields of each kind of node. [`decode`](super::decode) is its mirror.

use serde_json::{Value, json};
use std::any::Any;

use tenuis_autograd::backend::{BasicOp, UpdateOp};
use tenuis_core::Result;
use tenuis_core::backend::{ReduceOp, Span};
use tenuis_dense::backend::Primitive;
use tenuis_optim::backend::Operator;
use tenuis_random::backend::{DrawOp, Zipfian};
use tenuis_sparse::backend::{BagOp, SparseOp};
use tenuis_sparse::prelude::*;

use super::fields::{JsonObject, scalar};
use super::{arrays, composite};
use crate::ir::{Gather, Loop, Op, Stop, Stored};

fn node(name: &str) -> JsonObject {
    JsonObject::default().with("op", name)
}

/// `body` gives the number of each body that it owns, in turn.
pub(super) fn operation(op: &Op, mut body: impl FnMut() -> Option<usize>) -> Result<JsonObject> {
    Ok(match op {
        Op::Constant(value) => arrays::encode(node("constant"), value)?,
        Op::Basic(BasicOp::Primitive(op)) => primitive(op),
        Op::Basic(BasicOp::Sparse(op)) => sparse(op),
        Op::Stored(Stored::Values { entries }) => node("values").with("entries", *entries),
        Op::Stored(Stored::ValuesAt { entries }) => node("values_at").with("entries", *entries),
        Op::Stored(Stored::WithValues) => node("with_values"),
        Op::Composite(op) => composite::encode(op.clone()),
        Op::Draw(DrawOp::Sample { family, numbers, result }) => {
            let parameters = Value::from_iter(numbers.iter().map(|number| number.map(scalar)));
            node("sample")
                .with("distribution", family.name())
                .with("parameters", parameters)
                .ty(result)
        }
        &Op::Draw(DrawOp::Zipfian(Zipfian { count, range, is_unique })) => {
            node("zipfian").with("count", count).with("range", range).flag("unique", is_unique)
        }
        Op::DropoutMask(rate) => node("dropout_mask").real("rate", *rate),
        Op::SplitKey => node("split_key"),
        Op::Update { op, targets } => update(op).with("targets", *targets),
        Op::Loop(it) => looped(it).with("body", body()),
        Op::Cond(_) => node("cond").with("then", body()).with("else", body()),
        Op::Variable(_) | Op::Key(_) | Op::Argument => unreachable!("an input is not a node"),
        Op::Custom(_) => unreachable!("a graph with a custom operation is refused before this"),
        Op::PanelProduct { .. } | Op::Fused(_) | Op::Open { .. } => {
            unreachable!("only compiled bodies have these")
        }
    })
}

fn primitive(op: &Primitive) -> JsonObject {
    use Primitive::*;
    let spans = |spans: &[Span]| {
        Value::from_iter(spans.iter().map(|it| json!([it.start, it.step, it.len])))
    };
    match op {
        Full(ty, value) => node("full").ty(ty).with("value", scalar(*value)),
        Iota(ty) => node("iota").ty(ty),
        Detach => node("detach"),
        Contiguous => node("contiguous"),
        Cast(dtype) => node("cast").with("dtype", dtype.name()),
        Transfer(_) => node("transfer"),

        Unary(op) => node(op.name()),
        Binary(op) => node(op.name()),
        WithScalar { op, scalar: value, reversed } => {
            node(op.name()).with("scalar", scalar(*value)).flag("reversed", *reversed)
        }
        Select => node("if_else"),
        Root(p) => node("root").real("p", *p),
        Triangle { upper, offset } => {
            node(if *upper { "triu" } else { "tril" }).with("offset", *offset)
        }

        Reshape(shape) => node("reshape").with("shape", &shape[..]),
        Permute(order) => node("permute").with("axes", &order[..]),
        Broadcast(shape) => node("broadcast_to").with("shape", &shape[..]),
        Slice(list) => node("slice").with("spans", spans(list)),
        SetSlice(list) => node("assign").with("spans", spans(list)),
        Concat { axis } => node("concat").with("axis", *axis),

        Reduce { op, axes, keep } => {
            node(op.name()).with("axes", &axes[..]).flag("keepdims", *keep)
        }
        ArgReduce { op: ReduceOp::Min, axis } => node("argmin").with("axis", *axis),
        ArgReduce { axis, .. } => node("argmax").with("axis", *axis),
        Scan { op: ReduceOp::Prod, axis } => node("cumprod").with("axis", *axis),
        Scan { axis, .. } => node("cumsum").with("axis", *axis),
        Segment(op) => node("segment").with("fold", op.name()),
        ArgSort { descending, keep } => {
            node("argsort").with("keep", *keep).flag("descending", *descending)
        }
        SearchSorted(side) => node("searchsorted").flag("right", *side == Side::Right),

        Positions { op, len, wrap } => {
            node("positions").with("len", *len).flag("wrap", *wrap).with("label", *op)
        }
        Take { axis } => node("take").with("axis", *axis),
        IndexAdd { axis } => node("index_add").with("axis", *axis),
        MatMul => node("matmul"),
    }
}

fn sparse(op: &SparseOp) -> JsonObject {
    use SparseOp::*;
    match op {
        Zeros(ty, structure) => node("zeros").ty(ty).structure(*structure),
        Convert(structure) => node("to_format").structure(*structure),
        StoreAll(structure) => node("store_all").structure(*structure),
        StoreLike => node("store_like"),
        Prune(structure) => node("prune").structure(*structure),
        Mask => node("sparse_mask"),
        AtStored(op) => primitive(op).with("at_stored", true),
        AddAll => node("add_all"),
        Retain => node("retain"),
        Diagonal(offset) => node("sparse_diagonal").with("offset", *offset),
        Softmax { axis, log } => node("sparse_softmax").with("axis", *axis).flag("log", *log),
        MatMul(structure) => node("matmul_as").structure(*structure),
        SampledMatMul => node("sampled_matmul"),
        Kron => node("kron"),
        Extreme(op) => node("extreme").with("fold", op.name()),
        ExtremeTerm(op) => node("extreme_term").with("fold", op.name()),
        ChosenTerms(unknown) => node("chosen_terms").with("gives", unknown.name()),
        Bags(BagOp::Offsets { len }) => node("offsets").with("len", *len),
        Bags(BagOp::Sum { padding }) => node("bag_sum").with("padding", *padding),
        Bags(BagOp::Dots { padding }) => node("bag_dots").with("padding", *padding),
        Bags(BagOp::Members { padding }) => node("bag_members").with("padding", *padding),
        Bags(BagOp::Spread { rows, padding }) => {
            node("bag_spread").with("rows", *rows).with("padding", *padding)
        }
        Values | WithValues | ValuesAt => unreachable!("{} is a node of its own", op.name()),
    }
}

fn update(op: &UpdateOp) -> JsonObject {
    let operator = (&**op as &dyn Any).downcast_ref().expect("there is one type of operator");
    let &Operator { name, formula, settings, lr, scale, l2, clip, decay, is_lazy } = operator;
    let own = formula.numbers.iter().copied().zip(settings);
    let flags = formula.flags.iter().zip(&settings[formula.numbers.len()..]);
    let common = [("lr", lr), ("scale", scale), ("l2", l2), ("clip", clip), ("decay", decay)];
    let object = node("update").with("formula", formula.name);
    let object = own.chain(common).fold(object, |object, (key, value)| object.real(key, value));
    let object = flags.fold(object, |object, (key, &value)| object.flag(key, value != 0.0));
    object.flag("lazy", is_lazy).with("label", name)
}

fn looped(Loop { schedule, carried, scanned, gathered, .. }: &Loop) -> JsonObject {
    node("loop")
        .with("steps", schedule.steps)
        .with("stop", stop_name(schedule.stop))
        .flag("reversed", schedule.is_reversed)
        .flag("frugal", schedule.saves_memory)
        .with("states", *carried)
        .with("scanned", *scanned)
        .with("gather", Value::from_iter(gathered.iter().copied().map(gather_name)))
}

pub(super) fn stop_name(stop: Stop) -> &'static str {
    match stop {
        Stop::Never => "never",
        Stop::Test => "test",
        Stop::Count => "count",
    }
}

pub(super) fn gather_name(gather: Gather) -> &'static str {
    match gather {
        Gather::Stacked => "stack",
        Gather::Recomputed => "recompute",
        Gather::Summed => "sum",
    }
}
