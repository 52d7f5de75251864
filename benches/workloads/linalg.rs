//! The `linalg_*` workloads.

use anyhow::ensure;
use tenuis::io::npz;
use tenuis::linalg::{LowRank, Svd};
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, input};

const RANK: usize = 32;

fn main() {
    let mut suite = Suite::from_args();
    suite.tenuis("linalg_svd_lowrank", || {
        let graph = Tensor::from(npz::read_sparse(input("graph.npz")?)?);
        let settings = LowRank::new().oversampling(10).iterations(2);

        // Two iterations leave the vectors rough, but these hold to rounding.
        let Svd { u, s, v, .. } = settings.svd(&graph, RANK)?;
        let eye = Tensor::eye(RANK, DType::F64)?.to_vec()?;
        for vectors in [&u, &v] {
            check(&vectors.t()?.matmul(vectors)?.to_vec()?, eye.iter().copied(), 1e-4)?;
        }
        check(&graph.t()?.matmul(&u)?.to_vec()?, (v * &s).to_vec()?, 1e-3)?;
        // No singular value is below the length of the longest row.
        let longest: f32 = graph.norm(2.0, 1)?.max(..)?.item()?;
        ensure!(s.get::<f32>([0])? > 0.99 * longest, "the largest singular value was missed");
        Ok(move || settings.svd(&graph, RANK))
    });
}
