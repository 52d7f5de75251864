//! Short cuts for the rows of a table, against the long way.

use tenuis_sparse::kernel::distinct_positions;
use tenuis_sparse::prelude::*;

#[test]
fn distinct_positions_are_those_of_unique() -> Result<()> {
    // By sorting, by a bitmap, and past `i32`.
    for (len, range) in [(0, 0), (1, 1), (500, 90), (9000, 1 << 30), (9000, 7001), (500, 1 << 40)] {
        let positions =
            Vec::from_iter((0..len).map(|at: i64| at * at % 4093 * 2_654_435_761 % range));
        let (distinct, ranks) = distinct_positions(&positions, range as usize)?;
        let want = Dense::from(positions).unique()?;
        assert_eq!((distinct, ranks.cast(DType::I64)?), (want.values, want.inverse));
    }
    Ok(())
}

#[test]
fn an_array_that_stores_every_row_is_dense_without_a_copy() -> Result<()> {
    let values = Dense::new([[1, 2], [3, 4]])?;
    let all = RowSparse::new(Dense::new([0, 1])?, values.clone(), [2, 2])?;
    let mut dense = all.to_dense()?;
    assert!(dense == values && dense.shares_memory(all.values()));
    dense.set([0, 0], 9)?;
    assert_eq!(all.values(), &values);
    Ok(())
}
