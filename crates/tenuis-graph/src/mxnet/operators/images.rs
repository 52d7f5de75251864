//! Operators that change the size of `[batch, channels, height, width]`.

use tenuis_autograd::prelude::*;
use tenuis_core::{ensure, error};
use tenuis_dense::backend::widened;

use super::Converter::*;
use super::Table;
use super::indexing::{along, counting};
use crate::Symbol;
use crate::mxnet::call::{OperatorCall, ensure_shape};

pub(super) const TABLE: Table = &[
    ("UpSampling", One(upsampling)),
    ("_contrib_AdaptiveAvgPooling2D", One(adaptive_average)),
    ("_contrib_BilinearResize2D", One(bilinear_resize)),
    ("Crop", One(crop)),
    (
        "depth_to_space",
        One(|c| {
            let ([n, channels, h, w], block) = (lens(c.x()?)?, factor(c, "block_size")?);
            let depth = channels / (block * block);
            let parts =
                c.x()?.reshape([n, block, block, depth, h, w])?.permute([0, 3, 4, 1, 5, 2])?;
            parts.reshape([n, depth, h * block, w * block])
        }),
    ),
    (
        "space_to_depth",
        One(|c| {
            let ([n, channels, h, w], block) = (lens(c.x()?)?, factor(c, "block_size")?);
            let parts = c.x()?.reshape([n, channels, h / block, block, w / block, block])?;
            let shape = [n, channels * block * block, h / block, w / block];
            parts.permute([0, 3, 5, 1, 2, 4])?.reshape(shape)
        }),
    ),
];

fn lens(x: &Symbol) -> Result<[usize; 4]> {
    let (shape, due) = (x.shape(), "[batch, channels, height, width]");
    let lens = shape.try_into().ok().filter(|lens: &[usize; 4]| !lens[1..].contains(&0));
    lens.ok_or_else(|| error!(Shape, "shape {shape:?} is not that of images, {due}"))
}

/// An attribute that is a factor of a length.
fn factor(c: &OperatorCall<'_>, key: &str) -> Result<usize> {
    Some(c.need(key)?).filter(|it| (1..1 << 15).contains(it)).ok_or_else(|| c.refusal(key))
}

fn upsampling(c: &OperatorCall<'_>) -> Result<Symbol> {
    c.accept("num_args num_filter workspace");
    let ([_, channels, height, width], scale) = (lens(c.x()?)?, factor(c, "scale")?);
    let mode = c.or("multi_input_mode", "concat")?;
    match c.need("sample_type")? {
        "nearest" => {}
        // It is a deconvolution, whose weight may have been trained.
        "bilinear" => {
            let (weight, taps) = (c.operand(1)?, 2 * scale - scale % 2);
            ensure_shape("weight", weight, &[channels, 1, taps, taps])?;
            let settings = nn::Conv::new().stride(scale).padding(scale / 2).groups(channels);
            return nn::conv_transpose2d(c.x()?, weight, None, settings, 0);
        }
        _ => return Err(c.refusal("sample_type")),
    }
    // Every input grows to the size that the first does.
    let enlarged = |x: &Symbol| {
        let times = height.saturating_mul(scale) / lens(x)?[2];
        let y = x.repeat(times, 2)?.repeat(times, 3)?;
        let due = [height, width].map(|len| len.saturating_mul(scale));
        ensure!(y.shape()[2..] == due, Shape, "no multiple of {:?} is {due:?}", &x.shape()[2..]);
        Ok(y)
    };
    let parts = c.operands().iter().map(enlarged).collect::<Result<Vec<_>>>()?;
    match (mode, &parts[..]) {
        (_, [only]) => Ok(only.clone()),
        ("concat", _) => Symbol::concat(&parts, 1),
        ("sum", _) => Symbol::stack(&parts, 0)?.sum(0)?.cast(c.x()?.dtype()),
        _ => Err(c.refusal("multi_input_mode")),
    }
}

fn adaptive_average(c: &OperatorCall<'_>) -> Result<Symbol> {
    let x = lens(c.x()?).and(c.x())?;
    let [height, width] = match c.list::<usize>("output_size")?[..] {
        [] | [1] | [1, 1] => return x.mean(keepdims([2, 3])),
        [side @ (1..)] => [side; 2],
        [height @ (1..), width @ (1..)] => [height, width],
        _ => return Err(c.refusal("output_size")),
    };
    means_of_parts(&means_of_parts(&widened(x)?.t()?, height)?.t()?, width)?.cast(x.dtype())
}

