//! A semi-structured matrix has entries even where it is zero, so its pattern must never be lost.

use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Options, Symbol};

use crate::compare::{model, noise};

/// Two of four, which a new matrix of `f64` could not have.
fn pruned(format: Format) -> Result<Tensor> {
    noise(0, &[6, 6]).cast(DType::F16)?.prune(format)?.cast(DType::F64)
}

#[test]
fn it_is_carried_stacked_captured_and_assigned_to() -> Result<()> {
    for format in [Format::SemiStructured, Format::SemiStructuredT] {
        model!(|[xs, w]| {
            let (each, (last, _)) = foreach(xs, (w, w), |x, (used, unused)| {
                let mut next = used.sin()? * &x;
                next.try_add_assign(w.to_dense()? * &x)?;
                Ok(([next.tanh()?, unused.matmul(&x)?], (next, unused * w.matmul(&x)?)))
            })?;
            [each.to_vec(), vec![last]].concat()
        })
        .check_some(
            &[noise(1, &[3, 6]), pruned(format)?],
            &[0, 1],
            2,
            &[Options::new()],
        )?;
    }
    Ok(())
}

#[test]
fn every_gradient_has_its_pattern() -> Result<()> {
    for dtype in [DType::F16, DType::F32] {
        let value = pruned(Format::SemiStructured)?.cast(dtype)?;
        let w = Symbol::variable_like("w", &value);
        let constant = Symbol::ones([], dtype)?;
        let steps = |count: usize| Symbol::ones([count, 6], dtype);
        let captured =
            |count| foreach(steps(count)?, (), |x, ()| Ok((w.matmul(&x)?, ())))?.0.sum(..);
        let replaced = foreach(steps(2)?, &w, |_, _| Ok(((), Symbol::from(&value))))?.1;
        let not_taken = cond(&constant.less(0)?, || w.sum(..), || Ok(constant.clone()))?;
        let cases = [
            (constant.clone(), 0.0),
            (not_taken, 0.0),
            (replaced.sum(..)?, 0.0),
            (captured(0)?, 0.0),
            (captured(3)?, 3.0),
        ];
        for (case, (loss, each)) in cases.into_iter().enumerate() {
            let graph = Graph::new(&[&w], &[&grad(&loss, &[&w])?[0]])?;
            let g = graph.compile()?.run(&[&value])?.remove(0);
            assert_eq!(g.coordinates()?, value.coordinates()?, "case {case}");
            assert_eq!(g.values()?, value.values()?.full_like(each)?, "case {case}");
        }
    }
    Ok(())
}
