"""
Functions of each element.
"""

from tenuis.typing import ArrayLike

from . import Tensor

__all__ = [
    "abs",
    "acos",
    "acosh",
    "angle",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "bitwise_not",
    "ceil",
    "conj",
    "cos",
    "cosh",
    "deg2rad",
    "digamma",
    "erf",
    "erfinv",
    "exp",
    "expm1",
    "floor",
    "gelu",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "lgamma",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_not",
    "negative",
    "rad2deg",
    "reciprocal",
    "relu",
    "rsqrt",
    "sigmoid",
    "sign",
    "signbit",
    "silu",
    "sin",
    "sinh",
    "softplus",
    "sqrt",
    "square",
    "tan",
    "tanh",
    "trigamma",
    "trunc",
]

def abs(x: ArrayLike) -> Tensor:
    """
    The absolute value, which is real.
    """

def acos(x: ArrayLike) -> Tensor:
    """
    The inverse cosine.
    """

def acosh(x: ArrayLike) -> Tensor:
    """
    The inverse hyperbolic cosine.
    """

def angle(x: ArrayLike) -> Tensor:
    """
    The angle in the complex plane, in radians.
    """

def asin(x: ArrayLike) -> Tensor:
    """
    The inverse sine.
    """

def asinh(x: ArrayLike) -> Tensor:
    """
    The inverse hyperbolic sine.
    """

def atan(x: ArrayLike) -> Tensor:
    """
    The inverse tangent.
    """

def atanh(x: ArrayLike) -> Tensor:
    """
    The inverse hyperbolic tangent.
    """

def bitwise_not(x: ArrayLike) -> Tensor:
    """
    Each bit flipped.
    """

def ceil(x: ArrayLike) -> Tensor:
    """
    Rounds up.
    """

def conj(x: ArrayLike) -> Tensor:
    """
    The complex conjugate.
    """

def cos(x: ArrayLike) -> Tensor:
    """
    The cosine.
    """

def cosh(x: ArrayLike) -> Tensor:
    """
    The hyperbolic cosine.
    """

def deg2rad(x: ArrayLike) -> Tensor:
    """
    Degrees as radians.
    """

def digamma(x: ArrayLike) -> Tensor:
    """
    The derivative of `lgamma`.
    """

def erf(x: ArrayLike) -> Tensor:
    """
    The error function.
    """

def erfinv(x: ArrayLike) -> Tensor:
    """
    The inverse error function.
    """

def exp(x: ArrayLike) -> Tensor:
    """
    The exponential.
    """

def expm1(x: ArrayLike) -> Tensor:
    """
    `exp(x) - 1`, accurate near zero.
    """

def floor(x: ArrayLike) -> Tensor:
    """
    Rounds down.
    """

def gelu(x: ArrayLike) -> Tensor:
    """
    `x` times the standard normal distribution function of `x`.
    """

def isfinite(x: ArrayLike) -> Tensor:
    """
    Whether the value is neither infinite nor NaN.
    """

def isinf(x: ArrayLike) -> Tensor:
    """
    Whether the value is infinite.
    """

def isnan(x: ArrayLike) -> Tensor:
    """
    Whether the value is NaN.
    """

def isneginf(x: ArrayLike) -> Tensor:
    """
    Whether the value is -∞.
    """

def isposinf(x: ArrayLike) -> Tensor:
    """
    Whether the value is +∞.
    """

def lgamma(x: ArrayLike) -> Tensor:
    """
    The logarithm of the gamma function's absolute value.
    """

def log(x: ArrayLike) -> Tensor:
    """
    The natural logarithm.
    """

def log10(x: ArrayLike) -> Tensor:
    """
    The logarithm to base 10.
    """

def log1p(x: ArrayLike) -> Tensor:
    """
    `log(1 + x)`, accurate near zero.
    """

def log2(x: ArrayLike) -> Tensor:
    """
    The logarithm to base 2.
    """

def logical_not(x: ArrayLike) -> Tensor:
    """
    Whether the value is zero.
    """

def negative(x: ArrayLike) -> Tensor:
    """
    The negation: the `-` operator, returning its error.
    """

def rad2deg(x: ArrayLike) -> Tensor:
    """
    Radians as degrees.
    """

def reciprocal(x: ArrayLike) -> Tensor:
    """
    One over the value.
    """

def relu(x: ArrayLike) -> Tensor:
    """
    The value where it is positive, else 0.
    """

def rsqrt(x: ArrayLike) -> Tensor:
    """
    One over the square root.
    """

def sigmoid(x: ArrayLike) -> Tensor:
    """
    `1 / (1 + exp(-x))`.
    """

def sign(x: ArrayLike) -> Tensor:
    """
    -1, 0 or 1, or `z / |z|` for a complex number.
    """

def signbit(x: ArrayLike) -> Tensor:
    """
    Whether the sign bit is set, as it is in -0.0.
    """

def silu(x: ArrayLike) -> Tensor:
    """
    `x` times its sigmoid.
    """

def sin(x: ArrayLike) -> Tensor:
    """
    The sine.
    """

def sinh(x: ArrayLike) -> Tensor:
    """
    The hyperbolic sine.
    """

def softplus(x: ArrayLike) -> Tensor:
    """
    `log(1 + exp(x))`, without overflow.
    """

def sqrt(x: ArrayLike) -> Tensor:
    """
    The square root.
    """

def square(x: ArrayLike) -> Tensor:
    """
    The square.
    """

def tan(x: ArrayLike) -> Tensor:
    """
    The tangent.
    """

def tanh(x: ArrayLike) -> Tensor:
    """
    The hyperbolic tangent.
    """

def trigamma(x: ArrayLike) -> Tensor:
    """
    The derivative of `digamma`.
    """

def trunc(x: ArrayLike) -> Tensor:
    """
    Rounds towards zero.
    """
