//! Numbers as tables spell them.

use tenuis_core::{DType, Scalar};

/// What R, pandas, databases and spreadsheets write for a number that is missing, beside `NaN`.
const MISSING: [&str; 7] = ["NA", "N/A", "#N/A", "<NA>", "NULL", "None", "\\N"];

/// What is wrong with a cell, as the end of a sentence about it.
pub(super) type Problem = &'static str;

/// The number, unless it is missing. A whole one is exact if `whole` asks for that.
#[inline(always)]
pub(super) fn parse(
    text: &str,
    whole: bool,
    decimal_comma: bool,
) -> Result<Option<Scalar>, Problem> {
    // Few digits fit every way of holding a number, and are what most cells have.
    if (1..16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()) {
        let value = text.bytes().fold(0, |value, digit| 10 * value + i64::from(digit - b'0'));
        return Ok(Some(Scalar::Int(value)));
    }
    if whole && let Ok(value) = text.parse() {
        return Ok(Some(Scalar::Int(value)));
    }
    match fast_float2::parse::<f64, _>(text) {
        Ok(_) if decimal_comma && may_be_thousands(text, '.') => {
            Err("could be thousands, in a column that has decimal commas; write it without a point")
        }
        Ok(value) if value.is_finite() => Ok(Some(Scalar::Float(value))),
        _ => parse_unusual(text, decimal_comma),
    }
}

fn parse_unusual(text: &str, decimal_comma: bool) -> Result<Option<Scalar>, Problem> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    if MISSING.into_iter().any(is) {
        return Ok(None);
    } else if is("true") || is("false") {
        return Ok(Some(Scalar::Int(is("true").into())));
    } else if !decimal_comma && may_be_thousands(text, ',') {
        return Err(
            "could be thousands or have a decimal comma; write thousands without a comma, \
                    or set `ReadOptions::decimal_comma(true)`",
        );
    }
    let value: f64 =
        fast_float2::parse(text.replacen(',', ".", 1)).map_err(|_| "is not a number")?;
    if value.is_infinite() && text.contains(|digit: char| digit.is_ascii_digit()) {
        return Err("is too large for f64");
    }
    Ok((!value.is_nan()).then_some(Scalar::Float(value)))
}

/// Whether the text is like `1,234`, which is one thing in London and another in Paris.
fn may_be_thousands(text: &str, mark: char) -> bool {
    let are_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(high, low)| {
        (1..=3).contains(&high.len())
            && low.len() == 3
            && !high.starts_with('0')
            && are_digits(high)
            && are_digits(low)
    })
}

/// Whether the text is a number whose comma can only be a decimal one.
pub(super) fn has_decimal_comma(text: &str) -> bool {
    text.contains(',') && parse_unusual(text, false).is_ok()
}

/// Whether the dtype holds the number: exactly, or if it is a float, once that is rounded.
#[inline(always)]
pub(super) fn fits(number: Scalar, dtype: DType) -> bool {
    /// From here on, a float that is whole may have been rounded to that.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let is_finite = |number| !matches!(number, Scalar::Float(x) if x.is_infinite());
    match number {
        // Up to the largest `f16`, every float has room.
        Scalar::Int(-65504..=65504) | Scalar::Float(-65504.0..=65504.0) if dtype.is_float() => true,
        Scalar::Int(_) if dtype == DType::I64 => true,
        Scalar::Float(x) if !dtype.is_float() && x.abs() >= EXACT => false,
        _ => number.fits(dtype) && (is_finite(number.cast(dtype)) || !is_finite(number)),
    }
}
