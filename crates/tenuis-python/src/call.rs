//! What surrounds every call into the library: the GIL, `no_grad`, errors, panics and warnings.

use std::any::Any;
use std::cell::Cell;
use std::error::Error as _;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyOSError, PyRuntimeError, PyRuntimeWarning, PyTypeError,
    PyValueError,
};
use pyo3::prelude::*;
use tenuis::prelude::*;
use tenuis::{Error, ErrorKind};
use tenuis_core::kernel::Layout;

use crate::advice::in_python;
use crate::fork::between_forks;
use crate::tensor::PyTensor;
use crate::value::Value;

pyo3::import_exception!(numpy.exceptions, AxisError);

/// Elementwise work on so many elements is soon done, even if they are broadcast against as many.
const SMALL: usize = 1024;

thread_local! {
    /// How many `with no_grad():` blocks this thread is in.
    pub(crate) static PAUSES: Cell<usize> = const { Cell::new(0) };
}

/// Calls the library, and lets other threads run Python meanwhile.
pub(crate) fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    run_if_small(py, false, work)
}

/// [`run`], but small work keeps the GIL: to get it back from a busy thread takes milliseconds.
#[inline]
pub(crate) fn run_if_small<T: Send>(
    py: Python<'_>,
    is_small: bool,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    if is_small && PAUSES.get() == 0 {
        let result = catch_unwind(AssertUnwindSafe(work));
        WARNINGS.issue_any(py)?;
        return result.map_err(bug)?.map_err(raise);
    }
    let (mut work, mut result) = (Some(work), None);
    enter(py, is_small, &mut || result = work.take().map(|work| work()))?;
    result.expect("the work has run").map_err(raise)
}

#[inline]
pub(crate) fn is_small(value: &Value) -> bool {
    value.shape().iter().fold(1, |size: usize, &len| size.saturating_mul(len)) <= SMALL
}

/// The part of a call that need not be compiled for each.
fn enter(py: Python<'_>, keeps_gil: bool, work: &mut (dyn FnMut() + Send)) -> PyResult<()> {
    let is_paused = PAUSES.get() > 0;
    let guarded =
        || catch_unwind(AssertUnwindSafe(|| if is_paused { no_grad(work) } else { work() }));
    let outcome = if keeps_gil { guarded() } else { py.detach(|| between_forks(guarded)) };
    outcome.map_err(bug)?;
    WARNINGS.issue_any(py)
}

/// The array of a small dense tensor that nothing records. It can go to [`run_plain`].
#[inline]
pub(crate) fn plain(value: &Value) -> Option<&Dense> {
    value.as_plain().filter(|dense| dense.layout().size() <= SMALL && dense.device().is_cpu())
}

/// The short way for the commonest calls, on [`plain`] arrays. The layers above `Dense` would take
/// as long as the work. A result shares what its operand borrows only if it `is_view`.
#[inline(always)]
pub(crate) fn run_plain(
    py: Python<'_>,
    is_view: bool,
    work: impl FnOnce() -> Result<Dense>,
) -> PyResult<Bound<'_, PyTensor>> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(dense)) if is_view || !dense.view().storage.is_borrowed() => {
            Bound::new(py, PyTensor(dense.into()))
        }
        Ok(result) => Value::from(result.map_err(raise)?).into_pyobject(py),
        Err(panic) => Err(bug(panic)),
    }
}

/// A view of a dense array that nothing records, if `layout` gives one.
#[inline(always)]
pub(crate) fn plain_view<'py>(
    py: Python<'py>,
    value: &Value,
    layout: impl FnOnce(&Layout) -> Option<Layout>,
) -> Option<PyResult<Bound<'py, PyTensor>>> {
    let dense = value.as_plain()?;
    Some(Bound::new(py, PyTensor(dense.with_layout(layout(dense.layout())?).into())))
}

#[cold]
fn bug(panic: Box<dyn Any + Send>) -> PyErr {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref().copied()).unwrap_or("a panic");
    PyRuntimeError::new_err(format!("a bug in tenuis, which you may want to report: {text}"))
}

/// The exception for an error. One that came from Python, by way of [`carry`], is raised again.
#[cold]
pub(crate) fn raise(error: Error) -> PyErr {
    let (message, source) = (in_python(&error.to_string()), error.source());
    if let Some(original) = source.and_then(|source| source.downcast_ref::<PyErr>()) {
        return Python::attach(|py| original.clone_ref(py));
    }
    match error.kind() {
        ErrorKind::Axis => AxisError::new_err(message),
        ErrorKind::Index => PyIndexError::new_err(message),
        ErrorKind::DType => PyTypeError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        // Given the system's number, Python picks the subclass, such as `FileNotFoundError`.
        ErrorKind::Io => {
            match source.and_then(|it| it.downcast_ref::<std::io::Error>()?.raw_os_error()) {
                Some(number) if cfg!(unix) => PyOSError::new_err((number, message)),
                _ => PyOSError::new_err(message),
            }
        }
        _ => PyValueError::new_err(message),
    }
}

/// An exception of a Python callback, as an error that the library passes on.
pub(crate) fn carry(exception: PyErr) -> Error {
    Error::caused_by(ErrorKind::Value, exception)
}

/// The library's warnings, until the call has the GIL again and can raise.
struct Warnings {
    has_any: AtomicBool,
    messages: Mutex<Vec<String>>,
}

static WARNINGS: Warnings =
    Warnings { has_any: AtomicBool::new(false), messages: Mutex::new(Vec::new()) };

/// Makes what the library logs a `RuntimeWarning` of the call.
pub(crate) fn catch_warnings() {
    if log::set_logger(&WARNINGS).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
}

impl Warnings {
    #[inline]
    fn issue_any(&self, py: Python<'_>) -> PyResult<()> {
        if self.has_any.load(Relaxed) { self.issue(py) } else { Ok(()) }
    }

    #[cold]
    fn issue(&self, py: Python<'_>) -> PyResult<()> {
        self.has_any.store(false, Relaxed);
        let messages =
            std::mem::take(&mut *self.messages.lock().unwrap_or_else(PoisonError::into_inner));
        messages.into_iter().try_for_each(|message| {
            let message = CString::new(message.replace('\0', "\\0"))?;
            PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &message, 1)
        })
    }
}

impl log::Log for Warnings {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("tenuis")
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            let message = in_python(&record.args().to_string());
            self.messages.lock().unwrap_or_else(PoisonError::into_inner).push(message);
            self.has_any.store(true, Relaxed);
        }
    }

    fn flush(&self) {}
}
