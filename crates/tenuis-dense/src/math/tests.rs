//! Each function against a reference, at every instruction-set level.

use std::f64::consts::FRAC_1_SQRT_2;

use tenuis_core::kernel::simd::{for_each_level, vectorize};

use super::Real;
use super::erf::erfinv_f64;
use super::gamma::lgamma;
use super::trig::Circular;

const MODERATE: f32 = <f32 as Circular>::MODERATE;

/// A function under test, with its documented bounds in ULP. That of `f64` is one more, for the
/// error of the reference.
struct Case<T> {
    name: &'static str,
    kernel: fn(&[T], &mut [T]),
    reference: fn(f64) -> f64,
    f32_bound: f64,
    f64_bound: f64,
}

macro_rules! kernel {
    (each $method:ident) => {
        |input, out| {
            vectorize(
                #[inline(always)]
                |isa| {
                    for (y, &x) in out.iter_mut().zip(input) {
                        *y = T::$method(isa, x);
                    }
                },
            )
        }
    };
    (slice $method:ident) => {
        |input, out| {
            vectorize(
                #[inline(always)]
                |isa| T::$method(isa, input, out),
            )
        }
    };
}

fn cases<T: Real>() -> [Case<T>; 27] {
    let case = |name, kernel, reference, f32_bound, f64_bound| Case::<T> {
        name,
        kernel,
        reference,
        f32_bound,
        f64_bound,
    };
    [
        case("exp", kernel!(each fast_exp), f64::exp, 1.07, 3.0),
        case("expm1", kernel!(each fast_expm1), libm::expm1, 1.82, 3.0),
        case("log", kernel!(each fast_log), f64::ln, 0.96, 2.0),
        case("log1p", kernel!(each fast_log1p), libm::log1p, 0.98, 2.0),
        case("tanh", kernel!(each fast_tanh), libm::tanh, 2.61, 4.0),
        case("sigmoid", kernel!(each fast_sigmoid), sigmoid, 2.41, 4.0),
        case("softplus", kernel!(each fast_softplus), softplus, 1.81, 3.0),
        case("erf", kernel!(each fast_erf), libm::erf, 0.55, 0.0),
        case("erfc", kernel!(each fast_erfc), libm::erfc, 0.65, 0.0),
        // In `f64` the plain formula is the less accurate one; the tail has a test of its own.
        case("gelu", kernel!(each fast_gelu), gelu, 5.8, 4096.0),
        case("sin", kernel!(slice sin_slice), libm::sin, 1.62, 3.0),
        case("cos", kernel!(slice cos_slice), libm::cos, 1.62, 3.0),
        case("tan", kernel!(slice tan_slice), libm::tan, 4.0, 5.0),
        case("log2", kernel!(each fast_log2), libm::log2, 2.0, 3.0),
        case("log10", kernel!(each fast_log10), libm::log10, 2.0, 3.0),
        case("asin", kernel!(each fast_asin), libm::asin, 3.0, 4.0),
        case("acos", kernel!(each fast_acos), libm::acos, 2.0, 3.0),
        case("atan", kernel!(each fast_atan), libm::atan, 3.0, 4.0),
        case("sinh", kernel!(each fast_sinh), libm::sinh, 3.0, 4.0),
        case("cosh", kernel!(each fast_cosh), libm::cosh, 2.0, 3.0),
        case("asinh", kernel!(each fast_asinh), libm::asinh, 3.0, 4.0),
        case("acosh", kernel!(each fast_acosh), acosh, 3.0, 4.0),
        case("atanh", kernel!(each fast_atanh), libm::atanh, 3.0, 4.0),
        // The references of these four are checked against known values below.
        case("erfinv", kernel!(each fast_erfinv), erfinv_f64, 5.0, 0.0),
        case("lgamma", kernel!(slice lgamma_slice), lgamma, 0.6, 0.0),
        // Next to its negative zeros, the levels agree only in absolute terms.
        case("digamma", kernel!(slice digamma_slice), digamma, 0.6, f64::MAX),
        case("trigamma", kernel!(slice trigamma_slice), trigamma, 0.6, 8.0),
    ]
}

/// `libm::acosh` gives a number for some negative arguments, such as -3e7.
fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