/// The means of so many parts of the last axis. Each is widened to whole elements.
fn means_of_parts(x: &Symbol, count: usize) -> Result<Symbol> {
    let (len, device) = (x.shape()[3], x.device());
    let bounds = counting(count, device)?.unsqueeze(1)?.try_mul(len)?;
    let starts = bounds.floor_divide(count)?;
    let ends = bounds.try_add(len)?.try_add(count - 1)?.floor_divide(count)?;
    let places = starts.try_add(counting(len / count + 2, device)?)?;
    let terms = places.less(&ends)?.if_else(x.take(&places.minimum(len - 1)?, 3)?, 0)?;
    terms.sum(4)?.try_div(ends.try_sub(starts)?.squeeze(1)?)
}

fn bilinear_resize(c: &OperatorCall<'_>) -> Result<Symbol> {
    let (old, mut new) = (lens(c.x()?)?, [0; 2]);
    for (axis, own, scale) in [(2, "height", "scale_height"), (3, "width", "scale_width")] {
        let (len, own, scale) = (old[axis], c.or(own, 1)?, c.get::<f64>(scale)?);
        let scaled = |len: usize, scale: f64| (len as f32 * scale as f32) as usize;
        // MXNet heeds a scale of the width only beside one of the height.
        let is_scaled = c.get::<f64>("scale_height")?.is_some();
        new[axis - 2] = match (c.or("mode", "size")?, scale) {
            ("size", _) if !is_scaled => own,
            ("size", Some(scale)) => scaled(len, scale),
            ("odd_scale", Some(scale)) => scaled(len - len % 2, scale).saturating_add(len % 2),
            ("like", _) => lens(c.operand(1)?)?[axis],
            ("to_even_down", _) => len - len % 2,
            ("to_even_up", _) => len + len % 2,
            ("to_odd_down", _) => len + len % 2 - 1,
            ("to_odd_up", _) => len - len % 2 + 1,
            _ => return Err(c.refusal("mode")),
        };
    }
    // The graph makes this test, so that it is the same graph for every size of a named length.
    let keeps = |at: usize| Symbol::full([], old[2 + at], (DType::I64, c.device))?.equal(new[at]);
    let (is_copy, mut y) = (keeps(0)?.logical_and(keeps(1)?)?, widened(c.x()?)?);
    for (axis, new) in (2..).zip(new) {
        y = interpolated(&y, axis, new, c.or("align_corners", true)?, &is_copy)?;
    }
    y.cast(c.x()?.dtype())
}

/// `x` with a new length on one axis. A length of 1 keeps the first element. An infinity makes NaN
/// even where its share is 0, unless the whole resizing `is_copy`.
fn interpolated(
    x: &Symbol,
    axis: usize,
    new: usize,
    aligns_corners: bool,
    is_copy: &Symbol,
) -> Result<Symbol> {
    let (len, steps) = (x.shape()[axis], counting(new, x.device())?.cast(DType::F64)?);
    let places = match aligns_corners || new == 1 {
        true => steps.try_mul(len - 1)?.try_div(new.max(2) - 1)?,
        false => steps.try_add(0.5)?.try_mul(len)?.try_div(new)?.try_sub(0.5)?.maximum(0)?,
    };
    let below = places.cast(DType::I64)?;
    let [low, high] =
        [&below, &below.try_add(1)?.minimum(len - 1)?].map(|at| x.take(at, axis as isize));
    let (low, share) = (low?, places.try_sub(&below)?.cast(x.dtype())?);
    let share = along(&share, axis, &low)?;
    let blend = low.try_mul(share.try_neg()?.try_add(1)?)?.try_add(high?.try_mul(share)?)?;
    is_copy.if_else(low, blend)
}

/// To the size of a second input, or else to `h_w`.
fn crop(c: &OperatorCall<'_>) -> Result<Symbol> {
    let pair = |key| c.or(key, vec![0_usize; 2])?.try_into().map_err(|_| c.refusal(key));
    let (mut new, offsets, old): ([_; 2], [_; 2], _) =
        (pair("h_w")?, pair("offset")?, lens(c.x()?)?);
    if let [_, model] = c.operands() {
        new.copy_from_slice(&lens(model)?[2..]);
    }
    let is_centred = c.flag("center_crop")?;
    (0..2).try_fold(c.x()?.clone(), |part, at| {
        let start = if is_centred { old[at + 2].saturating_sub(new[at]) / 2 } else { offsets[at] };
        part.narrow(start, new[at], at as isize + 2)
    })
}
