//! Random formulas on deferred values, against the same operations one by one.

use tenuis_dense::backend::Deferred;
use tenuis_dense::prelude::*;
use tenuis_dense::{ArrayOps, keepdims};

use crate::random::{Values, cases};

/// Each step names an operation and two earlier values. The last value is the result.
fn formula<V: ArrayOps>(mut values: Vec<V>, steps: &[[usize; 3]]) -> Result<V> {
    for &[op, a, b] in steps {
        let (a, b) = (&values[values.len() - 1 - a], &values[b]);
        values.push(match op {
            0 => a.try_add(b),
            1 => a.try_mul(0.5)?.try_sub(b.tanh()?),
            2 => a.maximum(b),
            3 => a.greater(b)?.logical_or(b.isnan()?)?.if_else(b, 0.25),
            4 => a.cast(DType::F64)?.sin()?.cast(DType::F32),
            5 => b.try_div(a.abs()?.try_add(1)?),
            6 => a.try_mul(b.less(0)?),
            _ => a.try_sub(a.max(keepdims(-1))?),
        }?);
    }
    Ok(values.swap_remove(values.len() - 1))
}

#[test]
fn a_shared_part_may_get_its_value_late() -> Result<()> {
    let input = |at: usize| Dense::full(40_000, at as f64, DType::F32).map(Deferred::new);
    let inputs = (0..8).map(input).collect::<Result<Vec<_>>>()?;
    let shared = inputs[0].try_add(&inputs[1])?;
    let sum = inputs.iter().try_fold(shared.clone(), |sum, x| sum.try_add(x))?;
    shared.finish()?;
    assert_eq!(sum.finish()?, Dense::full(40_000, 29, DType::F32)?);
    Ok(())
}

#[test]
fn deferring_changes_no_bit() {
    cases(12, |random| {
        let (whole, parts) = ([130, 257], [&[130, 1][..], &[257], &[]]);
        let inputs = Vec::from_iter((0..12).map(|at| {
            let shape = if at < 9 && random.one_in(3) { random.pick(&parts) } else { &whole };
            let dtype = random.pick(&[DType::F32, DType::F32, DType::F32, DType::F16, DType::F64]);
            random.array(shape, dtype, Values::Whole) * 0.37
        }));
        let count = 1 + random.below(40);
        let steps = Vec::from_iter((0..count).map(|at| [8, 3, 12 + at].map(|n| random.below(n))));

        let due = formula(inputs.clone(), &steps).unwrap();
        let got = formula(inputs.into_iter().map(Deferred::new).collect(), &steps).unwrap();
        let got = got.finish().unwrap();
        assert_eq!((got.dtype(), &got), (due.dtype(), &due), "{steps:?}");
    });
}
