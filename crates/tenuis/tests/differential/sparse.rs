//! Every sparse structure against the dense array with the same elements.

use tenuis::args::Subscript;
use tenuis::prelude::*;

use crate::draw::{Draw, cases, differences, with_gradients};

/// What an operation takes beside its two arrays.
struct Arguments {
    axis: isize,
    other_axis: isize,
    offset: isize,
    /// On `axis`.
    picks: Tensor,
    subscripts: Vec<Subscript>,
    order: Vec<isize>,
    format: Format,
    /// Dense, and with some axes of length 1.
    stretched: Tensor,
}

type Operation = (&'static str, fn(&Tensor, &Tensor, &Arguments) -> Result<Tensor>);

macro_rules! operations {
    (|$x:ident, $y:ident, $it:ident| $($body:expr),* $(,)?) => {
        &[$((stringify!($body), |$x, #[allow(unused_variables)] $y, #[allow(unused_variables)] $it| $body)),*]
    };
}

/// Those that treat an absent entry just as a stored zero.
const LINEAR: &[Operation] = operations!(
    |x, y, it| x.try_add(y),
    x.try_sub(x.flip(it.axis)?),
    x.try_add(&it.stretched),
    x.try_add(it.stretched.to_coo()?),
    x.t(),
    x.permute(&it.order),
    x.flatten(),
    x.reshape(Vec::from_iter(x.shape().iter().rev().copied())),
    x.unsqueeze(it.axis),
    x.broadcast_to([&[2], x.shape()].concat()),
    x.narrow(0, 1, it.axis)?.broadcast_to(x.shape()),
    x.slice(&it.subscripts),
    x.slice(&it.subscripts)?.try_add(y.slice(&it.subscripts)?),
    x.select(-1, it.axis),
    x.take(&it.picks, it.axis),
    x.take(&it.picks.reshape([2, -1])?, it.axis),
    x.index_add(&it.picks, &y.take(&it.picks, it.axis)?, it.axis),
    x.index_assign(&it.picks, y.take(&it.picks.flip(0)?, it.axis)?, it.axis),
    x.gather(&y.to_dense()?.argsort(it.axis)?, it.axis),
    x.scatter(&y.to_dense()?.greater(0)?.cast(DType::I32)?.try_mul(-1)?, y, it.axis),
    assigned(x, &y.slice(&it.subscripts)?, it),
    assigned(x, &Tensor::zeros([], x.dtype())?, it),
    Tensor::concat(&[x, y, &x.narrow(0, 0, it.axis)?, x], it.axis),
    Tensor::stack(&[x, y], it.axis),
    x.repeat(2, it.axis),
    x.roll(it.offset, it.axis),
    x.pad(vec![(1, 2); x.ndim()], 0),
    x.triu(it.offset),
    x.tril(it.offset),
    x.diagonal(it.offset),
    x.masked_fill(&y.greater(0)?, 0),
    x.sum(..),
    x.sum(it.axis),
    x.sum(keepdims(it.axis)),
    x.sum([it.axis, it.other_axis]),
    x.mean(it.axis),
    x.cumsum(it.axis),
    Tensor::einsum("i...j->j...", &[x]),
);

/// The same, but with no gradient to compare.
const ORDERED: &[Operation] = operations!(
    |x, y, it| x.maximum(y),
    x.minimum(y),
    x.to_format(it.format).or_else(|_| x.to_coo()),
    x.to_hybrid(it.format, 1).or_else(|_| x.to_coo()),
    x.less(y),
    x.not_equal(y),
    x.logical_or(y),
    x.logical_and(y),
    x.drop_zeros(),
    x.nonzero(),
    x.count_nonzero(it.axis),
    x.max(it.axis),
    x.min(it.axis),
    x.max([it.axis, it.other_axis]),
    x.min(..),
    x.any(it.axis),
    x.all(it.axis),
    x.argmax(it.axis),
    x.argmin(it.axis),
    x.argmax(..),
    x.top_k(2, it.axis).map(|best| best.0),
    x.top_k(2, it.axis).map(|best| best.1),
    x.sort(it.axis),
    x.quantile([0.25, 1.0], it.axis),
    x.unique().map(|unique| unique.values),
    x.masked_select(&y.greater(0)?),
    x.segment_max(&Tensor::arange(0, x.shape()[0], 1, DType::I64)?.remainder(3)?, 4),
);

/// An absent factor gives zero even beside an infinity, so these take finite values.
const PRODUCTS: &[Operation] = operations!(
    |x, y, it| x.try_mul(y),
    x.try_mul(&it.stretched),
    x.try_mul(it.stretched.to_coo()?),
    x.try_mul(y.to_dense()?.flip(..)?),
    x.matmul(&y.t()?),
    x.t()?.matmul(y),
    x.matmul(&y.to_dense()?.t()?),
    x.to_dense()?.matmul(&y.t()?),
    x.matmul(&y.to_dense()?.reshape([-1, x.shape()[x.ndim() - 1] as isize])?.select(0, 0)?),
    x.transposed_matmul(y),
    x.matmul(&y.to_dense()?.t()?.narrow(0, 1, -1)?),
    x.to_dense()?.t()?.matmul(y),
    x.select(0, 0)?.matmul(&y.t()?),
    x.matmul(&y.select(0, 0)?.t()?),
    x.norm(2.0, it.axis)?.square(),
    x.var(it.axis, 0),
    x.kron(&y.slice(vec![Subscript::from(..2); y.ndim()])?),
    Tensor::einsum("...i,...i->...", &[x, y]),
    Tensor::einsum("i...,j...->ij", &[x, y]),
);

fn assigned(x: &Tensor, value: &Tensor, it: &Arguments) -> Result<Tensor> {
    let mut x = x.try_mul(true)?;
    x.assign(&it.subscripts, value).map(|()| x)
}

fn shape(draw: &mut Draw) -> Vec<usize> {
    let rank = draw.pick(&[1, 2, 2, 2, 3, 3, 4]);
    let lens: &[usize] = match rank {
        2 if draw.one_in(20) => &[264, 360],
        1 | 2 => &[0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 64, 72],
        _ => &[0, 1, 1, 2, 2, 3, 4, 4, 6, 6, 8, 12],
    };
    (0..rank).map(|_| draw.pick(lens)).collect()
}

fn format(draw: &mut Draw) -> Format {
    use Format::*;
    let block = draw.pick(&[[1, 1], [1, 2], [2, 2], [2, 2], [3, 2], [4, 4], [8, 8]]);
    draw.pick(&[Coo, Csr, Csr, Csc, Bsr(block), Bsc(block), RowSparse])
}

/// An array that may be uncoalesced, store zeros, have dense axes, or hold a view for its values.
fn array(draw: &mut Draw, shape: &[usize], dtype: DType, is_finite: bool) -> Result<Tensor> {
    let size: usize = shape.iter().product();
    let count = (size as f64 * draw.pick(&[0.0, 0.02, 0.2, 0.2, 3.0])).ceil() as usize;
    let rows = shape.iter().map(|&len| draw.positions(count, len)).collect::<Result<Vec<_>>>()?;
    let values = draw.whole(&[count], dtype)?;
    let mut x = Tensor::from_coordinates(&Tensor::stack(&rows, 0)?, &values, shape)?;
    if !draw.one_in(8) {
        let dense_dim = draw.pick(&[0, 0, 0, 1]);
        x = x
            .to_hybrid(format(draw), dense_dim)
            .or_else(|_| x.to_format(format(draw)))
            .unwrap_or(x);
    }
    if !is_finite && dtype.is_float() {
        let special = draw.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0]);
        let values = x.values()?;
        let is_special = Tensor::from_fn(values.shape(), |_| draw.one_in(10))?;
        x = x.coalesce()?.with_values(&values.masked_fill(&is_special, special)?)?;
    }
    if draw.one_in(4) { x.coalesce()?.with_values(&x.values()?.flip(0)?) } else { Ok(x) }
}

fn arguments(draw: &mut Draw, shape: &[usize], dtype: DType) -> Result<Arguments> {
    let mut order = Vec::from_iter(0..shape.len() as isize);
    draw.rng.shuffle(&mut order);
    let count = draw.pick(&[0, 2, 4, 30]);
    let picks = draw.positions(count, shape[order[0] as usize])?;
    let lens = Vec::from_iter(shape.iter().map(|&len| draw.pick(&[1, len])));
    let subscripts = s![.., .., 1.., 2..-2, ..4, ..;2, 1..;3, ..;-1, -2..;-2, 4..];
    Ok(Arguments {
        axis: order[0],
        other_axis: order[order.len() - 1],
        offset: draw.pick(&[0, 0, 1, -1, 3, -5, 70]),
        picks,
        subscripts: shape.iter().map(|_| draw.pick(&subscripts)).collect(),
        order,
        format: format(draw),
        stretched: draw.whole(&lens, dtype)?,
    })
}

/// The result and, if the operands are parameters, their gradients for some weights.
fn outcome((_, operation): Operation, [x, y]: &[Tensor; 2], it: &Arguments) -> Result<Vec<Tensor>> {
    let result = operation(x, y, it)?;
    if x.requires_grad() { with_gradients(result, &[x, y]) } else { Ok(vec![result]) }
}

fn compare(operations: &[Operation], dtypes: &[DType], [is_finite, is_trained]: [bool; 2]) {
    let mut untried = Vec::from_iter(operations.iter().map(|operation| operation.0));
    cases(15, |draw| {
        let (shape, dtype) = (shape(draw), draw.pick(dtypes));
        let x = array(draw, &shape, dtype, is_finite)?;
        let y = match draw.one_in(6) {
            true => x.coalesce()?.with_values(&draw.whole(x.values()?.shape(), dtype)?)?,
            false => array(draw, &shape, dtype, is_finite)?,
        };
        let it = arguments(draw, &shape, dtype)?;
        let kind = |x: &Tensor| format!("{} with {} dense axes", x.format(), x.dense_dim());
        let case = format!("{dtype} {shape:?}, {} and {}, axis {}", kind(&x), kind(&y), it.axis);
        let role = if is_trained { Tensor::param } else { |x: Tensor| x };
        let (dense, sparse) = ([x.to_dense()?, y.to_dense()?].map(role), [x, y].map(role));
        for &operation in operations {
            draw.expect(operation.0, &case, || {
                let Ok(mut due) = outcome(operation, &dense, &it) else { return Ok(None) };
                untried.retain(|name| *name != operation.0);
                for (gradient, x) in due[1..].iter_mut().zip(&sparse) {
                    *gradient = gradient.sparse_mask(x)?;
                }
                differences(&outcome(operation, &sparse, &it)?, &due)
            });
        }
        Ok(())
    });
    assert!(untried.is_empty(), "no operands suited {untried:?}");
}

const REALS: &[DType] = {
    use DType::*;
    &[F32, F32, F32, F64, F16, I64, I32, I8, Bool]
};

#[test]
fn values() {
    compare(&[LINEAR, ORDERED].concat(), REALS, [false, false]);
    compare(PRODUCTS, REALS, [true, false]);
}

#[test]
fn gradients() {
    compare(&[LINEAR, PRODUCTS].concat(), &[DType::F32, DType::F64], [true, true]);
}
