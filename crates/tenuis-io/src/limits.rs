//! How much a file may ask of a reader.

use tenuis_core::{Result, ensure};

/// Bounds on what a file may claim, given to a reader with
/// [`Source::limits`](crate::Source::limits).
///
/// The defaults are above what honest files need. Lower them for files that you do not trust. A
/// file that exceeds one is a [`Parse`](tenuis_core::ErrorKind::Parse) error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(crate) rank: usize,
    pub(crate) header_bytes: u64,
    pub(crate) line_bytes: usize,
    pub(crate) nesting: usize,
    pub(crate) decompressed_bytes: u64,
}

impl Limits {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self {
            rank: 64,
            header_bytes: 100 << 20,
            line_bytes: 1 << 30,
            nesting: 32,
            decompressed_bytes: 64 << 30,
        }
    }

    /// The most axes of an array: 64, as in NumPy.
    pub fn rank(self, rank: usize) -> Self {
        Self { rank, ..self }
    }

    /// The longest header of a binary file, or name in it: 100 MiB.
    pub fn header_bytes(self, header_bytes: u64) -> Self {
        Self { header_bytes, ..self }
    }

    /// The longest line of a text file: 1 GiB. Lines up to 128 KiB are always allowed.
    pub fn line_bytes(self, line_bytes: usize) -> Self {
        Self { line_bytes, ..self }
    }

    /// How deep the brackets of an `.npy` header may nest: 32.
    pub fn nesting(self, nesting: usize) -> Self {
        Self { nesting, ..self }
    }

    /// The most that a compressed file, or all of an archive, may expand to: 64 GiB.
    pub fn decompressed_bytes(self, decompressed_bytes: u64) -> Self {
        Self { decompressed_bytes, ..self }
    }

    pub(crate) fn ensure_rank(&self, rank: usize) -> Result<()> {
        let limit = self.rank;
        ensure!(rank <= limit, Parse, "{rank} axes are more than `Limits::rank({limit})`");
        Ok(())
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::new()
    }
}
