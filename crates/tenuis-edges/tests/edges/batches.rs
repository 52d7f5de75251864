//! Batches of small graphs.

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_edges::{Edges, GraphBatch};

use crate::assert_fails;

#[test]
fn a_batch_gives_what_its_graphs_give_alone() -> Result<()> {
    let weighted = |sources: &[i64], targets: &[i64], nodes| {
        let weights = Tensor::from_fn(sources.len(), |at| (at[0] + nodes) as f64)?;
        Edges::new(sources.to_vec(), targets.to_vec(), nodes)?.with_values(&weights)
    };
    let graphs = [
        weighted(&[2, 0, 2], &[1, 2, 1], 3)?,
        weighted(&[], &[], 0)?,
        weighted(&[], &[], 1)?,
        weighted(&[1], &[0], 2)?,
    ];
    let features = [vec![1.0, -2.0, 3.0], vec![], vec![-4.0], vec![5.0, 6.0]].map(Tensor::from);
    let (batch, x) = (GraphBatch::join(&graphs)?, Tensor::concat(&features, 0)?);
    assert_eq!((batch.count(), batch.owners().to_vec::<i64>()?), (4, vec![0, 0, 0, 2, 3, 3]));

    let alone = graphs.iter().zip(&features).map(|(graph, x)| graph.aggregate(x, Aggregation::Sum));
    let alone = Tensor::concat(&alone.collect::<Result<Vec<_>>>()?, 0)?;
    assert_eq!(batch.edges().aggregate(&x, Aggregation::Sum)?, alone);
    assert_eq!(batch.pool(&x, Aggregation::Sum)?.to_vec::<f64>()?, [2.0, 0.0, -4.0, 11.0]);
    assert_eq!(batch.pool(&x, Aggregation::Max)?.to_vec::<f64>()?, [3.0, 0.0, -4.0, 6.0]);
    assert_eq!(GraphBatch::join(&graphs[..0])?.count(), 0);

    assert_fails(batch.pool(&features[0], Aggregation::Sum), ErrorKind::Shape, "the 6 nodes");
    let mixed = [graphs[0].clone(), graphs[3].without_values()];
    assert_fails(GraphBatch::join(mixed), ErrorKind::Value, "graphs 0 and 1");
    assert_fails(
        GraphBatch::join([Edges::bipartite([0], [0], [2, 1])?]),
        ErrorKind::Shape,
        "graph 0",
    );
    Ok(())
}
