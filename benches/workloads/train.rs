//! The `train_*` workloads, which go through autograd and an optimizer.

mod train {
    pub(crate) mod embedding;
    pub(crate) mod gcn;
    pub(crate) mod stream;
}

use tenuis::io::{npy, npz};
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, input};

const RATE: f64 = 0.1;

/// Scatters distinct features to distinct places of a table, as a hash does.
const ODD_MULTIPLIER: i64 = 2_654_435_761;

fn main() {
    let mut suite = Suite::from_args();
    suite.tenuis("train_logistic", || {
        let (x, y) = clicks()?;
        let mut w = Tensor::param(Tensor::zeros([x.shape()[1]], DType::F32)?);
        let want = plain_epoch(&x, &y, 1024)?;
        let mut optimizer = Sgd::new(RATE);
        epoch(&x, &y, 1024, &mut w, &mut optimizer)?;
        check(&w.to_vec()?, want, 1e-6)?;
        Ok(move || epoch(&x, &y, 1024, &mut w, &mut optimizer))
    });

    // One batch, its features spread over tables of two sizes, must cost nearly the same in both.
    for (workload, features) in [("train_step_2e16", 1_usize << 16), ("train_step_2e24", 1 << 24)] {
        suite.tenuis(workload, || {
            let (x, y) = clicks()?;
            let (x, y) = (x.narrow(0, 64, 0)?, y.narrow(0, 64, 0)?);
            let columns = x.coordinates()?.select(1, 0)?.remainder(1 << 16)?;
            let columns = (columns * ODD_MULTIPLIER).remainder(features)?;
            let cells = Tensor::stack(&[x.coordinates()?.select(0, 0)?, columns], 0)?;
            let x =
                Tensor::from_coordinates(&cells.cast(DType::I32)?, &x.values()?, [64, features])?
                    .to_csr()?;
            let mut w = Tensor::param(Tensor::zeros([features], DType::F32)?);
            epoch(&x, &y, 64, &mut w, &mut Sgd::new(RATE))?;
            check(&w.to_vec()?, plain_epoch(&x, &y, 64)?, 1e-6)?;
            let (rows, mut optimizer) = (Vec::from_iter(0..64), Adagrad::new(RATE));
            Ok(move || step(&x.take(&rows, 0)?, &y.take(&rows, 0)?, &mut w, &mut optimizer))
        });
    }
    train::embedding::add(&mut suite);
    train::gcn::add(&mut suite);
    train::stream::add(&mut suite);
}

fn clicks() -> anyhow::Result<(Tensor, Tensor)> {
    Ok((npz::read_sparse(input("clicks.npz")?)?.into(), npy::read(input("labels.npy")?)?.into()))
}

fn step(x: &Tensor, y: &Tensor, w: &mut Tensor, optimizer: &mut impl Optimizer) -> Result<()> {
    let grads = nn::binary_cross_entropy_with_logits(&x.matmul(w)?, y)?.backward()?;
    optimizer.step([w], &grads)
}

fn epoch(x: &Tensor, y: &Tensor, batch: usize, w: &mut Tensor, optimizer: &mut Sgd) -> Result<()> {
    let rows = x.shape()[0];
    for start in (0..rows).step_by(batch) {
        let len = batch.min(rows - start);
        step(&x.narrow(start, len, 0)?, &y.narrow(start, len, 0)?, w, optimizer)?;
    }
    Ok(())
}

/// The weights after one epoch from zero, by plain loops.
fn plain_epoch(x: &Tensor, y: &Tensor, batch: usize) -> Result<Vec<f64>> {
    let x = Csr::try_from(Array::from(x))?;
    let (indptr, indices) = (x.indptr().to_vec::<i64>()?, x.indices().to_vec::<i64>()?);
    let (values, labels) = (x.values().to_vec::<f64>()?, y.to_vec::<f64>()?);
    let entries = |row: usize| {
        (indptr[row] as usize..indptr[row + 1] as usize)
            .map(|at| (indices[at] as usize, values[at]))
    };
    let mut w = vec![0.0; x.shape()[1]];
    for rows in Vec::from_iter(0..labels.len()).chunks(batch) {
        let mut gradient = Vec::new();
        for &row in rows {
            let logit: f64 = entries(row).map(|(column, value)| w[column] * value).sum();
            let slope = (1.0 / (1.0 + (-logit).exp()) - labels[row]) / rows.len() as f64;
            gradient.extend(entries(row).map(|(column, value)| (column, slope * value)));
        }
        gradient.into_iter().for_each(|(column, slope)| w[column] -= RATE * slope);
    }
    Ok(w)
}
