//! Indices, read a word at a time. A loop over their digits would mispredict how many there are.

/// The number that the digits at the start of a word spell, and how many they are.
#[inline(always)]
pub(super) fn leading_digits(word: [u8; 8]) -> (u64, usize) {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let values = u64::from_le_bytes(word) ^ (EACH_BYTE * b'0' as u64);
    // A byte's top bit is set if it is above 9. A carry only spoils the bytes after such a one.
    let others = (values | values.wrapping_add(EACH_BYTE * (0x7f - 9))) & (EACH_BYTE * 0x80);
    let len = others.trailing_zeros() / 8;
    // With zeros in front there are eight digits, whose neighbours merge three times.
    let digits = values.unbounded_shl(64 - 8 * len);
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    ((fours * 10_000 + (fours >> 32)) & 0xffff_ffff, len as usize)
}
