//! The Rust type of each dtype, and the macros that go from a run-time dtype to that type.

use std::fmt::Debug;

use bytemuck::{CheckedBitPattern, NoUninit, Pod};
use half::{bf16, f16};
use num_complex::Complex;

use crate::{DType, Result, Scalar, error};

/// A complex number made of two `f32`.
#[expect(non_camel_case_types)]
pub type c64 = Complex<f32>;

/// A complex number made of two `f64`.
#[expect(non_camel_case_types)]
pub type c128 = Complex<f64>;

/// A Rust type that arrays can hold. It is implemented for the type of each [`DType`] alone.
#[diagnostic::on_unimplemented(
    message = "no dtype has elements of `{Self}`",
    note = "the types are bool, u8, i8, i16, i32, i64, f16, bf16, f32, f64, c64 and c128",
    note = "positions and counts are `i64`; `new`, `to_vec`, `item` and `get` also take `usize`"
)]
pub trait Element:
    Stored + Into<Scalar> + Copy + Debug + Default + PartialEq + Send + Sync
{
    /// The dtype of arrays of this type.
    const DTYPE: DType;
}

/// How an element lies in memory. Being hidden, it also seals [`Element`].
pub trait Stored: NoUninit + CheckedBitPattern {
    /// The type itself, or `u8` for `bool`: one for which any bytes are a value.
    type Raw: Pod + Send + Sync;

    /// The same bytes as the raw type.
    fn into_raw(self) -> Self::Raw;

    /// Converts as `as` does: integers wrap, floats saturate, an imaginary part is dropped.
    fn from_scalar(value: Scalar) -> Self;
}

/// A Rust type that elements can be read as: an [`Element`], or `usize` for positions and counts.
#[diagnostic::on_unimplemented(
    message = "elements cannot be read as `{Self}`",
    note = "the types are bool, u8, i8, i16, i32, i64, usize, f16, bf16, f32, f64, c64 and c128"
)]
pub trait FromElement: Sized + sealed::Sealed {
    /// The type that it is read by way of.
    #[doc(hidden)]
    type Source: Element;

    #[doc(hidden)]
    fn from_element(element: Self::Source) -> Result<Self>;

    #[doc(hidden)]
    fn extend(list: &mut Vec<Self>, elements: &[Self::Source]) -> Result<()> {
        elements.iter().try_for_each(|&element| Self::from_element(element).map(|it| list.push(it)))
    }
}

mod sealed {
    pub trait Sealed {}

    impl<T: super::Element> Sealed for T {}
    impl Sealed for usize {}
}

impl<T: Element> FromElement for T {
    type Source = T;

    fn from_element(element: T) -> Result<T> {
        Ok(element)
    }

    fn extend(list: &mut Vec<T>, elements: &[T]) -> Result<()> {
        list.extend_from_slice(elements);
        Ok(())
    }
}

impl FromElement for usize {
    type Source = i64;

    fn from_element(element: i64) -> Result<Self> {
        element.try_into().map_err(|_| error!(Value, "{element} is no usize; read it as `i64`"))
    }
}

macro_rules! elements {
    ($($type:ty: $dtype:ident as $raw:ty, |$value:ident| $convert:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl Stored for $type {
            type Raw = $raw;

            #[inline(always)]
            fn into_raw(self) -> $raw {
                self.into()
            }

            #[inline(always)]
            fn from_scalar($value: Scalar) -> Self {
                $convert
            }
        }
    )*};
}

macro_rules! real_as {
    ($value:ident, $type:ty) => {
        match $value {
            Scalar::Bool(value) => u8::from(value) as $type,
            Scalar::Int(value) => value as $type,
            Scalar::Float(re) | Scalar::Complex(Complex { re, .. }) => re as $type,
        }
    };
}

