"""torch.optim.AdamW steps, appended to the optim family."""

import numpy as np
import torch
from common import Suite, close
from torchutil import SOURCE, numpy, tensor

if __name__ == "__main__":
    S = Suite("optim", SOURCE, append=True)
    shape = (3 + S.seed % 2, 2)
    for n, (dtype, lr, wd, b1, b2, eps) in enumerate(
        [
            ("f32", 1e-3, 0.01, 0.9, 0.999, 1e-8),
            ("f64", 0.1, 0.0, 0.9, 0.999, 1e-8),
            ("f64", 0.05, 0.25, 0.5, 0.75, 0.125),
        ]
    ):
        p = tensor(S.rand(shape, dtype)).requires_grad_()
        optimizer = torch.optim.AdamW([p], lr, (b1, b2), eps, wd)
        w, m, v = numpy(p), np.zeros_like(numpy(p)), np.zeros_like(numpy(p))
        for t in range(1, 5):
            g = S.rand(shape, dtype)
            p.grad = tensor(g)
            optimizer.step()
            after = [
                numpy(x)
                for x in (p, optimizer.state[p]["exp_avg"], optimizer.state[p]["exp_avg_sq"])
            ]
            m1, v1 = b1 * m + (1 - b1) * g, b2 * v + (1 - b2) * g * g
            w1 = w * (1 - lr * wd) - lr * m1 / (1 - b1**t) / (np.sqrt(v1 / (1 - b2**t)) + eps)
            assert all(map(close, after, [w1, m1, v1]))
            S.emit(
                "torch_adamw_step",
                [w, g, m, v],
                {"lr": lr, "wd": wd, "beta1": b1, "beta2": b2, "epsilon": eps, "t": t},
                after,
                sequence=f"torch_adamw_step.{4 * n + 1}",
                step=t,
            )
            w, m, v = after
    S.save()
