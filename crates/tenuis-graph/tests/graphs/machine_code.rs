//! Long loops as machine code, against the interpreter.

use fastrand::Rng;
use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Options, Pass, Symbol};

use crate::compare::{assert_close, model, noise, refs, sparse_noise, variables};
use crate::random_programs::{Shared, block};

/// Enough for a loop to be compiled.
const STEPS: usize = 33;

/// The results with machine code, and without.
fn both_ways(graph: &Graph, inputs: &[Tensor]) -> Result<[Vec<Tensor>; 2]> {
    let run = |options| graph.compile_with(options)?.run(&refs(inputs));
    Ok([run(Options::new())?, run(Options::new().without(Pass::Jit))?])
}

/// Compares bit for bit, but for the bits of a NaN.
#[track_caller]
fn assert_same(graph: &Graph, inputs: &[Tensor]) -> Result<()> {
    let [compiled, interpreted] = both_ways(graph, inputs)?;
    let text = |x: &Tensor| -> Result<String> {
        Ok(match x.dtype() {
            DType::I64 => format!("{:?}", x.to_vec::<i64>()?),
            _ => format!("{:?}", x.cast(DType::F64)?.to_vec::<f64>()?),
        })
    };
    for (at, (given, due)) in compiled.iter().zip(&interpreted).enumerate() {
        assert_eq!(text(given)?, text(due)?, "output {at} of {:?}", inputs[0].dtype());
    }
    Ok(())
}

fn graph_of(inputs: &[Tensor], code: impl Fn(&[Symbol]) -> Result<Vec<Symbol>>) -> Result<Graph> {
    let variables = variables(inputs);
    Graph::new(&refs(&variables), &refs(&code(&variables)?))
}

/// Rows of seven, which is some vectors and a rest.
fn edge_cases(seed: u64, dtype: DType) -> Result<Tensor> {
    let mut random = Rng::with_seed(seed);
    if dtype.is_float() {
        let all = [0.0, -0.0, 1.0, -2.5, 0.1, 3e38, 1e-42, f64::INFINITY, -f64::INFINITY, f64::NAN];
        let values = (0..STEPS * 7).map(|_| all[random.usize(..all.len())]);
        return Tensor::from_vec(values.collect(), [STEPS, 7])?.cast(dtype);
    }
    let all = [0, 1, -1, 7, i32::MAX.into(), i32::MIN.into(), (1 << 53) + 1, i64::MIN];
    let values = (0..STEPS * 7).map(|_| all[random.usize(..all.len())]);
    Tensor::from_vec::<i64>(values.collect(), [STEPS, 7])?.cast(dtype)
}

#[test]
fn each_inline_function_gives_its_kernels_bits() -> Result<()> {
    let functions = |(a, b): (Symbol, Symbol), ()| {
        let (less, equal) = (a.less(&b)?, a.equal(&b)?);
        let mut all = vec![&a + &b, &a - &b, &a * &b, &a / &b, &a - 3, 3 - &a, &a * 2 + &b];
        all.extend([&b - &a * 3, (&a + 1) / &b, 2 - (&b + &a), (&b * &a) - 2, a.flip(0)?]);
        all.extend([a.less_equal(&b)?, a.greater(&b)?, a.greater_equal(1)?, a.not_equal(&b)?]);
        all.extend([less.logical_and(&equal)?, less.logical_or(&equal)?, less.logical_not()?]);
        all.extend([less.logical_xor(&equal)?, less.if_else(&a, &b)?]);
        all.extend([-&a, a.abs()?, a.square()?, a.sqrt()?, a.rsqrt()?, a.reciprocal()?]);
        all.extend([a.relu()?, b.pow(2)?]);
        for dtype in [DType::I32, DType::I64, DType::F32, DType::F64] {
            all.extend([a.cast(dtype)?, less.cast(dtype)?]);
        }
        Ok((all, ()))
    };
    for dtype in [DType::F32, DType::F64, DType::I32, DType::I64] {
        let inputs = [edge_cases(1, dtype)?, edge_cases(2, dtype)?];
        let graph = graph_of(&inputs, |x| Ok(foreach((&x[0], &x[1]), (), functions)?.0))?;
        assert_same(&graph, &inputs)?;
    }
    Ok(())
}

#[test]
fn states_rows_and_sums_cross_rounds_in_both_directions() -> Result<()> {
    for steps in [1024, 2051] {
        let inputs = [noise(1, &[5]), noise(2, &[steps, 5]), noise(3, &[5])];
        let graph = graph_of(&inputs, |x| {
            let (ys, [a, b]) = foreach(&x[1], [&x[0], &x[0]], |row, [a, b]| {
                Ok((&a * &row, [b, a * 0.5 + row * &x[2]]))
            })?;
            let test = |(i, _): &(Symbol, Symbol)| i.less(steps as i64 + 1);
            let step = |(i, c): (Symbol, Symbol)| Ok((c.clone(), (i + 1, (c * &x[2] + &a).sin()?)));
            let (cs, (_, c), taken) = while_loop((Symbol::new(0)?, b), 4000, test, step)?;
            let gradients = grad(&(ys.square()?.sum(..)? + cs.sum(..)?), &refs(x))?;
            Ok([vec![ys, cs, c, taken], gradients].concat())
        })?;
        assert_same(&graph, &inputs)?;
    }
    Ok(())
}

