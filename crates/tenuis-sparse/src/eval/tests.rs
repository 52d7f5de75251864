//! Each tuned kernel against the general definition, at sizes that cross strips, chunks and tasks.
//! Values are small whole numbers, so the order of a sum does not matter.

use tenuis_core::backend::ReduceOp;
use tenuis_core::kernel::simd::for_each_level;

use super::matmul::lanes_of;
use super::*;
use crate::entries::Entries;
use crate::pattern::Compressed;
use crate::{Coo, Format, cpu};

/// Operands for the kernels, from a seed.
struct Operands(fastrand::Rng);

impl Operands {
    fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.usize(..limit)
    }

    fn dense(&mut self, shape: &[usize], dtype: DType) -> Dense {
        Dense::from_fn(shape, |_| self.below(7) as i32 - 3).unwrap().cast(dtype).unwrap()
    }

    /// Unsorted, with duplicates, empty rows and a few crowded ones.
    fn triplets(&mut self, [rows, columns]: [usize; 2], len: usize, dtype: DType) -> Entries {
        let indices = Dense::from_fn([2, len], |at| match at[0] {
            0 => (self.below(rows) * self.below(rows) / rows) as i32,
            _ => self.below(columns) as i32,
        });
        let coo = Coo::new(indices.unwrap(), self.dense(&[len], dtype), [rows, columns]).unwrap();
        coo.0.raw_entries().unwrap()
    }

    fn csr(&mut self, shape: [usize; 2], len: usize, (dtype, index): (DType, DType)) -> Sparse {
        let entries = Entries { least_index: index, ..self.triplets(shape, len, dtype) };
        entries.build_by_sorting(Structure::CSR).unwrap()
    }
}

const TYPES: [(DType, DType); 2] = [(DType::F32, DType::I32), (DType::F64, DType::I64)];
const HALVES: [(DType, DType); 2] = [(DType::F16, DType::I32), (DType::BF16, DType::I64)];
const SIZES: [([usize; 2], usize); 4] =
    [([1, 1], 0), ([7, 5], 20), ([300, 900], 9000), ([900, 70], 40_000)];

/// Runs a check on matrices of every size and type.
fn for_each_matrix(mut check: impl FnMut(&mut Operands, &Sparse) -> Result<()>) {
    let mut random = Operands::new(1);
    for (types, (shape, len)) in TYPES.into_iter().flat_map(|types| SIZES.map(|size| (types, size)))
    {
        let matrix = random.csr(shape, len, types);
        check(&mut random, &matrix).unwrap();
    }
}

fn assert_same_parts(got: (&Compressed, &Dense), want: (&Compressed, &Dense)) {
    let parts = |(pattern, values): (&Compressed, &Dense)| {
        (pattern.indptr.clone(), pattern.indices.clone(), pattern.places, values.clone())
    };
    assert_eq!(parts(got), parts(want));
}

fn assert_same(got: &Sparse, want: &Sparse) {
    assert_same_parts((lanes_of(got), got.values()), (lanes_of(want), want.values()));
}

#[test]
fn products_with_dense() {
    for_each_matrix(|random, x| {
        let (pattern, dtype) = (lanes_of(x), x.values().dtype());
        for width in [0, 1, 3, 16, 125, 500] {
            let dense = random.dense(&[x.shape[1], width], dtype);
            let want = matmul::spmm_by_segments(pattern, x.values(), &dense, dtype)?;
            for_each_level(|_| {
                assert_eq!(cpu::spmm(pattern, x.values(), &dense, dtype).unwrap(), want);
            });
        }
        Ok(())
    });
}

#[test]
fn products_of_every_width_and_float() -> Result<()> {
    let mut random = Operands::new(6);
    for (dtype, index) in TYPES.into_iter().chain(HALVES) {
        // The last rows are used, which have no whole vector after them.
        let x = random.csr([9, 12], 40, (dtype, index));
        let (pattern, values) = (lanes_of(&x), x.values());
        for width in (0..=67).chain([127, 128, 129, 150, 200, 300]) {
            let [lhs, rhs] = [0, 1].map(|axis| random.dense(&[x.shape[axis], width], dtype));
            let want = matmul::spmm_by_segments(pattern, values, &rhs, dtype)?;
            let dots = sampled::by_cells(&x, &(&lhs).into(), &rhs.t()?.into(), dtype.widened())?;
            for_each_level(|_| {
                assert_eq!(cpu::spmm(pattern, values, &rhs, dtype).unwrap(), want);
                assert_eq!(cpu::sddmm(pattern, &lhs, &rhs).unwrap(), dots);
            });
        }
    }
    Ok(())
}

