//! Runs the corpus of `tests/conformance/`, whose README gives its format, through the public API.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `TENUIS_CORPUS` | another folder of cases |
//! | `TENUIS_DEVICE` | `cpu`, or `cuda` in a build with that feature |
//! | `TENUIS_CASES` | runs only the cases whose id starts so |
//!
//! With `--nocapture` it prints a line for each file, and what was skipped.

mod arrays;
mod case;
mod compare;
mod ops;
mod rules;
mod support;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, panic};

use self::case::{Case, Stop};

/// Held by each test, since one changes the fallback policy of the whole process.
static TURN: Mutex<()> = Mutex::new(());

fn corpus() -> PathBuf {
    // Tests start in their crate's folder, but a relative path is given from the workspace's.
    let given = PathBuf::from(env::var_os("TENUIS_CORPUS").unwrap_or("tests/conformance".into()));
    let in_workspace = Path::new("../..").join(&given);
    if in_workspace.is_dir() { in_workspace } else { given }
}

#[test]
fn the_support_table_is_what_runs() {
    let _turn = TURN.lock();
    support::assert_up_to_date(arrays::device());
}

#[test]
fn every_case_gives_what_its_reference_gave() {
    let _turn = TURN.lock();
    let folder = fs::read_dir(corpus()).unwrap_or_else(|error| panic!("{:?}: {error}", corpus()));
    let mut files: Vec<_> = folder.map(|file| file.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort();
    assert!(!files.is_empty(), "{:?} has no .jsonl files", corpus());
    println!();
    let failures: Vec<_> = files.iter().flat_map(|file| run_file(file)).collect();
    assert!(failures.is_empty(), "{} cases failed:\n{}", failures.len(), failures.join("\n"));
}

/// Prints the counts, and returns the failures.
fn run_file(file: &Path) -> Vec<String> {
    let prefix = env::var("TENUIS_CASES").unwrap_or_default();
    let (mut passed, mut failures, mut skipped) = (0, Vec::new(), Vec::new());
    for line in fs::read_to_string(file).unwrap().lines() {
        let case: Case =
            serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        if !case.id.starts_with(&prefix) {
            continue;
        }
        match panic::catch_unwind(|| compare::check(&case)) {
            Ok(Ok(())) => passed += 1,
            Ok(Err(Stop::Unmapped)) => skipped.push(case.op),
            Ok(Err(Stop::Refused(error))) => failures.push(format!("{}: {error:?}", case.id)),
            Ok(Err(Stop::Wrong(how))) => failures.push(format!("{}: {how}", case.id)),
            Err(_) => failures.push(format!("{}: panicked", case.id)),
        }
    }
    let name = file.file_stem().unwrap_or_default().display();
    println!("{name}: {passed} passed, {} failed, {} skipped", failures.len(), skipped.len());
    if !skipped.is_empty() {
        println!("    not mapped: {}", Vec::from_iter(BTreeSet::from_iter(skipped)).join(", "));
    }
    failures
}
