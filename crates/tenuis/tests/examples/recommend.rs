//! The `recommend` example.

use std::fs;
use std::path::Path;

use crate::{figure, outside_data, run};

#[test]
#[ignore = "needs TENUIS_DATA"]
fn reaches_the_reference_error_on_movietweetings() {
    let output = run("recommend", &[&outside_data("ratings/movietweetings-100k.dat")]).unwrap();
    assert!((1.6..=1.65).contains(&figure(&output, "best test rmse")), "{output}");
}

fn run_in(folder: &Path, ratings: &str, options: &[&str]) -> Result<String, String> {
    let path = folder.join("ratings.dat").display().to_string();
    fs::write(&path, ratings).unwrap();
    run("recommend", &[&[&*path, "--batch-size", "8"], options].concat())
}

#[test]
fn a_resumed_run_ends_as_an_unbroken_one() {
    let folder = tempfile::tempdir().unwrap();
    let line =
        |n: usize| format!("{}::0{}::{}::999\r\n", n % 7, n % 11, (n % 7 + n % 11) as f64 / 8.0);
    let ratings = format!("\u{feff}{}\r\n", (0..200).map(line).collect::<String>());
    let [whole, parts] =
        ["whole", "parts"].map(|name| folder.path().join(name).display().to_string());
    let run = |options: &[&str]| run_in(folder.path(), &ratings, options).unwrap();

    let unbroken = run(&["--save", &whole]);
    assert!(
        unbroken.contains("18 users and items") && figure(&unbroken, "best test rmse") < 0.3,
        "{unbroken}"
    );
    run(&["--save", &parts, "--epochs", "3"]);
    let resumed = run(&["--save", &parts, "--resume", &parts]);
    assert!(resumed.contains("epoch 4") && !resumed.contains("epoch 3"), "{resumed}");
    assert!(fs::read(whole).unwrap() == fs::read(parts).unwrap());
}

/// Ratings whose users `007` and `7` differ, with the fields of each in a line of the given form.
fn lines(form: &str) -> String {
    let line = |n: usize| {
        let (user, item) = (["007", "7", "ann"][n % 3], (n % 11).to_string());
        form.replace('U', user).replace('I', &item).replace('R', &format!("{}.5", n % 5))
    };
    (0..60).map(line).collect()
}

#[test]
fn the_same_ratings_give_the_same_result_in_each_form() {
    let folder = tempfile::tempdir().unwrap();
    let run = |text: &str, flags: &[&str]| {
        run_in(folder.path(), text, &[flags, &["--epochs", "1"]].concat()).unwrap()
    };
    let want = run(&lines("U::I::R\n"), &[]);
    assert!(want.contains("60 ratings, 14 users and items"), "{want}");
    let forms: [(String, &[&str]); 8] = [
        (lines("U::I::R::1\n").replacen('\n', "\r", 30), &[]),
        (lines("U,I,R\n"), &[]),
        (lines("U\tI\tR\t1\r"), &[]),
        (
            format!("\u{feff}user;item;rating\r\n;;\r\n{}", lines("U;I;R\r\n").replace('.', ",")),
            &[],
        ),
        (format!(",user,item,rating\n{}", lines("0,\"U\",\"I\",R\n")), &[]),
        (format!("u,i,when,stars\n{}", lines("U,I,1,R\n")), &["--rating", "stars"]),
        (format!("r,i,u\n{}", lines("R,I,U\n")), &["--user", "u", "--item", "i", "--rating", "r"]),
        (lines("R,I,U\n"), &["--user", "3", "--rating", "1"]),
    ];
    for (text, flags) in forms {
        assert_eq!(run(&text, flags), want, "{text:?}");
    }
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_gives_the_result_of_its_text() {
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/../tenuis-io/tests/samples");
    let folder = tempfile::tempdir().unwrap();
    let want = run_in(folder.path(), &lines("U,I,R\n"), &[]).unwrap();
    let got = run("recommend", &[&format!("{samples}/ratings-zstd.parquet"), "--batch-size", "8"]);
    assert_eq!(got.unwrap(), want);
}

#[test]
fn does_not_resume_with_the_rows_of_other_ids() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model").display().to_string();
    let ratings = lines("U,I,R\n");
    run_in(folder.path(), &ratings, &["--save", &model, "--epochs", "1"]).unwrap();
    let resumed = run_in(folder.path(), &ratings.replace("ann", "bob"), &["--resume", &model]);
    assert!(resumed.unwrap_err().contains("other users and items"));
}

#[test]
fn says_what_is_wrong_with_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let cases: [(&str, &[&str], &str); 9] = [
        ("1::2::3\n1,2,3\n", &[], "line 2, column 2: the value is missing"),
        ("1::2::nan\n", &[], "line 1, column 3: the value is missing"),
        ("1::2::inf\n", &[], "line 1, column 3: inf is not a rating"),
        ("u,i,r\na,b,1\nc,d,good\n", &[], "line 3, column 3 (\"r\"): \"good\" is not a number"),
        ("u,i,r\na,b,1\n", &["--user", "who"], "there are [\"u\", \"i\", \"r\"]"),
        ("u,i,r\na,b,1\n", &["--user", "i"], "three different columns"),
        ("1,2\n3,4\n", &[], "it has 2 columns"),
        ("0,1,2\n3,4,5\n", &[], "say which with --header true or --header false"),
        ("", &[], "it has 0 ratings"),
    ];
    for (text, flags, words) in cases {
        let complaint = run_in(folder.path(), text, flags).unwrap_err();
        assert!(complaint.contains(words) && complaint.contains("ratings.dat"), "{complaint}");
    }
}
