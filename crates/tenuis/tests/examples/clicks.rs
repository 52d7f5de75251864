//! The `clicks` example.

use std::fmt::Write;

use tenuis::nn::metrics::RocAuc;
use tenuis::prelude::*;
use tenuis::random::Generator;
use tenuis::random::rand_core::Rng;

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

/// A log with gaps, and the AUC of the true chances. They depend on a count and on three ids; the
/// other columns are noise, and the last has a new id in each row.
fn log(rows: usize, seed: u64) -> (String, f64) {
    let (mut generator, mut text) = (Generator::new(seed), String::new());
    let (mut logits, mut clicks) = (Vec::new(), Vec::new());
    let mut below = |limit: u64| generator.next_u64() % limit;
    for _ in 0..rows {
        let mut cells =
            Vec::from_iter((0..39).map(|at| Some(below(5 + at)).filter(|_| below(9) > 0)));
        cells[38] = Some(below(1 << 32));
        let effect = |at: usize| cells[at].map_or(0.5, |id| (id as f64 * 2.4 + at as f64).sin());
        let logit = cells[0].unwrap_or(0) as f64 * 0.4 - 2.0 + effect(13) + effect(20) + effect(30);
        let click = (below(1 << 20) as f64) < f64::from(1 << 20) / (1.0 + (-logit).exp());
        write!(text, "{}", u8::from(click)).unwrap();
        for (at, cell) in cells.iter().enumerate() {
            let spelt = |id| if at < 13 { format!("{id}") } else { format!("{id:08x}") };
            write!(text, "\t{}", cell.map(spelt).unwrap_or_default()).unwrap();
        }
        text.push('\n');
        logits.push(logit);
        clicks.push(click);
    }
    let mut best = RocAuc::new();
    best.add(&Tensor::from(logits), &Tensor::from(clicks)).unwrap();
    (text, best.value().unwrap())
}

#[test]
fn a_log_is_learnt_in_few_rows_and_served_in_8_bits() {
    let folder = tempfile::tempdir().unwrap();
    let [train, test, model] = ["train.txt", "test.tsv", "model"]
        .map(|name| folder.path().join(name).display().to_string());
    let (text, best) = log(4000, 1);
    std::fs::write(&train, log(20_000, 0).0).unwrap();
    std::fs::write(&test, &text).unwrap();
    let trained =
        run("clicks", &["train", &train, &model, "--ids", "2000", "--test", &test]).unwrap();
    let auc = figure(&trained, "AUC");
    assert!(best > 0.78 && (best - 0.02..best + 0.003).contains(&auc), "{best}: {trained}");
    assert!(std::fs::metadata(&model).unwrap().len() < 2000 * 60 + 100_000);

    let serve = |options: &[&str]| run("clicks", &[&["serve", &test, &model], options].concat());
    let served = serve(&[]).unwrap();
    assert!(served.contains("8-bit") && served.contains("4000 rows"), "{served}");
    assert!((figure(&served, "AUC") - auc).abs() <= 0.001, "{auc}: {served}");
    assert_eq!(
        figure(&serve(&["--bits", "32"]).unwrap(), "log loss"),
        figure(&trained, "log loss")
    );

    let header = Vec::from_iter((0..40).map(|at| format!("c{at}"))).join("\t");
    std::fs::write(&test, format!("\u{feff}{header}\n{text}").replace('\n', "\r\n")).unwrap();
    assert_eq!(serve(&["--threads", "1"]).unwrap(), served);
    std::fs::write(&test, text + "1\t2\n").unwrap();
    assert!(serve(&[]).unwrap_err().contains("line 4001"));
    std::fs::write(&test, "1\t2\n").unwrap();
    assert!(serve(&[]).unwrap_err().contains("has 2 columns"));
}

#[test]
fn a_log_may_have_commas_and_faults_are_told_before_training() {
    let folder = tempfile::tempdir().unwrap();
    let [rows, model] =
        ["rows", "model"].map(|name| folder.path().join(name).display().to_string());
    let train = |text: &str, options: &[&str]| {
        std::fs::write(&rows, text).unwrap();
        run("clicks", &[&["train", &rows, &model], options].concat())
    };
    let text = log(100, 0).0;
    assert_eq!(train(&text.replace('\t', ","), &[]).unwrap(), train(&text, &[]).unwrap());
    assert_eq!(train(&text.replace('\n', "\t\n"), &[]).unwrap(), train(&text, &[]).unwrap());
    assert!(train(&text.replace('\n', "\tx\n"), &[]).unwrap_err().contains("line 1, column 41"));
    for label in ["", "x"] {
        let complaint = train(&format!("{label}{}", &text[1..]), &[]).unwrap_err();
        assert!(complaint.contains("line 1, column 1"), "{complaint}");
    }
    assert!(train("x", &["--log", "--test", "absent"]).unwrap_err().contains("absent"));
    assert!(train("1\t2\n", &[]).unwrap_err().contains("say --log"));
    assert!(train("1\t2\n", &["--log"]).unwrap_err().contains("has 2 columns"));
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
