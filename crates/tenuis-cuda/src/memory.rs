//! An array's memory, with what the host knows of its elements.
//!
//! Indices mostly come from the host, or have been checked before. Knowing that spares a check on
//! the device, and a copy on the host spares a wait.

use std::any::Any;
use std::sync::{Arc, Mutex};

use bytemuck::cast_slice;
use tenuis_core::device::{DeviceBuffer, Domain, Flat, View};
use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::{Index, Storage};
use tenuis_core::{DType, Device, Result, with_index};

use crate::checks::Stamp;
use crate::driver::{Buffer, lock};
use crate::gpu::{Gpu, Temporary};

/// Up to so many indices stay on the host too when they are uploaded.
const MOST_KEPT_INDICES: usize = 1 << 20;

/// More floats than this are hardly a loss's targets or weights, and the host does not read them.
const MOST_READ_FLOATS: usize = 1 << 16;

/// `f32` holds every integer up to here.
const EXACT_IN_FLOATS: i64 = 1 << f32::MANTISSA_DIGITS;

pub(crate) struct Memory {
    buffer: Buffer,
    /// When it was last written, and what is known since.
    notes: Mutex<(Stamp, Facts)>,
}

impl DeviceBuffer for Memory {}

/// What holds for all elements of some storage.
#[derive(Clone, Default)]
pub(crate) struct Facts {
    bounds: Option<Bounds>,
    /// They are offsets that rise from 0 to this.
    offsets_to: Option<usize>,
    on_host: Option<Arc<Storage>>,
    partition: Option<Partition>,
}

/// Where the tiles of a sparse product start.
#[derive(Clone)]
struct Partition {
    /// The first of the matrix's offsets, their number, and the number of its entries.
    of: [usize; 3],
    starts: Arc<Temporary>,
}

/// Whole numbers between which all elements lie.
#[derive(Clone, Copy)]
struct Bounds {
    least: i64,
    most: i64,
    /// Whether no closer ones would do.
    are_tight: bool,
}

/// Whether elements are in a domain, as far as the host can tell.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Inside,
    Outside,
    Unknown,
}

impl Memory {
    pub(crate) fn new(gpu: &Gpu, bytes: usize) -> Result<Self> {
        let notes = Mutex::new((Stamp::now(gpu.ordinal), Facts::default()));
        Ok(Self { buffer: gpu.allocator.allocate(bytes)?, notes })
    }

    pub(crate) fn of(storage: &Storage) -> &Self {
        let memory = storage.device_buffer().and_then(|any| (any as &dyn Any).downcast_ref());
        memory.expect("operations check the devices of their operands")
    }

    /// Its address, for work that the calling thread is about to queue.
    pub(crate) fn address(&self) -> u64 {
        self.will_read();
        self.buffer.address()
    }

    pub(crate) fn will_read(&self) {
        lock(&self.notes).0.follow();
    }

    /// To be called before each write.
    pub(crate) fn will_change(&self) {
        let (stamp, facts) = &mut *lock(&self.notes);
        stamp.renew();
        *facts = Facts::default();
    }

    /// To be called after a write by a kernel that makes a check of its own.
    pub(crate) fn rests_on_checks(&self) {
        lock(&self.notes).0.renew();
    }

    /// Whether it was written after all checks that the calling thread's work rests on.
    pub(crate) fn is_newer_than_checks(&self) -> bool {
        lock(&self.notes).0.is_current()
    }

    pub(crate) fn facts(&self) -> Facts {
        lock(&self.notes).1.clone()
    }

    pub(crate) fn learn(&self, facts: Facts) {
        lock(&self.notes).1 = facts;
    }
}

impl Facts {
    /// Of elements that the host is uploading.
    pub(crate) fn of_upload(bytes: &[u8], dtype: DType) -> Result<Self> {
        let len = bytes.len() / dtype.size();
        let bounds = match dtype {
            DType::U8 => Some(Bounds::of_integers::<u8>(cast_slice(bytes))),
            DType::I8 => Some(Bounds::of_integers::<i8>(cast_slice(bytes))),
            DType::I16 => Some(Bounds::of_integers::<i16>(cast_slice(bytes))),
            DType::I32 => Some(Bounds::of_integers::<i32>(cast_slice(bytes))),
            DType::I64 => Some(Bounds::of_integers::<i64>(cast_slice(bytes))),
            _ if len > MOST_READ_FLOATS => None,
            DType::F32 => Some(Bounds::of_floats::<f32>(cast_slice(bytes))),
            DType::F64 => Some(Bounds::of_floats::<f64>(cast_slice(bytes))),
            _ => None,
        };
        let mut on_host = None;
        if matches!(dtype, DType::I32 | DType::I64) && len <= MOST_KEPT_INDICES {
            let mut copy = Storage::scratch(dtype, len, &Device::cpu())?;
            copy.as_mut_slice().copy_from_slice(bytes);
            on_host = Some(Arc::new(copy));
        }
        Ok(Self { bounds, on_host, ..Self::default() })
    }

    /// Of positions below `len`, which is not 0.
    pub(crate) fn of_positions(len: usize) -> Self {
        let most = i64::try_from(len - 1).unwrap_or(i64::MAX);
        Self { bounds: Some(Bounds { least: 0, most, are_tight: false }), ..Self::default() }
    }

    pub(crate) fn of_offsets(len: usize) -> Self {
        Self { offsets_to: Some(len), ..Self::of_positions(len.saturating_add(1)) }
    }

