//! Rates that change with the count of steps.

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_optim::{AdamW, Optimizer, Schedule, Sgd};

use crate::{kind, opened, saved, scalars, step};

#[test]
fn each_schedule_has_its_factors() {
    for (schedule, due) in [
        (Schedule::warm_up(4), [0.25, 0.5, 0.75, 1.0, 1.0, 1.0]),
        (Schedule::warm_up(0), [1.0; 6]),
        (Schedule::cosine(3, 0.2), [1.0, 0.8, 0.4, 0.2, 0.2, 0.2]),
        (Schedule::step(2, 0.5), [1.0, 1.0, 0.5, 0.5, 0.25, 0.25]),
        (Schedule::from_fn(|t| 4.0 + t as f64).after_warm_up(2), [2.0, 4.0, 4.0, 5.0, 6.0, 7.0]),
    ] {
        assert!((0..).zip(due).all(|(t, due)| (schedule.factor(t) - due).abs() < 1e-12), "{due:?}");
    }
}

#[test]
fn a_schedule_scales_every_group_and_resumes() -> Result<()> {
    let fresh = |[_, b, c]: &[Tensor; 3]| {
        let own = Sgd::new(100.0).schedule(Schedule::from_fn(|t| t as f64));
        Sgd::new(1.0).group([b], Sgd::new(10.0)).schedule(Schedule::step(1, 0.5)).group([c], own)
    };
    let mut bytes = None::<Vec<u8>>;
    for due in [[-1.0, -10.0, 0.0], [-1.5, -15.0, -50.0], [-1.75, -17.5, -100.0]] {
        let mut params = scalars([0.0; 3]);
        let mut optimizer = fresh(&params);
        if let Some(bytes) = &bytes {
            opened(bytes)?.restore(&mut params, &mut optimizer)?;
        }
        let grads = Tensor::stack(&params, 0)?.sum(..)?.backward()?;
        optimizer.step(&mut params, &grads)?;
        assert_eq!((&params, optimizer.lr()), (&scalars(due), 1.0));
        bytes = Some(saved(&params, &optimizer)?);
    }
    Ok(())
}

#[test]
fn a_schedule_scales_decoupled_decay_and_is_checked() -> Result<()> {
    let schedule = Schedule::from_fn(|t| 0.5 - t as f64);
    let ([mut w], zero) = (scalars([8.0]), Tensor::new(0.0)?);
    let mut optimizer = AdamW::new(1.0).weight_decay(0.5).schedule(schedule);
    step(&mut optimizer, &mut w, &zero)?;
    assert_eq!(kind(step(&mut optimizer, &mut w, &zero)), ErrorKind::Value);
    assert_eq!(w.item::<f64>()?, 6.0);
    Ok(())
}
