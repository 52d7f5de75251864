//! The arrays that one rank sends another in one round.
//!
//! A payload travels as a *header*, which has each array's dtype and shape and the elements of the
//! small ones, and a *body* for each large one, which goes from array to array without a copy.

use std::collections::VecDeque;

use tenuis_core::Result;
use tenuis_core::backend::element_count;
use tenuis_core::kernel::{Storage, reserve};
use tenuis_sparse::backend::Components;
use tenuis_sparse::prelude::*;

/// Below this many bytes, copying an array costs less than a message of its own.
const SMALL: usize = 32 << 10;

/// Dense arrays, which the receiver takes in the order in which the sender pushed them.
#[derive(Clone, Default)]
pub(crate) struct Payload(VecDeque<Dense>);

impl Payload {
    pub(crate) fn push(&mut self, part: Dense) {
        self.0.push_back(part);
    }

    /// The next part, which is on the host and contiguous if the payload was received.
    pub(crate) fn take(&mut self) -> Dense {
        self.0.pop_front().expect("ranks that agree on a call read what the others write")
    }

    /// Adds an array of any format.
    pub(crate) fn push_array(&mut self, array: &Array) {
        let Components { shape, indptr, indices, values, .. } = Components::of(array);
        self.push(Vec::from_iter(shape.iter().map(|&len| len as i64)).into());
        self.0.extend(indptr.into_iter().chain(indices).chain([values]));
    }

    /// Takes an array that has the format of `like`, and puts it on the same device.
    pub(crate) fn take_array(&mut self, like: &Array) -> Result<Array> {
        let mut parts = Components::of(like);
        parts.shape = self.take().iter::<i64>()?.map(|len| len as usize).collect();
        for part in parts.indptr.iter_mut().chain(&mut parts.indices).chain([&mut parts.values]) {
            *part = self.take();
        }
        parts.assemble()?.to(like.device())
    }

    /// The payload with every part contiguous and on the host.
    pub(crate) fn on_host(self) -> Result<Self> {
        self.0.iter().map(on_host).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn encode(self) -> Result<EncodedPayload> {
        let (parts, mut header) = (self.on_host()?.0, Vec::new());
        for part in &parts {
            let dtype = DType::ALL.iter().take_while(|&&dtype| dtype != part.dtype()).count();
            let words = [dtype, part.ndim()].into_iter().chain(part.shape().iter().copied());
            header.extend(words.flat_map(usize::to_ne_bytes));
            if !is_body(part) {
                reserve(&mut header, bytes_of(part).len())?;
                header.extend_from_slice(bytes_of(part));
            }
        }
        Ok(EncodedPayload { header, parts })
    }
}

impl<const N: usize> From<[Dense; N]> for Payload {
    fn from(parts: [Dense; N]) -> Self {
        Self(parts.into())
    }
}

/// A payload in the form that is sent.
pub(crate) struct EncodedPayload {
    header: Vec<u8>,
    parts: VecDeque<Dense>,
}

impl EncodedPayload {
    /// The payload that a header describes, with its bodies allocated but not yet received.
    pub(crate) fn from_header(header: Vec<u8>) -> Result<Self> {
        let (mut rest, mut parts) = (&header[..], VecDeque::new());
        while !rest.is_empty() {
            let dtype = DType::ALL[take_word(&mut rest)];
            let shape: Vec<_> = (0..take_word(&mut rest)).map(|_| take_word(&mut rest)).collect();
            let mut part = scratch(&shape, dtype)?;
            if !is_body(&part) {
                let (buffer, elements) = (bytes_mut(&mut part)?, rest);
                rest = &elements[buffer.len()..];
                buffer.copy_from_slice(&elements[..buffer.len()]);
            }
            parts.push_back(part);
        }
        Ok(Self { header, parts })
    }

    pub(crate) fn header(&self) -> &[u8] {
        &self.header
    }

    pub(crate) fn has_bodies(&self) -> bool {
        self.parts.iter().any(is_body)
    }

    pub(crate) fn bodies(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().filter(|part| is_body(part)).map(bytes_of)
    }

    /// The buffers to receive the bodies in.
    pub(crate) fn buffers(&mut self) -> Result<Vec<&mut [u8]>> {
        self.parts.iter_mut().filter(|part| is_body(part)).map(bytes_mut).collect()
    }

    pub(crate) fn decode(self) -> Payload {
        Payload(self.parts)
    }
}

fn take_word(rest: &mut &[u8]) -> usize {
    let (word, after) = rest.split_first_chunk().expect("a header is whole");
    *rest = after;
    usize::from_ne_bytes(*word)
}

fn is_body(part: &Dense) -> bool {
    part.layout().size() * part.dtype().size() >= SMALL
}

/// An array as MPI can read it. One on a GPU is copied to the host.
pub(crate) fn on_host(array: &Dense) -> Result<Dense> {
    array.to(&Device::cpu())?.contiguous()
}

/// The bytes of a contiguous array on the host.
pub(crate) fn bytes_of(array: &Dense) -> &[u8] {
    array.flat().as_slice()
}

/// An array on the host whose elements are yet to arrive.
pub(crate) fn scratch(shape: &[usize], dtype: DType) -> Result<Dense> {
    Ok(Dense::from_storage(Storage::scratch(dtype, element_count(shape)?, &Device::cpu())?, shape))
}

/// The bytes of an array on the host, for writing.
pub(crate) fn bytes_mut(array: &mut Dense) -> Result<&mut [u8]> {
    Ok(array.storage_mut()?.as_mut_slice())
}
