//! The values of keys.

use std::sync::{Arc, OnceLock};

use tenuis_core::device::Key as Bits;
use tenuis_core::{Result, error};
use tenuis_random::Generator;
use tenuis_random::backend::{default_key, split_key};
use tenuis_sparse::prelude::*;

use super::Value;
use crate::ir::Key;

/// What a custom operation gave in one run. Split at each step of a loop, memos form a list. Only
/// what can compute a step again holds on to its part of that, so a plain loop keeps nothing.
#[derive(Default)]
pub(crate) struct Memo {
    results: OnceLock<Vec<Array>>,
    /// Those for this step and for the steps to come.
    split: OnceLock<[Arc<Self>; 2]>,
}

impl Memo {
    /// The results of the first call of `run`.
    pub(super) fn results(&self, run: impl FnOnce() -> Result<Vec<Array>>) -> Result<Vec<Array>> {
        if let Some(results) = self.results.get() {
            return Ok(results.clone());
        }
        let results = run()?;
        Ok(self.results.get_or_init(|| results).clone())
    }
}

// Left to itself, dropping a long list would recurse once for each step.
impl Drop for Memo {
    fn drop(&mut self) {
        let next = |memo: &mut Self| memo.split.take().and_then(|[_, next]| Arc::into_inner(next));
        let mut rest = next(self);
        while let Some(mut memo) = rest {
            rest = next(&mut memo);
        }
    }
}

/// The keys of one run. Draws take theirs from `generator`, or else from the default ones.
pub(crate) fn fresh_keys(
    keys: &[Key],
    mut generator: Option<&mut Generator>,
) -> Result<Vec<Value>> {
    let fresh = |key: &Key| match (key, &mut generator) {
        (Key::Random(_), Some(own)) => Ok(holding(own.next_key())),
        (Key::Random(device), None) => default_key(device).map(holding),
        (Key::Memo, _) => Ok(Value::Memo(Arc::default())),
    };
    keys.iter().map(fresh).collect()
}

/// A key for this step, and one for the steps to come.
pub(super) fn split(key: &Value) -> Result<[Value; 2]> {
    Ok(match key {
        Value::Memo(memo) => memo.split.get_or_init(Default::default).clone().map(Value::Memo),
        _ => split_key(bits(&key.clone().into_array()?)?).map(holding),
    })
}

pub(super) fn bits(key: &Array) -> Result<Bits> {
    bytemuck::try_pod_read_unaligned(bytemuck::cast_slice(&key.to_vec::<i32>()?))
        .map_err(|_| error!(Value, "a key is four numbers of i32"))
}

fn holding(bits: Bits) -> Value {
    Value::Array(Dense::from(bits.map(u32::cast_signed).to_vec()).into())
}
