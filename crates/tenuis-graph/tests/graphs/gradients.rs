//! Gradients that are exact only if shares are left out, widened or kept sparse.

use tenuis_autograd::prelude::*;
use tenuis_graph::{Options, Pass};

use crate::compare::{assert_close, every_setting, model, noise, refs, sparse_noise};

#[test]
fn an_output_that_the_loss_does_not_use_adds_nothing() -> Result<()> {
    let x = Tensor::param(Tensor::new([0.0, 4.0])?);
    let compiled = model!(|[x]| [x * 3.0, x.sqrt()?]).graph(std::slice::from_ref(&x))?.compile()?;
    // Each call expects the choice of the one before.
    for (used, due) in [(0, 3.0), (0, 3.0), (1, f64::INFINITY), (1, f64::INFINITY), (0, 3.0)] {
        let grads = compiled.run(&[&x])?[used].sum(..)?.backward()?;
        assert_eq!(grads.get(&x).unwrap().get::<f64>([0])?, due);
    }
    Ok(())
}

#[test]
fn a_last_state_that_nothing_uses_adds_nothing() -> Result<()> {
    let model =
        model!(|[xs, start]| [foreach(xs, start, |x, h| Ok((&h * &x, (h * x).sqrt()?)))?.0]);
    model.check(&[Tensor::new([1.0, 4.0, 0.0])?, Tensor::new(1.0)?])
}

#[test]
fn a_call_sends_nothing_back_to_an_input_that_its_run_did_not_use() -> Result<()> {
    let x = Tensor::param(Tensor::new(0.0)?);
    let model = model!(|[x, root]| [cond(&x.greater(0)?, || root.sin(), || Ok(x * 3.0))?]);
    let compiled = model.graph(&[x.clone(), x.clone()])?.compile()?;
    let run = || Ok::<_, tenuis_autograd::Error>(compiled.run(&[&x, &x.sqrt()?])?.remove(0));
    assert_eq!(grad(&run()?, &[&x])?[0].item::<f64>()?, 3.0);
    assert_eq!(run()?.backward()?.get(&x).unwrap().item::<f64>()?, 3.0);
    Ok(())
}

#[test]
fn a_state_that_is_passed_on_has_its_gradient_added_up_in_f32() -> Result<()> {
    let model = model!(|[xs, w]| {
        let inner = |x: V, w: V| foreach(x, w, |x, w| Ok((x * &w, w)));
        grad(&foreach(xs, w, inner)?.0.sum(..)?, &[w])?
    });
    let inputs = [Tensor::ones([1024, 2], DType::BF16)?, Tensor::ones([], DType::BF16)?];
    let given = model.graph(&inputs)?.compile()?.run(&refs(&inputs))?;
    assert_eq!(given[0].item::<f32>()?, 2048.0);
    Ok(())
}

#[test]
fn an_unused_dense_output_leaves_a_gradient_row_sparse() -> Result<()> {
    let table = Tensor::param(noise(0, &[50, 2]));
    let model = model!(|[table]| [nn::embedding(table, &V::new([3, 7])?, None)?, table.exp()?]);
    let compiled = model.graph(std::slice::from_ref(&table))?.compile()?;
    let grads = compiled.run(&[&table])?[0].sum(..)?.backward()?;
    assert_eq!(grads.get(&table).unwrap().format(), Format::RowSparse);
    Ok(())
}

#[test]
fn a_loop_adds_up_the_gradient_of_halves_in_f32() -> Result<()> {
    for dtype in [DType::F16, DType::BF16] {
        let model = model!(|[xs, w]| {
            let (ys, ()) = foreach(xs, (), |x, ()| Ok((x * w, ())))?;
            grad(&ys.sum(..)?, &[w])?
        });
        let inputs = [Tensor::ones([4096, 2], dtype)?, Tensor::param(Tensor::ones(2, dtype)?)];
        let due = [Tensor::full(2, 4096, dtype)?];
        assert_close(&(model.eager)(&inputs)?, &due, "eager");
        for options in every_setting() {
            let compiled = model.graph(&inputs)?.compile_with(options)?;
            assert_close(&no_grad(|| compiled.run(&refs(&inputs)))?, &due, options);
        }
    }
    Ok(())
}

#[test]
fn a_long_loop_adds_up_a_gradient_without_drift() -> Result<()> {
    let model = model!(|[xs, w]| grad(
        &foreach(xs, V::new(0.0_f32)?, |x, s| Ok(((), s + x * w)))?.1,
        &[w]
    )?);
    for (steps, options) in
        [(3_000_001, Options::new()), (100_001, Options::new().without(Pass::Flatten))]
    {
        let inputs = [Tensor::full(steps, 0.1, DType::F32)?, Tensor::new(1.0_f32)?];
        let given = model.graph(&inputs)?.compile_with(options)?.run(&refs(&inputs))?;
        let error = given[0].item::<f64>()? / (0.1 * steps as f64) - 1.0;
        assert!(error.abs() < 3e-5, "{error} with {options:?}");
    }
    Ok(())
}

