//! The `distributed` example against `classify`.

use std::process::Command;

use crate::{output_of, outside_data, program, run};

const MPIRUN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/mpirun");

fn run_on(ranks: &str, arguments: &[&str]) -> Result<String, String> {
    output_of(Command::new(MPIRUN).args(["-n", ranks]).arg(program("distributed")).args(arguments))
}

fn accuracy(output: &str) -> &str {
    output.lines().find(|line| line.starts_with("test accuracy")).unwrap()
}

fn assert_as_classify(arguments: &[&str], all_ranks: &[&str]) {
    let alone = run("classify", arguments).unwrap();
    for ranks in all_ranks {
        for option in [&[][..], &["--sharded"]] {
            let output = run_on(ranks, &[arguments, option].concat()).unwrap();
            assert_eq!(accuracy(&output), accuracy(&alone), "{ranks} ranks, {option:?}");
        }
    }
}

#[test]
fn any_number_of_ranks_reaches_the_same_accuracy() {
    assert_as_classify(&[], &["1", "2", "3"]);
    // The last batch has one row, so two ranks have none.
    assert_as_classify(&["--batch-size", "606", "--epochs", "2"], &["3"]);
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn so_it_does_with_many_classes() {
    let [train, test] =
        ["train", "test"].map(|part| outside_data(&format!("libsvm/banking77.{part}.libsvm")));
    assert_as_classify(&[&train, &test, "--epochs", "1"], &["3"]);
}

#[test]
fn resumes_on_another_number_of_ranks() {
    let folder = tempfile::tempdir().unwrap();
    let saving = ["--sharded", "--checkpoint", folder.path().to_str().unwrap()];
    run_on("3", &[&saving[..], &["--epochs", "2"]].concat()).unwrap();
    let output = run_on("2", &saving).unwrap();
    assert!(output.contains("resumed after epoch 2\nepoch 3"), "{output}");
    assert!(output.ends_with("test loss 0.2327\ntest accuracy 0.9235\n"), "{output}");
    assert!(run_on("2", &saving[1..]).unwrap_err().contains("the sharded tables are"));
}
