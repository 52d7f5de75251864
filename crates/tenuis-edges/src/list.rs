//! The edges that a file lists.

use tenuis_autograd::prelude::*;
use tenuis_io::edge_list::EdgeList;

use crate::Edges;

impl Edges {
    /// The edges that [`edge_list::read`](tenuis_io::edge_list::read) found, with their weights as
    /// values.
    pub fn from_list(list: &EdgeList) -> Result<Self> {
        let [sources, targets] =
            [&list.sources, &list.targets].map(|ids| Tensor::from(ids.clone()));
        Self::new(&sources, &targets, list.nodes)?
            .holding(list.weights.clone().map(Tensor::from).as_ref())
    }
}
