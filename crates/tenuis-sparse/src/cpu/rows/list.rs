//! A sorted list of coordinates, for the operations that keep its order and so need no lanes.

use std::ops::Range;

use tenuis_core::backend::Span;
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Index, parallel, try_collect};
use tenuis_core::{Result, with_index};
use tenuis_dense::backend::Type;
use tenuis_dense::prelude::*;

use super::divisor::Divisor;
use super::filter::renumber;
use super::marks::{WORD, between, word_of};
use super::{Marks, Rows, host};
use crate::format::Structure;
use crate::pattern::{Listed, Pattern};
use crate::sparse::Sparse;

/// The coalesced entries of a COO or row-sparse array, on the host.
#[derive(Clone)]
pub(crate) struct List {
    /// A contiguous vector for each indexed axis, of which there are some, all of one dtype.
    coords: Vec<Dense>,
    /// `[entries, dense axes…]`.
    pub(crate) values: Dense,
}

/// Where the coordinates on one axis of a result come from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// All are this number.
    Constant(usize),
    /// Those of an axis, as positions within a span that does not step backwards.
    Within(usize, Span),
    /// Those of an axis, which are such positions.
    Placed(usize, Span),
}

impl Source {
    /// Those of an axis, plus a number.
    pub(crate) fn shifted(axis: usize, start: usize) -> Self {
        Self::Placed(axis, Span { start, step: 1, len: 1 })
    }
}

impl List {
    pub(crate) fn of(x: &Sparse) -> Result<Option<Self>> {
        let is_listed = matches!(x.pattern, Pattern::Listed(_)) && x.structure.indexed > 0;
        if !is_listed || !x.values().device().is_cpu() {
            return Ok(None);
        }
        let x = x.coalesced()?;
        let indices = x.pattern.indices();
        let row = |axis| {
            let layout = indices.layout().clone().slice(0, Span::run(axis, 1));
            indices.with_layout(layout.reshape(x.stored().into()).expect("a row is contiguous"))
        };
        let coords = (0..x.structure.indexed).map(row).collect();
        Ok(Some(Self { coords, values: x.values().clone() }))
    }

    pub(crate) fn len(&self) -> usize {
        self.values.shape()[0]
    }

    fn index_dtype(&self) -> DType {
        self.coords[0].dtype()
    }

    /// The entries at neighbouring positions of axis 0, as views.
    pub(crate) fn between(&self, positions: Range<usize>) -> Result<Self> {
        let [start, end] = [positions.start, positions.end].map(|bound| {
            with_index!(self.index_dtype(), |I| {
                host::<I>(&self.coords[0]).partition_point(|at| at.position() < bound)
            })
        });
        self.map(|items| items.narrow(start, end - start, 0))
    }

    /// The marked entries.
    pub(crate) fn kept(&self, marks: &Marks) -> Result<Self> {
        self.map(|items| marks.select(items))
    }

    /// The marked entries of the array that these are.
    pub(crate) fn keep_in_place(&self, marks: &Marks, x: &Sparse) -> Result<Sparse> {
        let pattern = Listed::new(marks.select_each(&self.coords)?, true);
        Ok(Sparse::new(&x.shape, x.structure, pattern, marks.select(&self.values)?))
    }

    /// The same with coordinates that are no narrower than `dtype`.
    pub(crate) fn widened(mut self, dtype: DType) -> Result<Self> {
        let dtype = dtype.promote(self.index_dtype());
        self.coords = try_collect(self.coords.iter().map(|coordinates| coordinates.cast(dtype)))?;
        Ok(self)
    }

    fn map(&self, change: impl Fn(&Dense) -> Result<Dense>) -> Result<Self> {
        Ok(Self {
            coords: try_collect(self.coords.iter().map(&change))?,
            values: change(&self.values)?,
        })
    }

    /// Marks the entries whose coordinate on an axis passes a test.
    pub(crate) fn mark_on(
        &self,
        axis: usize,
        test: impl Fn(usize) -> bool + Sync,
    ) -> Result<Marks> {
        Marks::of_positions(&self.coords[axis], test)
    }

    /// Marks the entries whose coordinate on an axis is in a span that does not step backwards.
    pub(crate) fn mark_within(&self, axis: usize, span: Span) -> Result<Marks> {
        Marks::within(&self.coords[axis], span)
    }

