//! The pool of large host buffers.
//!
//! Fresh memory costs a page fault for each page, which is several times the cost of adding two
//! arrays. So buffers of 64 KiB and more are mapped by tenuis, on huge pages where the system has
//! them, and kept for reuse when they are dropped. Each thread keeps a few smaller ones.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapMut;

use crate::{Result, error, parallel};

const HUGE_PAGE: usize = 2 << 20;

/// Bytes of large host buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Held by arrays now.
    pub live: usize,
    /// The most that arrays held at once since [`reset_peak`].
    pub peak: usize,
    /// Kept by the pool for reuse.
    pub idle: usize,
}

/// How much the large host buffers take.
pub fn usage() -> Usage {
    pool().usage
}

/// Starts measuring [`Usage::peak`] anew.
pub fn reset_peak() {
    let usage = &mut pool().usage;
    usage.peak = usage.live;
}

/// Sets how many idle bytes the pool may keep, and frees the excess. The default is 1 GiB.
pub fn set_pool_limit(bytes: usize) {
    let mut pool = pool();
    pool.limit = bytes;
    pool.shrink_to(bytes);
}

struct Pool {
    /// Oldest first.
    idle: VecDeque<Mapping>,
    limit: usize,
    usage: Usage,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool {
        idle: VecDeque::new(),
        limit: 1 << 30,
        usage: Usage { live: 0, peak: 0, idle: 0 },
    });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    /// A mapping of `capacity` bytes, and whether it is fresh and therefore zero.
    fn lend(&mut self, capacity: usize) -> std::io::Result<(Mapping, bool)> {
        // The newest is the likeliest to be in the cache still.
        let newest = self.idle.iter().rposition(|mapping| mapping.capacity == capacity);
        let lent = if let Some(mapping) = newest.and_then(|at| self.idle.remove(at)) {
            self.usage.idle -= capacity;
            (mapping, false)
        } else {
            let retry = |_| {
                self.shrink_to(0);
                Mapping::new(capacity)
            };
            (Mapping::new(capacity).or_else(retry)?, true)
        };
        self.usage.live += capacity;
        self.usage.peak = self.usage.peak.max(self.usage.live);
        Ok(lent)
    }

    fn take_back(&mut self, mapping: Mapping) {
        self.usage.live -= mapping.capacity;
        if let Some(room) = self.limit.checked_sub(mapping.capacity) {
            self.shrink_to(room);
            self.usage.idle += mapping.capacity;
            self.idle.push_back(mapping);
        }
    }

    fn shrink_to(&mut self, bytes: usize) {
        while self.usage.idle > bytes
            && let Some(oldest) = self.idle.pop_front()
        {
            self.usage.idle -= oldest.capacity;
        }
    }
}

struct Mapping {
    pages: MmapMut,
    start: usize,
    capacity: usize,
}

impl Mapping {
    fn new(capacity: usize) -> std::io::Result<Self> {
        if capacity < HUGE_PAGE {
            return Ok(Self { pages: MmapMut::map_anon(capacity)?, start: 0, capacity });
        }
        // Only aligned ranges get huge pages. The slack is never touched, so it costs nothing.
        let pages = MmapMut::map_anon(capacity.saturating_add(HUGE_PAGE))?;
        let start = pages.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        // A system without huge pages refuses, and is merely slower.
        #[cfg(target_os = "linux")]
        let _ = pages.advise_range(memmap2::Advice::HugePage, start, capacity);
        Ok(Self { pages, start, capacity })
    }
}

/// Bytes lent by the pool until it is dropped.
pub(crate) struct Block {
    mapping: Option<Mapping>,
    len: usize,
}

impl Block {
    /// `len` bytes: zeros if `zeroed`, else whatever their last user left.
    pub(crate) fn new(len: usize, zeroed: bool) -> Result<Self> {
        // Eight sizes to each doubling, so that batches of slightly different sizes share blocks.
        let capacity = len.next_multiple_of(1 << (len.ilog2() - 3));
        let lent = pool().lend(capacity);
        let (mapping, fresh) =
            lent.map_err(|cause| error!(Memory, "cannot allocate {len} bytes: {cause}"))?;
        let mut block = Self { mapping: Some(mapping), len };
        if zeroed && !fresh {
            parallel::for_each(block.chunks_mut(HUGE_PAGE / 2), |part| part.fill(0));
        }
        Ok(block)
    }
}

impl Deref for Block {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.mapping.as_ref().map_or(&[], |mapping| &mapping.pages[mapping.start..][..self.len])
    }
}

impl DerefMut for Block {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.mapping {
            Some(mapping) => &mut mapping.pages[mapping.start..][..self.len],
            None => &mut [],
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(mapping) = self.mapping.take() {
            pool().take_back(mapping);
        }
    }
}
