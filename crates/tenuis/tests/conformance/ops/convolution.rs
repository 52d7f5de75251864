//! Convolution and pooling.

use tenuis::nn::{Conv, Pool};
use tenuis::prelude::*;

use crate::case::{Case, Outcome, Stop};

pub(crate) fn run(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let output = match (&*case.op, inputs) {
        ("conv1d", [x, weight, bias @ ..]) => nn::conv1d(x, weight, bias.first(), conv(case)),
        ("conv2d", [x, weight, bias @ ..]) => nn::conv2d(x, weight, bias.first(), conv(case)),
        ("conv_transpose1d", [x, weight, bias @ ..]) => {
            let [extra] = each(case, "output_padding");
            nn::conv_transpose1d(x, weight, bias.first(), conv(case), extra)
        }
        ("conv_transpose2d", [x, weight, bias @ ..]) => nn::conv_transpose2d(
            x,
            weight,
            bias.first(),
            conv(case),
            each::<2>(case, "output_padding"),
        ),
        ("max_pool1d", [x]) => nn::max_pool1d(x, pool(case)),
        ("max_pool2d", [x]) => nn::max_pool2d(x, pool(case)),
        ("avg_pool1d", [x]) => nn::avg_pool1d(x, pool(case)),
        ("avg_pool2d", [x]) => nn::avg_pool2d(x, pool(case)),
        ("global_avg_pool", [x]) => nn::global_avg_pool(x),
        ("global_max_pool", [x]) => nn::global_max_pool(x),
        _ => return Err(Stop::Unmapped),
    };
    Ok(vec![output?])
}

/// An attribute with a number for each axis. If it is absent, they are 1.
fn each<const N: usize>(case: &Case, name: &str) -> [usize; N] {
    case.attr::<Option<Vec<usize>>>(name).map_or([1; N], |all| all.try_into().unwrap())
}

fn conv<const N: usize>(case: &Case) -> Conv<N> {
    let settings =
        Conv::new().stride(each::<N>(case, "stride")).dilation(each::<N>(case, "dilation"));
    let settings = settings.groups(case.attr("groups"));
    match case.attr::<serde_json::Value>("padding") == "same" {
        true => settings.same_padding(),
        false => settings.padding(each::<N>(case, "padding")),
    }
}

fn pool<const N: usize>(case: &Case) -> Pool<N> {
    let [size, stride, padding, dilation] =
        ["kernel_size", "stride", "padding", "dilation"].map(|name| each::<N>(case, name));
    let windows = Pool::new(size).stride(stride).padding(padding).dilation(dilation);
    let windows = if case.attr("ceil_mode") { windows.ceil() } else { windows };
    let counts_padding = case.attr::<Option<bool>>("count_include_pad").unwrap_or(true);
    if counts_padding { windows } else { windows.exclude_padding() }
}
