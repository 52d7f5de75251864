//! The functions of `nn`.

use tenuis::nn::Bags;
use tenuis::prelude::*;

use super::{Row, Table};

pub(super) const TABLES: &[Table] = &[Table::dense(ROWS)];

const ROWS: &[Row] = rows! {
    "linear": (x, weight, bias) nn::linear(x, weight, Some(bias)), "x @ weight + bias", "torch.addmm(bias, x, weight)";
    "layer_norm": (x, row, other_row) nn::layer_norm(x, Some(row), Some(other_row), 1e-5), "", "F.layer_norm(x, (m,), row, other_row)";
    "embedding": (x, bags) nn::embedding(x, bags, None), "x.take(bags, 0)", "F.embedding(bags, x)";
    "embedding_bag sum": (x, bags) nn::embedding_bag(x, Bags::new(bags), Aggregation::Sum), "", "F.embedding_bag(bags, x, mode='sum')";
    "embedding_bag mean": (x, bags) nn::embedding_bag(x, Bags::new(bags), Aggregation::Mean), "", "F.embedding_bag(bags, x, mode='mean')";
    "embedding_bag max": (x, bags) nn::embedding_bag(x, Bags::new(bags), Aggregation::Max), "", "F.embedding_bag(bags, x, mode='max')";
    "mse_loss": (x, fixed_y) nn::mse_loss(x, fixed_y), "np.square(x - fixed_y).mean()", "F.mse_loss(x, fixed_y)";
    "binary_cross_entropy_with_logits": (x, fixed_p) nn::binary_cross_entropy_with_logits(x, fixed_p), "", "F.binary_cross_entropy_with_logits(x, fixed_p)";
    "cross_entropy": (x, labels) nn::cross_entropy(x, labels), "", "F.cross_entropy(x, labels)";
    "weighted_cross_entropy": (x, labels, kept) nn::weighted_cross_entropy(x, labels, kept), "", "F.cross_entropy(x, labels.where(kept, -100))";
};
