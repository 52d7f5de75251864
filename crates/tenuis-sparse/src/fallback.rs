//! What happens when an operation cannot keep its operand sparse.
//!
//! `exp` or `+ 1` leave no zeros, so the operand is made dense first. By default that logs one
//! warning for each operation and format, and is refused above 1 GiB. Both settings hold for the
//! whole process. What you ask for yourself, as with `to_dense` or `to_vec`, is never limited.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tenuis_core::backend::current_call;
use tenuis_core::{Result, ensure};

use crate::format::{Format, Signature};

/// Whether an operation may make a sparse operand dense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// It may, and says so once through the `log` crate.
    Warn,
    /// It may.
    Allow,
    /// It fails with [`Format`](crate::ErrorKind::Format).
    Refuse,
}

/// Sets the policy, and returns the one before.
pub fn set_policy(policy: Policy) -> Policy {
    std::mem::replace(&mut settings().policy, policy)
}

/// Sets the size above which a dense copy fails with [`Memory`](crate::ErrorKind::Memory) under
/// any policy, and returns the limit before.
pub fn set_byte_limit(bytes: usize) -> usize {
    std::mem::replace(&mut settings().byte_limit, bytes)
}

struct Settings {
    policy: Policy,
    byte_limit: usize,
    warned: Vec<(&'static str, Format)>,
}

fn settings() -> MutexGuard<'static, Settings> {
    static SETTINGS: Mutex<Settings> =
        Mutex::new(Settings { policy: Policy::Warn, byte_limit: 1 << 30, warned: Vec::new() });
    SETTINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Applies the policy to an array that is about to be made dense unasked. It does not concern one
/// with no more elements than the `held` that the operation's operands keep in memory anyway.
pub(crate) fn permit(x: &Signature, held: usize) -> Result<()> {
    let (format, shape) = (x.structure.format, &x.ty.shape);
    let elements: f64 = shape.iter().map(|&len| len as f64).product();
    if !x.is_sparse() || elements <= held.max(1) as f64 {
        return Ok(());
    }
    let (op, bytes) =
        (current_call().unwrap_or("an operation"), elements * x.ty.dtype.size() as f64);
    let cost = format_args!("{op} makes a {format} array of shape {shape} dense ({bytes} bytes)");
    let mut settings = settings();
    ensure!(
        settings.policy != Policy::Refuse,
        Format,
        "{cost}, which the fallback policy refuses; call `to_dense` first, or work on `values`"
    );
    ensure!(
        bytes <= settings.byte_limit as f64,
        Memory,
        "{cost}, above the limit of {}; call `to_dense` first, or work on `values`",
        settings.byte_limit
    );
    if settings.policy == Policy::Warn && !settings.warned.contains(&(op, format)) {
        settings.warned.push((op, format));
        drop(settings);
        log::warn!("{cost}; call `to_dense` first if you mean that");
    }
    Ok(())
}
