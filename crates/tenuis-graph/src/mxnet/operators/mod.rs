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

use self::Converter::*;
use self::elementwise::Form;
use super::call::OperatorCall;
use super::control;
use super::file::Entry;
use crate::Symbol;

/// Each row has an operator's names, with spaces between.
type Table = &'static [(&'static str, Converter)];

#[derive(Clone, Copy)]
pub(super) enum Converter {
    Unary(UnaryOp),
    Binary(BinaryOp, Form),
    One(fn(&OperatorCall<'_>) -> Result<Symbol>),
    Many(fn(&OperatorCall<'_>) -> Result<Vec<Symbol>>),
    /// An output layer. Its label is read only in MXNet's backward pass.
    Head(fn(&OperatorCall<'_>) -> Result<Symbol>),
}

const CONTROL: Table = &[
    ("_foreach", Many(control::scan)),
    ("_while_loop", Many(control::repeat_while)),
    ("_cond", Many(control::branch)),
];

pub(super) fn find(name: &str) -> Option<Converter> {
    static CONVERTERS: LazyLock<HashMap<&str, Converter>> = LazyLock::new(|| {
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
        rows.flat_map(|(names, converter)| {
            names.split_whitespace().map(move |name| (name, converter))
        })
        .collect()
    });
    CONVERTERS.get(name).copied()
}

impl Converter {
    /// The inputs that the results depend on.
    pub(super) fn needed(self, inputs: &[Entry]) -> &[Entry] {
        match (self, inputs) {
            (Head(_), [_, _]) => &inputs[..1],
            _ => inputs,
        }
    }

    pub(super) fn apply(self, c: &OperatorCall<'_>) -> Result<Vec<Symbol>> {
        Ok(vec![match self {
            Unary(op) => c.x()?.unary(op)?.cast(c.x()?.dtype())?,
            Binary(op, form) => elementwise::binary(c, op, form)?,
            One(converter) | Head(converter) => converter(c)?,
            Many(converter) => return converter(c),
        }])
    }
}
