//! Products and the layers of networks, as at inference.

use tenuis_autograd::prelude::*;
use tenuis_core::Shape;
use tenuis_dense::Axes;

use super::Converter::*;
use super::Table;
use super::elementwise::{format, softsign};
use super::indexing::{along, counting};
use super::shapes::as_matrix;
use crate::Symbol;
use crate::mxnet::call::{OperatorCall, ensure_shape};

/// The attributes of output layers that shape the loss which MXNet trains them with.
const OF_LOSSES: &str = "grad_scale ignore_label margin normalization out_grad regularization_coefficient \
    smooth_alpha use_ignore use_linear valid_thresh";

/// `softmax_cross_entropy` raises a smaller one to this.
const LEAST_PROBABILITY: f64 = 1e-8;

pub(super) const TABLE: Table = &[
    ("dot", One(dot)),
    ("batch_dot", One(|c| c.only("forward_stype", "default").and_then(|()| batched_product(c)))),
    (
        "_linalg_gemm2 linalg_gemm2",
        One(|c| {
            c.only("axis", -2_isize)?;
            batched_product(c)?.try_mul(c.or("alpha", 1.0)?)
        }),
    ),
    ("FullyConnected", One(fully_connected)),
    (
        "Activation",
        One(|c| match c.need("act_type")? {
            "relu" => c.x()?.relu(),
            "sigmoid" => c.x()?.sigmoid(),
            "tanh" => c.x()?.tanh(),
            "softrelu" => c.x()?.softplus(),
            "softsign" => softsign(c.x()?),
            _ => Err(c.refusal("act_type")),
        }),
    ),
    ("LeakyReLU", One(leaky)),
    ("softmax", One(|c| softmax(c, Symbol::softmax))),
    (
        "softmin",
        One(|c| {
            c.only("use_length", false)?;
            softmax(c, |x, axis| x.try_neg()?.softmax(axis))
        }),
    ),
    ("log_softmax", One(|c| softmax(c, Symbol::log_softmax))),
    (
        "SoftmaxActivation",
        One(|c| match c.or("mode", "instance")? {
            "instance" => c.x()?.softmax(-1),
            "channel" => c.x()?.softmax(1),
            _ => Err(c.refusal("mode")),
        }),
    ),
    (
        "softmax_cross_entropy",
        One(|c| {
            let labels = c.operand(1)?.cast(DType::I64)?.unsqueeze(1)?;
            let likelihoods = c.x()?.log_softmax(1)?.gather(&labels, 1)?;
            likelihoods.maximum(LEAST_PROBABILITY.ln())?.sum(..)?.try_neg()
        }),
    ),
    (
        "SoftmaxOutput Softmax",
        Head(|c| match (c.flag("multi_output")?, c.flag("preserve_shape")?) {
            (true, _) => scores(c)?.softmax(1),
            (_, true) => scores(c)?.softmax(-1),
            _ => as_matrix(scores(c)?)?.softmax(1)?.reshape(c.x()?.shape()),
        }),
    ),
    ("LogisticRegressionOutput", Head(|c| scores(c)?.sigmoid())),
    ("LinearRegressionOutput MAERegressionOutput SVMOutput", Head(|c| scores(c).cloned())),
    ("MakeLoss make_loss", One(|c| scores(c).cloned())),
    ("Dropout", One(dropout)),
];

fn scores<'a>(c: &'a OperatorCall<'_>) -> Result<&'a Symbol> {
    c.accept(OF_LOSSES);
    c.x()
}

/// Joins the last axis of one input to the first of the other. A transpose moves it to the other
/// end.
fn dot(c: &OperatorCall<'_>) -> Result<Symbol> {
    let (mut lhs, mut rhs) = (c.x()?.clone(), c.operand(1)?.clone());
    let is_transposed = c.flag("transpose_a")?;
    let usual = match (lhs.format(), rhs.format()) {
        (Format::Csr, _) if is_transposed => Format::RowSparse,
        (Format::Dense, Format::Csr) if !is_transposed => Format::Csr,
        _ => Format::Dense,
    };
    if is_transposed {
        lhs = lhs.moveaxis(0, -1)?;
    }
    if c.flag("transpose_b")? {
        rhs = rhs.moveaxis(-1, 0)?;
    }
    let format = format(c, "forward_stype")?.unwrap_or(usual);
    let product = |rhs: &Symbol| match lhs.is_sparse() || rhs.is_sparse() {
        true => lhs.matmul_as(rhs, format),
        false => lhs.matmul(rhs)?.to_format(format),
    };
    let [_, columns @ ..] = rhs.shape() else { return product(&rhs) };
    if columns.len() < 2 {
        return product(&rhs);
    }
    let flat = product(&as_matrix(&rhs)?)?;
    flat.reshape([&flat.shape()[..flat.ndim() - 1], columns].concat())
}

