//! A process that times a round of a workload whenever it is asked to.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tenuis_rounds::Rounds;
use xshell::Cmd;

pub(super) struct Server {
    command: String,
    process: Child,
}

impl Server {
    pub(super) fn start(command: Cmd<'_>) -> Result<Self> {
        let text = command.to_string();
        let process = Command::from(command).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let process = process.with_context(|| format!("could not start `{text}`"))?;
        Ok(Self { command: text, process })
    }

    /// Adds a round of those of `peers` that this process has, or of all if none is named.
    pub(super) fn time(&mut self, workload: &str, peers: &[String], to: &mut Rounds) -> Result<()> {
        let Child { stdin: Some(input), stdout: Some(output), .. } = &mut self.process else {
            unreachable!("both are piped")
        };
        writeln!(input, "{workload} {}", peers.join(" "))?;
        let mut line = String::new();
        ensure!(BufReader::new(output).read_line(&mut line)? > 0, "`{}` failed", self.command);
        let times: BTreeMap<String, f64> = serde_json::from_str(&line)
            .with_context(|| format!("`{}` printed `{line}`", self.command))?;
        times.iter().for_each(|(peer, seconds)| to.add(peer, *seconds));
        Ok(())
    }
}

impl Drop for Server {
    /// Waiting closes the input, at which the process ends.
    fn drop(&mut self) {
        _ = self.process.wait();
    }
}
