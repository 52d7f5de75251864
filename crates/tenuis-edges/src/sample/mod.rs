//! Samples of a graph, which cost what they hold and not what the graph does.
//!
//! The nodes that draw are cut into runs of [`RUN`], each with a generator of its own, so the
//! result is the same on any number of threads. The choices are made on the CPU, and the results go
//! to the edges' device.

mod choose;
mod negatives;
mod neighbors;
mod numbering;
mod subgraph;
mod walks;
mod weights;

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_autograd::random::rand_core::Rng;
use tenuis_core::backend::Tuple;
use tenuis_core::ensure;
use tenuis_core::kernel::{parallel, try_collect};
use tenuis_dense::Indices;
use tenuis_dense::backend::Type;
use tenuis_random::backend::default_key;

pub use self::negatives::NegativeEdges;
pub use self::neighbors::{NeighborSampler, Neighborhood};
pub use self::subgraph::Subgraph;
pub use self::walks::RandomWalks;

/// So many nodes share a generator. Another number would change every sample.
const RUN: usize = 128;

/// The generator of one draw of a device's default generator.
fn default_draw(device: &Device) -> Result<Generator> {
    default_key(device).map(Generator::child)
}

/// One of `0..count`. With 64 bits for a count of 32, the bias is below 2⁻³².
#[inline(always)]
fn below(generator: &mut Generator, count: usize) -> usize {
    ((u128::from(generator.next_u64()) * count as u128) >> 64) as usize
}

/// A number in `[0, 1)`.
#[inline(always)]
fn unit(generator: &mut Generator) -> f64 {
    (generator.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
}

/// A vector of nodes below `count`.
fn checked_nodes(nodes: impl Indices<Tensor>, count: usize) -> Result<Vec<u32>> {
    let nodes = nodes.into_array(&Device::cpu())?.elements()?.to(&Device::cpu())?;
    let (shape, dtype) = (Tuple(nodes.shape()), nodes.dtype());
    ensure!(nodes.ndim() == 1, Shape, "the nodes have shape {shape}, but must be a vector");
    ensure!(dtype.is_integer(), DType, "node ids must be integers, not {dtype}");
    try_collect(nodes.packed(DType::I64)?.as_slice::<i64>()?.iter().map(|&node| {
        ensure!((node as u64) < count as u64, Index, "there is no node {node} among {count}");
        Ok(node as u32)
    }))
}

/// Some lists one after another, as a vector of `i64` on a device.
fn ids_on(device: &Device, lists: &[&[u32]]) -> Result<Tensor> {
    let lens = lists.iter().map(|list| list.len());
    let shape = lens.clone().sum::<usize>().into();
    let wide = Dense::compute(Type { shape, dtype: DType::I64, device: Device::cpu() }, |out| {
        for (out, list) in parallel::split_mut(out.as_mut_slice::<i64>(), lens).zip(lists) {
            out.iter_mut().zip(*list).for_each(|(out, &id)| *out = id.into());
        }
        Ok(())
    });
    Ok(wide?.to(device)?.into())
}
