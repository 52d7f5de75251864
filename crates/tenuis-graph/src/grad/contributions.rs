//! Adding up the contributions to one gradient.

use tenuis_autograd::backend::{Accumulator, Contribution};
use tenuis_core::{DType, Result};
use tenuis_sparse::backend::SparseOp;

use super::presence::{Gradient, Presence};
use crate::Symbol;

/// A contribution, and the condition under which it exists.
pub(super) type MaybeContribution = Gradient<Contribution<Symbol>>;

/// The sum, which exists whenever one of its contributions does. Without a `dtype` it has theirs.
pub(super) fn total(
    terms: Vec<MaybeContribution>,
    dtype: Option<DType>,
) -> Result<Option<Gradient>> {
    let presence = Presence::any(terms.iter().map(|term| &term.presence))?;
    let rows = if let [only] = &terms[..] { only.rows.clone() } else { None };
    let is_clean = terms.iter().all(|term| term.is_clean || term.presence != presence);
    let masked = |term: MaybeContribution| match term.value {
        value if term.is_clean || term.presence == presence => Ok(value),
        value => value.try_map(|value| term.presence.mask(value)),
    };
    let value = sum(terms.into_iter().map(masked).collect::<Result<_>>()?, dtype)?;
    Ok(value.map(|value| Gradient { value, presence, is_clean, rows }))
}

/// The sparse array that gave `gradient` when it was masked by `pattern`, if one did. Masking
/// costs the whole pattern, so loops and branches leave it until all contributions are added up.
pub(super) fn before_masking(gradient: &Symbol, pattern: &Symbol) -> Option<Symbol> {
    let (Some(SparseOp::Mask), [mask, entries]) =
        (gradient.op().as_sparse(), &gradient.node.operands[..])
    else {
        return None;
    };
    (mask.id() == pattern.id() && entries.is_sparse()).then(|| entries.clone())
}

fn sum(terms: Vec<Contribution<Symbol>>, dtype: Option<DType>) -> Result<Option<Symbol>> {
    // Symbols hold no values, so none is merged early.
    let mut sum = Accumulator::new(|_| 0);
    let mut first = None;
    for term in terms {
        sum.add(match term {
            // A subgraph's entries may have any format, and only those of one can wait together.
            Contribution::Unmasked { grad, pattern }
                if *first.get_or_insert(grad.signature().structure)
                    != grad.signature().structure =>
            {
                Contribution::Whole(grad.sparse_mask(&pattern)?)
            }
            term => term,
        })?;
    }
    match dtype {
        Some(dtype) => sum.total_as(dtype),
        None => sum.total(),
    }
}
