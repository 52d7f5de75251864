//! From a file to a graph. Each node is checked, and typed by its rule as if it were being
//! recorded.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use smallvec::SmallVec;
use tenuis_autograd::backend::BasicOp;
use tenuis_core::{Device, Error, ErrorKind, Result, bail, ensure, error};
use tenuis_sparse::backend::{BagOp, Signature, SparseOp};

use super::decode::{self, Unlinked};
use super::fields::Fields;
use super::{FORMAT, MOST_LEVELS, VERSION, check};
use crate::ir::{Body, Key, Loop, Op};
use crate::{Graph, Variable};

/// What a file of any version has.
#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

#[derive(Deserialize)]
struct File {
    inputs: Vec<Value>,
    keys: Vec<usize>,
    nodes: Vec<Decoded>,
    outputs: Vec<usize>,
    bodies: Vec<Subgraph>,
}

#[derive(Deserialize)]
struct Subgraph {
    inputs: Vec<Value>,
    nodes: Vec<Decoded>,
    outputs: Vec<usize>,
}

/// A node is decoded as soon as it is parsed, so that a large file never stands as a tree of JSON.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct Decoded {
    name: String,
    node: Result<Node>,
}

struct Node {
    op: Unlinked,
    operands: Vec<usize>,
    results: Vec<usize>,
}

impl From<Value> for Decoded {
    fn from(object: Value) -> Self {
        let mut name = String::from("?");
        let node = Fields::read(object, |it| {
            name = it.take("op")?;
            Ok(Node {
                op: decode::operation(&name, it)?,
                operands: it.take("in")?,
                results: it.take("out")?,
            })
        });
        Self { name, node }
    }
}

pub(super) fn graph(text: &[u8]) -> Result<Graph> {
    let malformed = |cause| error!(Parse, "it is damaged, or no saved graph: {cause}");
    let Header { format, version } = serde_json::from_slice(text).map_err(malformed)?;
    ensure!(
        format.as_deref() == Some(FORMAT),
        Parse,
        "it has no \"format\": {FORMAT:?}; if MXNet saved it, use `mxnet::Model::read`"
    );
    match version {
        Some(1..=VERSION) => {}
        Some(later @ 1..) => bail!(Unsupported, "graph version {later} needs a newer tenuis"),
        _ => bail!(Parse, "it has no valid version"),
    }
    super::ensure_room_to_parse(text)?;
    link(serde_json::from_slice(text).map_err(malformed)?).map_err(|error| match error.kind() {
        ErrorKind::Memory => error,
        _ => Error::new(ErrorKind::Parse, error),
    })
}

fn link(File { inputs, keys, nodes, outputs, bodies }: File) -> Result<Graph> {
    let mut unclaimed = Bodies::new();
    for (number, Subgraph { inputs, nodes, outputs }) in bodies.into_iter().enumerate() {
        let body = each_input(inputs, Fields::signature)
            .and_then(|inputs| Linker::link(inputs, nodes, &outputs, &mut unclaimed));
        unclaimed.push(Some(body.map_err(|error| error.context(format_args!("body {number}")))?));
    }
    let mut names = HashSet::new();
    let variables = each_input(inputs, |it| {
        let name: Arc<str> = it.take::<String>("name")?.into();
        ensure!(names.insert(Arc::clone(&name)), Parse, "an earlier one is named {name:?} too");
        Ok(Variable { name, signature: it.signature()? })
    })?;
    let first = variables.len();
    ensure!(
        keys.iter().copied().eq(first..first + keys.len()),
        Parse,
        "the keys do not count from {first}"
    );
    let keys: Arc<[_]> = vec![Key::Random(Device::cpu()); keys.len()].into();
    let signatures = variables.iter().map(|variable| variable.signature.clone());
    let signatures = signatures.chain(keys.iter().map(Key::signature)).collect();
    let (body, _) = Linker::link(signatures, nodes, &outputs, &mut unclaimed)?;
    if let Some(number) = unclaimed.iter().position(Option::is_some) {
        bail!(Parse, "body {number} belongs to no node");
    }
    Ok(Graph { variables: variables.into(), keys, body: Arc::new(body) })
}

