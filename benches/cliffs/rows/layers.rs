//! The layers that are more than one function, and the losses beside the plain means.

use tenuis::nn::{BatchNorm, Gru, Loss, Lstm, Mode};
use tenuis::prelude::*;

use super::{Row, Table};

pub(super) const TABLES: &[Table] = &[Table::dense(ROWS)];

const ROWS: &[Row] = rows! {
    "rms_norm": (x, row) nn::rms_norm(x, Some(row), 1e-5), "", "F.rms_norm(x, (m,), row, 1e-5)";
    "BatchNorm rows": (x, row, other_row) batch_norm(x, row, other_row, Mode::Train), "", "F.batch_norm(x, torch.zeros_like(row), torch.ones_like(row), row, other_row, True)";
    "BatchNorm patches": (patches, gains, other_gains) batch_norm(patches, gains, other_gains, Mode::Train), "", "F.batch_norm(patches, torch.zeros_like(gains), torch.ones_like(gains), gains, other_gains, True)";
    "BatchNorm evaluated": (x, row, other_row) batch_norm(x, row, other_row, Mode::Eval), "", "F.batch_norm(x, torch.zeros_like(row), torch.ones_like(row), row, other_row)";
    "Lstm": (steps, four_gates, other_four_gates) lstm(steps, four_gates, other_four_gates), "", "torch.lstm(steps, [steps.new_zeros(1, m, 64)] * 2, [four_gates.T, other_four_gates.T, four_gates[0], four_gates[1]], True, 1, 0.0, steps.requires_grad, False, False)[0]";
    "Gru": (steps, three_gates, other_three_gates) gru(steps, three_gates, other_three_gates), "", "torch.gru(steps, steps.new_zeros(1, m, 64), [three_gates.T, other_three_gates.T, three_gates[0], three_gates[1]], True, 1, 0.0, steps.requires_grad, False, False)[0]";
    "l1_loss": (x, fixed_y) nn::l1_loss(x, fixed_y), "np.abs(x - fixed_y).mean()", "F.l1_loss(x, fixed_y)";
    "huber_loss": (x, fixed_y) nn::huber_loss(x, fixed_y, 0.5), "", "F.huber_loss(x, fixed_y, delta=0.5)";
    "bpr_loss": (x, y) nn::bpr_loss(x, y), "", "F.softplus(y - x).mean()";
    "Loss smoothed": (x, labels) Loss::CrossEntropy { smoothing: 0.1 }.mean(x, labels), "", "F.cross_entropy(x, labels, label_smoothing=0.1)";
    "Loss each": (x, fixed_p) Loss::BinaryCrossEntropy.each(x, fixed_p), "", "F.binary_cross_entropy_with_logits(x, fixed_p, reduction='none')";
};

fn batch_norm(x: &Tensor, weight: &Tensor, bias: &Tensor, mode: Mode) -> Result<Tensor> {
    let mut layer = BatchNorm::new(x.shape()[1])?;
    (layer.weight, layer.bias) = (weight.clone(), bias.clone());
    layer.forward(x, mode)
}

/// Defines a function that runs a recurrent layer with two given weights. The first two rows of one
/// are the biases.
macro_rules! recurrent {
    ($name:ident, $layer:ident) => {
        fn $name(steps: &Tensor, from_input: &Tensor, from_hidden: &Tensor) -> Result<Tensor> {
            let mut layer = $layer::new(0, 0)?;
            (layer.weight_ih, layer.weight_hh) = (from_input.clone(), from_hidden.clone());
            (layer.bias_ih, layer.bias_hh) = (from_input.select(0, 0)?, from_input.select(1, 0)?);
            Ok(layer.forward(steps, None)?.0)
        }
    };
}
recurrent!(lstm, Lstm);
recurrent!(gru, Gru);
