//! The Python side: the peers' environments, their timing scripts, and the inputs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{Machine, Server, stdout_of};
use crate::paths;
use crate::python::{self, MXNET, PEERS};

fn sources() -> PathBuf {
    paths::root().join("benches/peers")
}

/// Installs the peers, and starts their timing scripts.
pub(super) fn start(sh: &Shell, inputs: &Path, machine: &Machine) -> Result<Vec<Server>> {
    let mut scripts =
        vec![(PEERS.install(sh)?, "peers.py"), (MXNET.install(sh)?, "peers_mxnet.py")];
    match python::with_pyg_lib(sh)? {
        Some(python) => scripts.push((python, "peers_pyg.py")),
        None => eprintln!("edges_sample and edges_walks have no peer: pyg-lib needs `micromamba`"),
    }
    let mut servers = Vec::new();
    for (python, script) in scripts {
        let script = sources().join(script);
        servers.push(Server::start(machine.apply(cmd!(sh, "{python} {script} --serve {inputs}")))?);
    }
    Ok(servers)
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
