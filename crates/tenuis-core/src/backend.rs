//! What operations are written with: axes, spans, dtype rules, and the names of calls.
//!
//! This is an interface between the tenuis crates. It may change in any release.

pub use crate::dtype::Kind;
pub use crate::layout::Span;
pub use crate::naming::{current_call, named};
pub use crate::ops::{BinaryZeros, Promotion, ReduceOp};
pub use crate::shape::{Dims, Tuple, collected, element_count, resolve_axis, resolve_position};
