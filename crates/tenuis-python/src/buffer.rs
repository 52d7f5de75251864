//! Memory that is shared with NumPy, both ways, by the buffer protocol.

#![expect(unsafe_code, reason = "the protocol is one of raw pointers")]

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{NonNull, null_mut};

use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use pyo3::{ffi, intern};
use tenuis::Shape;
use tenuis::prelude::*;
use tenuis_core::backend::collected;
use tenuis_core::kernel::{Layout, Storage};

use crate::call::raise;
use crate::convert::numpy;
use crate::dtype::native_dtype;

/// The codes of Python's `struct` for native numbers.
const CODES: [(DType, &CStr); 11] = [
    (DType::F32, c"f"),
    (DType::F64, c"d"),
    (DType::I64, if size_of::<std::ffi::c_long>() == 8 { c"l" } else { c"q" }),
    (DType::I32, c"i"),
    (DType::Bool, c"?"),
    (DType::I16, c"h"),
    (DType::I8, c"b"),
    (DType::U8, c"B"),
    (DType::F16, c"e"),
    (DType::C64, c"Zf"),
    (DType::C128, c"Zd"),
];

/// The bytes that a NumPy array spans.
struct Borrowed {
    bytes: NonNull<[u8]>,
    /// It may be dropped on any thread: PyO3 lets go of it once one has the GIL.
    _array: Py<PyAny>,
}

// SAFETY: the bytes are only read, and belong to no thread.
unsafe impl Send for Borrowed {}
// SAFETY: likewise.
unsafe impl Sync for Borrowed {}

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: an array keeps its memory in place while it is referred to, and any bytes are
        // numbers. The slice lasts for one call. As for NumPy's own functions, no other thread may
        // write to the array during that; `value` sees to writes between calls.
        unsafe { self.bytes.as_ref() }
    }
}

/// The elements of an `ndarray`, where they are; `bool`s are copied, since NumPy's may be any byte.
/// There are none if we lack its dtype or byte order, or it is not aligned.
pub(crate) fn borrow(array: &Bound<'_, PyAny>, bits_of: Option<DType>) -> PyResult<Option<Dense>> {
    let py = array.py();
    if !array.is_exact_instance(numpy(py)?.ndarray.bind(py)) {
        return Ok(None);
    }
    let Some(given) = native_dtype(&array.getattr(intern!(py, "dtype"))?)? else { return Ok(None) };
    let dtype = bits_of.filter(|it| it.size() == given.size()).unwrap_or(given);

    // To spell out the format would take NumPy longer than all the rest.
    let mut view = ffi::Py_buffer::new();
    // SAFETY: the pointers are valid, and the view stays here until it is released below.
    if unsafe { ffi::PyObject_GetBuffer(array.as_ptr(), &mut view, ffi::PyBUF_STRIDES) } != 0 {
        drop(PyErr::take(py));
        return Ok(None);
    }
    let (rank, size, first) = (view.ndim as usize, view.itemsize, view.buf.cast::<u8>());
    // SAFETY: that flag makes NumPy give a length and a stride for each axis.
    let axis = |at: usize| unsafe { (*view.shape.add(at) as usize, *view.strides.add(at)) };
    let shape: Shape = (0..rank).map(|at| axis(at).0).collect();
    let steps = collected((0..rank).map(|at| if shape[at] > 1 { axis(at).1 } else { 0 }));
    // SAFETY: it was filled above. The reference to the array keeps the memory from here on.
    unsafe { ffi::PyBuffer_Release(&mut view) };

    if shape.contains(&0) {
        return Dense::zeros(shape, dtype).map(Some).map_err(raise);
    }
    // Every size is a power of two.
    if first.addr() & (dtype.real().size() - 1) != 0 || steps.iter().any(|it| it & (size - 1) != 0)
    {
        return Ok(None);
    }
    let reaches = shape.iter().zip(&steps).map(|(&len, step)| (len as isize - 1) * step);
    let (before, after): (isize, isize) =
        (reaches.clone().map(|it| it.min(0)).sum(), reaches.map(|it| it.max(0)).sum());
    let Some(start) = NonNull::new(first.wrapping_offset(before)) else { return Ok(None) };
    let bytes = NonNull::slice_from_raw_parts(start, (after - before + size) as usize);
    let owner = Borrowed { bytes, _array: array.clone().unbind() };

    let storage = Storage::borrowed(if dtype == DType::Bool { DType::U8 } else { dtype }, owner);
    let strides = collected(steps.iter().map(|step| step >> size.trailing_zeros()));
    let layout = Layout::strided(shape, strides, (-before >> size.trailing_zeros()) as usize);
    // Kernels expect the usual strides of a contiguous array, also on axes of length 1.
    let dense = match (layout.is_contiguous(), storage.len()) {
        (true, _) => Dense::from_storage(storage, layout.shape().clone()),
        (false, len) => Dense::from_storage(storage, len).with_layout(layout),
    };
    if dtype == DType::Bool { dense.cast(dtype).map(Some).map_err(raise) } else { Ok(Some(dense)) }
}

