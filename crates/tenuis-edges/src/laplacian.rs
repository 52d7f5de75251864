//! The Laplacian matrix.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;

use crate::{Edges, Normalization};

impl Edges {
    /// `D - A` as CSR, where `A` has a row for each target and `D` its row sums. Loops are left out.
    ///
    /// With a normalisation it is `I - A`, of the [`normalized`](Self::normalized) edges. A node
    /// whose degree is 0 has 0 on the diagonal, as in SciPy. Gradients flow to the values.
    ///
    /// # Errors
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if the numbers of sources and targets differ.
    pub fn laplacian(&self, normalization: Option<Normalization>) -> Result<Tensor> {
        named("laplacian", || {
            self.node_count()?;
            let mut edges = self.without_self_loops()?;
            let mut diagonal = match normalization {
                Some(Normalization::BySource) => edges.out_degrees()?,
                _ => edges.in_degrees()?,
            };
            if let Some(how) = normalization {
                (diagonal, edges) = (diagonal.not_equal(0)?, edges.normalized(how)?);
            }
            let weights = match edges.values() {
                Some(values) => values.cast(values.dtype().inexact())?.try_neg()?,
                None => Tensor::full(edges.len(), -1, (DType::F32, self.device()))?,
            };
            let values = Tensor::concat(&[&weights, &diagonal.cast(weights.dtype())?], 0)?;
            let all = edges.and_loops()?;
            let cells = Tensor::stack(&[all.targets(), all.sources()], 0)?;
            let shape = [&self.counts()[..], &values.shape()[1..]].concat();
            Tensor::from_coordinates(&cells, &values, shape)?.to_csr()
        })
    }
}
