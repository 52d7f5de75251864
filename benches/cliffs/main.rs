//! The sweep of every public operation beside NumPy, SciPy and PyTorch: `cargo xtask cliffs`.

mod case;
mod operands;
mod peers;
mod report;
mod rows;
mod scene;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use tenuis::fallback::{Policy, set_policy};
use tenuis_rounds::{Rounds, TENUIS, median};

use crate::case::Case;
use crate::operands::Operands;
use crate::peers::Peers;
use crate::report::{Line, Outcome, Report};
use crate::scene::{Scene, Variant};

/// A peer whose call takes more seconds than this gets one round.
const SLOW: f64 = 0.1;

/// Times every public operation beside NumPy, SciPy and PyTorch, and prints the worst ratio first.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask cliffs")]
struct Args {
    /// Run the cases whose names have all the words of one of these, as in "sum csr large"
    /// [default: all]
    #[arg(value_name = "WORDS")]
    filters: Vec<String>,
    /// Draws the shapes and the operands
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Makes the large operands so many times as large
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Changes one thing about all the operands
    #[arg(long, value_enum, default_value_t = Variant::Plain)]
    variant: Variant,
    /// How often the two sides take turns
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Times tenuis alone, as for a profile
    #[arg(long)]
    no_peers: bool,
    /// A Python that has the peers
    #[arg(long, hide = true, default_value = "target/peers/main/bin/python")]
    python: PathBuf,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    // An operation that would make a sparse operand dense does not take that format.
    set_policy(Policy::Refuse);
    let sweep = || tenuis_benches::at_chosen_level(|| sweep(&args));
    let report = match args.variant {
        Variant::Pool => rayon::ThreadPoolBuilder::new().build()?.install(sweep),
        _ => sweep(),
    }?;
    report.print()
}

fn sweep(args: &Args) -> Result<Report> {
    let (mut peers, mut report) = (Peers::new(&args.python), Report::default());
    for scene in Scene::all(args.seed, args.scale, args.variant) {
        let mut operands = Operands::new(scene)?;
        for case in Case::all_in(scene).filter(|case| case.is_picked_by(&args.filters)) {
            let outcome = compare(&case, &mut operands, &mut peers, args);
            let outcome = outcome.unwrap_or_else(|error| Some(Outcome::Failed(error)));
            if let Some(outcome) = outcome {
                report.add(Line::new(&case, outcome));
            }
        }
    }
    ensure!(!report.is_empty(), "no case has the words of {:?}", args.filters);
    Ok(report)
}

/// Checks our result against each peer's, and then has the two sides take turns.
///
/// There is no outcome for the gradient of an operation that has none.
fn compare(
    case: &Case,
    operands: &mut Operands,
    peers: &mut Peers,
    args: &Args,
) -> Result<Option<Outcome>> {
    let Some(mut ours) = case.prepare(operands)? else { return Ok(None) };
    let total = ours.total()?;
    let mut forms = if args.no_peers { Vec::new() } else { peers::forms(case, operands)? };
    let mut first = Rounds::default();
    for form in &forms {
        if let Some(answer) = peers.try_out(form)? {
            case.check(total, answer.total, &form.name)?;
            first.add(&form.name, answer.seconds);
        }
    }
    let Some(&(_, best)) = first.medians().first() else {
        let rounds = if args.no_peers { args.rounds } else { 1 };
        let times = (0..rounds).map(|_| ours.time()).collect::<Result<Vec<_>>>()?;
        return Ok(Some(Outcome::NoPeer { seconds: median(&times) }));
    };
    forms.retain(|form| first.contenders().contains(&&*form.name));

    let mut times = Rounds::default();
    for _ in 0..if best > SLOW { 1 } else { args.rounds } {
        times.add(TENUIS, ours.time()?);
        for form in &forms {
            times.add(&form.name, peers.time(form)?);
        }
    }
    Ok(times.against_fastest_peer().map(Outcome::Compared))
}