#[test]
fn a_loop_without_rows_stops_at_any_step() -> Result<()> {
    for (last, limit) in
        (0..7).chain(1020..1031).map(|last| (last, 5000)).chain([(99, 37), (99, 40)])
    {
        let inputs = [noise(1, &[7]), noise(2, &[7])];
        let graph = graph_of(&inputs, |x| {
            let start = (Symbol::new(0)?, [x[0].clone(), x[1].clone()]);
            let step = |(i, [a, b]): (Symbol, [Symbol; 2])| {
                Ok(((), (i + 1, [b.flip(0)?, a * 0.999 + &x[1]])))
            };
            let ((), (i, [a, b]), taken) = while_loop(start, limit, |(i, _)| i.less(last), step)?;
            Ok(vec![i, a, b, taken])
        })?;
        assert_same(&graph, &inputs)?;
    }
    Ok(())
}

#[test]
fn products_and_sums_of_every_rank_agree() -> Result<()> {
    for dtype in [DType::F32, DType::F64] {
        let shapes: [&[usize]; 3] = [&[STEPS, 2, 3, 5], &[5, 9], &[STEPS, 5]];
        let inputs = [0, 1, 2].map(|at| noise(at as u64, shapes[at]).cast(dtype).unwrap());
        let graph = graph_of(&inputs, |x| {
            let products = |(a, v): (Symbol, Symbol), ()| {
                let columns = a.permute([0, 2, 1])?;
                let mut all = vec![a.matmul(&columns)?, a.matmul(&v)?, v.matmul(&columns)?];
                all.extend([v.matmul(&v)?, v.tanh()?.matmul(&x[1])?, a.sum(..)?]);
                all.extend([a.sum(0)?, a.sum(1)?, a.sum(2)?, a.sum([0, 1])?, columns.sum(1)?]);
                Ok((all, ()))
            };
            Ok(foreach((&x[0], &x[2]), (), products)?.0)
        })?;
        let graph = graph.compile_with(Options::new().without(Pass::Lift))?;
        let (a, v) = (&inputs[0], &inputs[2]);
        let (columns, row) = (a.permute([0, 1, 3, 2])?, v.reshape([STEPS, 1, 1, 5])?);
        let by_row = (a * row).sum(3)?;
        let mut due = vec![a.matmul(&columns)?, by_row.clone(), by_row, v.square()?.sum(1)?];
        due.extend([v.tanh()?.matmul(&inputs[1])?, a.sum([1, 2, 3])?]);
        due.extend([a.sum(1)?, a.sum(2)?, a.sum(3)?, a.sum([1, 2])?, a.sum(3)?]);
        assert_close(&graph.run(&refs(&inputs))?, &due, dtype);
    }
    Ok(())
}

#[test]
fn random_programs_agree_as_the_step_of_a_long_loop() -> Result<()> {
    for seed in 0..40 {
        let links = sparse_noise(seed, &[3, 3], Format::Csr);
        let inputs = [noise(seed, &[STEPS, 3, 4]), noise(seed + 1, &[4, 4]), links];
        let model = model!(|[rows, weights, links]| {
            let shared = Shared { rows: &rows.narrow(0, 3, 0)?, weights, links };
            let (ys, last) = foreach(rows, V::zeros([3, 4], DType::F64)?, |x, state| {
                let [y, next] = block(seed, seed as usize % 2, &shared, vec![state, x])?;
                Ok((y, next.tanh()? * 0.25))
            })?;
            let loss = ys.sin()?.sum(..)? + last.sum(..)? + weights.sum(..)?;
            [vec![ys, last], grad(&loss, &[rows, weights])?].concat()
        });
        let [compiled, interpreted] = both_ways(&model.graph(&inputs)?, &inputs)?;
        assert_close(&compiled, &interpreted, seed);
    }
    Ok(())
}

#[test]
fn a_kernels_error_stops_the_loop() -> Result<()> {
    let inputs = [noise(1, &[40])];
    let graph = graph_of(&inputs, |x| {
        let start = (Symbol::new(0_i64)?, Symbol::new(0.0_f64)?.cast(DType::F64)?);
        let step = |(i, sum): (Symbol, Symbol)| Ok(((), (&i + 1, sum + x[0].take(&i, 0)?)));
        Ok(vec![while_loop(start, 100, |(i, _): &(Symbol, Symbol)| i.less(50), step)?.1.1])
    })?;
    let error = |options| graph.compile_with(options)?.run(&refs(&inputs));
    let due = error(Options::new().without(Pass::Jit)).unwrap_err().to_string();
    assert_eq!(error(Options::new()).unwrap_err().to_string(), due);
    Ok(())
}

/// The comparisons above would also hold if nothing were ever compiled.
#[test]
#[cfg(target_os = "linux")]
fn a_long_loop_has_executable_memory() -> Result<()> {
    let inputs = [noise(1, &[STEPS, 3])];
    let squares = |x: &[Symbol]| {
        Ok(vec![foreach(&x[0], Symbol::zeros([3], DType::F64)?, |x, s| Ok(((), s * &x + x)))?.1])
    };
    let compiled = graph_of(&inputs, squares)?.compile()?;
    compiled.run(&refs(&inputs))?;
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let is_code_of_no_file = |line: &str| line.contains("r-xp") && line.trim_end().ends_with(" 0");
    assert!(maps.lines().any(is_code_of_no_file), "{maps}");
    Ok(())
}
