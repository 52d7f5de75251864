//! The name and the fields of each kind of node. [`decode`](super::decode) is its mirror.

use serde_json::{Value, json};
use tenuis_autograd::internal::{self, UpdateOp};
use tenuis_core::Result;
use tenuis_core::internal::{ReduceOp, Span, UpdateFormula, UpdateRule};
use tenuis_dense::internal::Primitive;
use tenuis_random::internal::{DrawOp, Zipfian};
use tenuis_sparse::internal::{BagOp, SparseOp};
use tenuis_sparse::prelude::*;

use super::fields::{Record, scalar};
use super::{arrays, composite};
use crate::ir::{Gather, Loop, Op, Stop};

fn node(name: &str) -> Record {
    Record::default().with("op", name)
}

/// `body` gives the number of each body that it owns, in turn.
pub(super) fn operation(op: &Op, mut body: impl FnMut() -> Option<usize>) -> Result<Record> {
    Ok(match op {
        Op::Constant(value) => arrays::encode(node("constant"), value)?,
        Op::Basic(internal::Op::Primitive(op)) => primitive(op),
        Op::Basic(internal::Op::Sparse(op)) => sparse(op),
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
        _ => unreachable!("{} is no node of a graph", op.name()),
    })
}

fn primitive(op: &Primitive) -> Record {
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

fn sparse(op: &SparseOp) -> Record {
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
        Softmax { axis, log } => node("sparse_softmax").with("axis", *axis).flag("log", *log),
        MatMul(structure) => node("matmul_as").structure(*structure),
        SampledMatMul => node("sampled_matmul"),
        ExtremeTerm(op) => node("extreme_term").with("fold", op.name()),
        ChosenTerms(unknown) => node("chosen_terms").with("gives", unknown.name()),
        Bags(BagOp::Offsets { len }) => node("offsets").with("len", *len),
        Bags(BagOp::Sum { padding }) => node("bag_sum").with("padding", *padding),
        Bags(BagOp::Spread { rows, padding }) => {
            node("bag_spread").with("rows", *rows).with("padding", *padding)
        }
        Values | WithValues | ValuesAt => unreachable!("no graph knows the shape of {}", op.name()),
    }
}

fn update(&UpdateOp { name, rule, is_lazy }: &UpdateOp) -> Record {
    use UpdateFormula::*;
    let UpdateRule { formula, lr, scale, l2, clip, decay } = rule;
    let of = |formula: &str| node("update").with("formula", formula);
    let own = match formula {
        Sgd => of("sgd"),
        Momentum { momentum, gain, nesterov } => {
            of("momentum").real("momentum", momentum).real("gain", gain).flag("nesterov", nesterov)
        }
        Velocity { momentum } => of("velocity").real("momentum", momentum),
        RootSquare { keep, gain, floor, eps } => of("root_square")
            .real("keep", keep)
            .real("gain", gain)
            .real("floor", floor)
            .real("eps", eps),
        Adam { beta1, beta2, eps } => {
            of("adam").real("beta1", beta1).real("beta2", beta2).real("eps", eps)
        }
        Ftrl { l1, l2, beta } => {
            of("ftrl").real("lambda1", l1).real("lambda2", l2).real("beta", beta)
        }
        RowRootSquare { .. } => unreachable!("only an optimizer takes this step, never a graph"),
    };
    let common = [("lr", lr), ("scale", scale), ("l2", l2), ("clip", clip), ("decay", decay)];
    let all = common.into_iter().fold(own, |record, (key, value)| record.real(key, value));
    all.flag("lazy", is_lazy).with("label", name)
}

fn looped(Loop { schedule, carried, scanned, gathered, .. }: &Loop) -> Record {
    node("loop")
        .with("steps", schedule.steps)
        .with("stop", stop_name(schedule.stop))
        .flag("reversed", schedule.is_reversed)
        .flag("frugal", schedule.is_frugal)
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
