//! Candidate sampling for large vocabularies.

use std::collections::HashSet;

use tenuis_core::device::Key;
use tenuis_core::kernel::reserve;
use tenuis_core::{ensure, error};
use tenuis_dense::backend::Type;
use tenuis_dense::prelude::*;

use crate::draw::check::ensure_all;
use crate::op::{DrawOp, Draws};
use crate::stream::{Purpose, derive};
use crate::{Generator, uniform};

/// Classes that stand in for a whole vocabulary, with what corrects a sampled softmax for that.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidates<V> {
    /// The sampled classes, a vector of `i64`.
    pub classes: V,
    /// How often each true class is expected among the samples, in `f64`.
    pub true_expected_counts: V,
    /// How often each sampled class is expected among the samples, in `f64`.
    pub sampled_expected_counts: V,
}

impl<V> Candidates<V> {
    fn of(parts: Vec<V>) -> Self {
        let Ok([classes, true_expected_counts, sampled_expected_counts]) =
            <[V; 3]>::try_from(parts)
        else {
            unreachable!("the draw has three results")
        };
        Self { classes, true_expected_counts, sampled_expected_counts }
    }
}

/// Draws `count` classes below `range`, class `c` with probability `ln((c+2)/(c+1)) / ln(range+1)`.
///
/// That suits a vocabulary whose classes are **sorted by falling frequency**, and no other. The
/// draw is made by the default generator of the device of `true_classes`, which have any shape.
///
/// # Errors
/// [`Value`](tenuis_core::ErrorKind::Value) if `range` is 0 or above 2⁴⁰, or a true class is not a
/// whole number below it, and [`DType`](tenuis_core::ErrorKind::DType) if they are complex.
pub fn rand_zipfian<V: Draws>(
    true_classes: &V,
    count: usize,
    range: usize,
) -> Result<Candidates<V>> {
    let op = DrawOp::Zipfian(Zipfian { count, range, is_unique: false });
    V::draw_fresh(op, &[true_classes]).map(Candidates::of)
}

/// As [`rand_zipfian`], but it draws until `count` classes are distinct, and drops the repeats.
///
/// If that takes `n` draws, a class of probability `p` has the expected count `1 - (1 - p)ⁿ`.
///
/// # Errors
/// As [`rand_zipfian`], and [`Value`](tenuis_core::ErrorKind::Value) if `count` is above `range`.
pub fn rand_zipfian_unique<V: Draws>(
    true_classes: &V,
    count: usize,
    range: usize,
) -> Result<Candidates<V>> {
    let op = DrawOp::Zipfian(Zipfian { count, range, is_unique: true });
    V::draw_fresh(op, &[true_classes]).map(Candidates::of)
}

impl Generator {
    /// [`rand_zipfian`] with this generator.
    pub fn rand_zipfian<V: Inspect>(
        &mut self,
        true_classes: &V,
        count: usize,
        range: usize,
    ) -> Result<Candidates<V>> {
        let op = DrawOp::Zipfian(Zipfian { count, range, is_unique: false });
        op.evaluate(self.next_key(), &[true_classes]).map(Candidates::of)
    }

    /// [`rand_zipfian_unique`] with this generator.
    pub fn rand_zipfian_unique<V: Inspect>(
        &mut self,
        true_classes: &V,
        count: usize,
        range: usize,
    ) -> Result<Candidates<V>> {
        let op = DrawOp::Zipfian(Zipfian { count, range, is_unique: true });
        op.evaluate(self.next_key(), &[true_classes]).map(Candidates::of)
    }
}

/// The settings of a draw of candidates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Zipfian {
    /// How many classes it draws.
    pub count: usize,
    /// How many there are.
    pub range: usize,
    /// Whether it draws until so many are distinct.
    pub is_unique: bool,
}

impl Zipfian {
    /// Beyond this, a uniform `f64` is too coarse to tell the last classes apart.
    const MAX_RANGE: u64 = 1 << 40;

