//! Generated matrices, in `f64`.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;

use crate::reference;

/// Those that hold any matrix.
pub(crate) const FORMATS: [Format; 7] = [
    Format::Dense,
    Format::Coo,
    Format::Csr,
    Format::Csc,
    Format::Bsr([2, 4]),
    Format::Bsc([4, 2]),
    Format::RowSparse,
];

pub(crate) fn noise(shape: impl Into<tenuis_core::Shape>, seed: u64) -> Tensor {
    Generator::new(seed).sample(&random::normal(0, 1).dtype(DType::F64), shape).unwrap()
}

pub(crate) fn sparse(shape: [usize; 2], density: f64, seed: u64) -> Tensor {
    let values = random::uniform(0, 1).dtype(DType::F64);
    random::sparse_with(Format::Csr, shape, density, &values, &mut Generator::new(seed)).unwrap()
}

pub(crate) fn diagonal(values: &[f64]) -> Tensor {
    let values = Tensor::from_slice(values, values.len()).unwrap();
    Tensor::from_diagonals(Format::Csr, &[(0, &values)], [values.shape()[0]; 2]).unwrap()
}

/// CSR with `middle` on the diagonal and `beside` on both sides of it.
pub(crate) fn band(side: usize, middle: f64, beside: f64) -> Tensor {
    let bands = [(-1, beside), (0, middle), (1, beside)];
    let bands = bands.map(|(offset, value)| (offset, Tensor::new(value).unwrap()));
    Tensor::from_diagonals(Format::Csr, &bands, [side; 2]).unwrap()
}

/// The Laplacian of a path, whose least eigenvalue is 0.
pub(crate) fn path(side: usize) -> Tensor {
    let links = band(side, 0.0, 1.0);
    diagonal(&links.sum(1).unwrap().to_vec().unwrap()) - links
}

/// The Laplacian of a random graph with random weights, which may fall into several parts.
pub(crate) fn laplacian(side: usize, density: f64, seed: u64) -> Tensor {
    let half = sparse([side; 2], density, seed);
    let links = &half + half.t().unwrap();
    diagonal(&links.sum(1).unwrap().to_vec().unwrap()) - links
}

/// Dense, with these singular values and random singular vectors.
pub(crate) fn with_singular_values([rows, columns]: [usize; 2], values: &[f64]) -> Tensor {
    let [u, v] = [(rows, 1), (columns, 2)]
        .map(|(len, seed)| reference::orthonormal(&noise([len, values.len()], seed)));
    u.matmul(&diagonal(values)).unwrap().matmul(&v.t().unwrap()).unwrap()
}

/// Dense and symmetric, with these eigenvalues and random eigenvectors.
pub(crate) fn with_eigenvalues(values: &[f64]) -> Tensor {
    let vectors = reference::orthonormal(&noise([values.len(); 2], 3));
    vectors.matmul(&diagonal(values)).unwrap().matmul(&vectors.t().unwrap()).unwrap()
}
