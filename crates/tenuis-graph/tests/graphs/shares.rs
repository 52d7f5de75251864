//! Loops whose batch is shared out among threads.

use rayon::ThreadPoolBuilder;
use tenuis_autograd::prelude::*;
use tenuis_dense::backend::Backend;
use tenuis_dense::backend::composite::LstmCell;

use crate::compare::{Model, assert_close, model, noise, refs};

/// The batch is as long as the state is wide, so no length says which axis it is.
const LEN: usize = 35;

/// Compares with eager code, and bit for bit across numbers of threads. Gives how many loops were shared.
fn shared_loops(model: &Model, width: usize) -> Result<usize> {
    let shapes: [&[usize]; 4] = [&[90, LEN, width], &[LEN, LEN], &[LEN, width], &[width]];
    let inputs = Vec::from_iter((0..).zip(shapes).map(|(seed, shape)| noise(seed, shape) * 0.2));
    let graph = model.graph(&inputs)?;
    let run = |threads| -> Result<(Vec<Tensor>, usize)> {
        ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let compiled = graph.compile()?;
            let profile = compiled.profile(&refs(&inputs))?;
            let shared = profile.nodes().iter().filter(|it| it.name == "shared foreach").count();
            Ok((compiled.run(&refs(&inputs))?, shared))
        })
    };
    let ((alone, none), (together, shared)) = (run(1)?, run(3)?);
    assert!(none == 0 && together == alone);
    let params = Vec::from_iter(inputs.iter().map(Tensor::param));
    assert_close(&together, &(model.eager)(&params)?, "shared");
    Ok(shared)
}

#[test]
fn a_recurrence_and_its_gradient_are_shared() -> Result<()> {
    let model = model!(|[xs, start, w, b]| {
        let (hs, (h, c)) = foreach(xs, (start, start), |x, (h, c)| {
            let gates = (x + h.matmul(w)? + b).split([LEN; 2], 1)?;
            let c = gates[0].sigmoid()? * c + gates[1].tanh()?;
            Ok((h, (c.tanh()?, c)))
        })?;
        let loss = hs.square()?.sum(..)? + h.sum(..)?;
        [vec![hs, h, c], grad(&loss, &[xs, start, w, b])?].concat()
    });
    assert_eq!(shared_loops(&model, 2 * LEN)?, 2);
    Ok(())
}

#[test]
fn a_fused_cell_is_shared() -> Result<()> {
    let model = model!(|[xs, start, w, _]| {
        let (hs, _) = foreach(xs, (start, start), |x, (h, c)| {
            let next = V::apply_composite(LstmCell.into(), &[&x, &h.matmul(w)?, &c])?;
            Ok((next[0].clone(), (next[0].clone(), next[1].clone())))
        })?;
        [grad(&hs.square()?.sum(..)?, &[w])?.remove(0), hs]
    });
    assert_eq!(shared_loops(&model, 4 * LEN)?, 2);
    Ok(())
}

#[test]
fn each_share_gets_its_own_rows_and_all_that_is_common() -> Result<()> {
    let model = model!(|[xs, start, w, b]| {
        let (times, constant) =
            (xs.max([1, 2])?, V::from_vec(noise(9, &[LEN, LEN]).to_vec::<f64>()?, [LEN, LEN])?);
        let (hs, (h, time)) = foreach((xs, times), (start, V::new(0.0)?), |(x, dt), (h, time)| {
            let h = (h * w + b + x * &constant + time.sin()?).tanh()?;
            let turned = h.reshape([LEN, 5, 7])?.permute([0, 2, 1])?.flip(1)?;
            Ok((turned, (h, time + dt)))
        })?;
        [hs, h, time]
    });
    assert_eq!(shared_loops(&model, LEN)?, 1);
    Ok(())
}

#[test]
fn rows_that_meet_are_not_shared() -> Result<()> {
    macro_rules! assert_unshared {
        ($(|$h:ident, $w:pat_param| $mixed:expr),*) => {$(
            let model = model!(|[xs, start, w, b]| {
                let step = |x: V, $h: V| {
                    let $w = w;
                    let h = ($mixed + &x * b + x.sin()? * x).tanh()?;
                    Ok((h.clone(), h))
                };
                [foreach(xs, start, step)?.0]
            });
            assert_eq!(shared_loops(&model, LEN)?, 0, stringify!($mixed));
        )*};
    }
    assert_unshared!(
        |h, _| h.t()?,
        |h, _| h.flip(0)?,
        |h, _| h.mean(0)?,
        |h, _| h.narrow(3, 1, 0)?,
        |h, _| h.select(0, 1)?,
        |h, _| h.reshape([5, 7, LEN])?.flip(1)?.reshape([LEN, LEN])?,
        |h, w| w.matmul(&h)?,
        |h, w| h.select(0, 1)?.matmul(w)?
    );
    Ok(())
}

#[test]
fn sums_that_machine_code_reorders_have_the_same_bits_on_any_threads() -> Result<()> {
    let model = model!(|[xs, start, w, b]| {
        let turn = w.narrow(0, 5, 0)?.narrow(0, 5, 1)?;
        let (hs, (_, phase)) = foreach(xs, (start, b.narrow(0, 5, 0)?), |x, (h, phase)| {
            let h = (h * w + x + phase.sum(..)?).tanh()?;
            Ok((h.clone(), (h, phase.matmul(&turn)? + phase * 0.7 + 0.1)))
        })?;
        [hs, phase]
    });
    assert_eq!(shared_loops(&model, LEN)?, usize::from(!cfg!(feature = "jit")));
    Ok(())
}

#[test]
fn a_large_product_that_all_rows_need_is_not_repeated_by_each_thread() -> Result<()> {
    let model = model!(|[xs, start, w, _]| {
        let square = V::from_vec(noise(9, &[128, 128]).to_vec::<f64>()?, [128, 128])?;
        let (hs, _) = foreach((xs, xs.max([1, 2])?), start, |(x, time), h| {
            let scaled = &square * time;
            let h = (h * w + x + scaled.matmul(&scaled)?.max(..)?).tanh()?;
            Ok((h.clone(), h))
        })?;
        [hs]
    });
    assert_eq!(shared_loops(&model, LEN)?, 0);
    Ok(())
}
