//! Checks of indices, offsets and values: `check.cuh` and `check.cu`.

use tenuis_core::device::{Domain, Flat, index_error};
use tenuis_core::kernel::Storage;
use tenuis_core::{DType, Result};

use super::arguments::{Array, Pointer};
use crate::checks::Alarm;
use crate::gpu::Gpu;
use crate::memory::{Facts, Memory, Verdict, verdict};
use crate::twin::twins;

twins! {
    struct Indices {
        values: Array,
        len: usize,
        wrap: bool,
        alarm: Alarm,
    }

    struct ResolveIndices {
        indices: Indices,
        positions: Pointer<i64>,
        count: usize,
    }

    struct CheckOffsets {
        offsets: Array,
        count: usize,
        len: usize,
        longest: usize,
        alarm: Alarm,
        out: Pointer<i64>,
    }

    struct CheckValues {
        values: Array,
        count: usize,
        low: f64,
        high: f64,
        alarm: Alarm,
    }
}

impl Indices {
    /// For a kernel that only compares them.
    pub(super) fn unchecked(values: Array) -> Self {
        Self { values, ..Self::default() }
    }
}

pub(super) fn check(gpu: &Gpu, op: &'static str, domain: Domain, values: Flat<'_>) -> Result<()> {
    match verdict(values, domain) {
        Verdict::Inside => Ok(()),
        _ => launch(gpu, op, domain, values, None),
    }
}

pub(super) fn confine(
    gpu: &Gpu,
    op: &'static str,
    domain: Domain,
    values: Flat<'_>,
) -> Result<Option<Storage>> {
    let (of_result, facts) = match domain {
        Domain::Positions { len, .. } => {
            (Domain::Positions { len, wrap: false }, Facts::of_positions(len))
        }
        Domain::Offsets { len, .. } => (domain, Facts::of_offsets(len)),
        Domain::Within(_) => unreachable!("nothing follows real numbers"),
    };
    if verdict(values, of_result) == Verdict::Inside {
        return Ok(None);
    }
    let mut out = Storage::scratch(DType::I64, values.len, values.storage.device())?;
    launch(gpu, op, domain, values, Some((&mut out).into()))?;
    Memory::of(&out).rests_on_checks();
    Memory::of(&out).learn(facts);
    Ok(Some(out))
}

/// Checks the values, and perhaps writes their confined form.
pub(super) fn launch(
    gpu: &Gpu,
    op: &'static str,
    domain: Domain,
    values: Flat<'_>,
    out: Option<Array>,
) -> Result<()> {
    let (count, target) = (values.len, out.unwrap_or_default().pointer());
    match domain {
        Domain::Positions { len, wrap } => following(gpu, op, values, len, wrap, |indices| {
            gpu.launch_over(&ResolveIndices { indices, positions: target, count }, "run", count)
        }),
        Domain::Offsets { len, longest } => gpu.watched(op, domain, values, |alarm| {
            let offsets = values.into();
            let job = CheckOffsets { offsets, count, len, longest, alarm, out: target };
            gpu.launch_over(&job, "check", count)?;
            out.map_or(Ok(()), |_| gpu.launch_over(&job, "confine", count))
        }),
        Domain::Within(interval) => gpu.watched(op, domain, values, |alarm| {
            let (values, low, high) = (values.into(), interval.low, interval.high);
            gpu.launch_over(&CheckValues { values, count, low, high, alarm }, "run", count)
        }),
    }
}

/// Launches a kernel that follows a user's indices into an axis of length `len`.
pub(super) fn following(
    gpu: &Gpu,
    op: &'static str,
    indices: Flat<'_>,
    len: usize,
    wrap: bool,
    launch: impl FnOnce(Indices) -> Result<()>,
) -> Result<()> {
    if len == 0 {
        return Err(index_error(gpu.fetch(indices.into(), 0)?, len));
    }
    gpu.watched(op, Domain::Positions { len, wrap }, indices, |alarm| {
        // An axis of a sparse array may be longer than any index reaches.
        launch(Indices { values: indices.into(), len: len.min(i64::MAX as usize), wrap, alarm })
    })
}
