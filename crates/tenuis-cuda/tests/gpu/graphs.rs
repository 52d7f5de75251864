//! Compiled graphs: their results against the CPU's, and what they cost in launches and waits.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::{Distribution, Generator, dropout};
use tenuis_cuda::usage;
use tenuis_graph::{Graph, Options, Pass, Symbol, grad_recomputing};
use tenuis_optim::update::{Moments, Step, adamw_update, mp_adamw_update, sgd_update};

use crate::compare::{Within, assert_matches, gpu};
use crate::formats::matrix;
use crate::inputs::{fractions, whole};
use crate::usage::alone;

/// Values from -1 to 1.
fn noise<const RANK: usize>(shape: [usize; RANK]) -> Tensor {
    (fractions(shape, DType::F32) / 4.0).into()
}

fn graph<const N: usize>(
    inputs: &[Tensor; N],
    model: impl Fn([&Symbol; N]) -> Result<Vec<Symbol>>,
) -> Result<Graph> {
    let variables = std::array::from_fn(|at| Symbol::variable_like(&format!("x{at}"), &inputs[at]));
    let outputs = model(variables.each_ref())?;
    Graph::new(&variables.each_ref(), &Vec::from_iter(&outputs))
}

fn moved<const N: usize>(inputs: &[Tensor; N]) -> [Tensor; N] {
    inputs.each_ref().map(|x| x.to(&gpu()).unwrap())
}

/// Runs the graph on both devices, with the same draws.
#[track_caller]
fn check<const N: usize>(graph: &Graph, inputs: &[Tensor; N]) -> Result<()> {
    let expected = graph.compile()?.run_with(&inputs.each_ref(), &mut Generator::new(7))?;
    let compiled = graph.to(&gpu())?.compile()?;
    let found = compiled.run_with(&moved(inputs).each_ref(), &mut Generator::new(7))?;
    for (position, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert_eq!(found.format(), expected.format(), "output {position}");
        // A loop counts its steps on the host.
        let [found, expected] = [found.to(&gpu())?, expected.clone()]
            .map(|x| x.to_dense().and_then(|x| Array::from(x).into_dense()).unwrap());
        assert_matches(format!("output {position}"), Within::RoundingOf(8.0), &found, &expected);
    }
    Ok(())
}

/// The launches of one run on the GPU, which must neither wait for it nor copy to it.
#[track_caller]
fn launches<const N: usize>(
    graph: &Graph,
    options: Options,
    inputs: &[Tensor; N],
) -> Result<usize> {
    let (compiled, inputs) = (graph.to(&gpu())?.compile_with(options)?, moved(inputs));
    let before = usage(&gpu())?;
    compiled.run(&inputs.each_ref())?;
    let after = usage(&gpu())?;
    assert_eq!(after.copies_to_host, before.copies_to_host, "waits");
    assert_eq!(after.bytes_to_device, before.bytes_to_device, "bytes from the host");
    Ok(after.launches - before.launches)
}

fn rnn([xs, u, w, start]: [&Symbol; 4]) -> Result<Symbol> {
    let step = |x: Symbol, h: Symbol| (x.matmul(u)? + h.matmul(w)?).tanh().map(|h| (h.clone(), h));
    Ok(foreach(xs, start, step)?.0)
}

fn rnn_inputs(steps: usize) -> [Tensor; 4] {
    [noise([steps, 2, 5]), noise([5, 8]), noise([8, 8]) / 4.0, noise([2, 8])]
}

#[test]
fn a_chain_is_one_launch() -> Result<()> {
    alone(|| {
        let inputs = [noise([30, 70]), noise([70]), noise([70, 30]).t()?];
        let graph = graph(&inputs, |[a, b, c]| Ok(vec![(a * b + c).tanh()? * (a - b) + c * 0.5]))?;
        assert_eq!(launches(&graph, Options::new(), &inputs)?, 1);
        assert_eq!(launches(&graph, Options::new().without(Pass::Fuse), &inputs)?, 7);
        check(&graph, &inputs)
    })
}

