//! The elements of an array as text of equal width.

use tenuis_core::backend::Kind;
use tenuis_core::kernel::Stored;
use tenuis_core::{DType, Result, Scalar};

use crate::prelude::*;

const MOST_DIGITS: usize = 8;

pub(super) fn format(x: &Dense, precision: Option<usize>) -> Result<Vec<String>> {
    let floats = |x: &Dense| x.to_vec().map(|values| Floats::new(values, x.dtype(), precision));
    Ok(match x.dtype().kind() {
        Kind::Bool => {
            let width = if x.ndim() == 0 { 0 } else { "false".len() };
            x.to_vec::<bool>()?.iter().map(|value| format!("{value:>width$}")).collect()
        }
        Kind::Integer => right_aligned(x.to_vec::<i64>()?.iter().map(i64::to_string).collect()),
        Kind::Float => floats(x)?.cells("", ""),
        Kind::Complex => {
            let (re, im) = (floats(&x.real()?)?.cells("", ""), floats(&x.imag()?)?.cells("+", "j"));
            re.into_iter().zip(im).map(|(re, im)| re + &im).collect()
        }
    })
}

fn right_aligned(cells: Vec<String>) -> Vec<String> {
    let width = cells.iter().map(String::len).max().unwrap_or(0);
    cells.iter().map(|cell| format!("{cell:>width$}")).collect()
}

/// Floats, and the notation that suits all of them.
struct Floats {
    values: Vec<f64>,
    dtype: DType,
    scientific: bool,
    precision: Option<usize>,
}

impl Floats {
    fn new(values: Vec<f64>, dtype: DType, precision: Option<usize>) -> Self {
        let sizes =
            values.iter().map(|value| value.abs()).filter(|&size| size.is_finite() && size > 0.0);
        let (least, most) = sizes.fold((f64::INFINITY, 0.0_f64), |(a, b), x| (a.min(x), b.max(x)));
        let is_spread = least < 1e-4 || most / least > 1e3;
        // From here on the dtype's digits end before the point.
        let too_large = match dtype {
            DType::F64 => 1e8,
            DType::F32 => 1e6,
            _ => 1e3,
        };
        let scientific = most >= too_large || (is_spread && precision.is_none());
        Self { values, dtype, scientific, precision }
    }

    fn text(&self, value: f64, digits: usize) -> String {
        if self.scientific { format!("{value:.digits$e}") } else { format!("{value:.digits$}") }
    }

    /// The fewest digits after the point that identify the value in its dtype.
    fn digits(&self, value: f64) -> usize {
        let read = |digits| self.text(value, digits).parse().unwrap_or(value);
        let identifies =
            |text: f64| f64::from_scalar(Scalar::Float(text).cast(self.dtype)) == value;
        let suffices =
            |&digits: &usize| identifies(read(digits)) || read(digits) == read(MOST_DIGITS);
        self.precision.unwrap_or_else(|| (0..MOST_DIGITS).find(suffices).unwrap_or(MOST_DIGITS))
    }

    /// The digits of the value's size, and its exponent if the notation has one.
    fn parts(&self, value: f64, digits: usize) -> (String, Option<i32>) {
        let text = self.text(value.abs(), digits);
        match text.split_once('e') {
            Some((head, exponent)) => (head.into(), exponent.parse().ok()),
            None => (text, None),
        }
    }

    /// The values with their points aligned. `plus` goes before those without a minus sign.
    fn cells(&self, plus: &str, suffix: &str) -> Vec<String> {
        let finite = self.values.iter().filter(|value| value.is_finite());
        let most = finite.clone().map(|&value| self.digits(value)).max().unwrap_or(0);
        let is_extreme = |&value: &f64| self.parts(value, most).1.is_some_and(|e| e.abs() > 99);
        let exponent_width = if finite.clone().any(is_extreme) { 4 } else { 3 };
        let cell = |&value: &f64| {
            let sign = if value.is_sign_negative() && !value.is_nan() { "-" } else { plus };
            if !value.is_finite() {
                return format!("{sign}{}{suffix}", if value.is_nan() { "nan" } else { "inf" });
            }
            let digits = if self.scientific { most } else { self.digits(value) };
            let point = if digits == 0 { "." } else { "" };
            match self.parts(value, digits) {
                (text, Some(power)) => {
                    format!("{sign}{text}{point}e{power:+0exponent_width$}{suffix}")
                }
                (text, None) => format!("{sign}{text}{point}{suffix}{}", " ".repeat(most - digits)),
            }
        };
        right_aligned(self.values.iter().map(cell).collect())
    }
}
