//! `+ - * /`, their assigning forms and negation.
//!
//! They panic at the caller's line with the message of their `try_` twin, as slice indexing does.

use std::borrow::Cow;

use tenuis_core::{BinaryOp, Result, Scalar};

use super::Backend;
use crate::args::Arg;
use crate::primitive::Primitive;

/// `lhs ∘ rhs`, in the buffer of an operand that was given by value, if one was.
#[inline]
pub fn binary<V: Backend>(op: BinaryOp, lhs: Cow<V>, rhs: Arg<V>) -> Result<V> {
    match (lhs, rhs) {
        (Cow::Borrowed(lhs), Arg::Array(Cow::Borrowed(rhs))) => {
            V::apply(Primitive::Binary(op), &[lhs, rhs])
        }
        (Cow::Borrowed(lhs), Arg::Array(Cow::Owned(rhs))) => {
            rhs.apply_owned(Primitive::Binary(op), &[lhs], &[])
        }
        (Cow::Owned(lhs), Arg::Array(rhs)) => lhs.apply_owned(Primitive::Binary(op), &[], &[&rhs]),
        (lhs, Arg::Scalar(scalar)) => with_scalar(op, lhs, scalar, false),
    }
}

/// `array ∘ scalar`, or `scalar ∘ array` if `reversed`.
pub fn with_scalar<V: Backend>(
    op: BinaryOp,
    array: Cow<V>,
    scalar: Scalar,
    reversed: bool,
) -> Result<V> {
    let op = Primitive::WithScalar { op, scalar, reversed };
    match array {
        Cow::Borrowed(array) => V::apply(op, &[array]),
        Cow::Owned(array) => array.apply_owned(op, &[], &[]),
    }
}

/// `target ∘= rhs`.
pub fn assign<V: Backend>(op: BinaryOp, target: &mut V, rhs: Arg<V>) -> Result<()> {
    match rhs {
        Arg::Array(rhs) => target.apply_assign(Primitive::Binary(op), &[&rhs]),
        Arg::Scalar(scalar) => {
            target.apply_assign(Primitive::WithScalar { op, scalar, reversed: false }, &[])
        }
    }
}

/// The value, or a panic with the error's message.
#[inline]
#[track_caller]
pub fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// Implements the operators for an array type.
#[doc(hidden)]
#[macro_export]
macro_rules! array_operators {
    ($type:ty) => {
        const _: () = {
            use ::std::borrow::Cow;
            use ::std::ops::*;
            use $crate::backend::operators::{assign, binary, or_panic, with_scalar};
            use $crate::backend::{Backend, Primitive};
            use $crate::{BinaryOp, Operand, UnaryOp};

            $crate::array_operators!(@binary $type, Add add AddAssign add_assign);
            $crate::array_operators!(@binary $type, Sub sub SubAssign sub_assign);
            $crate::array_operators!(@binary $type, Mul mul MulAssign mul_assign);
            $crate::array_operators!(@binary $type, Div div DivAssign div_assign);

            impl Neg for $type {
                type Output = $type;

                #[track_caller]
                fn neg(self) -> $type {
                    or_panic(self.apply_owned(Primitive::Unary(UnaryOp::Neg), &[], &[]))
                }
            }

            impl Neg for &$type {
                type Output = $type;

                #[track_caller]
                fn neg(self) -> $type {
                    or_panic(self.try_neg())
                }
            }
        };
    };
    (@binary $type:ty, $Op:ident $method:ident $Assign:ident $assign:ident) => {
        $crate::array_operators!(@side $type, $type, Owned, $Op $method);
        $crate::array_operators!(@side $type, &$type, Borrowed, $Op $method);

        impl<R: Operand<$type>> $Assign<R> for $type {
            #[track_caller]
            fn $assign(&mut self, rhs: R) {
                or_panic(assign(BinaryOp::$Op, self, rhs.into_arg()));
            }
        }
    };
    (@side $type:ty, $given:ty, $Cow:ident, $Op:ident $method:ident) => {
        impl<R: Operand<$type>> $Op<R> for $given {
            type Output = $type;

            #[inline]
            #[track_caller]
            fn $method(self, rhs: R) -> $type {
                or_panic(binary(BinaryOp::$Op, Cow::$Cow(self), rhs.into_arg()))
            }
        }

        // One float and one integer type only: with more, `(2.0 * x).exp()` would not infer.
        $crate::array_operators!(@left f64, $type, $given, $Cow, $Op $method);
        $crate::array_operators!(@left i64, $type, $given, $Cow, $Op $method);
    };
    (@left $scalar:ty, $type:ty, $given:ty, $Cow:ident, $Op:ident $method:ident) => {
        impl $Op<$given> for $scalar {
            type Output = $type;

            #[track_caller]
            fn $method(self, rhs: $given) -> $type {
                or_panic(with_scalar::<$type>(BinaryOp::$Op, Cow::$Cow(rhs), self.into(), true))
            }
        }
    };
}
