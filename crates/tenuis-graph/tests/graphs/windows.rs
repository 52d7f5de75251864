//! Convolution and pooling in graphs.

use tenuis_autograd::nn::{Conv, Pool};
use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Length, Symbol, Variable};

use crate::compare::{assert_close, noise, refs, variables};

/// The pooled features of a small network, and the gradients of their squares.
fn network<V: Ops>(inputs: &[V]) -> Result<Vec<V>> {
    let [x, weight] = inputs else { unreachable!("there are two") };
    let settings = Conv::new().stride([2, 1]).padding(1).groups(2);
    let y = nn::max_pool2d(&nn::conv2d(x, weight, None, settings)?.tanh()?, Pool::new(2).ceil())?;
    let y = nn::avg_pool2d(&y, Pool::new(2).stride(1).padding(1).exclude_padding())?;
    Ok([grad(&y.square()?.sum(..)?, &[x, weight])?, vec![y]].concat())
}

fn inputs(batch: usize) -> [Tensor; 2] {
    [noise(0, &[batch, 4, 9, 7]), noise(1, &[6, 2, 3, 3])]
}

#[test]
fn a_saved_network_gives_the_eager_result() -> Result<()> {
    let (inputs, variables) = (inputs(5), variables(&inputs(5)));
    let graph = Graph::new(&refs(&variables), &refs(&network::<Symbol>(&variables)?))?;
    let outputs = Graph::from_json(&graph.to_json()?)?.compile()?.run(&refs(&inputs))?;
    assert_close(&outputs, &network(&inputs.map(Tensor::param))?, "the network");
    Ok(())
}

#[test]
fn a_network_is_resized_for_another_batch() -> Result<()> {
    let variables = variables(&inputs(5));
    let graph = Graph::new(&refs(&variables), &[&network::<Symbol>(&variables)?[2]])?;
    let (inputs, larger) = (inputs(11), graph.resized(&[("x0", &[11, 4, 9, 7])])?);
    let outputs = larger.compile()?.run(&refs(&inputs))?;
    assert_close(&outputs, &network(&inputs.map(Tensor::param))?[2..], "a larger batch");
    Ok(())
}

#[test]
fn one_network_serves_any_batch_and_height() -> Result<()> {
    let [x, weight] = inputs(5);
    let x =
        Variable::like("x", &x)?.varying(0, "batch").varying(2, Length::new("rows").within(8..));
    let graph = Graph::trace(&[x, Variable::like("weight", &weight)?], network)?.compile()?;
    for inputs in [inputs(1), inputs(11), [noise(0, &[2, 4, 30, 7]), weight]] {
        assert_close(&graph.run(&refs(&inputs))?, &network(&inputs.map(Tensor::param))?, "a batch");
    }
    Ok(())
}
