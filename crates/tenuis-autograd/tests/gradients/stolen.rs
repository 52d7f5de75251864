//! Tasks that a rayon worker runs while it waits inside `no_grad`.

use std::sync::Barrier;
use std::sync::mpsc::channel;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Asserts that a loss is refused if `part` is a part of it.
#[track_caller]
fn assert_refused(w: &Tensor, part: &Tensor) {
    let loss = w * 2.0 + part;
    for error in [loss.backward().unwrap_err(), grad(&loss, &[w]).unwrap_err()] {
        assert!(error.kind() == ErrorKind::Gradient && error.to_string().contains("rayon"));
    }
    assert!((w * 2.0 + part.detach()).backward().is_ok());
}

#[test]
fn a_loss_with_a_part_from_the_workers_own_queue_is_refused() -> Result<()> {
    let w = Tensor::param(Tensor::new(3.0)?);
    let wait = || while rayon::yield_now() == Some(rayon::Yield::Executed) {};
    let ((), part) = pool(1).install(|| rayon::join(|| no_grad(wait), || &w * &w));
    assert_refused(&w, &part);
    Ok(())
}

#[test]
fn a_loss_with_a_stolen_part_is_refused() -> Result<()> {
    let (w, pool) = (Tensor::param(Tensor::new(3.0)?), pool(2));
    let (both, (sender, receiver)) = (Barrier::new(2), channel());
    // The second half keeps the other worker busy until the first, which waits for it, has run a
    // task from outside.
    let second = || {
        both.wait();
        std::thread::scope(|scope| {
            scope.spawn(|| pool.install(|| sender.send(&w * &w).unwrap()));
        });
    };
    pool.install(|| no_grad(|| rayon::join(|| both.wait(), second)));
    assert_refused(&w, &receiver.recv().unwrap());
    Ok(())
}

#[test]
fn a_worker_that_does_not_wait_makes_plain_constants() -> Result<()> {
    let work = || -> Result<()> {
        let w = Tensor::param(Tensor::ones(1 << 20, DType::F32)?);
        for _ in 0..20 {
            // These kernels are large enough to use the other threads.
            let target = no_grad(|| (&w * 3.0).sum(..))?;
            assert!(!target.requires_grad());
            let grads = (w.sum(..)? * target).backward()?;
            assert_eq!(grads.get(&w).unwrap().get::<f32>([0])?, (3 << 20) as f32);
        }
        Ok(())
    };
    let (first, second) = pool(3).install(|| rayon::join(work, work));
    first.and(second)
}

#[test]
fn a_parameter_can_still_be_changed_after_a_wait() -> Result<()> {
    let mut w = Tensor::param(Tensor::new(3.0)?);
    pool(1).install(|| {
        no_grad(|| {
            rayon::yield_now();
            w -= &w * 0.5;
        });
    });
    assert!(w.is_param() && w.item::<f64>()? == 1.5);
    Ok(())
}
