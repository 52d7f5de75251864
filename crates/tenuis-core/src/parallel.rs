//! Work splitting.
//!
//! Work is cut into tasks by its size, so results do not depend on the number of threads.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::Result;
use crate::fork_join::fork_join;
use crate::task_queues::TaskQueues;
use crate::tuning::ENOUGH_TASKS;
pub use crate::tuning::TASK_COST;

/// How many items of the given cost make one task.
#[inline]
pub fn task_len(item_cost: usize) -> usize {
    (TASK_COST / item_cost.max(1)).max(1)
}

/// [`task_len`] for a pass over `count` items in memory. Tasks grow once there are enough.
#[inline]
pub fn long_task_len(count: usize, item_cost: usize) -> usize {
    let len = task_len(item_cost);
    (count / ENOUGH_TASKS).clamp(len, 4 * len)
}

static HAS_STARTED_THREADS: AtomicBool = AtomicBool::new(false);
static HAS_LOST_THREADS: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_SERIAL: Cell<bool> = const { Cell::new(false) };
}

/// How many threads can work at once. Only a cut that cannot change a result may depend on it.
pub fn threads() -> usize {
    if HAS_LOST_THREADS.load(Relaxed) || IS_SERIAL.get() {
        return 1;
    }
    if !HAS_STARTED_THREADS.load(Relaxed) {
        HAS_STARTED_THREADS.store(true, Relaxed);
    }
    rayon::current_num_threads()
}

/// Runs `work` with all its tasks on this thread, for a caller that keeps the others busy itself.
pub fn serially<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_SERIAL.set(self.0);
        }
    }
    let _restore = Restore(IS_SERIAL.replace(true));
    work()
}

/// For the child of a `fork`. It has none of the threads that its parent had started, and they may
/// have held locks, so from now on work stays on the calling thread.
pub fn after_fork() {
    HAS_LOST_THREADS.store(HAS_STARTED_THREADS.load(Relaxed), Relaxed);
}

/// Cuts `0..len` into ranges of `step`, the last of which may be shorter.
pub fn ranges(len: usize, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    (0..len).step_by(step).map(move |start| start..len.min(start.saturating_add(step)))
}

/// Cuts a slice into neighbouring parts of the given lengths.
pub fn split_mut<T>(
    mut rest: &mut [T],
    lens: impl ExactSizeIterator<Item = usize>,
) -> impl ExactSizeIterator<Item = &mut [T]> {
    lens.map(move |len| {
        let part;
        (part, rest) = std::mem::take(&mut rest).split_at_mut(len);
        part
    })
}

/// Runs `work` on each task, in any order, on this thread and on idle ones.
pub fn for_each<T: Send>(tasks: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    let workers = if tasks.len() > 1 { threads().min(tasks.len()) } else { 1 };
    // One thread needs no list of the tasks, so it also serves when there is no memory for that.
    let mut listed = Vec::new();
    if workers == 1 || listed.try_reserve_exact(tasks.len()).is_err() {
        return tasks.for_each(work);
    }
    listed.extend(tasks.map(Some));
    let queues = Mutex::new(TaskQueues::new(listed, workers));
    let next = |queue| queues.lock().unwrap_or_else(PoisonError::into_inner).next(queue);
    let caller = thread::current().id();
    fork_join(workers - 1, &|| {
        // A thread gets the same queue in each call. Two threads may share one.
        let helper = rayon::current_thread_index().filter(|_| thread::current().id() != caller);
        let queue = helper.map_or(0, |index| 1 + index % (workers - 1));
        while let Some(task) = next(queue) {
            work(task);
        }
    });
}

/// As [`for_each`], and gives the error of the first task that has one.
pub fn try_for_each<T: Send>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let failure = Mutex::new((usize::MAX, Ok(())));
    for_each(tasks.enumerate(), |(number, task)| {
        if let Err(error) = work(task) {
            let mut first = failure.lock().unwrap_or_else(PoisonError::into_inner);
            if number < first.0 {
                *first = (number, Err(error));
            }
        }
    });
    failure.into_inner().unwrap_or_else(PoisonError::into_inner).1
}

/// Runs `work` on each task, and returns the results in the tasks' order.
pub fn map<T: Send, R: Send>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let mut results: Vec<Option<R>> = (0..tasks.len()).map(|_| None).collect();
    for_each(tasks.zip(&mut results), |(task, result)| *result = Some(work(task)));
    results.into_iter().flatten().collect()
}

/// Calls `work(first row, rows)` on runs of the rows of `out`, a task's worth at a time.
pub fn for_each_rows<T: Send>(
    out: &mut [T],
    row_len: usize,
    row_cost: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let rows = task_len(row_cost);
    let tasks = out.chunks_mut(rows * row_len.max(1)).enumerate();
    for_each(tasks, |(task, part)| work(task * rows, part));
}

/// As [`for_each_rows`], and gives the error of the first task that has one.
pub fn try_for_each_rows<T: Send>(
    out: &mut [T],
    row_len: usize,
    row_cost: usize,
    work: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let rows = task_len(row_cost);
    let tasks = out.chunks_mut(rows * row_len.max(1)).enumerate();
    try_for_each(tasks, |(task, part)| work(task * rows, part))
}
