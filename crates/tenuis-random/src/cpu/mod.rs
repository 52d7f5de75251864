//! The CPU's kernels for random draws.
//!
//! A sampler is a [`Method`](method::Method): straight-line code that makes one attempt at one
//! element. [`blocks`] runs it over whole blocks, where it vectorises, and then over the few
//! elements that were rejected, until none is left.

mod blocks;
mod classes;
mod continuous;
mod count_methods;
mod counts;
mod gamma;
mod integers;
mod method;
mod order;
mod table;
#[cfg(test)]
mod tests;
mod variates;

use tenuis_core::device::{Draw, Sampler};
use tenuis_core::kernel::Storage;
use tenuis_core::{DType, Result, with_type};

use self::blocks::fill;
use self::continuous::{Exponential, TruncatedNormal, Uniform, normal_kernel};
use self::count_methods::counts_kernel;
use self::counts::{Bernoulli, Binomial, Poisson};
use self::gamma::{LogGamma, gamma_kernel};
use self::integers::{Wide, narrow_kernel};
use self::method::Kernel;
pub(crate) use self::order::sorting_order;

/// What `Accelerator::draw` does on a device.
pub(crate) fn draw(draw: &Draw<'_>, out: &mut Storage) -> Result<()> {
    let compute = draw.compute;
    macro_rules! in_floats {
        (|$T:ident| $kernel:expr) => {
            with_type!(compute in [F32, F64], |$T| fill(draw, $kernel, out))
        };
    }
    match draw.sampler {
        Sampler::Uniform => in_floats!(|T| Kernel::of::<Uniform<T>>()),
        Sampler::Normal => in_floats!(|T| normal_kernel::<T>()),
        Sampler::Exponential => in_floats!(|T| Kernel::of::<Exponential<T>>()),
        Sampler::Gamma => in_floats!(|T| gamma_kernel::<T>()),
        Sampler::LogGamma => fill(draw, Kernel::of::<LogGamma>(), out),
        Sampler::TruncatedNormal => fill(draw, Kernel::of::<TruncatedNormal>(), out),
        Sampler::Bernoulli => fill(draw, Kernel::of::<Bernoulli>(), out),
        Sampler::Poisson => fill(draw, counts_kernel::<Poisson, 1>(), out),
        Sampler::Binomial => fill(draw, counts_kernel::<Binomial, 2>(), out),
        Sampler::Integer if compute == DType::I32 => fill(draw, narrow_kernel(), out),
        Sampler::Integer => fill(draw, Kernel::of::<Wide>(), out),
        Sampler::Class { classes, sum_tolerance } => {
            let rows = classes::Rows { classes, sum_tolerance };
            return with_type!(compute in [F32, F64], |T| rows.fill::<T>(draw, out));
        }
    }
    Ok(())
}
