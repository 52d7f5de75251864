//! Arguments that may be an array or plain Rust numbers.

use std::borrow::Cow;

use tenuis_core::kernel::try_collect;
use tenuis_core::{Device, Result, Scalar, bf16, c64, c128, f16};

use super::Integer;
use super::sealed::Sealed;
use crate::Dense;
use crate::api::Backend;

/// An operand, whatever it was given as.
#[derive(Debug)]
pub enum Arg<'a, V: Clone> {
    /// An array, which may give its buffer to the result if it is owned.
    Array(Cow<'a, V>),
    /// A number.
    Scalar(Scalar),
}

/// The other operand of an elementwise operation on `V`: a `V`, a `&V` or a Rust number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `{V}` nor a number",
    note = "a method's `Result` needs a `?`, and an array of another type needs `from`"
)]
pub trait Operand<V: Clone> {
    #[doc(hidden)]
    fn into_arg<'a>(self) -> Arg<'a, V>
    where
        Self: 'a;
}

impl<V: Backend> Operand<V> for V {
    #[inline]
    fn into_arg<'a>(self) -> Arg<'a, V> {
        Arg::Array(Cow::Owned(self))
    }
}

impl<V: Backend> Operand<V> for &V {
    #[inline]
    fn into_arg<'a>(self) -> Arg<'a, V>
    where
        Self: 'a,
    {
        Arg::Array(Cow::Borrowed(self))
    }
}

macro_rules! scalar_operands {
    ($($type:ty),*) => {$(
        impl<V: Backend> Operand<V> for $type {
            #[inline]
            fn into_arg<'a>(self) -> Arg<'a, V> {
                Arg::Scalar(self.into())
            }
        }
    )*};
}

scalar_operands!(
    Scalar, bool, u8, i8, u16, i16, u32, i32, i64, usize, f16, bf16, f32, f64, c64, c128
);

/// Positions for an operation on `V`: a `&V` of integers, or Rust integers in an array, slice or
/// `Vec`, which are sent to the operation's device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `&{V}` nor an array, slice or `Vec` of integers",
    note = "for a range, use `slice` or `narrow`; for one position, `select`"
)]
pub trait Indices<V>: Sealed<V> {
    #[doc(hidden)]
    fn into_array(self, device: &Device) -> Result<V>;
}

impl<V: Backend> Sealed<V> for &V {}

impl<V: Backend> Indices<V> for &V {
    fn into_array(self, _: &Device) -> Result<V> {
        Ok(self.clone())
    }
}

macro_rules! listed_indices {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<V: Backend, $($generics)*> Sealed<V> for $type {}

        impl<V: Backend, $($generics)*> Indices<V> for $type {
            fn into_array(self, device: &Device) -> Result<V> {
                let indices = try_collect(self.iter().map(|index| Ok(index.to_i64())))?;
                Dense::from(indices).to(device).map(V::constant)
            }
        }
    )*};
}

listed_indices! {
    [T: Integer, const LEN: usize] [T; LEN];
    [T: Integer, const LEN: usize] &[T; LEN];
    [T: Integer] &[T];
    [T: Integer] Vec<T>;
    [T: Integer] &Vec<T>;
}
