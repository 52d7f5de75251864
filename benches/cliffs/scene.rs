//! The format and the sizes of a set of operands, drawn from a seed.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use tenuis::Format;

pub(crate) const BLOCK: [usize; 2] = [4, 4];
pub(crate) const SPARSE_FORMATS: &[Format] = &[
    Format::Csr,
    Format::Csc,
    Format::Coo,
    Format::Bsr(BLOCK),
    Format::Bsc(BLOCK),
    Format::RowSparse,
    Format::SemiStructured,
];

/// How many shapes a sweep draws for each size of dense operand. Each operation meets one.
const DENSE_SHAPES: u64 = 4;

/// One thing that a sweep changes about all its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Variant {
    Plain,
    F64,
    Bf16,
    F16,
    /// Dense matrices are every other column of a wider one
    Strided,
    /// Dense matrices are stored column by column
    Transposed,
    /// Sparse matrices have `i64` indices
    I64,
    /// One row of each sparse matrix is full
    LongRow,
    /// Of 100 rows of a sparse matrix, 99 are empty
    EmptyRows,
    /// Our calls come from inside a rayon pool
    Pool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scene {
    pub(crate) format: Format,
    pub(crate) is_large: bool,
    pub(crate) variant: Variant,
    /// The shape of the dense matrices.
    pub(crate) shape: [usize; 2],
    /// The sparse matrices are square, with about so many entries.
    pub(crate) side: usize,
    pub(crate) entries: usize,
    /// The columns of a product's right factor.
    pub(crate) features: usize,
    seed: u64,
    number: u64,
}

impl Scene {
    pub(crate) fn all(seed: u64, scale: f64, variant: Variant) -> Vec<Self> {
        let dense = (0..DENSE_SHAPES).map(|number| (Format::Dense, number));
        let sparse = SPARSE_FORMATS.iter().map(|&format| (format, 0));
        let both_sizes = |(format, number)| {
            [false, true].map(|is_large| Self::draw(seed, number, format, is_large, scale, variant))
        };
        dense.chain(sparse).flat_map(both_sizes).collect()
    }

    fn draw(
        seed: u64,
        number: u64,
        format: Format,
        is_large: bool,
        scale: f64,
        variant: Variant,
    ) -> Self {
        let mut rng = Rng::with_seed(hash((seed, number, format, is_large)));
        let mut between = |low: f64, high: f64| low * (high / low).powf(rng.f64());
        // Each dense shape takes its width from another part of the range.
        let part = (number as f64 + between(1.0, 2.0).log2()) / DENSE_SHAPES as f64;
        let (elements, width, entries, per_row) = match is_large {
            true => {
                let elements = scale * between(1e6, 4e6);
                (elements, 8.0 * 512_f64.powf(part), scale * between(5e5, 15e5), between(5.0, 40.0))
            }
            false => {
                (between(2e2, 2e3), 4.0 * 6_f64.powf(part), between(2e2, 2e3), between(3.0, 9.0))
            }
        };
        let (side, width) = match format {
            Format::Dense => (0.0, width as usize),
            Format::RowSparse => ((8.0 * entries).sqrt(), whole_blocks(elements.sqrt())),
            Format::SemiStructured => ((2.0 * entries).sqrt(), whole_blocks(elements.sqrt())),
            _ => (entries / per_row, whole_blocks(elements.sqrt())),
        };
        Self {
            format,
            is_large,
            variant,
            shape: [whole_blocks(elements / width as f64), width],
            side: whole_blocks(side),
            entries: entries as usize,
            features: between(8.0, if is_large { 96.0 } else { 24.0 }) as usize,
            seed,
            number,
        }
    }

    /// Whether the operation of this name meets this scene, and not another of its format and size.
    pub(crate) fn is_met_by(&self, name: &str) -> bool {
        self.format != Format::Dense || hash((self.seed, name)) % DENSE_SHAPES == self.number
    }

    /// The random numbers of one operand, whichever others are made.
    pub(crate) fn rng(&self, operand: &str) -> Rng {
        Rng::with_seed(hash((self.seed, self.number, operand)))
    }
}

impl fmt::Display for Scene {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.format, self.shape) {
            (Format::Dense, [rows, width]) => f.pad(&format!("{rows} x {width}")),
            _ => f.pad(&format!("{} in {}²", self.entries, self.side)),
        }
    }
}

/// A length that blocks, groups and batches divide.
fn whole_blocks(len: f64) -> usize {
    (len as usize).max(1).next_multiple_of(8)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
