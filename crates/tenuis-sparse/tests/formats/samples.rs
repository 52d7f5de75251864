//! Seeded arrays in every structure, and the comparison with their dense twins.

use tenuis_sparse::Check;
use tenuis_sparse::prelude::*;

pub(crate) const SEMI_STRUCTURED: [Format; 2] = [Format::SemiStructured, Format::SemiStructuredT];

pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    /// Small whole numbers, most of them zero, so that every dtype's results are exact.
    pub(crate) fn dense(&mut self, shape: &[usize], dtype: DType) -> Array {
        let mut values = || {
            Array::from_fn(shape, |_| [-2, -1, 1, 3].get(self.below(11)).map_or(0, |&x| x)).unwrap()
        };
        match dtype {
            DType::U8 => values().abs().unwrap().cast(dtype).unwrap(),
            _ if dtype.is_complex() => {
                (values() + values() * tenuis_dense::c64::I).cast(dtype).unwrap()
            }
            _ => values().cast(dtype).unwrap(),
        }
    }

    /// A different array in each structure that can hold the shape.
    pub(crate) fn sparse(&mut self, shape: &[usize], dtype: DType) -> Vec<Array> {
        use Format::*;
        let formats = [Coo, Csr, Csc, Bsr([2, 3]), Bsc([2, 1]), RowSparse];
        let structures = formats
            .into_iter()
            .flat_map(|format| (0..shape.len()).map(move |dense_dim| (format, dense_dim)));
        let mut arrays: Vec<_> = structures
            .filter_map(|(format, dense_dim)| {
                self.dense(shape, dtype).to_hybrid(format, dense_dim).ok()
            })
            .collect();
        arrays.push(self.uncoalesced(shape, dtype));
        arrays.extend(
            SEMI_STRUCTURED.iter().flat_map(|&format| self.dense(shape, dtype).prune(format)),
        );
        arrays
    }

    fn uncoalesced(&mut self, shape: &[usize], dtype: DType) -> Array {
        let len = if shape.contains(&0) { 0 } else { 9 };
        let indices =
            Dense::from_fn([shape.len(), len], |at| self.below(shape[at[0]].min(3)) as i64);
        Coo::new(indices.unwrap(), self.dense(&[len], dtype).into_dense().unwrap(), shape)
            .unwrap()
            .into()
    }

    /// [`sparse`](Self::sparse), and a dense array.
    pub(crate) fn any(&mut self, shape: &[usize], dtype: DType) -> Vec<Array> {
        [self.sparse(shape, dtype), vec![self.dense(shape, dtype)]].concat()
    }
}

pub(crate) fn assert_valid(x: &Array) {
    match x {
        Array::Coo(x) => x.check_format(Check::Full),
        Array::Csr(x) => x.check_format(Check::Full),
        Array::Csc(x) => x.check_format(Check::Full),
        Array::Bsr(x) => x.check_format(Check::Full),
        Array::Bsc(x) => x.check_format(Check::Full),
        Array::RowSparse(x) => x.check_format(Check::Full),
        Array::SemiStructured(x) => x.check_format(Check::Full),
        _ => Ok(()),
    }
    .unwrap();
}

/// Asserts that an operation gives on these operands what it gives on dense ones, be it an error.
pub(crate) fn assert_as_dense<const N: usize>(
    name: &str,
    operands: [&Array; N],
    operation: impl Fn([&Array; N]) -> Result<Array>,
) -> Option<Array> {
    let dense = operands.map(|x| x.to_dense().unwrap());
    match (operation(operands), operation(dense.each_ref())) {
        (Ok(got), Ok(want)) => {
            assert_valid(&got);
            let (values, want) = (got.to_dense().unwrap(), want.to_dense().unwrap());
            assert_eq!(
                (values.shape(), values.dtype()),
                (want.shape(), want.dtype()),
                "{name} of {operands:?}"
            );
            let tolerance =
                if want.dtype().is_float() && want.dtype().size() == 2 { 1e-2 } else { 1e-6 };
            let both_nan = values.isnan().unwrap().logical_and(want.isnan().unwrap()).unwrap();
            let agree =
                values.isclose(&want, tolerance, tolerance).unwrap().logical_or(both_nan).unwrap();
            assert!(
                agree.all(..).unwrap().item::<bool>().unwrap(),
                "{name} of {operands:?}\ngives {got:?}\nnot {want:?}"
            );
            Some(got)
        }
        (Err(got), Err(want)) => {
            assert_eq!(got.kind(), want.kind(), "{name} of {operands:?}: {got}");
            None
        }
        (got, want) => panic!("{name} of {operands:?}\ngives {got:?}\nnot {want:?}"),
    }
}
