//! The `sasrec` example.

use crate::{figure, outside_data, run, run_on_file};

/// Users who walk round a ring of 200 items, so that each item tells the next.
fn walks() -> String {
    let line = |user: usize| {
        let items = (0..4 + user % 5).map(|step| format!(" {}", 1 + (7 * user + step) % 200));
        format!("u{user}{}\n", String::from_iter(items))
    };
    (0..400).map(line).collect()
}

#[test]
fn learns_which_item_comes_next() {
    let text = format!("\u{feff}{}\r\nnewcomer 5\r\n", walks());
    let [before, after] =
        ["0", "15"].map(|epochs| run_on_file("sasrec", "walks.txt", &text, &["--epochs", epochs]));
    let (before, after) = (before.unwrap(), after.unwrap());
    assert!(after.contains("400 users, 200 items") && after.contains("1 users with fewer"));
    assert!(figure(&after, "training took") > 0.0, "{after}");
    assert!(figure(&before, "ndcg@10") < 0.2 && figure(&after, "ndcg@10") > 0.8, "{before}{after}");
}

#[test]
fn a_compiled_step_gives_the_eager_losses() {
    let [eager, compiled] = [&["--epochs", "3"][..], &["--epochs", "3", "--compiled"]]
        .map(|options| run_on_file("sasrec", "steps.txt", &walks(), options).unwrap());
    let [due, given] = [&eager, &compiled].map(|output| figure(output, "epoch 3: loss"));
    assert!((given - due).abs() < 2e-3, "{eager}{compiled}");
}

#[test]
#[ignore = "needs TENUIS_DATA"]
fn reaches_the_hit_rate_of_pytorch() {
    let output = run("sasrec", &[&outside_data("sequences/beauty.txt")]).unwrap();
    assert!((figure(&output.replace(',', ""), "hit@10") - 0.0811).abs() < 0.005, "{output}");
}

#[test]
fn says_what_is_wrong() {
    for (text, complaint) in [
        ("1 2 3 4 5\n2 3 x\n", "line 2: \"x\" is no item"),
        ("1 2 3 4 0\n", "line 1: \"0\" is no item"),
        ("1 2\n1 3\n", "line 2: user 1 is on line 1 too"),
        ("1,2,3,4,5\n", "line 1: put only spaces"),
        ("1 2 3 4 5\r2 3 4 5 6\r", "line 1: end lines with LF"),
        ("1 2 3 4\n", "no user has the 4 items"),
    ] {
        let error = run_on_file("sasrec", "users.txt", text, &[]).unwrap_err();
        assert!(error.contains("users.txt") && error.contains(complaint), "{error}");
    }
    assert!(run("sasrec", &["missing.txt"]).unwrap_err().contains("missing.txt"));
}
