//! The one error type.

use std::collections::TryReserveError;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

/// The result of a tenuis operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes that do not fit each other or the operation.
    Shape,
    /// An axis that the array does not have, or one given twice.
    Axis,
    /// A position outside its axis.
    Index,
    /// A dtype that the operation does not take.
    DType,
    /// An argument or element outside the operation's domain.
    Value,
    /// A reduction without an identity, such as `max`, over no elements.
    Empty,
    /// A broken invariant of a sparse format, or a format that is not allowed here.
    Format,
    /// A size that overflows or cannot be allocated.
    Memory,
    /// A device that is missing, has failed, or differs between operands.
    Device,
    /// A gradient that cannot be computed or applied.
    Gradient,
    /// A file that cannot be opened, read or written.
    Io,
    /// A file whose contents are malformed.
    Parse,
    /// A valid request that tenuis cannot serve.
    Unsupported,
}

/// A failure, whose message names the operation, its operands and the way out.
///
/// A failure of the system is kept as the [`source`](std::error::Error::source):
///
/// ```
/// use std::error::Error as _;
/// use std::io;
///
/// let error = tenuis_core::Error::from(io::Error::from(io::ErrorKind::NotFound));
/// let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
/// assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::NotFound));
/// ```
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Makes an error, for instance in a custom operation.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, message: message.to_string(), source: None }))
    }

    /// Makes an error that has the message of `source`, and keeps it as its source.
    #[cold]
    pub fn caused_by(
        kind: ErrorKind,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        let message = source.to_string();
        Self(Box::new(Details { kind, message, source: Some(Box::new(source)) }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Puts what was being done, such as an operation or a file name, before the message.
    #[cold]
    #[must_use]
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    /// Puts `name` in place of the operation that the message starts with, as in `"add: …"`.
    #[cold]
    pub(crate) fn renamed(mut self, name: &str) -> Self {
        let message = &self.0.message;
        let rest = message.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        if message.strip_suffix(rest) != Some(name) {
            self.0.message = format!("{name}: {}", rest.strip_prefix(": ").unwrap_or(message));
        }
        self
    }
}

// `main` prints a returned error with `Debug`, so that form is for people too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} [{:?}]", self.kind())
    }
}

// An error never changes behind a shared reference, whatever its source is.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl From<TryReserveError> for Error {
    fn from(error: TryReserveError) -> Self {
        Self::caused_by(ErrorKind::Memory, error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::caused_by(ErrorKind::Io, error)
    }
}

/// Makes an [`Error`] of the named kind from a format string.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`Error`] of the named kind.
#[doc(hidden)]
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`Error`] of the named kind unless the condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($error)+);
        }
    };
}
