//! Checks that kernels make, and that a later wait reports.
//!
//! A kernel that meets a value outside its domain raises a flag and goes on with a harmless one.
//! Each thread has its own flags, so one thread's mistake fails no other's work, unless that uses
//! its arrays. Each array that was written after a check passes its failure on once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use tenuis_core::backend::current_call;
use tenuis_core::device::{Domain, Flat};
use tenuis_core::{DType, Error, Result};

use crate::driver::lock;
use crate::gpu::{Gpu, Temporary};
use crate::kernels::Pointer;
use crate::memory::{Verdict, verdict};
use crate::twin::twins;

twins! {
    struct Alarm {
        any: Pointer<u64>,
        witness: Pointer<u64>,
    }
}

/// A thread waits once it has so many different checks open. Checks that are alike share a flag.
const MOST_OPEN: usize = 255;

/// A flag is the complement of a witness, which is never 0.
const LOWERED: u64 = !0;

#[derive(Clone, Copy, PartialEq)]
struct Check {
    call: &'static str,
    domain: Domain,
}

#[derive(Clone, Copy)]
struct Failure {
    check: Check,
    witness: u64,
}

impl From<Failure> for Error {
    fn from(Failure { check: Check { call, domain }, witness }: Failure) -> Self {
        domain.error(witness).context(format_args!(
            "an earlier call of `{call}` failed on the GPU, which has skipped all optimizer steps \
             since"
        ))
    }
}

/// What one thread gives one GPU from one wait to the next.
struct Round {
    ordinal: usize,
    thread: ThreadId,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    checks: Vec<Check>,
    /// One for all the checks, and then one for each.
    flags: Option<Temporary>,
    /// How many kernels have been given a flag.
    launches: usize,
    /// The rounds of other threads whose arrays this one has used while their checks were open.
    sources: Vec<Arc<Round>>,
    /// What some thread's wait has reported of its flags, or of its sources.
    failure: Option<Failure>,
    /// Whether it has had sources, and so has results that rest on no check of its own.
    has_inherited: bool,
}

/// When an array was last written.
pub(crate) struct Stamp {
    round: Arc<Round>,
    /// The round's `launches` by then.
    launches: usize,
    /// The last thread that has taken the round's checks over.
    follower: Option<ThreadId>,
    /// Whether it has passed on a failure that was known.
    is_spent: bool,
}

thread_local! {
    /// By the number of the GPU.
    static CURRENT: RefCell<BTreeMap<usize, Arc<Round>>> = RefCell::default();
}

impl Stamp {
    pub(crate) fn now(ordinal: usize) -> Self {
        let round = Round::current(ordinal);
        let launches = lock(&round.state).launches;
        Self { round, launches, follower: None, is_spent: false }
    }

    /// Notes that the calling thread writes the array, of which some may stay as it is.
    pub(crate) fn renew(&mut self) {
        self.follow();
        *self = Self::now(self.round.ordinal);
    }

    /// Notes that the calling thread uses the array, so that its next wait answers for that too.
    pub(crate) fn follow(&mut self) {
        let own = Round::current(self.round.ordinal);
        if self.is_spent || [Some(self.round.thread), self.follower].contains(&Some(own.thread)) {
            return;
        }
        self.follower = Some(own.thread);
        let found = {
            let state = lock(&self.round.state);
            self.is_spent = state.failure.is_some();
            let has_news = state.flags.is_some() || state.failure.is_some();
            let is_affected = has_news && (self.launches > 0 || state.has_inherited);
            Vec::from_iter(state.sources.iter().chain(is_affected.then_some(&self.round)).cloned())
        };
        let State { sources, has_inherited, .. } = &mut *lock(&own.state);
        for source in found.into_iter().filter(|source| source.thread != own.thread) {
            if !sources.iter().any(|known| Arc::ptr_eq(known, &source)) {
                sources.push(source);
                *has_inherited = true;
            }
        }
    }

    /// Whether the calling thread has made or taken over no check since.
    pub(crate) fn is_current(&self) -> bool {
        let own = Round::current(self.round.ordinal);
        let state = lock(&own.state);
        Arc::ptr_eq(&own, &self.round) && self.launches == state.launches && !state.has_inherited
    }
}

impl Round {
    /// The calling thread's.
    fn current(ordinal: usize) -> Arc<Self> {
        let new =
            || Arc::new(Self { ordinal, thread: thread::current().id(), state: Mutex::default() });
        CURRENT.with_borrow_mut(|rounds| Arc::clone(rounds.entry(ordinal).or_insert_with(new)))
    }

    /// The rounds with open checks that its results rest on, itself last.
    fn open(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let state = lock(&self.state);
        state.sources.iter().chain(state.flags.as_ref().map(|_| self)).cloned().collect()
    }

