//! The layout of a file: a line for each input and each node. Nothing large is held as text.

use std::fmt::Display;
use std::io::Write;

use serde_json::{Value, json};
use tenuis_core::{Result, ensure};

use super::fields::JsonObject;
use super::{FORMAT, MOST_LEVELS, VERSION, encode};
use crate::Graph;
use crate::ir::{Body, Op};
use crate::lengths::Follows;

/// A graph that is known to fit in a file, with its bodies numbered.
pub(super) struct File<'a> {
    graph: &'a Graph,
    main: Placed<'a>,
    /// Each comes after those that it owns.
    bodies: Vec<Placed<'a>>,
}

/// A body, the numbers of those that its nodes own, in order, and what its nodes follow.
struct Placed<'a>(&'a Body, Vec<usize>, Vec<&'a Follows>);

impl<'a> File<'a> {
    pub(super) fn of(graph: &'a Graph) -> Result<Self> {
        let mut bodies = Vec::new();
        let (body, follows) =
            graph.template.as_ref().map_or((&*graph.body, &[][..]), |it| (&it.body, &it.follows));
        let main = place(body, &mut follows.iter(), 0, &mut bodies);
        Ok(Self {
            graph,
            main: main.map_err(|it| it.context("the graph cannot be saved"))?,
            bodies,
        })
    }

    pub(super) fn write(&self, out: &mut dyn Write) -> Result<()> {
        let (Graph { variables, template, .. }, body) = (self.graph, self.main.0);
        write!(out, "{{\"format\": \"{FORMAT}\", \"version\": {VERSION},\n\"inputs\": ")?;
        lines(out, variables.iter().enumerate(), |out, (id, variable)| {
            let named = JsonObject::default().with("id", id).with("name", variable.name());
            let mut object = named.signature(&body.values[id]);
            if let Some(entries) = variable.entries {
                object = object.with("entries", entries);
            }
            if !variable.varying.is_empty() {
                object = object.with("varying", json!(variable.varying));
            }
            show(out, object)
        })?;
        if let Some(template) = template {
            write!(out, ",\n\"example\": {}", Value::from(&template.example[..]))?;
        }
        writeln!(out, ",\n\"keys\": {},", Value::from_iter(variables.len()..body.inputs))?;
        self.main.write(out)?;
        show(out, ",\n\"bodies\": ")?;
        lines(out, &self.bodies, |out, placed| {
            show(out, "{\"inputs\": ")?;
            lines(out, placed.0.input_signatures().iter().enumerate(), |out, (id, input)| {
                show(out, JsonObject::default().with("id", id).signature(input))
            })?;
            show(out, ",\n")?;
            placed.write(out)?;
            show(out, "}")
        })?;
        show(out, "}\n")
    }
}

fn place<'a>(
    body: &'a Body,
    follows: &mut std::slice::Iter<'a, Follows>,
    level: usize,
    bodies: &mut Vec<Placed<'a>>,
) -> Result<Placed<'a>> {
    ensure!(level <= MOST_LEVELS, Unsupported, "its bodies nest more than {MOST_LEVELS} deep");
    let (mut numbers, mut own) = (Vec::new(), Vec::new());
    for op in body.nodes.iter().map(|node| &node.op) {
        ensure!(
            !matches!(op, Op::Custom(_)),
            Unsupported,
            "{:?} is a custom operation, whose code no file can hold",
            op.name()
        );
        own.extend(follows.next());
        for inner in op.bodies() {
            let placed = place(inner, follows, level + 1, bodies)?;
            numbers.push(bodies.len());
            bodies.push(placed);
        }
    }
    Ok(Placed(body, numbers, own))
}

impl Placed<'_> {
    /// Writes its nodes and outputs.
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        let (body, mut numbers, mut follows) = (self.0, self.1.iter().copied(), self.2.iter());
        show(out, "\"nodes\": ")?;
        lines(out, &body.nodes, |out, node| {
            let object = encode::operation(&node.op, || numbers.next())?;
            let results = Value::from_iter(node.results.clone());
            let object = object.with("in", &node.operands[..]).with("out", results);
            match follows.next().filter(|it| !it.is_empty()) {
                Some(follows) => show(out, object.with("follows", json!(follows))),
                None => show(out, object),
            }
        })?;
        Ok(write!(out, ",\n\"outputs\": {}", Value::from(&body.outputs[..]))?)
    }
}

/// Writes a list, with a line for each item.
fn lines<T>(
    out: &mut dyn Write,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut dyn Write, T) -> Result<()>,
) -> Result<()> {
    show(out, "[")?;
    for (position, item) in items.into_iter().enumerate() {
        show(out, if position == 0 { "\n  " } else { ",\n  " })?;
        write(out, item)?;
    }
    show(out, "]")
}

fn show(out: &mut dyn Write, text: impl Display) -> Result<()> {
    Ok(write!(out, "{text}")?)
}
