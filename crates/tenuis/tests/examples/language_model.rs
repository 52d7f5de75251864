//! The `language_model` example.

use crate::{figure, outside_data, run, run_on_file};

#[test]
#[ignore = "needs TENUIS_DATA"]
fn reaches_the_reference_perplexity_on_austen() {
    let output = run("language_model", &[&outside_data("text/austen.txt")]).unwrap();
    assert!(
        output.starts_with("487206 training and 25000 validation tokens, 7254 words"),
        "{output}"
    );
    assert!((90.0..=100.0).contains(&figure(&output, "validation perplexity")), "{output}");
}

fn run_on(text: &str, options: &[&str]) -> Result<String, String> {
    run_on_file("language_model", "text.txt", text, options)
}

#[test]
fn learns_a_short_text_by_heart() {
    let text = format!("\u{feff}{}", "The café sells tea, and\r\n\"cake\". ".repeat(200));
    let output = run_on(&text, &["--epochs", "20", "--width", "16", "--streams", "4"]).unwrap();
    assert!(figure(&output, "validation perplexity") < 1.3, "{output}");
    assert!(output.contains("> the café sells tea, and cake.\n"), "{output}");
}

#[test]
fn says_that_a_text_is_too_short() {
    assert!(run_on("Too short.", &[]).unwrap_err().contains("it has 3 words and marks"));
}
