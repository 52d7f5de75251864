//! The time that each node takes.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use tenuis_core::Result;
use tenuis_sparse::backend::Signature;

use super::plan::Action;
use crate::ir::Described;

/// The times of one run of a compiled graph. It prints as a table.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    nodes: Vec<NodeTime>,
}

/// The time of one node, as it is after compiling.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeTime {
    /// Its operation.
    pub name: String,
    /// The dtypes and shapes of its results.
    pub results: String,
    /// How many loops and branches it is in.
    pub depth: usize,
    /// How often it ran.
    pub calls: usize,
    /// For all of those, with the nodes inside it.
    pub time: Duration,
}

impl Profile {
    /// The nodes that ran, in order, each followed by those inside it. A loop that runs as a flat
    /// program is one node; compile without [`Pass::Flatten`](crate::Pass::Flatten) to see inside.
    pub fn nodes(&self) -> &[NodeTime] {
        &self.nodes
    }

    /// The time of all nodes.
    pub fn total(&self) -> Duration {
        self.nodes.iter().filter(|node| node.depth == 0).map(|node| node.time).sum()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:>12} {:>8}  node", "ms", "calls")?;
        for NodeTime { name, results, depth, calls, time } in &self.nodes {
            let (ms, indent) = (time.as_secs_f64() * 1e3, 2 * depth);
            writeln!(f, "{ms:12.4} {calls:8}  {:indent$}{name} -> {results}", "")?;
        }
        write!(f, "{:12.4} {:8}  in all", self.total().as_secs_f64() * 1e3, "")
    }
}

/// Times actions, if it is on.
pub(crate) struct Clock(Option<Times>);

#[derive(Default)]
struct Times {
    /// Each node, after the positions of those that it is in and its own.
    nodes: Vec<(Vec<usize>, NodeTime)>,
    /// The position of each action, by its address.
    positions: HashMap<usize, usize>,
    running: Vec<usize>,
}

impl Clock {
    pub(crate) fn off() -> Self {
        Self(None)
    }

    pub(crate) fn on() -> Self {
        Self(Some(Times::default()))
    }

    pub(crate) fn into_profile(self) -> Profile {
        let mut nodes = self.0.unwrap_or_default().nodes;
        nodes.sort_by(|a, b| a.0.cmp(&b.0));
        Profile { nodes: nodes.into_iter().map(|(_, node)| node).collect() }
    }

    #[inline]
    pub(super) fn time<R>(
        &mut self,
        action: &Action,
        results: &[Signature],
        run: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        let Some(times) = &mut self.0 else { return run(self) };
        let (position, start) = (times.enter(action, results), Instant::now());
        let outcome = run(self)?;
        results.iter().try_for_each(|result| result.ty.device.synchronize())?;
        if let Some(times) = &mut self.0 {
            times.running.pop();
            times.nodes[position].1.time += start.elapsed();
        }
        Ok(outcome)
    }
}

impl Times {
    fn enter(&mut self, action: &Action, results: &[Signature]) -> usize {
        let position =
            *self.positions.entry(std::ptr::from_ref(action).addr()).or_insert(self.nodes.len());
        self.running.push(position);
        if position == self.nodes.len() {
            let results: Vec<_> =
                results.iter().map(|result| Described(result).to_string()).collect();
            let (name, results, depth) =
                (action.name().to_owned(), results.join(", "), self.running.len() - 1);
            self.nodes.push((
                self.running.clone(),
                NodeTime { name, results, depth, calls: 0, time: Duration::ZERO },
            ));
        }
        self.nodes[position].1.calls += 1;
        position
    }
}