    fn alarm(&self, gpu: &Gpu, check: Check) -> Result<Alarm> {
        let State { checks, flags, launches, .. } = &mut *lock(&self.state);
        *launches += 1;
        let flags = match flags {
            Some(flags) => flags.array(),
            None => {
                let new = gpu.temporary(DType::I64, 1 + MOST_OPEN)?;
                gpu.context.fill(
                    new.array().address(),
                    u8::MAX,
                    size_of::<[u64; 1 + MOST_OPEN]>(),
                )?;
                flags.insert(new).array()
            }
        };
        let number = checks.iter().position(|&known| known == check).unwrap_or_else(|| {
            checks.push(check);
            checks.len() - 1
        });
        Ok(Alarm { any: flags.pointer(), witness: flags.skip(1 + number).pointer() })
    }

    /// The first of its own checks that has failed.
    fn failure(&self, gpu: &Gpu) -> Result<Option<Failure>> {
        let state = lock(&self.state);
        let (Some(flags), None) = (&state.flags, state.failure) else { return Ok(state.failure) };
        let mut words = vec![LOWERED; state.checks.len()];
        gpu.context
            .download(flags.array().skip(1).address(), bytemuck::cast_slice_mut(&mut words))?;
        let raised = state.checks.iter().zip(words).find(|&(_, word)| word != LOWERED);
        Ok(raised.map(|(&check, word)| Failure { check, witness: !word }))
    }
}

impl Gpu {
    /// Launches a kernel that sounds an alarm for `values` outside the domain of `op`. It is given
    /// none if the host knows that there are none, and is waited for if the host knows otherwise.
    pub(crate) fn watched(
        &self,
        op: &'static str,
        domain: Domain,
        values: Flat<'_>,
        launch: impl FnOnce(Alarm) -> Result<()>,
    ) -> Result<()> {
        self.heed_other_threads()?;
        let verdict = verdict(values, domain);
        if verdict == Verdict::Inside {
            return launch(Alarm::default());
        }
        let round = Round::current(self.ordinal);
        let check = Check { call: current_call().unwrap_or(op), domain };
        let launched = launch(round.alarm(self, check)?);
        if verdict == Verdict::Unknown && lock(&round.state).checks.len() < MOST_OPEN {
            return launched;
        }
        self.context.usage().waits += 1;
        match self.end_round(false)? {
            Some(failure) if verdict == Verdict::Outside && failure.check == check => {
                Err(domain.error(failure.witness))
            }
            Some(failure) => Err(failure.into()),
            None => launched,
        }
    }

    /// Gives the error of the calling thread's own check, if another thread has had it. A thread that
    /// makes batches may never wait, and its later ones would all bear that error.
    pub(crate) fn heed_other_threads(&self) -> Result<()> {
        if lock(&Round::current(self.ordinal).state).failure.is_none() {
            return Ok(());
        }
        self.end_round(false)?.map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// For a kernel that writes parameters: a flag, perhaps null, that forbids it if it is raised.
    pub(crate) fn veto(&self) -> Result<Pointer<u64>> {
        // A kernel reads one flag, so those of other threads take a wait.
        if !lock(&Round::current(self.ordinal).state).sources.is_empty() {
            self.wait_for_checks(false)?;
        }
        let round = Round::current(self.ordinal);
        let state = lock(&round.state);
        Ok(state.flags.as_ref().map(Temporary::pointer).unwrap_or_default())
    }

    /// See [`Accelerator::close_checks`](tenuis_core::device::Accelerator::close_checks).
    pub(crate) fn wait_for_checks(&self, keeps: bool) -> Result<()> {
        if Round::current(self.ordinal).open().is_empty() {
            return Ok(());
        }
        self.context.usage().waits += 1;
        self.end_round(keeps)?.map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// To be called after each wait, before anything is made of what it brought.
    pub(crate) fn after_wait(&self) -> Result<()> {
        self.context.usage().waits += 1;
        self.end_round(false)?.map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// Reads the flags that the calling thread's work rests on. Its round goes on only if one is
    /// raised and it `keeps` that.
    fn end_round(&self, keeps: bool) -> Result<Option<Failure>> {
        let round = Round::current(self.ordinal);
        let mut failure = None;
        for open in round.open() {
            let found = open.failure(self)?;
            if found.is_some() && !keeps {
                lock(&open.state).failure = found;
            }
            failure = failure.or(found);
        }
        if failure.is_none() || !keeps {
            let mut state = lock(&round.state);
            *state = State { failure, has_inherited: state.has_inherited, ..State::default() };
            CURRENT.with_borrow_mut(|rounds| rounds.remove(&self.ordinal));
        }
        Ok(failure)
    }
}
