//! Uniform integers, by Lemire's "Fast random integer generation in an interval".
//!
//! The high half of `word × span` is the result. It is rejected if the low half is among the
//! `2ⁿ mod span` values that would make some results more common than others.

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::kernel::simd::{Isa, vectorize};

use super::method::{Batch, Kernel, Method, Parameters, Words, attempt_all};

macro_rules! method {
    ($name:ident: $signed:ty, $word:ty, $product:ty, $next:ident) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name {
            low: $signed,
            /// 0 stands for 2ⁿ.
            span: $word,
            surplus: $word,
        }

        impl Method for $name {
            type Value = $signed;
            const PARAMETERS: usize = 2;
            const WORDS: usize = size_of::<$word>() / size_of::<u32>();

            #[inline(always)]
            fn new(_: Isa, parameters: &[$signed]) -> Self {
                let (low, span) =
                    (parameters[0], parameters[1].wrapping_sub(parameters[0]) as $word);
                let surplus = span.wrapping_neg().checked_rem(span).unwrap_or(0);
                Self { low, span, surplus }
            }

            #[inline(always)]
            fn attempt(self, _: Isa, words: &mut Words<'_>) -> ($signed, bool) {
                let word = words.$next();
                let product = <$product>::from(word) * <$product>::from(self.span);
                let offset =
                    if self.span == 0 { word } else { (product >> <$word>::BITS) as $word };
                (self.low.wrapping_add_unsigned(offset), product as $word >= self.surplus)
            }
        }
    };
}

method!(Narrow: i32, u32, u64, next_u32);
method!(Wide: i64, u64, u128, next_u64);

/// The kernel of [`Narrow`], which is quicker for a batch with one pair of bounds.
pub(super) fn narrow_kernel() -> Kernel<i32> {
    let run = |mut batch: Batch<'_, i32>| match batch.parameters {
        Parameters::Shared(bounds) if bounds[0] != bounds[1] => attempt_in_pairs(bounds, batch),
        _ => attempt_all::<Narrow>(&mut batch),
    };
    Kernel { run, ..Kernel::of::<Narrow>() }
}

/// Vectors multiply the low halves of 64-bit lanes. Taking the words two to a lane spares widening
/// them and packing the products again, which costs more than multiplying.
fn attempt_in_pairs(bounds: &[i32], batch: Batch<'_, i32>) -> bool {
    const LOW_HALF: u64 = u32::MAX as u64;
    let len = batch.len.next_multiple_of(2);
    let (words, values) = (&batch.planes[0].0[..len], &mut batch.values[..len]);
    vectorize(
        #[inline(always)]
        move |isa| {
            let Narrow { low, span, surplus } = Narrow::new(isa, bounds);
            let pairs = cast_slice::<u32, u64>(words);
            for (offsets, &pair) in cast_slice_mut::<i32, u64>(values).iter_mut().zip(pairs) {
                let [first, second] = [pair & LOW_HALF, pair >> 32].map(|x| x * u64::from(span));
                *offsets = first >> 32 | second & !LOW_HALF;
            }
            let mut least = u32::MAX;
            for (value, word) in values.iter_mut().zip(words) {
                (*value, least) = (value.wrapping_add(low), least.min(word.wrapping_mul(span)));
            }
            if least < surplus {
                for (rejected, word) in batch.rejected.iter_mut().zip(words) {
                    *rejected = word.wrapping_mul(span) < surplus;
                }
            }
            least < surplus
        },
    )
}
