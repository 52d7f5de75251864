//! Reading a bitmap back as positions.

use tenuis_core::kernel::Index;

/// Lists the positions of the set bits, and may write `SPARE` more. Writing that many for each word,
/// wanted or not, saves a mispredicted loop.
#[inline(always)]
pub(super) fn list_bits<'a, I: Index, const SPARE: usize>(
    words: &[u64],
    out: &'a mut [I],
) -> &'a [I] {
    let mut count = 0;
    for (number, &word) in words.iter().enumerate() {
        let (mut rest, mut at) = (word, count);
        count += word.count_ones() as usize;
        loop {
            for slot in &mut out[at..][..SPARE] {
                *slot = I::at(number * 64 + rest.trailing_zeros() as usize);
                rest &= rest.wrapping_sub(1);
            }
            if rest == 0 {
                break;
            }
            at += SPARE;
        }
    }
    &out[..count]
}
