//! Copies to the device.
//!
//! The driver's asynchronous copy does not promise to have read ordinary memory when it returns,
//! and its synchronous copy waits for all earlier work. So copies go by way of page-locked memory
//! of our own, which stays unchanged until the device has read it. Each wait frees that again.

#![expect(unsafe_code)]

use std::ptr;

use cust::sys;
use tenuis_core::Result;

use super::{Context, check};

const CAPACITY: usize = 16 << 20;
const ALIGNMENT: usize = 256;

#[derive(Default)]
pub(super) struct Staging {
    /// Allocated at first use, and kept as long as the process.
    memory: Option<&'static mut [u8]>,
    /// Queued copies may still read what comes before this.
    used: usize,
    /// How many have been queued in all.
    pub(super) copies: u64,
}

impl Staging {
    /// To be called after a wait that began once so many copies were queued.
    pub(super) fn reclaim(&mut self, copies: u64) {
        if self.copies == copies {
            self.used = 0;
        }
    }

    pub(super) fn upload(&mut self, context: &Context, bytes: &[u8], address: u64) -> Result<()> {
        let (stream, len) = (context.bind()?, bytes.len());
        if self.used + len > CAPACITY {
            context.usage().waits += 1;
            context.drain()?;
            self.used = 0;
        }
        if len > CAPACITY {
            // SAFETY: this call has read the bytes when it returns. It uses the default stream,
            // which keeps its place among the work of ours.
            let result = unsafe { sys::cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), len) };
            return check(result, "copy to the device");
        }
        let memory = match &mut self.memory {
            Some(memory) => memory,
            none => none.insert(page_locked(CAPACITY)?),
        };
        let staged = &mut memory[self.used..][..len];
        staged.copy_from_slice(bytes);
        self.used += len.next_multiple_of(ALIGNMENT);
        self.copies += 1;
        // SAFETY: these bytes are not written again before the stream has been waited for.
        let result =
            unsafe { sys::cuMemcpyHtoDAsync_v2(address, staged.as_ptr().cast(), len, stream) };
        check(result, "copy to the device")
    }
}

fn page_locked(len: usize) -> Result<&'static mut [u8]> {
    let mut start = ptr::null_mut();
    // SAFETY: the driver writes `start` alone.
    check(unsafe { sys::cuMemAllocHost_v2(&raw mut start, len) }, "allocate host memory")?;
    // SAFETY: the memory is ours alone and is never freed, and zeroing it makes it valid bytes.
    unsafe {
        ptr::write_bytes(start.cast::<u8>(), 0, len);
        Ok(std::slice::from_raw_parts_mut(start.cast(), len))
    }
}
