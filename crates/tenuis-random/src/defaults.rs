//! The default generator of each device.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use tenuis_core::device::Key;
use tenuis_core::{Device, Result};

use crate::Generator;

#[derive(Default)]
struct Defaults {
    /// What a device's generator starts from, if not from entropy.
    seed: Option<u64>,
    generators: HashMap<Device, Generator>,
}

fn defaults() -> MutexGuard<'static, Defaults> {
    static DEFAULTS: LazyLock<Mutex<Defaults>> = LazyLock::new(Mutex::default);
    DEFAULTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_default<R>(device: &Device, work: impl FnOnce(&mut Generator) -> R) -> Result<R> {
    let Defaults { seed, generators } = &mut *defaults();
    Ok(work(match generators.entry(device.clone()) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry
            .insert(seed.map_or_else(Generator::from_entropy, |seed| Ok(Generator::new(seed)))?),
    }))
}

/// The key of the next draw of a device's default generator.
pub fn default_key(device: &Device) -> Result<Key> {
    with_default(device, Generator::next_key)
}

/// Makes the default generator of every device `Generator::new(seed)`, so that all draw alike.
///
/// Until then each is seeded by the operating system.
pub fn seed(seed: u64) {
    *defaults() = Defaults { seed: Some(seed), generators: HashMap::new() };
}

/// Makes the default generator of one device `Generator::new(seed)`.
pub fn seed_device(seed: u64, device: &Device) {
    set_default_generator(Generator::new(seed), device);
}

/// A copy of a device's default generator, for instance to save with a checkpoint.
///
/// # Errors
/// As [`Generator::from_entropy`], if no seed was set.
pub fn default_generator(device: &Device) -> Result<Generator> {
    with_default(device, |generator| generator.clone())
}

/// Replaces a device's default generator.
pub fn set_default_generator(generator: Generator, device: &Device) {
    defaults().generators.insert(device.clone(), generator);
}
