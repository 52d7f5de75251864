//! The programs with loops and branches, each written once for tensors and symbols.

use tenuis::prelude::*;

use crate::case::{Case, Outcome, Stop, require};

pub(crate) fn run(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let mut outputs =
        if case.is_compiled { compiled(case, inputs)? } else { program(case, inputs)? };
    if let Some(due) = case.field::<Option<i64>>("steps") {
        let steps: i64 = outputs.pop().expect("a while loop gives its steps last").item()?;
        require!(steps == due, "it ran {steps} steps, not {due}");
    }
    without_undefined_rows(case, outputs)
}

/// The corpus leaves out the rows past a loop's last step. Ours are zero.
pub(super) fn without_undefined_rows(
    case: &Case,
    mut outputs: Vec<Tensor>,
) -> Outcome<Vec<Tensor>> {
    if let Some([start, end]) = case.field::<Option<[usize; 2]>>("undefined_rows") {
        let parts = outputs[0].split([start, end - start], 0)?;
        require!(!parts[1].any(..)?.item::<bool>()?, "the rows past the steps are {}", parts[1]);
        outputs[0] = parts[0].clone();
    }
    Ok(outputs)
}

fn compiled(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let variable = |(at, input)| Symbol::variable_like(&format!("x{at}"), input);
    let variables: Vec<_> = inputs.iter().enumerate().map(variable).collect();
    let outputs = program(case, &variables)?;
    let graph = Graph::new(&Vec::from_iter(&variables), &Vec::from_iter(&outputs))?.compile()?;
    // A call that is to be differentiated runs another plan than one that is not.
    let inputs = Vec::from_iter(inputs);
    let (outputs, plain) = (graph.run(&inputs)?, no_grad(|| graph.run(&inputs))?);
    for (output, plain) in outputs.iter().zip(plain) {
        let tolerance = if output.dtype() == DType::F64 { 1e-10 } else { 2e-5 };
        require!(plain.allclose(output, tolerance, tolerance)?, "without gradients it is {plain}");
    }
    Ok(outputs)
}

fn program<V: Ops>(case: &Case, inputs: &[V]) -> Outcome<Vec<V>> {
    let twice = |state: V| Ok((state.clone(), state));
    let (limit, most) = (|| case.float("limit"), || case.attr::<usize>("max_iterations"));
    Ok(match (&*case.op, inputs) {
        ("foreach_cumsum", [x, s]) => <[V; 2]>::from(foreach(x, s, |x, s| twice(s + x))?).into(),
        ("foreach_doubling", [x, s]) => {
            <[V; 2]>::from(foreach(x, s, |x, s| Ok((x + &s, s * 2.0)))?).into()
        }
        ("foreach_rnn", [x, h, wx, wh, b]) => {
            let (y, h) = foreach(x, h, |x, h| twice((x.matmul(wx)? + h.matmul(wh)? + b).tanh()?))?;
            vec![y, h]
        }
        ("foreach_lstm", [x, h, c, wx, wh, b]) => {
            let (y, [h, c]) = foreach(x, [h, c], |x, [h, c]| {
                let gates = (x.matmul(wx)? + h.matmul(wh)? + b).chunk(4, 1)?;
                let c = gates[1].sigmoid()? * c + gates[0].sigmoid()? * gates[2].tanh()?;
                let h = gates[3].sigmoid()? * c.tanh()?;
                Ok((h.clone(), [h, c]))
            })?;
            vec![y, h, c]
        }
        ("foreach_multi", [a, b, s, u]) => {
            let (ys, last) = foreach([a, b], [s, u], |[a, b], [s, u]| {
                Ok(([&a * &s + &u, &b - &s], [(s + a * &b).tanh()?, u / 2.0 + b]))
            })?;
            [ys, last].concat()
        }
        ("foreach_outputs_only", [x, w]) => {
            vec![foreach(x, (), |x, ()| Ok((x.tanh()? * w, ())))?.0]
        }
        ("foreach_states_only", [x, s]) => {
            vec![foreach(x, s, |x, s| Ok(((), s / 2.0 + &x * &x)))?.1]
        }
        ("foreach_captured", [x, s, w]) => {
            let k = w.tanh()?;
            let (y, s) = foreach(x, s, |x, s| twice(s * &k + x))?;
            vec![y, s * k]
        }
        ("foreach_nested", [x, s, w]) => {
            let (y, s) = foreach(x, s, |rows: V, s: V| {
                let (z, r) = foreach(rows, s, |x: V, r: V| twice((r * w + x).tanh()?))?;
                Ok((z, r / 2.0))
            })?;
            vec![y, s]
        }
        ("while_count", [i, s]) => {
            let test = |[i, _]: &[V; 2]| i.less_equal(limit());
            let (y, [i, s], steps) =
                while_loop([i, s], most(), test, |[i, s]| Ok((&i + &s, [&i + 1.0, s + i])))?;
            vec![y, i, s, steps]
        }
        ("while_grow", [v, w]) => {
            let test = |v: &V| v.square()?.sum(..)?.less(limit());
            let (y, v, steps) = while_loop(v, most(), test, |v| twice(&v * w + v.tanh()? / 2.0))?;
            vec![y, v, steps]
        }
        ("while_newton", [x, a]) => {
            let test = |x: &V| (x * x - a).square()?.sum(..)?.greater(limit());
            let ((), x, steps) = while_loop(x, most(), test, |x| Ok(((), (a / &x + x) / 2.0)))?;
            vec![x, steps]
        }
        ("while_cond", [i, v, w]) => {
            let test = |[i, _]: &[V; 2]| i.less(limit());
            let (y, [i, v], steps) = while_loop([i, v], most(), test, |[i, v]| {
                let is_positive = v.sum(..)?.greater(0)?;
                let v: V = cond(&is_positive, || Ok(&v * w - 1.0), || Ok(v.tanh()? + w))?;
                Ok((v.clone(), [i + 1.0, v]))
            })?;
            vec![y, i, v, steps]
        }
        ("cond_scalar", [a, b]) => {
            let shifted = |by: f64| Ok((a + by) * (b + by));
            vec![cond(&(a * b).less(5)?, || shifted(5.0), || shifted(-5.0))?]
        }
        ("cond_weights", [x, w, u]) => {
            let yes = || Ok([x.matmul(w)?.tanh()?, x * 2.0]);
            cond(&x.sum(..)?.greater(0)?, yes, || Ok([x.matmul(u)?, x * x]))?.into()
        }
        _ => return Err(Stop::Unmapped),
    })
}
