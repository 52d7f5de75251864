//! Every family of methods on symbols, alone and in a loop's body.

use tenuis_autograd::CustomOp;
use tenuis_autograd::nn::Bags;
use tenuis_autograd::prelude::*;

use crate::compare::{every_setting, model, noise, sparse_noise};

/// Checks some expressions of `x`, which is `[4, 6]`, and of further inputs.
macro_rules! check {
    ($inputs:expr, |$x:ident $(, $other:ident)*| $($y:expr),+ $(,)?) => {{
        let inputs = $inputs;
        let stacked = Tensor::stack(&[&inputs[0], &inputs[0].flip(0)?], 0)?;
        let floats: Vec<_> = (0..inputs.len()).filter(|&at| inputs[at].dtype().is_float()).collect();
        model!(|[$x $(, $other)*]| [$($y),+]).check_some(&inputs, &floats, 1, &every_setting())?;
        let in_loop = model!(|[xs $(, $other)*]| foreach(xs, (), |x, ()| { let $x = &x; Ok(([$($y),+], ())) })?.0);
        in_loop.check_some(&[&[stacked], &inputs[1..]].concat(), &floats, 1, &every_setting())
    }};
}

#[test]
fn elementwise_functions_and_casts() -> Result<()> {
    for dtype in [DType::F64, DType::F32] {
        check!(
            [noise(0, &[4, 6]).cast(dtype)?, noise(1, &[6]), noise(2, &[4, 1]).cast(dtype)?],
            |x, row, column| x * row - column,
            2.0 / (x.abs()? + 1.0),
            x.pow(2)?,
            x.clamp(-0.5, 0.5)?,
            x.gelu()?,
            x.maximum(column)?,
            x.less(column)?.logical_or(x.greater(0.5)?)?,
            x.less(0)?.if_else(column, 3)?,
            x.norm(3.0, 1)?,
            (x * 9.0).cast(DType::I32)?.pow(2)?,
            (x * 9.0).cast(DType::I8)?.remainder(3)? + x.isnan()?,
            (x.detach().cast(DType::F16)? * 3.0 + 0.1).cast(DType::F32)?,
            x.cast(DType::C128)?.exp()?.real()?,
        )?;
    }
    Ok(())
}

#[test]
fn views_and_joins() -> Result<()> {
    check!(
        [noise(0, &[4, 6]), noise(1, &[4, 40])],
        |x, wide| x.t()?,
        x.t()?.flatten()?,
        x.slice(s![1..;2, ..;-1])?.exp()?,
        x.select(2, 1)?,
        x.narrow(1, 0, 0)?,
        x.unsqueeze(0)?.broadcast_to([2, 4, 6])?,
        x.pad([(1, 0), (0, 2)], 0.5)?,
        x.roll(2, 1)?,
        x.tile([2, 1])?,
        V::concat(&[x, wide], 1)?.narrow(3, 40, 1)? * wide,
        x.triu(1)?,
        x.diagonal(0)?,
        {
            let mut y = x.sin()?;
            y.assign(s![1], x.select(0, 0)? * 2.0)?;
            y *= 3.0;
            y
        },
    )
}

#[test]
fn reductions_indexing_and_products() -> Result<()> {
    check!(
        [noise(0, &[4, 6]), noise(1, &[6, 70]), Tensor::new([3, 0, 3])?],
        |x, w, ids| x.sum(0)?,
        x.max(1)?,
        x.var(.., 1)?,
        x.logsumexp(1)?,
        x.argmax(0)?,
        x.cumsum(1)?,
        x.log_softmax(0)?,
        x.less(0)?.any(1)?,
        x.sort(1)?,
        x.top_k(2, 1)?.0,
        x.take(ids, 1)?,
        x.index_add(ids, &x.narrow(0, 3, 0)?, 0)?,
        x.gather(&x.argsort(1)?, 1)?,
        x.matmul(w)?,
        x.select(0, 0)?.matmul(w)?,
        x.t()?.matmul(x)?,
        x.matmul(&w.select(0, 1)?)?,
        x.tanh()?.reshape([2, 2, 6])?.matmul(w)?,
        w.t()?.matmul(&x.t()?)?,
    )
}

#[test]
fn sparse_operations() -> Result<()> {
    for format in [Format::Coo, Format::Csr, Format::Bsr([2, 2]), Format::RowSparse] {
        check!(
            [noise(0, &[4, 6]), sparse_noise(1, &[4, 4], format)],
            |x, a| a.matmul(x)?,
            a.t()?.matmul(x)?,
            a.sampled_matmul(x, &x.t()?)?,
            (a * x.narrow(0, 4, 1)?).sparse_softmax(1)?,
            a.aggregate(x, Aggregation::Mean)?,
            a.aggregate(x, Aggregation::Max)?,
            a.matmul(a)?.sum(0)?,
            a + x.narrow(2, 4, 1)?,
            a.take([2, 0], 0)?,
            x.relu()?.to_csr()?.tanh()?,
            a.retain([1, 3])?,
        )?;
    }
    Ok(())
}

#[test]
fn semi_structured_layers() -> Result<()> {
    let halves = noise(1, &[6, 3]).cast(DType::F16)?.prune(Format::SemiStructuredT)?;
    check!(
        [noise(0, &[4, 6]), halves.cast(DType::F64)?, noise(2, &[3])],
        |x, w, bias| nn::linear(x, w, Some(bias))?,
        w.t()?.matmul(&x.t()?)?,
        bias.addmm(x, &w.tanh()?, 2, 3)?,
        x.prune(Format::SemiStructured)?.matmul(w)?.sum(0)?,
        cond(&x.select(0, 0)?.sum(..)?.greater(0)?, || x.matmul(w), || x.narrow(0, 3, 1))?,
        (x * 100).cast(DType::I8)?.matmul(&(w * 100).cast(DType::I8)?)?,
    )
}

#[test]
fn layers_and_losses() -> Result<()> {
    check!(
        [noise(0, &[4, 6]), noise(1, &[9, 6]), Tensor::new([[3, 0], [5, 5], [1, 2], [4, 0]])?],
        |x, table, ids| nn::linear(x, &table.t()?, None)?,
        nn::embedding(table, ids, Some(0))?,
        nn::embedding_bag(table, Bags::new(ids).weights(&x.narrow(0, 2, 1)?), Aggregation::Mean)?,
        nn::cross_entropy(x, &ids.select(0, 1)?)?,
        random::Distribution::normal(x, 2.0).log_density(&x.sin()?)?,
    )
}

/// The sum and the square of its input.
struct Moments {
    says_its_results: bool,
}

impl CustomOp for Moments {
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        assert!(
            !self.says_its_results || inputs[0].any(..)?.item()?,
            "no trial on zeros is needed"
        );
        Ok(vec![inputs[0].sum(..)?, inputs[0].square()?])
    }

    fn results_like<V: Ops>(&self, inputs: &[V]) -> Result<Option<Vec<V>>> {
        Ok(self.says_its_results.then_some(vec![inputs[0].sum(..)?, inputs[0].clone()]))
    }

    fn backward<V: Ops>(&self, inputs: &[V], _: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
        Ok(vec![Some(&grads[0] + &grads[1] * &inputs[0] * 2.0)])
    }
}

#[test]
fn custom_operations() -> Result<()> {
    check!(
        [noise(0, &[4, 6])],
        |x| V::custom(Moments { says_its_results: false }, &[x])?.remove(0),
        V::custom(Moments { says_its_results: true }, &[x])?.remove(1),
    )
}
