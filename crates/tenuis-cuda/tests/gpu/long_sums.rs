//! No sum drifts with its length. Equal terms are the hard case, as they all round the same way;
//! terms that differ show that the runs of a sum cover it.

use tenuis_sparse::prelude::*;

use crate::compare::gpu;

/// Equal terms, and then rising ones.
fn terms(shape: [usize; 2], dtype: DType) -> Result<[Array; 2]> {
    let rising = Array::linspace(0.1, 0.2, shape[0] * shape[1], dtype)?;
    Ok([Array::full(shape, 0.1, dtype)?.contiguous()?, rising.reshape(shape)?])
}

/// Compares `operation` on the GPU with the same on the CPU in double precision.
#[track_caller]
fn check<const N: usize>(inputs: [&Array; N], operation: impl Fn([Array; N]) -> Result<Array>) {
    let (dtype, cpu) = (inputs[0].dtype(), Device::cpu());
    let exact = |x: &Array| x.to(&cpu).and_then(|x| x.cast(dtype.promote(DType::F64))).unwrap();
    let expected = operation(inputs.map(exact)).unwrap();
    let found = exact(&operation(inputs.map(|x| x.to(&gpu()).unwrap())).unwrap());
    let tolerance = if dtype == DType::F16 { 1e-3 } else { 1e-4 };
    let case = inputs.map(|x| (x.format(), x.shape()));
    assert!(found.allclose(&expected, tolerance, 0.0).unwrap(), "{dtype} {case:?}: {found}");
}

#[test]
fn long_dense_products_do_not_drift() -> Result<()> {
    for dtype in [DType::F32, DType::F16, DType::C64] {
        for (a, b) in terms([4, 50_000], dtype)?.iter().zip(&terms([50_000, 3], dtype)?) {
            check([a, b], |[a, b]| a.matmul(&b));
            check([a, b], |[a, b]| b.t()?.matmul(&a.t()?));
            check([a, b], |[a, b]| a.reshape([2, 2, -1])?.matmul(&b.broadcast_to([2, 50_000, 3])?));
        }
    }
    Ok(())
}

#[test]
fn long_sparse_products_do_not_drift() -> Result<()> {
    const LONG: usize = 40_000;
    for (a, b) in terms([2, LONG], DType::F32)?.iter().zip(&terms([LONG, 33], DType::F32)?) {
        for format in [Format::Csr, Format::Csc, Format::Bsr([2, 4]), Format::Bsr([2, LONG])] {
            check([&a.to_format(format)?, b], |[a, b]| a.matmul(&b));
        }
    }
    Ok(())
}

#[test]
fn long_dot_products_do_not_drift() -> Result<()> {
    const LONG: usize = 2_000_000;
    let pattern = Array::ones([1, 1], DType::F32)?.to_csr()?;
    let is_kept = Array::arange(0, LONG as i64, 1, DType::I64)?.remainder(2)?.equal(0)?;
    for a in &terms([1, LONG], DType::F32)? {
        check([&pattern, a], |[pattern, a]| pattern.sampled_matmul(&a, &a.t()?));
        let pruned = is_kept.if_else(a, 0)?.to_format(Format::SemiStructured)?;
        check([&pruned, a], |[pruned, a]| pruned.matmul(&a.t()?));
    }
    Ok(())
}

#[test]
fn long_scans_and_scatters_do_not_drift() -> Result<()> {
    for x in &terms([200_000, 1], DType::F32)? {
        check([x], |[x]| x.cumsum(0));
        check([x], |[x]| x.segment_sum(vec![1; 200_000], 2));
    }
    Ok(())
}
