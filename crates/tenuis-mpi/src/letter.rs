//! The arrays that one rank sends another in one round.
//!
//! A letter travels as a *head*, which has each array's dtype and shape and the elements of the
//! small ones, and a *body* for each large one, which goes from array to array without a copy.

use std::collections::VecDeque;

use tenuis_core::Result;
use tenuis_core::internal::{Storage, element_count, reserve};
use tenuis_sparse::internal::Components;
use tenuis_sparse::prelude::*;

/// Below this many bytes, copying an array costs less than a message of its own.
const SMALL: usize = 32 << 10;

/// Dense arrays, which the receiver takes in the order in which the sender pushed them.
#[derive(Clone, Default)]
pub(crate) struct Letter(VecDeque<Dense>);

impl Letter {
    pub(crate) fn push(&mut self, part: Dense) {
        self.0.push_back(part);
    }

    /// The next part, which is on the host and contiguous if the letter was received.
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

    /// The letter with every part contiguous and on the host.
    pub(crate) fn on_host(self) -> Result<Self> {
        self.0.iter().map(on_host).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn seal(self) -> Result<Sealed> {
        let (parts, mut head) = (self.on_host()?.0, Vec::new());
        for part in &parts {
            let dtype = DType::ALL.iter().take_while(|&&dtype| dtype != part.dtype()).count();
            let words = [dtype, part.ndim()].into_iter().chain(part.shape().iter().copied());
            head.extend(words.flat_map(usize::to_ne_bytes));
            if !is_body(part) {
                reserve(&mut head, bytes_of(part).len())?;
                head.extend_from_slice(bytes_of(part));
            }
        }
        Ok(Sealed { head, parts })
    }
}

impl<const N: usize> From<[Dense; N]> for Letter {
    fn from(parts: [Dense; N]) -> Self {
        Self(parts.into())
    }
}

/// A letter on its way.
pub(crate) struct Sealed {
    head: Vec<u8>,
    parts: VecDeque<Dense>,
}

impl Sealed {
    /// The letter that a head announces, with room for its bodies.
    pub(crate) fn expect(head: Vec<u8>) -> Result<Self> {
        let (mut rest, mut parts) = (&head[..], VecDeque::new());
        while !rest.is_empty() {
            let dtype = DType::ALL[take_word(&mut rest)];
            let shape: Vec<_> = (0..take_word(&mut rest)).map(|_| take_word(&mut rest)).collect();
            let mut part = scratch(&shape, dtype)?;
            if !is_body(&part) {
                let (room, elements) = (room_in(&mut part)?, rest);
                rest = &elements[room.len()..];
                room.copy_from_slice(&elements[..room.len()]);
            }
            parts.push_back(part);
        }
        Ok(Self { head, parts })
    }

    pub(crate) fn head(&self) -> &[u8] {
        &self.head
    }

    pub(crate) fn has_bodies(&self) -> bool {
        self.parts.iter().any(is_body)
    }

    pub(crate) fn bodies(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().filter(|part| is_body(part)).map(bytes_of)
    }

    /// Where the bodies are to arrive.
    pub(crate) fn rooms(&mut self) -> Result<Vec<&mut [u8]>> {
        self.parts.iter_mut().filter(|part| is_body(part)).map(room_in).collect()
    }

    pub(crate) fn open(self) -> Letter {
        Letter(self.parts)
    }
}

fn take_word(rest: &mut &[u8]) -> usize {
    let (word, after) = rest.split_first_chunk().expect("a head is whole");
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
pub(crate) fn room_in(array: &mut Dense) -> Result<&mut [u8]> {
    Ok(array.storage_mut()?.as_mut_slice())
}
