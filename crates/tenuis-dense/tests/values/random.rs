//! Seeded random operands, in every dtype and layout.

use fastrand::Rng;
use tenuis_core::backend::Kind;
use tenuis_core::kernel::Stored;
use tenuis_core::kernel::simd::for_each_level;
use tenuis_core::with_type;
use tenuis_dense::backend::inverse_permutation;
use tenuis_dense::prelude::*;
use tenuis_dense::{Scalar, Subscript, c128};

/// Runs `count` cases at each instruction-set level, each with a seed of its own.
pub(crate) fn cases(count: u64, mut case: impl FnMut(&mut Random)) {
    let mut seeds = 0..;
    for_each_level(|_| {
        for seed in seeds.by_ref().take(count as usize) {
            case(&mut Random { rng: Rng::with_seed(seed), seed });
        }
    });
}

/// What the elements of an operand are drawn from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Values {
    /// Whole numbers so small that sums are exact in any order.
    Whole,
    /// 1 and -1, so that products are exact too.
    Units,
    /// Quarters, and now and then an infinity, NaN or negative zero.
    Awkward,
}

pub(crate) struct Random {
    rng: Rng,
    seed: u64,
}

impl Drop for Random {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the failing case has seed {}", self.seed);
        }
    }
}

impl Random {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.rng.usize(..bound)
    }

    pub(crate) fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Any dtype, and most often those that have kernels of their own.
    pub(crate) fn dtype(&mut self) -> DType {
        let hot = [DType::F32, DType::F32, DType::F64];
        if self.one_in(2) { self.pick(&hot) } else { self.pick(DType::ALL) }
    }

    pub(crate) fn real_dtype(&mut self) -> DType {
        self.dtype().real()
    }

    /// A length that is most often tiny, and otherwise next to a power of two up to `most`.
    pub(crate) fn len(&mut self, most: usize) -> usize {
        let len = match self.below(24) {
            0 => 0,
            1..12 => 1 + self.below(7),
            _ => (2 << self.below(most.max(2).ilog2() as usize)) + self.below(5) - 1,
        };
        len.min(most)
    }

    /// A shape of `least_rank` to five axes. One in twelve is large enough for several tasks.
    pub(crate) fn shape(&mut self, least_rank: usize) -> Vec<usize> {
        let (rank, is_large) = (least_rank + self.below(6 - least_rank), self.one_in(12));
        let mut room = if is_large { 70_000 + self.below(70_000) } else { 6000 };
        let mut shape = Vec::new();
        for axis in 0..rank {
            shape.push(if is_large && axis == rank - 1 { room } else { self.len(room) });
            room /= shape[axis].max(1);
        }
        self.rng.shuffle(&mut shape);
        shape
    }

    /// A shape that broadcasts to `shape`.
    pub(crate) fn part_of(&mut self, shape: &[usize]) -> Vec<usize> {
        let skipped = if self.one_in(2) { 0 } else { self.below(shape.len() + 1) };
        shape[skipped..].iter().map(|&len| if self.one_in(5) { 1 } else { len }).collect()
    }

    pub(crate) fn scalar(&mut self, dtype: DType, values: Values) -> Scalar {
        let mut part = || match values {
            Values::Whole => self.rng.i8(-3..=3).into(),
            Values::Units => self.pick(&[1.0, -1.0]),
            Values::Awkward if dtype.is_float() && self.one_in(40) => {
                self.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0])
            }
            Values::Awkward => f64::from(self.rng.i8(-24..=24)) / 4.0,
        };
        match dtype.kind() {
            Kind::Bool => Scalar::Bool(part() > 0.0),
            Kind::Integer => Scalar::Int(part() as i64).cast(dtype),
            Kind::Complex if values != Values::Units => c128::new(part(), part()).into(),
            _ => Scalar::Float(part()).cast(dtype),
        }
    }

    pub(crate) fn contiguous(&mut self, shape: &[usize], dtype: DType, values: Values) -> Dense {
        with_type!(dtype, |T| Dense::from_fn(shape, |_| T::from_scalar(self.scalar(dtype, values))))
            .unwrap()
    }

    /// An array that may be transposed, stepped, reversed, broadcast or part of a larger one.
    pub(crate) fn array(&mut self, shape: &[usize], dtype: DType, values: Values) -> Dense {
        match self.below(8) {
            0..3 => self.contiguous(shape, dtype, values),
            3 => {
                let part = self.part_of(shape);
                self.array(&part, dtype, values).broadcast_to(shape).unwrap()
            }
            4 | 5 if !shape.is_empty() => {
                let (axis, step) = (self.below(shape.len()), self.pick(&[1_isize, 1, 2, -1]));
                let mut larger = shape.to_vec();
                larger[axis] = (shape[axis] + 1) * step.unsigned_abs();
                let mut subscripts = vec![Subscript::from(..); axis];
                subscripts.push(Subscript::from(..).step(step));
                let stepped = self.contiguous(&larger, dtype, values).slice(subscripts).unwrap();
                stepped.narrow(1, shape[axis], axis as isize).unwrap()
            }
            _ => {
                let order = self.permutation(shape.len());
                let turned: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
                let back: Vec<_> =
                    inverse_permutation(&order).iter().map(|&a| a as isize).collect();
                self.array(&turned, dtype, values).permute(back).unwrap()
            }
        }
    }

    pub(crate) fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..len).collect();
        self.rng.shuffle(&mut order);
        order
    }

    /// Positions on an axis of length `len`, of which some count from the end.
    pub(crate) fn indices(&mut self, shape: &[usize], len: usize) -> Dense {
        let dtype = self.pick(&[DType::I32, DType::I64]);
        let indices = Dense::from_fn(shape, |_| self.rng.i64(-(len as i64)..len as i64));
        indices.unwrap().cast(dtype).unwrap()
    }
}
