//! Which thread takes which task.
//!
//! Each thread is dealt a stretch of neighbouring tasks. So it reads memory in one long run, and in
//! the next operation meets the same part of an array, which its own cache still holds.

use std::ops::Range;

pub(crate) struct Deal<T> {
    tasks: Vec<Option<T>>,
    /// The tasks that are left in each hand.
    hands: Vec<Range<usize>>,
}

impl<T> Deal<T> {
    pub(crate) fn new(tasks: Vec<Option<T>>, hands: usize) -> Self {
        let start = |hand: usize| (hand * tasks.len()).div_ceil(hands);
        Self { hands: (0..hands).map(|hand| start(hand)..start(hand + 1)).collect(), tasks }
    }

    /// The first task of this hand or, once that is empty, the last of the fullest.
    pub(crate) fn next(&mut self, hand: usize) -> Option<T> {
        let task = match self.hands[hand].next() {
            Some(own) => own,
            None => self.hands.iter_mut().max_by_key(ExactSizeIterator::len)?.next_back()?,
        };
        self.tasks[task].take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hand_is_played_from_its_start_and_taken_from_its_end() {
        let mut deal = Deal::new((0..8).map(Some).collect(), 3);
        let taken = [2, 2, 0, 2, 2, 2, 2, 2, 1].map(|hand| deal.next(hand));
        assert_eq!(taken[..8], [6, 7, 0, 5, 4, 2, 3, 1].map(Some));
        assert_eq!(taken[8], None);
    }
}
