//! The operation tables.
//!
//! One row names an operation, its method and its properties. Each table is a macro that hands its
//! rows to another macro: here to define the enum, and higher up to define the arrays' methods.

mod binary;
mod reduce;
mod rule;
mod unary;

pub use binary::{BinaryOp, BinaryZeros};
pub use reduce::ReduceOp;
pub use rule::Promotion;
pub use unary::UnaryOp;

use crate::Result;

/// The name of an operation is that of its method, less the `try_` of an operator's twin.
const fn name_of(method: &str) -> &str {
    if let [b't', b'r', b'y', b'_', ..] = method.as_bytes() { method.split_at(4).1 } else { method }
}

/// The matrix product, between arrays of the same or of different types.
///
/// Types of your own may implement it: a method that is added later will have a default.
pub trait MatMul<Rhs: ?Sized = Self> {
    /// The type of the product.
    type Output;

    /// Multiplies as NumPy's `@` does: a vector counts as a row on the left and as a column on the
    /// right, and axes before the last two are batches, which broadcast.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if an operand is 0-d or the inner lengths differ.
    fn matmul(&self, rhs: &Rhs) -> Result<Self::Output>;
}

/// Where a value goes among equal ones in a sorted array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// Before them.
    Left,
    /// After them.
    Right,
}
