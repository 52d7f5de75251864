//! A small program of elementwise functions, which one kernel runs in one pass over memory.

use smallvec::SmallVec;

use super::MapFn;
use crate::{DType, Scalar};

/// The most arrays that a chain reads.
pub const MOST_CHAIN_INPUTS: usize = 8;

/// The most links of a chain.
pub const MOST_LINKS: usize = 32;

/// An operand of a link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// The chain's input at this position.
    Input(usize),
    /// What an earlier link last wrote to this register.
    Register(usize),
    /// One value for all elements.
    Scalar(Scalar),
}

/// One step of a chain, which does what a call of [`map`](super::DenseKernels::map) would.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// What it computes.
    pub function: MapFn,
    /// The dtype that the operands are converted to.
    pub compute: DType,
    /// What it reads.
    pub operands: SmallVec<[Term; 3]>,
    /// The dtype that the result is rounded to: `bool` or a float.
    pub result: DType,
    /// The register that takes the result, which is none of its operands.
    pub target: usize,
}
