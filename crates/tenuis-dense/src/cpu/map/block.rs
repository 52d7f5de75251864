//! A box of elements, with the place of each in the output and in every input.

use smallvec::SmallVec;
use tenuis_core::backend::Dims;
use tenuis_core::kernel::Layout;

use crate::cpu::strided::{StridedAxes, append_merged};

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis<const OPERANDS: usize> {
    pub(super) len: usize,
    pub(super) strides: [isize; OPERANDS],
}

/// Operand 0 is the output, and the others are the inputs.
#[derive(Clone, Debug)]
pub(super) struct Block<const OPERANDS: usize> {
    /// Outermost first, by the output's strides, all of which are positive.
    pub(super) axes: SmallVec<[Axis<OPERANDS>; 4]>,
    pub(super) offsets: [usize; OPERANDS],
}

impl<const OPERANDS: usize> Block<OPERANDS> {
    /// All elements of `layouts[0]`, on as few axes as the strides allow. An operand without a
    /// layout is one value.
    pub(super) fn whole(layouts: [Option<&Layout>; OPERANDS], shape: &[usize]) -> Self {
        let mut offsets = layouts.map(|layout| layout.map_or(0, Layout::offset));
        let mut axes = SmallVec::<[Axis<OPERANDS>; 4]>::new();
        for (axis, &len) in shape.iter().enumerate().filter(|&(_, &len)| len > 1) {
            let stride = |layout: &Layout| layout.broadcast_stride(axis, shape.len());
            let mut strides = layouts.map(|layout| layout.map_or(0, stride));
            if strides[0] < 0 {
                for (offset, stride) in offsets.iter_mut().zip(&mut strides) {
                    *offset = offset.wrapping_add_signed((len - 1) as isize * *stride);
                    *stride = -*stride;
                }
            }
            axes.push(Axis { len, strides });
        }
        axes.sort_unstable_by_key(|axis| -axis.strides[0]);
        axes.dedup_by(|inner, outer| {
            let merges = inner.strides.map(|stride| stride * inner.len as isize) == outer.strides;
            if merges {
                *outer = Axis { len: outer.len * inner.len, strides: inner.strides };
            }
            merges
        });
        Self { axes, offsets }
    }

    pub(super) fn size(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// How many elements lie from the first to the last in the output, both included.
    pub(super) fn output_extent(&self) -> usize {
        1 + self.axes.iter().map(|axis| (axis.len - 1) * axis.strides[0] as usize).sum::<usize>()
    }

    /// Appends the axes as one operand sees them.
    #[inline]
    pub(super) fn write_steps(&self, operand: usize, steps: &mut StridedAxes) {
        append_merged(self.axes.iter().map(|axis| (axis.len, axis.strides[operand])), steps);
    }

    /// An outer axis along which some input lies side by side, if it does not along the innermost.
    pub(super) fn transposed_axis(&self) -> Option<usize> {
        let (innermost, outer) = self.axes.split_last()?;
        (1..OPERANDS)
            .filter(|&input| innermost.strides[input].abs() > 1)
            .find_map(|input| outer.iter().rposition(|axis| axis.strides[input].abs() == 1))
    }

    /// The lengths of a piece of at most `budget` elements that takes whole inner axes first.
    pub(super) fn piece(&self, mut budget: usize) -> Dims {
        let (mut lens, mut inside) = (Dims::from_elem(1, self.axes.len()), 1_usize);
        for (len, axis) in lens.iter_mut().zip(&self.axes).rev() {
            // A round number of elements starts each piece at a cache line.
            let unit = if budget > 256 { 64 } else { 16 >> inside.trailing_zeros().min(4) };
            let round = if budget >= unit { budget / unit * unit } else { budget.max(1) };
            *len = if axis.len <= budget { axis.len } else { round };
            (budget, inside) = (budget / axis.len, inside * axis.len);
        }
        lens
    }

    /// Visits the pieces that [`cut`](Self::cut) gives, by becoming each in turn.
    pub(super) fn for_each_piece(&mut self, lens: &[usize], visit: &mut dyn FnMut(&Self)) {
        let [len, inner_lens @ ..] = lens else { return visit(self) };
        let at = self.axes.len() - lens.len();
        let (axis, corner) = (self.axes[at], self.offsets);
        for start in (0..axis.len).step_by(*len) {
            self.axes[at].len = (axis.len - start).min(*len);
            self.offsets = std::array::from_fn(|operand| {
                corner[operand].wrapping_add_signed(start as isize * axis.strides[operand])
            });
            self.for_each_piece(inner_lens, visit);
        }
        self.axes[at] = axis;
    }

    /// The pieces of the given lengths that cover this block, in row-major order.
    pub(super) fn cut(&self, lens: &[usize]) -> impl ExactSizeIterator<Item = Self> {
        let counts: Dims =
            self.axes.iter().zip(lens).map(|(axis, &len)| axis.len.div_ceil(len)).collect();
        let mut next = Dims::from_elem(0, lens.len());
        (0..counts.iter().product()).map(move |_: usize| {
            let mut piece = self.clone();
            for ((axis, &len), &position) in piece.axes.iter_mut().zip(lens).zip(&next) {
                let start = position * len;
                axis.len = len.min(axis.len - start);
                for (offset, stride) in piece.offsets.iter_mut().zip(axis.strides) {
                    *offset = offset.wrapping_add_signed(start as isize * stride);
                }
            }
            for (position, &count) in next.iter_mut().zip(&counts).rev() {
                *position = if *position + 1 < count { *position + 1 } else { 0 };
                if *position != 0 {
                    break;
                }
            }
            piece
        })
    }
}
