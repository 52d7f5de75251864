//! The traversal behind every elementwise operation.
//!
//! The axes are sorted by the output's strides and merged. The result is cut into tasks, each of
//! which owns one stretch of the output, and each task into tiles that fit the cache, which a
//! [`Worker`] carries out.

use smallvec::SmallVec;
use tenuis_core::backend::Dims;
use tenuis_core::device::{Input, View};
use tenuis_core::kernel::tuning::{MAP_TILE, TRANSPOSED_LONGEST_RUN, TRANSPOSED_TILE};
use tenuis_core::kernel::{Layout, Storage, parallel};
use tenuis_core::{DType, Scalar};

use super::block::Block;
use super::direct;
use super::loops::Unary;
use super::worker::Worker;

/// The most inputs of one function.
pub(super) const MOST_INPUTS: usize = 3;

/// A loop over the bytes of neighbouring elements of the inputs and the output.
type Kernel<'a> = dyn Fn(&[&[u8]], &mut [u8]) + Sync + 'a;

/// An elementwise function.
pub(crate) struct Loop<'a> {
    pub(crate) kernel: &'a Kernel<'a>,
    /// The same with the second input alone, where the first is the output.
    pub(crate) in_place: Option<Unary>,
    /// The dtype in which it reads each input.
    pub(crate) reads: &'a [DType],
    /// The dtype that it writes.
    pub(crate) writes: DType,
    /// The work for one element, in additions.
    pub(crate) cost: usize,
}

/// An [`Input`] on the host, whose bytes need not belong to an array.
#[derive(Clone, Copy)]
pub(crate) enum HostInput<'a> {
    Array { bytes: &'a [u8], dtype: DType, layout: &'a Layout },
    Scalar(Scalar),
    Output,
}

impl<'a> From<&Input<'a>> for HostInput<'a> {
    fn from(input: &Input<'a>) -> Self {
        match *input {
            Input::Array(View { storage, layout }) => {
                Self::Array { bytes: storage.bytes(), dtype: storage.dtype(), layout }
            }
            Input::Scalar(value) => Self::Scalar(value),
            Input::Output => Self::Output,
        }
    }
}

/// Runs `function` over the elements of `out` that `layout` covers.
#[inline]
pub(crate) fn traverse(function: &Loop, inputs: &[Input], out: &mut Storage, layout: &Layout) {
    if layout.size() > 0 && direct::run(function, inputs, out, layout).is_none() {
        let inputs: SmallVec<[_; MOST_INPUTS]> = inputs.iter().map(HostInput::from).collect();
        let dtype = out.dtype();
        run_in_tiles::<{ 1 + MOST_INPUTS }>(function, &inputs, dtype, out.as_mut_slice(), layout);
    }
}

/// [`traverse`] for fewer than `OPERANDS` inputs, and an output of `dtype` that is not empty.
#[inline(never)]
pub(super) fn run_in_tiles<const OPERANDS: usize>(
    function: &Loop,
    inputs: &[HostInput],
    dtype: DType,
    out: &mut [u8],
    layout: &Layout,
) {
    let mut layouts = [None; OPERANDS];
    layouts[0] = Some(layout);
    for (slot, input) in layouts[1..].iter_mut().zip(inputs) {
        *slot = match *input {
            HostInput::Array { layout, .. } => Some(layout),
            HostInput::Scalar(_) => None,
            HostInput::Output => Some(layout),
        };
    }
    let whole = Block::whole(layouts, layout.shape());
    let (task_lens, mut tile_lens) = piece_lens(&whole, function.cost);
    if stages_nothing(&whole, function, inputs, dtype) {
        let last = whole.axes.len() - 1;
        tile_lens[last] = task_lens[last];
    }

    let work = |mut task: Block<OPERANDS>, stretch: &mut [u8]| {
        let mut worker = Worker::new(function, inputs, dtype, stretch);
        task.for_each_piece(&tile_lens, &mut |tile| worker.run(tile));
    };
    let (mut rest, mut passed) = (out, 0);
    if whole.axes.iter().zip(&task_lens).all(|(axis, &len)| axis.len == len) {
        return work(whole, rest);
    }
    let tasks = whole.cut(&task_lens).map(|mut task| {
        let (start, extent) = (task.offsets[0], task.output_extent());
        let stretch;
        (stretch, rest) = std::mem::take(&mut rest)[(start - passed) * dtype.size()..]
            .split_at_mut(extent * dtype.size());
        passed = start + extent;
        task.offsets[0] = 0;
        (task, stretch)
    });
    parallel::for_each(tasks, |(task, stretch)| work(task, stretch));
}

/// Whether lines are longer than a tile, and each operand's is one value or is ready for the loop.
/// Cutting them then gains nothing.
fn stages_nothing<const OPERANDS: usize>(
    whole: &Block<OPERANDS>,
    function: &Loop,
    inputs: &[HostInput],
    dtype: DType,
) -> bool {
    let Some(axis) = whole.axes.last().filter(|axis| axis.len > MAP_TILE) else { return false };
    let is_ready = |((input, &wanted), &stride): ((&HostInput, &DType), &isize)| match *input {
        HostInput::Array { dtype, .. } => stride == 0 || stride == 1 && dtype == wanted,
        HostInput::Output => dtype == wanted,
        HostInput::Scalar(_) => true,
    };
    let mut operands = inputs.iter().zip(function.reads).zip(&axis.strides[1..]);
    axis.strides[0] == 1 && function.writes == dtype && operands.all(is_ready)
}

/// The lengths of a task and of a tile. A task takes whole inner axes, so tasks never interleave.
fn piece_lens<const OPERANDS: usize>(whole: &Block<OPERANDS>, cost: usize) -> (Dims, Dims) {
    let task_len = parallel::long_task_len(whole.size(), cost);
    let Some(axis) = whole.transposed_axis() else {
        return (whole.piece(task_len), whole.piece(MAP_TILE));
    };
    let (along, across) = TRANSPOSED_TILE;
    let inside: usize = whole.axes[axis + 1..].iter().map(|axis| axis.len).product();
    let along = (4 * MAP_TILE / inside / along * along).clamp(along, TRANSPOSED_LONGEST_RUN);
    let along = along.min(whole.axes[axis].len);
    let task = whole.piece(task_len.max(along * inside));
    if along * inside <= MAP_TILE {
        return (task, whole.piece(MAP_TILE));
    }
    let mut tile = whole.piece(across.max(MAP_TILE / along).min(inside));
    tile[axis] = along;
    (task, tile)
}
