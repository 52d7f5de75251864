//! Writing results that are too large to stay in the cache.
//!
//! An ordinary store first reads the cache line that it overwrites, which is a third of the memory
//! traffic of `x + 1`. A non-temporal store does not, but the result is then in no cache.

use std::ops::Range;

use crate::workspace::Workspace;

/// Results of this many bytes are written past the caches.
const LARGE: usize = 12 << 20;

/// The longest part that is streamed, since it passes through the first-level cache.
const LONGEST_PART: usize = 16 << 10;

/// One task's stretch of a result, which is written once and in parts.
#[derive(Debug)]
pub struct Sink<'a> {
    bytes: &'a mut [u8],
    /// Where a part is made before it is streamed.
    stage: Option<Workspace>,
    /// Whether non-temporal stores may still be under way.
    pending: bool,
}

impl<'a> Sink<'a> {
    /// The bytes of a part that streams best: its loads still overlap the stores of the last.
    pub const PART: usize = 4 << 10;

    /// A sink for `bytes`, which belong to a result of `result_bytes` in all.
    pub fn new(bytes: &'a mut [u8], result_bytes: usize) -> Self {
        let streams = result_bytes >= LARGE && non_temporal::pays();
        Self { bytes, stage: streams.then(Workspace::default), pending: false }
    }

    /// Whether parts go past the caches.
    #[inline]
    pub fn streams(&self) -> bool {
        self.stage.is_some()
    }

    /// Lets `make` write all of a part, whose old contents it sees only if nothing streams.
    #[inline]
    pub fn write(&mut self, part: Range<usize>, make: impl FnOnce(&mut [u8])) {
        let stage = self.stage.as_mut().filter(|_| part.len() <= LONGEST_PART);
        let Some(stage) = stage else { return make(&mut self.bytes[part]) };
        let made = stage.first(part.len());
        make(made);
        self.pending = true;
        non_temporal::copy(made, &mut self.bytes[part]);
    }

    /// Fills the whole stretch from `source`, which is as long.
    pub fn copy_from(mut self, source: &[u8]) {
        assert_eq!(source.len(), self.bytes.len(), "a copy is as long as its source");
        if !self.streams() {
            return self.bytes.copy_from_slice(source);
        }
        self.pending = true;
        non_temporal::copy(source, self.bytes);
    }

    /// The whole stretch, with all that has been written.
    #[inline]
    pub fn bytes(&mut self) -> &mut [u8] {
        if std::mem::take(&mut self.pending) {
            non_temporal::fence();
        }
        self.bytes
    }
}

impl Drop for Sink<'_> {
    fn drop(&mut self) {
        self.bytes();
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
mod non_temporal {
    use std::arch::x86_64::{_mm_sfence, _mm256_stream_si256, _mm512_stream_si512};

    use bytemuck::{Pod, pod_align_to_mut, pod_read_unaligned};

    use crate::simd::{Level, level};

    pub(super) fn pays() -> bool {
        match level() {
            Level::Portable => false,
            Level::Avx2(_) => true,
            // Skylake and Cascade Lake servers, which lack VBMI, stream slower than they store.
            Level::Avx512(_) => is_x86_feature_detected!("avx512vbmi"),
        }
    }

    /// The target may be read only after a [`fence`].
    pub(super) fn copy(source: &[u8], target: &mut [u8]) {
        match level() {
            Level::Portable => target.copy_from_slice(source),
            Level::Avx2(simd) => simd.vectorize(
                #[inline(always)]
                // SAFETY: the level has the instruction, a reference is aligned, and `Sink` fences
                // before it gives up its borrow.
                || copy_by(source, target, |to, value| unsafe { _mm256_stream_si256(to, value) }),
            ),
            Level::Avx512(simd) => simd.vectorize(
                #[inline(always)]
                // SAFETY: as above.
                || copy_by(source, target, |to, value| unsafe { _mm512_stream_si512(to, value) }),
            ),
        }
    }

    #[inline(always)]
    fn copy_by<V: Pod>(source: &[u8], target: &mut [u8], store: impl Fn(&mut V, V)) {
        let (head, vectors, tail) = pod_align_to_mut::<u8, V>(target);
        head.copy_from_slice(&source[..head.len()]);
        for (to, value) in vectors.iter_mut().zip(source[head.len()..].chunks_exact(size_of::<V>()))
        {
            store(to, pod_read_unaligned(value));
        }
        tail.copy_from_slice(&source[source.len() - tail.len()..]);
    }

    pub(super) fn fence() {
        // SAFETY: every x86-64 processor has SSE.
        unsafe { _mm_sfence() }
    }
}

/// Arm's cores notice by themselves when whole lines are overwritten.
#[cfg(not(target_arch = "x86_64"))]
mod non_temporal {
    pub(super) fn pays() -> bool {
        false
    }

    pub(super) fn copy(source: &[u8], target: &mut [u8]) {
        target.copy_from_slice(source);
    }

    pub(super) fn fence() {}
}
