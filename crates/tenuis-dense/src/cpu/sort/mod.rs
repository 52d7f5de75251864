//! Sorting and searching.
//!
//! Only `i32` and `i64` are ever sorted, by a quicksort in vectors that is not stable. Elements
//! become such keys, and a stable order comes from packing each key with its position.

mod argsort;
#[cfg(target_arch = "x86_64")]
mod lanes;
#[cfg(target_arch = "x86_64")]
mod network;
#[cfg(target_arch = "x86_64")]
mod partition;
#[cfg(target_arch = "x86_64")]
mod quicksort;
mod search;
mod values;

use bytemuck::Pod;
use num_traits::PrimInt;
use tenuis_core::DType;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::{Level, level};
use tenuis_core::kernel::tuning::QUICKSORT_TASK;

pub(super) use argsort::argsort;
pub(super) use search::search_sorted;
pub(crate) use values::sort_values;

/// An element that is sorted as it is. Narrower ones are widened first.
trait Keyed: Pod + Send + Sync {
    type Key: Key;

    /// A number that orders as the element does, with all NaNs last and both zeros equal.
    fn key(self) -> Self::Key;

    /// An element with this key.
    fn from_key(key: Self::Key) -> Self;
}

trait Key: Keyed<Key = Self> + PrimInt + Into<i64> + Default {}

macro_rules! keys {
    ($($float:ty => $key:ty),*) => {$(
        impl Key for $key {}

        impl Keyed for $key {
            type Key = Self;

            #[inline(always)]
            fn key(self) -> Self {
                self
            }

            #[inline(always)]
            fn from_key(key: Self) -> Self {
                key
            }
        }

        impl Keyed for $float {
            type Key = $key;

            #[inline(always)]
            fn key(self) -> $key {
                let magnitude = self.abs().to_bits().cast_signed();
                let key = if self < 0.0 { -magnitude } else { magnitude };
                if self.is_nan() { <$key>::MAX } else { key }
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                Self::from_bits(key.unsigned_abs() | (key & <$key>::MIN).cast_unsigned())
            }
        }
    )*};
}

keys!(f32 => i32, f64 => i64);

/// The [`Keyed`] type that holds all values of a real dtype.
fn keyed_dtype(dtype: DType) -> DType {
    dtype.widened().promote(DType::I32)
}

/// Keys whose final places are among their own.
#[derive(Default)]
struct Piece<'a, K> {
    keys: &'a mut [K],
    /// How many of the least must end up in order. The others follow in any.
    wanted: usize,
    /// After so many more partitions the pivots count as bad, and the standard library takes over.
    cuts_left: u32,
}

/// Moves the `wanted` least keys to the front, in order. There is at least one key.
#[inline]
fn sort<K: Key>(keys: &mut [K], wanted: usize) {
    let (len, cuts_left) = (keys.len(), 2 * keys.len().ilog2());
    if len < 2 * QUICKSORT_TASK {
        return Piece { keys, wanted, cuts_left }.sort();
    }
    if keys.is_sorted() {
        return;
    }
    // No cut can change the result, so their number may follow that of the threads.
    let tasks = (len / QUICKSORT_TASK).min(16 * (parallel::threads() - 1)).max(1);
    let mut pieces = vec![Piece { keys, wanted, cuts_left }];
    for _ in 0..tasks.ilog2() {
        let halves = parallel::map(pieces.into_iter(), Piece::divide);
        pieces = halves.into_iter().flatten().filter(|piece| piece.wanted > 0).collect();
    }
    parallel::for_each(pieces.into_iter(), Piece::sort);
}

impl<K: Key> Piece<'_, K> {
    #[inline]
    fn sort(self) {
        match level() {
            Level::Portable if self.wanted < self.keys.len() => {
                self.keys.select_nth_unstable(self.wanted).0.sort_unstable();
            }
            Level::Portable => self.keys.sort_unstable(),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => quicksort::sort(simd, self),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => quicksort::sort(simd, self),
        }
    }

    /// Two pieces, whose sorting finishes this one.
    fn divide(self) -> [Self; 2] {
        match level() {
            Level::Portable => {
                let half = self.keys.len() / 2;
                self.keys.select_nth_unstable(half);
                self.split_at(half)
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => quicksort::divide(simd, self),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => quicksort::divide(simd, self),
        }
    }

    /// No key before `count` is above one after it.
    #[inline]
    fn split_at(self, count: usize) -> [Self; 2] {
        let ((left, right), cuts_left) =
            (self.keys.split_at_mut(count), self.cuts_left.saturating_sub(1));
        [
            Self { keys: left, wanted: self.wanted.min(count), cuts_left },
            Self { keys: right, wanted: self.wanted.saturating_sub(count), cuts_left },
        ]
    }
}
