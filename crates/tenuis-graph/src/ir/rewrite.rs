//! Building a graph again, subgraphs included, with a change.

use tenuis_core::Result;

use super::{Body, LoopDraft, Op, close_cond};
use crate::symbol::{Symbol, Symbols, next_number};

/// A change. A subgraph is rebuilt on its captured symbols themselves, so a change sees what they
/// are.
pub(crate) trait Rewrite {
    /// Records a node that has no subgraph. Directly in a loop's body, symbols whose numbers are
    /// below `loop_start` are the same in every step.
    fn record(&self, op: &Op, operands: Symbols, loop_start: Option<u64>) -> Result<Symbols>;

    /// Records a loop whose body is rebuilt.
    fn close(&self, draft: LoopDraft) -> Result<Symbols> {
        draft.finish()
    }

    /// The branch that a predicate always takes, if that is known.
    fn decide(&self, _predicate: &Symbol) -> Option<usize> {
        None
    }

    /// The changed body, for `inputs` in the place of its own.
    fn apply(&self, body: &Body, inputs: Vec<Symbol>) -> Result<Body> {
        Ok(Body::between(&inputs, &self.replay(body, inputs.clone(), None)?))
    }

    fn replay(
        &self,
        body: &Body,
        inputs: Vec<Symbol>,
        loop_start: Option<u64>,
    ) -> Result<Vec<Symbol>> {
        body.replay_by(inputs, |op, operands| match op {
            Op::Loop(it) => self.close(it.open(&operands, false, |start, inputs| {
                self.replay(&it.body, inputs, Some(start))
            })?),
            Op::Cond(branches) => {
                let branch = |at: usize, loop_start| {
                    self.replay(&branches[at], operands[1..].to_vec(), loop_start)
                };
                if let Some(taken) = self.decide(&operands[0]) {
                    return branch(taken, loop_start).map(Symbols::from);
                }
                let start = next_number();
                close_cond(&operands[0], start, &[], [branch(0, None)?, branch(1, None)?])
            }
            _ => self.record(op, operands, loop_start),
        })
    }
}