fn each_input<T>(
    inputs: Vec<Value>,
    mut read: impl FnMut(&mut Fields) -> Result<T>,
) -> Result<Vec<T>> {
    let input = |(position, object)| {
        let input = Fields::read(object, |it| {
            ensure!(it.take::<usize>("id")? == position, Parse, "its id is not {position}");
            read(it)
        });
        input.map_err(|error| error.context(format_args!("input {position}")))
    };
    inputs.into_iter().enumerate().map(input).collect()
}

/// Each body that no node has claimed yet, with the number of levels that are nested in it.
type Bodies = Vec<Option<(Body, usize)>>;

struct Linker<'a> {
    body: Body,
    /// The number that each value of the file has in the body, which may get further nodes.
    values: Vec<usize>,
    levels: usize,
    unclaimed: &'a mut Bodies,
}

impl<'a> Linker<'a> {
    fn link(
        inputs: Vec<Signature>,
        nodes: Vec<Decoded>,
        outputs: &[usize],
        unclaimed: &'a mut Bodies,
    ) -> Result<(Body, usize)> {
        let values = (0..inputs.len()).collect();
        let mut linker = Self { body: Body::taking(inputs), values, levels: 0, unclaimed };
        for (position, Decoded { name, node }) in nodes.into_iter().enumerate() {
            node.and_then(|node| linker.add(node))
                .map_err(|error| error.context(format_args!("node {position} ({name})")))?;
        }
        let outputs = linker.look_up(outputs).map_err(|error| error.context("outputs"))?;
        linker.body.outputs = outputs.into_vec();
        Ok((linker.body, linker.levels))
    }

    fn look_up(&self, ids: &[usize]) -> Result<SmallVec<[usize; 3]>> {
        let unknown = |id| error!(Parse, "value {id} is used, but not made before");
        ids.iter().map(|&id| self.values.get(id).copied().ok_or_else(|| unknown(id))).collect()
    }

    fn claim(&mut self, number: usize) -> Result<Body> {
        let Some((body, levels)) = self.unclaimed.get_mut(number).and_then(Option::take) else {
            bail!(Parse, "body {number} is not an earlier one, or belongs to another node")
        };
        ensure!(levels < MOST_LEVELS, Parse, "its bodies nest more than {MOST_LEVELS} deep");
        self.levels = self.levels.max(levels + 1);
        Ok(body)
    }

    fn add(&mut self, Node { op, operands, results: ids }: Node) -> Result<()> {
        let op = match op {
            Unlinked::Plain(op) => op,
            Unlinked::Loop(it, body) => Op::Loop(Arc::new(Loop { body: self.claim(body)?, ..*it })),
            Unlinked::Cond([yes, no]) => Op::Cond(Arc::new([self.claim(yes)?, self.claim(no)?])),
        };
        let mut operands = self.look_up(&operands)?;
        let given: SmallVec<[_; 3]> =
            operands.iter().map(|&at| self.body.values[at].clone()).collect();
        let results = op.results(&given)?;
        let due = self.values.len()..self.values.len() + results.len();
        ensure!(
            ids.iter().copied().eq(due.clone()),
            Parse,
            "its results are {:?}, not {ids:?}",
            Vec::from_iter(due)
        );
        if let Some((position, len)) = check::offsets(&op, &given) {
            operands[position] = self.checked_offsets(operands[position], len)?;
        }
        self.values.extend(self.body.push(op, operands, results));
        Ok(())
    }

    /// Offsets are known only in a run. So they pass through a node that checks them then.
    fn checked_offsets(&mut self, offsets: usize, len: usize) -> Result<usize> {
        let check = SparseOp::Bags(BagOp::Offsets { len });
        let source = self.body.source(offsets).and_then(|at| self.body.nodes[at].op.as_sparse());
        if source == Some(&check) {
            return Ok(offsets);
        }
        let op = Op::Basic(BasicOp::Sparse(check));
        let results = op.results(&self.body.values[offsets..=offsets])?;
        Ok(self.body.push(op, [offsets], results).start)
    }
}
