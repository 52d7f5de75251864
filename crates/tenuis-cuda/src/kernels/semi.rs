//! The product of a semi-structured matrix and dense vectors: `semi.cu`.

use std::sync::OnceLock;

use bytemuck::bytes_of;
use tenuis_core::device::{Flat, SemiParts};
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::{DType, Result, bf16, f16};

use super::arguments::{Array, Pointer, WARP_SIZE};
use crate::gpu::{FAMILY, Gpu, Temporary};
use crate::twin::twins;

twins! {
    const SEMI_ROWS: usize = 256;
    const SEMI_VECTORS: usize = 128;
    const STEP_BYTES: usize = 128;
    const STAGE_BYTES: usize = 36864;
    const DEEP_RING: usize = 4;
    const SHALLOW_RING: usize = 2;

    struct Semi {
        values: Array,
        codes: Pointer<u8>,
        rows: usize,
        vectors: Array,
        count: usize,
        steps: usize,
        out: Array,
        row_stride: usize,
        vector_stride: usize,
        stages: i32,
    }
}

const _: () = assert!(STEP_BYTES == SemiParts::STEP_BYTES);

/// Up to this many vectors, the tensor cores' tiles are too few and too empty.
const FEW_VECTORS: usize = 8;

/// The tensor cores have no registers for the totals of runs. Over this many columns, 32 at a time,
/// their sums drift by less than the rounding of a half.
const MOST_TILED_COLUMNS: usize = 4 * 32 * LONGEST_RUN;

/// The dtypes that the tensor cores multiply without loss.
const TILED: [DType; 3] = [DType::F16, DType::BF16, DType::I8];

/// For each of [`TILED`] that has been used, whether the tensor cores gave the right product.
#[derive(Default)]
pub(crate) struct Verdicts([OnceLock<bool>; TILED.len()]);

pub(super) fn semi_mm(
    gpu: &Gpu,
    SemiParts { values, codes, rows }: SemiParts<'_>,
    vectors: Flat<'_>,
    transposes: bool,
    out: Array,
) -> Result<()> {
    let (dtype, columns) = (values.dtype(), 2 * values.len / rows);
    let count = vectors.len / columns;
    let [row_stride, vector_stride] = if transposes { [1, rows] } else { [count, 1] };
    let job = Semi {
        values: values.into(),
        codes: Array::from(codes).pointer(),
        rows,
        vectors: vectors.into(),
        count,
        steps: columns * dtype.size() / STEP_BYTES,
        out,
        row_stride,
        vector_stride,
        stages: 0,
    };
    let suits_tiles = count > FEW_VECTORS && (dtype == DType::I8 || columns <= MOST_TILED_COLUMNS);
    if suits_tiles && is_trusted(gpu, dtype)? { job.tiled(gpu) } else { job.plain(gpu) }
}

impl Semi {
    fn plain(self, gpu: &Gpu) -> Result<()> {
        let variant = format_args!("plain_{}", self.values.dtype());
        gpu.launch_teams(&self, variant, self.rows * self.count, WARP_SIZE)
    }

    fn tiled(self, gpu: &Gpu) -> Result<()> {
        let has_room = gpu.context.shared_limit() >= DEEP_RING * STAGE_BYTES;
        let stages = if has_room { DEEP_RING } else { SHALLOW_RING };
        let tiles = self.rows.div_ceil(SEMI_ROWS) * self.count.div_ceil(SEMI_VECTORS);
        let (job, dtype) = (Self { stages: stages as i32, ..self }, self.values.dtype());
        gpu.launch_with_shared(&job, format_args!("tiled_{dtype}"), tiles, stages * STAGE_BYTES)
    }
}

/// Only a card can confirm how `mma.sp` lays out its operands, so each is tried before it is used.
fn is_trusted(gpu: &Gpu, dtype: DType) -> Result<bool> {
    let Some(position) = TILED.iter().position(|&tiled| tiled == dtype) else { return Ok(false) };
    let verdict = &gpu.semi_verdicts.0[position];
    if let Some(&agrees) = verdict.get() {
        return Ok(agrees);
    }
    let agrees = kernels_agree(gpu, dtype)?;
    if verdict.set(agrees).is_ok() && !agrees {
        log::warn!(
            "the sparse tensor cores of {FAMILY}:{} gave a wrong product of {dtype}, so \
             semi-structured products use a slower kernel; please report this with the GPU's name",
            gpu.ordinal
        );
    }
    Ok(agrees)
}

/// Runs both kernels on small whole numbers, whose sums are exact in any order.
fn kernels_agree(gpu: &Gpu, dtype: DType) -> Result<bool> {
    const GROUPS: [u8; 6] = [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110];
    // Every warp has work, and the ring comes round.
    let (rows, count, steps) = (SEMI_ROWS - 60, SEMI_VECTORS - 60, DEEP_RING + 1);
    let columns = steps * STEP_BYTES / dtype.size();
    let mut state = 1_u32;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 16) as usize % limit
    };
    let codes = (0..rows * columns / 8).map(|_| GROUPS[below(6)] | GROUPS[below(6)] << 4);
    let codes = uploaded(gpu, DType::U8, &codes.collect::<Vec<_>>())?;
    let mut numbers = |len: usize| {
        let bytes = (0..len).flat_map(|_| encoded(below(7) as i8 - 3, dtype));
        uploaded(gpu, dtype, &bytes.collect::<Vec<_>>())
    };
    let (values, vectors) = (numbers(rows * columns / 2)?, numbers(count * columns)?);

    let result = if dtype == DType::I8 { DType::I32 } else { dtype };
    let product = |kernel: fn(Semi, &Gpu) -> Result<()>| {
        let out = gpu.temporary(result, rows * count)?;
        let mut bytes = vec![0; rows * count * result.size()];
        // Memory is reused, so this may hold the other kernel's product.
        gpu.context.fill(out.array().address(), u8::MAX, bytes.len())?;
        let job = Semi {
            values: values.array(),
            codes: codes.pointer(),
            rows,
            vectors: vectors.array(),
            count,
            steps,
            out: out.array(),
            row_stride: count,
            vector_stride: 1,
            stages: 0,
        };
        kernel(job, gpu)?;
        gpu.context.download(out.array().address(), &mut bytes).map(|()| bytes)
    };
    Ok(product(Semi::plain)? == product(Semi::tiled)?)
}

fn encoded(number: i8, dtype: DType) -> Vec<u8> {
    match dtype {
        DType::F16 => bytes_of(&f16::from(number)).into(),
        DType::BF16 => bytes_of(&bf16::from(number)).into(),
        _ => bytes_of(&number).into(),
    }
}

fn uploaded(gpu: &Gpu, dtype: DType, bytes: &[u8]) -> Result<Temporary> {
    let array = gpu.temporary(dtype, bytes.len() / dtype.size())?;
    gpu.context.upload(bytes, array.array().address()).map(|()| array)
}
