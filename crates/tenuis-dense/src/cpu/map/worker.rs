//! An elementwise function over one tile after another.
//!
//! An operand that lies in long lines, in the right dtype, is used where it is. Any other is
//! staged: gathered and converted into a small buffer. So the inner loop always runs over many
//! neighbouring elements, however short the last axis is, and a broadcast or cast costs no memory
//! of the array's size. A buffer that holds the next tile's elements already, as with a scalar or a
//! repeated row, is not filled again.

use std::array::from_fn;

use bytemuck::bytes_of;
use tenuis_core::kernel::tuning::{MAP_LONG_LINE, MAP_PART_BYTES};
use tenuis_core::kernel::{Stored, Workspace};
use tenuis_core::{DType, with_type};

use super::block::Block;
use super::cast::cast;
use super::parts::{LineParts, Lines, TileInput};
use super::traverse::{HostInput, Loop};
use crate::cpu::strided::{StridedAxes, gather, scatter};

/// The buffers of one operand.
#[derive(Default)]
struct Stage {
    /// A tile in the dtype of the loop.
    ready: Workspace,
    /// A tile in the dtype of the array.
    raw: Workspace,
    /// The offset and steps of the tile that `ready` holds.
    holds: Option<(usize, StridedAxes)>,
}

impl Stage {
    /// Puts the elements of a tile into `ready`, as dtype `to`.
    fn load(&mut self, source: &[u8], from: DType, to: DType, offset: usize, steps: &StridedAxes) {
        let size: usize = steps.iter().map(|step| step.0).product();
        let ready = self.ready.first(size * to.size());
        if from == to {
            gather(from, source, offset, steps, ready);
        } else if matches!(**steps, [] | [(_, 1)]) {
            cast(from, to)(&source[offset * from.size()..][..size * from.size()], ready);
        } else {
            let raw = self.raw.first(size * from.size());
            gather(from, source, offset, steps, raw);
            cast(from, to)(raw, ready);
        }
        self.holds = Some((offset, StridedAxes::from_slice(steps)));
    }

    /// What it holds, as lines of `len`.
    fn source(&self, len: usize) -> TileInput<'_> {
        match &self.holds {
            // Reading the same few bytes each time leaves the cache to the other operands.
            Some((_, steps)) if matches!(**steps, [(_, 0)]) => TileInput::Repeated(&self.ready),
            _ => TileInput::Lines(&self.ready, Lines::packed(len)),
        }
    }

    fn holds(&self, offset: usize, steps: &StridedAxes) -> bool {
        self.holds.as_ref().is_some_and(|held| held.0 == offset && held.1 == *steps)
    }
}

pub(super) struct Worker<'a, const OPERANDS: usize> {
    function: &'a Loop<'a>,
    inputs: &'a [HostInput<'a>],
    /// The dtype of the output.
    dtype: DType,
    out: &'a mut [u8],
    stages: [Stage; OPERANDS],
    saved: Workspace,
}

impl<'a, const OPERANDS: usize> Worker<'a, OPERANDS> {
    pub(super) fn new(
        function: &'a Loop<'a>,
        inputs: &'a [HostInput<'a>],
        dtype: DType,
        out: &'a mut [u8],
    ) -> Self {
        Self {
            function,
            inputs,
            dtype,
            out,
            stages: from_fn(|_| Stage::default()),
            saved: Workspace::default(),
        }
    }

    pub(super) fn run(&mut self, tile: &Block<OPERANDS>) {
        let Self { function, inputs, dtype, .. } = *self;
        let mut steps: [StridedAxes; OPERANDS] = from_fn(|_| StridedAxes::new());
        for (operand, steps) in steps.iter_mut().enumerate().take(1 + inputs.len()) {
            tile.write_steps(operand, steps);
        }
        let long_line = |steps: &StridedAxes| match **steps {
            [(_, down), (len, 1)] if down != 0 && len >= MAP_LONG_LINE => Some(len),
            _ => None,
        };
        let size = tile.size();
        let len = steps.iter().find_map(long_line).unwrap_or(size);
        let lines = Lines::of(tile.offsets[0], &steps[0], len);
        for steps in steps.iter_mut().filter(|_| lines.is_some()) {
            if let [(repeats, 0)] = &mut **steps {
                // No part of a line is longer.
                *repeats = MAP_PART_BYTES.min(*repeats);
            }
        }

        let (result, stages) = self.stages.split_first_mut().expect("there is an output");
        let mut parts = LineParts {
            function,
            sources: [None; OPERANDS],
            dtype,
            saved: &mut self.saved,
            unconverted: &mut result.ready,
        };
        for (position, (input, stage)) in inputs.iter().zip(stages).enumerate() {
            let (offset, steps) = (tile.offsets[position + 1], &steps[position + 1]);
            let wanted = function.reads[position];
            let source = match (*input, Lines::of(offset, steps, len)) {
                (HostInput::Array { bytes, dtype, .. }, Some(lines)) if dtype == wanted => {
                    TileInput::Lines(bytes, lines)
                }
                (HostInput::Output, Some(_)) if dtype == wanted => TileInput::Target,
                (HostInput::Output, _) => {
                    stage.load(self.out, dtype, wanted, tile.offsets[0], steps);
                    stage.source(len)
                }
                _ if stage.holds(offset, steps) => stage.source(len),
                (HostInput::Array { bytes, dtype, .. }, _) => {
                    stage.load(bytes, dtype, wanted, offset, steps);
                    stage.source(len)
                }
                (HostInput::Scalar(value), _) => with_type!(wanted, |T| {
                    stage.load(bytes_of(&T::from_scalar(value)), wanted, wanted, offset, steps);
                    stage.source(len)
                }),
            };
            parts.sources[position] = Some(source);
        }

        let Some(lines) = lines else {
            let packed = result.raw.first(size * dtype.size());
            for (line, target) in packed.chunks_exact_mut(len * dtype.size()).enumerate() {
                parts.compute(line, &(0..len), target);
            }
            return scatter(dtype, packed, self.out, tile.offsets[0], &steps[0]);
        };
        let all_in_lines =
            parts.sources.iter().flatten().all(|x| matches!(x, TileInput::Lines(..)));
        let part_len = if all_in_lines { len } else { MAP_PART_BYTES / dtype.size() };
        for line in 0..size / len {
            for start in (0..len).step_by(part_len) {
                let part = start..len.min(start + part_len);
                parts.compute(line, &part, &mut self.out[lines.bytes(line, &part, dtype)]);
            }
        }
    }
}
