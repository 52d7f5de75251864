//! The `gin` example.

use crate::{figure, outside_data, run, run_on_file};

/// Rings and paths whose nodes all have one tag, so that only the edges tell them apart.
fn rings_and_paths(count: usize) -> String {
    let graph = |number: usize| {
        let (nodes, is_ring) = (4 + number % 7, number.is_multiple_of(2));
        let node = |node: usize| {
            let (before, after) = ((node + nodes - 1) % nodes, (node + 1) % nodes);
            match node {
                0 if !is_ring => format!("6 1 {after}\n"),
                _ if !is_ring && after == 0 => format!("6 1 {before}\n"),
                _ => format!("6 2 {before} {after}\n"),
            }
        };
        format!(
            "{nodes} {}\n{}",
            if is_ring { -1 } else { 2 },
            String::from_iter((0..nodes).map(node))
        )
    };
    format!("{count}\n{}", String::from_iter((0..count).map(graph)))
}

#[test]
fn tells_rings_from_paths() {
    let text = format!("\u{feff}{}\r\n", rings_and_paths(70).replace('\n', "\r\n"));
    let output = run_on_file("gin", "shapes.txt", &text, &[]).unwrap();
    assert!(output.contains("70 graphs, 1 tags, 2 classes") && output.contains("training took"));
    assert_eq!(figure(&output, "test accuracy"), 1.0, "{output}");
}

#[test]
fn one_compiled_step_trains_on_batches_of_changing_size() {
    let output = run_on_file("gin", "many.txt", &rings_and_paths(200), &["--compiled"]).unwrap();
    assert_eq!(figure(&output, "test accuracy"), 1.0, "{output}");
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn reaches_the_accuracy_of_pytorch() {
    let output = run("gin", &[&outside_data("molecules/nci1.txt")]).unwrap();
    assert!((figure(&output, "test accuracy") - 0.808).abs() < 0.03, "{output}");
}

#[test]
fn says_what_is_wrong() {
    let good = rings_and_paths(5);
    for (text, complaint) in [
        ("4\n", "a number of graphs, 5 or more"),
        ("5\n2 0\n1 1 1\n", "ends before its last graph"),
        ("5\n2 x\n", "line 2 is not `nodes label`"),
        ("5\n2\n", "line 2 is not `nodes label`"),
        ("5\n1 0\n1 2 0\n", "line 3 is not a tag, a degree and so many neighbours"),
        ("5\n1 0\n1 1 1\n", "the source of edge 0 is 1"),
        ("5\r1 0\r\r1\r", "line 4 is not a tag"),
        (&format!("{good}1 0\n"), "follows the last of the 5 graphs"),
    ] {
        let error = run_on_file("gin", "graphs.txt", text, &[]).unwrap_err();
        assert!(error.contains("graphs.txt") && error.contains(complaint), "{error}");
    }
}
