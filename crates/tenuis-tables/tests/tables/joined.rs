//! Many tables of known sizes in one call.

use tenuis_autograd::map_tree;
use tenuis_graph::{Graph, Symbol};
use tenuis_nn::Bags;
use tenuis_tables::JoinedTables;

use crate::*;

const SIZES: [usize; 3] = [5, 1, 7];

/// The tables together, and each alone.
fn tables() -> Result<(JoinedTables, [Tensor; 3])> {
    let joined = JoinedTables::new(&SIZES, WIDTH)?.padding(-1);
    let part = |(start, len)| Tensor::param(joined.weight.detach().narrow(start, len, 0).unwrap());
    let parts = [(0, 5), (5, 1), (6, 7)].map(part);
    Ok((joined, parts))
}

#[test]
fn values_and_gradients_are_those_of_each_table_alone() -> Result<()> {
    let (joined, parts) = tables()?;
    let ids = Tensor::new([[[4, 0], [0, -1], [6, 6]], [[-1, -1], [0, 0], [0, 3]]])?;
    let (flat, offsets) =
        (Tensor::new([4, 0, 0, 6, 6, 0, 0, 0, 3])?, Tensor::new([0, 2, 3, 5, 5, 7, 9])?);
    let first = ids.select(0, 2)?;
    let each = |lookup: &dyn Fn(&Tensor, isize) -> Result<Tensor>| {
        Tensor::concat(&[lookup(&parts[0], 0)?, lookup(&parts[1], 1)?, lookup(&parts[2], 2)?], 1)
    };
    let rows = || each(&|table, at| nn::embedding(table, &first.select(at, 1)?, Some(-1)));
    let means = || {
        each(&|table, at| {
            nn::embedding_bag(table, Bags::new(&ids.select(at, 1)?).padding(-1), Aggregation::Mean)
        })
    };
    for (ours, theirs) in [
        (joined.forward(&first)?, rows()?),
        (joined.forward_bags(Bags::new(&ids), Aggregation::Mean)?, means()?),
        (joined.forward_bags(Bags::ragged(&flat, &offsets), Aggregation::Mean)?, means()?),
    ] {
        assert_eq!(ours, theirs);
        let (ours, theirs) = (loss(&ours)?.backward()?, loss(&theirs)?.backward()?);
        let theirs = parts.each_ref().map(|part| theirs.get(part).unwrap().to_dense().unwrap());
        let gradient = ours.get(&joined.weight).unwrap();
        assert_eq!((ours.len(), gradient.format()), (1, Format::RowSparse));
        assert_eq!(gradient.to_dense()?, Tensor::concat(&theirs, 0)?);
    }
    Ok(())
}

#[test]
fn an_id_never_reaches_a_neighbouring_table() -> Result<()> {
    let (joined, _) = tables()?;
    assert_error(
        joined.forward([0, 1, 0]),
        ErrorKind::Index,
        "id 1 is outside the 1 rows of table 1",
    );
    assert_error(
        joined.forward([0, 0, -2]),
        ErrorKind::Index,
        "id -2 is outside the 7 rows of table 2",
    );
    assert_error(joined.forward([0, 0]), ErrorKind::Shape, "for 3 tables");
    assert_error(JoinedTables::new(&[], WIDTH), ErrorKind::Shape, "must be a table");
    assert_error(
        JoinedTables::from_weight(joined.weight.clone(), &[5]),
        ErrorKind::Shape,
        "5 rows",
    );

    let symbols = map_tree(&joined, |x: &Tensor| Ok(Symbol::from(x)))?;
    let ids = Symbol::variable("ids", [3], DType::I64);
    let graph = Graph::new(&[&ids], &[&symbols.forward(&ids)?])?.compile()?;
    let run = |ids: [i64; 3]| graph.run(&[&Tensor::new(ids)?]);
    assert_eq!(run([4, -1, 6])?[0], joined.forward([4, -1, 6])?);
    assert_eq!(run([5, 0, 0]).unwrap_err().kind(), ErrorKind::Index);
    Ok(())
}
