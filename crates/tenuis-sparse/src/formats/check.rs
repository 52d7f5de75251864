//! The invariants of each format, and errors that name the first entry to break one.

use std::ops::Range;

use tenuis_core::backend::{Tuple, element_count};
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Index, parallel};
use tenuis_core::{Result, bail, ensure, with_index};
use tenuis_dense::prelude::*;

use super::{Check, semi};
use crate::format::{Format, Structure};
use crate::pattern::{Compressed, Listed, Pattern};
use crate::sparse::Sparse;

pub(super) fn check(x: &Sparse, depth: Check) -> Result<()> {
    let checks = || match (check_parts(x)?, depth, &x.pattern) {
        ((), Check::Quick, _) => Ok(()),
        ((), _, Pattern::Compressed(pattern)) => check_lanes(pattern, x.format(), true),
        ((), _, Pattern::Grouped(pattern)) => semi::check_codes(pattern, x.format()),
        ((), _, Pattern::Listed(listed)) => check_listed(listed, &x.shape, x.format()),
    };
    checks().map_err(|error| error.context(x.format().name()))
}

/// That the shapes and devices of the parts agree with each other and with the array's shape.
pub(super) fn check_parts(x: &Sparse) -> Result<()> {
    if let Some(pattern) = x.groups() {
        return semi::check_parts(x, pattern);
    }
    let (Structure { format, indexed }, indices, values) =
        (x.structure, x.pattern.indices(), x.values());
    indices.device().ensure_same(values.device(), "indices and values")?;
    x.structure.ensure_holds(&x.shape).map_err(|error| tenuis_core::error!(Format, "{error}"))?;
    let (stored, block) = (indices.shape()[indices.ndim() - 1], format.block());
    let wanted =
        [&[stored][..], block.as_ref().map_or(&[][..], |block| block), &x.shape[indexed..]]
            .concat();
    ensure!(
        values.shape() == wanted,
        Format,
        "{stored} entries in shape {} need values of shape {wanted:?}, not {}",
        x.shape,
        Tuple(values.shape())
    );
    if let Pattern::Compressed(pattern) = &x.pattern {
        pattern.indptr.device().ensure_same(values.device(), "indptr and values")?;
        let lanes =
            element_count(&[&x.shape[..indexed - 2], &x.structure.lanes(&x.shape)[..1]].concat())?;
        ensure!(
            pattern.lanes() == lanes,
            Format,
            "indptr marks off {} {}s, but shape {} has {lanes}",
            pattern.lanes(),
            lane_names(format)[0],
            x.shape
        );
    }
    Ok(())
}

/// What a lane and a place in it are called.
fn lane_names(format: Format) -> [&'static str; 2] {
    format.orient(if format.block().is_some() {
        ["block row", "block column"]
    } else {
        ["row", "column"]
    })
}

pub(super) fn on_host(indices: &Dense) -> Result<Dense> {
    indices.to(&Device::cpu())?.contiguous()
}

pub(super) fn check_lanes(pattern: &Compressed, format: Format, is_sorted: bool) -> Result<()> {
    let (indptr, indices) = (on_host(&pattern.indptr)?, on_host(&pattern.indices)?);
    with_index!(indices.dtype(), |I| {
        let (indptr, indices) = (indptr.as_slice::<I>()?, indices.as_slice::<I>()?);
        check_indptr(indptr, indices.len(), lane_names(format)[0])?;
        check_places(indptr, indices, pattern.places, lane_names(format), is_sorted)
    })
}

fn check_indptr<I: Index>(indptr: &[I], stored: usize, lane: &str) -> Result<()> {
    let (first, last) = (indptr[0], indptr[indptr.len() - 1]);
    ensure!(first == I::at(0), Format, "indptr starts at {first:?}, not at 0");
    let falls = first_where(indptr.len() - 1, |lanes, is_bad| {
        mark(is_bad, &indptr[lanes.start..], &indptr[lanes.start + 1..], |_, start, end| {
            start > end
        });
    });
    if let Some(at) = falls {
        bail!(Format, "indptr falls from {:?} to {:?} at {lane} {at}", indptr[at], indptr[at + 1]);
    }
    ensure!(
        last.position() == stored,
        Format,
        "indptr ends at {last:?}, but there are {stored} entries"
    );
    Ok(())
}

fn check_places<I: Index>(
    indptr: &[I],
    indices: &[I],
    places: usize,
    [lane_name, place_name]: [&str; 2],
    is_sorted: bool,
) -> Result<()> {
    let lane_at = |entry: usize| indptr.partition_point(|start| start.position() <= entry) - 1;
    let Some(entry) = first_where(indices.len(), |entries, is_bad| {
        if is_sorted {
            // The first entry of a lane may be below the one before it.
            let second = entries.start.max(1);
            let (before, own) = (&indices[second - 1..], &indices[second..]);
            mark(&mut is_bad[second - entries.start..], before, own, |_, a, b| a >= b);
            let starts = indptr[lane_at(entries.start)..].iter().map(|start| start.position());
            for start in starts.take_while(|&start| start < entries.end) {
                if let Some(at) = start.checked_sub(entries.start) {
                    is_bad[at] = false;
                }
            }
        }
        mark_outside(is_bad, &indices[entries], places);
    }) else {
        return Ok(());
    };
    let (lane, index) = (lane_at(entry), indices[entry]);
    let found = format!("entry {entry}, in {lane_name} {lane}, has {place_name} {index:?}");
    ensure!(index.position() < places, Format, "{found}, but there are {places}");
    bail!(
        Format,
        "{found} after {:?}; use `from_unsorted` to sort them and add up repeats",
        indices[entry - 1]
    )
}

