//! Operations that take 32-bit coordinates past 32 bits, against the coordinates worked out one by one.

use tenuis::prelude::*;

use crate::draw::cases;

/// As long as an axis with 32-bit coordinates can be, in whole blocks.
const LEN: i64 = i32::MAX as i64 - 1;

/// An operation on a `[4, LEN]` matrix, and where it puts the entry of a row and a column.
type Case = (&'static str, fn(&Tensor) -> Result<Tensor>, fn(i64, i64) -> Vec<Vec<i64>>);

macro_rules! moves {
    (|$x:ident, $row:ident, $column:ident| $($body:expr => $([$($at:expr),*])* $(if $test:expr)?,)*) => {
        &[$((stringify!($body), |$x| $body, |#[allow(unused_variables)] $row, #[allow(unused_variables)] $column| {
            if true $(&& $test)? { vec![$(vec![$($at),*]),*] } else { Vec::new() }
        })),*]
    };
}

const CASES: &[Case] = moves!(|x, row, column|
    Tensor::hstack(&[x, x]) => [row, column] [row, LEN + column],
    Tensor::vstack(&[x, x]) => [row, column] [4 + row, column],
    Tensor::stack(&[x, x], 2) => [row, column, 0] [row, column, 1],
    x.flatten() => [row * LEN + column],
    x.reshape([2, -1]) => [row / 2, row % 2 * LEN + column],
    x.reshape([-1, 2]) => [(row * LEN + column) / 2, column % 2],
    x.t()?.flatten() => [column * 4 + row],
    x.flip(..) => [3 - row, LEN - 1 - column],
    x.roll(-5, 1) => [row, (column + LEN - 5) % LEN],
    x.repeat(2, 1) => [row, 2 * column] [row, 2 * column + 1],
    x.pad([(0, 0), (7, 0)], 0) => [row, column + 7],
    x.slice(s![.., 1..;3]) => [row, column / 3] if column % 3 == 1,
    x.slice(s![.., ..;-2]) => [row, (LEN - column) / 2] if column % 2 == 1,
    x.take([LEN - 1, 0], 1) => [row, i64::from(column == 0)] if column % (LEN - 1) == 0,
    x.triu(LEN as isize - 3) => [row, column] if column - row >= LEN - 3,
    x.t()?.triu(3 - LEN as isize) => [column, row] if column - row <= LEN - 3,
    x.diagonal(LEN as isize - 4) => [row] if column - row == LEN - 4,
    x.try_mul(x.try_add(x.flip(0)?)?) => [row, column],
    x.kron(&Tensor::new([[0.0, 0.0, 1.0]])?.to_format(Format::Coo)?) => [row, 3 * column + 2],
    x.kron(&Tensor::new([[[0.0, 0.0, 1.0]]])?.to_coo()?) => [0, row, 3 * column + 2],
    Tensor::new([[0.0, 1.0]])?.to_csr()?.kron(x) => [row, LEN + column],
    Tensor::block_diag(Format::Csr, &[x, x]) => [row, column] [4 + row, LEN + column],
);

#[test]
fn entries_go_where_they_belong() {
    cases(6, |draw| {
        let mut column = || [draw.rng.i64(0..4), LEN - draw.rng.i64(1..5), draw.rng.i64(0..LEN)];
        let columns = [column(), column(), column(), column()].concat();
        let mut entries = Vec::from_iter(columns.into_iter().map(|at| [draw.rng.i64(0..4), at]));
        entries.sort_unstable();
        entries.dedup();
        let indices = Tensor::from_vec(entries.concat(), [entries.len(), 2])?.t()?;
        let ones = Tensor::ones(entries.len(), DType::F32)?;
        let x = Tensor::from_coordinates(&indices.cast(DType::I32)?, &ones, [4, LEN as usize])?;
        let x = x.to_format(draw.pick(&[Format::Coo, Format::Csr, Format::Bsr([2, 2])]))?;
        for &(name, operation, places) in CASES {
            draw.expect(name, x.format().name(), || {
                let result = operation(&x)?;
                let found = result.nonzero()?.to_vec::<i64>()?;
                let mut due = Vec::from_iter(entries.iter().flat_map(|&[i, j]| places(i, j)));
                due.sort_unstable();
                Ok((found != due.concat()).then(|| format!("{found:?}, not {due:?}")))
            });
        }
        Ok(())
    });
}
