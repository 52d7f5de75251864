//! A rank's description of a call, and the error that results if the ranks' descriptions differ.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use tenuis_core::{Error, ErrorKind, error};

/// An error's kind is sent as its index here. A kind that is not listed arrives as the first.
const KINDS: [ErrorKind; 13] = {
    use ErrorKind::*;
    [
        Value,
        Shape,
        Axis,
        Index,
        DType,
        Empty,
        Format,
        Memory,
        Device,
        Gradient,
        Io,
        Parse,
        Unsupported,
    ]
};

#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    op: String,
    arguments: Vec<Argument>,
    failure: Option<(usize, String)>,
    /// A hash of the operation and the arguments. Unless a handshake fails, only this is sent.
    #[serde(skip)]
    digest: DefaultHasher,
}

/// Something on which all ranks must agree.
#[derive(Serialize, Deserialize)]
struct Argument {
    kind: usize,
    subject: String,
    value: String,
}

impl Description {
    pub(super) fn new(op: &str) -> Self {
        let mut digest = DefaultHasher::new();
        op.hash(&mut digest);
        Self { op: op.into(), arguments: Vec::new(), failure: None, digest }
    }

    pub(super) fn op(&self) -> &str {
        &self.op
    }

    pub(super) fn add(&mut self, kind: ErrorKind, subject: String, value: String) {
        value.hash(&mut self.digest);
        self.arguments.push(Argument { kind: place_of(kind), subject, value });
    }

    pub(super) fn fail(&mut self, error: &Error) {
        // A lookup's errors may come from the function of `nn` that has the same name.
        let (message, op) = (error.to_string(), format!("{}: ", self.op));
        let cause = message.strip_prefix(&op).unwrap_or(&message);
        self.failure = Some((place_of(error.kind()), cause.into()));
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub(super) fn digest(&self) -> u64 {
        self.digest.finish()
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("strings and numbers can be written")
    }
}

fn place_of(kind: ErrorKind) -> usize {
    KINDS.iter().position(|&known| known == kind).unwrap_or(0)
}

/// The error for these descriptions, one from each rank. A disagreement comes before a failure,
/// since it may be the cause.
pub(super) fn error_for(descriptions: &[Vec<u8>]) -> Error {
    let read = descriptions.iter().map(|bytes| serde_json::from_slice(bytes).ok());
    let all: Vec<Description> = read.collect::<Option<_>>().unwrap_or_default();
    let found = disagreement(&all).or_else(|| failure(&all));
    found
        .unwrap_or_else(|| error!(Unsupported, "the ranks run different builds; give all the same"))
}

fn disagreement(all: &[Description]) -> Option<Error> {
    let Description { op, arguments, .. } = all.first()?;
    if let Some((rank, other)) = all.iter().enumerate().find(|(_, other)| other.op != *op) {
        let other = &other.op;
        return Some(error!(Value, "rank 0 has called {op}, but rank {rank} {other}"));
    }
    all.iter().enumerate().find_map(|(rank, other)| {
        // A rank that has failed may have listed fewer arguments than the others.
        let (first, other) =
            arguments.iter().zip(&other.arguments).find(|(a, b)| a.value != b.value)?;
        let (Argument { kind, subject, value }, other) = (first, &other.value);
        let message = format_args!("{subject} is {value} on rank 0, but {other} on rank {rank}");
        Some(Error::new(KINDS[*kind], message).context(op))
    })
}

fn failure(all: &[Description]) -> Option<Error> {
    let rank = all.iter().position(Description::has_failed)?;
    let Description { op, failure, .. } = &all[rank];
    let mut error = failure.as_ref().map(|(kind, message)| Error::new(KINDS[*kind], message))?;
    if all.iter().any(|other| other.failure != *failure) {
        error = error.context(format_args!("rank {rank}"));
    }
    Some(error.context(op))
}
