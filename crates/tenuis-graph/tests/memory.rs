//! Memory is counted for the whole process, so these tests have a program of their own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;

use tenuis_autograd::prelude::*;
use tenuis_core::memory;
use tenuis_graph::{Compiled, Graph, Options, Pass, Symbol, grad_recomputing};

static TURN: Mutex<()> = Mutex::new(());

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

#[expect(unsafe_code)]
// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// A recurrence with products, views, a lookup, reductions and a branch, and its gradient.
fn recurrence(steps: usize) -> Result<Compiled> {
    let w = Symbol::variable("w", [8, 16], DType::F32);
    let (xs, first) =
        (Symbol::ones([steps, 2, 16], DType::F32)?, Symbol::ones([2, 8], DType::F32)?);
    let (hs, _) = foreach(&xs, &first, |x, h| {
        let gates = (h.matmul(&w)? + x + w.detach().take([1], 0)?).chunk(2, 1)?;
        let h = gates[0].sigmoid()? * gates[1].softmax(1)? * 0.5;
        let h = cond(&h.sum(..)?.greater(1)?, || h.tanh(), || Ok(&h * 2.0))?;
        Ok((h.clone(), h))
    })?;
    Graph::of(&[&grad(&hs.sum(..)?, &[&w])?[0]])?.compile()
}

#[test]
fn a_step_of_a_dense_body_allocates_nothing() -> Result<()> {
    let _turn = TURN.lock();
    let w = Tensor::full([8, 16], 0.1, DType::F32)?;
    let allocations = |steps| -> Result<usize> {
        let compiled = recurrence(steps)?;
        compiled.run(&[&w])?;
        let before = ALLOCATIONS.get();
        compiled.run(&[&w])?;
        Ok(ALLOCATIONS.get() - before)
    };
    let (few, many) = (allocations(100)?, allocations(1100)?);
    assert!(many < few + 100, "{few} allocations for 100 steps, and {many} for 1100");
    Ok(())
}

#[test]
fn recomputing_holds_about_the_root_of_the_steps() -> Result<()> {
    const LEN: usize = 1 << 15;
    let _turn = TURN.lock();
    let value = Tensor::param(Tensor::full(LEN, 0.9, DType::F64)?);
    let peak = |run: &dyn Fn() -> Result<Tensor>| -> Result<(usize, Tensor)> {
        memory::reset_peak();
        let before = memory::usage().live;
        let gradient = run()?;
        Ok(((memory::usage().peak - before) / (8 * LEN), gradient))
    };
    for limit in [400, 1 << 40] {
        let w = Symbol::variable_like("w", &value);
        let test = |(i, _): &(Symbol, Symbol)| i.less(400);
        let ((), (_, last), _) = while_loop((Symbol::new(0)?, &w), limit, test, |(i, s)| {
            Ok(((), (i + 1, s * &w + 0.1)))
        })?;
        let loss = last.sum(..)?;
        let eval = |gradient: Vec<Symbol>| gradient[0].eval(&[("w", &value.detach())]);
        let (kept, due) = peak(&|| eval(grad(&loss, &[&w])?))?;
        let (recomputed, given) = peak(&|| eval(grad_recomputing(&loss, &[&w])?))?;
        let compiled = Graph::of(&[&loss])?.compile_with(Options::new().recomputing())?;
        let (called, through) = peak(&|| gradient_of(&compiled.run(&[&value])?[0], &value))?;
        assert!(
            kept >= 400 && recomputed <= 60 && called <= 60,
            "{kept}, {recomputed} and {called} states"
        );
        assert!(given.allclose(&due, 1e-12, 0.0)? && through.allclose(&due, 1e-12, 0.0)?);
    }
    Ok(())
}

#[test]
fn a_sum_of_sparse_shares_holds_about_its_own_size() -> Result<()> {
    const STEPS: usize = 256;
    let _turn = TURN.lock();
    let value = Tensor::ones([8, 1 << 13], DType::F32)?;
    let table = Symbol::variable_like("table", &value);
    let (sums, ()) = foreach(Symbol::zeros([STEPS, 1], DType::I64)?, (), |id, ()| {
        Ok((table.take(&id, 0)?.sum(..)?, ()))
    })?;
    let graph = Graph::new(&[&table], &[&grad(&sums.sum(..)?, &[&table])?[0]])?;
    let compiled = graph.compile_with(Options::new().without(Pass::Lift))?;
    memory::reset_peak();
    let before = memory::usage().live;
    let gradient = compiled.run(&[&value])?.remove(0);
    let rows = (memory::usage().peak - before) / (4 << 13);
    assert!(rows < STEPS / 2, "{rows} rows at once");
    assert_eq!(gradient.get::<f32>([0, 5])?, STEPS as f32);
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn the_rows_that_a_loop_never_reaches_are_never_touched() -> Result<()> {
    fn doubled<V: Ops>(x: &V) -> Result<[V; 2]> {
        let (ys, last, _) =
            while_loop(x, 1 << 20, |s| s.max(..)?.less(3), |s| Ok((s.sin()?, s * 2.0)))?;
        Ok([ys, grad(&last.sum(..)?, &[x])?.remove(0)])
    }
    let resident_pages = || -> usize {
        std::fs::read_to_string("/proc/self/statm")
            .unwrap()
            .split(' ')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap()
    };
    let _turn = TURN.lock();
    let value = Tensor::param(Tensor::ones(128, DType::F32)?);
    let x = Symbol::variable_like("x", &value);
    let compiled = Graph::of(&doubled(&x)?.each_ref())?.compile()?;
    let before = resident_pages();
    // A later round would clear what an earlier one gave to the pool.
    for _ in 0..2 {
        for results in [compiled.run(&[&value])?, doubled(&value)?.into()] {
            assert_eq!(
                (results[0].shape(), results[1].get::<f32>([0])?),
                (&[1 << 20, 128][..], 4.0)
            );
            assert!(resident_pages() < before + 8192, "the outputs have 131,072 pages");
        }
    }
    Ok(())
}

fn gradient_of(loss: &Tensor, param: &Tensor) -> Result<Tensor> {
    Ok(loss.backward()?.get(param).expect("the loss depends on it").clone())
}
