//! Fork-join on rayon's threads, in which the caller works too.
//!
//! The caller starts at once, and helpers join in as they wake. Waking a thread takes longer than
//! many whole operations, so the caller never waits for that. For the same reason a helper polls
//! for a while before it returns to rayon: the next operation usually follows soon.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, PoisonError, RwLock, TryLockError};
use std::time::Instant;

use crate::cores;
use crate::tuning::{HELPER_WAIT, JOIN_SPINS};

type Work<'a> = &'a (dyn Fn() + Sync);

/// What one calling thread shares with its helpers.
#[derive(Default)]
struct Team {
    /// Helpers run it under a read lock, until the caller withdraws it.
    work: RwLock<Option<Work<'static>>>,
    /// How many more helpers may join the work.
    wanted: AtomicUsize,
    /// How many helpers are waking, working or polling.
    present: AtomicUsize,
    /// Where the caller last ran.
    core: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

thread_local! {
    /// It is taken out while in use, so a nested call gets a team of its own.
    static IDLE_TEAM: Cell<Option<Arc<Team>>> = const { Cell::new(None) };
}

/// Runs `work` on this thread and on up to `helpers` others.
pub(crate) fn fork_join(helpers: usize, work: Work<'_>) {
    let helpers = helpers.min(rayon::current_num_threads() - 1);
    if helpers == 0 {
        return work();
    }
    let team = IDLE_TEAM.try_with(Cell::take).ok().flatten().unwrap_or_default();
    #[expect(unsafe_code)]
    // SAFETY: the reference is only used under the team's read lock, and is removed under the
    // write lock before this function returns. `catch_unwind` keeps a panic from skipping that.
    team.set_work(Some(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) }));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        team.core.store(cores::current(), Relaxed);
        team.wanted.store(helpers, SeqCst);
        let present = team.present.load(SeqCst);
        for _ in present..helpers {
            let team = Arc::clone(&team);
            team.present.fetch_add(1, SeqCst);
            rayon::spawn(move || team.help());
        }
        if present < helpers {
            cores::make_way();
        }
        work();
    }));
    team.wanted.store(0, SeqCst);
    team.set_work(None);
    let helper_panic = team.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    let _ = IDLE_TEAM.try_with(|idle| idle.set(Some(team)));
    if let Some(panic) = outcome.err().or(helper_panic) {
        resume_unwind(panic);
    }
}

impl Team {
    /// Replaces the work, once no helper is running it.
    fn set_work(&self, new: Option<Work<'static>>) {
        for _ in 0..JOIN_SPINS {
            match self.work.try_write() {
                Ok(mut work) => return *work = new,
                Err(TryLockError::WouldBlock) => std::hint::spin_loop(),
                Err(TryLockError::Poisoned(_)) => break,
            }
        }
        *self.work.write().unwrap_or_else(PoisonError::into_inner) = new;
    }

    fn help(&self) {
        let mut idle_since = Instant::now();
        loop {
            if self.wanted.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok() {
                cores::leave(self.core.load(Relaxed));
                self.join_in();
                idle_since = Instant::now();
            } else if idle_since.elapsed() < HELPER_WAIT {
                std::thread::yield_now();
            } else {
                // The caller may just have counted this helper as present, and so woken no other.
                self.present.fetch_sub(1, SeqCst);
                if self.wanted.load(SeqCst) == 0 {
                    return;
                }
                self.present.fetch_add(1, SeqCst);
            }
        }
    }

    fn join_in(&self) {
        let Ok(work) = self.work.try_read() else { return };
        if let Some(Err(panic)) = work.map(|work| catch_unwind(AssertUnwindSafe(work))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }
}
