//! The CPU's implementation of the dense kernel families.

mod arg_reduce;
pub(crate) mod bincount;
mod bits;
pub(crate) mod copy;
mod fold;
pub(crate) mod fused;
mod gather;
mod index;
mod index_add;
mod long_runs;
pub(crate) mod map;
pub(crate) mod matmul;
mod nonzero;
pub(crate) mod number;
pub(crate) mod prepared;
pub(crate) mod radix;
mod reduce;
mod rolling;
pub(crate) mod rows;
mod scan;
pub(crate) mod scatter;
mod segment;
mod sort;
mod strided;
mod transpose;
pub(crate) mod windows;

pub(crate) use gather::{gather, scatter_add};
pub(crate) use index::are_positions;
pub(crate) use index_add::row_extremes;
pub(crate) use nonzero::unravel;
pub(crate) use rolling::rolling_sum;
pub(crate) use sort::sort_values;
use tenuis_core::backend::{ReduceOp, Span};
use tenuis_core::device::{DenseKernels, Flat, Input, Lanes, Link, MapFn, View};
use tenuis_core::kernel::{Layout, Storage};
use tenuis_core::{DType, Device, Result, Side};

/// The kernels of a device.
#[inline]
pub(crate) fn kernels(device: &Device) -> &'static dyn DenseKernels {
    #[expect(unsafe_code)]
    // SAFETY: only this crate can call this. It passes checked layouts, and lengths that it takes
    // from operands which have passed the type rules.
    let accelerator = unsafe { device.accelerator() };
    match accelerator {
        Some(accelerator) => accelerator,
        None => &Cpu,
    }
}

struct Cpu;

impl DenseKernels for Cpu {
    fn map(
        &self,
        function: MapFn,
        compute: DType,
        inputs: &[Input<'_>],
        out: &mut Storage,
        layout: &Layout,
    ) -> Result<()> {
        map::map(function, compute, inputs, out, layout);
        Ok(())
    }

    fn chain(
        &self,
        links: &[Link],
        _precision: DType,
        inputs: &[Input<'_>],
        out: &mut Storage,
        layout: &Layout,
    ) -> Result<()> {
        map::chain(links, inputs, out, layout);
        Ok(())
    }

    fn iota(&self, out: &mut Storage) -> Result<()> {
        index::iota(out);
        Ok(())
    }

    fn reduce(&self, op: ReduceOp, input: Flat<'_>, lanes: Lanes, out: &mut Storage) -> Result<()> {
        reduce::reduce(op, input, lanes, out)
    }

    fn arg_reduce(
        &self,
        op: ReduceOp,
        input: Flat<'_>,
        lanes: Lanes,
        out: &mut Storage,
    ) -> Result<()> {
        arg_reduce::arg_reduce(op, input, lanes, out.as_mut_slice())
    }

    fn scan(&self, op: ReduceOp, input: Flat<'_>, lanes: Lanes, out: &mut Storage) -> Result<()> {
        scan::scan(op, input, lanes, out);
        Ok(())
    }

    fn segment_reduce(
        &self,
        op: ReduceOp,
        input: Flat<'_>,
        width: usize,
        offsets: Flat<'_>,
        out: &mut Storage,
    ) -> Result<()> {
        segment::segment_reduce(op, input, width, offsets, out)
    }

    fn argsort(
        &self,
        input: Flat<'_>,
        row_len: usize,
        descending: bool,
        keep: usize,
        out: &mut Storage,
    ) -> Result<()> {
        sort::argsort(input, row_len, descending, keep, out.as_mut_slice())
    }

    fn search_sorted(
        &self,
        sorted: Flat<'_>,
        needles: Flat<'_>,
        side: Side,
        out: &mut Storage,
    ) -> Result<()> {
        sort::search_sorted(sorted, needles, side, out.as_mut_slice());
        Ok(())
    }

    fn nonzero(&self, mask: Flat<'_>) -> Result<Storage> {
        nonzero::nonzero(mask.as_slice())
    }

    fn take(
        &self,
        input: Flat<'_>,
        lanes: Lanes,
        indices: Flat<'_>,
        out: &mut Storage,
    ) -> Result<()> {
        index::take(input, lanes, indices, out)
    }

    fn index_add(
        &self,
        values: Flat<'_>,
        lanes: Lanes,
        indices: Flat<'_>,
        target: &mut Storage,
    ) -> Result<()> {
        index_add::index_add(values, lanes, indices, target)
    }

    fn matmul(&self, lhs: View<'_>, rhs: View<'_>, out: &mut Storage) -> Result<()> {
        matmul::matmul(lhs, rhs, out)
    }
}

/// Runs a kernel that has no form for the dtype of `out` in `wide`, and narrows its result.
fn through(
    wide: DType,
    out: &mut Storage,
    kernel: impl FnOnce(&mut Storage) -> Result<()>,
) -> Result<()> {
    if wide == out.dtype() {
        return kernel(out);
    }
    let mut result = Storage::scratch(wide, out.len(), &Device::cpu())?;
    kernel(&mut result)?;
    let layout = Layout::contiguous(out.len().into());
    let result = Input::Array(View { storage: &result, layout: &layout });
    map::map(MapFn::Identity, out.dtype(), &[result], out, &layout);
    Ok(())
}

/// Runs a kernel that reads `dtype`, on a copy if need be.
fn with_cast(input: Flat, dtype: DType, kernel: impl FnOnce(Flat) -> Result<()>) -> Result<()> {
    let mut copy = None;
    if dtype != input.dtype() {
        let whole = Layout::contiguous(input.storage.len().into());
        let layout = &whole.slice(0, Span::run(input.start, input.len));
        copy = Some(converted(View { storage: input.storage, layout }, dtype)?.0);
    }
    kernel(copy.as_ref().map_or(input, Storage::flat))
}

/// A row-major copy in another dtype.
fn converted(view: View<'_>, dtype: DType) -> Result<(Storage, Layout)> {
    let layout = Layout::contiguous(view.layout.shape().clone());
    let mut copy = Storage::scratch(dtype, layout.size(), &Device::cpu())?;
    map::map(MapFn::Identity, dtype, &[Input::Array(view)], &mut copy, &layout);
    Ok((copy, layout))
}
