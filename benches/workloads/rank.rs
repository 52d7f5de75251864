//! The `rank_*` workloads.

use anyhow::Result;
use tenuis::io::npz;
use tenuis::prelude::*;
use tenuis::rank::Retrieval;
use tenuis_benches::{Suite, check, input, noise};

/// So many queries are checked against all their scores.
const CHECKED: usize = 100;

fn first_rows(file: &str, count: usize) -> Result<Tensor> {
    Ok(Tensor::from(npz::read_sparse(input(file)?)?).narrow(0, count, 0)?.deep_copy()?)
}

fn main() {
    let mut suite = Suite::from_args();
    suite.tenuis("rank_dense", || {
        let seen = first_rows("graph.npz", 2048)?;
        let (users, items) = (noise([2048, 64])?, noise([seen.shape()[1], 64])?);
        let (users, items) = (Tensor::from(users), Tensor::from(items));
        let retrieval = Retrieval::top(20).excluding(&seen);

        let best = retrieval.search(&users, &items)?;
        let is_seen = seen.narrow(0, CHECKED, 0)?.to_dense()?.not_equal(0)?;
        let all = users.narrow(0, CHECKED, 0)?.matmul(&items.t()?)?;
        let all = all.masked_fill(&is_seen, f32::NEG_INFINITY)?;
        let due = all.top_k(20, 1)?.0;
        check(&best.scores.narrow(0, CHECKED, 0)?.to_vec()?, due.to_vec()?, 1e-5)?;
        check(&all.gather(&best.items.narrow(0, CHECKED, 0)?, 1)?.to_vec()?, due.to_vec()?, 1e-5)?;
        Ok(move || retrieval.search(&users, &items))
    });
    suite.tenuis("rank_sparse", || {
        let a = first_rows("clicks.npz", 8192)?.abs()?;
        let retrieval = Retrieval::top(10);

        let found = retrieval.neighbors(&a, &a)?.narrow(0, CHECKED, 0)?.to_dense()?;
        let all = a.narrow(0, CHECKED, 0)?.matmul(&a.t()?)?.to_dense()?;
        let (scores, items) = all.top_k(10, 1)?;
        let due = all.zeros_like()?.scatter(&items, &scores, 1)?;
        check(&found.to_vec()?, due.to_vec()?, 1e-5)?;
        Ok(move || retrieval.neighbors(&a, &a))
    });
}
