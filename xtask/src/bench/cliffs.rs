//! `cargo xtask cliffs`: times operations at other widths, dtypes, layouts and patterns.

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{ours, peers};
use crate::paths;
use crate::python::PEERS;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Run the cases whose `operation:case` contains one of these [default: all]
    #[arg(value_name = "PART")]
    filters: Vec<String>,
    /// Threads for each side [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

pub(crate) fn run(Args { filters, threads }: &Args) -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(paths::root());
    let (program, python) = (ours::build(&sh, "cliffs")?, PEERS.install(&sh)?);
    let script = peers::sources().join("cliffs.py");
    let run = cmd!(sh, "{python} {script} {program} {filters...}")
        .envs(threads.map(|threads| ("OMP_NUM_THREADS", threads.to_string())));
    Ok(peers::at_full_speed(run).quiet().run()?)
}
