//! A graph that is typed again does what one built for those shapes does, or is refused.

use tenuis_autograd::prelude::*;

use crate::compare::{Model, assert_close, model, noise, refs, sparse_noise};

fn inputs(steps: usize, batch: usize) -> [Tensor; 4] {
    [
        noise(0, &[steps, batch, 4]),
        noise(1, &[batch, 4]),
        sparse_noise(2, &[batch, 4], Format::Csr),
        noise(3, &[4, 4]),
    ]
}

fn resized(model: &Model, inputs: &[Tensor; 4]) -> Result<Vec<Tensor>> {
    let shapes: Vec<_> =
        ["x0", "x1", "x2"].into_iter().zip(inputs.iter().map(Tensor::shape)).collect();
    let saved = model.graph(&self::inputs(4, 4))?.to_json()?;
    tenuis_graph::Graph::from_json(&saved)?.resized(&shapes)?.compile()?.run(&refs(inputs))
}

#[test]
fn other_batches_and_steps_give_what_eager_code_does() -> Result<()> {
    let model = model!(|[xs, start, features, w]| {
        let (hs, last) = foreach(xs, start, |x, h| {
            let gates = (x.matmul(w)? + features.matmul(w)? + &h).chunk(2, 1)?;
            let h = V::concat(&[gates[0].tanh()?, gates[1].softmax(1)?], 1)?;
            Ok((cond(&w.sum(..)?, || h.mean(1), || h.max(1))?, h))
        })?;
        let (halved, _, _) =
            while_loop(&last, 3, |h| h.max(..)?.greater(0.3), |h| Ok((h.clone(), h * 0.5)))?;
        [
            hs.flatten()?,
            halved,
            last.masked_fill(&last.less(0)?, 2)? + last.ones_like()?,
            nn::layer_norm(&last, None, None, 1e-5)?
                .reshape([last.shape()[0], 2, 2])?
                .argmax(-1)?,
            w.take(&xs.argmax(2)?, 0)?,
            features.sparse_softmax(1)? * start,
        ]
    });
    for (steps, batch) in [(4, 4), (7, 4), (2, 9), (1, 1)] {
        let inputs = inputs(steps, batch);
        assert_close(&resized(&model, &inputs)?, &(model.eager)(&inputs)?, (steps, batch));
    }
    Ok(())
}

#[test]
fn a_node_that_could_mean_two_things_is_refused() {
    let complaint =
        |model: &Model, batch| resized(model, &inputs(4, batch)).unwrap_err().to_string();
    for batch in [1, 8] {
        macro_rules! refuses {
            (|$x:ident, $w:ident| $y:expr, $message:expr) => {
                let complaint = complaint(&model!(|[_, $x, _, $w]| [$y]), batch);
                assert!(
                    complaint.starts_with("resized: ") && complaint.contains($message),
                    "{complaint}"
                );
            };
        }
        refuses!(|x, _w| x.mean(0)?, "sum: it sums axis 0, whose length changes");
        refuses!(|x, _w| x.t()?.matmul(x)?, "matmul: it contracts axis 1");
        refuses!(|x, w| V::concat(&[x.clone(), w.clone()], 0)?, "it joins a fixed array to axis 0");
        refuses!(|x, w| x + w.select(0, 0)?.broadcast_to([4, 4])?, "becomes");
        refuses!(|x, _w| x.select(-1, 0)?, "slice: it cuts axis 0");
        refuses!(|x, _w| x.reshape([2, 8])?, "reshape: it splits an axis");
        refuses!(|x, _w| x.t()?.sort(1)?, "sort: it sorts axis 1");
        refuses!(
            |x, _w| x.pad([(0, 0), (1, 1)], 0)?,
            "assign: it was built for one length of axis 0"
        );
        refuses!(|x, w| x + w, "but not in variable \"x3\"");
        refuses!(|x, w| x.t()?.gather(&w.argsort(1)?, 1)?, "take: it indexes axis 1");
        refuses!(
            |x, w| while_loop(w, 2, |_| V::new(true), |_| Ok(((), x.clone())))?.1,
            "the next state 0"
        );
    }
}

#[test]
fn a_shape_that_was_copied_is_followed_or_refused() -> Result<()> {
    let followed = [
        model!(|[_, x, _, _]| [x.zeros_like()? + x, x.full_like(2)?.pow(x)?]),
        model!(|[_, x, _, _]| [x.matmul(&V::ones([4, 3], DType::F64)?)?]),
        model!(|[_, x, _, _]| [x.unsqueeze(1)?.broadcast_to([x.shape()[0], 5, 4])?]),
    ];
    let larger = inputs(4, 8);
    for model in &followed {
        assert_close(&resized(model, &larger)?, &(model.eager)(&larger)?, "followed");
    }
    for model in [
        model!(|[_, x, _, _]| [x / x.ones_like()?.sum(0)?]),
        model!(|[_, x, _, _]| [x / x.flatten()?.ones_like()?.sum(0)?]),
        model!(|[_, x, _, _]| [x / x.slice(s![1.., 0])?.ones_like()?.sum(0)?]),
        model!(|[_, x, _, _]| [x / V::ones(x.shape(), DType::F64)?.sum(..)?]),
        model!(|[_, x, _, _]| [x.zeros_like()?]),
        model!(|[_, x, _, _]| [x.matmul(&x.t()?.ones_like()?)?]),
        model!(|[_, _, links, _]| [links.zeros_like()?]),
        model!(|[_, x, _, w]| [w.select(0, 0)?.broadcast_to(x.shape())?.sum(0)?]),
        model!(|[_, x, _, w]| [foreach(x.ones_like()?, w, |_, w| Ok(((), w.sin()?)))?.1]),
        model!(|[_, x, _, w]| [cond(&w.sum(..)?, || x.ones_like()?.sum(..), || w.sum(..))?]),
        model!(|[_, x, _, _]| [random::Distribution::<V>::normal(0, 1).sample(x.shape())?]),
        model!(|[_, x, _, _]| grad(&x.mean(..)?, &[x])?),
        model!(|[_, x, _, _]| grad(&x.flatten()?.sum(..)?, &[x])?),
        model!(|[_, x, _, _]| grad(&x.flatten()?.select(0, 0)?, &[x])?),
        model!(|[_, x, _, w]| grad(&(x.slice(s![1.., 0])? + w.sum(..)?).sum(..)?, &[w])?),
    ] {
        let complaint = resized(&model, &larger).unwrap_err().to_string();
        assert!(complaint.contains("may have been copied"), "{complaint}");
        assert!(complaint.ends_with("`Graph::trace`"), "{complaint}");
    }
    Ok(())
}

#[test]
fn a_gradient_follows_where_its_shape_is_settled() -> Result<()> {
    let model = model!(|[_, x, _, w]| grad(&x.matmul(w)?.tanh()?.sum(..)?, &[x])?);
    let larger = inputs(4, 8);
    let due = (model.eager)(&larger.each_ref().map(Tensor::param))?;
    assert_close(&resized(&model, &larger)?, &due, "saliency");
    Ok(())
}

#[test]
fn the_new_shapes_are_checked() -> Result<()> {
    let graph = model!(|[x]| [x.exp()?]).graph(&[noise(0, &[1, 3])])?;
    let complaint = |name, shape| graph.resized(&[(name, shape)]).unwrap_err().to_string();
    assert_eq!(complaint("y", &[1, 3]), "resized: no input is named \"y\"");
    assert!(complaint("x0", &[3]).contains("of another rank"));
    assert!(complaint("x0", &[2, 3]).contains("an axis shorter than 2"));
    Ok(())
}
