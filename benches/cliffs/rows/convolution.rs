//! Convolution and pooling.

use tenuis::nn::{Conv, Pool};
use tenuis::prelude::*;

use super::{Row, Table};

pub(super) const TABLES: &[Table] = &[Table::dense(ROWS)];

const ROWS: &[Row] = rows! {
    "conv1d": (signals, line_filters) nn::conv1d(signals, line_filters, None, Conv::new().padding(2)), "", "F.conv1d(signals, line_filters, padding=2)";
    "conv2d": (images, filters) nn::conv2d(images, filters, None, Conv::new().padding(1)), "", "F.conv2d(images, filters, padding=1)";
    "conv2d strided": (images, filters) nn::conv2d(images, filters, None, Conv::new().stride(2).padding(1)), "", "F.conv2d(images, filters, stride=2, padding=1)";
    "conv2d dilated": (images, filters) nn::conv2d(images, filters, None, Conv::new().dilation(2).padding(2)), "", "F.conv2d(images, filters, dilation=2, padding=2)";
    "conv2d depthwise": (images, depthwise) nn::conv2d(images, depthwise, None, Conv::new().padding(1).groups(32)), "", "F.conv2d(images, depthwise, padding=1, groups=32)";
    "conv2d pointwise": (images, pointwise) nn::conv2d(images, pointwise, None, Conv::new()), "", "F.conv2d(images, pointwise)";
    "conv_transpose1d": (signals, line_filters) nn::conv_transpose1d(signals, line_filters, None, Conv::new().stride(2), 0), "", "F.conv_transpose1d(signals, line_filters, stride=2)";
    "conv_transpose2d": (images, filters) nn::conv_transpose2d(images, filters, None, Conv::new().stride(2), 0), "", "F.conv_transpose2d(images, filters, stride=2)";
    "max_pool1d": (signals) nn::max_pool1d(signals, Pool::new(4)), "", "F.max_pool1d(signals, 4)";
    "max_pool2d": (images) nn::max_pool2d(images, Pool::new(2)), "", "F.max_pool2d(images, 2)";
    "max_pool2d overlapping": (images) nn::max_pool2d(images, Pool::new(3).stride(2).padding(1)), "", "F.max_pool2d(images, 3, 2, 1)";
    "avg_pool1d": (signals) nn::avg_pool1d(signals, Pool::new(4)), "", "F.avg_pool1d(signals, 4)";
    "avg_pool2d": (images) nn::avg_pool2d(images, Pool::new(2)), "", "F.avg_pool2d(images, 2)";
    "global_avg_pool": (images) nn::global_avg_pool(images), "images.mean((2, 3))", "images.mean((2, 3))";
    "global_max_pool": (images) nn::global_max_pool(images), "images.max((2, 3))", "images.amax((2, 3))";
};
