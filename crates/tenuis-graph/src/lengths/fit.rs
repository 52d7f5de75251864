//! Finding the formulas, from traces at a few sizes that are wired alike.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use tenuis_core::{Result, bail, ensure, error};

use super::Follows;
use super::formula::Formula;
use crate::ir::{Body, Described, Op};
use crate::json;

/// The formulas of all nodes, for traces with their sizes.
pub(super) fn fit(traces: &[(&[usize], &Body)]) -> Result<Vec<Follows>> {
    let lengths = Vec::from_iter(traces.iter().map(|(sizes, _)| sizes.to_vec()));
    let column = |at: usize| lengths.iter().map(|sizes| sizes[at]).collect();
    let seen = (0..lengths[0].len()).map(column).collect();
    let mut fit = Fit { lengths, seen, follows: Vec::new() };
    fit.body(&Vec::from_iter(traces.iter().map(|&(_, body)| body)))?;
    Ok(fit.follows)
}

struct Fit {
    /// For each trace, the lengths that formulas may use so far.
    lengths: Vec<Vec<usize>>,
    /// The same, by length.
    seen: HashSet<Vec<usize>>,
    follows: Vec<Follows>,
}

impl Fit {
    /// Takes one body of each trace.
    fn body(&mut self, bodies: &[&Body]) -> Result<()> {
        let mut unread = 0;
        for (position, node) in bodies[0].nodes.iter().enumerate() {
            let reads = (unread..node.results.start).flat_map(|it| self.read(bodies, it)).collect();
            unread = node.results.start;
            let ops = Vec::from_iter(bodies.iter().map(|body| &body.nodes[position].op));
            let numbers =
                self.numbers(&ops).map_err(|error| match bodies[0].values.get(unread) {
                    Some(result) => {
                        error.context(format_args!("{} to {}", ops[0].name(), Described(result)))
                    }
                    None => error,
                })?;
            self.follows.push(Follows { reads, numbers });
            for inner in 0..node.op.bodies().len() {
                self.body(&Vec::from_iter(ops.iter().map(|op| &op.bodies()[inner])))?;
            }
        }
        Ok(())
    }

    /// Takes in those lengths of a value that vary in a new way.
    fn read(&mut self, bodies: &[&Body], value: usize) -> Vec<[usize; 2]> {
        let mut reads = Vec::new();
        for axis in 0..bodies[0].values[value].ty.shape.len() {
            let lens = Vec::from_iter(bodies.iter().map(|body| body.values[value].ty.shape[axis]));
            if lens.iter().any(|&len| len != lens[0]) && self.seen.insert(lens.clone()) {
                self.lengths.iter_mut().zip(lens).for_each(|(known, len)| known.push(len));
                reads.push([value, axis]);
            }
        }
        reads
    }

    fn numbers(&self, ops: &[&Op]) -> Result<BTreeMap<String, Formula>> {
        let mut numbers = BTreeMap::new();
        if !ops.iter().all(|op| op.is_same_as(ops[0])) {
            let fields = ops.iter().map(|op| json::fields_of(op)).collect::<Result<Vec<_>>>()?;
            self.field(String::new(), &Vec::from_iter(&fields), &mut numbers)?;
        }
        Ok(numbers)
    }

    /// Takes one field of each trace.
    fn field(
        &self,
        pointer: String,
        values: &[&Value],
        numbers: &mut BTreeMap<String, Formula>,
    ) -> Result<()> {
        if values.iter().all(|value| *value == values[0]) {
            return Ok(());
        }
        if values.iter().all(|value| value.is_number()) {
            let lengths = self.lengths.iter().map(Vec::as_slice);
            let formula = Formula::fitted(&Vec::from_iter(lengths.zip(values.iter().copied())));
            let unknown = || error!(Shape, "no formula of the lengths gives its {}", values[0]);
            numbers.insert(pointer, formula.ok_or_else(unknown)?);
            return Ok(());
        }
        let keys = |value: &Value| match value {
            Value::Array(list) => (0..list.len()).map(|at| format!("/{at}")).collect(),
            Value::Object(map) => map.keys().map(|key| format!("/{key}")).collect(),
            _ => Vec::new(),
        };
        let own = keys(values[0]);
        let are_alike = !own.is_empty() && values.iter().all(|value| keys(value) == own);
        ensure!(are_alike, Shape, "it differs from size to size in more than a number");
        for key in own {
            let Some(parts) = values.iter().map(|it| it.pointer(&key)).collect::<Option<Vec<_>>>()
            else {
                bail!(Shape, "its field {key} cannot be read")
            };
            self.field(format!("{pointer}{key}"), &parts, numbers)?;
        }
        Ok(())
    }
}
