//! The `prune` example.

use crate::{figure, outside_data, run};

/// The accuracy and the bytes of the dense, the pruned and the fine-tuned layer, all in `f16`.
fn stages(files: [String; 2], options: &[&str]) -> [(f64, f64); 3] {
    let output = run("prune", &[&[&*files[0], &files[1]], options].concat()).unwrap();
    ["dense f16:", "pruned f16:", "fine-tuned f16:"].map(|stage| {
        let line = output.lines().find(|line| line.starts_with(stage)).expect(&output);
        (figure(line, "accuracy"), figure(line, "bytes"))
    })
}

#[test]
fn the_layer_shrinks_and_the_network_still_works() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/austen");
    let files = ["train", "test"].map(|part| format!("{folder}/austen.{part}.libsvm"));
    let [dense, pruned, tuned] = stages(files, &["--hidden", "32", "--epochs", "2"]);
    assert_eq!([dense.1, pruned.1, tuned.1], [2048.0, 1152.0, 1152.0]);
    assert!(dense.0 > 0.88 && tuned.0 > 0.88, "{dense:?} {tuned:?}");
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn fine_tuning_wins_back_what_pruning_loses() {
    let files =
        ["train", "test"].map(|part| outside_data(&format!("libsvm/banking77.{part}.libsvm")));
    let [dense, pruned, tuned] = stages(files, &["--hidden", "64"]).map(|(accuracy, _)| accuracy);
    assert!(dense > 0.85 && pruned < tuned && tuned > dense - 0.01, "{dense} {pruned} {tuned}");
}

#[test]
fn says_what_is_wrong() {
    assert!(run("prune", &["--hidden", "0"]).unwrap_err().contains("--hidden"));
    assert!(
        run("prune", &["missing.libsvm", "missing.libsvm"]).unwrap_err().contains("missing.libsvm")
    );
}
