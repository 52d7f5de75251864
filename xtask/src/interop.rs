//! `cargo xtask interop`: has other libraries open the files that tenuis writes.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{paths, python};

pub(crate) fn run() -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(paths::root());
    let temporary = sh.create_temp_dir()?;
    let folder = temporary.path();
    // This is the selection of `.ci/run`, whose build it reuses.
    let selection = crate::selection::widest(&sh);
    cmd!(sh, "cargo build --quiet {selection...} --example interop_samples").run()?;
    let writer = paths::target().join("debug/examples/interop_samples");
    cmd!(sh, "{writer} {folder}").run()?;
    let (readers, mxnet) = (python::READERS.install(&sh)?, python::MXNET.install(&sh)?);
    cmd!(sh, "{readers} tests/interop/check.py {folder} numpy scipy sklearn safetensors").run()?;
    cmd!(sh, "{mxnet} tests/interop/check.py {folder} mxnet").run()?;
    Ok(())
}