#[test]
fn products_of_halves_round_once() -> Result<()> {
    let mut random = Operands::new(7);
    // Several tasks, panels, a vector, and a vector of which little is read.
    let sizes = [(900, 9000, 70), (2000, 40_000, 77), (90, 9000, 1), (900, 200, 1)];
    for ((half, index), (places, len, width)) in
        HALVES.into_iter().flat_map(|types| sizes.map(|size| (types, size)))
    {
        let x = random.csr([300, places], len, (half, index));
        let dense = random.dense(&[places, width], half).try_mul(37)?;
        for dtype in [half, DType::F32, DType::F64] {
            let want = matmul::spmm_by_segments(lanes_of(&x), x.values(), &dense, dtype)?;
            assert_eq!(cpu::spmm(lanes_of(&x), x.values(), &dense, dtype)?, want);
        }
    }
    Ok(())
}

#[test]
fn neighbouring_rows_do_not_leak_into_products() -> Result<()> {
    let x = Array::from(Dense::new([[0.0, 0.0, 0.0], [0.0, 1.0, 0.0]])?).to_csr()?;
    for (dtype, width) in [DType::F16, DType::BF16, DType::F32]
        .into_iter()
        .flat_map(|dtype| [1, 3, 19].map(|width| (dtype, width)))
    {
        let x = x.cast(dtype)?;
        let x = x.as_sparse().unwrap();
        let table = Dense::from_fn([30, width], |at| if at[0] == 1 { 2.0 } else { f32::NAN })?
            .cast(dtype)?;
        for_each_level(|_| {
            let product = cpu::spmm(lanes_of(x), x.values(), &table, DType::F32).unwrap();
            assert_eq!(
                product.to_vec::<f32>().unwrap(),
                [vec![0.0; width], vec![2.0; width]].concat()
            );
            let dots = cpu::sddmm(lanes_of(x), &table, &table).unwrap();
            assert_eq!(dots.to_vec::<f32>().unwrap(), [4.0 * width as f32]);
        });
    }
    Ok(())
}

#[test]
fn products_that_inspect_the_pattern_first() -> Result<()> {
    let mut random = Operands::new(5);
    let side = 40_000;
    let band = [-200, -3, -1, 0, 1, 2, 199].map(|offset: isize| {
        (offset, Array::from(random.dense(&[side - offset.unsigned_abs()], DType::F32)))
    });
    let stencil = Array::from_diagonals(Format::Csr, &band, [side; 2])?;
    let hot = Dense::from_fn([2, 400_000], |at| match at[0] {
        0 => random.below(9000) as i32,
        _ => (random.below(100_000) >> random.below(12)) as i32 * 7 % 100_000,
    })?;
    let hot = Array::from(Coo::new(hot, random.dense(&[400_000], DType::F32), [9000, 100_000])?);
    let pruned = random.csr([300, 2000], 60_000, TYPES[0]);
    let dense = random.dense(&[2000, 77], DType::F32);
    let want = matmul::spmm_by_segments(lanes_of(&pruned), pruned.values(), &dense, DType::F32)?;
    for_each_level(|_| {
        assert_eq!(
            cpu::spmm(lanes_of(&pruned), pruned.values(), &dense, DType::F32).unwrap(),
            want
        );
    });

    for (x, finding) in [(stencil, "stencil"), (hot.to_csr()?, "hot columns")] {
        let x = x.as_sparse().unwrap();
        let dense = random.dense(&[x.shape[1], 1], DType::F32);
        let want = matmul::spmm_by_segments(lanes_of(x), x.values(), &dense, DType::F32)?;
        for _ in 0..3 {
            for_each_level(|_| {
                assert_eq!(cpu::spmm(lanes_of(x), x.values(), &dense, DType::F32).unwrap(), want);
            });
        }
        assert_eq!(lanes_of(x).inspection.finding(), Some(finding));
    }
    Ok(())
}