    /// Marks the entries from one diagonal of the last two axes up to another.
    pub(crate) fn mark_diagonals(&self, bounds: [i64; 2]) -> Result<Marks> {
        with_index!(self.index_dtype(), |I| {
            let [rows, columns] =
                [2, 1].map(|back| host::<I>(&self.coords[self.coords.len() - back]));
            let is_inside = between::<I>(bounds);
            Marks::in_tasks(self.len(), parallel::task_len(2), &|entries, words| {
                let (rows, columns) = (&rows[entries.clone()], &columns[entries]);
                vectorize(
                    #[inline(always)]
                    |_| {
                        let chunks = rows.chunks(WORD).zip(columns.chunks(WORD));
                        for (word, (rows, columns)) in words.iter_mut().zip(chunks) {
                            let test = |(row, column): (&I, &I)| is_inside(column - row);
                            *word = match (rows.as_array::<WORD>(), columns.as_array::<WORD>()) {
                                (Some(rows), Some(columns)) => {
                                    word_of(rows.iter().zip(columns).map(test))
                                }
                                _ => word_of(rows.iter().zip(columns).map(test)),
                            };
                        }
                    },
                );
            })
        })
    }

    /// The coordinates on one axis, of so many places, as a single lane in which they may repeat and
    /// be in any order.
    pub(crate) fn as_one_lane(&self, axis: usize, places: usize) -> Result<Rows> {
        Rows::one_lane(&self.coords[axis], places, &self.values, self.index_dtype())
    }

    /// The `i64` row-major position of each entry in axes that have fewer than 2⁶³ cells.
    pub(crate) fn positions(&self, lens: &[usize]) -> Result<Dense> {
        Dense::compute(
            Type::of(&self.values).with_shape(self.len()).with_dtype(DType::I64),
            |out| {
                parallel::for_each_rows(out.as_mut_slice::<i64>(), 1, 4, |first, out| {
                    out.fill(0);
                    for (coordinates, &len) in self.coords.iter().zip(lens) {
                        with_index!(self.index_dtype(), |I| vectorize(
                            #[inline(always)]
                            |_| for (out, at) in
                                out.iter_mut().zip(&host::<I>(coordinates)[first..])
                            {
                                *out = *out * len as i64 + at.position() as i64;
                            },
                        ));
                    }
                });
                Ok(())
            },
        )
    }

    /// The array with these entries, at coordinates that keep their order.
    pub(crate) fn into_sparse(
        self,
        sources: &[Source],
        shape: &[usize],
        structure: Structure,
    ) -> Result<Sparse> {
        Self::join(&[(self, sources.to_vec())], shape, structure)
    }

    /// The array with the entries of one part after those of the other. Their values have one dtype.
    pub(crate) fn join(
        parts: &[(Self, Vec<Source>)],
        shape: &[usize],
        structure: Structure,
    ) -> Result<Sparse> {
        let (indexed, lens) = (structure.indexed, parts.iter().map(|(part, _)| part.len()));
        let len = lens.clone().sum();
        let dtype = DType::index_for(shape[..indexed].iter().copied().fold(len, usize::max));
        let dtype = parts.iter().fold(dtype, |all, (part, _)| all.promote(part.index_dtype()));
        let result = Type { shape: [indexed, len].into(), dtype, device: Device::cpu() };
        let indices = Dense::compute(result, |out| {
            with_index!(dtype, |I| {
                for (axis, row) in out.as_mut_slice::<I>().chunks_mut(len).enumerate() {
                    for ((part, sources), out) in
                        parts.iter().zip(parallel::split_mut(row, lens.clone()))
                    {
                        part.write(sources[axis], out)?;
                    }
                }
            });
            Ok(())
        })?;
        let values = match parts {
            [(part, _)] => part.values.clone(),
            _ => Dense::concat(&Vec::from_iter(parts.iter().map(|(part, _)| &part.values)), 0)?,
        };
        Ok(Sparse::new(shape, structure, Listed::new(indices, true), values))
    }

    fn write<I: Index>(&self, source: Source, out: &mut [I]) -> Result<()> {
        let (axis, Span { start, step, .. }) = match source {
            Source::Within(axis, span) | Source::Placed(axis, span) => (axis, span),
            Source::Constant(value) => {
                parallel::for_each_rows(out, 1, 1, |_, out| out.fill(I::at(value)));
                return Ok(());
            }
        };
        let (old, step) = (self.coords[axis].packed(I::DTYPE)?, step.unsigned_abs());
        let (old, divisor) = (host::<I>(&old), Divisor::new(step));
        match (source, step) {
            (Source::Placed(..), _) => renumber(old, out, move |at| start + at * step),
            (_, 1) => renumber(old, out, move |at| at - start),
            _ => renumber(old, out, move |at| divisor.quotient(at - start)),
        }
        Ok(())
    }
}
