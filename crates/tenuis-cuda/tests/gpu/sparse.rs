//! Sparse products and folds of segments, on patterns that put the ends of rows everywhere in a tile.

use std::sync::OnceLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{Accelerator, CsrParts, Flat};
use tenuis_core::kernel::Storage;
use tenuis_dense::backend::{Backend, Primitive, Type};
use tenuis_dense::prelude::*;

use crate::compare::{Within, assert_matches, check, gpu, on_gpu};
use crate::inputs::{FLOATS, below, for_all, fractions, misaligned, whole};

const COLUMNS: usize = 90;

/// The lengths of rows: runs of empty, short and long ones, and some that end at a tile's edge.
fn row_lens() -> impl Strategy<Value = Vec<usize>> {
    let run = prop_oneof![
        (1..2500_usize).prop_map(|count| vec![0; count]),
        vec(0..4_usize, 1..400),
        vec(20..40_usize, 1..40),
        select(&[1790, 1791, 1792, 1793, 3583, 4500][..]).prop_map(|len| vec![len]),
    ];
    vec(run, 1..4).prop_map(|runs| runs.concat())
}

fn offsets(lens: &[usize], first: usize, dtype: DType) -> Dense {
    let steps: Vec<_> = [first].iter().chain(lens).map(|&len| len as i64).collect();
    Dense::from(steps).cumsum(0).and_then(|offsets| offsets.cast(dtype)).unwrap()
}

struct Csr {
    indptr: Dense,
    indices: Dense,
    values: Dense,
    /// It keeps the partition.
    indptr_on_gpu: OnceLock<Dense>,
}

impl Csr {
    fn new(lens: &[usize], index_dtype: DType, dtype: DType) -> Self {
        let stored = lens.iter().sum();
        let columns: Vec<_> = below(COLUMNS as u64, 0).take(stored).collect();
        Self {
            indptr: offsets(lens, 0, index_dtype),
            indices: Dense::from(columns).cast(index_dtype).unwrap(),
            values: whole(stored, dtype, 3),
            indptr_on_gpu: OnceLock::new(),
        }
    }

    /// The row of each entry.
    fn rows(&self) -> Dense {
        let entries = Dense::arange(0, self.indices.shape()[0], 1, DType::I64).unwrap();
        self.indptr.searchsorted(&entries, Side::Right).unwrap() - 1
    }

    /// What a kernel writes to an array of `shape`.
    fn on_gpu<const N: usize>(
        &self,
        operands: [&Dense; N],
        shape: &[usize],
        kernel: impl Fn(&dyn Accelerator, CsrParts, [Flat; N], &mut Storage) -> Result<()>,
    ) -> Result<Dense> {
        let indptr = self.indptr_on_gpu.get_or_init(|| on_gpu(&self.indptr));
        let [indices, values] = [&self.indices, &self.values].map(on_gpu);
        let parts =
            CsrParts { indptr: indptr.flat(), indices: indices.flat(), values: values.flat() };
        #[expect(unsafe_code)]
        // SAFETY: the tests make valid patterns, and operands that fit them.
        let accelerator = unsafe { gpu().accelerator() };
        let (operands, accelerator) = (operands.map(on_gpu), accelerator.unwrap());
        Dense::compute(Type { shape: shape.into(), ..Type::of(&values) }, |out| {
            kernel(accelerator, parts, operands.each_ref().map(Dense::flat), out)
        })
    }

    /// Sums a term for each entry, row by row.
    fn sums_of_rows(&self, terms: &Dense) -> Result<Dense> {
        let sums = Dense::apply(Primitive::Segment(ReduceOp::Sum), &[terms, &self.indptr])?;
        sums.cast(self.values.dtype())
    }

    fn times_on_gpu(&self, x: &Dense) -> Result<Dense> {
        let (rows, width) = (self.indptr.shape()[0] - 1, x.shape()[1]);
        self.on_gpu([x], &[rows, width], |gpu, matrix, [x], out| gpu.spmm(matrix, x, width, out))
    }

    fn times_plainly(&self, x: &Dense) -> Result<Dense> {
        let rows = x.cast(DType::F64)?.take(&self.indices, 0)?;
        self.sums_of_rows(&(rows * self.values.unsqueeze(1)?))
    }
}

#[test]
fn sparse_times_dense() {
    let widths = select(&[1, 1, 1, 2, 3, 4, 16, 33, 64, 132, 264][..]);
    let dtypes = (select(&[DType::I32, DType::I64][..]), select(&FLOATS[..]));
    for_all(
        80,
        (row_lens(), widths, dtypes, any::<bool>()),
        |(mut lens, width, dtypes, shifts)| {
            lens[0] += 1;
            let (a, x) =
                (Csr::new(&lens, dtypes.0, dtypes.1), whole([COLUMNS, width], dtypes.1, 3));
            let x = if shifts { misaligned(&x) } else { x };
            let (found, expected) = (a.times_on_gpu(&x).unwrap(), a.times_plainly(&x).unwrap());
            assert_matches("spmm", Within::Nothing, &found, &expected);
        },
    );
}

#[test]
fn a_row_of_many_tiles() -> Result<()> {
    let a = Csr::new(&[3, 70_000, 0, 5], DType::I32, DType::F32);
    // The second product takes the partition that the first has left.
    for width in [1, 4] {
        let x = whole([COLUMNS, width], DType::F32, 3);
        assert_matches("spmm", Within::Nothing, &a.times_on_gpu(&x)?, &a.times_plainly(&x)?);
    }
    Ok(())
}

