//! The forms in which ids are given.

use tenuis_autograd::prelude::*;
use tenuis_core::kernel::try_collect;

/// Ids for a table that grows: a `&Tensor` or `&Dense` of integers, or Rust integers in an array,
/// slice or `Vec`. A `u64` is the `i64` with the same bits.
pub trait Ids {
    #[doc(hidden)]
    fn into_tensor(self, _: Sealed) -> Result<Tensor>;
}

/// Users cannot name this, so they cannot implement [`Ids`].
#[derive(Debug)]
pub struct Sealed;

impl Ids for &Tensor {
    fn into_tensor(self, _: Sealed) -> Result<Tensor> {
        Ok(self.clone())
    }
}

impl Ids for &Dense {
    fn into_tensor(self, _: Sealed) -> Result<Tensor> {
        Ok(self.clone().into())
    }
}

macro_rules! listed_ids {
    ($($id:ty),*) => {$(
        listed_ids!(@ $id, [] &[$id], [] Vec<$id>, [] &Vec<$id>);
        listed_ids!(@ $id, [const N: usize] [$id; N], [const N: usize] &[$id; N]);
    )*};
    (@ $id:ty, $([$($generics:tt)*] $list:ty),*) => {$(
        impl<$($generics)*> Ids for $list {
            fn into_tensor(self, _: Sealed) -> Result<Tensor> {
                try_collect(self.iter().map(|&id| Ok(id as i64))).map(Tensor::from)
            }
        }
    )*};
}

listed_ids!(i32, u32, i64, u64, usize);
