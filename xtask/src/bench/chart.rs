//! The ratios as an SVG bar chart, with each target marked.

use tenuis_rounds::{Comparison, Rounds};

use super::workloads::Workload;

const ROW: usize = 17;
const TOP: usize = 64;

/// Where the ratio 1 lies, and how far apart the powers of two are.
const EVEN: f64 = 330.0;
const OCTAVE: f64 = 60.0;
const OCTAVES: (i32, i32) = (-3, 6);

#[derive(Default)]
pub(super) struct Chart {
    rows: Vec<String>,
}

impl Chart {
    /// Adds the bar of a workload that has a target and a peer.
    pub(super) fn add(&mut self, Workload { name, target }: &Workload, rounds: &Rounds) {
        let Some((target, Comparison { ratio, .. })) = target.zip(rounds.against_fastest_peer())
        else {
            return;
        };
        let y = self.bottom();
        let (colour, verdict) =
            if ratio >= target { ("#2b6cb0", "") } else { ("#dd6b20", " missed") };
        let (end, mark) = (position(ratio), position(target));
        let (left, width, label) =
            (end.min(EVEN), (end - EVEN).abs(), end.max(mark).max(EVEN) + 6.0);
        self.rows.push(format!(
            r#"<g transform="translate(0 {y})"><text x="8" y="11">{name}</text><rect x="{left:.1}" y="1" width="{width:.1}" height="12" fill="{colour}"/><path d="M{mark:.1} -1v16" stroke="black" stroke-width="2"/><text x="{label:.1}" y="11">{ratio:.2}{verdict}</text></g>"#
        ));
    }

    pub(super) fn to_svg(&self) -> String {
        let (height, length) = (self.bottom() + 8, self.bottom() - TOP + 4);
        let line = |octave: i32| {
            let (ratio, top, label) = (2_f64.powi(octave), TOP - 4, TOP - 10);
            let (x, colour) = (position(ratio), if octave == 0 { "#555" } else { "#ddd" });
            format!(
                r#"<path d="M{x} {top}v{length}" stroke="{colour}"/><text x="{x}" y="{label}" text-anchor="middle">{ratio}×</text>"#
            )
        };
        let grid: Vec<_> = (OCTAVES.0 + 1..OCTAVES.1).map(line).collect();
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}" width="760" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="8" y="22" font-size="14">The fastest peer's time over that of tenuis. A black tick marks the target.</text>
{}
{}
</svg>
"#,
            grid.join("\n"),
            self.rows.join("\n")
        )
    }

    fn bottom(&self) -> usize {
        TOP + ROW * self.rows.len()
    }
}

fn position(ratio: f64) -> f64 {
    EVEN + OCTAVE * ratio.log2().clamp(OCTAVES.0.into(), OCTAVES.1.into())
}