    /// Of what is gathered from this storage, with zeros for indices that are out of range.
    pub(crate) fn of_gather(source: &Storage) -> Self {
        let bounds = Bounds::of(source).map(|Bounds { least, most, .. }| Bounds {
            least: least.min(0),
            most: most.max(0),
            are_tight: false,
        });
        Self { bounds, ..Self::default() }
    }

    /// Of a copy of this view in some dtype.
    pub(crate) fn of_cast(source: View<'_>, dtype: DType) -> Self {
        let limit = match dtype {
            DType::I64 => i64::MAX,
            DType::I32 => i32::MAX.into(),
            DType::F32 | DType::F64 => EXACT_IN_FLOATS,
            _ => return Self::default(),
        };
        let is_whole =
            source.layout.size() == source.storage.len() && !source.layout.is_broadcast();
        let bounds = Bounds::of(source.storage).filter(|it| -limit <= it.least && it.most <= limit);
        let bounds = bounds.map(|it| Bounds { are_tight: it.are_tight && is_whole, ..it });
        Self { bounds, ..Self::default() }
    }

    pub(crate) fn with_copy(self, on_host: Storage) -> Self {
        Self { on_host: Some(Arc::new(on_host)), ..self }
    }
}

impl Bounds {
    fn of(storage: &Storage) -> Option<Self> {
        match storage.dtype() {
            DType::Bool => Some(Self { least: 0, most: 1, are_tight: false }),
            _ => Memory::of(storage).facts().bounds,
        }
    }

    fn of_integers<I: Copy + Into<i64>>(values: &[I]) -> Self {
        let widen = |(least, most): (i64, i64), &x: &I| (least.min(x.into()), most.max(x.into()));
        let (least, most) = vectorize(
            #[inline(always)]
            |_| values.iter().fold((i64::MAX, i64::MIN), widen),
        );
        Self { least, most, are_tight: true }
    }

    /// One that is NaN or very large leaves them wide open.
    fn of_floats<T: Copy + Into<f64>>(values: &[T]) -> Self {
        let ordinary = |x: f64| (x.abs() <= EXACT_IN_FLOATS as f64).then_some(x);
        let hull = values.iter().try_fold((0.0_f64, 0.0_f64), |(least, most), &x| {
            ordinary(x.into()).map(|x| (least.min(x), most.max(x)))
        });
        let (least, most) = hull.unwrap_or((f64::MIN, f64::MAX));
        Self { least: least.floor() as i64, most: most.ceil() as i64, are_tight: true }
    }

    fn are_within(self, low: i128, high: i128) -> bool {
        low <= self.least.into() && i128::from(self.most) <= high
    }
}

/// What `read` makes of the host's copy of these elements, if it has one.
pub(crate) fn read_on_host<T>(flat: Flat<'_>, read: impl FnOnce(Flat<'_>) -> T) -> Option<T> {
    let copy = Memory::of(flat.storage).facts().on_host?;
    Some(read(Flat { storage: &copy, ..flat }))
}

/// The partition of a matrix with these offsets, which keep it until they change.
pub(crate) fn kept_partition(
    offsets: Flat<'_>,
    entries: usize,
    make: impl FnOnce() -> Result<Temporary>,
) -> Result<Arc<Temporary>> {
    let (memory, of) = (Memory::of(offsets.storage), [offsets.start, offsets.len, entries]);
    if let Some(kept) = memory.facts().partition.filter(|kept| kept.of == of) {
        return Ok(kept.starts);
    }
    let starts = Arc::new(make()?);
    lock(&memory.notes).1.partition = Some(Partition { of, starts: Arc::clone(&starts) });
    Ok(starts)
}

pub(crate) fn verdict(values: Flat<'_>, domain: Domain) -> Verdict {
    let is_whole = values.len == values.storage.len();
    let in_range = |low: i128, high: i128| match Bounds::of(values.storage) {
        Some(bounds) if bounds.are_within(low, high) => Some(true),
        Some(bounds) if bounds.are_tight && is_whole => Some(false),
        _ => read_on_host(values, |copy| {
            with_index!(copy.dtype(), |I| Bounds::of_integers::<I>(copy.as_slice()))
                .are_within(low, high)
        }),
    };
    let is_inside = match domain {
        Domain::Positions { len, wrap } => {
            in_range(if wrap { -(len as i128) } else { 0 }, len as i128 - 1)
        }
        Domain::Within(interval) => in_range(interval.low.ceil() as _, interval.high.floor() as _),
        Domain::Offsets { len: 1.., .. } if values.len == 1 => Some(false),
        Domain::Offsets { len, longest } => match Memory::of(values.storage).facts().offsets_to {
            Some(known) if is_whole && known == len && longest >= len => Some(true),
            _ => read_on_host(values, |copy| {
                with_index!(copy.dtype(), |I| are_offsets::<I>(copy.as_slice(), len, longest))
            }),
        },
    };
    is_inside.map_or(Verdict::Unknown, |yes| if yes { Verdict::Inside } else { Verdict::Outside })
}

fn are_offsets<I: Index>(offsets: &[I], len: usize, longest: usize) -> bool {
    let fits = |[start, end]: &[I; 2]| start <= end && end.position() - start.position() <= longest;
    [offsets[0], offsets[offsets.len() - 1]].map(I::position) == [0, len]
        && offsets.array_windows().all(fits)
}
