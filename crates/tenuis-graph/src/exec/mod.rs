//! Running an optimised body.

mod bands;
mod flat;
mod keys;
mod loops;
mod node;
mod plan;
mod profile;
mod recompute;
mod value;

pub(crate) use flat::Straight;
pub(crate) use keys::fresh_keys;
pub(crate) use plan::{Plan, Slot};
pub(crate) use profile::Clock;
pub use profile::{NodeTime, Profile};
pub(crate) use value::Value;
