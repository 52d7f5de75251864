//! Conversions and products of matrices that take many tasks, against gathers and scatters of their
//! lists of entries.

use tenuis::prelude::*;

use crate::draw::{Draw, cases, differences, with_gradients};

/// A matrix as a list in any order, in which a position may repeat.
struct Entries {
    shape: [usize; 2],
    rows: Tensor,
    columns: Tensor,
    values: Tensor,
}

impl Entries {
    /// On some axes a few positions have most of the entries.
    fn new(draw: &mut Draw, shape: [usize; 2], dtype: DType) -> Result<Self> {
        let count = draw.pick(&[3000, 40_000, 150_000]);
        let generator = &mut random::Generator::new(draw.rng.u64(..));
        let mut uniform = || generator.sample(&random::uniform(0, 0.9999), count);
        let [rows, columns] = shape.map(|len| {
            let positions = uniform()?.pow(draw.pick(&[1, 1, 8]))?.try_mul(len)?;
            positions.cast(draw.pick(&[DType::I32, DType::I64]))
        });
        let values = Tensor::param(uniform()?.try_mul(3)?.floor()?.try_add(1)?.cast(dtype)?);
        Ok(Self { shape, rows: rows?, columns: columns?, values })
    }

    fn matrix(&self) -> Result<Tensor> {
        let indices = Tensor::stack(&[&self.rows, &self.columns], 0)?;
        Tensor::from_coordinates(&indices, &self.values, self.shape)
    }

    fn dense(&self) -> Result<Tensor> {
        let cells = self.rows.try_mul(self.shape[1])?.try_add(&self.columns)?;
        self.values.segment_sum(&cells, self.shape[0] * self.shape[1])?.reshape(self.shape)
    }

    fn times(&self, x: &Tensor) -> Result<Tensor> {
        let terms = x.take(&self.columns, 0)?.try_mul(self.values.unsqueeze(1)?)?;
        terms.segment_sum(&self.rows, self.shape[0])
    }
}

fn format(draw: &mut Draw) -> Format {
    use Format::*;
    let block = draw.pick(&[[2, 2], [3, 3], [4, 4], [8, 8], [1, 4], [6, 2]]);
    draw.pick(&[Coo, Csr, Csr, Csc, Csc, Bsr(block), Bsc(block), RowSparse])
}

#[test]
fn conversions_and_products() {
    cases(3, |draw| {
        let shape = draw.pick(&[[720, 960], [24, 48_000], [48_000, 24], [1200, 1200]]);
        let (formats, width) = ([(); 3].map(|()| format(draw)), draw.pick(&[1, 2, 3, 8, 17]));
        let dtype = draw.pick(&[DType::F32, DType::F64]);
        let (entries, x) =
            (Entries::new(draw, shape, dtype)?, draw.param(&[shape[1], width], dtype)?);
        let case = format!("{dtype} {shape:?} through {formats:?}, by {width} columns");
        let converted = || formats.iter().try_fold(entries.matrix()?, |a, &to| a.to_format(to));
        let (a, dense) = (converted()?.detach(), entries.dense()?.detach());

        draw.expect("conversions", &case, || {
            let found = [a.clone(), dense.to_format(formats[0])?, a.t()?.to_csr()?.t()?];
            differences(&found, &[&dense; 3].map(Tensor::clone))
        });
        draw.expect("by a dense matrix", &case, || {
            let [found, due] = [converted()?.matmul(&x)?, entries.times(&x)?]
                .map(|product| with_gradients(product, &[&entries.values, &x]));
            differences(&found?, &due?)
        });
        draw.expect("by itself", &case, || {
            let [a, dense] =
                [&a, &dense].map(|a| if shape[0] > shape[1] { a.t() } else { Ok(a.clone()) });
            let square = |a: Tensor| a.narrow(0, 24, 0)?.matmul(&a.t()?);
            differences(&[square(a?)?], &[square(dense?)?])
        });
        draw.expect("sampled", &case, || {
            let left = dense.narrow(0, width, 1)?;
            let due = left.matmul(&x.t()?)?.sparse_mask(&a)?;
            differences(&[a.sampled_matmul(&left, &x.t()?)?], &[due])
        });
        draw.expect("along both axes", &case, || {
            let all = |a: &Tensor| -> Result<_> {
                let other = a.flip(1)?;
                let order = dense.select(0, 0)?.argsort(0)?;
                let folds = [a.sum(0)?, a.sum(1)?, a.max(0)?, a.argmax(1)?, a.take(&order, 1)?];
                Ok([&folds[..], &[a.try_sub(&other)?, a.try_mul(&other)?]].concat())
            };
            differences(&all(&a)?, &all(&dense)?)
        });
        Ok(())
    });
}
