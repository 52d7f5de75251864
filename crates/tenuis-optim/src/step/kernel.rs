//! A rule's fused form, and its launch on either kind of device.

use smallvec::SmallVec;
use tenuis_autograd::prelude::*;
use tenuis_core::device::{Accelerator, UpdateKernel};

use super::cpu::{self, Sweeps};
use super::{StepGradient, Update, row_len};

/// A step in one pass over the rows that it changes.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    numbers: UpdateKernel,
    sweeps: Sweeps,
    states: usize,
}

impl Kernel {
    /// An accelerator knows the kernel by its name, and the CPU runs one of `sweeps`. Both are
    /// given the rate and the settings, of which there are at most four.
    pub(crate) fn new(name: &'static str, lr: f64, settings: &[f64], sweeps: Sweeps) -> Self {
        let mut numbers = UpdateKernel { lr, ..UpdateKernel::named(name) };
        numbers.settings[..settings.len()].copy_from_slice(settings);
        Self { numbers, sweeps, states: 0 }
    }

    /// The kernel of a step, if its rule has one on this device.
    pub(super) fn of(update: &Update, device: &Device) -> Option<Self> {
        let Update { ref rule, lr, count, scale, l2, clip, decay, .. } = *update;
        let Self { numbers, sweeps, .. } = rule.kernel(lr, count as f64)?;
        let numbers = UpdateKernel { scale, l2, clip, decay, ..numbers };
        let is_known = accelerator_of(device).is_none_or(|it| it.has_update(numbers.name));
        is_known.then(|| Self { numbers, sweeps, states: rule.states().len() })
    }

    pub(super) fn run(mut self, gradient: &StepGradient, targets: &mut [&mut Dense]) -> Result<()> {
        let targets = targets.iter_mut().map(|target| target.storage_mut());
        let mut targets = targets.collect::<Result<SmallVec<[_; 4]>>>()?;
        let (weight, others) = targets.split_first_mut().expect("there is a weight");
        let (states, master) = others.split_at_mut(self.states);
        let master = master.first_mut().map(|master| &mut **master);
        if let Some(accelerator) = accelerator_of(gradient.values.device()) {
            return accelerator.update(self.numbers, gradient.for_kernel(), weight, states, master);
        }
        if let Some(factor) = gradient.read_factor()? {
            self.numbers.scale *= factor;
            cpu::update(&self.numbers, self.sweeps, gradient.for_kernel(), weight, states, master);
        }
        Ok(())
    }
}

/// Writes contiguous values over some rows of an array that owns its memory.
pub(super) fn put_rows(target: &mut Dense, rows: &Dense, values: Dense) -> Result<()> {
    let row_bytes = row_len(target) * target.dtype().size();
    let new = StepGradient { values, rows: Some(rows.clone()), is_lazy: true, factor: None };
    let (new, accelerator) = (new.for_kernel(), accelerator_of(target.device()));
    let target = target.storage_mut()?;
    if let Some(accelerator) = accelerator {
        return accelerator.update(UpdateKernel::named("assign"), new, target, &mut [], None);
    }
    let (positions, target) = (rows.flat(), target.as_mut_slice::<u8>());
    for (at, row) in new.values.as_slice::<u8>().chunks_exact(row_bytes).enumerate() {
        target[cpu::position(positions, at) * row_bytes..][..row_bytes].copy_from_slice(row);
    }
    Ok(())
}

#[expect(unsafe_code)]
fn accelerator_of(device: &Device) -> Option<&'static dyn Accelerator> {
    // SAFETY: a step has checked that its gradient and states fit the weight, and the rows of a
    // row-sparse gradient were validated when it was made.
    unsafe { device.accelerator() }
}
