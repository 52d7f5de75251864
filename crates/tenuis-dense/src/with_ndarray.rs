//! Conversions to and from `ndarray`, which share the elements wherever both can.

use bytemuck::checked;
use ndarray::{Array, ArrayView, ArrayViewMut, Dimension, IxDyn, ShapeBuilder};
use tenuis_core::backend::Tuple;
use tenuis_core::kernel::{Layout, Storage, Strides};
use tenuis_core::{Element, Error, Result, error};

use crate::prelude::*;

/// Takes over the buffer, whatever the strides. Nothing is copied.
impl<T: Element, D: Dimension> From<Array<T, D>> for Dense {
    fn from(array: Array<T, D>) -> Self {
        let (shape, strides) = (array.shape().to_vec(), Strides::from_slice(array.strides()));
        match array.into_raw_vec_and_offset() {
            (buffer, Some(first)) => {
                Self::from(buffer).with_layout(Layout::strided(shape.into(), strides, first))
            }
            (_, None) => Self::from_storage(Storage::from_vec(Vec::<T>::new()), shape),
        }
    }
}

impl Dense {
    /// A copy of the elements of an `ndarray` view.
    ///
    /// # Errors
    /// [`Memory`](crate::ErrorKind::Memory) if there is no room for the copy.
    pub fn from_ndarray<T: Element, D: Dimension>(view: ArrayView<'_, T, D>) -> Result<Self> {
        let mut storage = Storage::scratch(T::DTYPE, view.len(), &Device::cpu())?;
        let copy = ArrayViewMut::from_shape(view.raw_dim(), storage.as_mut_slice::<T>());
        copy.expect("the storage has the view's size").assign(&view);
        Ok(Self::from_storage(storage, view.shape().to_vec()))
    }
}

/// Copies the elements. It panics where [`Dense::from_ndarray`] gives an error.
impl<T: Element, D: Dimension> From<ArrayView<'_, T, D>> for Dense {
    #[track_caller]
    fn from(view: ArrayView<'_, T, D>) -> Self {
        match Self::from_ndarray(view) {
            Ok(copy) => copy,
            Err(error) => panic!("{error}"),
        }
    }
}

/// Borrows the elements, whatever the strides. It fails if `T` is not the dtype, `D` is not the
/// rank, or the array is not on the CPU.
impl<'a, T: Element, D: Dimension> TryFrom<&'a Dense> for ArrayView<'a, T, D> {
    type Error = Error;

    fn try_from(array: &'a Dense) -> Result<Self> {
        array.ensure_host::<T>("ndarray view")?;
        let (shape, strides) = (array.shape(), array.strides());
        let view = if array.layout().size() == 0 {
            ArrayView::from_shape(shape, &[])
        } else {
            let reaches =
                || shape.iter().zip(strides).map(|(&len, stride)| (len as isize - 1) * stride);
            let offset = array.layout().offset() as isize;
            let first = (offset + reaches().map(|reach| reach.min(0)).sum::<isize>()) as usize;
            let last = (offset + reaches().map(|reach| reach.max(0)).sum::<isize>()) as usize;
            let bytes =
                &array.view().storage.bytes()[first * size_of::<T>()..(last + 1) * size_of::<T>()];
            // `ndarray` takes a negative stride in its two's complement.
            let strides: Vec<_> = strides.iter().map(|stride| stride.cast_unsigned()).collect();
            ArrayView::from_shape(IxDyn(shape).strides(IxDyn(&strides)), checked::cast_slice(bytes))
        };
        view.and_then(ArrayView::into_dimensionality).map_err(|_| {
            let rank = D::NDIM.unwrap_or(shape.len());
            error!(Shape, "ndarray view: shape {} does not have {rank} axes", Tuple(shape))
        })
    }
}
