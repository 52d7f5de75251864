//! Keeping a helper off its caller's core.
//!
//! Linux may wake a thread on the waker's core while another is idle. Virtual machines that pack
//! their load do so as a rule, and leave the two there for tens of milliseconds, at half the speed.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::tuning::HELPER_WAIT;

/// The core that this thread runs on.
pub(crate) fn current() -> usize {
    cfg_select! {
        target_os = "linux" => rustix::thread::sched_getcpu(),
        _ => 0,
    }
}

/// Moves this thread to another of its cores, if it is on `core`. It may come back later.
pub(crate) fn leave(core: usize) {
    cfg_select! {
        target_os = "linux" => {
            use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
            if current() == core
                && core < CpuSet::MAX_CPU
                && let Ok(allowed) = sched_getaffinity(None)
            {
                let mut others = allowed;
                others.unset(core);
                // It fails, and changes nothing, if there is no other.
                let _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed));
            }
        }
        _ => _ = core,
    }
}

/// Lets a helper that was woken on this core run long enough to [`leave`] it.
pub(crate) fn make_way() {
    /// If other work takes the core instead, there is no further offer for so long.
    const PAUSE: Duration = Duration::from_secs(1);
    thread_local! {
        static NEXT_OFFER: Cell<Option<Instant>> = const { Cell::new(None) };
    }
    let start = Instant::now();
    if cfg!(target_os = "linux") && NEXT_OFFER.get().is_none_or(|next| start >= next) {
        std::thread::yield_now();
        NEXT_OFFER.set((start.elapsed() > 4 * HELPER_WAIT).then(|| start + PAUSE));
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::thread::sched_getaffinity;

    #[test]
    fn leaving_a_core_keeps_the_set_of_allowed_ones() {
        let allowed = sched_getaffinity(None);
        super::leave(super::current());
        assert_eq!(sched_getaffinity(None), allowed);
    }
}
