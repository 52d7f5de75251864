//! The `lightgcn` example.

use std::fs;

use crate::{figure, outside_data, run};

fn run_on(train: &str, test: &str, epochs: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("likes").display().to_string();
    fs::write(format!("{prefix}.train.txt"), train).unwrap();
    fs::write(format!("{prefix}.test.txt"), test).unwrap();
    run("lightgcn", &[&prefix, "--epochs", epochs]).map(|output| output.replace(',', " "))
}

/// Users in 30 clubs, each of which has 16 items. A user's line has those at these steps.
fn clubs(steps: &[usize]) -> String {
    let line = |user: usize| {
        let item = |step| format!(" {}", 1000 * (user % 30) + (user / 30 + step) % 16);
        format!("{user}{}\n", String::from_iter(steps.iter().map(item)))
    };
    (0..480).map(line).collect()
}

#[test]
fn learns_the_items_of_a_users_club() {
    let (train, test) = (clubs(&[0, 1, 3]), clubs(&[7, 9]));
    let [before, after] = ["0", "120"].map(|epochs| run_on(&train, &test, epochs).unwrap());
    assert!(after.contains("480 users  480 items  1440 training pairs"), "{after}");
    assert!(
        figure(&before, "recall@20") < 0.3 && figure(&after, "recall@20") > 0.9,
        "{before}{after}"
    );
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let (train, test) = (clubs(&[0, 1, 3]), clubs(&[7, 9]));
    let result = |train: &str| run_on(train, &test, "1").unwrap().lines().last().map(str::to_owned);
    let clean = result(&train);
    assert_eq!(result(&format!("\u{feff}{}", train.replace('\n', " \r\n\r\n"))), clean);
    assert_eq!(result(&train.replace('\n', "\r").replace(' ', "\t")), clean);
    assert_eq!(result(&train.repeat(2)), clean);
}

#[test]
fn trains_beside_a_user_who_likes_everything() {
    assert_eq!(figure(&run_on("1 5 6\n2 5\n", "2 6\n", "2").unwrap(), "ndcg@20"), 1.0);
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn reaches_the_recall_of_pytorch() {
    let output = run("lightgcn", &[&outside_data("ranking/lastfm")]).unwrap();
    assert!((figure(&output.replace(',', ""), "recall@20") - 0.2331).abs() < 0.005, "{output}");
}

#[test]
fn says_what_is_wrong() {
    for (train, test, complaints) in [
        ("1 2\n2 x\n", "1 3\n", ["likes.train.txt", "line 2: \"x\" is no id"]),
        ("1 2\n", "1,3\n", ["likes.test.txt", "line 1: \"1,3\" is no id"]),
        ("1 2\n", "1\n", ["likes.test.txt", "no user has an item"]),
    ] {
        let error = run_on(train, test, "1").unwrap_err();
        assert!(complaints.iter().all(|complaint| error.contains(complaint)), "{error}");
    }
    assert!(run("lightgcn", &["missing"]).unwrap_err().contains("missing.train.txt"));
}
