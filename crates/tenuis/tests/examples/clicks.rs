//! The `clicks` example.

use crate::{figure, outside_data, run};

/// A click comes from just one of features 1 and 2, which no linear model can learn.
const EXCLUSIVE_OR: &str = "-1\n+1 1:1\n+1 2:1\n-1 1:1 2:1\n";

#[test]
fn threads_serve_what_was_learnt_and_saved() {
    let folder = tempfile::tempdir().unwrap();
    let [rows, model] =
        ["rows", "model"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&rows, EXCLUSIVE_OR.repeat(250)).unwrap();
    run("clicks", &["train", &rows, &model, "--features", "2", "--batch-size", "8"]).unwrap();

    let serve = |threads| run("clicks", &["serve", &rows, &model, "--threads", threads]).unwrap();
    let output = serve("5");
    assert!(output.contains("1000 rows") && figure(&output, "accuracy") == 1.0, "{output}");
    assert_eq!(output, serve("1"));

    std::fs::write(&rows, "1 1:1 3:1\n").unwrap();
    assert!(serve("2").contains("1 entries were beyond"));
    std::fs::write(&rows, EXCLUSIVE_OR.repeat(100) + "1 2:x\n").unwrap();
    assert!(run("clicks", &["serve", &rows, &model]).unwrap_err().contains("line 401"));
}

#[test]
fn an_empty_file_makes_no_model() {
    let folder = tempfile::tempdir().unwrap();
    let [rows, model] =
        ["rows", "model"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&rows, "").unwrap();
    let complaint = |command| run("clicks", &[command, &rows, &model]).unwrap_err();
    assert!(complaint("train").contains("rows has no rows"));
    assert!(complaint("serve").contains("model: No such file"));
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn is_as_good_as_logistic_regression_on_a9a() {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let [train, test] =
        ["train", "test"].map(|part| outside_data(&format!("libsvm/a9a.{part}.libsvm")));
    run("clicks", &["train", &train, file.to_str().unwrap()]).unwrap();
    let output = run("clicks", &["serve", &test, file.to_str().unwrap()]).unwrap();
    assert!(figure(&output, "loss") < 0.325, "{output}");
}
