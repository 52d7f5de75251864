//! New numbers for the nodes of a sample, in memory that does not depend on the graph's size.
//!
//! The hash table is our own, so that it can come from the pool, and not branch on whether a node is
//! new. With hashbrown's and growing vectors, a whole sample took twice as long.

use tenuis_core::Result;
use tenuis_core::kernel::Buffer;
use tenuis_core::kernel::simd::prefetch;

/// Above every node and every number.
const NONE: u32 = u32::MAX;
/// How many nodes ahead a slot is prefetched.
const AHEAD: usize = 16;

/// Numbers nodes from 0, in the order in which they come.
pub(super) struct Numbering {
    /// The node that has each of the first `len` numbers, and room for more.
    nodes: Buffer<u32>,
    len: usize,
    /// Nodes and their numbers, with linear probing. At most half are taken.
    slots: Buffer<[u32; 2]>,
}

impl Numbering {
    /// Starts with some nodes, and has room for `more`. One that is repeated takes up each of its
    /// places, and has the number of the first.
    pub(super) fn new(first: &[u32], more: usize) -> Result<Self> {
        let most = first.len() + more;
        let (mut nodes, mut slots) = (Buffer::scratch(most + 1)?, Buffer::scratch(2 * most + 1)?);
        nodes[..first.len()].copy_from_slice(first);
        let table = &mut *slots;
        table.fill([NONE; 2]);
        for (number, &node) in first.iter().enumerate().rev() {
            table[slot_of(table, node)] = [node, number as u32];
        }
        Ok(Self { nodes, len: first.len(), slots })
    }

    /// The node that has each number.
    pub(super) fn nodes(&self) -> &[u32] {
        &self.nodes[..self.len]
    }

    /// What gives a node's number, if it has one.
    pub(super) fn lookup(&self) -> impl Fn(u32) -> Option<u32> + Sync {
        let table = &*self.slots;
        |node| Some(table[slot_of(table, node)][1]).filter(|&number| number != NONE)
    }

    /// Replaces each of some nodes by its number, and gives new ones the next. They must have room.
    pub(super) fn renumber(&mut self, list: &mut [u32]) {
        let (nodes, table, mut len) = (&mut *self.nodes, &mut *self.slots, self.len);
        for at in 0..list.len() {
            if let Some(&later) = list.get(at + AHEAD) {
                prefetch(&table[home(table, later)]);
            }
            let (node, slot) = (list[at], slot_of(table, list[at]));
            let number = table[slot][1].min(len as u32);
            (table[slot], nodes[len], list[at]) = ([node, number], node, number);
            len += usize::from(number == len as u32);
        }
        self.len = len;
    }
}

/// Where the search for a node starts. Two rounds of mixing leave no stride of ids in clusters.
#[inline(always)]
fn home(table: &[[u32; 2]], node: u32) -> usize {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let product = u64::from(node).wrapping_mul(ODD);
    let hash = (product ^ (product >> 32)).wrapping_mul(ODD);
    ((u128::from(hash) * table.len() as u128) >> 64) as usize
}

/// The slot that has a node, or the free one that it would take.
#[inline(always)]
fn slot_of(table: &[[u32; 2]], node: u32) -> usize {
    let mut slot = home(table, node);
    // The two ways to end the search are one test, which mostly has the same outcome.
    while (table[slot][0] ^ node).min(table[slot][0] ^ NONE) != 0 {
        slot = if slot + 1 == table.len() { 0 } else { slot + 1 };
    }
    slot
}
