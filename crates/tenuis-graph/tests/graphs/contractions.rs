//! `einsum`, `kron`, `quantile` and writing by index: compiled against eager, and against finite
//! differences.

use tenuis_autograd::GradCheck;
use tenuis_autograd::prelude::*;

use crate::compare::{model, noise, sparse_noise};

#[test]
fn of_dense_arrays() -> Result<()> {
    let model = model!(|[x, y]| [
        V::einsum("ij,kj,ki->j", &[x, y, &y.kron(&x.narrow(0, 1, 0)?)?.narrow(0, 3, 1)?])?,
        x.quantile([0.2, 0.5], 1)?,
        x.scatter(&V::new([[1, 1], [0, 3], [2, -2]])?, y.narrow(0, 2, 1)?, 1)?,
        x.index_assign([2, 0, 2], y, 0)?,
        x.argmax(1)?.bincount(4)?.bitwise_xor(5)?.left_shift(1)?,
    ]);
    let inputs = [noise(0, &[3, 4]), noise(1, &[3, 4])];
    for output in 0..4 {
        GradCheck::new().order(2).run(|x| Ok((model.eager)(x)?.remove(output)), &inputs)?;
    }
    model.check(&inputs)
}

#[test]
fn of_sparse_arrays() -> Result<()> {
    let model = model!(|[a, b]| [a.kron(b)?]);
    for formats in [[Format::Csr; 2], [Format::Coo, Format::Csc], [Format::Dense, Format::Csr]] {
        let inputs = [sparse_noise(0, &[3, 2], formats[0]), sparse_noise(1, &[2, 4], formats[1])];
        GradCheck::new().order(2).run(|x| x[0].kron(&x[1]), &inputs)?;
        model.check(&inputs)?;
    }
    Ok(())
}
