//! The floats that most files have, read with hardly a branch that depends on their digits.
//!
//! Up to 19 digits are gathered a word at a time, and multiplied by the first 63 bits of their
//! power of ten. That puts the value between two integers that differ by 2. If both round to the
//! same float, so does the value. Any other case is left to `fast_float2`.

use fast_float2::FastFloat;
use tenuis_core::Element;

use super::digits::leading_digits;

/// More than the longest number that is read here, and the word after it.
const WINDOW_BYTES: usize = 64;
/// So many digits fit a `u64`.
const MOST_DIGITS: usize = 19;
/// Five to this power fits 63 bits.
const LARGEST_EXPONENT: i64 = 27;

const TENS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// For each exponent from the least, a factor from 2⁶² to 2⁶³ and a power of two. Their product is
/// that power of ten, but for the factor's fraction.
const POWERS: [(u64, i64); 2 * LARGEST_EXPONENT as usize + 1] = {
    let mut powers = [(0, 0); _];
    let mut at = 0;
    while at < powers.len() {
        let exponent = at as i64 - LARGEST_EXPONENT;
        let fives = 5_u128.pow(exponent.unsigned_abs() as u32);
        let bits = fives.ilog2() as i64;
        powers[at] = if exponent < 0 {
            (((1 << (63 + bits)) / fives) as u64, exponent - 63 - bits)
        } else {
            ((fives << (62 - bits)) as u64, exponent - 62 + bits)
        };
        at += 1;
    }
    powers
};

/// The types that text is parsed as. Going through `f64` would round an `f32` twice.
pub(crate) trait Float: Element + FastFloat + Into<f64> {
    fn nearest_to(integer: i64) -> Self;

    /// The product with a power of two, which is exact unless it overflows.
    fn scaled(self, factor: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn nearest_to(integer: i64) -> Self {
        integer as Self
    }

    #[inline(always)]
    fn scaled(self, factor: f64) -> Self {
        (f64::from(self) * factor) as Self
    }
}

impl Float for f64 {
    #[inline(always)]
    fn nearest_to(integer: i64) -> Self {
        integer as Self
    }

    #[inline(always)]
    fn scaled(self, factor: f64) -> Self {
        self * factor
    }
}

/// The float nearest to the number at the start of a text, and that number's length.
#[inline(always)]
pub(super) fn leading_float<T: Float>(text: &[u8]) -> Option<(T, usize)> {
    // A combinator would not be inlined, and its result would pass through memory.
    if let Some(window) = text.first_chunk()
        && let Some((value, len)) = usual_float(window)
    {
        return Some((value, len));
    }
    let (value, len) = any_float(text)?;
    Some((value, len))
}

#[cold]
fn any_float<T: Float>(text: &[u8]) -> Option<(T, usize)> {
    fast_float2::parse_partial(text).ok()
}

#[inline(always)]
fn usual_float<T: Float>(text: &[u8; WINDOW_BYTES]) -> Option<(T, usize)> {
    let digits_at = |at: usize| text[at..].first_chunk().map(|&word| leading_digits(word));
    let is_negative = text[0] == b'-';
    let mut at = usize::from(is_negative);
    let (mut digits, whole_len) = match (text[at], text[at + 1]) {
        (digit @ b'0'..=b'9', b'.') => (u64::from(digit - b'0'), 1),
        _ => digits_at(at).filter(|(_, len)| (1..8).contains(len))?,
    };
    at += whole_len;

    let mut places = 0;
    if text[at] == b'.' {
        let mut append = |(more, len): (u64, usize)| {
            digits = digits.wrapping_mul(TENS[len]).wrapping_add(more);
            len
        };
        places = append(digits_at(at + 1)?);
        for full in [8, 16] {
            // One branch for both: a word that is just full is as common as one that is not.
            if (places != full) | !text[at + 1 + full].is_ascii_digit() {
                break;
            }
            places += append(digits_at(at + 1 + full)?);
        }
        at += 1 + places;
    }

    let mut exponent = -(places as i64);
    if text[at].eq_ignore_ascii_case(&b'e') {
        let sign = text[at + 1];
        at += 1 + usize::from((sign == b'-') | (sign == b'+'));
        let (power, len) = match [0, 1, 2].map(|next| text[at + next].wrapping_sub(b'0')) {
            [ones @ 0..10, 10..=u8::MAX, _] => (ones, 1),
            [tens @ 0..10, ones @ 0..10, 10..=u8::MAX] => (10 * tens + ones, 2),
            _ => return None,
        };
        exponent += if sign == b'-' { -i64::from(power) } else { power.into() };
        at += len;
    }
    if whole_len + places > MOST_DIGITS {
        return None;
    }
    Some((nearest(is_negative, digits, exponent)?, at))
}

#[inline(always)]
fn nearest<T: Float>(is_negative: bool, digits: u64, exponent: i64) -> Option<T> {
    let &(factor, twos) = POWERS.get(usize::try_from(exponent + LARGEST_EXPONENT).ok()?)?;
    let shift = (digits | 1).leading_zeros();
    let low = ((u128::from(digits << shift) * u128::from(factor)) >> 64) as i64;
    // The factor's fraction and the product's lower half each lose less than 1.
    let high = low + 2 * i64::from(digits != 0);
    let biased = twos + 64 - i64::from(shift) + i64::from(f64::MAX_EXP - 1);
    let scale = f64::from_bits(u64::from(is_negative) << 63 | (biased as u64) << 52);
    (T::nearest_to(low) == T::nearest_to(high)).then(|| T::nearest_to(low).scaled(scale))
}
