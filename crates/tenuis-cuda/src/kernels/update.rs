//! The optimizers' steps: `update.cu`.

use std::marker::PhantomData;

use tenuis_core::Result;
use tenuis_core::internal::{Storage, UpdateFormula, UpdateGradient, UpdateRule};

use super::arguments::{Array, Code, Divisor, WARP_SIZE, kind, pack_len};
use crate::gpu::Gpu;
use crate::twin::twins;

twins! {
    struct Update {
        formula: Code<UpdateFormula>,
        settings: [f64; 4],
        lr: f64,
        scale: f64,
        l2: f64,
        clip: f64,
        decay: f64,
        gradient: Array,
        rows: Array,
        factor: Array,
        weight: Array,
        states: [Array; 3],
        stored: usize,
        count: usize,
        width: usize,
        packs_per_row: Divisor,
        team: i32,
        fills_in: bool,
        is_aligned: bool,
    }
}

pub(super) fn update(
    gpu: &Gpu,
    rule: UpdateRule,
    gradient: UpdateGradient<'_>,
    weight: &mut Storage,
    states: &[&mut Storage],
) -> Result<()> {
    let UpdateRule { formula, lr, scale, l2, clip, decay } = rule;
    let UpdateGradient { values, rows, scale: factor } = gradient;
    let (code, settings) = encode(formula);
    let is_by_rows = matches!(formula, UpdateFormula::RowRootSquare { .. });
    let width = match is_by_rows {
        true => weight.len() / states[0].len(),
        false => rows.map_or(values.len, |rows| rows.width),
    };
    let (dtype, team) = (weight.dtype(), width.next_power_of_two().min(WARP_SIZE));
    let (fills_in, pack) = (rows.is_some_and(|rows| !rows.is_lazy), pack_len(dtype));
    let count = if fills_in { weight.len() } else { values.len } / width;
    let rows_align = rows.is_none() || width.is_multiple_of(pack);
    let (own, master) = states.split_at(rule.states());
    let job = Update {
        formula: Code(code, PhantomData),
        settings,
        lr,
        scale,
        l2,
        clip,
        decay,
        gradient: values.into(),
        rows: rows.map(|rows| rows.positions.into()).unwrap_or_default(),
        factor: factor.map(Array::from).unwrap_or_default(),
        weight: weight.into(),
        states: [own.first(), own.get(1), master.first()]
            .map(|state| state.map(|state| Array::from(&**state)).unwrap_or_default()),
        stored: values.len / width,
        count,
        width,
        packs_per_row: width.div_ceil(pack).into(),
        team: team as i32,
        fills_in,
        is_aligned: rows_align && Array::from(values).is_aligned(pack),
    };
    if is_by_rows {
        return gpu.launch_over(&job, format_args!("by_rows_{}", kind(dtype)), count * team);
    }
    gpu.launch_over(&job, kind(dtype), count * width.div_ceil(pack))
}

fn encode(formula: UpdateFormula) -> (u32, [f64; 4]) {
    use UpdateFormula::*;
    match formula {
        Sgd => (0, [0.0; 4]),
        Momentum { momentum, gain, nesterov } => (1, [momentum, gain, nesterov.into(), 0.0]),
        Velocity { momentum } => (2, [momentum, 0.0, 0.0, 0.0]),
        RootSquare { keep, gain, floor, eps } => (3, [keep, gain, floor, eps]),
        Adam { beta1, beta2, eps } => (4, [beta1, beta2, eps, 0.0]),
        Ftrl { l1, l2, beta } => (5, [l1, l2, beta, 0.0]),
        RowRootSquare { floor, eps } => (6, [floor, eps, 0.0, 0.0]),
    }
}
