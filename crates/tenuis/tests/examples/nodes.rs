//! The `gcn`, `gat` and `sage` examples.

use std::fs;

use crate::{figure, outside_data, run};

#[test]
#[ignore = "needs TENUIS_DATA"]
fn gcn_reaches_the_papers_accuracy_on_cora() {
    let output = run("gcn", &[&outside_data("graph/cora")]).unwrap();
    assert!(
        output.contains("13264 links") && figure(&output, "test accuracy") >= 0.808,
        "{output}"
    );
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn gat_learns_cora() {
    let output = run("gat", &[&outside_data("graph/cora"), "--epochs", "150"]).unwrap();
    assert!(figure(&output, "test accuracy") >= 0.78, "{output}");
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn sage_learns_cora_from_samples() {
    let output = run("sage", &[&outside_data("graph/cora")]).unwrap();
    assert!(figure(&output, "test accuracy") >= 0.79, "{output}");
}

#[test]
fn sage_takes_steps_on_a_random_graph() {
    let output = run("sage", &["--random", "50", "--batch-size", "4"]).unwrap();
    assert!(output.contains("50 nodes, 500 edges") && figure(&output, "took") > 0.0, "{output}");
}

/// Two chains of three nodes, whose ends have no features, and a node with nothing at all.
fn run_with(example: &str, changed: &[(&str, &str)]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("graph").display().to_string();
    let files = [
        (
            "adj.mtx",
            "%%MatrixMarket matrix coordinate pattern symmetric\n7 7 4\n2 1\n3 2\n5 4\n6 5\n",
        ),
        ("features.libsvm", "3 1:1\n3 1:2\n3\n8 2:1\n8 2:1\n8\n-1\n"),
        ("train.idx", "\u{feff}0\r\n3\r\n6\r\n"),
        ("val.idx", "1\n4\n"),
        ("test.idx", "2\n5\n6\n"),
    ];
    for (suffix, text) in files.iter().chain(changed) {
        fs::write(format!("{prefix}.{suffix}"), text).unwrap();
    }
    run(example, &[&prefix, "--seeds", "2", "--dropout", "0"])
}

#[test]
fn nodes_without_edges_features_or_label_do_no_harm() {
    for example in ["gcn", "gat", "sage"] {
        let output = run_with(example, &[]).unwrap();
        assert!(figure(&output, "test accuracy") == 1.0 && !output.contains("NaN"), "{output}");
    }
}

#[test]
fn gat_finds_the_link_that_misleads() {
    // Node 1, which is validated, also hears from node 3 of the other class. A weight of 0 is no link.
    let edges = "%%MatrixMarket matrix coordinate real general\n7 7 2\n2 4 0.5\n5 1 0\n";
    let output = run_with("gat", &[("adj.mtx", edges)]).unwrap();
    assert!(figure(&output, "into 1 from 3, slope") > 0.0, "{output}");
}

#[test]
fn says_what_is_wrong_with_a_file() {
    let complaint = |suffix, text| run_with("gcn", &[(suffix, text)]).unwrap_err();
    assert!(complaint("features.libsvm", "3 1:1\n").contains("1 nodes have features"));
    assert!(complaint("val.idx", "-1\n").contains("\"-1\" is not a node"));
    assert!(complaint("val.idx", "7\n").contains("index 7 is out of range"));
    assert!(complaint("test.idx", "6\n").contains("test.idx"));
}