elements! {
    bool: Bool as u8, |value| !value.is_zero();
    u8: U8 as u8, |value| real_as!(value, u8);
    i8: I8 as i8, |value| real_as!(value, i8);
    i16: I16 as i16, |value| real_as!(value, i16);
    i32: I32 as i32, |value| real_as!(value, i32);
    i64: I64 as i64, |value| real_as!(value, i64);
    f16: F16 as f16, |value| f16::from_f32(round_to_odd(real_as!(value, f64)));
    bf16: BF16 as bf16, |value| bf16::from_f32(round_to_odd(real_as!(value, f64)));
    f32: F32 as f32, |value| real_as!(value, f32);
    f64: F64 as f64, |value| real_as!(value, f64);
    c64: C64 as c64, |value| Complex::new(real_as!(value, f32), value.imaginary() as f32);
    c128: C128 as c128, |value| Complex::new(real_as!(value, f64), value.imaginary());
}

/// Narrows so that rounding once more, to a half, gives what rounding `value` directly would.
#[inline(always)]
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}

/// The types that positions are stored in: `i32` and `i64`.
pub trait Index: Element + Pod + Ord + Into<i64> {
    /// The position. A negative one becomes larger than any length.
    #[inline(always)]
    fn position(self) -> usize {
        <Self as Into<i64>>::into(self) as usize
    }

    /// A position that is known to fit.
    fn at(position: usize) -> Self;
}

impl Index for i32 {
    #[inline(always)]
    fn at(position: usize) -> Self {
        position as Self
    }
}

impl Index for i64 {
    #[inline(always)]
    fn at(position: usize) -> Self {
        position as Self
    }
}

/// Evaluates a body with `$T` naming the Rust type of a dtype.
///
/// `with_type!(dtype, |T| body)` covers every dtype. `with_type!(dtype in [F32, F64], |T| body)`
/// covers those listed, and takes `else fallback` unless the caller has ruled the others out.
#[doc(hidden)]
#[macro_export]
macro_rules! with_type {
    ($dtype:ident in [$($name:ident),+], |$T:ident| $body:expr, else $fallback:expr) => {
        match $dtype {
            $($crate::DType::$name => {
                type $T = $crate::with_type!(@type $name);
                $body
            })+
            #[allow(unreachable_patterns)]
            _ => $fallback,
        }
    };
    ($dtype:ident in [$($name:ident),+], |$T:ident| $body:expr) => {
        $crate::with_type!($dtype in [$($name),+], |$T| $body,
            else unreachable!("the operation's type rule excludes {}", $dtype))
    };
    (@type Bool) => { bool };
    (@type U8) => { u8 };
    (@type I8) => { i8 };
    (@type I16) => { i16 };
    (@type I32) => { i32 };
    (@type I64) => { i64 };
    (@type F16) => { $crate::f16 };
    (@type BF16) => { $crate::bf16 };
    (@type F32) => { f32 };
    (@type F64) => { f64 };
    (@type C64) => { $crate::c64 };
    (@type C128) => { $crate::c128 };
    ($dtype:expr, |$T:ident| $body:expr) => {{
        let dtype = $dtype;
        $crate::with_type!(
            dtype in [Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64, C64, C128], |$T| $body)
    }};
}

/// Evaluates a body with `$I` naming the type of an index dtype, `i32` or `i64`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_index {
    ($dtype:expr, |$I:ident| $body:expr) => {{
        let dtype = $dtype;
        $crate::with_type!(dtype in [I32, I64], |$I| $body)
    }};
}

/// Evaluates a body with `$T` naming a byte array of a dtype's size, for kernels that only move.
#[doc(hidden)]
#[macro_export]
macro_rules! with_bytes {
    ($dtype:expr, |$T:ident| $body:expr) => {
        $crate::with_bytes!(@sizes $dtype, $T, $body, 1 2 4 8 16)
    };
    (@sizes $dtype:expr, $T:ident, $body:expr, $($size:literal)+) => {
        match $dtype.size() {
            $($size => {
                type $T = [u8; $size];
                $body
            })+
            size => unreachable!("no dtype has {size} bytes"),
        }
    };
}
