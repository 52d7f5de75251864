//! Dividing many positions by one length.

use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Result, with_index};
use tenuis_dense::prelude::*;

use super::host;
use crate::cpu::Output;

/// Divides numbers below 2⁶³ with a multiplication (Granlund and Montgomery, 1994).
#[derive(Clone, Copy)]
pub(super) struct Divisor {
    reciprocal: u64,
    shift: u32,
}

impl Divisor {
    pub(super) fn new(divisor: usize) -> Self {
        let shift = divisor.next_power_of_two().ilog2();
        Self { reciprocal: (1_u128 << (63 + shift)).div_ceil(divisor.max(1) as u128) as u64, shift }
    }

    #[inline(always)]
    pub(super) fn quotient(self, dividend: usize) -> usize {
        (((dividend as u128 * u128::from(self.reciprocal)) >> 63) as u64 >> self.shift) as usize
    }
}

/// The coordinates of row-major positions, with a row for each of one or more axes.
pub(crate) fn unravel(positions: &Dense, lens: &[usize], dtype: DType) -> Result<Dense> {
    let positions = positions.packed(DType::I64)?;
    with_index!(dtype, |I| unravel_to::<I>(host(&positions), lens))
}

fn unravel_to<I: Index>(positions: &[i64], lens: &[usize]) -> Result<Dense> {
    let mut out = Output::<I>::new([lens.len(), positions.len()])?;
    let mut inner = 1;
    for (axis, row) in out.slice().chunks_mut(positions.len().max(1)).enumerate().rev() {
        let (len, step, wrap) = (lens[axis], Divisor::new(inner), Divisor::new(lens[axis]));
        parallel::for_each_rows(row, 1, 2, |first, out| {
            let pairs = out.iter_mut().zip(positions[first..].iter().map(|at| at.position()));
            let wrapped = |steps: usize| I::at(steps - wrap.quotient(steps) * len);
            match (axis, inner) {
                (0, 1) => pairs.for_each(|(out, at)| *out = I::at(at)),
                (0, _) => pairs.for_each(|(out, at)| *out = I::at(step.quotient(at))),
                (_, 1) => pairs.for_each(|(out, at)| *out = wrapped(at)),
                _ => pairs.for_each(|(out, at)| *out = wrapped(step.quotient(at))),
            }
        });
        inner *= len;
    }
    Ok(out.finish())
}
