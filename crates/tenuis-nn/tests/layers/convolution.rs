//! Convolutional layers, and the functions that they call.

use tenuis_autograd::GradCheck;
use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind;
use tenuis_nn::{Conv, Conv1d, Conv2d, Pool};

use crate::support::{assert_close, assert_fails, seeded};

fn noise(shape: &[usize]) -> Tensor {
    random::randn(shape).unwrap().cast(DType::F64).unwrap()
}

#[test]
fn weights_are_bounded_by_what_each_output_reads() -> Result<()> {
    let _turn = seeded(1);
    let layer = Conv2d::new(12, 300, [5, 3], Conv::new().groups(3))?;
    assert_eq!(layer.weight.shape(), [300, 4, 5, 3]);
    for values in [&layer.weight, layer.bias.as_ref().unwrap()] {
        let largest = values.abs()?.max(..)?.item::<f32>()? * 60_f32.sqrt();
        assert!((0.95..=1.0).contains(&largest), "{largest}");
    }
    Ok(())
}

#[test]
fn first_and_second_derivatives() -> Result<()> {
    let (_turn, check) = (seeded(2), GradCheck::new().order(2));
    let conv = Conv::new().stride([2, 1]).dilation([1, 2]).uneven_padding([1, 2], [0, 1]).groups(2);
    let (x, weight) = (noise(&[2, 4, 5, 4]), noise(&[2, 2, 3, 2]));
    check.run(
        |v| nn::conv2d(&v[0], &v[1], Some(&v[2]), conv),
        &[x.clone(), weight.clone(), noise(&[2])],
    )?;
    let operands = [noise(&[1, 2, 2, 3]), weight, noise(&[4])];
    check.run(|v| nn::conv_transpose2d(&v[0], &v[1], Some(&v[2]), conv, [1, 0]), &operands)?;
    let (windows, x) = (Pool::new([3, 2]).stride(2).padding([1, 0]).ceil(), [x]);
    check.run(|v| nn::max_pool2d(&v[0], windows)?.square(), &x)?;
    check.run(|v| nn::avg_pool2d(&v[0], windows.exclude_padding())?.square(), &x)
}

#[test]
fn sparse_inputs_halves_and_empty_batches() -> Result<()> {
    let _turn = seeded(3);
    let layer = Conv1d::new(3, 2, 4, Conv::new().same_padding())?;
    let x = random::randn([2, 3, 9])?.relu()?;
    assert_close(&layer.forward(&x.to_coo()?)?, &layer.forward(&x)?);
    assert_eq!(layer.forward(&x.narrow(0, 0, 0)?)?.shape(), [0, 2, 9]);
    assert_eq!(nn::avg_pool1d(&x.narrow(0, 0, 1)?, Pool::new(2))?.shape(), [2, 0, 4]);

    // In halves, a sum would stall at 2048.
    let ones = Tensor::ones([1, 1, 5000], DType::F16)?;
    let sum = nn::conv1d(&ones, &ones, None, Conv::new())?;
    assert_eq!((sum.dtype(), sum.item::<f32>()?), (DType::F16, 5000.0));
    Ok(())
}

#[test]
fn errors_name_the_layer_and_the_cause() -> Result<()> {
    use ErrorKind::{Shape, Value};
    let _turn = seeded(4);
    let (layer, x) = (Conv2d::new(3, 4, 3, Conv::new())?, noise(&[1, 3, 8, 8]));
    assert_fails(layer.forward(&x.select(0, 0)?), Shape, "Conv2d: the input is [3, 8, 8], not");
    assert_fails(
        layer.forward(&x.narrow(0, 2, 1)?),
        Shape,
        "Conv2d: a weight of shape [4, 3, 3, 3] takes 3",
    );
    assert_fails(
        layer.forward(&x.narrow(0, 2, 3)?),
        Shape,
        "Conv2d: the window spans 3, but axis 3",
    );
    assert_fails(Conv1d::new(3, 4, 3, Conv::new().groups(2)), Value, "Conv1d: 2 groups do not");

    let conv = |settings| nn::conv2d(&x, &layer.weight, None, settings);
    assert_fails(conv(Conv::new().stride([1, 0])), Value, "conv2d: the stride is [1, 0]");
    assert_fails(conv(Conv::new().groups(0)), Value, "conv2d: there must be at least one group");
    assert_fails(conv(Conv::new().padding(usize::MAX)), Value, "conv2d: the window, its stride or");
    assert_fails(
        conv(Conv::new().dilation(usize::MAX).same_padding()),
        Value,
        "conv2d: the window, its",
    );
    assert_fails(
        nn::conv2d(&x, &layer.weight, Some(&noise(&[3])), Conv::new()),
        Shape,
        "conv2d: the bias is",
    );
    let enlarged = nn::conv_transpose2d(&x, &noise(&[3, 1, 2, 2]), None, Conv::new().stride(2), 2);
    assert_fails(enlarged, Value, "conv_transpose2d: the output padding [2, 2] is not below");
    assert_fails(nn::max_pool2d(&x, Pool::new(2).padding(2)), Value, "max_pool2d: a padding of 2");
    assert_fails(nn::max_pool2d(&x, Pool::new(0)), Value, "max_pool2d: the window is [0, 0]");
    for side in [1 << 16, 1 << 40] {
        let vast = Pool::new(side).padding(side / 2);
        assert_fails(nn::max_pool2d(&x, vast), Value, "max_pool2d: the window, its stride or");
    }
    assert_fails(nn::global_avg_pool(&noise(&[2, 3])), Shape, "global_avg_pool: the input is");
    Ok(())
}
