//! Writes lines of numbers, on all cores.

use std::collections::TryReserveError;
use std::io::Write;

use tenuis_core::kernel::parallel;
use tenuis_core::{Result, ensure};

use crate::Limits;

/// How many numbers one thread prints at a time.
const NUMBERS_PER_TASK: usize = 1 << 13;
/// How many tasks' text is held in memory at once.
const TASKS_PER_ROUND: usize = 64;

/// Text that a line is appended to.
#[derive(Default)]
pub(crate) struct Line {
    bytes: Vec<u8>,
    /// Why some text could not be appended.
    failure: Option<TryReserveError>,
}

impl Line {
    pub(crate) fn text(&mut self, text: &str) -> &mut Self {
        match self.bytes.try_reserve(text.len()) {
            Ok(()) => self.bytes.extend_from_slice(text.as_bytes()),
            Err(failure) => self.failure = Some(failure),
        }
        self
    }

    pub(crate) fn whole(&mut self, value: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(value))
    }

    /// The shortest digits that give the same `f64`. Narrower floats are printed as the `f64` that
    /// they equal, so that a reader of any precision gets the very value.
    pub(crate) fn float(&mut self, value: f64) -> &mut Self {
        let mut buffer = zmij::Buffer::new();
        let digits = buffer.format(value);
        self.text(digits.strip_suffix(".0").unwrap_or(digits))
    }
}

/// Writes `count` lines that hold about `numbers` numbers in all.
pub(crate) fn write_lines(
    out: &mut dyn Write,
    count: usize,
    numbers: usize,
    print: impl Fn(usize, &mut Line) + Sync,
) -> Result<()> {
    let lines_per_task = (NUMBERS_PER_TASK / (numbers / count.max(1)).max(1)).max(1);
    let longest = Limits::new().line_bytes;
    let mut tasks = parallel::ranges(count, lines_per_task);
    while tasks.len() > 0 {
        let round = Vec::from_iter(tasks.by_ref().take(TASKS_PER_ROUND));
        let texts = parallel::map(round.into_iter(), |lines| {
            let mut text = Line::default();
            for line in lines {
                let start = text.bytes.len();
                print(line, &mut text);
                let len = text.text("\n").bytes.len() - start;
                ensure!(
                    len <= longest,
                    Value,
                    "row {line} would take {len} bytes, but readers take lines of {longest}; \
                     use `save`"
                );
            }
            text.failure.map_or(Ok(text.bytes), |failure| Err(failure.into()))
        });
        for text in texts {
            out.write_all(&text?)?;
        }
    }
    Ok(())
}