fn digamma(x: f64) -> f64 {
    vectorize(|isa| super::gamma::digamma(isa, x))
}

fn trigamma(x: f64) -> f64 {
    vectorize(|isa| super::gamma::trigamma(isa, x))
}

fn sigmoid(x: f64) -> f64 {
    x.min(0.0).exp() / (1.0 + (-x.abs()).exp())
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + libm::log1p((-x.abs()).exp())
}

fn gelu(x: f64) -> f64 {
    0.5 * x.max(f64::MIN) * libm::erfc(-x * FRAC_1_SQRT_2)
}

/// The distance from `want` in its ULP as a `T`. A wrong sign or a wrong NaN is infinitely far.
#[inline(always)]
fn ulp_error<T: Real + Into<f64>>(got: T, want: f64) -> f64 {
    let (got, largest): (f64, f64) = (got.into(), T::max_value().into());
    // Infinity counts as the float after the largest.
    let overflow = largest * (1.0 + T::epsilon().into() / 2.0);
    let distance = (got.abs().min(overflow) - want.abs().min(overflow)).abs();
    let magnitude = want.abs().min(largest).max(T::min_positive_value().into());
    let ulp = f64::from_bits(magnitude.to_bits() & f64::INFINITY.to_bits()) * T::epsilon().into();
    let same_sign = got.is_sign_negative() == want.is_sign_negative();
    let comparable = same_sign & !got.is_nan() & !want.is_nan();
    let error = if comparable { distance / ulp } else { f64::INFINITY };
    if (got.is_nan() & want.is_nan()) | (same_sign & (got == want)) { 0.0 } else { error }
}

/// Checks `case` at every level, and gives the largest error.
fn check<T: Real + Into<f64>>(case: &Case<T>, input: &[T], want: &[f64], bound: f64) -> f64 {
    let mut got = input.to_vec();
    let mut worst = 0.0_f64;
    for_each_level(|level| {
        (case.kernel)(input, &mut got);
        let error = largest_error(&got, want);
        if error > bound {
            let at = (0..got.len()).find(|&i| ulp_error(got[i], want[i]) == error).unwrap();
            let (name, x, got, want) = (case.name, input[at].into(), got[at].into(), want[at]);
            panic!("{name}({x:e}) = {got:e} at {level:?}, {error} ULP from {want:e}");
        }
        worst = worst.max(error);
    });
    worst
}

fn largest_error<T: Real + Into<f64>>(got: &[T], want: &[f64]) -> f64 {
    vectorize(
        #[inline(always)]
        |_| {
            // Errors are ordered as their bits are, and a maximum of integers vectorises.
            let mut largest = 0;
            for (&got, &want) in got.iter().zip(want) {
                largest = largest.max(ulp_error(got, want).to_bits());
            }
            f64::from_bits(largest)
        },
    )
}

fn references<T: Real + Into<f64>>(case: &Case<T>, input: &[T]) -> Vec<f64> {
    input.iter().map(|&x| (case.reference)(x.into())).collect()
}

/// Zeros, infinities, NaN and the ends of the normal and subnormal ranges.
fn edges<T: Real>() -> Vec<T> {
    let (least_normal, infinity) = (T::min_positive_value(), T::infinity());
    let positive =
        [T::zero(), least_normal * T::epsilon(), least_normal, T::max_value(), infinity, T::nan()];
    // Repeated, so that they pass through the vector body of a loop as well as its remainder.
    positive.into_iter().flat_map(|x| [x, -x]).cycle().take(140).collect()
}

/// The floats around each place where some function overflows, underflows or changes method.
fn thresholds<T: Real>() -> Vec<T> {
    let least = T::min_positive_value();
    let places = [
        T::one(),
        T::SQRT_2(),
        T::PI(),
        T::from(2).unwrap(),
        T::from(0.5).unwrap(),
        T::from(10).unwrap(),
        T::epsilon().recip(),
        T::max_value().ln() + T::LN_2(),
        T::epsilon(),
        T::from(MODERATE).unwrap(),
        least,
        least.ln(),
        (least * T::epsilon()).ln() - T::LN_2(),
        T::max_value().ln(),
    ];
    let around = |x: T| {
        (-64..=64).map(move |k| x + x * T::epsilon() * T::from(k).unwrap() / T::from(2).unwrap())
    };
    places.into_iter().flat_map(around).flat_map(|x| [x, -x]).collect()
}

