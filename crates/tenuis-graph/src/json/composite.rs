//! The fields of composite operations, which each lists itself.

use tenuis_core::{Result, UnaryOp};
use tenuis_dense::backend::composite::{Attribute, Composite};

use super::fields::{Fields, JsonObject};

pub(super) fn encode(mut op: Composite) -> JsonObject {
    let node = JsonObject::default().with("op", op.rules().key());
    op.attributes().into_iter().fold(node, |node, (key, attribute)| match attribute {
        Attribute::Flag(flag) => node.flag(key, *flag),
        Attribute::Count(count) => node.with(key, *count),
        Attribute::Real(real) => node.real(key, *real),
        Attribute::Axes(axes) => node.with(key, &axes[..]),
        Attribute::Function(function) => node.with(key, function.name()),
    })
}

/// Fills in the attributes.
pub(super) fn decode(mut op: Composite, it: &mut Fields) -> Result<Composite> {
    for (key, attribute) in op.attributes() {
        match attribute {
            Attribute::Flag(flag) => *flag = it.or_default(key)?,
            Attribute::Count(count) => *count = it.take(key)?,
            Attribute::Real(real) => *real = it.real(key)?,
            Attribute::Axes(axes) => *axes = it.take::<Vec<usize>>(key)?.into(),
            Attribute::Function(function) => {
                *function = it.choice(key, UnaryOp::ALL, UnaryOp::name)?;
            }
        }
    }
    Ok(op)
}
