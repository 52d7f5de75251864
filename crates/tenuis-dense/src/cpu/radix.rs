//! A stable sort by integer keys, in time proportional to the number of items.

use tenuis_core::kernel::tuning::RADIX_DIGIT_BITS;

use std::ops::AddAssign;

/// Sorts `items` by the low `bits` of their keys, with `spare`, as long, for workspace. Returns
/// whichever of the two ends up holding the result.
pub fn radix_sort<'a, T: Copy>(
    mut items: &'a mut [T],
    mut spare: &'a mut [T],
    bits: u32,
    key: impl Fn(T) -> u64,
) -> &'a mut [T] {
    // Clearing and summing the counts should not cost more than moving the items.
    let most_bits = items.len().max(16).ilog2().min(RADIX_DIGIT_BITS);
    let passes = bits.div_ceil(most_bits);
    let digit_bits = bits.div_ceil(passes.max(1));
    let mut starts = vec![0_usize; 1 << digit_bits];
    let mask = starts.len() - 1;
    for shift in (0..passes).map(|pass| pass * digit_bits) {
        let digit = |item: T| (key(item) >> shift) as usize & mask;
        starts.fill(0);
        for &item in &*items {
            starts[digit(item)] += 1;
        }
        counts_to_starts(&mut starts);
        for &item in &*items {
            let next = &mut starts[digit(item)];
            spare[*next] = item;
            *next += 1;
        }
        std::mem::swap(&mut items, &mut spare);
    }
    items
}

/// Replaces each count by the sum of those before it.
pub fn counts_to_starts<T: Copy + Default + AddAssign>(counts: &mut [T]) {
    let mut total = T::default();
    for count in counts {
        total += std::mem::replace(count, total);
    }
}
