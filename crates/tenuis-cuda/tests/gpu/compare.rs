//! Runs one operation on the CPU and on the GPU, and compares what comes of it.

use std::fmt::Display;

use tenuis_core::c128;
use tenuis_core::kernel::Storage;
use tenuis_cuda::CudaDevice;
use tenuis_dense::prelude::*;

pub(crate) fn gpu() -> Device {
    Device::cuda(0).unwrap_or_else(|error| panic!("{error}"))
}

/// A copy on the GPU with the same strides and offset, which `to` would not keep.
pub(crate) fn on_gpu(x: &Dense) -> Dense {
    let storage = Storage::transfer(x.view().storage.flat(), &gpu()).unwrap();
    let len = storage.len();
    Dense::from_storage(storage, len).with_layout(x.layout().clone())
}

/// How far a float may be from the CPU's. Integers are always exact.
#[derive(Clone, Copy)]
pub(crate) enum Within {
    Nothing,
    /// A few roundings of the value itself.
    Rounding,
    /// A few roundings of the value or of this, whichever is greater: for sums that cancel.
    RoundingOf(f64),
}

/// Both devices must give the same result or the same error.
#[track_caller]
pub(crate) fn check<const N: usize>(
    case: impl Display,
    within: Within,
    inputs: [&Dense; N],
    operation: impl Fn([Dense; N]) -> Result<Dense>,
) {
    let operands = inputs.map(|x| format!("{} {:?} by {:?}", x.dtype(), x.shape(), x.strides()));
    let case = format!("{case} of {}", operands.join(" and "));
    match (operation(inputs.map(Dense::clone)), operation(inputs.map(on_gpu))) {
        (Ok(expected), Ok(found)) => assert_matches(case, within, &found, &expected),
        (Err(expected), Err(found)) => {
            assert_eq!((found.kind(), found.to_string()), (expected.kind(), expected.to_string()));
        }
        (cpu, gpu) => panic!("{case}: the CPU gave {cpu:?}, but the GPU {gpu:?}"),
    }
}

#[track_caller]
pub(crate) fn assert_matches(case: impl Display, within: Within, found: &Dense, expected: &Dense) {
    let dtype = expected.dtype();
    assert_eq!((found.shape(), found.dtype()), (expected.shape(), dtype), "{case}");
    assert_eq!(*found.device(), gpu(), "{case}");
    let found = found.to(&Device::cpu()).unwrap();
    if dtype.is_inexact() {
        let [found, expected] = [&found, expected].map(|x| values::<c128>(x).into_iter());
        for (i, (found, expected)) in found.zip(expected).enumerate() {
            let is_near = within.allows(dtype, found, expected);
            assert!(is_near, "{case}: element {i} is {found:?}, not {expected:?}");
        }
    } else {
        let [found, expected] = [&found, expected].map(|x| values::<i64>(x).into_iter());
        for (i, (found, expected)) in found.zip(expected).enumerate() {
            assert!(found == expected, "{case}: element {i} is {found}, not {expected}");
        }
    }
}

fn values<T: tenuis_core::Element>(x: &Dense) -> Vec<T> {
    x.cast(T::DTYPE).and_then(|x| x.to_vec()).unwrap()
}

impl Within {
    fn allows(self, dtype: DType, found: c128, expected: c128) -> bool {
        // A half is rounded once, from an `f32`. Wider types also differ by their math libraries.
        let (tolerance, least_normal) = match dtype.real() {
            DType::F16 => (0.5_f64.powi(10), 0.5_f64.powi(14)),
            DType::BF16 => (0.5_f64.powi(7), f32::MIN_POSITIVE.into()),
            DType::F32 => (16.0 * f64::from(f32::EPSILON), f32::MIN_POSITIVE.into()),
            _ => (64.0 * f64::EPSILON, f64::MIN_POSITIVE),
        };
        let size = if expected.is_finite() { expected.norm() } else { 0.0 };
        let allowed = match self {
            Self::Nothing => 0.0,
            Self::Rounding => tolerance * size.max(least_normal),
            Self::RoundingOf(term) => tolerance * size.max(term),
        };
        let is_near = |a: f64, b: f64| a == b || (a - b).abs() <= allowed;
        (found.is_nan() && expected.is_nan())
            || (is_near(found.re, expected.re) && is_near(found.im, expected.im))
    }
}
