//! MXNet's operators in terms of ours, in a table for each family.

mod creation;
mod elementwise;
mod indexing;
mod layers;
mod reductions;
mod shapes;

use std::collections::HashMap;
use std::sync::LazyLock;

use tenuis_autograd::prelude::*;
use tenuis_core::{BinaryOp, UnaryOp};

use self::Rule::*;
use self::elementwise::Form;
use super::call::Call;
use super::control;
use super::file::Entry;
use crate::Symbol;

/// Each row has an operator's names, with spaces between.
type Table = &'static [(&'static str, Rule)];

#[derive(Clone, Copy)]
pub(super) enum Rule {
    Unary(UnaryOp),
    Binary(BinaryOp, Form),
    One(fn(&Call<'_>) -> Result<Symbol>),
    Many(fn(&Call<'_>) -> Result<Vec<Symbol>>),
    /// An output layer. Its label is read only in MXNet's backward pass.
    Head(fn(&Call<'_>) -> Result<Symbol>),
}

const CONTROL: Table = &[
    ("_foreach", Many(control::scan)),
    ("_while_loop", Many(control::repeat_while)),
    ("_cond", Many(control::branch)),
];

pub(super) fn find(name: &str) -> Option<Rule> {
    static RULES: LazyLock<HashMap<&str, Rule>> = LazyLock::new(|| {
        let tables = [
            CONTROL,
            creation::TABLE,
            elementwise::TABLE,
            indexing::TABLE,
            layers::TABLE,
            reductions::TABLE,
            shapes::TABLE,
        ];
        let rows = tables.concat().into_iter().chain(elementwise::functions());
        rows.flat_map(|(names, rule)| names.split_whitespace().map(move |name| (name, rule)))
            .collect()
    });
    RULES.get(name).copied()
}

impl Rule {
    /// The inputs that the results depend on.
    pub(super) fn needed(self, inputs: &[Entry]) -> &[Entry] {
        match (self, inputs) {
            (Head(_), [_, _]) => &inputs[..1],
            _ => inputs,
        }
    }

    pub(super) fn apply(self, c: &Call<'_>) -> Result<Vec<Symbol>> {
        Ok(vec![match self {
            Unary(op) => c.x()?.unary(op)?.cast(c.x()?.dtype())?,
            Binary(op, form) => elementwise::binary(c, op, form)?,
            One(rule) | Head(rule) => rule(c)?,
            Many(rule) => return rule(c),
        }])
    }
}