#[test]
fn f32_bounds_hold_on_a_stride_of_all_inputs() {
    let strided = (0..=u32::MAX).step_by(16_381).map(f32::from_bits);
    let input: Vec<f32> = strided.chain(edges()).chain(thresholds()).collect();
    for case in cases() {
        let worst = check(&case, &input, &references(&case, &input), case.f32_bound);
        println!("{:8} {worst:.3} ULP", case.name);
    }
}

#[test]
fn f64_bounds_hold_on_samples() {
    // Steps of the golden ratio spread evenly over the bit patterns, and over any range.
    let patterns = (1..=30_000_u64).map(|k| k.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let samples = patterns.flat_map(|bits| {
        let unit = bits as i64 as f64 / i64::MAX as f64;
        [f64::from_bits(bits), unit.powi(9), 2.0 * unit, 40.0 * unit, 750.0 * unit]
    });
    let input: Vec<f64> = samples.chain(edges()).chain(thresholds()).collect();
    for case in cases() {
        let worst = check(&case, &input, &references(&case, &input), case.f64_bound);
        println!("{:8} {worst:.3} ULP", case.name);
    }
}

#[test]
fn edge_values_are_correctly_rounded() {
    for (narrow, wide) in cases::<f32>().iter().zip(&cases::<f64>()) {
        let input = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN].repeat(27);
        check(narrow, &input, &references(narrow, &input), 0.5);
        let input: Vec<f64> = input.into_iter().map(f64::from).collect();
        check(wide, &input, &references(wide, &input), 0.0);
    }
}

#[test]
#[ignore = "takes ten minutes in a release build"]
fn exhaustive_f32_bounds() {
    const RUN: u32 = 4096;
    for case in cases::<f32>() {
        let mut worst = 0.0_f64;
        for start in (0..=u32::MAX).step_by(RUN as usize) {
            // Beyond their moderate range, the circular functions are the reference itself, rounded.
            let first = f32::from_bits(start).abs();
            if matches!(case.name, "sin" | "cos" | "tan") && first > MODERATE && first.is_finite() {
                continue;
            }
            let input: Vec<f32> = (0..RUN).map(|k| f32::from_bits(start + k)).collect();
            let want =
                linear_references(&case, &input).unwrap_or_else(|| references(&case, &input));
            worst = worst.max(check(&case, &input, &want, case.f32_bound));
        }
        println!("{:8} {worst:.3} ULP", case.name);
    }
}

/// The references for a run of consecutive floats, if they lie on a line to within a millionth of
/// an ULP. Most floats are so small or so large that they do.
fn linear_references(case: &Case<f32>, run: &[f32]) -> Option<Vec<f64>> {
    let (middle, end) = (run.len() / 2, run.len() - 1);
    let [first, centre, last] = [0, middle, end].map(|k| (case.reference)(run[k].into()));
    if [centre, last].iter().all(|y| y.to_bits() == first.to_bits() || y.is_nan() && first.is_nan())
    {
        return Some(vec![first; run.len()]);
    }
    let step = (last - first) / end as f64;
    let line = |k: i32| first + step * f64::from(k);
    let straight = first != 0.0 && ((line(middle as i32) - centre) / centre).abs() < 5e-14;
    straight.then(|| (0..run.len() as i32).map(line).collect())
}

/// Compares with `(argument, value)` pairs from mpmath, or from SciPy at poles and edges.
#[track_caller]
fn assert_values(function: impl Fn(f64) -> f64, table: &[(f64, f64)]) {
    for &(x, want) in table {
        let got = function(x);
        let bound = if want.is_normal() { 32.0 } else { 0.0 };
        assert!(ulp_error(got, want) <= bound, "at {x:e}: {got:e} is not {want:e}");
    }
}

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

#[test]
fn f64_gelu_is_accurate_in_the_tail() {
    assert_values(
        |x| vectorize(|isa| f64::fast_gelu(isa, x)),
        &[
            (2.5, 2.4844758366855597),
            (-1.0, -0.15865525393145705),
            (-9.3, -6.530724343610712e-20),
            (-21.7, -2.2260162773522156e-103),
            (-37.1, -5.2114813950124085e-300),
        ],
    );
}

