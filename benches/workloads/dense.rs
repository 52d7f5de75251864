//! The `dense_*` workloads, with ndarray beside them. Its results are also the references.

use anyhow::Result;
use ndarray::{Array, Array1, Array2, Array3, Array4, Axis, Dimension};
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, compile, noise};

const MILLIONS_4: usize = 1 << 22;

fn main() {
    let mut suite = Suite::from_args();
    elementwise(&mut suite);
    reductions(&mut suite);
    products(&mut suite);
}

fn elementwise(suite: &mut Suite) {
    let square: &[usize] = &[4096, 4096];
    compare(
        suite,
        "dense_add",
        [square; 2],
        |[a, b]| a.try_add(b),
        |[a, b]| {
            let (a, b): (Array2<f32>, Array2<f32>) = (copy(a)?, copy(b)?);
            Ok(move || &a + &b)
        },
    );
    for (workload, rows, columns) in [("dense_add_small", 8, 8), ("dense_add_narrow", 1_000_000, 3)]
    {
        compare(
            suite,
            workload,
            [&[rows, columns], &[columns]],
            |[a, b]| a.try_add(b),
            |[a, b]| {
                let (a, b): (Array2<f32>, Array1<f32>) = (copy(a)?, copy(b)?);
                Ok(move || &a + &b)
            },
        );
    }
    compare(
        suite,
        "dense_add_transposed",
        [&[2048, 2048]; 2],
        |[a, b]| a.try_add(&b.t()?),
        |[a, b]| {
            let (a, b): (Array2<f32>, Array2<f32>) = (copy(a)?, copy(b)?);
            Ok(move || &a + &b.t())
        },
    );
    let shapes: [&[usize]; 3] = [&[32, 3, 224, 224], &[3, 1, 1], &[3, 1, 1]];
    let normalize = compile(shapes, |[x, mean, std]| Ok(vec![(x - mean) / std]));
    let normalize = normalize.expect("the shapes broadcast");
    compare(
        suite,
        "dense_normalize",
        shapes,
        |operands| {
            let mut results = normalize.run(&operands.clone().map(Tensor::from).each_ref())?;
            tenuis::Array::from(results.remove(0)).into_dense()
        },
        |[x, mean, std]| {
            let x: Array4<f32> = copy(x)?;
            let (mean, std): (Array3<f32>, Array3<f32>) = (copy(mean)?, copy(std)?);
            Ok(move || (&x - &mean) / &std)
        },
    );
    compare(
        suite,
        "dense_exp",
        [&[MILLIONS_4]],
        |[x]| x.exp(),
        |[x]| copy(x).map(|x: Array1<f32>| move || x.exp()),
    );
    compare(
        suite,
        "dense_tanh",
        [&[MILLIONS_4]],
        |[x]| x.tanh(),
        |[x]| copy(x).map(|x: Array1<f32>| move || x.mapv(f32::tanh)),
    );
}

fn reductions(suite: &mut Suite) {
    for (workload, axis) in [("dense_sum_axis0", 0), ("dense_sum_axis1", 1)] {
        compare(
            suite,
            workload,
            [&[4096, 4096]],
            |[x]| x.sum(axis as isize),
            |[x]| copy(x).map(|x: Array2<f32>| move || x.sum_axis(Axis(axis))),
        );
    }
    compare(
        suite,
        "dense_softmax",
        [&[4096, 1024]],
        |[x]| x.softmax(1),
        |[x]| {
            let x: Array2<f32> = copy(x)?;
            Ok(move || {
                let mut out = x.clone();
                for mut row in out.rows_mut() {
                    let max = row.fold(f32::NEG_INFINITY, |max, &x| max.max(x));
                    row.mapv_inplace(|x| (x - max).exp());
                    row *= row.sum().recip();
                }
                out
            })
        },
    );
}

fn products(suite: &mut Suite) {
    compare(
        suite,
        "dense_matmul",
        [&[1024, 1024]; 2],
        |[a, b]| a.matmul(b),
        |[a, b]| {
            let (a, b): (Array2<f32>, Array2<f32>) = (copy(a)?, copy(b)?);
            Ok(move || a.dot(&b))
        },
    );
    let shapes: [&[usize]; 3] = [&[256, 784], &[784, 128], &[256, 1]];
    compare(
        suite,
        "dense_layer",
        shapes,
        |[w, x, b]| (w.matmul(x)? + b).tanh(),
        |[w, x, b]| {
            let (w, x, b): (Array2<f32>, Array2<f32>, Array2<f32>) = (copy(w)?, copy(x)?, copy(b)?);
            Ok(move || (w.dot(&x) + &b).mapv_into(f32::tanh))
        },
    );
}

/// Times both libraries on noise of the given shapes, once their results are seen to agree.
fn compare<const N: usize, D: Dimension, Run: Fn() -> Array<f32, D>>(
    suite: &mut Suite,
    workload: &str,
    shapes: [&[usize]; N],
    ours: impl Fn(&[Dense; N]) -> tenuis::Result<Dense> + Copy,
    prepare_theirs: impl Fn(&[Dense; N]) -> Result<Run>,
) {
    let operands = || -> Result<[Dense; N]> {
        let operands: Vec<_> = shapes.into_iter().map(noise).collect::<Result<_>>()?;
        Ok(operands.try_into().expect("one operand for each shape"))
    };
    suite.tenuis(workload, || {
        let operands = operands()?;
        let reference = prepare_theirs(&operands)?();
        check(ours(&operands)?.as_slice()?, reference.iter().map(|&x| x.into()), 1e-3)?;
        Ok(move || ours(&operands))
    });
    suite.peer(workload, "ndarray", || prepare_theirs(&operands()?));
}

fn copy<D: Dimension>(x: &Dense) -> Result<Array<f32, D>> {
    Ok(Array::from_shape_vec(x.shape(), x.to_vec()?)?.into_dimensionality()?)
}
