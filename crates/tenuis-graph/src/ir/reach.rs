//! Which values some outputs are computed from, through loops and branches too.

use std::collections::HashMap;

use super::{Body, Loop, Op, Stop};

/// What is known to be needed in one body. Marking costs only what it newly reaches.
pub(crate) struct Reach<'a> {
    body: &'a Body,
    /// Whether it follows only the ways that a gradient takes.
    is_for_gradients: bool,
    is_reached: Vec<bool>,
    /// The same for subgraphs, by their node's position and their own.
    inner: HashMap<(usize, usize), Reach<'a>>,
}

impl<'a> Reach<'a> {
    pub(crate) fn new(body: &'a Body, is_for_gradients: bool) -> Self {
        Self {
            body,
            is_for_gradients,
            is_reached: vec![false; body.values.len()],
            inner: HashMap::new(),
        }
    }

    pub(crate) fn has(&self, value: usize) -> bool {
        self.is_reached[value]
    }

    /// That of a subgraph of a node that was reached.
    pub(crate) fn inside(&self, node: usize, subgraph: usize) -> &Self {
        &self.inner[&(node, subgraph)]
    }

    /// Marks a value and all that it needs, and gives the inputs that were not marked before.
    pub(crate) fn mark(&mut self, value: usize) -> Vec<usize> {
        let (body, mut unseen, mut inputs) = (self.body, vec![value], Vec::new());
        while let Some(value) = unseen.pop() {
            let is_blocked = self.is_for_gradients && !body.values[value].ty.dtype.is_inexact();
            if is_blocked || std::mem::replace(&mut self.is_reached[value], true) {
                continue;
            }
            let Some(position) = body.source(value) else {
                inputs.push(value);
                continue;
            };
            let (node, follows_all) = (&body.nodes[position], !self.is_for_gradients);
            let result = value - node.results.start;
            let operands = match &node.op {
                Op::Loop(it) => self.enter(position, 0, &it.body).mark_result(it, result),
                Op::Cond(branches) => {
                    let mut operands = vec![0];
                    for (at, branch) in branches.iter().enumerate() {
                        let inputs = self.enter(position, at, branch).mark(branch.outputs[result]);
                        operands.extend(inputs.into_iter().map(|input| 1 + input));
                    }
                    operands
                }
                op => (0..node.operands.len())
                    .filter(|&at| follows_all || op.passes_gradient(at))
                    .collect(),
            };
            unseen.extend(operands.into_iter().map(|at| node.operands[at]));
        }
        inputs
    }

    /// As [`mark`](Self::mark), for a result of the loop whose body this is. Gives its operands.
    pub(crate) fn mark_result(&mut self, it: &Loop, result: usize) -> Vec<usize> {
        let mut operands =
            Vec::from_iter((it.schedule.stop == Stop::Count).then_some(it.body.inputs));
        let mut unseen = Vec::from_iter(it.test());
        // A last state is also the first one, if no step runs.
        unseen.extend(
            result.checked_sub(1).map(|at| if at < it.carried { at } else { it.body.outputs[at] }),
        );
        while let Some(value) = unseen.pop() {
            let inputs = self.mark(value);
            unseen.extend(
                inputs.iter().filter(|&&at| at < it.carried).map(|&state| it.body.outputs[state]),
            );
            operands.extend(inputs);
        }
        operands
    }

    fn enter(&mut self, node: usize, subgraph: usize, body: &'a Body) -> &mut Self {
        let is_for_gradients = self.is_for_gradients;
        self.inner.entry((node, subgraph)).or_insert_with(|| Self::new(body, is_for_gradients))
    }
}