#[test]
fn erfinv_matches_known_values() {
    assert_values(
        erfinv_f64,
        &[
            (1e-300, 8.86226925452758e-301),
            (-1e-5, -8.862269254759594e-6),
            (0.4, 0.37080715859355795),
            (0.75, 0.8134198475976185),
            (-0.999999, -3.458910737275499),
            (0.9999999999999999, 5.8635847487551676),
        ],
    );
    assert_values(erfinv_f64, &[(-0.0, -0.0), (1.0, INF), (-1.0, -INF), (1.5, NAN), (NAN, NAN)]);
}

#[test]
fn lgamma_matches_known_values() {
    assert_values(
        lgamma,
        &[
            (1e-300, 690.7755278982137),
            (1.0001, -5.771334222047127e-5),
            (30.5, 72.9534711841694),
            (-4.25, -2.070072434257324),
        ],
    );
    assert_values(lgamma, &[(1.0, 0.0), (0.0, INF), (-3.0, INF), (INF, INF), (-INF, -INF)]);
}

#[test]
fn digamma_matches_known_values() {
    assert_values(
        digamma,
        &[
            (1e-200, -1e200),
            (0.3, -3.502524222200133),
            (1.34, -0.12475462789700387),
            (1.4616321449683622, -9.241265521729427e-17),
            (1.6, 0.12604745277347632),
            (10.0, 2.251752589066721),
            (1e100, 230.25850929940458),
            (-1e-9, 999999999.4227843),
            (-2.25, 4.158583564657972),
            (-1000000.75, 10.673919154373742),
        ],
    );
    assert_values(
        digamma,
        &[(0.0, -INF), (-0.0, INF), (-2.0, NAN), (INF, INF), (-INF, NAN), (NAN, NAN)],
    );
}

#[test]
fn trigamma_matches_known_values() {
    assert_values(
        trigamma,
        &[
            (1e-8, 1.0000000000000002e16),
            (0.7, 2.834049156694611),
            (16.0, 0.06449378340323936),
            (1e200, 1e-200),
            (-3.3, 14.817739525515929),
        ],
    );
    assert_values(trigamma, &[(0.0, INF), (-2.0, INF), (INF, 0.0), (-INF, INF), (NAN, NAN)]);
}

#[test]
fn logarithms_of_powers_of_their_base_are_whole() {
    for_each_level(|_| {
        vectorize(|isa| {
            for power in -22..=22 {
                let ten: f64 = format!("1e{power}").parse().unwrap();
                assert_eq!(f64::fast_log10(isa, ten), f64::from(power));
                assert_eq!(f32::fast_log10(isa, ten as f32), power as f32);
                assert_eq!(f64::fast_log2(isa, 2_f64.powi(45 * power)), f64::from(45 * power));
                assert_eq!(f32::fast_log2(isa, 2_f32.powi(5 * power)), (5 * power) as f32);
            }
        });
    });
}

#[test]
fn functions_of_two_arguments_are_accurate() {
    let mut rng = fastrand::Rng::with_seed(0);
    let whole = [1.0, -1.0, 2.0, -3.0, 0.5, 1e-30, 16_777_216.0];
    let edges = Vec::from_iter(edges::<f32>().into_iter().take(12).chain(whole));
    let mut pairs = Vec::from_iter(edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))));
    for _ in 0..20_000 {
        let [any, other] = [(); 2].map(|()| f32::from_bits(rng.u32(..)));
        let [near, small] = [(); 2].map(|()| 4.0 * rng.f32() - 2.0);
        pairs.extend([(any, other), (any, small), (near, small), (near, (60.0 * small).round())]);
    }
    for_each_level(|_| {
        vectorize(|isa| {
            for &(a, b) in &pairs {
                let (x, y) = (f64::from(a), f64::from(b));
                assert!(ulp_error(f32::fast_pow(isa, a, b), x.powf(y)) <= 0.6, "pow({a:e}, {b:e})");
                assert!(ulp_error(f32::fast_atan2(isa, a, b), x.atan2(y)) <= 3.0, "{a:e}, {b:e}");
                assert!(ulp_error(f64::fast_atan2(isa, x, y), x.atan2(y)) <= 4.0, "{x:e}, {y:e}");
            }
        });
    });
}
