//! How much a file may ask of a reader.

use tenuis_core::{Result, ensure};

/// So much text may come from a compressed file of any size.
const FREE_TEXT_BYTES: u64 = 100 << 20;

/// Bounds on what a file may claim, given to a reader with
/// [`Source::limits`](crate::Source::limits).
///
/// The defaults are above what honest files need. Lower them for files that you do not trust. A
/// file that exceeds one is a [`Parse`](tenuis_core::ErrorKind::Parse) error. Writers keep within
/// the defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(crate) rank: usize,
    pub(crate) header_bytes: u64,
    pub(crate) line_bytes: usize,
    pub(crate) nesting: usize,
    pub(crate) decompressed_bytes: u64,
    pub(crate) expansion: u64,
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
            expansion: 200,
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

    /// How many times its size a compressed text file may expand to, beyond its first 100 MiB of
    /// text: 200. It holds at every point of the file, so reading stops early.
    ///
    /// It does not bound an `.npz`, in which arrays of zeros reach the most that deflate can: 1032.
    pub fn expansion(self, expansion: u64) -> Self {
        Self { expansion, ..self }
    }

    /// The most text that so many compressed bytes may give.
    pub(crate) fn text_from(&self, compressed: u64) -> u64 {
        compressed.saturating_mul(self.expansion).saturating_add(FREE_TEXT_BYTES)
    }

    /// Refuses to write an array that a reader would refuse.
    pub(crate) fn ensure_writable_rank(rank: usize) -> Result<()> {
        let limit = Self::new().rank;
        ensure!(rank <= limit, Shape, "readers take {limit} axes, not {rank}; `reshape` the array");
        Ok(())
    }

    /// Refuses to write a header or a name that a reader would refuse.
    pub(crate) fn ensure_writable_header(what: &str, bytes: u64) -> Result<()> {
        let limit = Self::new().header_bytes;
        ensure!(
            bytes <= limit,
            Value,
            "{what} would take {bytes} bytes, but readers take {limit}; save long text as an array \
             of u8"
        );
        Ok(())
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
