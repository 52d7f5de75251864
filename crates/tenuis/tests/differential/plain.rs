//! Fused functions and collected gradients against the same formulas in elementary operations.

use tenuis::args::Subscript;
use tenuis::nn::{Attend, Bags, Conv, Pool, Ragged};
use tenuis::prelude::*;

use crate::draw::{Draw, cases, differences, with_gradients};

fn compare(
    draw: &mut Draw,
    name: &'static str,
    inputs: &[&Tensor],
    [fused, plain]: [&dyn Fn() -> Result<Tensor>; 2],
) {
    let case = format!("{:?}", Vec::from_iter(inputs.iter().map(|x| (x.dtype(), x.shape()))));
    draw.expect(name, &case, || {
        differences(&with_gradients(fused()?, inputs)?, &with_gradients(plain()?, inputs)?)
    });
}

fn float(draw: &mut Draw) -> DType {
    draw.pick(&[DType::F32, DType::F64])
}

/// Now and then with one element that is not finite, which must spread no further than it reaches.
fn spoilt(draw: &mut Draw, x: Tensor) -> Result<Tensor> {
    let size = x.size()?;
    if size == 0 || !draw.one_in(3) {
        return Ok(x);
    }
    let (at, value) = (draw.rng.usize(..size), draw.pick(&[f64::NAN, f64::INFINITY]));
    Ok(Tensor::param(x.detach().flatten()?.index_assign([at], value, 0)?.reshape(x.shape())?))
}

/// What each tap of a window meets in a padded image, stacked on a last axis.
fn taps(x: &Tensor, [size, stride, dilation]: [[usize; 2]; 3]) -> Result<Tensor> {
    let along = |axis: usize, tap: usize| {
        let end = x.shape()[axis + 2] - (size[axis] - 1 - tap) * dilation[axis];
        Subscript::from(tap * dilation[axis]..end).step(stride[axis])
    };
    let view = |tap: usize| {
        x.slice([(..).into(), (..).into(), along(0, tap / size[1]), along(1, tap % size[1])])
    };
    Tensor::stack(&(0..size[0] * size[1]).map(view).collect::<Result<Vec<_>>>()?, -1)
}

#[test]
fn convolution_and_pooling() {
    cases(25, |draw| {
        let mut pair = |choices: &[usize]| [draw.pick(choices), draw.pick(choices)];
        let window @ [size, stride, dilation] =
            [pair(&[1, 2, 3, 3, 5]), pair(&[1, 1, 1, 2, 3, 7]), pair(&[1, 1, 1, 2, 3])];
        let (before, after, spare) = (pair(&[0, 1, 4]), pair(&[0, 1, 3]), pair(&[1, 2, 7, 18, 35]));
        let ([inputs, outputs], groups) = (pair(&[1, 1, 2, 3, 7, 17]), draw.pick(&[1, 1, 3]));
        let [height, width] = [0, 1].map(|at| (size[at] - 1) * dilation[at] + spare[at]);
        let (batch, dtype) = (draw.pick(&[0, 1, 1, 2, 2, 3]), float(draw));
        let x = draw.param(&[batch, groups * inputs, height, width], dtype)?;
        let x = spoilt(draw, x)?;
        let weight = draw.param(&[groups * outputs, inputs, size[0], size[1]], dtype)?;
        let padding = [(0, 0), (0, 0), (before[0], after[0]), (before[1], after[1])];

        let settings = Conv::new().stride(stride).dilation(dilation).groups(groups);
        let fused = || nn::conv2d(&x, &weight, None, settings.uneven_padding(before, after));
        let plain = || {
            let patches = taps(&x.pad(padding, 0)?, window)?.chunk(groups, 1)?;
            let weights = weight.reshape([groups * outputs, inputs, size[0] * size[1]])?;
            let pairs = patches.iter().zip(weights.chunk(groups, 0)?);
            let parts = pairs.map(|(x, weight)| Tensor::einsum("bihwt,oit->bohw", &[x, &weight]));
            Tensor::concat(&parts.collect::<Result<Vec<_>>>()?, 1)
        };
        compare(draw, "conv2d", &[&x, &weight], [&fused, &plain]);

        let pool = Pool::new(size).stride(stride).dilation(dilation);
        let plain = || taps(&x, window)?.mean(-1);
        compare(draw, "avg_pool2d", &[&x], [&|| nn::avg_pool2d(&x, pool), &plain]);
        let plain = || {
            let patches = taps(&x, window)?;
            patches.gather(&patches.argmax(-1)?.unsqueeze(-1)?, -1)?.squeeze(-1)
        };
        compare(draw, "max_pool2d", &[&x], [&|| nn::max_pool2d(&x, pool), &plain]);
        Ok(())
    });
}

