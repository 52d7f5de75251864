//! The invariants of each format, and errors that name the first entry to break one.

use tenuis_core::backend::{Tuple, element_count};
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
    if let Some(at) = indptr.array_windows().position(|[start, end]| start > end) {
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
    let lanes = indptr.len() - 1;
    let check_lane = |lane: usize| {
        let (start, mut previous) = (indptr[lane].position(), -1_i64);
        for (entry, &index) in (start..).zip(&indices[start..indptr[lane + 1].position()]) {
            ensure!(
                index.position() < places,
                Format,
                "entry {entry}, in {lane_name} {lane}, has {place_name} {index:?}, but there are {places}"
            );
            ensure!(
                previous < index.into() || !is_sorted,
                Format,
                "entry {entry}, in {lane_name} {lane}, has {place_name} {index:?} after {previous}; \
                 use `from_unsorted` to sort them and add up repeats"
            );
            previous = index.into();
        }
        Ok(())
    };
    let tasks = parallel::ranges(lanes, parallel::task_len(1 + indices.len() / lanes.max(1)));
    parallel::map(tasks, |mut lanes| lanes.try_for_each(check_lane)).into_iter().collect()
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
    let outside = coords.iter().zip(shape).filter_map(|(coordinate, &len)| {
        with_index!(coordinate.dtype(), |I| {
            let coordinate = coordinate.flat().as_slice::<I>();
            let last = I::at(len.saturating_sub(1).min(I::MAX as usize));
            first_where(coordinate.len(), |entry| {
                len == 0 || !(0..=last).contains(&coordinate[entry])
            })
        })
    });
    match outside.min() {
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
    let Some(first) = coords.first() else { return (len > 1).then_some(1) };
    with_index!(first.dtype(), |I| {
        let coords: Vec<&[I]> =
            coords.iter().map(|coordinate| coordinate.flat().as_slice()).collect();
        let at = |entry: usize| coords.iter().map(move |coordinate| coordinate[entry]);
        first_where(len.saturating_sub(1), |entry| at(entry).ge(at(entry + 1)))
            .map(|entry| entry + 1)
    })
}

fn first_where(len: usize, is_bad: impl Fn(usize) -> bool + Sync) -> Option<usize> {
    let tasks = parallel::ranges(len, parallel::TASK_COST);
    parallel::map(tasks, |mut entries| entries.find(|&entry| is_bad(entry)))
        .into_iter()
        .flatten()
        .next()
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
