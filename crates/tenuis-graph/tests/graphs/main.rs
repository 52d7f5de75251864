//! Graphs against the same code on tensors.

mod compare;
mod control_flow;
mod draws;
mod errors;
mod fusion;
mod operations;
mod passes;
mod random_programs;
mod resizing;
mod sizes;
mod training;
