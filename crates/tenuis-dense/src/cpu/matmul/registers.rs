//! The innermost loops of a product, which keep their sums in vector registers.

use std::ops::{Neg, Range};

use bytemuck::Zeroable;
use tenuis_core::kernel::is_within;
use tenuis_core::kernel::simd::{Simd, Vectors};
use tenuis_core::kernel::sum::Summand;
use tenuis_core::with_vectors;

use super::matrix::Matrix;
use crate::cpu::number::Number;
use crate::cpu::strided::prefetch_start;

/// The rows of sums. With 2 vectors to a row they fill 16 registers, and with 4 they fill 32.
pub(crate) const ROWS: usize = 6;

/// The size of the widest vector.
pub(crate) const VECTOR_BYTES: usize = 64;

/// A float that products are compiled for.
pub(crate) trait Lane: Number + Summand + Vectors + Neg<Output = Self> {}

impl Lane for f32 {}
impl Lane for f64 {}

/// Writes the product to the rows of `out` from column `left` on, or adds it to them.
///
/// The rows of `panel` lie side by side, and can be read up to a whole number of vectors.
#[expect(unsafe_code)]
pub(super) fn multiply<T: Number + Vectors>(
    a: Matrix<T>,
    panel: Matrix<T>,
    out: &mut [&mut [T]],
    left: usize,
    adds: bool,
) {
    let whole_vectors = panel.columns.next_multiple_of(VECTOR_BYTES / size_of::<T>());
    assert!(a.rows == out.len() && a.columns == panel.rows && panel.across == 1);
    assert!(a.is_readable_to(a.columns) && panel.is_readable_to(whole_vectors));
    let (operands, columns) = (Operands::strided(a, panel), left..left + panel.columns);
    // SAFETY: the assertions cover every term.
    with_vectors!(|simd| unsafe { operands.write(simd, out, columns, adds) });
}

/// As [`multiply`], for factors whose inner axis is a list. A term is where its element lies from
/// the start of a row of `a`, and where its row starts in `b`. The columns of `a` are ignored.
///
/// If `out` has more rows than `a`, they are further products, whose factors lie `steps` further on.
#[expect(unsafe_code)]
pub(crate) fn multiply_listed<T: Lane>(
    a: Matrix<T>,
    b: &[T],
    terms: &[[isize; 2]],
    steps: [isize; 2],
    out: &mut [&mut [T]],
    adds: bool,
) {
    let (columns, count) = (out[0].len(), out.len().div_ceil(a.rows));
    let is_readable = |side: usize, offset: usize, axis: (usize, isize), len: usize| {
        let places = terms.iter().map(|term| term[side]);
        let (least, most) = places
            .fold((isize::MAX, isize::MIN), |(least, most), at| (least.min(at), most.max(at)));
        let axes = [(count, steps[side]), (2, most.saturating_sub(least)), axis];
        offset.checked_add_signed(least).is_some_and(|start| is_within(start, axes, len))
    };
    let whole_vectors = columns.next_multiple_of(VECTOR_BYTES / size_of::<T>());
    assert!(is_readable(0, a.offset, (a.rows, a.down), a.elements.len()));
    assert!(is_readable(1, 0, (whole_vectors, 1), b.len()));
    let mut operands = Operands { a: Matrix { columns: 0, ..a }, b: b.as_ptr(), terms };
    with_vectors!(|simd| for out in out.chunks_mut(a.rows) {
        // SAFETY: the assertions cover the outermost terms of every product, and so all.
        unsafe { operands.write(simd, out, 0..columns, adds) };
        operands.a.offset = operands.a.offset.wrapping_add_signed(steps[0]);
        operands.b = operands.b.wrapping_offset(steps[1]);
    });
}

/// The inner axis of a product.
pub(super) trait Terms: Copy {
    fn count(self) -> usize;

    /// Where a term's element lies from the start of a row of the left factor, and where its row of
    /// the right factor starts.
    fn at(self, number: usize) -> [isize; 2];
}

/// Terms that lie evenly in both factors.
#[derive(Clone, Copy)]
pub(super) struct Strided {
    count: usize,
    steps: [isize; 2],
}

impl Terms for Strided {
    #[inline(always)]
    fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    fn at(self, number: usize) -> [isize; 2] {
        [number as isize * self.steps[0], number as isize * self.steps[1]]
    }
}

impl Terms for &[[isize; 2]] {
    #[inline(always)]
    fn count(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn at(self, number: usize) -> [isize; 2] {
        self[number]
    }
}

/// The factors of a product. They are *readable* to some width if, for every term, each row of `a`
/// has the element and `b` has a row of that width.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a, T, I> {
    a: Matrix<'a, T>,
    b: *const T,
    terms: I,
}