#[test]
fn transposed_products() {
    let check = |random: &mut Operands, x: &Sparse| {
        let dtype = x.values().dtype();
        let (want_rows, pattern, values) = matmul::compact_rows(&x.transposed()?)?;
        for width in [1, 19] {
            let dense = random.dense(&[x.shape[0], width], dtype);
            let want = matmul::spmm_by_segments(&pattern, &values, &dense, dtype)?;
            for_each_level(|_| {
                let found = cpu::scatter_matmul(lanes_of(x), x.values(), &dense, dtype);
                let (rows, sums) = found.unwrap().unwrap();
                assert_eq!(
                    (rows.cast(DType::I64).unwrap(), sums),
                    (want_rows.clone(), want.clone())
                );
            });
        }
        Ok(())
    };
    for_each_matrix(check);
    let mut random = Operands::new(2);
    let wide = random.csr([64, 1 << 30], 9000, TYPES[0]);
    check(&mut random, &wide).unwrap();
    for len in [0, 50] {
        let mostly_empty = random.csr([900, 70], len, HALVES[0]);
        check(&mut random, &mostly_empty).unwrap();
    }
}

#[test]
fn block_products() {
    let mut random = Operands::new(3);
    for (types, block) in
        TYPES.into_iter().flat_map(|types| [[1, 1], [6, 5], [32, 8]].map(|block| (types, block)))
    {
        let csr = random.csr([96, 120], 200, types);
        let bsr = convert::restructure(&csr, Structure { format: Format::Bsr(block), indexed: 2 })
            .unwrap();
        for width in [0, 1, 64, 119] {
            let dense = random.dense(&[120, width], types.0);
            let want =
                matmul::spmm_by_segments(lanes_of(&csr), csr.values(), &dense, types.0).unwrap();
            for_each_level(|_| {
                assert_eq!(cpu::bsr_matmul(lanes_of(&bsr), bsr.values(), &dense).unwrap(), want);
            });
        }
    }
}

#[test]
fn sampled_products() {
    for_each_matrix(|random, x| {
        let dtype = x.values().dtype();
        for inner in [0, 1, 5, 43] {
            let [lhs, rhs] = [0, 1].map(|axis| random.dense(&[x.shape[axis], inner], dtype));
            let want = sampled::by_cells(x, &(&lhs).into(), &rhs.t()?.into(), dtype)?;
            for_each_level(|_| assert_eq!(cpu::sddmm(lanes_of(x), &lhs, &rhs).unwrap(), want));
        }
        Ok(())
    });
}

#[test]
fn sampled_products_of_sparse_factors() {
    for_each_matrix(|random, x| {
        let types = (x.values().dtype(), x.index_dtype());
        // The larger has too many terms for the general definition to write out at once.
        for (inner, len) in [(1, 5), (400, 20_000)] {
            let [lhs, rhs] = [0, 1].map(|axis| random.csr([x.shape[axis], inner], len, types));
            let got = cpu::sparse_dots(lanes_of(x), [&lhs, &rhs], types.0)?.unwrap();
            let (lhs, rhs) = (Array::from(lhs), Array::from(rhs).t()?);
            assert_eq!(got, sampled::by_cells(x, &lhs, &rhs, types.0)?);
            assert_eq!(got, sampled::by_cells(x, &lhs.to_dense()?, &rhs, types.0)?);
        }
        Ok(())
    });
}

#[test]
fn extreme_terms() {
    for_each_matrix(|random, x| {
        let (pattern, values) = (lanes_of(x), x.values());
        for (op, width) in [(ReduceOp::Max, 0), (ReduceOp::Max, 19), (ReduceOp::Min, 300)] {
            // The quotients are ties, infinities and NaN.
            let [top, bottom] = [0; 2].map(|_| random.dense(&[x.shape[1], width], values.dtype()));
            let dense = top.try_div(bottom)?;
            let want = extremes::by_segments(op, pattern, values, &(&dense).into())?;
            for_each_level(|_| {
                let pattern = pattern.narrowed().unwrap().unwrap();
                assert_eq!(cpu::extreme_places(op, &pattern, [values, &dense]).unwrap(), want);
            });
        }
        Ok(())
    });
}

