//! Host workspace for kernels.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::storage::Storage;
use crate::{DType, Device, Result, error};

/// Makes room for `more` items, or fails with an error where growing a `Vec` would abort.
#[inline]
pub fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    list.try_reserve(more).map_err(|_| {
        let bytes = list.len().saturating_add(more).saturating_mul(size_of::<T>());
        error!(Memory, "cannot allocate {bytes} bytes")
    })
}

/// Collects the items up to the first error. Memory that cannot be had is one too.
pub fn try_collect<T>(items: impl ExactSizeIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut list = Vec::new();
    reserve(&mut list, items.len())?;
    for item in items {
        list.push(item?);
    }
    Ok(list)
}

/// A slice from the pool. Unlike a `Vec` it costs no page faults, and fails with an error.
#[derive(Debug)]
pub struct Buffer<T> {
    bytes: Storage,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// `len` arbitrary values.
    pub fn scratch(len: usize) -> Result<Self> {
        let bytes = Storage::scratch(DType::U8, Self::bytes_for(len), &Device::cpu())?;
        Ok(Self { bytes, element: PhantomData })
    }

    /// `len` zeros.
    pub fn zeros(len: usize) -> Result<Self> {
        Ok(Self { bytes: Storage::zeros(DType::U8, Self::bytes_for(len))?, element: PhantomData })
    }

    fn bytes_for(len: usize) -> usize {
        len.saturating_mul(size_of::<T>())
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes.bytes())
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.bytes.as_mut_slice()
    }
}