fn batched_product(c: &OperatorCall<'_>) -> Result<Symbol> {
    let factor = |position, key| match c.flag(key)? {
        true => c.operand(position)?.transpose(-2, -1),
        false => c.operand(position).cloned(),
    };
    factor(0, "transpose_a")?.matmul(&factor(1, "transpose_b")?)
}

fn fully_connected(c: &OperatorCall<'_>) -> Result<Symbol> {
    let x = if c.or("flatten", true)? { as_matrix(c.x()?)? } else { c.x()?.clone() };
    let (weight, inputs) = (c.operand(1)?, x.shape().last().copied().unwrap_or(1));
    ensure_shape("weight", weight, &[c.need("num_hidden")?, inputs])?;
    // A row-sparse bias is a column.
    let bias = if c.flag("no_bias")? { None } else { Some(c.operand(2)?.to_dense()?.flatten()?) };
    nn::linear(&x, &weight.t()?, bias.as_ref())
}

fn leaky(c: &OperatorCall<'_>) -> Result<Symbol> {
    const SELU_SCALE: f32 = 1.050_701;
    const SELU_SLOPE: f32 = 1.673_263_2;
    let (x, slope) = (c.x()?, c.or("slope", 0.25)?);
    let mean_slope = f64::midpoint(c.or("lower_bound", 0.125)?, c.or("upper_bound", 0.334)?);
    let below_zero = |other: Symbol| x.greater(0)?.if_else(x, other);
    // A slope of 0 makes NaN of -∞, but not in oneDNN, which MXNet uses for a leaky `f32`.
    let sloped = |slope| match slope {
        0.0 => below_zero(x.try_mul(slope)?),
        _ => x.leaky_relu(slope),
    };
    match c.or("act_type", "leaky")? {
        "leaky" if x.dtype() == DType::F32 => x.leaky_relu(slope),
        "leaky" => sloped(slope),
        "rrelu" => sloped(mean_slope),
        // The slopes lie along the channels, or else along the first axes.
        "prelu" => below_zero(x.try_mul(match c.operand(1)? {
            slopes if x.shape().get(1..2) == Some(slopes.shape()) => along(slopes, 1, x)?,
            slopes => {
                (slopes.ndim()..x.ndim()).try_fold(slopes.clone(), |it, _| it.unsqueeze(-1))?
            }
        })?),
        "elu" => x.elu(slope),
        "selu" => x.elu(SELU_SLOPE.into())?.try_mul(f64::from(SELU_SCALE)),
        "gelu" => x.gelu(),
        _ => Err(c.refusal("act_type")),
    }
}

/// With `use_length`, the places past each lane's length take no part, and give 0.
fn softmax(c: &OperatorCall<'_>, function: fn(&Symbol, isize) -> Result<Symbol>) -> Result<Symbol> {
    let (mut x, axis) = (c.x()?.cast(c.or("dtype", c.x()?.dtype())?)?, c.axis("axis", -1)?);
    if let Some(temperature) = c.get::<f64>("temperature")? {
        x = x.try_div(temperature)?;
    }
    if !c.flag("use_length")? {
        return function(&x, axis as isize);
    }
    let lens = c.operand(1)?.cast(DType::I64)?.unsqueeze(axis as isize)?;
    let is_inside = along(&counting(x.shape()[axis], c.device)?, axis, &x)?.less(lens)?;
    is_inside.if_else(function(&is_inside.if_else(x, f64::NEG_INFINITY)?, axis as isize)?, 0)
}

/// One draw serves all places along `axes`.
fn dropout(c: &OperatorCall<'_>) -> Result<Symbol> {
    c.accept("cudnn_off");
    let (x, rate) = (c.x()?, c.or("p", 0.5)?);
    let shared = Axes::from(c.list::<isize>("axes")?).resolve("axes", x.ndim())?;
    match c.or("mode", "training")? {
        "training" => Ok(x.clone()),
        "always" if shared.is_empty() => random::dropout(x, rate),
        "always" => {
            let shape =
                shared.iter().fold(Shape::from(x.shape()), |shape, &axis| shape.with(axis, 1));
            x.try_mul(random::dropout(&Symbol::ones(shape, (x.dtype(), c.device))?, rate)?)
        }
        _ => Err(c.refusal("mode")),
    }
}
