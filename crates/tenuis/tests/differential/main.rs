//! One operation computed two ways through the public API, on seeded operands of awkward kinds.
//!
//! `TENUIS_ROUNDS` multiplies the number of cases.

mod draw;
mod large;
mod plain;
mod sparse;
mod vast;
