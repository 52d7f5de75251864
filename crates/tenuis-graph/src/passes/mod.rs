//! The changes that make a graph faster. An optimised body is run, and never differentiated.

mod bands;
mod batch;
mod fold;
mod fuse;
mod hoist;
mod lift;
mod merge;
mod pack;
mod prune;

pub(crate) use batch::Batch;
pub(crate) use fuse::{Executor, fuse};
pub(crate) use pack::is_packed;
pub(crate) use prune::only_outputs;
use tenuis_core::Result;

use crate::ir::{Body, LoopDraft, Op, Rewrite};
use crate::symbol::{Symbol, Symbols};
use crate::{Options, Pass};

pub(crate) fn optimize(body: &Body, options: Options) -> Result<Body> {
    let tidy = |body: &Body| {
        let merged = options.has(Pass::Merge).then(|| merge::merge(body));
        let body = merged.as_ref().unwrap_or(body);
        if options.has(Pass::Prune) { prune::prune(body) } else { body.clone() }
    };
    let body = Restructure(options).apply(&tidy(body), body.arguments())?;
    if !options.has(Pass::Pack) || !pack::has_products(&body) {
        return Ok(tidy(&body));
    }
    let pack = pack::Pack { hoists: options.has(Pass::Hoist) };
    Ok(tidy(&pack.apply(&tidy(&body), body.arguments())?))
}

/// The passes that add nodes, in one rebuilding.
struct Restructure(Options);

impl Rewrite for Restructure {
    fn record(&self, op: &Op, operands: Symbols, _: Option<u64>) -> Result<Symbols> {
        if self.0.has(Pass::Fold) {
            fold::record(op, operands)
        } else {
            Symbol::record(op.clone(), operands)
        }
    }

    fn close(&self, mut draft: LoopDraft) -> Result<Symbols> {
        if self.0.has(Pass::Hoist) {
            hoist::hoist(&mut draft);
        }
        if self.0.has(Pass::Lift) { lift::finish(draft) } else { draft.finish() }
    }

    fn decide(&self, predicate: &Symbol) -> Option<usize> {
        fold::branch_taken(predicate).filter(|_| self.0.has(Pass::Fold))
    }
}
