//! The Python side: the peers' environments, their timing scripts, and the inputs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use super::report::Timing;
use super::stdout_of;
use crate::paths;
use crate::python::{self, Environment, MXNET, PEERS};

/// Unsets what would hold OpenBLAS to kernels that may be slower than the ones it picks itself.
pub(super) fn at_full_speed(script: Cmd<'_>) -> Cmd<'_> {
    script.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE")
}

pub(super) fn sources() -> PathBuf {
    paths::root().join("benches/peers")
}

pub(super) struct Peers<'a> {
    sh: &'a Shell,
    /// Each timing script, after the Python that runs it.
    scripts: [(PathBuf, PathBuf); 2],
}

impl<'a> Peers<'a> {
    pub(super) fn install(sh: &'a Shell) -> Result<Self> {
        let script = |environment: Environment, name| {
            anyhow::Ok((environment.install(sh)?, sources().join(name)))
        };
        Ok(Self { sh, scripts: [script(PEERS, "peers.py")?, script(MXNET, "peers_mxnet.py")?] })
    }

    pub(super) fn time(&self, workload: &str, inputs: &Path) -> Result<Vec<Timing>> {
        let mut timings = Vec::new();
        for (python, script) in &self.scripts {
            // Importing a peer takes seconds, which a script that sits this one out can save.
            if !self.sh.read_file(script)?.contains(&format!("def {workload}(")) {
                continue;
            }
            let run = cmd!(self.sh, "{python} {script} --exact {inputs} {workload}");
            for line in stdout_of(at_full_speed(run))?.lines() {
                let timing = serde_json::from_str(line);
                timings.push(timing.with_context(|| format!("a peer printed `{line}`"))?);
            }
        }
        Ok(timings)
    }
}

/// Returns the default folder of inputs, first generating it if it is not there.
pub(super) fn default_inputs(sh: &Shell) -> Result<PathBuf> {
    let folder = python::home().join("inputs");
    if !folder.exists() {
        let (python, script) = (PEERS.install(sh)?, sources().join("inputs.py"));
        eprintln!("Writing the inputs to {}", folder.display());
        // An interrupted run must not leave a folder that looks complete.
        let unfinished = folder.with_extension("partial");
        stdout_of(cmd!(sh, "{python} {script} {unfinished}"))?;
        fs::rename(unfinished, &folder)?;
    }
    Ok(folder)
}
