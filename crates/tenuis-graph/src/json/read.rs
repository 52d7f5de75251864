//! From a file to a graph. Each node is checked, and typed by its rule as if it were being
//! recorded.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use smallvec::SmallVec;
use tenuis_core::{Device, Error, ErrorKind, Result, bail, ensure, error};
use tenuis_sparse::backend::Signature;

use super::decode::{self, Unlinked};
use super::fields::Fields;
use super::{FORMAT, MOST_LEVELS, VERSION, check};
use crate::ir::{Body, Key, Loop, Op};
use crate::lengths::{Follows, Names, Template};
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
    #[serde(default)]
    example: Vec<usize>,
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
    follows: Option<Box<Follows>>,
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
                follows: it.or_default("follows")?,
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

fn link(File { inputs, keys, example, nodes, outputs, bodies }: File) -> Result<Graph> {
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
        let (entries, varying) = (it.or_default("entries")?, it.or_default("varying")?);
        Ok(Variable { name, signature: it.signature()?, entries, varying })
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
    let Linked { body, follows, .. } = Linker::link(signatures, nodes, &outputs, &mut unclaimed)?;
    if let Some(number) = unclaimed.iter().position(Option::is_some) {
        bail!(Parse, "body {number} belongs to no node");
    }
    let names = Names::of(&variables)?;
    let (given, due) = (example.len(), names.count());
    ensure!(given == due, Parse, "its example has {given} sizes for {due} named lengths");
    if due == 0 {
        ensure!(
            follows.iter().all(Option::is_none),
            Parse,
            "a node follows lengths, but none is named"
        );
        let body = Arc::new(check::with_checked_offsets(body)?);
        return Ok(Graph { variables: variables.into(), keys, body, template: None });
    }
    let follows = follows.into_iter().map(|it| *it.unwrap_or_default()).collect();
    Template { names, example: example.into(), body, follows }.into_graph(&variables, keys)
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

/// Each body that no node has claimed yet.
type Bodies = Vec<Option<Linked>>;

struct Linked {
    body: Body,
    /// How many levels are nested in it.
    levels: usize,
    /// As in a [`Template`].
    follows: Vec<Option<Box<Follows>>>,
}

struct Linker<'a> {
    linked: Linked,
    unclaimed: &'a mut Bodies,
}

impl<'a> Linker<'a> {
    fn link(
        inputs: Vec<Signature>,
        nodes: Vec<Decoded>,
        outputs: &[usize],
        unclaimed: &'a mut Bodies,
    ) -> Result<Linked> {
        let linked = Linked { body: Body::taking(inputs), levels: 0, follows: Vec::new() };
        let mut linker = Self { linked, unclaimed };
        for (position, Decoded { name, node }) in nodes.into_iter().enumerate() {
            node.and_then(|node| linker.add(node))
                .map_err(|error| error.context(format_args!("node {position} ({name})")))?;
        }
        linker.look_up(outputs).map_err(|error| error.context("outputs"))?;
        linker.linked.body.outputs = outputs.to_vec();
        Ok(linker.linked)
    }

    fn look_up(&self, ids: &[usize]) -> Result<SmallVec<[Signature; 3]>> {
        let unknown = |id| error!(Parse, "value {id} is used, but not made before");
        let values = &self.linked.body.values;
        ids.iter().map(|&id| values.get(id).cloned().ok_or_else(|| unknown(id))).collect()
    }

    fn claim(&mut self, number: usize) -> Result<Body> {
        let Some(inner) = self.unclaimed.get_mut(number).and_then(Option::take) else {
            bail!(Parse, "body {number} is not an earlier one, or belongs to another node")
        };
        ensure!(inner.levels < MOST_LEVELS, Parse, "its bodies nest more than {MOST_LEVELS} deep");
        self.linked.levels = self.linked.levels.max(inner.levels + 1);
        self.linked.follows.extend(inner.follows);
        Ok(inner.body)
    }

    fn add(&mut self, Node { op, operands, results: ids, follows }: Node) -> Result<()> {
        self.linked.follows.push(follows);
        let op = match op {
            Unlinked::Plain(op) => op,
            Unlinked::Loop(it, body) => Op::Loop(Arc::new(Loop { body: self.claim(body)?, ..*it })),
            Unlinked::Cond([yes, no]) => Op::Cond(Arc::new([self.claim(yes)?, self.claim(no)?])),
        };
        let results = op.results(&self.look_up(&operands)?)?;
        let due = self.linked.body.push(op, operands, results);
        ensure!(
            ids.iter().copied().eq(due.clone()),
            Parse,
            "its results are {:?}, not {ids:?}",
            Vec::from_iter(due)
        );
        Ok(())
    }
}
