//! Arrays to write.

use tenuis_core::c128;
use tenuis_sparse::prelude::*;

pub(crate) const FORMATS: [Format; 7] = [
    Format::Dense,
    Format::Coo,
    Format::Csr,
    Format::Csc,
    Format::Bsr([2, 3]),
    Format::Bsc([2, 3]),
    Format::RowSparse,
];

/// A 4 by 6 matrix with an empty row, an empty block, and values that short decimals cannot spell.
pub(crate) fn matrix(format: Format, dtype: DType) -> Result<Array> {
    let element = |at: &[usize]| match (at[0], at[1]) {
        (1, _) | (2.., ..3) => c128::ZERO,
        (row, column) if (row + column) % 3 == 1 => c128::ZERO,
        (row, column) => c128::new((1 + 6 * row + column) as f64 * 1.1, (1 + column) as f64 / -7.0),
    };
    Array::from_fn([4, 6], element)?.cast(dtype)?.to_format(format)
}

/// The floats that printers and parsers get wrong.
pub(crate) const HARD_FLOATS: [f64; 12] = [
    0.1,
    -0.0,
    1e23,
    5e-324,
    2.225_073_858_507_201e-308,
    f64::MAX,
    f64::MIN,
    9_007_199_254_740_992.0,
    1.0 + f64::EPSILON,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// Every format in every dtype, and the odd shapes and names. The committed checkpoint holds these.
pub(crate) fn every_kind() -> Result<Vec<(String, Array)>> {
    let mut arrays = Vec::new();
    for format in FORMATS {
        let name = format.name();
        for &dtype in DType::ALL {
            arrays.push((format!("{name}/{dtype}"), matrix(format, dtype)?));
        }
        // The two matrices differ in their number of entries.
        let x = matrix(Format::Dense, DType::F32)?;
        let batch = Array::stack(&[x.triu(3)?, x], 0)?;
        arrays.push((format!("{name}/batched"), batch.to_format(format)?));
        arrays
            .push((format!("{name}/empty"), Array::zeros([0, 6], DType::F32)?.to_format(format)?));
        if !matches!(format, Format::Dense | Format::RowSparse) {
            arrays.push((format!("{name}/hybrid"), batch.moveaxis(0, 2)?.to_hybrid(format, 1)?));
        }
    }
    let repeated = Coo::new(Dense::new([[2_i64, 0, 2]])?, Dense::new([1.0, 2.0, 4.0])?, [3])?;
    arrays.extend(
        [
            ("repeated", repeated.into()),
            ("repeated.values", Array::new(HARD_FLOATS)?),
            ("__metadata__", Array::new(i64::MAX)?),
            ("\"层\"\n", Array::new(c128::new(1.0, -2.0))?),
        ]
        .map(|(name, array)| (name.to_owned(), array)),
    );
    Ok(arrays)
}
