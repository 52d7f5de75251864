//! Losses with a term for each pair of elements, and their gradients, each in one pass.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tenuis_core::Result;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::{Isa, vectorize};

use super::softmax::long_sum;
use super::{Float, elements, written};
use crate::prelude::*;
use crate::primitive::Type;

/// A function of the elements of two arrays.
pub(super) struct Pairwise<T, F> {
    /// Its work, in additions.
    cost: usize,
    /// Whether the loss is each term, and not their mean.
    each: bool,
    function: F,
    float: PhantomData<T>,
}

impl<T: Float, F: Fn(Isa, T, T) -> T + Copy + Sync> Pairwise<T, F> {
    pub(super) fn new(cost: usize, each: bool, function: F) -> Self {
        Self { cost, each, function, float: PhantomData }
    }

    /// The loss whose terms the function gives. It declines unless their sum is finite.
    pub(super) fn loss(&self, x: &Dense, y: &Dense) -> Result<Option<Dense>> {
        const PIECE: usize = 1024;
        let (ty, operands) = (Type::of(x), [x.contiguous()?, y.contiguous()?]);
        let [x, y] = operands.each_ref().map(elements::<T>);
        if self.each {
            let declines = AtomicBool::new(false);
            let terms = written(ty, |out| {
                parallel::for_each_rows(out, 1, self.cost, |first, out: &mut [T]| {
                    declines
                        .fetch_or(!self.write(&x[first..], &y[first..], out).is_finite(), Relaxed);
                });
            })?;
            return Ok((!declines.into_inner()).then_some(terms));
        }
        let sums =
            parallel::map(parallel::ranges(x.len(), parallel::task_len(self.cost)), |part| {
                let (mut terms, pieces) = ([T::ZERO; PIECE], x[part.clone()].chunks(PIECE));
                let pieces = pieces.zip(y[part].chunks(PIECE));
                pieces.map(|(x, y)| self.write(x, y, &mut terms[..x.len()])).sum::<f64>()
            });
        let mean = sums.iter().sum::<f64>() / x.len() as f64;
        mean.is_finite().then(|| written(ty.with_shape([]), |out| out[0] = T::of(mean))).transpose()
    }

    /// Writes terms, and gives their sum.
    fn write(&self, x: &[T], y: &[T], terms: &mut [T]) -> f64 {
        vectorize(
            #[inline(always)]
            |isa| {
                // A copy keeps what it captures in registers.
                let function = self.function;
                for ((term, &x), &y) in terms.iter_mut().zip(x).zip(y) {
                    *term = function(isa, x, y);
                }
                long_sum(terms).wide()
            },
        )
    }

    /// The gradient of `x`, given that of the loss, if the function is the slope of a term.
    pub(super) fn gradient(&self, [x, y, g]: [&Dense; 3]) -> Result<Dense> {
        let (ty, operands) = (Type::of(x), [x.contiguous()?, y.contiguous()?, g.contiguous()?]);
        let [x, y, g] = operands.each_ref().map(elements::<T>);
        let share = if self.each { T::ONE } else { T::of(g[0].wide() / x.len() as f64) };
        written(ty, |out| {
            parallel::for_each_rows(out, 1, self.cost, |first, out: &mut [T]| {
                vectorize(
                    #[inline(always)]
                    |isa| {
                        let (function, share) = (self.function, share);
                        for ((out, &x), &y) in out.iter_mut().zip(&x[first..]).zip(&y[first..]) {
                            *out = function(isa, x, y) * share;
                        }
                        if self.each {
                            out.iter_mut().zip(&g[first..]).for_each(|(out, &g)| *out = *out * g);
                        }
                    },
                );
            });
        })
    }
}
