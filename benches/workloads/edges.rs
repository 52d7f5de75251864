//! The `edges_*` workloads.

#[path = "edges/passing.rs"]
mod passing;
#[path = "edges/topology.rs"]
mod topology;

use tenuis_benches::Suite;

fn main() {
    let mut suite = Suite::from_args();
    passing::add(&mut suite);
    topology::add(&mut suite);
}