#[test]
fn infinity_stays_in_the_rows_that_meet_it() -> Result<()> {
    let a = Csr::new(&[2; 1000], DType::I32, DType::F32);
    for width in [1, 3, 8] {
        let mut x = whole([COLUMNS, width], DType::F32, 3);
        x.assign(s![..9], f32::INFINITY)?;
        assert_matches("spmm", Within::Nothing, &a.times_on_gpu(&x)?, &a.times_plainly(&x)?);
    }
    Ok(())
}

#[test]
fn rounded_sums_repeat_exactly() -> Result<()> {
    let a = Csr::new(&[9000, 1, 300, 4000], DType::I32, DType::F32);
    let x = fractions([COLUMNS, 8], DType::F32);
    assert_eq!(a.times_on_gpu(&x)?, a.times_on_gpu(&x)?);
    Ok(())
}

#[test]
fn dense_products_at_a_pattern() {
    let widths = select(&[1, 2, 3, 4, 20, 24, 33, 64, 136][..]);
    let dtypes = (select(&[DType::I32, DType::I64][..]), select(&FLOATS[..]));
    for_all(
        40,
        (row_lens(), widths, dtypes, any::<bool>()),
        |(mut lens, width, dtypes, shifts)| {
            lens[0] += 1;
            let a = Csr::new(&lens, dtypes.0, dtypes.1);
            let [lhs, rhs] = [lens.len(), COLUMNS].map(|rows| whole([rows, width], dtypes.1, 3));
            let rhs = if shifts { misaligned(&rhs) } else { rhs };
            let found =
                a.on_gpu([&lhs, &rhs], a.values.shape(), |gpu, pattern, [lhs, rhs], out| {
                    gpu.sddmm(pattern, lhs, rhs, width, out)
                });
            let terms = lhs.take(&a.rows(), 0).unwrap() * rhs.take(&a.indices, 0).unwrap();
            assert_matches("sddmm", Within::Nothing, &found.unwrap(), &terms.sum(1).unwrap());
        },
    );
}

#[test]
fn blocks_times_dense() {
    let (sides, widths) = (select(&[1, 2, 4, 7, 8, 20][..]), select(&[1, 3, 4, 12, 40, 132][..]));
    let dtypes = (select(&[DType::I32, DType::I64][..]), select(&FLOATS[..]));
    let lens = vec(select(&[0, 1, 3, 40][..]), 1..12);
    let cases = (lens, [sides.clone(), sides], widths, dtypes, 0..6);
    for_all(60, cases, |(mut lens, [height, depth], width, (index_dtype, dtype), shifted)| {
        lens[0] += 1;
        let mut a = Csr::new(&lens, index_dtype, dtype);
        a.values = whole([a.indices.shape()[0], height, depth], dtype, 3);
        let mut x = whole([COLUMNS, depth, width], dtype, 3);
        if let Some(operand) = [&mut a.values, &mut x].get_mut(shifted as usize) {
            **operand = misaligned(operand);
        }
        let found = a.on_gpu([&x], &[lens.len(), height, width], |gpu, matrix, [x], out| {
            gpu.bsr_mm(matrix, [height, depth], x, width, out)
        });
        let terms = x.cast(DType::F64).and_then(|x| a.values.matmul(&x.take(&a.indices, 0)?));
        let expected = a.sums_of_rows(&terms.unwrap()).unwrap();
        assert_matches("bsr_mm", Within::Nothing, &found.unwrap(), &expected);
    });
}

#[test]
fn every_fold_of_segments() {
    use ReduceOp::{Max, Min, Prod, Sum};
    let (ops, widths) = (select(&[Sum, Prod, Max, Min][..]), select(&[1, 1, 2, 5, 8, 35][..]));
    // Rows before the first offset and after the last belong to no segment.
    let margins = [select(&[0, 0, 5, 2000][..]), select(&[0, 0, 5, 2000][..])];
    let cases = (row_lens(), ops, widths, select(DType::ALL), margins);
    for_all(80, cases, |(lens, op, width, dtype, [before, after])| {
        let shape = [before + lens.iter().sum::<usize>() + after, width];
        let x = match op {
            Prod => whole(shape, DType::I8, 9).less(0).and_then(|x| x.if_else(-1, 1)?.cast(dtype)),
            _ => Ok(whole(shape, dtype, 100)),
        };
        let inputs = [&x.unwrap(), &offsets(&lens, before, DType::I64)];
        check(op.name(), Within::Nothing, inputs, |[x, offsets]| {
            Dense::apply(Primitive::Segment(op), &[&x, &offsets])
        });
    });
}

/// The emulator stops at an access outside an allocation.
#[test]
fn wrong_offsets_of_segments_stay_within_the_operands() -> Result<()> {
    let x = Dense::ones([5000, 3], (DType::F32, &gpu()))?;
    for offsets in [[0, 9, 1 << 40, 1 << 41], [-70_000, -5, 3, 4], [0, 4900, 2, 5000_i64]] {
        let offsets = Dense::new(offsets)?.to(&gpu())?;
        let sums = Dense::apply(Primitive::Segment(ReduceOp::Sum), &[&x, &offsets])?;
        assert_eq!(sums.to_vec::<f32>()?.len(), 9);
    }
    Ok(())
}
