//! Optimising once for all lengths.
//!
//! Two bodies that differ only in lengths are wired alike, and a few of their nodes hold other
//! numbers. Those nodes are left *open*: no pass looks into them. The optimised body then serves any
//! further size, once its open nodes are filled in, and all sizes share its constants.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tenuis_core::Result;
use tenuis_dense::backend::Primitive;

use crate::Options;
use crate::cache::Cache;
use crate::ir::{Body, BodyNode, Op};
use crate::passes::{is_packed, optimize};

pub(crate) struct Compiler {
    pub(crate) options: Options,
    /// There is none if all lengths are fixed.
    known: Option<Cache<Optimised>>,
    compilations: AtomicUsize,
}

struct Optimised {
    source: Body,
    /// For each node of the source.
    is_open: Vec<bool>,
    body: Body,
}

impl Compiler {
    pub(crate) fn new(options: Options, has_many_sizes: bool) -> Arc<Self> {
        let known = has_many_sizes.then(Cache::default);
        Arc::new(Self { options, known, compilations: AtomicUsize::new(0) })
    }

    /// How often the passes have run.
    pub(crate) fn compilations(&self) -> usize {
        self.compilations.load(Ordering::Relaxed)
    }

    pub(crate) fn optimize(&self, body: &Body) -> Result<Body> {
        // What is done to a loop depends on its sizes through and through.
        let is_straight = || body.nodes.iter().all(|node| node.op.bodies().is_empty());
        let Some(known) = self.known.as_ref().filter(|_| is_straight()) else {
            return self.run_passes(body);
        };
        let mut is_open = vec![false; body.nodes.len()];
        if let Some(earlier) = known.find(|it| it.resembles(body)) {
            for (at, is_open) in is_open.iter_mut().enumerate() {
                *is_open = earlier.is_open[at] || !is_same_node(&earlier.source, body, at);
            }
            if is_open == earlier.is_open {
                return earlier.filled_from(body);
            }
        }
        let mut opened = body.clone();
        for (at, node) in opened.nodes.iter_mut().enumerate().filter(|&(at, _)| is_open[at]) {
            node.op = Op::Open { node: at, results: body.values[node.results.clone()].into() };
        }
        let optimised = Optimised { body: self.run_passes(&opened)?, source: opened, is_open };
        known.insert(optimised).filled_from(body)
    }

    fn run_passes(&self, body: &Body) -> Result<Body> {
        self.compilations.fetch_add(1, Ordering::Relaxed);
        optimize(body, self.options)
    }
}

impl Optimised {
    fn resembles(&self, body: &Body) -> bool {
        let packs = |body: &Body, node: &BodyNode| match node.operands[..] {
            [lhs, rhs] => is_packed(&body.values[lhs], &body.values[rhs]),
            _ => false,
        };
        // A product with a packed factor takes only so many rows.
        let is_product = |node: &&BodyNode| node.op.as_primitive() == Some(&Primitive::MatMul);
        let mut products = self.source.nodes.iter().filter(is_product);
        self.source.is_wired_like(body)
            && products.all(|node| packs(&self.source, node) == packs(body, node))
    }

    fn filled_from(&self, body: &Body) -> Result<Body> {
        self.body.retyped(body.input_signatures().to_vec(), &mut |node, _, _| match node.op {
            Op::Open { node, .. } => Ok(body.nodes[node].op.clone()),
            ref op => Ok(op.clone()),
        })
    }
}

/// Whether the passes would treat a node alike in two bodies that are wired alike.
fn is_same_node(first: &Body, second: &Body, position: usize) -> bool {
    let node = &first.nodes[position];
    // What becomes of these depends on their operand's shape: a view is dropped if it has that.
    let reads_shape = matches!(
        node.op.as_primitive(),
        Some(Primitive::Reshape(_) | Primitive::Broadcast(_) | Primitive::Reduce { .. })
    );
    node.op.is_same_as(&second.nodes[position].op)
        && (!reads_shape || first.values[node.operands[0]] == second.values[node.operands[0]])
}
