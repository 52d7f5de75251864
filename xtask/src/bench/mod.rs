//! `cargo xtask bench`: times both sides, workload by workload, and compares them.

mod chart;
pub(crate) mod cliffs;
mod ours;
mod peers;
mod report;
mod workloads;

use std::path::{self, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell};

use self::chart::Chart;
use self::ours::Ours;
use self::peers::Peers;
use self::report::{Table, Timing};
use crate::paths;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Run the workloads whose names start with one of these [default: all]
    #[arg(value_name = "PREFIX")]
    prefixes: Vec<String>,
    /// A folder that benches/peers/inputs.py wrote [default: generated under target/peers]
    #[arg(long, value_name = "DIR")]
    inputs: Option<PathBuf>,
    /// Time tenuis alone
    #[arg(long)]
    no_peers: bool,
    /// Print a JSON line for each workload and peer instead of the table
    #[arg(long)]
    json: bool,
    /// Also draw the ratios, as SVG
    #[arg(long, value_name = "FILE", conflicts_with = "no_peers")]
    chart: Option<PathBuf>,
    /// How often the two sides take turns; the best median of each counts
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let given_inputs = args.inputs.as_ref().map(path::absolute).transpose()?;
    if let Some(folder) = &given_inputs {
        ensure!(folder.is_dir(), "--inputs: {} is not a folder", folder.display());
    }
    let sh = Shell::new()?;
    sh.change_dir(paths::root());

    let ours = Ours::build(&sh, &args.prefixes)?;
    let (present, absent): (Vec<_>, Vec<_>) = workloads::select(&ours.workloads(), &args.prefixes)?
        .into_iter()
        .partition(|workload| ours.has(&workload.name));
    if !absent.is_empty() {
        let names: Vec<_> = absent.iter().map(|workload| workload.name.as_str()).collect();
        eprintln!("tenuis has no benchmark yet for: {}", names.join(", "));
    }

    let peers = if args.no_peers { None } else { Some(Peers::install(&sh)?) };
    let inputs = given_inputs.map_or_else(|| peers::default_inputs(&sh), Ok)?;

    let (mut table, mut chart) = ((!args.json).then(Table::start), Chart::default());
    for workload in &present {
        let mut timings = Vec::new();
        for _ in 0..args.rounds {
            timings.extend(ours.time(&workload.name, &inputs, !args.no_peers)?);
            if let Some(peers) = peers.as_ref().filter(|_| workload.target.is_some()) {
                timings.extend(peers.time(&workload.name, &inputs)?);
            }
        }
        let timings = Timing::best_of_each_peer(timings);
        chart.add(workload, &timings);
        match &mut table {
            Some(table) => table.add(workload, &timings),
            None => report::print_json(&timings)?,
        }
    }
    if let Some(table) = table {
        table.finish(absent.len());
    }
    if let Some(file) = &args.chart {
        sh.write_file(path::absolute(file)?, chart.to_svg())?;
    }
    Ok(())
}

/// Runs a command and returns what it printed, leaving its progress and errors on the terminal.
fn stdout_of(command: Cmd<'_>) -> Result<String> {
    let text = command.to_string();
    let output = Command::from(command).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("could not start `{text}`"))?;
    ensure!(output.status.success(), "`{text}` failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
