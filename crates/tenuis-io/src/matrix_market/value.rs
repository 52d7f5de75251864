//! The three types of value, as text.

use tenuis_core::{Element, Result, c128};

use super::Symmetry;
use crate::fallible::try_collect;
use crate::text::{Fields, Line};

pub(super) trait Value: Element {
    /// The value of a pattern's entries.
    const ONE: Self;

    fn parse(fields: &mut Fields<'_>) -> Result<Self>;

    fn print(self, line: &mut Line);

    /// Subtracted from zero, so that a zero does not become -0. The least `i64` has no negative.
    fn negated(self) -> Option<Self>;

    /// Equality, by which NaN equals itself.
    fn is_same(self, other: Self) -> bool {
        self == other || (self.ne(&self) && other.ne(&other))
    }

    fn conjugated(self) -> Self {
        self
    }

    /// The value across the diagonal.
    fn mirrored(self, symmetry: Symmetry) -> Option<Self> {
        match symmetry {
            Symmetry::General | Symmetry::Symmetric => Some(self),
            Symmetry::SkewSymmetric => self.negated(),
            Symmetry::Hermitian => Some(self.conjugated()),
        }
    }
}

impl Value for f64 {
    const ONE: Self = 1.0;

    #[inline(always)]
    fn parse(fields: &mut Fields<'_>) -> Result<Self> {
        let (value, len) = match fields.float(0) {
            Some((value, len)) => (value, len),
            None => fortran_float(fields.field()).ok_or_else(|| fields.bad("is not a number"))?,
        };
        if value.is_infinite() && !fields.is_a_word(0) {
            return Err(fields.bad("is too large for f64"));
        }
        fields.skip(len);
        Ok(value)
    }

    fn print(self, line: &mut Line) {
        line.float(self);
    }

    fn negated(self) -> Option<Self> {
        Some(0.0 - self)
    }
}

/// Fortran writes a double's exponent as in `1.5D+02`.
#[cold]
fn fortran_float(field: &[u8]) -> Option<(f64, usize)> {
    let mut copy = try_collect(field.iter().copied()).ok()?;
    *copy.iter_mut().find(|byte| byte.eq_ignore_ascii_case(&b'd'))? = b'e';
    Some((fast_float2::parse(copy).ok()?, field.len()))
}

impl Value for i64 {
    const ONE: Self = 1;

    #[inline(always)]
    fn parse(fields: &mut Fields<'_>) -> Result<Self> {
        let value = fields.parse(0).or_else(|| {
            // Some programs write whole numbers like `3.0` or `1e3`.
            let (float, _) = fields.float::<f64>(0)?;
            let is_exact = float.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64;
            (is_exact && float.fract() == 0.0).then_some(float as i64)
        });
        let value = value.ok_or_else(|| fields.bad("is not an integer that fits i64"))?;
        fields.skip(fields.field().len());
        Ok(value)
    }

    fn print(self, line: &mut Line) {
        line.whole(self);
    }

    fn negated(self) -> Option<Self> {
        self.checked_neg()
    }
}

impl Value for c128 {
    const ONE: Self = Self::new(1.0, 0.0);

    fn parse(fields: &mut Fields<'_>) -> Result<Self> {
        Ok(Self::new(f64::parse(fields)?, f64::parse(fields)?))
    }

    fn print(self, line: &mut Line) {
        line.float(self.re).text(" ").float(self.im);
    }

    fn negated(self) -> Option<Self> {
        Some(Self::ZERO - self)
    }

    fn is_same(self, other: Self) -> bool {
        self.re.is_same(other.re) && self.im.is_same(other.im)
    }

    fn conjugated(self) -> Self {
        Self::new(self.re, 0.0 - self.im)
    }
}
