//! Rearranging and joining dense arrays.

use tenuis::prelude::*;

use super::{Row, Table, m, n};

pub(super) const TABLES: &[Table] = &[Table::dense(ROWS)];

const ROWS: &[Row] = rows! {
    "reshape": (x) x.reshape([4, -1]), "x.reshape(4, -1)", "x.reshape(4, -1)";
    "flatten": (x) x.flatten(), "x.ravel()", "x.flatten()";
    "unsqueeze": (x) x.unsqueeze(1), "x[:, None]", "x.unsqueeze(1)";
    "squeeze": (column) column.squeeze(1), "column.squeeze(1)", "column.squeeze(1)";
    "permute": (cube) cube.permute([2, 0, 1]), "cube.transpose(2, 0, 1)", "cube.permute(2, 0, 1)";
    "transpose": (cube) cube.transpose(0, 1), "cube.swapaxes(0, 1)", "cube.transpose(0, 1)";
    "t": (x) x.t(), "x.T", "x.t()";
    "moveaxis": (cube) cube.moveaxis(0, 2), "np.moveaxis(cube, 0, 2)", "cube.movedim(0, 2)";
    "broadcast_to": (x, row) row.broadcast_to(x.shape()), "np.broadcast_to(row, (n, m))", "row.expand(n, m)";
    "flip": (x) x.flip(1), "x[:, ::-1]", "x.flip(1)";
    "contiguous transposed": (x) x.t()?.contiguous(), "x.T.copy()", "x.t().contiguous()";
    "contiguous swapped": (cube) cube.transpose(0, 1)?.contiguous(), "cube.swapaxes(0, 1).copy()", "cube.transpose(0, 1).contiguous()";
    "contiguous permuted": (cube) cube.permute([2, 0, 1])?.contiguous(), "cube.transpose(2, 0, 1).copy()", "cube.permute(2, 0, 1).contiguous()";
    "contiguous reversed": (cube) cube.permute([2, 1, 0])?.contiguous(), "cube.T.copy()", "cube.permute(2, 1, 0).contiguous()";
    "contiguous flipped": (x) x.flip(1)?.contiguous(), "x[:, ::-1].copy()", "x.flip(1)";
    "contiguous strided": (x) x.slice(s![.., ..;2])?.contiguous(), "x[:, ::2].copy()", "x[:, ::2].contiguous()";
    "concat": (x, y, z) Tensor::concat(&[x, y, z], 1), "np.concatenate([x, y, z], 1)", "torch.cat([x, y, z], 1)";
    "stack": (x, y) Tensor::stack(&[x, y], 1), "np.stack([x, y], 1)", "torch.stack([x, y], 1)";
    "hstack": (x, column) Tensor::hstack(&[x, column]), "np.hstack([x, column])", "torch.hstack([x, column])";
    "vstack": (x, y) Tensor::vstack(&[x, y]), "np.vstack([x, y])", "torch.vstack([x, y])";
    "dstack": (x, y) Tensor::dstack(&[x, y]), "np.dstack([x, y])", "torch.dstack([x, y])";
    "split": (x) x.split([2, m(x) - 2], 1), "np.split(x, [2], 1)", "x.split([2, m - 2], 1)";
    "chunk": (x) x.chunk(8, 0), "np.split(x, 8)", "x.chunk(8)";
    "tile": (x) x.tile([1, 2]), "np.tile(x, (1, 2))", "x.tile(1, 2)";
    "repeat rows": (x) x.repeat(2, 0), "x.repeat(2, 0)", "x.repeat_interleave(2, 0)";
    "repeat elements": (x) x.repeat(2, 1), "x.repeat(2, 1)", "x.repeat_interleave(2, 1)";
    "roll": (x) x.roll(1, 1), "np.roll(x, 1, 1)", "x.roll(1, 1)";
    "pad": (x) x.pad([(1, 2), (2, 1)], 0), "np.pad(x, [(1, 2), (2, 1)])", "F.pad(x, (2, 1, 1, 2))";
    "resize": (fixed_x) resized(fixed_x, [n(fixed_x) + 8, m(fixed_x)]), "np.pad(fixed_x, [(0, 8), (0, 0)])", "F.pad(fixed_x, (0, 0, 0, 8))";
};

pub(super) fn resized(x: &Tensor, shape: [usize; 2]) -> Result<Tensor> {
    let mut x = x.clone();
    x.resize(shape)?;
    Ok(x)
}
