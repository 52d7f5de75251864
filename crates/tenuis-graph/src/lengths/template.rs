//! A body, and how its numbers follow from the named lengths.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenuis_autograd::backend::BasicOp;
use tenuis_core::{Device, Result, error};
use tenuis_dense::backend::Primitive;

use super::formula::Formula;
use super::{Names, Sizes};
use crate::ir::{Body, Key, Op};
use crate::{Graph, Variable, json};

#[derive(Clone)]
pub(crate) struct Template {
    pub(crate) names: Names,
    /// The sizes that the graph shows.
    pub(crate) example: Sizes,
    /// It is typed for sizes at which no step is skipped, as one may be for a length of 1.
    pub(crate) body: Body,
    /// For each node, with those of a loop or a branch after their own.
    pub(crate) follows: Vec<Follows>,
}

/// What a node has to do with lengths.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Follows {
    /// Earlier values of its body, each with an axis. Their lengths join the named ones, for the
    /// formulas from here on. So no formula need say how long the result of a convolution is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) reads: Vec<[usize; 2]>,
    /// By their JSON pointers among the node's fields.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) numbers: BTreeMap<String, Formula>,
}

impl Template {
    /// The variables and the body at these sizes.
    pub(super) fn at(
        &self,
        variables: &[Variable],
        sizes: &[usize],
    ) -> Result<(Vec<Variable>, Body)> {
        let run = || {
            let variables = self.names.variables_at(variables, sizes)?;
            let keys = &self.body.input_signatures()[variables.len()..];
            let inputs = variables.iter().map(|it| &it.signature).chain(keys).cloned().collect();
            let (mut lengths, mut follows) = (sizes.to_vec(), self.follows.iter());
            let body = self.body.retyped(inputs, &mut |node, old, new| {
                let follows = follows.next().expect("each node has its own");
                for &[value, axis] in &follows.reads {
                    let len = new.values.get(value).and_then(|it| it.ty.shape.get(axis));
                    lengths.push(
                        *len.ok_or_else(|| error!(Value, "value {value} has no axis {axis}"))?,
                    );
                }
                match old.values[node.results.clone()].first() {
                    Some(result) if !follows.numbers.is_empty() => {
                        follows.applied(&node.op, &lengths, &result.ty.device)
                    }
                    _ => Ok(node.op.clone()),
                }
            })?;
            Ok((variables, body))
        };
        run().map_err(|error: tenuis_core::Error| {
            error.context(format_args!("at {}", self.names.describe(sizes)))
        })
    }

    /// The graph that it is, for variables that have its names.
    pub(crate) fn into_graph(self, variables: &[Variable], keys: Arc<[Key]>) -> Result<Graph> {
        let (variables, body) = self.at(variables, &self.example)?;
        let (body, template) = (json::with_checked_offsets(body)?, Some(Arc::new(self)));
        Ok(Graph { variables: variables.into(), keys, body: Arc::new(body), template })
    }
}

impl Follows {
    pub(crate) fn is_empty(&self) -> bool {
        self.reads.is_empty() && self.numbers.is_empty()
    }

    fn applied(&self, op: &Op, lengths: &[usize], device: &Device) -> Result<Op> {
        let mut fields = json::fields_of(op)?;
        for (pointer, formula) in &self.numbers {
            let number = fields.pointer_mut(pointer).filter(|it| Value::is_number(it));
            let (number, value) = number.zip(formula.value(lengths)).ok_or_else(|| {
                error!(Shape, "{}: its number {pointer} cannot be worked out", op.name())
            })?;
            *number = value;
        }
        let mut new = json::with_fields(op, fields)?.on(device)?;
        if let Op::Basic(BasicOp::Primitive(new)) = &mut new {
            tidy(new, op.as_primitive());
        }
        Ok(new)
    }
}

/// Restores what formulas and fields do not hold.
fn tidy(new: &mut Primitive, old: Option<&Primitive>) {
    match (new, old) {
        (Primitive::Slice(spans) | Primitive::SetSlice(spans), _) => {
            for span in spans.iter_mut().filter(|span| span.len < 2) {
                (span.start, span.step) = (span.start * span.len, 1);
            }
        }
        (Primitive::Positions { op, .. }, Some(old)) => *op = old.name(),
        _ => {}
    }
}
