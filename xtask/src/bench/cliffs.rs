//! `cargo xtask cliffs`: builds and starts the sweep of every operation, `benches/cliffs`.

use anyhow::Result;
use xshell::{Shell, cmd};

use super::Machine;
use super::ours;
use crate::paths;
use crate::python::PEERS;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    machine: Machine,
    /// For the sweep: words that pick cases, `--seed`, `--scale`, `--variant` and `--rounds`
    #[arg(value_name = "ARGUMENT", allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(Args { machine, arguments }: &Args) -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(paths::root());
    let (program, python) = (ours::build(&sh, "cliffs")?, PEERS.install(&sh)?);
    Ok(machine.apply(cmd!(sh, "{program} --python {python} {arguments...}")).quiet().run()?)
}
