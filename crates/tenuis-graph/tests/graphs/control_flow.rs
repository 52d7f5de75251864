//! What loops and branches give.

use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Symbol};

use crate::compare::{Model, assert_close, model, noise, refs, sparse_noise};

/// Asserts that the model gives `due` at once and compiled, where it may call `grad`.
#[track_caller]
fn assert_gives(model: &Model, inputs: &[Tensor], due: &[Tensor]) -> Result<()> {
    let params: Vec<_> = inputs.iter().map(Tensor::param).collect();
    assert_close(&(model.eager)(&params)?, due, "eager");
    assert_close(&model.graph(inputs)?.compile()?.run(&refs(inputs))?, due, "compiled");
    Ok(())
}

#[test]
fn a_capture_has_its_gradient_when_the_first_state_needs_none() -> Result<()> {
    let model = model!(|[a]| {
        let ((), last) =
            foreach(V::new([1.0, 2.0, 3.0])?, V::new(0.0)?, |x, s| Ok(((), s * a + x)))?;
        [grad(&last, &[a])?.remove(0), last]
    });
    assert_gives(&model, &[Tensor::new(0.5)?], &[Tensor::new(3.0)?, Tensor::new(4.25)?])
}

#[test]
fn a_gradient_does_not_depend_on_which_others_are_taken() -> Result<()> {
    let model = model!(|[rows, shift]| {
        let sum = foreach(rows, (), |x, ()| Ok(((x + shift).sin()?, ())))?.0.sum(..)?;
        [grad(&sum, &[shift])?.remove(0), grad(&sum, &[shift, rows])?.remove(0)]
    });
    let due = Tensor::full([2], 1.0 + 1.0_f64.cos(), DType::F64)?;
    assert_gives(
        &model,
        &[Tensor::eye(2, DType::F64)?, Tensor::zeros(2, DType::F64)?],
        &[due.clone(), due],
    )
}

#[test]
fn a_body_may_return_its_state() -> Result<()> {
    let model = model!(|[start, unused]| {
        let (ys, last, _) = while_loop(start, 4, |_| V::new(true), |s| Ok((s.clone(), s)))?;
        grad(&(ys.sum(..)? + last), &[start, unused])?
    });
    assert_gives(
        &model,
        &[Tensor::new(2.0)?, Tensor::new(3.0)?],
        &[Tensor::new(5.0)?, Tensor::new(0.0)?],
    )
}

#[test]
fn branches_alternate_in_a_loop() -> Result<()> {
    let inputs = [noise(0, &[2, 3]), noise(1, &[3, 3]), noise(2, &[3, 3])];
    let model = model!(|[x, even, odd]| {
        [foreach(V::new([0, 1, 0])?, x, |is_odd, x| {
            Ok(((), cond(&is_odd, || x.matmul(odd), || x.matmul(even))?))
        })?
        .1]
    });
    assert_gives(
        &model,
        &inputs,
        &[inputs[0].matmul(&inputs[1])?.matmul(&inputs[2])?.matmul(&inputs[1])?],
    )?;
    model.check(&inputs)
}

#[test]
fn the_branch_not_taken_neither_runs_nor_spoils_a_gradient() -> Result<()> {
    let model = model!(|[x, w]| {
        let faulty = || Ok(x.sqrt()? * w.take([5], 0)?.sum(..)? / 0.0);
        let y = cond(&x.less(0)?, || Ok(x.round()? + x), faulty)?;
        grad(&y, &[x, w])?
    });
    assert_gives(
        &model,
        &[Tensor::new(-1.5)?, noise(0, &[2])],
        &[Tensor::new(1.0)?, Tensor::zeros(2, DType::F64)?],
    )
}

#[test]
fn no_steps_give_the_first_state_and_outputs_of_the_right_shape() -> Result<()> {
    let model = model!(|[xs, start]| {
        let (ys, last) = foreach(xs, start, |x, s| Ok((x.unsqueeze(1)? * &s, s + 1.0)))?;
        let (zs, same, steps) =
            while_loop(start, 3, |s| s.greater(9)?.any(..), |s| Ok((s.sum(..)?, s * 2.0)))?;
        [ys, last, zs, same, steps]
    });
    let (start, zeros) = (noise(0, &[4]), |shape: &[usize]| Tensor::zeros(shape, DType::F64));
    let inputs = [zeros(&[0, 2])?, start.clone()];
    assert_gives(
        &model,
        &inputs,
        &[zeros(&[0, 2, 4])?, start.clone(), zeros(&[3])?, start, Tensor::new(0_i64)?],
    )?;
    model.check(&inputs)
}

