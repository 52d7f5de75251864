//! A matrix at any strides, and a batch of them.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::device::View;
use tenuis_core::kernel::{Layout, Workspace, is_within};

use crate::cpu::number::Number;
use crate::cpu::strided::{StridedAxes, append_merged, gather, step};

/// Element `[i, j]` is `elements[offset + i * down + j * across]`. It has at least one.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, T> {
    pub(crate) elements: &'a [T],
    pub(crate) offset: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) down: isize,
    pub(crate) across: isize,
}

impl<'a, T: Number> Matrix<'a, T> {
    pub(crate) fn row_major(elements: &'a [T], rows: usize, columns: usize) -> Self {
        Self { elements, offset: 0, rows, columns, down: columns as isize, across: 1 }
    }

    /// One of the matrices on the last two axes of a view.
    pub(crate) fn of_batch(View { storage, layout }: View<'a>, number: usize) -> Self {
        Self::within(storage.flat().as_slice(), layout, number)
    }

    /// The same, where the layout places them among `elements`.
    pub(crate) fn within(elements: &'a [T], layout: &Layout, number: usize) -> Self {
        let (&[.., rows, columns], &[.., down, across]) = (&**layout.shape(), layout.strides())
        else {
            unreachable!("a factor has two axes or more")
        };
        let offset =
            if number == 0 { layout.offset() } else { layout.offset_of(number * rows * columns) };
        // The stride of an axis of length 1 means nothing, so it gets the most convenient one.
        let (down, across) =
            (if rows == 1 { 1 } else { down }, if columns == 1 { 1 } else { across });
        Self { elements, offset, rows, columns, down, across }
    }

    pub(crate) fn transposed(self) -> Self {
        let Self { rows, columns, down, across, .. } = self;
        Self { rows: columns, columns: rows, down: across, across: down, ..self }
    }

    #[inline(always)]
    pub(crate) fn place(&self, row: usize, column: usize) -> usize {
        self.offset.wrapping_add_signed(row as isize * self.down + column as isize * self.across)
    }

    #[inline(always)]
    pub(crate) fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let offset = self.place(rows.start, columns.start);
        Self { offset, rows: rows.len(), columns: columns.len(), ..self }
    }

    /// Whether every element, with rows lengthened to `columns`, lies in `elements`.
    #[inline(always)]
    pub(crate) fn is_readable_to(&self, columns: usize) -> bool {
        is_within(
            self.offset,
            [(self.rows, self.down), (columns, self.across)],
            self.elements.len(),
        )
    }

    /// Writes the elements in row-major order.
    pub(super) fn copy_to(self, out: &mut [T]) {
        let mut steps = StridedAxes::new();
        append_merged(
            [(self.rows, self.down), (self.columns, self.across)].into_iter(),
            &mut steps,
        );
        let (source, target) = (cast_slice(self.elements), cast_slice_mut(out));
        gather(T::DTYPE, source, self.offset, &steps, target);
    }

    /// A row-major copy, followed by `slack` arbitrary elements.
    pub(crate) fn copied(self, workspace: &mut Workspace, slack: usize) -> Matrix<'_, T> {
        let size = self.rows * self.columns;
        let copy: &mut [T] = cast_slice_mut(workspace.first((size + slack) * size_of::<T>()));
        self.copy_to(&mut copy[..size]);
        Matrix::row_major(copy, self.rows, self.columns)
    }
}

/// Matrices that differ in their offsets alone.
pub(super) struct Batch<'a, T> {
    pub(super) first: Matrix<'a, T>,
    axes: StridedAxes,
}

impl<'a, T: Number> Batch<'a, T> {
    /// The matrices that a layout places among `elements`.
    #[inline]
    pub(super) fn within(elements: &'a [T], layout: &Layout) -> Self {
        let (lens, mut axes) = (&layout.shape()[..layout.shape().len() - 2], StridedAxes::new());
        append_merged(lens.iter().copied().zip(layout.strides().iter().copied()), &mut axes);
        Self { first: Matrix::within(elements, layout, 0), axes }
    }

    /// Matrices like `first`, which lie so many times as far apart as these.
    pub(super) fn enlarged<'b>(&self, first: Matrix<'b, T>, times: isize) -> Batch<'b, T> {
        Batch {
            first,
            axes: self.axes.iter().map(|&(len, stride)| (len, stride * times)).collect(),
        }
    }

    #[inline(always)]
    pub(super) fn matrix(&self, mut number: usize) -> Matrix<'a, T> {
        let Some((&(_, outermost), inner)) = self.axes.split_first() else { return self.first };
        let mut offset = self.first.offset;
        for &(len, stride) in inner.iter().rev() {
            (offset, number) = (step(offset, number % len, stride), number / len);
        }
        Matrix { offset: step(offset, number, outermost), ..self.first }
    }
}
