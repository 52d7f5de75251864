"""Cases whose outputs and gradients come from PyTorch on dense tensors."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from common import Json, Suite, wrap
from torchutil import SOURCE, numpy, tensor


def emit_with_gradients(
    suite: Suite,
    op: str,
    inputs: Sequence[np.ndarray],
    attrs: Json,
    function: Callable[..., torch.Tensor],
) -> None:
    """Records `function(*inputs)`, and the gradient of each real floating-point input."""
    tensors = [tensor(x).requires_grad_(x.dtype.kind == "f") for x in inputs]
    output = function(*tensors)
    extra: Json = {}
    if output.requires_grad:
        cotangent = suite.rand(output.shape, wrap(numpy(output)).dtype)
        output.backward(tensor(cotangent))
        grads = [None if x.grad is None else numpy(x.grad) for x in tensors]
        extra = {"cotangents": [cotangent], "grads": grads}
    suite.emit(op, inputs, attrs, [numpy(output)], source=SOURCE, **extra)
