//! Keys, which make a draw or a custom operation a plain function of its operands.
//!
//! Such a node takes a key as its first operand, and gives the same results whenever it runs on the
//! same key. So a backward pass may compute it again, and a pass may treat it like any other node.

use std::collections::HashMap;

use smallvec::smallvec;
use tenuis_core::Result;
use tenuis_dense::backend::Type;
use tenuis_sparse::backend::Signature;
use tenuis_sparse::prelude::*;

use super::op::dense;
use super::{Bound, LoopDraft, Op, Region};
use crate::Symbol;

/// An input of a graph that each run supplies by itself.
#[derive(Clone)]
pub(crate) enum Key {
    /// The bits that decide a draw, from the generator of a device.
    Random(Device),
    /// A place to keep the results of a custom operation, which might not repeat them.
    Memo,
}

impl Key {
    /// Keys stay on the host, so that no draw waits for a device to give its key.
    pub(crate) fn signature(&self) -> Signature {
        let len = if let Self::Random(_) = self { 4 } else { 0 };
        dense(Type { shape: len.into(), dtype: DType::I32, device: Device::cpu() })
    }

    /// A symbol for a key of this kind that nothing else has.
    pub(crate) fn fresh(&self) -> Symbol {
        Symbol::leaf(Op::Key(self.clone()), self.signature())
    }

    pub(crate) fn of(symbol: &Symbol) -> Option<Self> {
        if let Op::Key(key) = symbol.op() { Some(key.clone()) } else { None }
    }
}

impl LoopDraft {
    /// Makes each key that the body asked for a state, which is split anew at each step.
    pub(crate) fn with_keys_carried(self) -> Result<Self> {
        let region = Region::of(self.outputs(), |x| x.node.number < self.start);
        let is_own_key = |x: &&Symbol| Key::of(x).is_some() && x.node.number > self.start;
        let (mut swaps, mut states, mut next) = (HashMap::new(), Vec::new(), Vec::new());
        for key in region.frontier.iter().filter(is_own_key) {
            // A loop that never takes a step uses up no draw.
            let state = match self.schedule.steps {
                0 => Bound::whole(&Array::zeros(key.shape(), (key.dtype(), key.device()))?.into()),
                _ => Bound::whole(key),
            };
            let mut split = Symbol::record(Op::SplitKey, smallvec![state.inner.clone()])?;
            next.extend(split.pop());
            swaps.insert(key.id(), split.remove(0));
            states.push(state);
        }
        if swaps.is_empty() {
            return Ok(self);
        }
        let mut draft = self.with_outputs_from(&region, swaps)?;
        draft.carried.extend(states);
        draft.next.extend(next);
        Ok(draft)
    }
}
