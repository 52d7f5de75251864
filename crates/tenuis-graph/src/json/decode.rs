//! The operation that a node's name and fields stand for. [`encode`](super::encode) is its mirror.

use serde_json::Value;
use tenuis_autograd::backend::{BasicOp, UpdateOp};
use tenuis_core::backend::{ReduceOp, Span};
use tenuis_core::{BinaryOp, Result, UnaryOp, bail};
use tenuis_dense::backend::composite::Composite;
use tenuis_dense::backend::{Primitive, Spans};
use tenuis_optim::backend::{FORMULAS, Operator};
use tenuis_random::backend::{DrawOp, Family, Zipfian};
use tenuis_sparse::backend::{BagOp, SparseOp, Unknown};
use tenuis_sparse::prelude::*;

use super::encode::{gather_name, stop_name};
use super::fields::{Fields, chosen, to_scalar, typed};
use super::{arrays, composite};
use crate::ir::{Body, Gather, Loop, LoopSchedule, Op, Stop, Stored};

/// The functions that a node can be named after in errors and profiles.
const LABELS: &str = "cross_entropy embedding gather one_hot sampled_softmax_loss scatter_add \
    segment_max segment_mean segment_min segment_sum weighted_cross_entropy adagrad_update \
    adam_update adamw_update ftrl_update mp_adamw_update sgd_mom_update sgd_update";

