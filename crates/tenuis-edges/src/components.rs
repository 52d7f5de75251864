//! Connected components, by a union-find that all threads work on at once.
//!
//! A node's parent is never above it, so there is no cycle, and a component's root ends as its lowest
//! node whatever the order of the joins. A root gets a parent only by compare-and-swap. Any other
//! node is only ever pointed at an ancestor, so those stores may race, and all may be relaxed.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_core::kernel::tuning::RANDOM_ACCESS_COST;
use tenuis_core::kernel::{parallel, try_collect};

use crate::Edges;

/// What [`Edges::components`] finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Components {
    /// How many there are. A node without edges is one.
    pub count: usize,
    /// Each node's component, as `i64`. They are numbered in the order of their lowest nodes.
    pub labels: Tensor,
}

impl Edges {
    /// The weakly connected components, for which the direction of an edge does not count.
    ///
    /// ```
    /// # use tenuis_autograd::prelude::*;
    /// let components = tenuis_edges::Edges::new([3, 1], [0, 4], 5)?.components()?;
    /// assert_eq!(components.labels.to_vec::<i64>()?, [0, 1, 2, 0, 1]);
    /// # Ok::<(), tenuis_autograd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the numbers of sources and targets differ.
    pub fn components(&self) -> Result<Components> {
        named("components", || {
            let (nodes, pattern) = (self.node_count()?, self.pattern()?);
            let parents = try_collect((0..nodes as u32).map(|node| Ok(AtomicU32::new(node))))?;
            let step = parallel::long_task_len(self.len(), RANDOM_ACCESS_COST);
            let tasks = pattern.sources().chunks(step).zip(pattern.targets().chunks(step));
            parallel::for_each(tasks, |(sources, targets)| {
                for (&source, &target) in sources.iter().zip(targets) {
                    let [a, b] = [source, target].map(|node| parents[node as usize].load(Relaxed));
                    if a != b {
                        join(&parents, source as u32, target as u32);
                    }
                }
            });

            let (mut labels, mut count) = (Dense::zeros(nodes, DType::I64)?, 0);
            let out = labels.as_mut_slice::<i64>()?;
            for (node, parent) in parents.into_iter().map(AtomicU32::into_inner).enumerate() {
                let is_root = parent as usize == node;
                out[node] = if is_root { count as i64 } else { out[parent as usize] };
                count += usize::from(is_root);
            }
            Ok(Components { count, labels: labels.to(self.device())?.into() })
        })
    }
}

fn join(parents: &[AtomicU32], mut a: u32, mut b: u32) {
    loop {
        (a, b) = (root(parents, a), root(parents, b));
        let (low, high) = (a.min(b), a.max(b));
        if a == b || parents[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok() {
            return;
        }
    }
}

/// Also points each node on the way at its grandparent.
fn root(parents: &[AtomicU32], mut node: u32) -> u32 {
    let mut parent = parents[node as usize].load(Relaxed);
    loop {
        let grandparent = parents[parent as usize].load(Relaxed);
        if grandparent == parent {
            return parent;
        }
        parents[node as usize].store(grandparent, Relaxed);
        (node, parent) = (parent, grandparent);
    }
}
