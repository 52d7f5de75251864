//! The sum of what the steps of a loop give.

use tenuis_core::Result;
use tenuis_sparse::internal::{Signature, SparseBackend, SparseOp};
use tenuis_sparse::prelude::*;

use super::value::blank;

/// Sparse terms wait until they hold this many values, and `GROWTH` times as many as their sum so
/// far. So memory follows the sum, and merging it again adds a constant share to the work.
const LEAST_WAITING: usize = 1 << 18;
const GROWTH: usize = 4;

/// Dense terms are added in place, and sparse ones are merged many at a time.
#[derive(Default)]
pub(super) struct RunningSum {
    /// The sum so far, and then those that wait.
    terms: Vec<Array>,
    waiting: usize,
}

impl RunningSum {
    pub(super) fn add(&mut self, term: Array) -> Result<()> {
        match self.terms.first_mut() {
            None => self.terms.push(term),
            Some(sum) if !term.is_sparse() => sum.try_add_assign(&term)?,
            Some(sum) => {
                let most = LEAST_WAITING.max(GROWTH * weight(sum)?);
                self.waiting += weight(&term)?;
                self.terms.push(term);
                if self.waiting > most {
                    *self = Self { terms: vec![self.merged()?], waiting: 0 };
                }
            }
        }
        Ok(())
    }

    pub(super) fn total(mut self, signature: &Signature) -> Result<Array> {
        match self.terms.len() {
            0 => blank(signature),
            1 => Ok(self.terms.remove(0)),
            _ => self.merged(),
        }
    }

    fn merged(&self) -> Result<Array> {
        Array::apply_sparse(SparseOp::AddAll, &self.terms.iter().collect::<Vec<_>>())
    }
}

/// The memory of a sparse array, in values; its own header counts as some.
fn weight(term: &Array) -> Result<usize> {
    Ok(term.values()?.size()? + size_of::<Array>())
}
