//! The Python process that evaluates the peers' forms: `peers/cliffs.py`.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::operands::Operands;
use crate::scene::Variant;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/cliffs.py");

/// One way in which a peer does a case.
#[derive(Debug, Serialize)]
pub(crate) struct Form {
    pub(crate) name: String,
    library: &'static str,
    expression: &'static str,
    folder: PathBuf,
    operands: Vec<&'static str>,
    format: &'static str,
    variant: Variant,
    writes: bool,
    with_gradient: bool,
    budget: f64,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Answer {
    pub(crate) seconds: f64,
    /// The sum of the magnitudes of the results.
    pub(crate) total: f64,
}

/// The peers' forms of a case, whose operands this saves for them.
pub(crate) fn forms(case: &Case, operands: &mut Operands) -> Result<Vec<Form>> {
    let Case { row, scene, with_gradient, .. } = *case;
    let numpy = if scene.format == tenuis::Format::Dense { "numpy" } else { "scipy" };
    let libraries = [(numpy, if with_gradient { "" } else { row.numpy }), ("torch", row.torch)];
    let mut forms = Vec::new();
    for (library, expressions) in libraries {
        if expressions.is_empty() || is_done_beforehand(case, library) {
            continue;
        }
        for (number, expression) in expressions.split(" or ").enumerate() {
            let words =
                Vec::from_iter(expression.split(|c: char| c != '_' && !c.is_alphanumeric()));
            // The first operand gives the lengths `n` and `m`.
            let is_read = |name: &&str| *name == row.operands[0] || words.contains(name);
            let read = Vec::from_iter(row.operands.iter().copied().filter(is_read));
            read.iter().try_for_each(|name| operands.save(name))?;
            forms.push(Form {
                name: format!("{library}{}", "'".repeat(number)),
                library,
                expression,
                folder: operands.folder().to_owned(),
                operands: read,
                format: scene.format.name(),
                variant: scene.variant,
                writes: row.writes,
                with_gradient,
                budget: case.budget().as_secs_f64(),
            });
        }
    }
    Ok(forms)
}

/// Whether the case converts to the format that a library has been given in place of one it lacks.
fn is_done_beforehand(case: &Case, library: &str) -> bool {
    matches!(
        (case.scene.format.name(), library, case.row.name),
        ("semi_structured", _, "to_csr")
            | ("row_sparse", "scipy", "to_csr")
            | ("row_sparse", "torch", "to_coo")
            | ("bsc", "scipy", "to_csc")
    )
}

pub(crate) struct Peers<'a> {
    python: &'a Path,
    process: Option<Child>,
}

impl<'a> Peers<'a> {
    pub(crate) fn new(python: &'a Path) -> Self {
        Self { python, process: None }
    }

    /// A first time and the result. There is none if the peer lacks the operation for these
    /// operands, crashes, or goes past the script's limits of time and memory.
    pub(crate) fn try_out(&mut self, form: &Form) -> Result<Option<Answer>> {
        self.ask("try", form)
    }

    pub(crate) fn time(&mut self, form: &Form) -> Result<f64> {
        let answer = self.ask("time", form)?;
        Ok(answer.with_context(|| format!("{} failed in a round", form.name))?.seconds)
    }

    fn ask(&mut self, request: &str, form: &Form) -> Result<Option<Answer>> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.start()?,
        };
        let (input, output) =
            process.stdin.as_mut().zip(process.stdout.as_mut()).context("no pipe")?;
        writeln!(input, "{}", serde_json::to_string(&(request, form))?)?;
        let mut line = String::new();
        if BufReader::new(output).read_line(&mut line)? == 0 {
            let status = process.wait()?;
            // Python's own exit codes mean a mistake of ours; a peer dies of a signal.
            anyhow::ensure!(status.code().is_none(), "{SCRIPT} failed: {status}");
            eprintln!("{} died on `{}`: {status}", form.name, form.expression);
            return Ok(None);
        }
        self.process = Some(process);
        Ok(serde_json::from_str(&line)?)
    }

    fn start(&self) -> Result<Child> {
        let mut command = Command::new(self.python);
        // Left alone, PyTorch's threads may share a core for a while, and wait there for each other.
        command.env("OMP_PROC_BIND", "true");
        let started = command.arg(SCRIPT).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        started.with_context(|| format!("could not start {}", self.python.display()))
    }
}
