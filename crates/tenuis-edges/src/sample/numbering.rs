//! New numbers for the nodes of a sample, in memory that does not depend on the graph's size.

use hashbrown::HashMap;
use tenuis_core::kernel::reserve;
use tenuis_core::{Result, error};

/// Numbers nodes from 0, in the order in which they come.
#[derive(Default)]
pub(super) struct Numbering {
    /// The node that has each number.
    pub(super) nodes: Vec<u32>,
    numbers: HashMap<u32, u32>,
}

impl Numbering {
    /// Starts with these nodes. One that is repeated takes up each of its places, and has the number
    /// of the first.
    pub(super) fn of(nodes: &[i64]) -> Result<Self> {
        let mut numbering = Self::default();
        numbering.make_room(nodes.len())?;
        for (number, &node) in nodes.iter().enumerate() {
            numbering.nodes.push(node as u32);
            numbering.numbers.entry(node as u32).or_insert(number as u32);
        }
        Ok(numbering)
    }

    #[inline]
    pub(super) fn get(&self, node: u32) -> Option<u32> {
        self.numbers.get(&node).copied()
    }

    /// Replaces each of some nodes by its number, and gives new ones the next. The graph has `count`.
    pub(super) fn renumber(&mut self, nodes: &mut [u32], count: usize) -> Result<()> {
        self.make_room(nodes.len().min(count))?;
        for node in nodes {
            *node = *self.numbers.entry(*node).or_insert_with(|| {
                self.nodes.push(*node);
                self.nodes.len() as u32 - 1
            });
        }
        Ok(())
    }

    fn make_room(&mut self, more: usize) -> Result<()> {
        reserve(&mut self.nodes, more)?;
        let failure = |_| error!(Memory, "there is no memory to number {more} nodes");
        self.numbers.try_reserve(more).map_err(failure)
    }
}