#[test]
fn foreach_and_its_gradient_never_wait() -> Result<()> {
    alone(|| {
        let per_step = |model: &dyn Fn([&Symbol; 4]) -> Result<Vec<Symbol>>| {
            let [short, long] = [rnn_inputs(4), rnn_inputs(14)];
            check(&graph(&short, model)?, &short)?;
            let count = |inputs| launches(&graph(inputs, model)?, Options::new(), inputs);
            Result::<_>::Ok((count(&long)? - count(&short)?).div_ceil(10))
        };
        let loss = |inputs: [&Symbol; 4]| rnn(inputs)?.square()?.sum(..);
        let counts = [
            per_step(&|inputs| Ok(vec![rnn(inputs)?]))?,
            per_step(&|inputs| grad(&loss(inputs)?, &inputs))?,
            per_step(&|inputs| grad_recomputing(&loss(inputs)?, &inputs))?,
        ];
        // Going forward: a product, a chain, and the copy into the stack.
        assert!(counts.iter().zip([3, 10, 20]).all(|(&count, most)| count <= most), "{counts:?}");
        Ok(())
    })
}

#[test]
fn nested_loops_and_branches_with_their_gradients() -> Result<()> {
    let inputs = [noise([4, 6]), noise([6, 6]) / 2.0];
    let graph = graph(&inputs, |[xs, w]| {
        let (ys, last) = foreach(xs, Symbol::zeros([6], DType::F32)?, |x, h| {
            let test = |s: &Symbol| s.abs()?.max(..)?.less(2.0);
            let (trail, s, _) = while_loop(x + &h, 5, test, |s| Ok((s.sin()?, s * 1.5)))?;
            let h = cond(&s.sum(..)?.greater(0)?, || s.matmul(w)?.tanh(), || (&h * &s).sigmoid())?;
            Ok((trail, h))
        })?;
        let gradients = grad(&(ys.mean(..)? + last.mean(..)?), &[xs, w])?;
        Ok([vec![ys, last], gradients].concat())
    })?;
    check(&graph, &inputs)
}

#[test]
fn draws_in_a_body_are_those_of_the_cpu_in_both_passes() -> Result<()> {
    let inputs = [noise([5, 40]), noise([40])];
    let graph = graph(&inputs, |[xs, w]| {
        let (ys, ()) = foreach(xs, (), |x, ()| {
            let shift: Symbol = Distribution::uniform(0.0, 1.0).sample([40])?;
            Ok((dropout(&(x * w + shift), 0.5)?, ()))
        })?;
        Ok([grad(&ys.square()?.mean(..)?, &[w])?, vec![ys]].concat())
    })?;
    check(&graph, &inputs)
}

#[test]
fn sparse_operands_states_and_gradients() -> Result<()> {
    let links = Tensor::from(matrix([12, 12], 30, DType::F32)) / 4.0;
    let inputs = [links, noise([20, 3]), whole([3, 12], DType::I64, 4).abs()?.into()];
    let graph = graph(&inputs, |[links, table, ids]| {
        let start = (Symbol::zeros([12, 3], DType::F32)?, links);
        let ((), (h, decayed)) = foreach(ids, start, |ids, (h, links)| {
            let h = links.matmul(&(nn::embedding(table, &ids, None)? + h))?.tanh()?;
            Ok(((), (h, links * 0.5)))
        })?;
        let gradients = grad(&h.mean(..)?, &[links, table])?;
        assert_eq!(gradients[1].format(), Format::RowSparse);
        Ok([vec![h, decayed], gradients].concat())
    })?;
    check(&graph, &inputs)
}

#[test]
fn update_operators_in_a_loop() -> Result<()> {
    let inputs = [noise([4, 50]), noise([50])];
    let graph = graph(&inputs, |[gradients, w]| {
        let (moments, step, zeros) = (Moments::default(), Step::new(0.1), w.zeros_like()?);
        let adam = || [w.clone(), zeros.clone(), zeros.clone()];
        let start = (w.clone(), adam(), (w.cast(DType::F16)?, adam()));
        let ((), (plain, full, (half, mixed))) = foreach(gradients, start, |g, mut state| {
            let (plain, [w, m, v], (half, [master, half_m, half_v])) = &mut state;
            let (scale, states) = (Symbol::new(0.5_f32)?, [half_m, half_v, master]);
            sgd_update(plain, &g, step)?;
            adamw_update(w, &g, [m, v], &scale, 1.0, moments, step)?;
            mp_adamw_update(half, &g.cast(DType::F16)?, states, &scale, 1.0, moments, step)?;
            Ok(((), state))
        })?;
        Ok([&[plain, half][..], &full, &mixed].concat())
    })?;
    check(&graph, &inputs)
}
