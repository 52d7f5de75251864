use tenuis_core::internal::{UpdateFormula, UpdateGradient, UpdateRows, UpdateRule};
use tenuis_dense::internal::kernels;
use tenuis_dense::prelude::*;

use crate::compare::{Within, check};
use crate::inputs::{FLOATS, fractions, misaligned};

const FORMULAS: [UpdateFormula; 8] = [
    UpdateFormula::Sgd,
    UpdateFormula::Momentum { momentum: 0.5, gain: 0.75, nesterov: false },
    UpdateFormula::Momentum { momentum: 0.5, gain: 1.0, nesterov: true },
    UpdateFormula::Velocity { momentum: 0.5 },
    UpdateFormula::RootSquare { keep: 0.9, gain: 0.1, floor: 0.5, eps: 0.25 },
    UpdateFormula::Adam { beta1: 0.5, beta2: 0.75, eps: 0.25 },
    UpdateFormula::Ftrl { l1: 0.125, l2: 0.25, beta: 1.0 },
    UpdateFormula::RowRootSquare { floor: 0.5, eps: 0.25 },
];

const WITHIN: Within = Within::RoundingOf(16.0);

#[derive(Clone, Copy, Debug)]
struct Step {
    formula: UpdateFormula,
    is_lazy: bool,
    has_master: bool,
    scale: Option<f64>,
}

impl Step {
    /// The states and the weight after two steps, side by side.
    fn twice(self, mut weight: Dense, gradient: &Dense, rows: Option<&Dense>) -> Result<Dense> {
        let Self { formula, is_lazy, has_master, scale } = self;
        let rule = UpdateRule { formula, lr: 0.5, scale: 0.75, l2: 0.1, clip: 0.6, decay: 0.05 };
        let (device, dtype, width) = (weight.device().clone(), weight.dtype(), weight.shape()[1]);
        let wide = weight.cast(dtype.widened())?;
        let scale =
            scale.map(|scale| Dense::full(1, scale, (wide.dtype(), &device))).transpose()?;
        let is_by_rows = matches!(formula, UpdateFormula::RowRootSquare { .. });
        let state = wide.narrow(0, if is_by_rows { 1 } else { width }, 1)?.zeros_like()?;
        let mut states = vec![state; rule.states()];
        states.extend((has_master && dtype != wide.dtype()).then_some(wide));
        let gradient = UpdateGradient {
            values: gradient.flat(),
            rows: rows.map(|rows| UpdateRows { positions: rows.flat(), width, is_lazy }),
            scale: scale.as_ref().map(Dense::flat),
        };
        for _ in 0..2 {
            let mut states =
                states.iter_mut().map(Dense::storage_mut).collect::<Result<Vec<_>>>()?;
            kernels(&device).update(rule, gradient, weight.storage_mut()?, &mut states)?;
        }
        states.push(weight);
        Dense::concat(&states, 1)?.cast(dtype)
    }
}

#[test]
fn every_formula_on_whole_weights_and_on_rows() -> Result<()> {
    let rows = Dense::arange(1, 100, 3, DType::I32)?;
    for (formula, dtype) in FORMULAS.into_iter().flat_map(|each| FLOATS.map(|dtype| (each, dtype)))
    {
        for (width, has_master) in [(1, false), (5, true), (8, false), (40, true)] {
            let (weight, some) = (fractions([101, width], dtype), fractions([33, width], dtype));
            let all = weight.flip(0)?.contiguous()?;
            for (all, some, is_lazy) in
                [(misaligned(&all), misaligned(&some), has_master), (all, some, !has_master)]
            {
                let step = Step { formula, is_lazy, has_master, scale: None };
                let case = format!("{step:?}");
                check(&case, WITHIN, [&weight, &all], |[w, g]| step.twice(w, &g, None));
                check(&case, WITHIN, [&weight, &some, &rows], |[w, g, rows]| {
                    step.twice(w, &g, Some(&rows))
                });
            }
        }
    }
    Ok(())
}

#[test]
fn a_scale_on_the_device_may_skip_the_step() {
    let (weight, none) = (fractions([9, 4], DType::F16), fractions([0, 4], DType::F16));
    let no_rows = Dense::from(Vec::<i64>::new());
    for scale in [0.5, 0.0, f64::NAN, f64::NEG_INFINITY].map(Some) {
        let step = Step { formula: FORMULAS[5], is_lazy: false, has_master: true, scale };
        let case = format!("{step:?}");
        check(&case, WITHIN, [&weight, &weight], |[w, g]| step.twice(w, &g, None));
        check(&case, WITHIN, [&weight, &none, &no_rows], |[w, g, rows]| {
            step.twice(w, &g, Some(&rows))
        });
    }
}
