//! An array of any format.

use smallvec::SmallVec;
use tenuis_core::backend::named;
use tenuis_core::{FromElement, Result};
use tenuis_dense::backend::Type;
use tenuis_dense::prelude::*;

use crate::format::{Format, Signature};
use crate::sparse::Sparse;
use crate::{Bsc, Bsr, Coo, Csc, Csr, RowSparse, SemiStructured, fallback};

/// A dense or a sparse array.
///
/// It has every method of [`Dense`]'s traits and those of [`SparseOps`](crate::SparseOps), for any
/// mix of formats, at the cost of the stored entries. The format never changes the values, with
/// one exception: an absent entry stays zero in a product, or as the numerator over a dense or
/// scalar divisor, even against ∞, NaN or 0. An operation that cannot keep its operand sparse is
/// subject to the [`fallback`](crate::fallback) policy.
#[derive(Clone)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is its type")]
pub enum Array {
    Dense(Dense),
    Coo(Coo),
    Csr(Csr),
    Csc(Csc),
    Bsr(Bsr),
    Bsc(Bsc),
    RowSparse(RowSparse),
    SemiStructured(SemiStructured),
}

/// A borrowed array, for code that tells only dense from sparse.
#[derive(Clone, Copy)]
pub(crate) enum ArrayRef<'a> {
    Dense(&'a Dense),
    Sparse(&'a Sparse),
}

/// Evaluates `$sparse` on what any sparse variant holds, or `$dense`.
macro_rules! either {
    ($array:expr, $inner:ident => $sparse:expr, $dense:expr) => {
        match $array {
            Array::Dense($inner) => $dense,
            Array::Coo(Coo($inner))
            | Array::Csr(Csr($inner))
            | Array::Csc(Csc($inner))
            | Array::Bsr(Bsr($inner))
            | Array::Bsc(Bsc($inner))
            | Array::RowSparse(RowSparse($inner))
            | Array::SemiStructured(SemiStructured($inner)) => $sparse,
        }
    };
}

impl Array {
    /// The dense array, if this is one.
    #[inline]
    pub fn as_dense(&self) -> Option<&Dense> {
        if let Self::Dense(dense) = self { Some(dense) } else { None }
    }

    /// The array as a [`Dense`]: itself, or a copy with its zeros filled in.
    ///
    /// # Errors
    /// [`Memory`](crate::ErrorKind::Memory) if that is too large.
    pub fn into_dense(self) -> Result<Dense> {
        either!(self, x => crate::eval::to_dense(&x), Ok(x))
    }

    /// The numbers that it holds, duplicates included.
    #[doc(hidden)]
    #[inline]
    pub fn stored_values(&self) -> &Dense {
        either!(self, x => x.values(), x)
    }

    /// The stored values, for a kernel that keeps their shape and device. If they are changed to
    /// another shape, a later kernel panics; none reads out of bounds.
    #[doc(hidden)]
    pub fn values_mut(&mut self) -> &mut Dense {
        either!(self, x => x.values_mut(), x)
    }

    /// [`close_checks_for`](tenuis_dense::kernel::close_checks_for), with arrays of any format.
    #[doc(hidden)]
    #[inline]
    pub fn close_checks_for(target: Option<&Self>, operands: &[&Self]) -> Result<()> {
        let operands =
            SmallVec::<[_; 2]>::from_iter(operands.iter().copied().map(Self::stored_values));
        tenuis_dense::kernel::close_checks_for(target.map(Self::stored_values), &operands)
    }

    /// The elements, for an operation whose operands keep `held` of them in memory anyway.
    pub(crate) fn elements_beside(&self, held: usize) -> Result<Dense> {
        if self.is_sparse() {
            fallback::permit(&Signature::of(self), held)?;
        }
        self.clone().into_dense()
    }

    #[inline]
    pub(crate) fn to_ref(&self) -> ArrayRef<'_> {
        either!(self, x => ArrayRef::Sparse(x), ArrayRef::Dense(x))
    }

    #[inline]
    pub(crate) fn as_sparse(&self) -> Option<&Sparse> {
        either!(self, _x => Some(_x), None)
    }
}

impl ArrayLike for Array {
    #[inline]
    fn shape(&self) -> &[usize] {
        either!(self, x => &x.shape, x.shape())
    }

    #[inline]
    fn dtype(&self) -> DType {
        either!(self, x => x.values().dtype(), x.dtype())
    }

    #[inline]
    fn device(&self) -> &Device {
        either!(self, x => x.values().device(), x.device())
    }

    fn as_plain(&self) -> Option<&Dense> {
        self.as_dense()
    }

    crate::format_aware_methods!();
}

tenuis_dense::array_methods!(Array, inspect);
crate::sparse_methods!(Array, stored_values);

impl Inspect for Array {
    fn elements(&self) -> Result<Dense> {
        self.elements_beside(0)
    }

    fn to_vec<T: FromElement>(&self) -> Result<Vec<T>> {
        named("to_vec", || self.clone().into_dense()?.to_vec())
    }

    fn allclose(&self, other: &Self, rtol: f64, atol: f64) -> Result<bool> {
        named("allclose", || crate::eval::allclose([self, other], rtol, atol))
    }

    fn flat_nonzero(&self) -> Result<Dense> {
        let ArrayRef::Sparse(sparse) = self.to_ref() else {
            return self.elements()?.flat_nonzero();
        };
        if let Some(positions) = crate::eval::nonzero_positions(sparse)? {
            return Ok(positions);
        }
        let entries = sparse.entries()?.deepen(self.ndim())?;
        entries.filter(&entries.values)?.cells.ravel()?.sort(0)
    }
}

impl From<Dense> for Array {
    #[inline]
    fn from(dense: Dense) -> Self {
        Self::Dense(dense)
    }
}

impl From<Sparse> for Array {
    fn from(sparse: Sparse) -> Self {
        match sparse.format() {
            Format::Coo => Self::Coo(Coo(sparse)),
            Format::Csr => Self::Csr(Csr(sparse)),
            Format::Csc => Self::Csc(Csc(sparse)),
            Format::Bsr(_) => Self::Bsr(Bsr(sparse)),
            Format::Bsc(_) => Self::Bsc(Bsc(sparse)),
            Format::RowSparse => Self::RowSparse(RowSparse(sparse)),
            Format::SemiStructured | Format::SemiStructuredT => {
                Self::SemiStructured(SemiStructured(sparse))
            }
            Format::Dense => unreachable!("a pattern has a sparse format"),
        }
    }
}

/// Arrays are equal if their shapes, dtypes, devices and elements are, whatever their formats.
impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        let differ = || {
            self.device().peek_at_checks()?;
            self.not_equal(other)?.any(..)?.item::<bool>()
        };
        Type::of(self) == Type::of(other) && !differ().unwrap_or(true)
    }
}