#[test]
fn sparse_products() {
    for_each_matrix(|random, x| {
        let (dtype, index) = (x.values().dtype(), x.index_dtype());
        for columns in [9, 20_000] {
            let y = random.csr([x.shape[1], columns], 3 * x.shape[1], (dtype, index));
            check_sparse_product(x, &y)?;
        }
        Ok(())
    });
}

#[test]
fn sparse_products_of_few_terms() -> Result<()> {
    let mut random = Operands::new(8);
    // Rows have from no terms to over a thousand, which meet often in 600 columns.
    for (types, columns) in
        TYPES.into_iter().flat_map(|types| [1, 600, 1 << 30].map(|columns| (types, columns)))
    {
        for (rows, len) in [(20_000, 9000), (100, 2000)] {
            let x = random.csr([rows, 200], len, types);
            check_sparse_product(&x, &random.csr([200, columns], 1000, types))?;
        }
    }
    Ok(())
}

fn check_sparse_product(x: &Sparse, y: &Sparse) -> Result<()> {
    let dtype = x.values().dtype();
    let want = matmul::by_sparse_entries(x, y, dtype)?.to_csr()?;
    for_each_level(|_| {
        assert_same(&cpu::spgemm(x, y, dtype).unwrap().unwrap(), want.as_sparse().unwrap());
    });
    Ok(())
}

#[test]
fn a_long_lane_is_added_accurately() -> Result<()> {
    let lane = Array::from(Dense::full([1, 1 << 20], 0.1, DType::F32)?).to_csr()?;
    let mean = lane.sum(1)?.item::<f32>()? / (1 << 20) as f32;
    assert!((mean - 0.1).abs() < 1e-6, "{mean}");
    Ok(())
}

#[test]
fn conversions() -> Result<()> {
    let mut random = Operands::new(4);
    for (shape, len) in SIZES.into_iter().chain([([700, 333], 150_000)]) {
        for (dtype, structure) in [(DType::F32, Structure::CSR), (DType::F64, Structure::CSC)] {
            let entries = random.triplets(shape, len, dtype);
            let coords = [&entries.cells.coords[0], &entries.cells.coords[1]];
            let got =
                cpu::from_triplets(coords, &entries.values, &shape.into(), structure)?.unwrap();
            assert_same(&got, &entries.build_by_sorting(structure)?);

            let (pattern, (want, order)) = (lanes_of(&got), lanes_of(&got).regroup_by_sorting()?);
            // The first values of a pattern take another way than the later ones.
            for values in [got.values(), &random.dense(got.values().shape(), dtype)] {
                let moved = pattern.regrouped_values(values)?;
                assert_same_parts(
                    (pattern.regrouped()?, &moved),
                    (&want, &values.take(&order, 0)?),
                );
            }

            let dense = to_dense(&got)?;
            let want = Entries::of(&(&dense).into(), 2)?.build_by_sorting(structure)?;
            for_each_level(|_| {
                let got = convert(&(&dense).into(), structure).unwrap();
                assert_same(got.as_sparse().unwrap(), &want);
            });
        }
    }
    Ok(())
}

#[test]
fn all_but_zeros_are_kept_from_long_dense_rows() -> Result<()> {
    let kinds = [0.0, -0.0, 0.0, f32::NAN, 1e-45, f32::NEG_INFINITY, -1.0];
    let mut random = Operands::new(11);
    for columns in [63, 64, 2047, 2048, 4113] {
        // One row is empty, one full and one mixed.
        let dense = Dense::from_fn([3, columns], |at| [0.0, 2.0, kinds[random.below(7)]][at[0]])?;
        let want = Entries::of(&(&dense).into(), 2)?.build_by_sorting(Structure::CSR)?;
        let bits = |x: &Sparse| Dense::new(x.values().flat().as_slice::<i32>()).unwrap();
        for_each_level(|_| {
            let got = cpu::from_dense(&dense, Structure::CSR).unwrap().unwrap();
            assert_same_parts((lanes_of(&got), &bits(&got)), (lanes_of(&want), &bits(&want)));
        });
    }
    Ok(())
}
