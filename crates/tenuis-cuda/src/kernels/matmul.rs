//! The dense product: cuBLAS where it serves, else `matmul.cu`.

use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{Lanes, View};
use tenuis_core::kernel::Layout;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::{DType, Result};

use super::arguments::{Array, Divisor, kind};
use super::walk::Strided;
use super::{map, reduce};
use crate::cublas::{self, Cublas, Product};
use crate::gpu::{Gpu, Temporary};
use crate::twin::twins;

twins! {
    const SQUARE_SIDE: usize = 64;

    struct Factor {
        array: Array,
        len: usize,
        batch_stride: isize,
        len_stride: isize,
        depth_stride: isize,
        squares: Divisor,
    }

    struct Matmul {
        lhs: Factor,
        rhs: Factor,
        depth: usize,
        out: Array,
    }
}

/// A stack of matrices with one stride between them.
struct Matrices {
    array: Array,
    shape: [usize; 3],
    strides: [isize; 3],
    /// Holds the elements, if they had to be rearranged.
    _copy: Option<Temporary>,
}

pub(super) fn matmul(gpu: &Gpu, lhs: View<'_>, rhs: View<'_>, out: Array) -> Result<()> {
    let (&[.., m, k], &[.., n]) = (&lhs.layout.shape()[..], &rhs.layout.shape()[..]) else {
        unreachable!("the operands have at least two axes");
    };
    let batches = lhs.layout.size() / (m * k);
    let fits_cublas = [batches, m, k, n].iter().all(|&len| i32::try_from(len).is_ok());
    if out.dtype().is_inexact()
        && fits_cublas
        && let Some(cublas) = gpu.cublas()?
    {
        let (lhs, _held) = for_cublas(gpu, lhs, [batches, m, k])?;
        let (rhs, _held) = for_cublas(gpu, rhs, [batches, k, n])?;
        return by_cublas(gpu, cublas, Product { lhs, rhs, out, batches, m, k, n });
    }

    let (lhs, rhs) =
        (Matrices::of(gpu, lhs, [batches, m, k])?, Matrices::of(gpu, rhs, [batches, k, n])?);
    let job = Matmul { lhs: lhs.factor(1, 2), rhs: rhs.factor(2, 1), depth: k, out };
    let squares = batches * m.div_ceil(SQUARE_SIDE) * n.div_ceil(SQUARE_SIDE);
    gpu.launch_blocks(&job, kind(out.dtype()), squares)
}

/// cuBLAS may add a whole inner axis in order, so it is given a long one in runs.
fn by_cublas(gpu: &Gpu, cublas: &Cublas, product: Product) -> Result<()> {
    let (dtype, size) = (product.out.dtype(), product.batches * product.m * product.n);
    let run_len = match dtype {
        DType::F32 | DType::C64 => LONGEST_RUN,
        // The tensor cores add 16 terms at once.
        DType::F16 | DType::BF16 => 16 * LONGEST_RUN,
        _ => usize::MAX,
    };
    if product.k <= run_len || dtype == dtype.widened() {
        return in_runs(gpu, cublas, product, run_len);
    }
    let (sums, layout) = (gpu.temporary(DType::F32, size)?, &Layout::contiguous(size.into()));
    in_runs(gpu, cublas, Product { out: sums.array(), ..product }, run_len)?;
    map::copy(gpu, Strided(sums.array(), layout), Strided(product.out, layout))
}

/// Adds the products of the runs pairwise. Those of a small result come from one call.
fn in_runs(gpu: &Gpu, cublas: &Cublas, product: Product, run_len: usize) -> Result<()> {
    const MOST_PARTIAL_SUMS: usize = 1 << 24;
    let Product { out, batches, m, k, n, .. } = product;
    if k <= run_len {
        return cublas.multiply(&product);
    }
    let (size, runs) = (batches * m * n, k / run_len);
    let is_small = batches == 1 && runs.saturating_mul(size) <= MOST_PARTIAL_SUMS;
    let is_one_call = is_small && k.is_multiple_of(run_len);
    let parts = if is_one_call { runs } else { 2 };
    let partial = gpu.temporary(out.dtype(), parts * size)?;
    let part = |number: usize| Product { out: partial.array().skip(number * size), ..product };
    if is_one_call {
        cublas.multiply(&part(0).cut(run_len))?;
    } else {
        let middle = if is_small { runs } else { runs.div_ceil(2) } * run_len;
        in_runs(gpu, cublas, part(0).slice(0, middle), run_len)?;
        in_runs(gpu, cublas, part(1).slice(middle, k - middle), run_len)?;
    }
    reduce::reduce(
        gpu,
        ReduceOp::Sum,
        partial.array(),
        Lanes { outer: 1, len: parts, inner: size },
        out,
    )
}

/// The operand as cuBLAS takes it, and what must outlive the call.
fn for_cublas(
    gpu: &Gpu,
    view: View<'_>,
    shape: [usize; 3],
) -> Result<(cublas::MatrixStack, Matrices)> {
    let describe =
        |it: Matrices| Some((cublas::MatrixStack::new(it.array, shape, it.strides)?, it));
    match describe(Matrices::of(gpu, view, shape)?) {
        Some(described) => Ok(described),
        None => {
            Ok(describe(Matrices::copy(gpu, view, shape)?).expect("row-major matrices will do"))
        }
    }
}

impl Matrices {
    fn of(gpu: &Gpu, view: View<'_>, shape: [usize; 3]) -> Result<Self> {
        match view.layout.reshape(shape.into()) {
            Some(layout) => Ok(Self::new(Strided::from(view).0, &layout, None)),
            None => Self::copy(gpu, view, shape),
        }
    }

    fn copy(gpu: &Gpu, view: View<'_>, shape: [usize; 3]) -> Result<Self> {
        let (copy, _) = map::contiguous(gpu, view.into(), view.storage.dtype())?;
        Ok(Self::new(copy.array(), &Layout::contiguous(shape.into()), Some(copy)))
    }

    fn new(storage: Array, layout: &Layout, copy: Option<Temporary>) -> Self {
        let shape = [0, 1, 2].map(|axis| layout.shape()[axis]);
        let strides = [0, 1, 2].map(|axis| layout.broadcast_stride(axis, 3));
        Self { array: storage.skip(layout.offset()), shape, strides, _copy: copy }
    }

    fn factor(&self, kept: usize, summed: usize) -> Factor {
        Factor {
            array: self.array,
            len: self.shape[kept],
            batch_stride: self.strides[0],
            len_stride: self.strides[kept],
            depth_stride: self.strides[summed],
            squares: self.shape[kept].div_ceil(SQUARE_SIDE).into(),
        }
    }
}
