//! Each kernel against its rule's definition.

use super::*;
use crate::optimizer::HasEngine;
use crate::rules::FORMULAS;
use crate::{Adagrad, Sgd};

fn waves(shape: &[usize], phase: f64, dtype: DType) -> Result<Dense> {
    let count = Dense::arange(0, shape.iter().product::<usize>(), 1, DType::F64)?;
    (count * 1.37 + phase).sin()?.reshape(shape)?.cast(dtype)
}

fn updates() -> Vec<Update> {
    let optimizers: [&dyn HasEngine; 2] = [
        &Sgd::new(1.0).momentum(0.5).nesterov(true),
        &Adagrad::new(1.0).row_wise(true).lr_decay(0.5).initial_accumulator(0.25),
    ];
    let named = FORMULAS.iter().map(|formula| (formula.update)([0.5, 0.75, 0.0, 0.25], 0.125));
    named.chain(optimizers.map(|it| it.engine().groups[0].update.clone())).collect()
}

#[test]
fn every_kernel_computes_its_definition() -> Result<()> {
    let cases: [(&[usize], _, _); 4] = [
        (&[], DType::F64, 1e-12),
        (&[21], DType::F32, 1e-5),
        (&[5, 2, 11], DType::F32, 1e-5),
        (&[3, 2500], DType::F64, 1e-12),
    ];
    for plain in updates() {
        let adjusted = Update { scale: 0.75, l2: 0.1, clip: 0.6, count: 3, ..plain.clone() };
        for update in [Update { lr: 0.5, count: 1, ..plain }, adjusted] {
            for (shape, dtype, tolerance) in cases {
                let rank = if update.rule.is_row_wise() { shape.len().min(1) } else { shape.len() };
                let mut values = vec![waves(shape, 1.0, dtype)?];
                for phase in 0..update.rule.states().len() {
                    values.push(waves(&shape[..rank], 2.0 + phase as f64, dtype)?.abs()?);
                }
                let g = waves(shape, 0.5, dtype)?;
                let due = general::by_definition(&update, g.clone(), values.clone())?;
                let kernel = Kernel::of(&update, &Device::cpu()).unwrap();
                kernel
                    .run(&StepGradient::of(&g.into(), false)?, &mut Vec::from_iter(&mut values))?;
                for (found, due) in values.iter().zip(&due) {
                    assert!(found.allclose(due, tolerance, tolerance)?, "{update:?}: {shape:?}");
                }
            }
        }
    }
    Ok(())
}
