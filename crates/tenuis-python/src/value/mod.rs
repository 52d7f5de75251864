//! What a Python tensor holds: an array type that is a [`Tensor`] or a [`Symbol`].
//!
//! A tensor's numbers may be *borrowed* from an array that Python can change between two calls.
//! That is harmless only while nothing outlasts the call that reads them. So they are copied before
//! they are saved for a backward pass, become a constant of a graph, are checked as indices, or are
//! handed to other code as a `Tensor`. Nor does a sparse array keep what it worked out from them.

mod backend;
mod control;
mod snapshot;
mod watch;

use std::borrow::Cow;
use std::cell::Cell;

use tenuis::prelude::*;
use tenuis_core::bail;
pub(crate) use watch::watched;

use crate::call::PAUSES;

/// It has every method of [`Ops`]. An operation is traced if one of its operands is.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a box would cost every operation an allocation")]
pub(crate) enum Value {
    Eager(Tensor),
    Traced(Symbol),
}

/// What becomes of a parameter that traced code uses, and that is no input of its graph.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Parameters {
    Frozen,
    Refused,
}

thread_local! {
    static TRACE: Cell<Option<Parameters>> = const { Cell::new(None) };
}

#[inline]
pub(crate) fn is_tracing() -> bool {
    TRACE.get().is_some()
}

/// Runs model code for a graph. Its draws, loops and branches are traced whatever their operands.
/// The graph may serve later calls, so only the code's own `no_grad` blocks count.
pub(crate) fn tracing<T>(parameters: Parameters, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Parameters>, usize);

    impl Drop for Restore {
        fn drop(&mut self) {
            TRACE.set(self.0);
            PAUSES.set(self.1);
        }
    }

    let _restore = Restore(TRACE.replace(Some(parameters)), PAUSES.replace(0));
    work()
}

impl Value {
    /// The tensor, to be kept or changed.
    pub(crate) fn tensor(&self) -> Result<Tensor> {
        self.clone().owned()?.into_eager()
    }

    /// The tensor, to be read during this call alone, and not recorded.
    pub(crate) fn peek(&self) -> Result<Cow<'_, Tensor>> {
        let tensor = self.eager()?;
        if !(tensor.is_sparse() && self.is_borrowed()) {
            return Ok(Cow::Borrowed(tensor));
        }
        watch::ensure_unmoved(tensor.as_array().stored_values())?;
        // Asking for the values to write them forgets what was worked out from them.
        let mut array = tensor.as_array().clone();
        array.values_mut();
        Ok(Cow::Owned(array.into()))
    }

    /// The tensor, to be changed in place.
    pub(crate) fn tensor_mut(&mut self) -> Result<&mut Tensor> {
        if self.is_borrowed() {
            *self = self.copied()?;
        }
        match self {
            Self::Eager(tensor) => Ok(tensor),
            Self::Traced(symbol) => has_no_elements(symbol),
        }
    }

    /// The symbol, which for a tensor is a constant.
    pub(crate) fn symbol(&self) -> Result<Symbol> {
        match self {
            Self::Eager(it) if it.requires_grad() && TRACE.get() == Some(Parameters::Refused) => {
                bail!(
                    Gradient,
                    "a compiled function uses a parameter that it makes, or that could not be \
                     found beforehand; pass it as an argument"
                )
            }
            Self::Eager(_) => self.tensor().map(Symbol::from),
            Self::Traced(symbol) => Ok(symbol.clone()),
        }
    }

    /// The same value, which Python cannot change.
    #[inline]
    pub(crate) fn owned(self) -> Result<Self> {
        if self.is_borrowed() { self.copied() } else { Ok(self) }
    }

    #[inline]
    pub(crate) fn is_traced(&self) -> bool {
        matches!(self, Self::Traced(_))
    }

    /// Whether its numbers are Python's. Then it has no record, since recording copies them.
    #[inline]
    pub(crate) fn is_borrowed(&self) -> bool {
        matches!(self, Self::Eager(tensor) if is_borrowed(tensor))
    }

    /// A constant with a copy of the numbers. A pattern never changes, so it stays shared.
    pub(crate) fn copied(&self) -> Result<Self> {
        let mut array = self.peek()?.as_array().clone();
        let values = array.values_mut();
        *values = values.copied(values.dtype())?;
        Ok(array.into())
    }

    #[inline]
    fn eager(&self) -> Result<&Tensor> {
        match self {
            Self::Eager(tensor) => Ok(tensor),
            Self::Traced(symbol) => has_no_elements(symbol),
        }
    }

    fn into_eager(self) -> Result<Tensor> {
        match self {
            Self::Eager(tensor) => Ok(tensor),
            Self::Traced(symbol) => has_no_elements(&symbol),
        }
    }
}

#[inline]
fn is_borrowed(tensor: &Tensor) -> bool {
    tensor.as_array().stored_values().view().storage.is_borrowed()
}

#[cold]
fn has_no_elements<T>(symbol: &Symbol) -> Result<T> {
    bail!(
        DType,
        "{symbol} is traced, so its elements are not known yet; branch on it with `cond`, loop \
         with `while_loop`, or return it"
    )
}

impl From<Tensor> for Value {
    #[inline]
    fn from(tensor: Tensor) -> Self {
        Self::Eager(tensor)
    }
}

impl From<Symbol> for Value {
    fn from(symbol: Symbol) -> Self {
        Self::Traced(symbol)
    }
}

impl From<Array> for Value {
    #[inline]
    fn from(array: Array) -> Self {
        Self::Eager(array.into())
    }
}

impl From<Dense> for Value {
    #[inline]
    fn from(dense: Dense) -> Self {
        Self::Eager(dense.into())
    }
}
