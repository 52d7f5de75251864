//! Steps that are too small for an `f16` or a `bf16`.

use tenuis_autograd::prelude::*;
use tenuis_optim::update::{Step, sgd_update};
use tenuis_optim::{Adam, Optimizer, Sgd};

use crate::{for_each_optimizer, opened, saved, some_rows, step, waves};

const HALVES: [DType; 2] = [DType::F16, DType::BF16];

/// A quarter of the gap below 1 in `f16`.
const TINY: f64 = 1.0 / 8192.0;

fn as_in_f32(mut optimizer: impl Optimizer + Clone) -> Result<()> {
    optimizer.set_lr(TINY);
    for dtype in HALVES {
        for (format, is_lazy) in
            [(Format::Dense, false), (Format::Dense, true), (Format::Csr, true)]
        {
            let first = waves(&[7, 9], 0, dtype)?.relu()?.to_format(format)?;
            let [half, wide] = [dtype, DType::F32].map(|own| {
                let mut w = Tensor::param(first.cast(own)?);
                let inner = if is_lazy { optimizer.clone().lazy() } else { optimizer.clone() };
                let mut outer = Adam::new(1.0).group([&w], inner);
                for seed in 0..20 {
                    step(&mut outer, &mut w, &some_rows(&first, seed % 2)?)?;
                }
                w.cast(dtype)
            });
            assert_eq!(half?, wide?, "{optimizer:?}");
        }
    }
    Ok(())
}

#[test]
fn a_half_is_the_rounding_of_what_f32_gives() -> Result<()> {
    for_each_optimizer!(as_in_f32)
}

#[test]
fn small_steps_add_up_whoever_takes_them() -> Result<()> {
    for dtype in HALVES {
        let one = Tensor::ones(3, dtype)?;
        let mut w = Tensor::param(&one);
        for _ in 0..64 {
            step(&mut Sgd::new(TINY), &mut w, &one)?;
            sgd_update(&mut w, &one, Step::new(TINY))?;
        }
        assert_eq!(w.to_vec::<f32>()?, [1.0 - 1.0 / 64.0; 3]);
    }
    Ok(())
}

#[test]
fn a_master_copy_follows_assignments() -> Result<()> {
    let (one, mut optimizer) = (Tensor::ones(2, DType::BF16)?, Sgd::new(1.0 / 1024.0));
    let mut w = Tensor::param(&one);
    for _ in 0..16 {
        step(&mut optimizer, &mut w, &one)?;
        no_grad(|| w.assign(s![0], 5.0))?;
    }
    let (mut resumed, mut fresh) = (Tensor::param(&one), optimizer.clone());
    opened(&saved(&w, &optimizer)?)?.restore(&mut resumed, &mut fresh)?;
    for (optimizer, w) in [(&mut optimizer, &mut w), (&mut fresh, &mut resumed)] {
        step(optimizer, w, &one)?;
        assert_eq!(w.to_vec::<f32>()?, [5.0, 1.0 - 1.0 / 64.0]);
    }
    Ok(())
}

#[test]
fn stochastic_rounding_is_right_on_average_and_keeps_no_copy() -> Result<()> {
    for dtype in HALVES {
        let first = Tensor::new([[1.0], [-3.0], [0.0]])?.cast(dtype)?.tile([1, 2000])?;
        let gradient = first.ones_like()?.to_row_sparse()?;
        let trained = |seed| {
            let (mut w, mut optimizer) =
                (Tensor::param(&first), Sgd::new(TINY).stochastic_rounding(seed));
            (0..100).try_for_each(|_| step(&mut optimizer, &mut w, &gradient))?;
            assert!(saved(&w, &optimizer)?.len() < 2 * w.nbytes());
            w.detach().cast(DType::F64)
        };
        let w = trained(1)?;
        let moved = (&first - &w).mean(1)? / (100.0 * TINY);
        assert!(moved.allclose(&moved.ones_like()?, 0.0, 0.1)?, "{dtype}: {moved}");
        assert!(w == trained(1)? && w != trained(2)?);
    }
    Ok(())
}
