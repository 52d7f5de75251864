//! Runs a kernel over the blocks of a draw: deals the words, retries, and writes the output.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tenuis_core::device::Draw;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Storage, parallel};
use tenuis_core::{DType, Element, with_type};

use super::method::{Batch, Kernel, Parameters};
use super::table::Table;
use crate::stream::{Aligned, BLOCK, LANES, Plane, first_words, retry_words};

/// A type that samplers compute in.
pub(super) trait Value: Element + Pod + PartialOrd {
    /// Converts to a dtype that a draw in this type can have.
    fn write(values: &[Self], limits: [Self; 2], dtype: DType, out: &mut [u8]);
}

macro_rules! values {
    ($($type:ty: $dtypes:tt;)*) => {$(
        impl Value for $type {
            fn write(values: &[Self], limits: [Self; 2], dtype: DType, out: &mut [u8]) {
                with_type!(dtype in $dtypes, |U| write_as::<Self, U>(values, limits, out));
            }
        }
    )*};
}

values! {
    f32: [F16, BF16, F32];
    f64: [Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64];
    i32: [U8, I8, I16, I32];
    i64: [I64];
}

fn write_as<T: Value, U: Element>(values: &[T], limits: [T; 2], out: &mut [u8]) {
    vectorize(
        #[inline(always)]
        move |_| {
            for (out, &value) in cast_slice_mut::<u8, U::Raw>(out).iter_mut().zip(values) {
                *out = U::from_scalar(clamp(value, limits).into()).into_raw();
            }
        },
    );
}

#[inline(always)]
fn clamp<T: PartialOrd>(value: T, [least, greatest]: [T; 2]) -> T {
    let raised = if value < least { least } else { value };
    if raised > greatest { greatest } else { raised }
}

pub(super) fn fill<T: Value>(draw: &Draw<'_>, kernel: Kernel<T>, out: &mut Storage) {
    let dtype = out.dtype();
    let block_bytes = BLOCK * dtype.size();
    let blocks = parallel::task_len(BLOCK * kernel.words);
    let tasks = out.as_mut_slice::<u8>().chunks_mut(blocks * block_bytes).enumerate();
    parallel::for_each(tasks, |(task, out)| {
        let mut worker = Worker::new(draw, kernel);
        for (block, out) in (task * blocks..).zip(out.chunks_mut(block_bytes)) {
            let len = out.len() / dtype.size();
            worker.sample(block, len);
            worker.write(block, len, dtype, out);
        }
    });
}

/// The workspace of one task.
struct Worker<'a, T> {
    draw: &'a Draw<'a>,
    kernel: Kernel<T>,
    parameters: Table<'a, T>,
    limits: Table<'a, T>,
    planes: Vec<Plane>,
    values: Aligned<[T; BLOCK]>,
    rejected: Aligned<[bool; BLOCK]>,
    /// The offsets of the elements that have no value yet.
    pending: Vec<u16>,
}

impl<'a, T: Value> Worker<'a, T> {
    fn new(draw: &'a Draw<'a>, kernel: Kernel<T>) -> Self {
        Self {
            draw,
            kernel,
            parameters: Table::new(draw.parameters, draw.repeat),
            limits: Table::new(&draw.limits, draw.repeat),
            planes: vec![Aligned([0; BLOCK]); kernel.words],
            values: Aligned([T::default(); BLOCK]),
            rejected: Aligned([false; BLOCK]),
            pending: Vec::new(),
        }
    }

    fn sample(&mut self, block: usize, len: usize) {
        // Normal variates come in pairs, one step of the lanes apart.
        let len_in_pairs = len.next_multiple_of(2 * LANES);
        first_words(self.draw.key, block, len_in_pairs, &mut self.planes);
        let any_rejected = (self.kernel.run)(Batch {
            len,
            parameters: self.parameters.load(block * BLOCK, len),
            planes: &self.planes,
            values: &mut self.values.0,
            rejected: &mut self.rejected.0,
        });
        if any_rejected {
            self.list_rejected(len);
            self.retry(block);
        }
    }

    fn list_rejected(&mut self, len: usize) {
        // The product moves the lowest bit of each byte into the top byte.
        let bits =
            |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        self.rejected.0[len..].fill(false);
        let flags = cast_slice::<bool, u8>(&self.rejected.0).as_chunks().0;
        for (start, flags) in (0..).step_by(64).zip(flags.as_chunks::<8>().0) {
            if flags.iter().fold(0, |any, &flags| any | u64::from_ne_bytes(flags)) == 0 {
                continue;
            }
            let mut mask = flags.iter().rfold(0, |mask, flags| mask << 8 | bits(flags));
            while mask != 0 {
                self.pending.push(start + mask.trailing_zeros() as u16);
                mask &= mask - 1;
            }
        }
    }

    fn retry(&mut self, block: usize) {
        let (mut candidates, mut round) = (Aligned([T::default(); BLOCK]), 0);
        while !self.pending.is_empty() {
            round += 1;
            retry_words(self.draw.key, block, round, &self.pending, &mut self.planes);
            let any_rejected = (self.kernel.run)(Batch {
                // Spare attempts cost less than a scalar tail.
                len: self.pending.len().next_multiple_of(LANES / 2),
                parameters: self.parameters.gather(block * BLOCK, &self.pending),
                planes: &self.planes,
                values: &mut candidates.0,
                rejected: &mut self.rejected.0,
            });
            let mut left = 0;
            for slot in 0..self.pending.len() {
                let offset = self.pending[slot];
                self.values.0[usize::from(offset)] = candidates.0[slot];
                self.pending[left] = offset;
                left += usize::from(any_rejected & self.rejected.0[slot]);
            }
            self.pending.truncate(left);
        }
    }

    fn write(&mut self, block: usize, len: usize, dtype: DType, out: &mut [u8]) {
        let values = &mut self.values.0[..len];
        match self.limits.load(block * BLOCK, len) {
            Parameters::Shared(limits) => T::write(values, [limits[0], limits[1]], dtype, out),
            Parameters::Each(limits) => {
                let own_limits = limits[0].iter().zip(&limits[1]);
                for (value, (&least, &greatest)) in values.iter_mut().zip(own_limits) {
                    *value = clamp(*value, [least, greatest]);
                }
                let widest =
                    [f64::NEG_INFINITY, f64::INFINITY].map(|end| T::from_scalar(end.into()));
                T::write(values, widest, dtype, out);
            }
        }
    }
}
