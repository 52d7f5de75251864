//! The `low_rank` example.

use tenuis::prelude::*;

use crate::{outside_data, run, run_on_file};

fn run_on(name: &str, text: &str, arguments: &[&str]) -> Result<String, String> {
    run_on_file("low_rank", name, text, arguments)
}

#[test]
fn prints_nine_digits_of_real_and_complex_matrices() {
    let golden = "singular values 1.61803399e0 6.18033989e-1\n";
    let files = [
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 3\n1 1\n1 2\n2 2\n"),
        ("a.mtx", "%%MatrixMarket matrix array complex general\n2 2\n0 1\n0 0\n0.6 0.8\n-1 0\n"),
        ("a.svm", "7 1:1 2:1\n9 2:1\n"),
        ("a.svm", "7 1:1 99999999999:1\n8\n9 99999999999:1\n"),
        ("a.svm", "0,1 1:1 2:1\n2 2:1\n"),
    ];
    for (name, text) in files {
        assert_eq!(run_on(name, text, &["--rank", "2"]).unwrap(), golden);
    }
}

#[test]
fn a_matrix_without_entries_has_zeros() {
    let text = "%%MatrixMarket matrix coordinate real general\n5 4 0\n";
    let output = run_on("a.mtx", text, &["--rank", "2"]).unwrap();
    assert_eq!(output, "singular values 0.00000000e0 0.00000000e0\n");
}

#[test]
fn says_what_is_wrong() {
    let complaint = |text, rank| run_on("a.svm", text, &["--rank", rank]).unwrap_err();
    assert!(complaint("1 1:1 2:1\n", "2").contains("the rank is 2, but a 1 × 2 matrix"));
    assert!(complaint("1 1:1 2:nan\n", "1").contains("NaN at [0, 1]"));
}

#[test]
fn asks_which_of_several_matrices_is_meant() -> Result<()> {
    let file = tempfile::Builder::new().suffix(".safetensors").tempfile()?.into_temp_path();
    tenuis::io::save(&*file, [("a", Array::new([[3, 4]])?), ("b", Array::new([[1]])?)])?;
    let arguments = [file.to_str().unwrap(), "--rank", "1", "--name", "a"];
    assert!(run("low_rank", &arguments[..3]).unwrap_err().contains(r#"["a", "b"] with --name"#));
    assert_eq!(run("low_rank", &arguments).unwrap(), "singular values 5.00000000e0\n");
    Ok(())
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn agrees_with_numpys_dense_svd_to_the_last_digit() {
    let cases = [
        ("jagmesh7", "6.84446200e0 6.83487392e0 6.82391740e0"),
        ("young1c", "4.70196055e2 4.63845725e2 4.63591626e2"),
    ];
    for (name, values) in cases {
        let output = run("low_rank", &[&outside_data(&format!("mtx/{name}.mtx")), "--rank", "3"]);
        assert_eq!(output.unwrap(), format!("singular values {values}\n"));
    }
}