macro_rules! families {
    ([] $($(#[$doc:meta])* $variant:ident $name:ident $parameters:tt -> $gives:ident;)*) => {
        const FAMILIES: &[Family] = &[$(Family::$variant,)* Family::Permutation(0)];
    };
}

tenuis_random::distribution_table!(families,);

/// An operation, with numbers in the place of its bodies.
pub(super) enum Unlinked {
    Plain(Op),
    Loop(Box<Loop>, usize),
    Cond([usize; 2]),
}

pub(super) fn operation(name: &str, it: &mut Fields) -> Result<Unlinked> {
    Ok(Unlinked::Plain(match name {
        "loop" => return Ok(Unlinked::Loop(Box::new(looped(it)?), it.take("body")?)),
        "cond" => return Ok(Unlinked::Cond([it.take("then")?, it.take("else")?])),
        "constant" => Op::Constant(arrays::decode(it)?),
        "sample" => Op::Draw(sample(it)?),
        "zipfian" => Op::Draw(DrawOp::Zipfian(Zipfian {
            count: it.take("count")?,
            range: it.take("range")?,
            is_unique: it.or_default("unique")?,
        })),
        "dropout_mask" => Op::DropoutMask(it.real("rate")?),
        "values" => Op::Stored(Stored::Values { entries: it.take("entries")? }),
        "values_at" => Op::Stored(Stored::ValuesAt { entries: it.take("entries")? }),
        "with_values" => Op::Stored(Stored::WithValues),
        "split_key" => Op::SplitKey,
        "update" => Op::Update { op: update(it)?, targets: it.take("targets")? },
        _ if let Some(op) = Composite::with_key(name) => Op::Composite(composite::decode(op, it)?),
        _ => Op::Basic(basic(name, it)?),
    }))
}

fn basic(name: &str, it: &mut Fields) -> Result<BasicOp> {
    use SparseOp::*;
    Ok(BasicOp::Sparse(match name {
        "zeros" => Zeros(it.ty()?, it.structure()?),
        "to_format" => Convert(it.structure()?),
        "store_all" => StoreAll(it.structure()?),
        "store_like" => StoreLike,
        "prune" => Prune(it.structure()?),
        "sparse_mask" => Mask,
        "add_all" => AddAll,
        "retain" => Retain,
        "sparse_diagonal" => Diagonal(it.take("offset")?),
        "sparse_softmax" => Softmax { axis: it.take("axis")?, log: it.or_default("log")? },
        "matmul_as" => MatMul(it.structure()?),
        "sampled_matmul" => SampledMatMul,
        "kron" => Kron,
        "extreme" => Extreme(it.choice("fold", &[ReduceOp::Max, ReduceOp::Min], ReduceOp::name)?),
        "extreme_term" => {
            ExtremeTerm(it.choice("fold", &[ReduceOp::Max, ReduceOp::Min], ReduceOp::name)?)
        }
        "chosen_terms" => ChosenTerms(it.choice("gives", &Unknown::ALL, Unknown::name)?),
        "offsets" => Bags(BagOp::Offsets { len: it.take("len")? }),
        "bag_sum" => Bags(BagOp::Sum { padding: it.or_default("padding")? }),
        "bag_dots" => Bags(BagOp::Dots { padding: it.or_default("padding")? }),
        "bag_members" => Bags(BagOp::Members { padding: it.or_default("padding")? }),
        "bag_spread" => {
            Bags(BagOp::Spread { rows: it.take("rows")?, padding: it.or_default("padding")? })
        }
        _ if it.or_default("at_stored")? => AtStored(primitive(name, it)?),
        _ => return primitive(name, it).map(BasicOp::Primitive),
    }))
}

fn primitive(name: &str, it: &mut Fields) -> Result<Primitive> {
    use Primitive::*;
    use ReduceOp::{Max, Min, Prod, Sum};
    let axes = |it: &mut Fields| it.take::<Vec<usize>>("axes").map(Into::into);
    Ok(match name {
        "full" => Full(it.ty()?, it.take_by("value", to_scalar)?),
        "iota" => Iota(it.ty()?),
        "detach" => Detach,
        "contiguous" => Contiguous,
        "cast" => Cast(it.dtype()?),
        "transfer" => Transfer(Device::cpu()),

        "if_else" => Select,
        "root" => Root(it.real("p")?),
        "triu" | "tril" => Triangle { upper: name == "triu", offset: it.take("offset")? },

        "reshape" => Reshape(it.shape()?),
        "permute" => Permute(axes(it)?),
        "broadcast_to" => Broadcast(it.shape()?),
        "slice" => Slice(spans(it)?),
        "assign" => SetSlice(spans(it)?),
        "concat" => Concat { axis: it.take("axis")? },

        "argmax" => ArgReduce { op: Max, axis: it.take("axis")? },
        "argmin" => ArgReduce { op: Min, axis: it.take("axis")? },
        "cumsum" => Scan { op: Sum, axis: it.take("axis")? },
        "cumprod" => Scan { op: Prod, axis: it.take("axis")? },
        "segment" => Segment(it.choice("fold", &[Sum, Max, Min], ReduceOp::name)?),
        "argsort" => ArgSort { keep: it.take("keep")?, descending: it.or_default("descending")? },
        "searchsorted" => {
            SearchSorted(if it.or_default("right")? { Side::Right } else { Side::Left })
        }

        "positions" => Positions {
            op: label(it, "positions")?,
            len: it.take("len")?,
            wrap: it.or_default("wrap")?,
        },
        "take" => Take { axis: it.take("axis")? },
        "index_add" => IndexAdd { axis: it.take("axis")? },
        "matmul" => MatMul,

        _ if let Some(&op) = BinaryOp::ALL.iter().find(|op| op.name() == name) => {
            match it.has("scalar") {
                true => WithScalar {
                    op,
                    scalar: it.take_by("scalar", to_scalar)?,
                    reversed: it.or_default("reversed")?,
                },
                false => Binary(op),
            }
        }
        _ if let Some(&op) = UnaryOp::ALL.iter().find(|op| op.name() == name) => Unary(op),
        _ if let Some(&op) = ReduceOp::ALL.iter().find(|op| op.name() == name) => {
            Reduce { op, axes: axes(it)?, keep: it.or_default("keepdims")? }
        }
        _ => bail!(Parse, "there is no such operation in this version of tenuis"),
    })
}

fn spans(it: &mut Fields) -> Result<Spans> {
    let spans: Vec<(usize, isize, usize)> = it.take("spans")?;
    Ok(spans.into_iter().map(|(start, step, len)| Span { start, step, len }).collect())
}

fn label(it: &mut Fields, otherwise: &'static str) -> Result<&'static str> {
    let given: String = it.or_default("label")?;
    Ok(LABELS.split_whitespace().find(|label| *label == given).unwrap_or(otherwise))
}

fn sample(it: &mut Fields) -> Result<DrawOp> {
    let result = it.ty()?;
    let family = match it.choice("distribution", FAMILIES, Family::name)? {
        Family::Permutation(_) => Family::Permutation(result.shape.last().copied().unwrap_or(0)),
        family => family,
    };
    let numbers = it.take_by("parameters", |list| {
        typed::<Vec<Option<Value>>>(list)?
            .into_iter()
            .map(|it| it.map(to_scalar).transpose())
            .collect()
    })?;
    Ok(DrawOp::Sample { family, numbers, result })
}

fn update(it: &mut Fields) -> Result<UpdateOp> {
    let (formula, mut settings) = (it.choice("formula", FORMULAS, |it| it.name)?, [0.0; 4]);
    for (setting, key) in settings.iter_mut().zip(formula.numbers.iter().chain(formula.flags)) {
        let is_flag = formula.flags.contains(key);
        *setting = if is_flag { it.or_default::<bool>(key)?.into() } else { it.real(key)? };
    }
    Ok(std::sync::Arc::new(Operator {
        name: label(it, "update")?,
        formula,
        settings,
        lr: it.real("lr")?,
        scale: it.real("scale")?,
        l2: it.real("l2")?,
        clip: it.real("clip")?,
        decay: it.real("decay")?,
        is_lazy: it.or_default("lazy")?,
    }))
}

fn looped(it: &mut Fields) -> Result<Loop> {
    let schedule = LoopSchedule {
        steps: it.take("steps")?,
        stop: it.choice("stop", &[Stop::Never, Stop::Test, Stop::Count], stop_name)?,
        is_reversed: it.or_default("reversed")?,
        saves_memory: it.or_default("frugal")?,
    };
    let ways = [Gather::Stacked, Gather::Recomputed, Gather::Summed];
    let gathered = it.take::<Vec<Value>>("gather")?;
    Ok(Loop {
        schedule,
        body: Body::default(),
        carried: it.take("states")?,
        scanned: it.take("scanned")?,
        gathered: gathered
            .iter()
            .map(|name| chosen(name, &ways, gather_name))
            .collect::<Result<_>>()?,
    })
}
