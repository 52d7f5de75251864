//! The graph: each node points to those of its inputs.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;
use tenuis_dense::backend::composite::Composite;
use tenuis_sparse::backend::ZerosTemplate;
use tenuis_sparse::prelude::*;

use super::{Mode, mode};
use crate::Tensor;
use crate::custom::DynCustomOp;
use crate::derivative::SavedInput;
use crate::op::BasicOp;

/// Numbers rise with time, so an input's node always has a lower one than its result's.
fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The identity of a parameter, which outlasts changes to its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ParamId {
    number: u64,
    /// Whether it is one rank's part of a table. Its gradient is made in other processes too.
    pub(super) is_shard: bool,
}

impl ParamId {
    pub(crate) fn new() -> Self {
        Self { number: next_number(), is_shard: false }
    }

    pub(crate) fn of_shard() -> Self {
        Self { is_shard: true, ..Self::new() }
    }
}

/// One value of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// The parameter.
    pub param: ParamId,
    node: u64,
}

/// One output of a node.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(super) node: Arc<Node>,
    pub(super) output: usize,
}

/// For each input, its origin if a gradient flows to it.
pub(super) type Origins = SmallVec<[Option<Origin>; 2]>;

pub(super) struct Node {
    pub(super) number: u64,
    pub(super) origins: Origins,
    pub(super) kind: Kind,
    /// Whether a row-sparse gradient can reach a parameter from here as it is.
    takes_rows: bool,
}

pub(super) enum Kind {
    /// With the rows that it has grown to since it got this value, or else 0.
    Param(ParamId, ZerosTemplate, AtomicUsize),
    /// `backward` takes the record away.
    Operation(Mutex<Option<Box<Record>>>),
    /// An operation that ran in [`Mode::Unsure`], and was not recorded.
    Unsure,
}

/// What the derivative of an operation needs. It holds no tensor, so the graph has no cycles.
#[derive(Clone)]
pub(super) struct Record {
    pub(super) op: RecordedOp,
    pub(super) inputs: SmallVec<[SavedInput<Array>; 2]>,
    pub(super) outputs: SmallVec<[Array; 1]>,
}

#[derive(Clone)]
pub(super) enum RecordedOp {
    Basic(BasicOp),
    /// With the number of its results.
    Composite(Composite, usize),
    Custom(Arc<dyn DynCustomOp<Tensor>>),
}

impl Origin {
    pub(crate) fn param(id: ParamId, value: &Array) -> Self {
        Self::new(Origins::new(), Kind::Param(id, ZerosTemplate::of(value), 0.into()), true)
    }

    pub(super) fn operation(origins: Origins, record: Box<Record>, takes_rows: bool) -> Self {
        if mode() == Mode::Unsure {
            return Self::new(Origins::new(), Kind::Unsure, false);
        }
        Self::new(origins, Kind::Operation(Mutex::new(Some(record))), takes_rows)
    }

    fn new(origins: Origins, kind: Kind, takes_rows: bool) -> Self {
        Self {
            node: Arc::new(Node { number: next_number(), origins, kind, takes_rows }),
            output: 0,
        }
    }

    /// The tensor of another output of the same node.
    pub(super) fn sibling(&self, output: usize, array: Array) -> Tensor {
        let origin =
            array.dtype().is_inexact().then(|| Self { node: Arc::clone(&self.node), output });
        Tensor::with_origin(array, origin)
    }

    pub(crate) fn version(&self) -> Option<Version> {
        self.node.version()
    }

    pub(crate) fn grow_to(&self, rows: usize) {
        if let Kind::Param(.., grown_to) = &self.node.kind {
            grown_to.fetch_max(rows, Ordering::Relaxed);
        }
    }

    /// The rows of the parameter, if it has grown since it had this shape.
    pub(super) fn rows_beyond(&self, shape: &[usize]) -> Option<usize> {
        let Kind::Param(.., grown_to) = &self.node.kind else { return None };
        let rows = grown_to.load(Ordering::Relaxed);
        (rows > *shape.first()?).then_some(rows)
    }

    pub(super) fn takes_rows(&self) -> bool {
        self.node.takes_rows
    }
}

impl Node {
    pub(super) fn version(&self) -> Option<Version> {
        let Kind::Param(param, ..) = self.kind else { return None };
        Some(Version { param, node: self.number })
    }

    pub(super) fn record(&self) -> Option<MutexGuard<'_, Option<Box<Record>>>> {
        let Kind::Operation(record) = &self.kind else { return None };
        Some(record.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

// Left to itself, dropping a long chain would recurse once for each node.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = std::mem::take(&mut self.origins);
        while let Some(origin) = orphans.pop() {
            if let Some(mut node) = origin.and_then(|origin| Arc::into_inner(origin.node)) {
                orphans.append(&mut node.origins);
            }
        }
    }
}
