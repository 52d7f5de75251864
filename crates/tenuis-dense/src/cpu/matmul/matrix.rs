//! A matrix at any strides.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use tenuis_core::device::View;
use tenuis_core::kernel::{Layout, Workspace, is_within};

use crate::cpu::number::Number;
use crate::cpu::strided::{StridedAxes, append_merged, gather};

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

    /// A row-major copy, followed by `slack` arbitrary elements.
    pub(crate) fn copied(self, workspace: &mut Workspace, slack: usize) -> Matrix<'_, T> {
        let size = self.rows * self.columns;
        let copy: &mut [T] = cast_slice_mut(workspace.first((size + slack) * size_of::<T>()));
        let mut steps = StridedAxes::new();
        append_merged(
            [(self.rows, self.down), (self.columns, self.across)].into_iter(),
            &mut steps,
        );
        let (source, target) = (cast_slice(self.elements), cast_slice_mut(&mut copy[..size]));
        gather(T::DTYPE, source, self.offset, &steps, target);
        Matrix::row_major(copy, self.rows, self.columns)
    }
}