/// A read-only `ndarray` on the elements. It counts as one more array that shares them, so a later
/// write to a tensor copies them first.
pub(crate) fn lend(py: Python<'_>, dense: Dense) -> PyResult<Bound<'_, PyAny>> {
    let start = dense.view().storage.bytes().as_ptr().cast_mut();
    let first = start.wrapping_add(dense.layout().offset().wrapping_mul(dense.dtype().size()));
    Loan::array(py, dense, first, false)
}

/// An `ndarray` that may be written. It takes over the elements if nothing shares them.
pub(crate) fn give(py: Python<'_>, mut dense: Dense) -> PyResult<Bound<'_, PyAny>> {
    let first = dense.storage_mut().map_err(raise)?.as_mut_slice::<u8>().as_mut_ptr();
    Loan::array(py, dense, first, true)
}

/// Says that a fresh DLPack capsule of `int16`, which NumPy made, holds `bfloat16`.
pub(crate) fn mark_as_bfloat16(capsule: &Bound<'_, PyCapsule>) -> PyResult<()> {
    /// The start of DLPack's `DLTensor`.
    #[repr(C)]
    struct Plain {
        data: *mut c_void,
        device: [i32; 2],
        ndim: i32,
        dtype_code: u8,
    }

    /// The start of its `DLManagedTensorVersioned`.
    #[repr(C)]
    struct Versioned {
        version: [u32; 2],
        context_and_deleter: [*mut c_void; 2],
        flags: u64,
        tensor: Plain,
    }

    const BFLOAT: u8 = 4;
    let tensor = match capsule.is_valid_checked(Some(c"dltensor")) {
        true => capsule.pointer_checked(Some(c"dltensor"))?,
        false => {
            let whole = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
            // SAFETY: that name says that it points to a `Versioned`.
            unsafe { whole.byte_add(std::mem::offset_of!(Versioned, tensor)) }
        }
    };
    // SAFETY: it is a `DLTensor`, which by the capsule's name no consumer has taken yet.
    unsafe { (*tensor.cast::<Plain>().as_ptr()).dtype_code = BFLOAT };
    Ok(())
}

/// The owner of the memory of a NumPy array that was made from a tensor.
#[pyclass(frozen, module = "tenuis._native")]
struct Loan {
    /// On the host. Nothing but NumPy looks at its elements through it.
    dense: Dense,
    first: usize,
    is_writable: bool,
    code: &'static CStr,
    shape: Vec<isize>,
    strides: Vec<isize>,
}

impl Loan {
    fn array(
        py: Python<'_>,
        dense: Dense,
        first: *mut u8,
        is_writable: bool,
    ) -> PyResult<Bound<'_, PyAny>> {
        if dense.ndim() > ffi::PyBUF_MAX_NDIM {
            return Err(PyValueError::new_err("a NumPy array has at most 64 axes"));
        }
        // NumPy sees the bits of a `bfloat16`.
        let dtype = if dense.dtype() == DType::BF16 { DType::I16 } else { dense.dtype() };
        let loan = Self {
            first: first.expose_provenance(),
            is_writable,
            code: CODES.iter().find(|known| known.0 == dtype).expect("it has a code").1,
            shape: dense.shape().iter().map(|&len| len as isize).collect(),
            strides: dense
                .strides()
                .iter()
                .map(|it| it.wrapping_mul(dtype.size() as isize))
                .collect(),
            dense,
        };
        numpy(py)?.asarray.bind(py).call1((loan,))
    }
}

#[pymethods]
impl Loan {
    unsafe fn __getbuffer__(
        slf: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let (loan, asks) = (slf.get(), |flag| flags & flag == flag);
        let orders = ffi::PyBUF_C_CONTIGUOUS | ffi::PyBUF_F_CONTIGUOUS | ffi::PyBUF_ANY_CONTIGUOUS;
        if !asks(ffi::PyBUF_RECORDS_RO) || flags & orders & !ffi::PyBUF_STRIDES != 0 {
            return Err(PyBufferError::new_err("a tensor's memory has strides and a format"));
        }
        if asks(ffi::PyBUF_WRITABLE) && !loan.is_writable {
            return Err(PyBufferError::new_err("a tensor's memory is read-only; copy the array"));
        }
        let size = loan.dense.dtype().size();
        let filled = ffi::Py_buffer {
            buf: std::ptr::with_exposed_provenance_mut(loan.first),
            len: loan.dense.layout().size().saturating_mul(size).min(isize::MAX as usize) as isize,
            itemsize: size as isize,
            readonly: c_int::from(!loan.is_writable),
            ndim: loan.shape.len() as c_int,
            format: loan.code.as_ptr().cast_mut(),
            shape: loan.shape.as_ptr().cast_mut(),
            strides: loan.strides.as_ptr().cast_mut(),
            suboffsets: null_mut(),
            internal: null_mut(),
            obj: slf.clone().into_ptr(),
        };
        // SAFETY: Python gives a view to fill. All that it points to is the loan's, which never
        // changes, and which the view keeps alive.
        unsafe { view.write(filled) };
        Ok(())
    }
}
