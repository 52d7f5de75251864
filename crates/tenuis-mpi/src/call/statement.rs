//! What a rank says of a call, and the error that follows where the ranks say different things.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use tenuis_core::{Error, ErrorKind, error};

/// A kind travels as its place here. One that is missing arrives as the first.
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
pub(super) struct Statement {
    op: String,
    terms: Vec<Term>,
    failure: Option<(usize, String)>,
    /// Of the operation and the terms. While all is well, nothing else is sent.
    #[serde(skip)]
    digest: DefaultHasher,
}

/// Something on which all ranks must agree.
#[derive(Serialize, Deserialize)]
struct Term {
    kind: usize,
    subject: String,
    value: String,
}

impl Statement {
    pub(super) fn new(op: &str) -> Self {
        let mut digest = DefaultHasher::new();
        op.hash(&mut digest);
        Self { op: op.into(), terms: Vec::new(), failure: None, digest }
    }

    pub(super) fn op(&self) -> &str {
        &self.op
    }

    pub(super) fn add(&mut self, kind: ErrorKind, subject: String, value: String) {
        value.hash(&mut self.digest);
        self.terms.push(Term { kind: place_of(kind), subject, value });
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

/// The error for these statements, one from each rank. A disagreement comes before a failure,
/// since it may be the cause.
pub(super) fn verdict(statements: &[Vec<u8>]) -> Error {
    let read = statements.iter().map(|bytes| serde_json::from_slice(bytes).ok());
    let all: Vec<Statement> = read.collect::<Option<_>>().unwrap_or_default();
    let found = disagreement(&all).or_else(|| failure(&all));
    found
        .unwrap_or_else(|| error!(Unsupported, "the ranks run different builds; give all the same"))
}

fn disagreement(all: &[Statement]) -> Option<Error> {
    let Statement { op, terms, .. } = all.first()?;
    if let Some((rank, other)) = all.iter().enumerate().find(|(_, other)| other.op != *op) {
        let other = &other.op;
        return Some(error!(Value, "rank 0 has called {op}, but rank {rank} {other}"));
    }
    all.iter().enumerate().find_map(|(rank, other)| {
        // A rank that has failed may have stated less than the others.
        let (first, other) = terms.iter().zip(&other.terms).find(|(a, b)| a.value != b.value)?;
        let (Term { kind, subject, value }, other) = (first, &other.value);
        let message = format_args!("{subject} is {value} on rank 0, but {other} on rank {rank}");
        Some(Error::new(KINDS[*kind], message).context(op))
    })
}

fn failure(all: &[Statement]) -> Option<Error> {
    let rank = all.iter().position(Statement::has_failed)?;
    let Statement { op, failure, .. } = &all[rank];
    let mut error = failure.as_ref().map(|(kind, message)| Error::new(KINDS[*kind], message))?;
    if all.iter().any(|other| other.failure != *failure) {
        error = error.context(format_args!("rank {rank}"));
    }
    Some(error.context(op))
}