#[test]
fn a_body_that_never_runs_cannot_fail() -> Result<()> {
    let model = model!(|[xs, end]| {
        let walk = while_loop(end, 3, |i| i.less(3), |i| Ok((xs.take(&i, 0)?, i + 1)))?.0;
        let (others, ()) = foreach(xs.narrow(0, 0, 0)?, (), |x, ()| {
            let mut power = end + 1;
            power.try_mul_assign(end.pow(&-end)?)?;
            let endless = while_loop(&x, usize::MAX, |x| x.less(9), |x| Ok(((), x)))?.1;
            let draw: V = random::Distribution::exponential(x - 5.0).sample([])?;
            Ok((draw + power + endless, ()))
        })?;
        [walk, others]
    });
    let (inputs, zeros) = ([noise(0, &[3]), Tensor::new(3)?], |len| Tensor::zeros(len, DType::F64));
    assert_gives(&model, &inputs, &[zeros(3)?, zeros(0)?])?;

    let [xs, end] = &inputs;
    let read = |i: Tensor| Ok((xs.select(i.item::<i64>()?, 0)?, i + 1));
    assert_eq!(while_loop(end, 3, |i| i.less(3), read)?.0, zeros(3)?);
    Ok(())
}

#[test]
fn a_test_is_not_made_after_the_last_step_and_a_body_not_run_after_the_last_test() -> Result<()> {
    let model = model!(|[xs]| {
        let zero = V::new(0)?;
        let positive = |i: &V| xs.take(i, 0)?.greater(0);
        let ((), _, all) = while_loop(&zero, 3, positive, |i| Ok(((), i + 1)))?;
        let ((), _, none) = while_loop(
            &zero,
            3,
            |i| i.less(0),
            |i| Ok(((), i + xs.take([9], 0)?.argmax(0)?.cast(DType::I32)?)),
        )?;
        [all, none]
    });
    assert_gives(
        &model,
        &[Tensor::new([1.0, 2.0, 3.0])?],
        &[Tensor::new(3_i64)?, Tensor::new(0_i64)?],
    )
}

struct Cell<V> {
    hidden: V,
    history: Vec<V>,
    extra: Option<(V, [V; 1])>,
}
tree!(Cell { hidden, history, extra });

#[test]
fn a_structure_of_tensors_becomes_one_of_symbols() -> Result<()> {
    let [a, b, c, d] = [1.0, 2.0, 3.0, 4.0].map(|x| Tensor::from(vec![x]));
    let cell = Cell { hidden: a, history: vec![b.clone()], extra: Some((c, [d.clone()])) };
    let frozen = tenuis_autograd::map_tree(&cell, |x: &Tensor| Ok(Symbol::from(x)))?;
    assert_eq!(frozen.history[0].eval(&[])?, b);
    assert_eq!(frozen.extra.unwrap().1[0].eval(&[])?, d);
    Ok(())
}

#[test]
fn structures_nest_and_may_go_unused() -> Result<()> {
    model!(|[xs, ys, start]| {
        let first = Cell { hidden: start.clone(), history: vec![start.clone(); 2], extra: None };
        let (((), [sums], products), last) =
            foreach((xs, vec![ys, xs]), first, |(x, rest), old| {
                let history = vec![old.hidden.clone(), old.history[0].clone()];
                let next = Cell {
                    hidden: (&old.hidden * &x + &old.history[1]).tanh()?,
                    history,
                    extra: None,
                };
                Ok((((), [&x + &rest[0]], Some(x * old.hidden)), next))
            })?;
        [sums, products.unwrap(), last.hidden]
    })
    .check(&[noise(0, &[4, 2]), noise(1, &[4]), noise(2, &[2])])
}

#[test]
fn loops_nest_deeply() -> Result<()> {
    fn nest<V: Ops>(depth: usize, x: V, w: &V) -> Result<V> {
        match depth % 3 {
            _ if depth == 0 => (x * w).sin(),
            0 => Ok(foreach(w.unsqueeze(0)?, x, |w, x| Ok(((), nest(depth - 1, x, &w)?)))?.1),
            1 => Ok(while_loop(x, 1, |_| w.less(9), |x| Ok(((), nest(depth - 1, x * w, w)?)))?.1),
            _ => cond(&w.less(9)?, || nest(depth - 1, x.clone(), w), || Ok(x.clone())),
        }
    }
    let inputs = [Tensor::new(0.7)?, Tensor::new(0.9)?];
    model!(|[x, w]| [nest(30, x.clone(), w)?]).check_some(
        &inputs,
        &[0, 1],
        1,
        &[Default::default()],
    )
}

#[test]
fn a_gradient_may_be_taken_inside_a_body() -> Result<()> {
    model!(|[xs, w]| {
        let (losses, last) = foreach(xs, w, |x, w| {
            let ((), power) = foreach(&x, w.sum(..)?, |x, p| Ok(((), (p * x).sin()?)))?;
            Ok((power.clone(), &w - &grad(&power, &[&w])?[0] * 0.1))
        })?;
        [losses, last]
    })
    .check(&[noise(0, &[3, 2]), noise(1, &[2])])
}

