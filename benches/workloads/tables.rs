//! The `tables_*` workloads.

use tenuis::io::npy;
use tenuis::prelude::*;
use tenuis::rank::QuantizedTable;
use tenuis_benches::{Suite, check, input, noise};

fn main() {
    let mut suite = Suite::from_args();
    suite.tenuis("tables_lookup_int8", || {
        let ids = Tensor::from(npy::read(input("ids.npy")?)?.cast(DType::I32)?);
        let table = QuantizedTable::new(noise([1_000_000, 64])?, 8)?;

        let sums = table.embedding_bag(nn::Bags::new(&ids), Aggregation::Sum)?;
        let due = table.dequantize()?.take(&ids, 0)?.cast(DType::F64)?.sum(1)?;
        check(&sums.to_vec()?, due.to_vec()?, 1e-4)?;
        Ok(move || table.embedding_bag(nn::Bags::new(&ids), Aggregation::Sum))
    });
}
