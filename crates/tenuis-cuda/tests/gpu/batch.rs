//! The products of a small sparse batch, with runs of ids on both sides of a block's share.

use tenuis_sparse::prelude::*;

use crate::formats::{check, matrix};
use crate::inputs::{FLOATS, whole};

#[test]
fn a_batch_of_rows_times_dense_and_its_transpose() {
    let wide = [(DType::F32, 132), (DType::BF16, 136)];
    for (dtype, width) in FLOATS.into_iter().zip([8, 3, 1, 34]).chain(wide) {
        let x = matrix([40, 900], 2300, dtype);
        let [tall, short] = [900, 40].map(|rows| whole([rows, width], dtype, 2).into());
        check("matmul", [&x, &tall], |[x, dense]| x.matmul(dense));
        check("transposed_matmul", [&x, &short], |[x, dense]| x.transposed_matmul(dense));
    }
}

#[test]
fn rows_are_added_up_by_id() -> Result<()> {
    for (count, most, width) in [(1, 0, 1), (700, 0, 1), (257, 1, 64), (600, 9, 5), (3100, 4000, 4)]
    {
        let ids = Array::from(whole(count, DType::I32, most).abs()?);
        let empty = Array::zeros_in(Format::RowSparse, [4001, width], DType::F32)?;
        let rows = Array::from(whole([count, width], DType::F32, 9));
        check("index_add", [&empty, &ids, &rows], |[empty, ids, rows]| {
            empty.index_add(ids, rows, 0)
        });
        // As in the gradient of a sum of gathered rows, each row serves several ids.
        check("index_add of bags", [&empty, &ids, &rows], |[empty, ids, rows]| {
            let ids = Array::stack(&[ids.clone(), ids.flip(0)?, ids.clone()], 1)?;
            empty.index_add(&ids, &rows.unsqueeze(1)?.broadcast_to([count, 3, width])?, 0)
        });
    }
    Ok(())
}
