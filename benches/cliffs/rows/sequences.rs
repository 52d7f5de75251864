//! Attention, and the softmax over negatives.

use tenuis::nn::{Attend, Negatives};
use tenuis::prelude::*;

use super::{Row, Table};

pub(super) const TABLES: &[Table] = &[Table::dense(ROWS)];

const ROWS: &[Row] = rows! {
    "attention": (tiles, other_tiles) nn::attention(tiles, other_tiles, other_tiles, Attend::all(), 0.0), "", "F.scaled_dot_product_attention(tiles[None], other_tiles[None], other_tiles[None])";
    "attention causal": (square) nn::attention(square, square, square, Attend::causal(), 0.0), "", "F.scaled_dot_product_attention(*[square[None, None]] * 3, is_causal=True)";
    "attention masked": (x, weight, kept) nn::attention(&weight.t()?, x, x, Attend::all().real_keys(kept), 0.0), "", "F.scaled_dot_product_attention(weight.T[None, None], x[None, None], x[None, None], kept[None])";
    "contrastive_loss": (x, y, weight) nn::contrastive_loss(x, y, Negatives::given(&weight.t()?)), "", "F.cross_entropy(torch.cat([(x * y).sum(1, keepdim=True), x @ weight], 1), torch.zeros(n, dtype=torch.long))";
    "contrastive_losses in batch": (square) nn::contrastive_losses(square, &square.t()?, Negatives::in_batch()), "", "F.cross_entropy(square @ square, torch.arange(n), reduction='none')";
};
