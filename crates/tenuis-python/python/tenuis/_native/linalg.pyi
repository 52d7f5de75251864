"""
Low-rank, eigenvalue and linear solvers for matrices of any format.
"""

from typing import SupportsFloat, SupportsIndex, final

from _typeshed import SupportsGetItem

from tenuis.typing import ArrayLike, Preconditioner

from . import Tensor

__all__ = ["Eigenpairs", "Pca", "Svd", "bicgstab", "cg", "lobpcg", "pca_lowrank", "svd_lowrank"]

@final
class Eigenpairs:
    """
    Solutions of `a @ x == value * (mass @ x)`.
    """
    def __new__(
        self,
        /,
        values: ArrayLike,
        vectors: ArrayLike,
        residuals: SupportsGetItem[int, SupportsFloat | SupportsIndex],
        iterations: SupportsIndex,
        converged: bool,
    ) -> Eigenpairs: ...
    @property
    def converged(self, /) -> bool:
        """
        Whether every pair met the tolerance.
        """
    @property
    def iterations(self, /) -> int:
        """
        How many iterations ran.
        """
    @property
    def residuals(self, /) -> list[float]:
        """
        The norm of each pair's residual.
        """
    @property
    def values(self, /) -> Tensor:
        """
        The eigenvalues, the most extreme first.
        """
    @property
    def vectors(self, /) -> Tensor:
        """
        The eigenvectors, as columns.
        """

@final
class Pca:
    """
    Principal components.
    """
    @property
    def mean(self, /) -> Tensor:
        """
        The mean of the samples.
        """
    @property
    def svd(self, /) -> Svd:
        """
        That of the samples less their mean. The components are the columns of its `v`.
        """
    def transform(self, /, samples: ArrayLike) -> Tensor:
        """
        The coordinates of samples along the components. Sparse ones are not made dense on the way.
        """
    @property
    def variances(self, /) -> Tensor:
        """
        The samples' variance along each component.
        """

@final
class Svd:
    """
    The approximation `u @ diag(s) @ v.T` of a matrix.
    """
    def __new__(
        self,
        /,
        u: ArrayLike,
        s: ArrayLike,
        v: ArrayLike,
        iterations: SupportsIndex,
        converged: bool,
    ) -> Svd: ...
    @property
    def converged(self, /) -> bool:
        """
        Whether a tolerance was set and met.
        """
    @property
    def iterations(self, /) -> int:
        """
        How many power iterations ran.
        """
    @property
    def s(self, /) -> Tensor:
        """
        The singular values, largest first.
        """
    @property
    def u(self, /) -> Tensor:
        """
        Orthonormal left singular vectors, as columns.
        """
    @property
    def v(self, /) -> Tensor:
        """
        Orthonormal right singular vectors, as columns.
        """

def bicgstab(
    a: ArrayLike,
    b: ArrayLike,
    start: ArrayLike | None = None,
    preconditioner: Preconditioner | None = None,
    tolerance: SupportsFloat | SupportsIndex | None = None,
    iterations: SupportsIndex | None = None,
) -> Tensor:
    """
    Like `cg`, for any square, regular `a`.
    """

def cg(
    a: ArrayLike,
    b: ArrayLike,
    start: ArrayLike | None = None,
    preconditioner: Preconditioner | None = None,
    tolerance: SupportsFloat | SupportsIndex | None = None,
    iterations: SupportsIndex | None = None,
) -> Tensor:
    """
    Solves `a @ x == b` for a symmetric, positive definite `a`, and a vector or each column of a
    matrix. It is differentiable. Not to converge is an error.
    """

def lobpcg(
    a: ArrayLike,
    count: SupportsIndex,
    which: str,
    mass: ArrayLike | None = None,
    preconditioner: Preconditioner | None = None,
    start: ArrayLike | None = None,
    tolerance: SupportsFloat | SupportsIndex | None = None,
    iterations: SupportsIndex | None = None,
    seed: SupportsIndex = 0,
) -> Eigenpairs:
    """
    `count` eigenpairs from the `"smallest"` or `"largest"` end of a symmetric matrix's
    spectrum.

    Running out of iterations is no error: look at the result's `converged`.
    """

def pca_lowrank(
    samples: ArrayLike,
    rank: SupportsIndex,
    oversampling: SupportsIndex | None = None,
    iterations: SupportsIndex | None = None,
    tolerance: SupportsFloat | SupportsIndex | None = None,
    seed: SupportsIndex = 0,
) -> Pca:
    """
    The `rank` principal components of samples in rows; see `svd_lowrank`. Sparse ones stay
    sparse.
    """

def svd_lowrank(
    a: ArrayLike,
    rank: SupportsIndex,
    oversampling: SupportsIndex | None = None,
    iterations: SupportsIndex | None = None,
    tolerance: SupportsFloat | SupportsIndex | None = None,
    seed: SupportsIndex = 0,
) -> Svd:
    """
    The `rank` largest singular values and their vectors, by a randomised search.

    It carries 10 more vectors and takes 4 iterations, or with a tolerance as many as that
    needs.
    """
