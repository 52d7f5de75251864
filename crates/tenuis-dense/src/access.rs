//! Typed access to the elements of a [`Dense`] on the host.

use bytemuck::{cast_slice_mut, checked};
use tenuis_core::backend::Tuple;
use tenuis_core::device::Input;
use tenuis_core::kernel::tuning::CLOSURE_COST;
use tenuis_core::kernel::{Layout, Storage};
use tenuis_core::{Device, Element, Result, ensure};

use crate::Dense;
use crate::cpu::map::{Loop, traverse};

impl Dense {
    /// The elements in row-major order, without a copy.
    ///
    /// # Errors
    /// If `T` is not the dtype, or the array is not contiguous or not on the CPU.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.ensure_host::<T>("as_slice")?;
        ensure!(
            self.is_contiguous(),
            Shape,
            "as_slice: this view has strides {:?}; call `contiguous` first, or use `iter`",
            self.strides()
        );
        Ok(self.flat().as_slice())
    }

    /// The elements in row-major order, for writing. A shared or strided array is copied first.
    ///
    /// # Errors
    /// If `T` is not the dtype, or the array is not on the CPU.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.ensure_host::<T>("as_mut_slice")?;
        Ok(self.storage_mut()?.as_mut_slice())
    }

    /// The elements in row-major order, whatever the strides.
    ///
    /// # Errors
    /// If `T` is not the dtype, or the array is not on the CPU.
    pub fn iter<T: Element>(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = T> + DoubleEndedIterator + Clone> {
        self.ensure_host::<T>("iter")?;
        let (bytes, layout) = (self.view().storage.bytes(), self.layout());
        let contiguous = layout.is_contiguous();
        Ok((0..layout.size()).map(move |position| {
            let at =
                if contiguous { layout.offset() + position } else { layout.offset_of(position) };
            *checked::from_bytes(&bytes[at * size_of::<T>()..][..size_of::<T>()])
        }))
    }

    /// Overwrites one element. A shared array is copied first.
    ///
    /// # Errors
    /// If `T` is not the dtype, the position is out of range, or the array is not on the CPU.
    pub fn set<T: Element>(&mut self, position: impl AsRef<[usize]>, value: T) -> Result<()> {
        self.ensure_host::<T>("set")?;
        let (position, shape) = (position.as_ref(), self.shape());
        ensure_inside("set", position, shape)?;
        let position = position.iter().zip(shape).fold(0, |flat, (at, len)| flat * len + at);
        let (storage, layout) = self.view_mut()?;
        storage.as_mut_slice()[layout.offset_of(position)] = value.into_raw();
        Ok(())
    }

    /// Applies a closure to each element, on several threads if the array is large.
    ///
    /// ```
    /// # use tenuis_dense::prelude::*;
    /// let odd = Dense::new([1, 2, 3])?.map(|n: i32| n % 2 == 1)?;
    /// assert_eq!(odd.as_slice::<bool>()?, [true, false, true]);
    /// # Ok::<(), tenuis_dense::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `T` is not the dtype, or the array is not on the CPU.
    pub fn map<T: Element, U: Element>(&self, function: impl Fn(T) -> U + Sync) -> Result<Self> {
        self.ensure_host::<T>("map")?;
        let kernel = |inputs: &[&[u8]], out: &mut [u8]| {
            for (out, &x) in cast_slice_mut(out).iter_mut().zip(checked::cast_slice(inputs[0])) {
                *out = function(x).into_raw();
            }
        };
        let (reads, writes) = (&[T::DTYPE], U::DTYPE);
        self.run_loop(&Loop { kernel: &kernel, in_place: None, reads, writes, cost: CLOSURE_COST })
    }

    /// The element at a position inside a host array of that type.
    #[inline]
    pub(crate) fn element_at<T: Element>(&self, position: &[usize]) -> T {
        let steps = position.iter().zip(self.strides()).map(|(&at, stride)| at as isize * stride);
        let at = self.layout().offset().wrapping_add_signed(steps.sum());
        *checked::from_bytes(&self.view().storage.bytes()[at * size_of::<T>()..][..size_of::<T>()])
    }

    fn run_loop(&self, function: &Loop) -> Result<Self> {
        let layout = Layout::contiguous(self.shape().into());
        let mut out = Storage::scratch(function.writes, layout.size(), &Device::cpu())?;
        traverse(function, &[Input::Array(self.view())], &mut out, &layout);
        Ok(Self::from_storage(out, self.shape()))
    }

    pub(crate) fn ensure_host<T: Element>(&self, op: &str) -> Result<()> {
        let (dtype, device) = (self.dtype(), self.device());
        ensure!(
            dtype == T::DTYPE,
            DType,
            "{op}: the array is {dtype}, not {}; `cast` it",
            T::DTYPE
        );
        ensure!(device.is_cpu(), Device, "{op}: the array is on {device}; move it with `to`");
        Ok(())
    }
}

pub(crate) fn ensure_inside(op: &str, position: &[usize], shape: &[usize]) -> Result<()> {
    let inside =
        position.len() == shape.len() && position.iter().zip(shape).all(|(at, len)| at < len);
    ensure!(inside, Index, "{op}: shape {} has no element {}", Tuple(shape), Tuple(position));
    Ok(())
}
