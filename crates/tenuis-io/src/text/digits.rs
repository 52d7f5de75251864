//! Short numbers, read a word at a time. A loop over their digits would mispredict how many there
//! are.

/// The powers of ten that `f64` holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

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

/// The value and the length of a number like `-2.5413442E-1` at the start of `text`, with up to 7
/// digits before the point and 8 after. Any more digits are left unread.
///
/// The digits and the power of ten are then both exact in `f64`, so one operation rounds correctly.
#[inline(always)]
pub(super) fn short_decimal(text: &[u8]) -> Option<(f64, usize)> {
    let text: &[u8; 32] = text.first_chunk()?;
    let digits_at = |at: usize| text[at..].first_chunk().map(|&word| leading_digits(word));
    let is_negative = text[0] == b'-';
    let (mut digits, len @ 1..8) = digits_at(is_negative.into())? else { return None };
    let (mut at, mut exponent) = (usize::from(is_negative) + len, 0);
    if text[at] == b'.' {
        let (fraction, len) = digits_at(at + 1)?;
        digits = digits * POWERS[len] as u64 + fraction;
        (at, exponent) = (at + 1 + len, -(len as i64));
    }
    if text[at].eq_ignore_ascii_case(&b'e') {
        let sign = text[at + 1];
        at += 1 + usize::from(matches!(sign, b'+' | b'-'));
        let (power, len @ 1..8) = digits_at(at)? else { return None };
        exponent += if sign == b'-' { -(power as i64) } else { power as i64 };
        at += len;
    }
    let (digits, power) = (digits as i64 as f64, POWERS.get(exponent.unsigned_abs() as usize)?);
    let magnitude = if exponent < 0 { digits / power } else { digits * power };
    Some((f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63), at))
}
