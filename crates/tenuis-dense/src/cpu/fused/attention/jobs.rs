//! How attention is cut for threads.

use std::ops::Range;

use tenuis_core::Result;
use tenuis_core::kernel::{parallel, reserve};

use crate::cpu::fused::scores::{BLOCK, LONGEST_PART};

/// Some queries of one sequence in one matrix of the batch. Its ranges are of rows of that matrix.
#[derive(Clone)]
pub(super) struct Job {
    pub(super) matrix: usize,
    /// The first query of the sequence.
    pub(super) start: usize,
    pub(super) queries: Range<usize>,
    pub(super) keys: Range<usize>,
}

impl Job {
    pub(super) fn is_first_of_sequence(&self) -> bool {
        self.queries.start == self.start
    }

    fn scores(&self) -> usize {
        // Even a short sequence fills whole vectors.
        self.queries.len().max(BLOCK / 4).saturating_mul(self.keys.len() + 4)
    }
}

/// One job for each sequence, in the order of the rows. A sequence that is more than one of `shares`
/// of the work gets several.
pub(super) fn jobs(matrices: usize, offsets: [&[i64]; 2], shares: usize) -> Result<Vec<Job>> {
    let [queries, keys] =
        offsets.map(|all| all.windows(2).map(|ends| ends[0] as usize..ends[1] as usize));
    let sequences = queries.zip(keys);
    let scores = sequences.clone().map(|(queries, keys)| queries.len().saturating_mul(keys.len()));
    let share = scores.fold(0, usize::saturating_add).saturating_mul(matrices) / shares;
    let mut jobs = Vec::new();
    for matrix in 0..matrices {
        for (queries, keys) in sequences.clone() {
            let len =
                (share / keys.len().max(1)).clamp(BLOCK, LONGEST_PART).next_multiple_of(BLOCK);
            let (start, parts) = (queries.start, queries.len().div_ceil(len).max(1));
            reserve(&mut jobs, parts)?;
            jobs.extend((0..parts).map(|part| Job {
                matrix,
                start,
                queries: start + part * len..queries.end.min(start + (part + 1) * len),
                keys: keys.clone(),
            }));
        }
    }
    Ok(jobs)
}

/// Calls `work` on runs of jobs with their outputs, and tells it their most keys and queries.
pub(super) fn for_each_task<Out: Send>(
    jobs: &[Job],
    outputs: impl Iterator<Item = Out>,
    score_cost: usize,
    work: impl Fn(&mut [(&Job, Out)], usize, usize) -> Result<()> + Sync,
) -> Result<()> {
    let (mut all, mut lens, mut scores) = (Vec::new(), Vec::new(), usize::MAX);
    reserve(&mut all, jobs.len())?;
    reserve(&mut lens, jobs.len())?;
    all.extend(jobs.iter().zip(outputs));
    for job in jobs {
        match lens.last_mut().filter(|_| scores < parallel::task_len(score_cost)) {
            Some(len) => (*len, scores) = (*len + 1, scores.saturating_add(job.scores())),
            None => {
                lens.push(1);
                scores = job.scores();
            }
        }
    }
    parallel::try_for_each(parallel::split_mut(&mut all, lens.into_iter()), |task| {
        let most = |len: fn(&Job) -> usize| task.iter().map(|it| len(it.0)).max().unwrap_or(0);
        let (keys, queries) = (most(|job| job.keys.len()), most(|job| job.queries.len()));
        work(task, keys, queries)
    })
}