#[test]
fn products_with_sparse_rows_keep_their_format() -> Result<()> {
    for format in [Format::Coo, Format::Csr, Format::RowSparse] {
        model!(|[xs, w]| [foreach(xs, (), |x, ()| Ok((x.matmul(w)?, ())))?.0])
            .check(&[sparse_noise(0, &[3, 4, 5], format), noise(1, &[5, 2])])?;
    }
    Ok(())
}

/// Anything that followed the limit would not fit in memory.
#[test]
fn a_sparse_state_costs_its_steps_to_second_order() -> Result<()> {
    for format in [Format::Coo, Format::Csr] {
        model!(|[x, w]| {
            let test = |(i, _): &(V, V)| i.less(2);
            let step = |(i, s): (V, V)| Ok(((), (i + 1, s.sin()? * w)));
            [while_loop((V::new(0)?, x), usize::MAX, test, step)?.1.1]
        })
        .check(&[sparse_noise(0, &[3, 4], format), noise(1, &[3, 4])])?;
    }
    Ok(())
}

#[test]
fn lookups_in_a_large_computed_table_are_right_in_either_executor() -> Result<()> {
    let settings = [Options::new(), Options::new().without(Pass::Lift)];
    model!(|[table, start]| {
        let table = table.t()? * 2.0;
        let step = |id: V, h: V| Ok(((), (table.take(&id, 0)? + h).tanh()?));
        [foreach(V::new([[5], [70_000], [5]])?, start, step)?.1]
    })
    .check_some(&[noise(0, &[2, 70_001]), noise(1, &[1, 2])], &[0, 1], 1, &settings)
}

/// Each part of the gradients is beyond the largest `f16`, and their difference is not.
#[test]
fn a_subgraphs_part_of_a_gradient_of_halves_is_not_rounded() -> Result<()> {
    let loops = model!(|[xs, w, b]| {
        let part = |xs: &V| {
            let (ys, ()) = foreach(xs, (), |x, ()| Ok((x.matmul(w)? + b, ())))?;
            ys.cast(DType::F32)?.sum(..)
        };
        grad(&(part(xs)? * 1536 - part(&xs.flip(0)?)? * 1024), &[w, b])?
    });
    let nested = model!(|[xs, w, b]| {
        let scales = V::new([1536.0_f32, -1024.0])?;
        let (parts, ()) = foreach(&scales, (), |scale, ()| {
            let (ys, ()) = foreach(xs, (), |x, ()| Ok((x.matmul(w)? + b, ())))?;
            Ok((ys.cast(DType::F32)?.sum(..)? * scale, ()))
        })?;
        grad(&parts.sum(..)?, &[w, b])?
    });
    let branches = model!(|[xs, w, b]| {
        let once = || (xs.matmul(w)? + b).cast(DType::F32)?.sum(..);
        let twice = || cond(&xs.any(..)?, || Ok(once()? + once()?), once);
        grad(&(twice()? * 768 - twice()? * 512), &[w, b])?
    });
    let ones = |shape: &[usize]| Tensor::ones(shape, DType::F16);
    let inputs = [ones(&[40, 2, 3])?, ones(&[3, 4])?, ones(&[4])?];
    let due = [&inputs[1] * 40960, &inputs[2] * 40960];
    for (number, model) in [loops, nested, branches].iter().enumerate() {
        assert_eq!((model.eager)(&inputs.each_ref().map(Tensor::param))?, due, "{number}");
        let graph = model.graph(&inputs)?;
        for options in every_setting() {
            let given = graph.compile_with(options)?.run(&refs(&inputs))?;
            assert_eq!(given, due, "{number}, {options:?}");
        }
    }
    Ok(())
}

#[test]
fn subgraphs_may_read_a_sparse_parameter_in_different_ways() -> Result<()> {
    let model = model!(|[xs, w]| {
        let rows = || w.narrow(0, 2, 0)?.to_dense();
        let (sliced, ()) = foreach(xs, (), |x, ()| Ok((rows()? * x, ())))?;
        let (taken, ()) =
            foreach(xs, (), |x, ()| Ok((w.take(&x.argmax(1)?, 0)?.to_dense()? * x, ())))?;
        let (multiplied, ()) = foreach(xs, (), |x, ()| Ok((x.matmul(w)?, ())))?;
        [sliced, taken, multiplied, cond(&xs.any(..)?, || Ok(rows()? * rows()?), rows)?, rows()?]
    });
    for format in [Format::Csr, Format::Csc, Format::Coo] {
        let inputs = [noise(0, &[3, 2, 4]), sparse_noise(1, &[4, 4], format)];
        model.check_some(
            &inputs,
            &[1],
            1,
            &[Options::new(), Options::new().without(Pass::Lift)],
        )?;
    }
    Ok(())
}
