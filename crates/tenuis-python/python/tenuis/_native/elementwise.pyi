"""
Functions of each element that have settings, or several operands.
"""

from typing import Any, SupportsFloat, SupportsIndex

from tenuis.typing import ArrayLike, DTypeLike

from . import Tensor

__all__ = ["allclose", "astype", "clip", "elu", "isclose", "leaky_relu", "round", "where"]

def allclose(
    x: ArrayLike,
    other: ArrayLike,
    rtol: SupportsFloat | SupportsIndex = 1e-5,
    atol: SupportsFloat | SupportsIndex = 1e-8,
) -> bool:
    """
    Whether every pair of elements is close. Sparse tensors are not made dense for it.
    """

def astype(x: ArrayLike, dtype: DTypeLike, copy: bool = True, device: str | None = None) -> Tensor:
    """
    The tensor in another dtype. Integers wrap, and floats saturate and are rounded towards
    zero.
    """

def clip(
    x: ArrayLike, min: ArrayLike | None = None, max: ArrayLike | None = None, out: Any | None = None
) -> Tensor:
    """
    Limits each element to the range from `min` to `max`. NaN stays NaN.
    """

def elu(x: ArrayLike, alpha: SupportsFloat | SupportsIndex = 1.0) -> Tensor:
    """
    The value where it is positive, else `alpha * (exp(x) - 1)`. A sparse tensor stays sparse.
    """

def isclose(
    x: ArrayLike,
    other: ArrayLike,
    rtol: SupportsFloat | SupportsIndex = 1e-5,
    atol: SupportsFloat | SupportsIndex = 1e-8,
) -> Tensor:
    """
    Whether `|x - other| <= atol + rtol * |other|`. Equal infinities are close; NaN is not.
    """

def leaky_relu(x: ArrayLike, slope: SupportsFloat | SupportsIndex = 0.01) -> Tensor:
    """
    The value where it is positive, else `slope` times it. A sparse tensor stays sparse.
    """

def round(x: ArrayLike, decimals: SupportsIndex = 0) -> Tensor:
    """
    The nearest number with so many decimals, and of two the even one.
    """

def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike) -> Tensor:
    """
    `x1` where the condition is true, and `x2` elsewhere.
    """
