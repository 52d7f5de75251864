//! Random draws: `random.cu`.

use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{Draw, Lanes, Parameter, Sampler, largest_span, weights_error};
use tenuis_core::kernel::{Storage, Stored};
use tenuis_core::{DType, Result};

use super::arguments::{Array, Divisor, Pointer};
use super::reduce::reduce;
use super::scan::scan;
use crate::gpu::Gpu;
use crate::twin::twins;

twins! {
    const STREAM_LANES: usize = 32;
    const STREAM_STEPS: usize = 32;

    struct DrawOperand {
        values: Array,
        step: usize,
        real: f64,
        integer: i64,
    }

    struct Random {
        key: [u32; 4],
        parameters: [DrawOperand; 4],
        limits: [DrawOperand; 2],
        repeat: Divisor,
        out: Array,
        len: usize,
        is_shared: bool,
    }

    struct Classes {
        weights: Array,
        largest: Array,
        ends: Pointer<i64>,
        out: Pointer<i64>,
        any_bad: Pointer<u64>,
        rows: usize,
        classes: Divisor,
        repeat: Divisor,
        whole: f64,
        sum_tolerance: f64,
    }
}

impl From<Parameter<'_>> for DrawOperand {
    fn from(parameter: Parameter<'_>) -> Self {
        match parameter {
            Parameter::Scalar(value) => Self {
                real: f64::from_scalar(value),
                integer: i64::from_scalar(value),
                ..Self::default()
            },
            Parameter::Array(values) => {
                Self { values: values.into(), step: (values.len > 1).into(), ..Self::default() }
            }
        }
    }
}

pub(super) fn draw(gpu: &Gpu, draw: &Draw<'_>, out: &Storage) -> Result<()> {
    if let Sampler::Class { classes, sum_tolerance } = draw.sampler {
        return draw_classes(gpu, draw, classes, sum_tolerance, out);
    }
    let parameter = |which| draw.parameters.get(which).map(|&given: &Parameter<'_>| given.into());
    let parameters: [DrawOperand; 4] =
        std::array::from_fn(|which| parameter(which).unwrap_or_default());
    let limits = draw.limits.map(DrawOperand::from);
    let is_shared = parameters.iter().chain(&limits).all(|operand| operand.step == 0);
    let (key, repeat, len) = (draw.key, draw.repeat.into(), out.len());
    let job = Random { key, parameters, limits, repeat, out: out.into(), len, is_shared };

    let is_plain = matches!(draw.sampler, Sampler::Uniform | Sampler::Normal)
        && is_shared
        && out.dtype() == DType::F32;
    let variant = if is_plain { "plain" } else { draw.compute.name() };
    let lanes = len.div_ceil(STREAM_LANES * STREAM_STEPS) * STREAM_LANES;
    gpu.launch_over(&job, format_args!("{:?}_{variant}", draw.sampler), lanes)
}

fn draw_classes(
    gpu: &Gpu,
    request: &Draw<'_>,
    classes: usize,
    sum_tolerance: f64,
    out: &Storage,
) -> Result<()> {
    let &[Parameter::Array(weights)] = request.parameters else {
        unreachable!("rows are an array")
    };
    draw(gpu, &request.raw_words(), out)?;

    let lanes = Lanes { outer: weights.len / classes, len: classes, inner: 1 };
    let largest = gpu.temporary(weights.dtype(), lanes.outer)?;
    let (ends, any_bad) = (gpu.temporary(DType::I64, weights.len)?, gpu.word(0)?);
    let job = Classes {
        weights: weights.into(),
        largest: largest.array(),
        ends: ends.pointer(),
        out: Array::from(out).pointer(),
        any_bad: any_bad.pointer(),
        rows: lanes.outer,
        classes: classes.into(),
        repeat: request.repeat.into(),
        whole: largest_span(classes),
        sum_tolerance,
    };
    reduce(gpu, ReduceOp::Max, job.weights, lanes, job.largest)?;
    gpu.launch_over(&job, "spans", weights.len)?;
    scan(gpu, ReduceOp::Sum, ends.array(), lanes, ends.array())?;
    gpu.launch_over(&job, "pick", out.len())?;
    if gpu.fetch(any_bad.array(), 0)? == 0 { Ok(()) } else { Err(weights_error()) }
}
