//! The dense CPU kernels that other kernels and the executors of graphs build on.
//!
//! This is an interface between the tenuis crates. It may change in any release.

pub use crate::api::{Runs, true_positions};
pub use crate::chain::{Chain, ChainNode, ChainValue};
#[cfg(target_arch = "x86_64")]
pub use crate::cpu::map::F16c;
pub use crate::cpu::radix::{counts_to_starts, radix_sort};
pub use crate::eval::{add_to_rows, close_checks_for, confined_on_device};

/// Elementary functions that vectorise.
pub mod math {
    pub use crate::math::*;
}

/// CPU kernels that are chosen once, and then called on bytes.
pub mod prepared {
    pub use crate::cpu::map::{Binary, Kernel, Map, Program, Ternary, Unary, cast};
    pub use crate::cpu::matmul::panels::{is_worth_packing, pack, panel_product};
    pub use crate::cpu::prepared::{Routine, gather, map, product, routine, scatter};
}
