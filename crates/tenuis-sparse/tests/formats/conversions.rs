//! Conversions at sizes that cross buckets, tiles and tasks, against a plain map of cells.

use std::collections::BTreeMap;

use tenuis_sparse::prelude::*;

use crate::samples::{Random, assert_valid};

type Cells = BTreeMap<Vec<i64>, f64>;

/// Unsorted, with duplicates, empty rows and a few crowded ones. No sum is zero.
fn scattered(
    random: &mut Random,
    shape: &[usize],
    len: usize,
    types: [DType; 2],
) -> (Array, Cells) {
    let mut coordinate = |side: usize| (random.below(side) >> random.below(3)) as i64;
    let indices = Dense::from_fn([shape.len(), len], |at| coordinate(shape[at[0]])).unwrap();
    let values = Dense::from_fn(len, |_| 1 + random.below(3) as i32).unwrap();
    let mut cells = Cells::new();
    for (cell, value) in listed(&indices, &values) {
        *cells.entry(cell).or_default() += value;
    }
    let coo = Coo::new(indices.cast(types[1]).unwrap(), values.cast(types[0]).unwrap(), shape);
    (coo.unwrap().into(), cells)
}

fn listed(indices: &Dense, values: &Dense) -> impl Iterator<Item = (Vec<i64>, f64)> + use<> {
    let values = values.cast(DType::F64).unwrap().to_vec::<f64>().unwrap();
    let (rank, indices) = (indices.shape()[0], indices.t().unwrap().to_vec::<i64>().unwrap());
    (0..).zip(values).map(move |(entry, value)| (indices[entry * rank..][..rank].to_vec(), value))
}

fn assert_holds(x: &Array, want: &Cells) -> Result<()> {
    assert_valid(x);
    let cells = listed(&x.coordinates()?.into_dense()?, &x.values()?.into_dense()?);
    let mut cells = Vec::from_iter(cells.filter(|&(_, value)| value != 0.0));
    cells.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(cells.iter().map(|(cell, value)| (cell, value)).eq(want), "{x}");
    Ok(())
}

const TYPES: [[DType; 2]; 3] =
    [[DType::F32, DType::I32], [DType::F64, DType::I64], [DType::I16, DType::I32]];

#[test]
fn every_format_to_every_other() -> Result<()> {
    use Format::*;
    let mut random = Random(1);
    let sizes: [(&[usize], _); 4] =
        [(&[6, 12], 0), (&[30, 60], 200), (&[2, 3, 18, 24], 700), (&[300, 600], 40_000)];
    for (types, (shape, len)) in TYPES.into_iter().flat_map(|types| sizes.map(|it| (types, it))) {
        let (coo, cells) = scattered(&mut random, shape, len, types);
        let mut dense = tenuis_dense::Dense::zeros(shape, DType::F64)?;
        for (cell, &value) in &cells {
            dense.set(Vec::from_iter(cell.iter().map(|&at| at as usize)), value)?;
        }
        let dense = Array::from(dense.cast(types[0])?);
        let by_columns = dense.t()?.contiguous()?.t()?;
        let formats = [Coo, Csr, Csc, Bsr([2, 3]), Bsr([3, 1]), Bsc([3, 4]), RowSparse];
        let mut sources = vec![coo.clone(), dense.clone(), by_columns];
        sources.extend(formats.map(|format| coo.to_format(format).unwrap()));
        for source in &sources {
            assert_eq!(source.to_dense()?.as_dense(), dense.as_dense());
            for format in formats {
                let x = source.to_format(format)?;
                assert_valid(&x);
                assert_eq!(x.format(), format);
                assert_eq!(x.to_dense()?.as_dense(), dense.as_dense(), "{source} as {format}");
            }
        }
        assert_holds(&coo.to_csc()?, &cells)?;
    }
    Ok(())
}

#[test]
fn sorting_with_keys_of_any_length() -> Result<()> {
    let mut random = Random(2);
    let shapes: [&[usize]; 7] = [
        &[1, 1],
        &[50_000],
        &[3, 70_000],
        &[70_000, 300_000],
        &[5000, 1 << 30],
        &[40, 500, 60_000],
        &[1 << 30, 1 << 30, 1 << 30],
    ];
    for (shape, types) in shapes.into_iter().zip(TYPES.into_iter().cycle()) {
        for len in [1, 900, 70_000] {
            let types = if shape == [1, 1] { TYPES[0] } else { types };
            let (coo, cells) = scattered(&mut random, shape, len, types);
            assert_holds(&coo.coalesce()?, &cells)?;
            if shape.len() != 2 {
                continue;
            }
            let parts = Coo::try_from(coo.clone())?;
            let [rows, columns] = [0, 1].map(|axis| parts.indices().select(axis, 0).unwrap());
            let csr = Array::from(Csr::from_triplets(&rows, &columns, parts.values(), shape)?);
            assert_holds(&csr, &cells)?;
            assert_holds(&coo.t()?.t()?, &cells)?;
            if shape[1] < 1 << 30 {
                assert_holds(&csr.to_csc()?, &cells)?;
            }
        }
    }
    Ok(())
}

#[test]
fn unsorted_lanes_of_entries_and_of_blocks() -> Result<()> {
    let (indptr, indices) = (Dense::new([0_i64, 3, 3, 5])?, Dense::new([2, 0, 2, 1, 0])?);
    let values = Dense::new([1.0, 2.0, 4.0, 8.0, 16.0])?;
    let want = Dense::new([[2.0, 0.0, 5.0], [0.0, 0.0, 0.0], [16.0, 8.0, 0.0]])?;
    let csc = Csc::from_unsorted(indptr.clone(), indices.clone(), values.clone(), [3, 3])?;
    assert_eq!((csc.to_dense()?, csc.stored(), csc.index_dtype()), (want.t()?, 4, DType::I64));
    let blocks = values.reshape([5, 1, 1])?.repeat(2, 1)?;
    assert_eq!(
        Bsr::from_unsorted(indptr, indices, blocks, [6, 3])?.to_dense()?,
        want.repeat(2, 0)?
    );
    Ok(())
}

#[test]
fn the_first_fault_among_many_entries_is_named() -> Result<()> {
    let (rows, len) = (3000, 300_000);
    let indptr = Dense::from_fn(rows + 1, |at| (at[0] * 100) as i32)?;
    let ones = Dense::ones(len, DType::F32)?;
    let with = |entry: usize, column: i32| {
        let columns = Dense::from_fn(len, |at| match at[0] {
            at if at == entry || at == len - 1 => column,
            at => (at % 100) as i32,
        });
        let error = Csr::new(indptr.clone(), columns.unwrap(), ones.clone(), [rows, 100]);
        error.unwrap_err().to_string()
    };
    assert!(with(2048, 47).contains("entry 2048, in row 20, has column 47 after 47"));
    assert!(with(1 << 18, 100).contains("entry 262144, in row 2621, has column 100, but"));
    assert!(with(4100, -1).contains("entry 4100, in row 41, has column -1, but"));
    Ok(())
}
