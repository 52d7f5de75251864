//! The traversal of elementwise kernels: `walk.cuh`.

use std::array;

use smallvec::SmallVec;
use tenuis_core::device::View;
use tenuis_core::kernel::{Layout, Stored};
use tenuis_core::{DType, Result, Scalar, with_type};

use super::arguments::{Array, Divisor, pack_len};
use crate::twin::twins;

twins! {
    const MAX_RANK: usize = 6;

    struct WalkOperand {
        array: Array,
        constant: [u64; 2],
        strides: [isize; MAX_RANK],
        is_aligned: bool,
    }

    struct Walk {
        lens: [Divisor; MAX_RANK],
        rank: i32,
        row_len: usize,
        packs: usize,
    }
}

impl Walk {
    /// How many threads have work.
    pub(super) fn packs(&self) -> usize {
        self.packs
    }
}

/// An array's storage, and where its elements are in it.
#[derive(Clone, Copy)]
pub(super) struct Strided<'a>(pub(super) Array, pub(super) &'a Layout);

impl<'a> From<View<'a>> for Strided<'a> {
    fn from(view: View<'a>) -> Self {
        assert!(view.layout.is_within(view.storage.len()), "a view lies within its storage");
        Self(view.storage.into(), view.layout)
    }
}

#[derive(Clone, Copy)]
pub(super) enum WalkInput<'a> {
    Array(Strided<'a>),
    Constant(Scalar),
}

#[derive(Clone, Copy)]
struct Axis<const OPERANDS: usize> {
    len: usize,
    /// Of the output, then of the inputs.
    strides: [isize; OPERANDS],
}

/// The innermost first.
type Axes<const OPERANDS: usize> = SmallVec<[Axis<OPERANDS>; MAX_RANK]>;

/// Launches a kernel on the output and the inputs.
type Launch<'a, const OPERANDS: usize> = &'a dyn Fn([WalkOperand; OPERANDS], Walk) -> Result<()>;

/// Covers `out` with launches of a kernel that computes in `wide`: one, unless more axes remain
/// after merging than a kernel takes.
pub(super) fn traverse<const OPERANDS: usize>(
    wide: DType,
    sources: &[WalkInput<'_>],
    out: Strided<'_>,
    launch: Launch<OPERANDS>,
) -> Result<()> {
    let mut operands = [WalkOperand::default(); OPERANDS];
    let mut layouts = [None; OPERANDS];
    for (k, source) in [WalkInput::Array(out)].iter().chain(sources).enumerate() {
        match *source {
            WalkInput::Array(Strided(array, layout)) => {
                operands[k].array = array.skip(layout.offset());
                layouts[k] = Some(layout);
            }
            WalkInput::Constant(value) => operands[k].constant = bytes_as(value, wide),
        }
    }
    run_axes(pack_len(wide), operands, &merged_axes(out.1.shape(), layouts), launch)
}

fn run_axes<const OPERANDS: usize>(
    pack_len: usize,
    mut operands: [WalkOperand; OPERANDS],
    axes: &[Axis<OPERANDS>],
    launch: Launch<OPERANDS>,
) -> Result<()> {
    if let Some((outermost, inner)) = axes.split_last().filter(|_| axes.len() > MAX_RANK) {
        return (0..outermost.len as isize).try_for_each(|i| {
            let at = |k: usize| operands[k].array.step(i * outermost.strides[k]);
            let operands = array::from_fn(|k| WalkOperand { array: at(k), ..operands[k] });
            run_axes(pack_len, operands, inner, launch)
        });
    }
    let row_len = axes[0].len;
    let mut walk = Walk { rank: axes.len() as i32, row_len, packs: 1, ..Walk::default() };
    for (i, axis) in axes.iter().enumerate() {
        let len = if i == 0 { row_len.div_ceil(pack_len) } else { axis.len };
        walk.lens[i] = len.into();
        walk.packs *= len;
        for (operand, stride) in operands.iter_mut().zip(axis.strides) {
            operand.strides[i] = stride;
        }
    }
    for WalkOperand { array, strides, is_aligned, .. } in &mut operands {
        let rows_align = strides[1..].iter().all(|stride| stride % pack_len as isize == 0);
        *is_aligned = strides[0] == 1 && rows_align && array.is_aligned(pack_len);
    }
    launch(operands, walk)
}

/// Orders the axes by the output's strides, so that writes are neighbours, and merges those that
/// every operand walks through as one. There is at least one.
fn merged_axes<const OPERANDS: usize>(
    shape: &[usize],
    layouts: [Option<&Layout>; OPERANDS],
) -> Axes<OPERANDS> {
    let strides =
        |i| layouts.map(|layout| layout.map_or(0, |it| it.broadcast_stride(i, shape.len())));
    let axes = shape.iter().enumerate().map(|(i, &len)| Axis { len, strides: strides(i) });
    let mut axes: Axes<OPERANDS> = axes.filter(|axis| axis.len > 1).collect();
    axes.sort_by_key(|axis| axis.strides[0].unsigned_abs());
    axes.dedup_by(|outer, inner| {
        let merges = outer.strides == inner.strides.map(|stride| stride * inner.len as isize);
        if merges {
            inner.len *= outer.len;
        }
        merges
    });
    if axes.is_empty() {
        axes.push(Axis { len: 1, strides: [0; OPERANDS] });
    }
    axes
}

fn bytes_as(value: Scalar, dtype: DType) -> [u64; 2] {
    let mut words = [0; 2];
    with_type!(dtype in [I64, F32, F64, C128], |T| {
        bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&T::from_scalar(value)));
    });
    words
}
