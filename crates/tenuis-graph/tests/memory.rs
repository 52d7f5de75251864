//! Memory is counted for the whole process, so these tests have a program of their own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;

use tenuis_autograd::prelude::*;
use tenuis_autograd::{CustomOp, ErrorKind};
use tenuis_core::memory;
use tenuis_graph::{Compiled, Graph, Options, Pass, Symbol, grad_recomputing};

static TURN: Mutex<()> = Mutex::new(());

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    /// The bytes of those, and of the ones that are alive now, and the most that were.
    static BYTES: Cell<usize> = const { Cell::new(0) };
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    /// Any larger allocation fails.
    static LARGEST: Cell<usize> = const { Cell::new(usize::MAX) };
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

#[expect(unsafe_code)]
// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST.get() {
            return std::ptr::null_mut();
        }
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        BYTES.set(BYTES.get() + layout.size());
        LIVE.set(LIVE.get() + layout.size() as isize);
        PEAK.set(PEAK.get().max(LIVE.get()));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The most bytes that `work` holds at once on this thread, apart from pooled arrays.
fn peak_of(work: impl FnOnce() -> Result<()>) -> Result<isize> {
    let before = LIVE.get();
    PEAK.set(before);
    work().map(|()| PEAK.get() - before)
}

#[test]
fn a_loop_on_tensors_holds_no_tensor_for_each_row() -> Result<()> {
    let _turn = TURN.lock();
    let (xs, zero) = (Tensor::ones(50_000, DType::F32)?, Tensor::new(0.0_f32)?);
    let silent = peak_of(|| foreach(&xs, &zero, |x, sum| Ok(((), sum + x))).map(drop))?;
    let stacking = peak_of(|| foreach(&xs, (), |x, ()| Ok((x * 2.0, ()))).map(drop))?;
    assert!(silent < 10_000 && stacking < 2_000_000, "{silent} and {stacking} bytes");
    Ok(())
}

#[test]
fn a_loop_keeps_the_results_of_a_custom_operation_only_for_a_gradient() -> Result<()> {
    struct Same;

    impl CustomOp for Same {
        fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
            Ok(vec![inputs[0].clone()])
        }

        fn backward<V: Ops>(&self, _: &[V], _: &[V], g: &[V]) -> Result<Vec<Option<V>>> {
            Ok(vec![Some(g[0].clone())])
        }
    }

    let _turn = TURN.lock();
    let step = |x| Ok(((), Symbol::custom(Same, &[&x])?.remove(0)));
    let ((), last, _) = while_loop(Symbol::new(1.0)?, 10_000, |x| x.less(2), step)?;
    let compiled = Graph::of(&[&last])?.compile()?;
    assert!(peak_of(|| compiled.run(&[]).map(drop))? < 20_000);
    Ok(())
}

#[test]
fn a_small_run_allocates_only_its_result() -> Result<()> {
    let _turn = TURN.lock();
    let score = tenuis_graph::compile(|[table, w, ids]: &[Symbol; 3]| {
        let x = table.take(ids, 0)?.reshape([1, 24])?;
        (0..5).try_fold(x, |x, _| (x.matmul(w)? + 0.5).tanh())?.sum(1)
    });
    let ones = |shape: [usize; 2]| Tensor::ones(shape, DType::F32);
    let inputs = [ones([100_000, 8])?, ones([24, 24])?, Tensor::new([5, 7, 9])?];
    let allocations = |work: &dyn Fn() -> Result<Tensor>| {
        let before = work().map(|_| ALLOCATIONS.get())?;
        work().map(|_| ALLOCATIONS.get() - before)
    };
    // The result, and the list that holds it.
    let due = allocations(&|| Tensor::zeros(1, DType::F32))? + 1;
    assert!(allocations(&|| score.call(&inputs))? <= due);

    let classify = tenuis_graph::compile(|[x, w]: &[Symbol; 2]| (x.matmul(w)? + 0.5).softmax(1));
    let inputs = [ones([1, 100])?.to_csr()?, ones([100, 20])?];
    assert!(allocations(&|| classify.call(&inputs))? <= due);

    let long_chain = tenuis_graph::compile(|[x]: &[Symbol; 1]| {
        (0..10).try_fold(x.clone(), |y, _| (y * x + 0.5).tanh())?.sum(1)
    });
    let inputs = [ones([1, 300])?];
    assert!(allocations(&|| long_chain.call(&inputs))? <= due);
    Ok(())
}

