//! The arrays that are kept for one parameter, laid out to suit its steps.
//!
//! A lazy step on a large table spends most of its time translating addresses. With its two states
//! as one *pair*, row by row, each row takes two translations instead of three.

use tenuis_autograd::prelude::*;
use tenuis_core::Shape;

pub(crate) type Named = (&'static str, Dense);

#[derive(Clone, Debug)]
pub(crate) struct Store {
    /// The first two arrays, stacked along axis 1, if they are paired.
    pair: Option<([&'static str; 2], Dense)>,
    others: Vec<Named>,
}

impl Store {
    pub(crate) fn new(arrays: Vec<Named>) -> Self {
        Self { pair: None, others: arrays }
    }

    /// Each array by itself. Those of a pair are views.
    pub(crate) fn named(&self) -> Result<Vec<Named>> {
        let paired = self.pair.iter().flat_map(|(names, pair)| {
            (0..).zip(*names).map(|(which, name)| Ok((name, pair.select(which, 1)?)))
        });
        paired.chain(self.others.iter().cloned().map(Ok)).collect()
    }

    pub(crate) fn last_mut(&mut self) -> Option<&mut Named> {
        self.others.last_mut()
    }

    /// The arrays as the kernel takes them.
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Dense> {
        let pair = self.pair.iter_mut().map(|(_, pair)| pair);
        pair.chain(self.others.iter_mut().map(|(_, array)| array))
    }

    /// Pairs the first two arrays. If they `are_zero`, no page is touched before a step needs it.
    pub(crate) fn pair(&mut self, are_zero: bool) -> Result<()> {
        if let (None, [(first_name, first), (second_name, second), ..]) =
            (&self.pair, &self.others[..])
        {
            let (rows, row) = first.shape().split_at(1);
            let pair = match are_zero {
                true => Dense::zeros(Shape::from([rows, &[2], row].concat()), first.dtype())?,
                false => Dense::stack(&[first, second], 1)?,
            };
            self.pair = Some(([*first_name, *second_name], pair));
            self.others.drain(..2);
        }
        Ok(())
    }

    pub(crate) fn unpair(&mut self) -> Result<()> {
        if self.pair.is_some() {
            *self = Self::new(self.named()?);
        }
        Ok(())
    }
}
