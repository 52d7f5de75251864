//! The solvers against dense factorizations and known spectra.

mod bicgstab;
mod cg;
mod collection;
mod errors;
mod lobpcg;
mod low_rank;
mod matrices;
mod reference;
mod scales;
mod semi_structured;
