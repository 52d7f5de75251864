//! The best of the items that one query has met so far.

use tenuis_core::Result;
use tenuis_core::kernel::reserve;

/// Up to this `k`, moving the worse candidates down costs less than selecting later.
const SHORT: usize = 32;

/// An item and its score. The better of two is the greater: by score, with NaN on top, and then by
/// the lower item. That order is total, so the best do not depend on the order in which they come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate(i128);

impl Candidate {
    #[inline]
    pub(super) fn new(score: f64, item: usize) -> Self {
        // Adding zero turns -0 into 0.
        let bits = if score.is_nan() { i64::MAX } else { (score + 0.0).to_bits() as i64 };
        Self(i128::from(flip_negative(bits)) << 64 | i128::from(!(item as u64)))
    }

    #[inline]
    pub(super) fn score(self) -> f64 {
        f64::from_bits(flip_negative((self.0 >> 64) as i64) as u64)
    }

    pub(super) fn item(self) -> usize {
        !(self.0 as u64) as usize
    }
}

/// Makes the bits of floats compare as the floats do, and back.
#[inline]
fn flip_negative(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// What may be ranked.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    /// At least 1.
    pub(super) k: usize,
    /// The items that each query leaves out, ascending; or nothing, if none does.
    pub(super) excluded: &'a [&'a [i64]],
    pub(super) skips_zeros: bool,
}

impl<'a> Rules<'a> {
    pub(super) fn shortlist(self, query: usize) -> Shortlist<'a> {
        let Self { k, excluded, skips_zeros } = self;
        let (excluded, bar) = (excluded.get(query).copied(), Candidate::new(f64::NEG_INFINITY, 0));
        Shortlist { kept: Vec::new(), bar, k, excluded: excluded.unwrap_or(&[]), skips_zeros }
    }
}

/// A short list is kept in order. A longer one gathers twice `k` candidates in no order, and then
/// keeps the better half, which takes constant time for each even if the scores keep rising.
pub(super) struct Shortlist<'a> {
    kept: Vec<Candidate>,
    /// What a candidate must beat.
    bar: Candidate,
    k: usize,
    excluded: &'a [i64],
    skips_zeros: bool,
}

impl Shortlist<'_> {
    /// No lower score can be among the best. Nor can an equal one, of a later item than all so far.
    #[inline]
    pub(super) fn floor(&self) -> f64 {
        self.bar.score()
    }

    /// Of the items that score 0, only the first so many can be among the best.
    pub(super) fn enough_zeros(&self) -> usize {
        if self.skips_zeros { 0 } else { self.k + self.excluded.len() }
    }

    /// Each item may be offered once.
    #[inline]
    pub(super) fn offer(&mut self, score: f64, item: usize) -> Result<()> {
        let candidate = Candidate::new(score, item);
        if candidate <= self.bar
            || (self.skips_zeros && score == 0.0)
            || self.excluded.binary_search(&(item as i64)).is_ok()
        {
            return Ok(());
        }
        if self.k <= SHORT {
            return self.insert(candidate);
        }
        reserve(&mut self.kept, 1)?;
        self.kept.push(candidate);
        if self.kept.len() / 2 == self.k {
            self.prune();
        }
        Ok(())
    }

    #[inline]
    fn insert(&mut self, candidate: Candidate) -> Result<()> {
        if let room @ 1.. = self.k - self.kept.len() {
            reserve(&mut self.kept, room)?;
            self.kept.push(candidate);
        }
        let (kept, mut place) = (&mut self.kept[..], 0);
        for at in (1..kept.len()).rev() {
            if kept[at - 1] > candidate {
                place = at;
                break;
            }
            kept[at] = kept[at - 1];
        }
        kept[place] = candidate;
        self.bar = kept.get(self.k - 1).copied().unwrap_or(self.bar);
        Ok(())
    }

    /// Takes in what another list of the same query has kept of other items. No offer may follow.
    pub(super) fn absorb(&mut self, other: &Self) -> Result<()> {
        reserve(&mut self.kept, other.kept.len())?;
        self.kept.extend(&other.kept);
        self.prune();
        Ok(())
    }

    /// The best, in order.
    pub(super) fn finish(mut self) -> Vec<Candidate> {
        self.prune();
        self.kept.sort_unstable_by(|a, b| b.cmp(a));
        self.kept.shrink_to_fit();
        self.kept
    }

    #[inline(never)]
    fn prune(&mut self) {
        if self.kept.len() > self.k {
            self.bar = *self.kept.select_nth_unstable_by(self.k - 1, |a, b| b.cmp(a)).1;
            self.kept.truncate(self.k);
        }
    }
}
