//! The table of outcomes, with the worst ratio first.

use anyhow::{Error, Result, ensure};
use tenuis::Format;
use tenuis_rounds::{Comparison, duration};

use crate::case::Case;

pub(crate) enum Outcome {
    Compared(Comparison),
    NoPeer { seconds: f64 },
    Failed(Error),
}

pub(crate) struct Line {
    case: Case,
    outcome: Outcome,
}

impl Line {
    pub(crate) fn new(case: &Case, outcome: Outcome) -> Self {
        Self { case: *case, outcome }
    }

    fn ratio(&self) -> Option<f64> {
        match &self.outcome {
            Outcome::Compared(comparison) => Some(comparison.ratio),
            Outcome::NoPeer { .. } | Outcome::Failed(_) => None,
        }
    }

    /// Failures come first, then ratios from the worst, then cases without a peer from the slowest.
    fn rank(&self) -> (u8, f64) {
        match &self.outcome {
            Outcome::Failed(_) => (0, 0.0),
            Outcome::Compared(comparison) => (1, comparison.ratio),
            Outcome::NoPeer { seconds } => (2, -seconds),
        }
    }

    fn text(&self) -> String {
        let (name, scene) = (self.case.to_string(), self.case.scene);
        match &self.outcome {
            Outcome::Failed(error) => format!("{:<20} {name:<56} {error:#}", "FAILED"),
            Outcome::NoPeer { seconds } => {
                format!("{:<20} {name:<56} {:>9}{:19} {scene}", "no peer", duration(*seconds), "")
            }
            Outcome::Compared(it) => {
                let (ours, theirs) = (duration(it.ours), duration(it.theirs));
                format!("{it:<20} {name:<56} {ours:>9}  {:<7}{theirs:>9}  {scene}", it.peer)
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Report(Vec<Line>);

impl Report {
    /// Also shows the line as progress.
    pub(crate) fn add(&mut self, line: Line) {
        eprintln!("{}", line.text());
        self.0.push(line);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Prints the table and its summary, and fails if a case did.
    pub(crate) fn print(mut self) -> Result<()> {
        self.0.sort_by(|a, b| a.rank().partial_cmp(&b.rank()).expect("times are numbers"));
        println!("{:<20} {:<56} {:>9}  fastest peer", "ratio (spread)", "case", "tenuis");
        self.0.iter().for_each(|line| println!("{}", line.text()));
        println!("\ncases            compared  mean  median  below 1  below 0.9  no peer");
        for (kind, is_dense) in [("dense", true), ("sparse", false)] {
            for (size, sizes) in [("", &[false, true][..]), ("small", &[false]), ("large", &[true])]
            {
                self.summarize(&format!("{kind} {size}"), |case| {
                    (case.scene.format == Format::Dense) == is_dense
                        && sizes.contains(&case.scene.is_large)
                });
            }
        }
        let failed = self.0.iter().filter(|line| matches!(line.outcome, Outcome::Failed(_)));
        let failed = failed.count();
        ensure!(failed == 0, "{failed} cases failed");
        Ok(())
    }

    /// The mean is geometric. The lines are in order already.
    fn summarize(&self, title: &str, is_counted: impl Fn(&Case) -> bool) {
        let lines = self.0.iter().filter(|line| is_counted(&line.case));
        let ratios = Vec::from_iter(lines.clone().filter_map(Line::ratio));
        let alone = lines.filter(|line| matches!(line.outcome, Outcome::NoPeer { .. })).count();
        let Some(median) = ratios.get(ratios.len() / 2) else { return };
        let count = ratios.len();
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / count as f64).exp();
        let [slower, clearly] = [1.0, 0.9].map(|bound| ratios.partition_point(|&it| it < bound));
        println!(
            "{title:<16} {count:>8} {mean:>5.2} {median:>7.2} {slower:>8} {clearly:>10} {alone:>8}"
        );
    }
}
