//! The inverses of sine, cosine and tangent.

use tenuis_core::kernel::simd::Isa;

use super::format::{Format, polynomial};

pub(super) trait ArcSeries: Format {
    /// `(asin(x) - x) / x³` in powers of `x²`, for `|x| ≤ 1/2`.
    const ARCSINE: &[Self];
    /// `(atan(x) - x) / x³` in powers of `x²`, for `|x| ≤ 1`.
    const ARCTANGENT: &[Self];
}

impl ArcSeries for f32 {
    const ARCSINE: &[Self] = &[0.16666755, 0.074952096, 0.04548024, 0.024134496, 0.042237535];
    const ARCTANGENT: &[Self] = &[
        -0.33333164,
        0.1999408,
        -0.1421382,
        0.10677588,
        -0.07577943,
        0.04352448,
        -0.01656425,
        0.0029705379,
    ];
}

impl ArcSeries for f64 {
    const ARCSINE: &[Self] = &[
        0.16666666666665392,
        0.07500000000342177,
        0.04464285682351577,
        0.030381959343024605,
        0.02237175310972662,
        0.01735977802800371,
        0.013884529101877707,
        0.012173724970453326,
        0.006508997305568132,
        0.019578763012119957,
        -0.016301341335563276,
        0.03196371355454689,
    ];
    const ARCTANGENT: &[Self] = &[
        -0.33333333333333093,
        0.19999999999955567,
        -0.1428571428280283,
        0.11111111013552342,
        -0.09090907116423912,
        0.07692281147155533,
        -0.06666414646911198,
        0.05880590390224678,
        -0.05253795755945258,
        0.0472325987702992,
        -0.042216299007204666,
        0.036691737027530855,
        -0.02998273629714461,
        0.022081676370687833,
        -0.01399172431116345,
        0.0072610563595674315,
        -0.0029181622417251227,
        0.0008430698121118382,
        -0.00015470759964828558,
        1.3480359419016926e-5,
    ];
}

#[inline(always)]
pub(super) fn asin<T: ArcSeries>(isa: Isa, x: T) -> T {
    let (is_steep, arc) = reduced_arcsine(isa, x);
    (if is_steep { T::FRAC_PI_2() - (arc + arc) } else { arc }).copysign(x)
}

#[inline(always)]
pub(super) fn acos<T: ArcSeries>(isa: Isa, x: T) -> T {
    let (is_steep, arc) = reduced_arcsine(isa, x);
    let near_an_end = if x < T::zero() { T::PI() - (arc + arc) } else { arc + arc };
    if is_steep { near_an_end } else { T::FRAC_PI_2() - arc.copysign(x) }
}

/// Whether `|x|` is above 1/2. If so half of `acos |x|`, and otherwise `asin |x|`.
#[inline(always)]
fn reduced_arcsine<T: ArcSeries>(isa: Isa, x: T) -> (bool, T) {
    let (half, size) = (T::of(0.5), x.abs());
    let is_steep = size > half;
    let square = if is_steep { isa.mul_add(size, -half, half) } else { x * x };
    let sine = if is_steep { square.sqrt() } else { size };
    (is_steep, isa.mul_add(sine * square, polynomial(isa, square, T::ARCSINE), sine))
}

#[inline(always)]
pub(super) fn atan<T: ArcSeries>(isa: Isa, x: T) -> T {
    first_quadrant(isa, x.abs(), T::one()).copysign(x)
}

#[inline(always)]
pub(super) fn atan2<T: ArcSeries>(isa: Isa, rise: T, run: T) -> T {
    let (up, across) = (rise.abs(), run.abs());
    // This spares the slopes 0 / 0 and ∞ / ∞.
    let level = if up == T::zero() { up } else { T::one() };
    let (up, across) = if up == across { (level, T::one()) } else { (up, across) };
    let angle = first_quadrant(isa, up, across);
    (if run.is_sign_negative() { T::PI() - angle } else { angle }).copysign(rise)
}

#[inline(always)]
fn first_quadrant<T: ArcSeries>(isa: Isa, up: T, across: T) -> T {
    let is_steep = up > across;
    let slope = if is_steep { across } else { up } / if is_steep { up } else { across };
    let square = slope * slope;
    let arc = isa.mul_add(slope * square, polynomial(isa, square, T::ARCTANGENT), slope);
    if is_steep { T::FRAC_PI_2() - arc } else { arc }
}