    pub(crate) fn name(self) -> &'static str {
        if self.is_unique { "rand_zipfian_unique" } else { "rand_zipfian" }
    }

    pub(crate) fn result_types(self, true_classes: &Type) -> Result<Vec<Type>> {
        let (Self { count, range, is_unique }, dtype) = (self, true_classes.dtype);
        let is_in_range = (1..=Self::MAX_RANGE).contains(&(range as u64));
        ensure!(is_in_range, Value, "range is {range}, but it must be from 1 to 2^40");
        ensure!(!dtype.is_complex(), DType, "true_classes is {dtype}, but it must be real");
        let has_enough = !is_unique || count <= range;
        ensure!(has_enough, Value, "{count} distinct classes are more than the range, {range}");
        let counts = true_classes.clone().with_dtype(DType::F64);
        let sampled = counts.with_shape(count);
        Ok(vec![sampled.clone().with_dtype(DType::I64), counts, sampled])
    }

    pub(crate) fn evaluate(self, key: Key, true_classes: &Dense) -> Result<Vec<Dense>> {
        self.result_types(&Type::of(true_classes))?;
        self.check(true_classes)?;
        if !self.is_unique {
            let classes = self.draw(key, self.count, true_classes.device())?;
            return self.candidates(true_classes, classes, |p| p.try_mul(self.count));
        }
        let (classes, tries) = self.draw_distinct(key)?;
        let classes = Dense::from(classes).to(true_classes.device())?;
        self.candidates(true_classes, classes, |p| match tries {
            0 => p.zeros_like(),
            _ => p.minimum(1)?.try_neg()?.log1p()?.try_mul(tries)?.expm1()?.try_neg(),
        })
    }

    fn check(self, true_classes: &Dense) -> Result<()> {
        let range = self.range;
        let is_class = true_classes.cast(DType::F64)?;
        let is_class = is_class.floor()?.clamp(0, range - 1)?.equal(&is_class)?;
        ensure_all(&is_class, &[("true_classes", true_classes)], |_| {
            format!("it must be a whole number from 0 to {}", range - 1)
        })
    }

    fn log_range(self) -> f64 {
        (self.range as f64).ln_1p()
    }

    fn draw(self, key: Key, count: usize, device: &Device) -> Result<Dense> {
        let result = Type { shape: count.into(), dtype: DType::F64, device: device.clone() };
        let logs = uniform(0.0, self.log_range()).draw(key, result)?;
        logs.expm1()?.cast(DType::I64)?.minimum(self.range - 1)
    }

    /// The first `count` distinct classes, and how many draws they took.
    fn draw_distinct(self, key: Key) -> Result<(Vec<i64>, usize)> {
        const SHORTEST_ROUND: usize = 1024;
        let count = self.count;
        let (mut seen, mut classes, mut tries) = (HashSet::new(), Vec::new(), 0);
        seen.try_reserve(count).map_err(|cause| error!(Memory, "{cause}"))?;
        reserve(&mut classes, count)?;
        for round in 0.. {
            let key = derive(key, Purpose::Part, round);
            let draws = self.draw(key, count.max(SHORTEST_ROUND), &Device::cpu())?;
            for &class in draws.as_slice::<i64>()? {
                if classes.len() == count {
                    return Ok((classes, tries));
                }
                tries += 1;
                classes.extend(seen.insert(class).then_some(class));
            }
        }
        unreachable!("the rounds do not run out")
    }

    fn candidates(
        self,
        true_classes: &Dense,
        classes: Dense,
        count_of: impl Fn(Dense) -> Result<Dense>,
    ) -> Result<Vec<Dense>> {
        let expected_counts = |classes: &Dense| {
            let log_ratio = classes.cast(DType::F64)?.try_add(1)?.reciprocal()?.log1p()?;
            count_of(log_ratio.try_div(self.log_range())?)
        };
        let counts = [expected_counts(true_classes)?, expected_counts(&classes)?];
        Ok([classes].into_iter().chain(counts).collect())
    }
}