/// The parts of `x` that are the sequences of a batch.
fn sequences(x: &Tensor, batch: &Ragged) -> Result<Vec<Tensor>> {
    x.split(batch.lens()?.to_vec::<usize>()?, 0)
}

fn ragged(
    draw: &mut Draw,
    values: impl FnOnce(&mut Draw, usize) -> Result<Tensor>,
) -> Result<Ragged> {
    let lens = Tensor::from_fn(5, |_| draw.pick(&[0_i64, 1, 2, 5, 17, 70]))?;
    Ragged::new(values(draw, lens.sum(..)?.item()?)?, &lens.pad([(1, 0)], 0)?.cumsum(0)?)
}

#[test]
fn packed_sequences_are_kept_apart() {
    cases(10, |draw| {
        let (width, dtype) = (draw.pick(&[1, 3, 16, 33]), float(draw));
        let batch = ragged(draw, |draw, len| draw.param(&[len, width], dtype))?;
        let x = batch.values();
        let each = |x: &Tensor, function: &dyn Fn(&Tensor) -> Result<Tensor>| {
            let results = sequences(x, &batch)?.iter().map(function).collect::<Result<Vec<_>>>()?;
            Tensor::concat(&results, 0)
        };
        let tainted = spoilt(draw, x.clone())?;
        let attended = |x: &Tensor, attend| nn::attention(x, x, x, attend, 0.0);
        let fused = || attended(&tainted, Attend::all().within(&batch));
        let plain = || each(&tainted, &|x| attended(x, Attend::all()));
        compare(draw, "attention", &[&tainted], [&fused, &plain]);

        for how in [Aggregation::Sum, Aggregation::Mean, Aggregation::Max, Aggregation::Min] {
            let pooled = |x: &Tensor| match how {
                Aggregation::Mean if x.shape()[0] > 0 => x.mean(keepdims(0)),
                Aggregation::Max if x.shape()[0] > 0 => x.max(keepdims(0)),
                Aggregation::Min if x.shape()[0] > 0 => x.min(keepdims(0)),
                _ => x.sum(keepdims(0)),
            };
            compare(draw, "pool", &[x], [&|| batch.pool(how), &|| each(x, &pooled)]);

            // No two rows tie.
            let rows = Tensor::arange(0, 40 * width, 1, dtype)?.sin()?.reshape([40, width])?;
            let (table, ids) = (Tensor::param(rows), draw.positions(x.shape()[0], 40)?);
            let fused = || nn::embedding_bag(&table, Bags::ragged(&ids, batch.offsets()), how);
            let plain = || each(&table.take(&ids, 0)?, &pooled);
            compare(draw, "embedding_bag", &[&table], [&fused, &plain]);
        }
        Ok(())
    });
}

#[test]
fn the_gradients_of_many_parts_add_up_as_they_do_alone() {
    cases(40, |draw| {
        let shape = [(); 3].map(|()| draw.pick(&[1, 2, 5, 12]));
        let dtype = float(draw);
        let leaf = draw.param(&shape, dtype)?;
        let x = if draw.one_in(2) { leaf.clone() } else { leaf.try_mul(2)? };
        let mut parts = Vec::new();
        for _ in 0..draw.rng.usize(1..9) {
            let (axis, count) = (draw.rng.usize(..3), draw.pick(&[0, 1, 2, 6]));
            let (picks, at) = (draw.positions(count, shape[axis])?, axis as isize);
            let mut lens = shape.map(|len| draw.pick(&[1, len]));
            lens[axis] = count;
            let subscripts = [(); 3].map(|()| draw.pick(&s![.., .., 0, 1.., ..;-1, ..;2, ..1]));
            match draw.rng.u8(..6) {
                0 => parts.push(x.slice(subscripts)?),
                1 => parts.extend(x.chunk(1 + count, at)?),
                2 => parts.push(x.take(&picks, at)?),
                3 => parts.push(x.take(&picks.unsqueeze(0)?, at)?),
                4 => {
                    let picks = draw.positions(lens.iter().product(), shape[axis])?;
                    parts.push(x.gather(&picks.reshape(lens)?, at)?);
                }
                _ => parts.push(x.clone()),
            }
        }
        let losses = parts.iter().map(|part| part.square()?.sum(..)).collect::<Result<Vec<_>>>()?;
        draw.expect("parts", &format!("{shape:?}"), || {
            let alone = losses.iter().map(|loss| grad(loss, &[&leaf])?[0].to_dense());
            let due = Tensor::stack(&alone.collect::<Result<Vec<_>>>()?, 0)?.sum(0)?;
            differences(&grad(&Tensor::stack(&losses, 0)?.sum(..)?, &[&leaf])?, &[due])
        });
        Ok(())
    });
}
