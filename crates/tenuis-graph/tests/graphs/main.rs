//! Graphs against the same code on tensors.

mod compare;
mod contractions;
mod control_flow;
mod custom;
mod drawing;
mod draws;
mod errors;
mod functions;
mod fusion;
mod gradients;
mod lengths;
#[cfg(feature = "jit")]
mod machine_code;
mod mxnet;
mod mxnet_models;
mod operations;
mod passes;
mod random_programs;
mod resizing;
mod sample;
mod saving;
mod semi_structured;
mod shares;
mod sizes;
mod tables;
mod training;
mod windows;