impl<'a, T: Number> Operands<'a, T, Strided> {
    /// The rows of `b` lie side by side.
    #[inline(always)]
    pub(super) fn strided(a: Matrix<'a, T>, b: Matrix<'a, T>) -> Self {
        let terms = Strided { count: a.columns, steps: [a.across, b.down] };
        Self { a, b: b.elements.as_ptr().wrapping_add(b.offset), terms }
    }
}

#[expect(unsafe_code)]
impl<T: Number + Vectors, I: Terms> Operands<'_, T, I> {
    /// The same without the first columns of the right factor.
    #[inline(always)]
    pub(super) fn skip(self, columns: usize) -> Self {
        Self { b: self.b.wrapping_add(columns), ..self }
    }

    /// Writes the product to some columns of `out`, or adds it to them.
    ///
    /// # Safety
    /// They are readable to the whole number of vectors that covers those columns.
    #[inline(always)]
    unsafe fn write<S: Simd>(
        self,
        simd: S,
        out: &mut [&mut [T]],
        columns: Range<usize>,
        adds: bool,
    ) {
        let (lanes, mut left) = (T::lanes::<S>(), columns.start);
        while left < columns.end {
            let (this, rest) = (self.skip(left - columns.start), left..columns.end);
            // SAFETY: no strip is wider than the vectors that cover the rest.
            left += unsafe {
                if out.len() == 1 && rest.len() > 3 * lanes {
                    let own = left..rest.end.min(left + 4 * lanes);
                    store::<T, S, 1, 4>(simd, this.sums(simd, 0), out, &own, adds);
                    own.len()
                } else if const { S::REGISTER_COUNT >= 32 } && rest.len() > 3 * lanes {
                    this.strip::<S, 4>(simd, out, rest, adds)
                } else if rest.len() > lanes {
                    this.strip::<S, 2>(simd, out, rest, adds)
                } else {
                    this.strip::<S, 1>(simd, out, rest, adds)
                }
            };
        }
    }

    /// [`write`](Self::write) for the first `WIDTH` vectors. Returns how many columns that is.
    ///
    /// # Safety
    /// They are readable to `WIDTH` vectors.
    #[inline(always)]
    unsafe fn strip<S: Simd, const WIDTH: usize>(
        self,
        simd: S,
        out: &mut [&mut [T]],
        columns: Range<usize>,
        adds: bool,
    ) -> usize {
        let columns = columns.start..columns.end.min(columns.start + WIDTH * T::lanes::<S>());
        let (a, mut top) = (self.a, 0);
        // Rows that lie side by side have no start of their own to ask for.
        let prefetched = if a.down == 1 { 0 } else { a.rows };
        while top < a.rows {
            for next in top + ROWS..prefetched.min(top + 2 * ROWS) {
                prefetch_start(a.elements.as_ptr().wrapping_add(a.place(next, 0)), a.columns);
            }
            let out = &mut out[top..];
            // SAFETY: the caller vouches for the width.
            unsafe {
                match a.rows - top {
                    5.. => {
                        store::<T, S, ROWS, WIDTH>(simd, self.sums(simd, top), out, &columns, adds);
                    }
                    3 | 4 => {
                        store::<T, S, 4, WIDTH>(simd, self.sums(simd, top), out, &columns, adds);
                    }
                    _ => store::<T, S, 2, WIDTH>(simd, self.sums(simd, top), out, &columns, adds),
                }
            }
            top += ROWS;
        }
        columns.len()
    }

    /// The products of `HEIGHT` rows from `top` on, the last repeated if they run out.
    ///
    /// # Safety
    /// They are readable to `WIDTH` vectors.
    #[inline(always)]
    pub(super) unsafe fn sums<S: Simd, const HEIGHT: usize, const WIDTH: usize>(
        self,
        simd: S,
        top: usize,
    ) -> [[T::Vector<S>; WIDTH]; HEIGHT] {
        let Self { a, b, terms } = self;
        let mut starts = [a.elements.as_ptr(); HEIGHT];
        for (row, start) in starts.iter_mut().enumerate() {
            *start = start.wrapping_add(a.place((top + row).min(a.rows - 1), 0));
        }
        let mut sums = [[T::Vector::<S>::zeroed(); WIDTH]; HEIGHT];
        for number in 0..terms.count() {
            let [in_a, in_b] = terms.at(number);
            let row = b.wrapping_offset(in_b).cast::<[T::Vector<S>; WIDTH]>();
            // SAFETY: the caller vouches for the row, and any bits are a vector.
            let row = unsafe { row.read_unaligned() };
            for line in 0..HEIGHT {
                // SAFETY: the caller vouches for the element.
                let factor = T::splat(simd, unsafe { *starts[line].wrapping_offset(in_a) });
                for at in 0..WIDTH {
                    sums[line][at] = T::vector_mul_add(simd, [factor, row[at]], sums[line][at]);
                }
            }
        }
        sums
    }
}