#[test]
fn states_rows_and_outputs_may_be_sparse() -> Result<()> {
    for format in [Format::Coo, Format::Csr, Format::Csc, Format::RowSparse] {
        let inputs = [
            sparse_noise(0, &[3, 4, 4], format),
            sparse_noise(1, &[4, 4], format),
            noise(2, &[4, 4]),
        ];
        model!(|[xs, start, w]| {
            let (ys, last) = foreach(xs, start, |x, s| {
                Ok(((x.matmul(w)?, &s * w), (s + x.to_format(format)?).tanh()?))
            })?;
            let (zs, grown, _) =
                while_loop(start, 4, |s| s.sum(..)?.less(9), |s| Ok((s.clone(), s * 1.5)))?;
            let chosen = cond(&w.sum(..)?.less(0)?, || start.sin(), || Ok(&last * 2.0))?;
            [ys.0, ys.1, last, zs, grown, chosen]
        })
        .check(&inputs)?;
    }
    Ok(())
}

#[test]
fn a_loop_sees_the_rows_of_a_csc_matrix_as_select_gives_them() -> Result<()> {
    let plain = sparse_noise(0, &[5, 4], Format::Csc);
    for x in [Tensor::param(plain.clone()), plain] {
        let ((), steps) = foreach(&x, Tensor::new(0_i64)?, |row, at| {
            let selected = x.select(at.item::<i64>()?, 0)?;
            assert_eq!((row.format(), &row), (selected.format(), &selected));
            Ok(((), at + 1))
        })?;
        assert_eq!(steps.item::<i64>()?, 5);
    }
    Ok(())
}

#[test]
fn a_captured_table_keeps_a_row_sparse_gradient() -> Result<()> {
    let model = model!(|[table, ids]| {
        let start = V::zeros([2, 3], DType::F64)?;
        let row = |ids: &V, s: V| Ok(nn::embedding(table, ids, None)? * 0.5 + s.tanh()?);
        let ((), scanned) = foreach(ids, &start, |ids, s| Ok(((), row(&ids, s)?)))?;
        let first = ids.select(0, 0)?;
        let step = |s: V| cond(&s.sum(..)?.equal(0)?, || row(&first, s.clone()), || s.sin());
        let ((), looped, _) = while_loop(&start, 3, |_| V::new(true), |s| Ok(((), step(s)?)))?;
        let gradients = [scanned, looped].map(|y| Ok(grad(&y.sum(..)?, &[table])?.remove(0)));
        gradients.into_iter().collect::<Result<Vec<_>>>()?
    });
    let inputs = [noise(0, &[1000, 3]), Tensor::new([[5, 7], [7, 999], [5, 5]])?];
    for options in crate::compare::every_setting() {
        let gradients = model.graph(&inputs)?.compile_with(options)?.run(&refs(&inputs))?;
        let kinds = gradients.iter().map(|g| (g.format(), g.stored().unwrap()));
        assert_eq!(kinds.collect::<Vec<_>>(), [(Format::RowSparse, 3), (Format::RowSparse, 2)]);
    }
    model.check_some(&inputs, &[0], 1, &crate::compare::every_setting())
}

#[test]
fn a_graph_is_called_on_other_symbols() -> Result<()> {
    let x = Symbol::variable("x", [2], DType::F64);
    let cube = Graph::of(&[&x.pow(3)?])?;
    let xs = Symbol::variable("xs", [2, 2], DType::F64);
    let (cubes, ()) = foreach(&xs, (), |x, ()| Ok((cube.call(&[&x])?.remove(0), ())))?;
    let slope = grad(&cubes.sum(..)?, &[&xs])?[0]
        .eval(&[("xs", &Tensor::new([[1.0, 2.0], [3.0, 4.0]])?)])?;
    assert_eq!(slope.to_vec::<f64>()?, [3.0, 12.0, 27.0, 48.0]);
    Ok(())
}

#[test]
fn threads_share_a_compiled_graph() -> Result<()> {
    let model = model!(|[xs]| [foreach(xs, V::new(0.0)?, |x, s| Ok(((), s + &x * &x)))?.1]);
    let compiled = model.graph(&[noise(0, &[50])])?.compile()?;
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let (compiled, xs) = (&compiled, Tensor::param(noise(seed, &[50])));
            scope.spawn(move || {
                let grads = compiled.run(&[&xs]).unwrap()[0].backward().unwrap();
                assert_close(&[grads.get(&xs).unwrap().clone()], &[&xs * 2.0], seed);
            });
        }
    });
    Ok(())
}
