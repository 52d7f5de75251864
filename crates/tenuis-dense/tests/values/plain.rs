//! A slow and obvious array, which uses no kernel.

use tenuis_core::kernel::Stored;
use tenuis_core::with_type;
use tenuis_dense::prelude::*;
use tenuis_dense::{Scalar, c128};

#[derive(Debug)]
pub(crate) struct Plain {
    pub(crate) shape: Vec<usize>,
    pub(crate) dtype: DType,
    pub(crate) values: Vec<Scalar>,
}

impl Plain {
    pub(crate) fn of(x: &Dense) -> Self {
        let values = with_type!(x.dtype(), |T| x.iter::<T>().unwrap().map(Scalar::from).collect());
        Self { shape: x.shape().to_vec(), dtype: x.dtype(), values }
    }

    pub(crate) fn from_fn(
        shape: &[usize],
        dtype: DType,
        mut element: impl FnMut(&[usize]) -> Scalar,
    ) -> Self {
        let mut values = Vec::new();
        for_each_position(shape, |at| values.push(element(at).cast(dtype)));
        Self { shape: shape.to_vec(), dtype, values }
    }

    /// Where a position of this shape, or of one that it broadcasts to, lies in `values`.
    pub(crate) fn place(&self, position: &[usize]) -> usize {
        let own = &position[position.len() - self.shape.len()..];
        let step = |flat, (&at, &len)| flat * len + if len == 1 { 0 } else { at };
        own.iter().zip(&self.shape).fold(0, step)
    }

    pub(crate) fn at(&self, position: &[usize]) -> Scalar {
        self.values[self.place(position)]
    }

    /// The elements along `axis` through a position.
    pub(crate) fn lane(&self, position: &[usize], axis: usize) -> Vec<Scalar> {
        let mut position = position.to_vec();
        let element = |at| {
            position[axis] = at;
            self.at(&position)
        };
        (0..self.shape[axis]).map(element).collect()
    }

    #[track_caller]
    pub(crate) fn assert_equals(&self, got: &Dense) {
        self.assert_within(got, 0.0);
    }

    /// Allows a few roundings of the dtype.
    #[track_caller]
    pub(crate) fn assert_close(&self, got: &Dense) {
        let tolerance = match self.dtype.real() {
            DType::BF16 => 2e-2,
            DType::F16 => 2e-3,
            DType::F32 => 1e-5,
            DType::F64 => 1e-12,
            _ => 0.0,
        };
        self.assert_within(got, tolerance);
    }

    #[track_caller]
    fn assert_within(&self, got: &Dense, tolerance: f64) {
        assert_eq!((got.shape(), got.dtype()), (&self.shape[..], self.dtype));
        for (place, (got, &want)) in Self::of(got).values.into_iter().zip(&self.values).enumerate()
        {
            let (a, b) = (complex(got), complex(want));
            let is_near = !self.dtype.is_integer()
                && b.is_finite()
                && (a - b).l1_norm() <= tolerance * (1.0 + b.l1_norm());
            assert!(
                got == want || is_near || (a.is_nan() && b.is_nan()),
                "element {place} of {} {:?} is {got}, not {want}",
                self.dtype,
                self.shape
            );
        }
    }
}

pub(crate) fn for_each_position(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut position = vec![0; shape.len()];
    for mut flat in 0..shape.iter().product() {
        for (at, len) in position.iter_mut().zip(shape).rev() {
            (*at, flat) = (flat % len, flat / len);
        }
        visit(&position);
    }
}

pub(crate) fn int(value: Scalar) -> i64 {
    i64::from_scalar(value)
}

pub(crate) fn float(value: Scalar) -> f64 {
    f64::from_scalar(value)
}

pub(crate) fn complex(value: Scalar) -> c128 {
    c128::from_scalar(value)
}

/// The sum in the kind of number that `b` is.
pub(crate) fn plus(a: Scalar, b: Scalar) -> Scalar {
    match b {
        Scalar::Bool(_) | Scalar::Int(_) => int(a).wrapping_add(int(b)).into(),
        Scalar::Float(b) => (float(a) + b).into(),
        _ => (complex(a) + complex(b)).into(),
    }
}

/// The product in the kind of number that `b` is.
pub(crate) fn times(a: Scalar, b: Scalar) -> Scalar {
    match b {
        Scalar::Bool(_) | Scalar::Int(_) => int(a).wrapping_mul(int(b)).into(),
        Scalar::Float(b) => (float(a) * b).into(),
        _ => (complex(a) * complex(b)).into(),
    }
}

/// The order of sorting: NaN comes last.
pub(crate) fn order(a: Scalar, b: Scalar) -> std::cmp::Ordering {
    let (a, b) = (float(a), float(b));
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}
