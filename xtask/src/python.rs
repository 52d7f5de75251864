//! Python environments, which the tasks install under `target/peers`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::paths;

/// A virtual environment, and the file of the workspace that lists its packages.
pub(crate) struct Environment {
    name: &'static str,
    requirements: &'static str,
}

pub(crate) const PEERS: Environment =
    Environment { name: "main", requirements: "benches/peers/requirements.txt" };
/// MXNet needs a NumPy that is too old for the others.
pub(crate) const MXNET: Environment =
    Environment { name: "mxnet", requirements: "benches/peers/requirements-mxnet.txt" };
/// The readers of our files, without the gigabytes of PyTorch and JAX.
pub(crate) const READERS: Environment =
    Environment { name: "readers", requirements: "tests/interop/requirements.txt" };

pub(crate) fn home() -> PathBuf {
    paths::target().join("peers")
}

/// The Python of an environment with pyg-lib, from conda-forge. There is none without `micromamba`.
pub(crate) fn with_pyg_lib(sh: &Shell) -> Result<Option<PathBuf>> {
    let folder = home().join("pyg");
    let (python, installed) = (folder.join("bin/python"), folder.join("packages.txt"));
    let packages = ["python=3.11", "pyg-lib=0.4.0=cpu*", "scipy"];
    if sh.read_file(&installed).ok() != Some(packages.join("\n")) {
        if cmd!(sh, "micromamba --version").quiet().read().is_err() {
            return Ok(None);
        }
        eprintln!("Installing pyg-lib into {}", folder.display());
        cmd!(
            sh,
            "micromamba create --yes --quiet --prefix {folder} --channel conda-forge {packages...}"
        )
        .quiet()
        .read()?;
        sh.write_file(installed, packages.join("\n"))?;
    }
    Ok(Some(python))
}

impl Environment {
    /// Returns the environment's Python, first installing the requirements if they have changed.
    pub(crate) fn install(&self, sh: &Shell) -> Result<PathBuf> {
        let (folder, requirements) =
            (home().join(self.name), paths::root().join(self.requirements));
        let (python, installed) = (folder.join("bin/python"), folder.join("requirements.txt"));
        if sh.read_file(&installed).ok() != Some(sh.read_file(&requirements)?) {
            eprintln!("Installing {} into {}", self.requirements, folder.display());
            cmd!(sh, "python3 -m venv --clear {folder}").quiet().run()?;
            cmd!(sh, "{python} -m pip install --quiet --no-compile --disable-pip-version-check --requirement {requirements}")
                .quiet()
                .run()
                .context("the pinned versions need `python3` to be Python 3.11")?;
            sh.copy_file(&requirements, &installed)?;
        }
        Ok(python)
    }
}
