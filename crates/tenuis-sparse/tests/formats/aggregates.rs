//! The extreme terms of a product and their gradients, against plain loops.

use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::simd::for_each_level;
use tenuis_sparse::backend::{SparseBackend, SparseOp, Unknown};
use tenuis_sparse::prelude::*;

use crate::samples::Random;

fn numbers(x: &Array) -> Vec<f64> {
    x.to_dense().unwrap().cast(DType::F64).unwrap().to_vec().unwrap()
}

/// The extremes, and the gradients by either factor.
fn plain(sign: f64, [a, x, g]: [&Array; 3]) -> [Vec<f64>; 3] {
    let (rows, inner, width) = (a.shape()[0], x.shape()[0], x.shape()[1]);
    let [a, x, g] = [a, x, g].map(numbers);
    let [mut out, mut by_a, mut by_x] = [g.len(), a.len(), x.len()].map(|len| vec![0.0; len]);
    for (row, column) in (0..rows).flat_map(|row| (0..width).map(move |column| (row, column))) {
        let term = |k: usize| a[row * inner + k] * x[k * width + column];
        let beats = |k: usize, best: usize| {
            !term(best).is_nan() && (term(k).is_nan() || sign * term(k) > sign * term(best))
        };
        let stored = (0..inner).filter(|k| a[row * inner + k] != 0.0);
        if let Some(k) = stored.reduce(|best, k| if beats(k, best) { k } else { best }) {
            out[row * width + column] = term(k);
            by_a[row * inner + k] += x[k * width + column] * g[row * width + column];
            by_x[k * width + column] += a[row * inner + k] * g[row * width + column];
        }
    }
    [out, by_a, by_x]
}

#[test]
fn extremes_and_their_gradients() -> Result<()> {
    let mut random = Random(1);
    let widths = [0, 1, 3, 4, 7, 16, 20, 32, 48, 50, 64, 100, 150].map(|width| [9, 7, width]);
    // The last has lanes that are added up in several runs, and its transpose several tasks.
    let sizes = widths.into_iter().chain([[2, 300, 5], [4000, 3, 17]]);
    let kinds = [(Format::Csr, DType::F32), (Format::Csc, DType::F64), (Format::Coo, DType::F32)];
    for ([rows, inner, width], (format, dtype)) in sizes.zip(kinds.into_iter().cycle()) {
        let a = random.dense(&[rows, inner], dtype).to_format(format)?;
        // Most terms tie, and a few are infinite or NaN.
        let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
        let odd = Array::from_fn([inner, width], |_| *odd.get(random.below(40)).unwrap_or(&0.0))?;
        let x = random.dense(&[inner, width], dtype).try_add(odd.cast(dtype)?)?;
        let g = random.dense(&[rows, width], dtype);
        for (op, sign) in [(ReduceOp::Max, 1.0), (ReduceOp::Min, -1.0)] {
            let want = plain(sign, [&a, &x, &g]);
            for_each_level(|_| {
                let apply = |op, inputs: &[&Array]| Array::apply_sparse(op, inputs).unwrap();
                let chosen = apply(SparseOp::ExtremeTerm(op), &[&a, &x]);
                let got = [
                    apply(SparseOp::Extreme(op), &[&a, &x]),
                    apply(SparseOp::ChosenTerms(Unknown::Lhs), &[&a, &chosen, &x, &g]),
                    apply(SparseOp::ChosenTerms(Unknown::Rhs), &[&a, &chosen, &g]),
                ];
                for (got, want) in got.iter().map(numbers).zip(&want) {
                    let agree = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
                    assert!(got.iter().zip(want).all(agree), "{format}, width {width}");
                }
            });
        }
    }
    Ok(())
}