fn check_listed(listed: &Listed, shape: &[usize], format: Format) -> Result<()> {
    let coords = rows_of(&listed.indices)?;
    check_range(&coords, shape)?;
    match first_unordered(&coords, listed.indices.shape()[1]).filter(|_| listed.is_coalesced) {
        Some(entry) => bail!(
            Format,
            "entry {entry} is at {}, after {}; {} sorts them and adds up repeats",
            describe(&coords, entry)?,
            describe(&coords, entry - 1)?,
            if format == Format::Coo { "`new`" } else { "`from_unsorted`" }
        ),
        None => Ok(()),
    }
}

/// Each row of an index matrix, on the host.
pub(super) fn rows_of(indices: &Dense) -> Result<Vec<Dense>> {
    let host = on_host(indices)?;
    (0..host.shape()[0]).map(|axis| host.select(axis, 0)).collect()
}

/// That contiguous `i32` or `i64` coordinates on the host are inside the shape.
pub(super) fn check_range(coords: &[Dense], shape: &[usize]) -> Result<()> {
    let outside =
        first_where(coords.first().map_or(0, |first| first.shape()[0]), |entries, is_bad| {
            for (coordinate, &len) in coords.iter().zip(shape) {
                with_index!(coordinate.dtype(), |I| {
                    mark_outside(is_bad, &coordinate.flat().as_slice::<I>()[entries.clone()], len);
                });
            }
        });
    match outside {
        Some(entry) => {
            bail!(
                Format,
                "entry {entry} is at {}, outside shape {}",
                describe(coords, entry)?,
                Tuple(shape)
            )
        }
        None => Ok(()),
    }
}

/// The first entry that does not come after the one before it in row-major order.
pub(super) fn first_unordered(coords: &[Dense], len: usize) -> Option<usize> {
    // Without coordinates, entries take no memory, so there can be too many to look at.
    if coords.is_empty() {
        return (len > 1).then_some(1);
    }
    let before = first_where(len.saturating_sub(1), |entries, is_bad| {
        // Where a coordinate stays the same, the later ones decide.
        is_bad.fill(true);
        for coordinate in coords.iter().rev() {
            with_index!(coordinate.dtype(), |I| {
                let own = &coordinate.flat().as_slice::<I>()[entries.start..];
                mark(is_bad, own, &own[1..], |later, a, b| (a > b) | ((a == b) & later));
            });
        }
    });
    before.map(|entry| entry + 1)
}

/// The first of `len` items that `test` marks. It is given a few at a time, with their marks clear,
/// so that it needs no branch.
fn first_where(len: usize, test: impl Fn(Range<usize>, &mut [bool]) + Sync) -> Option<usize> {
    const AT_ONCE: usize = 2048;
    let found = parallel::map(parallel::ranges(len, 2 * parallel::TASK_COST), |task| {
        task.clone().step_by(AT_ONCE).find_map(|first| {
            let (items, mut marks) = (first..task.end.min(first + AT_ONCE), [false; AT_ONCE]);
            test(items.clone(), &mut marks[..items.len()]);
            let has_any = marks.iter().fold(false, |any, &mark| any | mark);
            has_any.then(|| first + marks.iter().take_while(|&&mark| !mark).count())
        })
    });
    found.into_iter().flatten().next()
}

/// Replaces each mark by a function of it and of its items in `a` and `b`.
fn mark<I: Index>(marks: &mut [bool], a: &[I], b: &[I], test: impl Fn(bool, I, I) -> bool) {
    vectorize(
        #[inline(always)]
        move |_| {
            for ((mark, &a), &b) in marks.iter_mut().zip(a).zip(b) {
                *mark = test(*mark, a, b);
            }
        },
    );
}

fn mark_outside<I: Index>(marks: &mut [bool], positions: &[I], len: usize) {
    mark(marks, positions, positions, move |mark, at, _| mark | (at.position() >= len));
}

fn describe(coords: &[Dense], entry: usize) -> Result<String> {
    let position = coords.iter().map(|coordinate| coordinate.get::<i64>([entry]));
    Ok(match &position.collect::<Result<Vec<_>>>()?[..] {
        [row] => format!("row {row}"),
        [row, column] => format!("row {row}, column {column}"),
        position => format!("{position:?}"),
    })
}

/// Integers as a contiguous `i32` or `i64` array, at least as wide as `least`.
pub(super) fn as_indices(name: &str, indices: &Dense, least: DType) -> Result<Dense> {
    let dtype = indices.dtype();
    ensure!(dtype.is_integer(), DType, "{name} must be integers, not {dtype}");
    Ok(indices.packed(dtype.promote(DType::I32).promote(least))?.into_owned())
}

/// The shortest axis that holds these positions.
pub(super) fn extent(positions: &Dense) -> Result<usize> {
    if positions.layout().size() == 0 {
        return Ok(0);
    }
    Ok(usize::try_from(positions.max(..)?.item::<i64>()?).map_or(0, |last| last + 1))
}
