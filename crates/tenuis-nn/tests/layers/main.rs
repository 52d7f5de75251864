//! Layers as users meet them. Their values are compared with PyTorch's in the conformance suite.

mod batches;
mod convolution;
mod losses;
mod metrics;
mod models;
mod saved;
mod sequences;
mod stateful;
mod support;
