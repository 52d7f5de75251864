//! The `pagerank` example.

use crate::{figure, outside_data, run, run_on_file};

fn run_on(rest: &str, arguments: &[&str]) -> Result<String, String> {
    let text = format!("%%MatrixMarket matrix coordinate real general\n{rest}");
    run_on_file("pagerank", "links.mtx", &text, arguments)
}

fn assert_ranks(output: &str, wanted: &[(usize, f64)]) {
    assert_eq!(output.lines().count(), wanted.len() + 1, "{output}");
    for (line, (node, rank)) in output.lines().skip(1).zip(wanted) {
        assert!((figure(line, &format!("node {node}:")) - rank).abs() < 1e-9, "{output}");
    }
}

/// Node 0 links to 1 and, three times as strongly, to 2. Node 1 links to 2, which has no links.
const FORK: &str = "3 3 4\n1 2 1\n1 3 3\n2 3 0.5\n3 1 0\n";

#[test]
fn walkers_follow_weights_and_jump_from_dead_ends() {
    // For each walker who jumps to a node, 1 + 1/8 are at node 1, and 1 + 3/8 + 9/16 at node 2.
    let output = run_on(FORK, &["--damping", "0.5"]).unwrap();
    assert_ranks(&output, &[(2, 31.0 / 65.0), (1, 18.0 / 65.0), (0, 16.0 / 65.0)]);
}

#[test]
fn the_loop_ends_when_the_ranks_settle_or_at_its_limit() {
    assert!(run_on("4 4 0\n", &[]).unwrap().starts_with("4 nodes, 0 links, 1 steps\nnode 0: 0.25"));
    assert!(run_on(FORK, &["--steps", "2"]).unwrap().starts_with("3 nodes, 3 links, 2 steps"));
}

#[test]
fn says_what_is_wrong() {
    assert!(run_on("2 3 0\n", &[]).unwrap_err().contains("links.mtx: a 2 × 3 matrix"));
    assert!(run_on("2 2 1\n1 2 -1\n", &[]).unwrap_err().contains("negative"));
    assert!(run_on("2 2 1\n1 2 inf\n", &[]).unwrap_err().contains("not finite"));
    assert!(run_on(FORK, &["--damping", "85"]).unwrap_err().contains("from 0 to 1"));
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn agrees_with_numpys_direct_solution() {
    let output = run("pagerank", &[&outside_data("mtx/email-Eu-core.mtx"), "--top", "3"]).unwrap();
    assert_ranks(&output, &[(1, 0.009_981_137), (130, 0.007_297_438), (160, 0.006_737_997)]);
}
