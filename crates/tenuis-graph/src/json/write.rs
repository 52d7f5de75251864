//! The layout of a file: a line for each input and each node.

use std::fmt::Write;

use serde_json::Value;
use tenuis_core::{Result, ensure};

use super::fields::Record;
use super::{FORMAT, MOST_LEVELS, VERSION, encode};
use crate::Graph;
use crate::ir::Body;

pub(super) fn graph(Graph { variables, body, .. }: &Graph) -> Result<String> {
    let inputs = variables.iter().enumerate().map(|(id, variable)| {
        Ok(Record::default()
            .with("id", id)
            .with("name", variable.name())
            .signature(&variable.signature))
    });
    let (inputs, keys) = (lines(inputs)?, Value::from_iter(variables.len()..body.inputs));
    let mut bodies = Vec::new();
    let rest = nodes_and_outputs(body, 0, &mut bodies)?;
    let bodies = lines(bodies.into_iter().map(Ok))?;
    Ok(format!(
        "{{\"format\": \"{FORMAT}\", \"version\": {VERSION},\n\"inputs\": {inputs},\n\"keys\": {keys},\n\
         {rest},\n\"bodies\": {bodies}}}\n"
    ))
}

/// Appends a body, after those that it owns, and gives its number.
fn place(body: &Body, level: usize, bodies: &mut Vec<String>) -> Result<usize> {
    ensure!(level <= MOST_LEVELS, Unsupported, "its bodies nest more than {MOST_LEVELS} deep");
    let input = |(id, input)| Ok(Record::default().with("id", id).signature(input));
    let inputs = lines(body.input_signatures().iter().enumerate().map(input))?;
    let rest = nodes_and_outputs(body, level, bodies)?;
    bodies.push(format!("{{\"inputs\": {inputs},\n{rest}}}"));
    Ok(bodies.len() - 1)
}

fn nodes_and_outputs(body: &Body, level: usize, bodies: &mut Vec<String>) -> Result<String> {
    let nodes = lines(body.steps.iter().map(|step| {
        let record = encode::operation(&step.op, |inner| place(inner, level + 1, bodies))?;
        Ok(record
            .with("in", &step.operands[..])
            .with("out", Value::from_iter(step.results.clone())))
    }))?;
    Ok(format!("\"nodes\": {nodes},\n\"outputs\": {}", Value::from(&body.outputs[..])))
}

fn lines(items: impl Iterator<Item = Result<impl std::fmt::Display>>) -> Result<String> {
    let mut text = String::from("[");
    for item in items {
        let comma = if text.len() > 1 { "," } else { "" };
        write!(text, "{comma}\n  {}", item?).expect("a string takes all text");
    }
    Ok(text + "]")
}
