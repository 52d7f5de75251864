//! Work stealing: which thread takes which task.
//!
//! Each thread's queue starts with a range of neighbouring tasks. So the thread reads memory in one
//! long run, and in the next operation gets the same part of an array, which is still in its cache.

use std::ops::Range;

pub(crate) struct TaskQueues<T> {
    tasks: Vec<Option<T>>,
    /// The tasks that are left in each queue.
    queues: Vec<Range<usize>>,
}

impl<T> TaskQueues<T> {
    pub(crate) fn new(tasks: Vec<Option<T>>, count: usize) -> Self {
        let start = |queue: usize| (queue * tasks.len()).div_ceil(count);
        Self { queues: (0..count).map(|queue| start(queue)..start(queue + 1)).collect(), tasks }
    }

    /// The first task of this queue or, once that is empty, the last of the longest.
    pub(crate) fn next(&mut self, queue: usize) -> Option<T> {
        let task = match self.queues[queue].next() {
            Some(own) => own,
            None => self.queues.iter_mut().max_by_key(ExactSizeIterator::len)?.next_back()?,
        };
        self.tasks[task].take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_is_worked_from_its_front_and_stolen_from_its_back() {
        let mut queues = TaskQueues::new((0..8).map(Some).collect(), 3);
        let taken = [2, 2, 0, 2, 2, 2, 2, 2, 1].map(|queue| queues.next(queue));
        assert_eq!(taken[..8], [6, 7, 0, 5, 4, 2, 3, 1].map(Some));
        assert_eq!(taken[8], None);
    }
}
