//! The gradients of slices of a table, and of a sparse matrix.

use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Symbol};

use crate::compare::{noise, sparse_noise};

fn loss<V: Ops>(table: &V) -> Result<V> {
    let looked_up = table.slice(s![1000.., ..])?.take([3, 3], 0)?;
    let step = |_, state: V| Ok(((), state.try_mul(table.narrow(7, 1, 0)?.to_dense()?)?));
    let (_, state) =
        foreach(&V::zeros(3, DType::F64)?, table.select(5, 0)?.to_dense()?.unsqueeze(0)?, step)?;
    state.sum(..)?.try_add(looked_up.square()?.sum(..)?)
}

#[test]
fn compiled_slices_give_the_gradient_that_eager_ones_do() -> Result<()> {
    for table in [noise(0, &[2000, 4]), sparse_noise(1, &[2000, 4], Format::Csc)] {
        let (x, table) = (Symbol::variable_like("x", &table), Tensor::param(table));
        let compiled = Graph::new(&[&x], &[&loss(&x)?])?.compile()?;
        let [got, due] = [compiled.run(&[&table])?.remove(0), loss(&table)?]
            .map(|loss| loss.backward().unwrap().get(&table).unwrap().clone());
        assert!(got.allclose(&due, 1e-6, 0.0)?);
        let format = if table.is_sparse() { table.format() } else { Format::RowSparse };
        assert_eq!((got.format(), due.format()), (format, format));
        assert_eq!(got.stored()?, due.stored()?);
    }
    Ok(())
}