#[inline(always)]
fn store<T: Vectors, S: Simd, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    sums: [[T::Vector<S>; WIDTH]; HEIGHT],
    out: &mut [&mut [T]],
    columns: &Range<usize>,
    adds: bool,
) {
    // The compiler would not unroll a loop over the rows, and the sums would leave their registers.
    macro_rules! lines {
        ($($line:literal)*) => {$(
            if let (Some(&sums), Some(out)) = (sums.get($line), out.get_mut($line)) {
                store_line::<T, S, WIDTH>(simd, sums, &mut out[columns.clone()], adds);
            }
        )*};
    }
    const { assert!(HEIGHT <= 6) };
    lines!(0 1 2 3 4 5);
}

/// The last vector may be cut short.
#[inline(always)]
fn store_line<T: Vectors, S: Simd, const WIDTH: usize>(
    simd: S,
    sums: [T::Vector<S>; WIDTH],
    out: &mut [T],
    adds: bool,
) {
    let lanes = T::lanes::<S>();
    let (whole, last) = out.split_at_mut((WIDTH - 1) * lanes);
    for at in 0..WIDTH - 1 {
        let out = &mut whole[at * lanes..];
        T::store::<S>(
            out,
            if adds { T::vector_add(simd, T::load::<S>(out), sums[at]) } else { sums[at] },
        );
    }
    let sum = sums[WIDTH - 1];
    if last.len() >= lanes {
        T::store::<S>(last, if adds { T::vector_add(simd, T::load::<S>(last), sum) } else { sum });
    } else {
        let sum = if adds { T::vector_add(simd, T::load_part(simd, last), sum) } else { sum };
        T::store_part(simd, last, sum);
    }
}

/// Writes the product of one row with panels, whose rows are `width` long: whole widest vectors.
#[inline]
pub(super) fn multiply_row<T: Lane>(row: &[T], panels: &[T], width: usize, out: &mut [T]) {
    with_vectors!(|simd| multiply_row_with(simd, row, panels, width, out));
}

#[inline(always)]
fn multiply_row_with<T: Lane, S: Simd>(
    simd: S,
    row: &[T],
    mut panels: &[T],
    width: usize,
    mut out: &mut [T],
) {
    let (lanes, mut left) = (T::lanes::<S>(), 0);
    while !out.is_empty() {
        let count = if left + 4 * lanes <= width && out.len() > 3 * lanes {
            row_strip::<T, S, 4, 2>(simd, row, &panels[left..], width, out)
        } else if left + 2 * lanes <= width && out.len() > lanes {
            row_strip::<T, S, 2, 4>(simd, row, &panels[left..], width, out)
        } else {
            row_strip::<T, S, 1, 4>(simd, row, &panels[left..], width, out)
        };
        (out, left) = (&mut out[count..], left + count);
        if left == width {
            (panels, left) = (&panels[row.len() * width..], 0);
        }
    }
}

/// Writes up to `WIDTH` vectors of the product of a row with rows that start `stride` apart.
/// Returns how many columns that is.
///
/// Each vector has `CHAINS` sums, 2 or 4. With one, every step would wait for the one before.
#[inline(always)]
fn row_strip<T: Lane, S: Simd, const WIDTH: usize, const CHAINS: usize>(
    simd: S,
    row: &[T],
    matrix: &[T],
    stride: usize,
    out: &mut [T],
) -> usize {
    let full = WIDTH * T::lanes::<S>();
    assert!(
        row.len().saturating_sub(1).saturating_mul(stride).saturating_add(full) <= matrix.len()
    );
    let mut sums = [[T::Vector::<S>::zeroed(); WIDTH]; CHAINS];
    let mut next = matrix.as_ptr();
    let (groups, rest) = row.as_chunks::<CHAINS>();
    macro_rules! add {
        ($sums:expr, $factor:expr) => {
            #[expect(unsafe_code)]
            // SAFETY: by the assertion, each factor has a row of that length, and any bits are a
            // vector.
            let vectors = unsafe { next.cast::<[T::Vector<S>; WIDTH]>().read_unaligned() };
            for at in 0..WIDTH {
                $sums[at] =
                    T::vector_mul_add(simd, [T::splat(simd, $factor), vectors[at]], $sums[at]);
            }
            next = next.wrapping_add(stride);
        };
    }
    for group in groups {
        for chain in 0..CHAINS {
            add!(sums[chain], group[chain]);
        }
    }
    for &factor in rest {
        add!(sums[0], factor);
    }
    let mut totals = sums[0];
    for (at, total) in totals.iter_mut().enumerate() {
        *total = T::vector_add(simd, sums[0][at], sums[1][at]);
        if let [_, _, third, fourth] = &sums[..] {
            *total = T::vector_add(simd, *total, T::vector_add(simd, third[at], fourth[at]));
        }
    }
    let columns = 0..full.min(out.len());
    store::<T, S, 1, WIDTH>(simd, [totals], &mut [out], &columns, false);
    columns.len()
}