#[test]
fn a_graph_is_saved_as_a_stream_and_text_that_does_not_fit_is_an_error() -> Result<()> {
    let _turn = TURN.lock();
    let graph = Graph::of(&[&Symbol::from(Tensor::from(vec![0.5_f32; 1 << 20]))])?;
    let chain = Graph::of(&[&(0..5000).fold(Symbol::new(1.0)?, |x, _| -x)])?.to_json()?;
    LARGEST.set(1 << 20);
    let saved = graph.save(tenuis_io::Sink::writer(std::io::sink()));
    let errors = [graph.to_json().err(), Graph::from_json(&chain).err()];
    LARGEST.set(usize::MAX);
    assert_eq!(errors.map(|error| error.map(|it| it.kind())), [Some(ErrorKind::Memory); 2]);
    saved
}

#[test]
fn a_graph_ten_times_as_large_takes_ten_times_the_work() -> Result<()> {
    let _turn = TURN.lock();
    let bytes = |size: usize| -> Result<usize> {
        let before = BYTES.get();
        let variable = |at| Symbol::variable(&format!("x{at}"), [2], DType::F32);
        let xs = Vec::from_iter((0..size).map(variable));
        // A chain of loops and branches, and then one of each that is as wide.
        let mut y = xs[0].clone();
        for x in &xs {
            y = while_loop(&y, 2, |y| y.sum(..), |y| Ok(((), (y * x).sin()?)))?.1;
            y = cond(&y.sum(..)?, || y.try_mul(x), || x.cos())?;
        }
        let turn = |_, mut line: Vec<Symbol>| {
            line.rotate_left(1);
            Ok(((), line))
        };
        let ((), line) = foreach(&y, &xs[..], turn)?;
        let chosen = cond(&y.sum(..)?, || Ok(line.clone()), || Ok(xs.clone()))?;
        let loss = (Symbol::stack(&chosen, 0)? * y).sum(..)?;
        let slopes = grad(&loss, &Vec::from_iter(&xs))?;
        let graph = Graph::from_json(&Graph::of(&Vec::from_iter(&slopes))?.to_json()?)?;
        graph.to_dot();
        graph.compile().map(|_| BYTES.get() - before)
    };
    let (small, large) = (bytes(40)?, bytes(400)?);
    assert!(large < 13 * small, "{small} bytes, and then {large}");
    Ok(())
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

#[test]
fn a_step_that_reads_a_row_of_a_sparse_parameter_costs_that_row() -> Result<()> {
    fn loss<V: Ops>(w: &V, ids: &V) -> Result<V> {
        let step = |id: V, sum: V| {
            let row = w.take(&id.try_add(sum.less(0)?)?, 0)?;
            let in_branch =
                cond(&id.sum(..)?.greater(4)?, || w.take(&id, 0)?.sum(..), || sum.abs())?;
            Ok(((), sum + row.sum(..)? + in_branch))
        };
        Ok(foreach(ids, V::zeros([], DType::F64)?, step)?.1)
    }
    let _turn = TURN.lock();
    for format in [Format::Csr, Format::RowSparse] {
        let bytes = |rows: usize| {
            let w = Tensor::param(Tensor::ones([rows, 2], DType::F64)?.to_format(format)?);
            let ids = Tensor::arange(0, rows as i64, 4, DType::I64)?.unsqueeze(1)?;
            let (a, b) = (Symbol::variable_like("w", &w), Symbol::variable_like("ids", &ids));
            let compiled = Graph::new(&[&a, &b], &[&loss(&a, &b)?])?.compile()?;
            let before = BYTES.get();
            let grads = compiled.run(&[&w, &ids])?[0].backward()?;
            let (bytes, got) = (BYTES.get() - before, grads.get(&w).unwrap());
            assert_eq!(Some(got), loss(&w, &ids)?.backward()?.get(&w));
            assert_eq!((got.format(), got.stored()?), (format, w.stored()?));
            Ok::<_, tenuis_autograd::Error>(bytes)
        };
        let (small, large) = (bytes(400)?, bytes(4000)?);
        assert!(large < 13 * small, "{format}: {small} and {large} bytes");
    }
    Ok(())
}
