//! Every operation on every format, against the dense result.

mod aggregates;
mod construction;
mod conversions;
mod kron;
mod long_sums;
mod operations;
mod products;
mod regressions;
mod rows;
mod samples;
mod selection;
mod semi_structured;
