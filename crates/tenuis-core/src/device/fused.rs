//! How a device is asked for the fused kernel of a composite operation.

use smallvec::SmallVec;

use super::View;
use crate::UnaryOp;
use crate::shape::Dims;

/// A field of a composite operation. It is lent mutably, so that one list serves to save the
/// operation and to load it.
#[derive(Debug)]
#[expect(missing_docs, reason = "each variant is its type")]
pub enum Attribute<'a> {
    Flag(&'a mut bool),
    Count(&'a mut usize),
    Real(&'a mut f64),
    Axes(&'a mut Dims),
    Function(&'a mut UnaryOp),
}

/// The fields of a composite operation, by name.
pub type Attributes<'a> = SmallVec<[(&'static str, Attribute<'a>); 4]>;

/// A composite operation in its saved form, with operands that have passed its type rule and are
/// not empty.
#[derive(Clone, Copy, Debug)]
pub struct FusedCall<'a> {
    /// Its name in a saved graph.
    pub key: &'static str,
    /// Its fields, in the order that it lists them.
    pub attributes: &'a [(&'static str, Attribute<'a>)],
    /// They may have any strides.
    pub operands: &'a [View<'a>],
}
