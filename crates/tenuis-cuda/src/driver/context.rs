//! A device's context and its one stream.

#![expect(unsafe_code)]

use std::sync::{Mutex, MutexGuard};

use cust::context::CurrentContext;
use cust::device::{Device, DeviceAttribute};
use cust::error::{CudaError, CudaResult};
use cust::stream::{Stream, StreamFlags};
use cust::sys;
use tenuis_core::Result;

use super::staging::Staging;
use super::{check, failure, lock};
use crate::Usage;

/// All threads put their work on the same stream. So work runs in the order in which it was given,
/// and memory may be reused as soon as the last launch that needs it has been queued.
pub(crate) struct Context {
    device: Device,
    // Before the context, which must outlast it.
    stream: Stream,
    primary: cust::context::Context,
    staging: Mutex<Staging>,
    multiprocessors: usize,
    shared_limit: usize,
    usage: Mutex<Usage>,
}

impl Context {
    pub(crate) fn new(ordinal: usize) -> Result<Self> {
        let open = || {
            let device = Device::get_device(ordinal as u32)?;
            CudaResult::Ok(Self {
                device,
                primary: cust::context::Context::new(device)?,
                stream: Stream::new(StreamFlags::DEFAULT, None)?,
                staging: Mutex::default(),
                multiprocessors: device.get_attribute(DeviceAttribute::MultiprocessorCount)? as _,
                shared_limit: shared_limit(device)?,
                usage: Mutex::default(),
            })
        };
        open().map_err(|cause| failure("open the device", cause))
    }

    pub(crate) fn name(&self) -> Result<String> {
        self.device.name().map_err(|cause| failure("name the device", cause))
    }

    /// The major and minor numbers of the compute capability.
    pub(crate) fn capability(&self) -> Result<(i32, i32)> {
        use DeviceAttribute::{ComputeCapabilityMajor, ComputeCapabilityMinor};
        let get = |attribute| {
            self.device
                .get_attribute(attribute)
                .map_err(|cause| failure("describe the device", cause))
        };
        Ok((get(ComputeCapabilityMajor)?, get(ComputeCapabilityMinor)?))
    }

    pub(crate) fn multiprocessors(&self) -> usize {
        self.multiprocessors
    }

    /// The most bytes of shared memory that a block can ask for.
    pub(crate) fn shared_limit(&self) -> usize {
        self.shared_limit
    }

    pub(crate) fn usage(&self) -> MutexGuard<'_, Usage> {
        lock(&self.usage)
    }

    /// Makes this the calling thread's context, as every call to the driver needs, and returns
    /// the stream.
    pub(crate) fn bind(&self) -> Result<sys::CUstream> {
        CurrentContext::set_current(&self.primary)
            .map_err(|cause| failure("bind a thread", cause))?;
        Ok(self.stream.as_inner())
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        let copies = lock(&self.staging).copies;
        self.drain()?;
        lock(&self.staging).reclaim(copies);
        Ok(())
    }

    pub(super) fn drain(&self) -> Result<()> {
        self.bind()?;
        self.stream.synchronize().map_err(|cause| failure("finish its work", cause))
    }

    /// The bytes have been read when it returns.
    pub(crate) fn upload(&self, bytes: &[u8], address: u64) -> Result<()> {
        self.usage().bytes_to_device += bytes.len();
        lock(&self.staging).upload(self, bytes, address)
    }

    pub(crate) fn download(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.usage().copies_to_host += 1;
        self.usage().bytes_to_host += bytes.len();
        let (to, stream) = (bytes.as_mut_ptr().cast(), self.bind()?);
        // SAFETY: the driver writes `bytes` alone, and we wait for it before the borrow ends.
        let result = unsafe { sys::cuMemcpyDtoHAsync_v2(to, address, bytes.len(), stream) };
        check(result, "copy from the device").and(self.synchronize())
    }

    pub(crate) fn fill(&self, address: u64, byte: u8, len: usize) -> Result<()> {
        // SAFETY: no host memory is involved.
        check(unsafe { sys::cuMemsetD8Async(address, byte, len, self.bind()?) }, "fill memory")
    }
}

/// cust's list of attributes ends before this one.
fn shared_limit(device: Device) -> CudaResult<usize> {
    let attribute = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    let mut bytes = 0;
    // SAFETY: the driver writes one integer.
    match unsafe { sys::cuDeviceGetAttribute(&raw mut bytes, attribute, device.as_raw()) } {
        sys::CUresult::CUDA_SUCCESS => Ok(bytes as usize),
        _ => Err(CudaError::InvalidValue),
    }
}
