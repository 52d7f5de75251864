//! All-reduce, in two rounds: each rank folds its share of every array, then sends that to all.
//!
//! MPI's own reductions are not used. Their order is the library's choice, and need not give every
//! rank the same bits. Here an element is folded once, in an order that the number of ranks fixes,
//! for as many bytes as a ring would send.

use tenuis_core::kernel::reserve;
use tenuis_core::{Result, bail};
use tenuis_sparse::prelude::*;

use crate::call::CollectiveCall;
use crate::payload::Payload;
use crate::rows::{Rows, run_of};

/// Dense arrays with fewer elements than this are reduced as one, so that each is not cut in
/// crumbs.
const FEW_ELEMENTS: usize = 1 << 14;

/// How the ranks' arrays become one.
#[derive(Clone, Copy)]
pub(crate) enum Fold<'a> {
    Plain(Aggregation),
    /// A sum of floats, with a factor for each rank.
    Weighted(&'a [f64]),
}

/// The ranks have agreed on the arrays' shapes, dtypes and formats, or will in the next handshake.
pub(crate) fn all_reduce(
    call: &mut CollectiveCall,
    arrays: &[Array],
    fold: Fold,
) -> Result<Vec<Array>> {
    let jobs = plan(arrays, fold, call.size())?;
    let mut payloads = vec![Payload::default(); call.size()];
    jobs.iter().try_for_each(|job| job.scatter(arrays, &mut payloads))?;
    let (mut payloads, mut reply) = (call.exchange(payloads)?, Payload::default());

    let mut results = arrays.to_vec();
    jobs.iter().try_for_each(|job| job.fold(fold, &mut payloads, &mut reply, &mut results))?;
    drop(payloads);
    let mut replies = call.gather(reply)?;
    jobs.iter().try_for_each(|job| job.finish(&mut replies, &mut results))?;
    Ok(results)
}

/// The work on some arrays, which are given by their positions.
enum Job {
    /// Dense arrays of one dtype, laid end to end. A rank folds a run of the elements.
    Elements(Vec<usize>),
    /// A sum of row-sparse floats, with each rank's factor. A rank folds every n-th row.
    Rows(usize, Vec<f64>),
    /// Any other sparse array. Every rank folds all of it, in the first round.
    Whole(usize),
}

fn plan(arrays: &[Array], fold: Fold, ranks: usize) -> Result<Vec<Job>> {
    let (mut jobs, mut bundles) = (Vec::new(), vec![Vec::new(); DType::ALL.len()]);
    for (at, array) in arrays.iter().enumerate() {
        match (array, fold.weights(ranks)) {
            (Array::Dense(dense), _) if dense.size()? < FEW_ELEMENTS => {
                bundles[dense.dtype() as usize].push(at);
            }
            (Array::Dense(_), _) => jobs.push(Job::Elements(vec![at])),
            (Array::RowSparse(_), Some(weights)) if array.dtype().is_float() => {
                jobs.push(Job::Rows(at, weights));
            }
            _ => jobs.push(Job::Whole(at)),
        }
    }
    jobs.extend(bundles.into_iter().filter(|bundle| !bundle.is_empty()).map(Job::Elements));
    Ok(jobs)
}

impl Job {
    /// Writes each rank's share in its payload.
    fn scatter(&self, arrays: &[Array], payloads: &mut [Payload]) -> Result<()> {
        let (ranks, host) = (payloads.len(), &Device::cpu());
        match self {
            Self::Elements(bundle) => {
                let flat = bundle.iter().map(|&at| arrays[at].elements()?.to(host)?.flatten());
                let flat = flat.collect::<Result<Vec<_>>>()?;
                let all = if let [one] = &flat[..] { one } else { &Dense::concat(&flat, 0)? };
                for (rank, payload) in payloads.iter_mut().enumerate() {
                    let run = run_of(rank, ranks, all.size()?);
                    payload.push(all.narrow(run.start, run.len(), 0)?);
                }
            }
            &Self::Rows(at, _) => {
                let array = RowSparse::try_from(arrays[at].to(host)?)?;
                let (ids, mut picks) = (array.indices(), vec![Vec::new(); ranks]);
                for (pick, id) in ids.to_vec::<i64>()?.into_iter().enumerate() {
                    let own = &mut picks[id as usize % ranks];
                    reserve(own, 1)?;
                    own.push(pick as i64);
                }
                for (picks, payload) in picks.into_iter().map(Dense::from).zip(payloads) {
                    let (ids, values) = (ids.take(&picks, 0)?, array.values().take(&picks, 0)?);
                    Rows { ids, values }.push_to(payload);
                }
            }
            &Self::Whole(at) => {
                let array = arrays[at].to(host)?;
                payloads.iter_mut().for_each(|payload| payload.push_array(&array));
            }
        }
        Ok(())
    }

    /// Folds this rank's share, as each rank has sent it.
    fn fold(
        &self,
        fold: Fold,
        payloads: &mut [Payload],
        reply: &mut Payload,
        results: &mut [Array],
    ) -> Result<()> {
        match self {
            Self::Elements(_) => {
                let runs = Vec::from_iter(payloads.iter_mut().map(Payload::take));
                reply.push(fold.stacked(Dense::stack(&runs, 0)?)?);
            }
            Self::Rows(at, weights) => {
                Rows::merge(payloads, weights, results[*at].shape()[0])?.push_to(reply);
            }
            &Self::Whole(at) => {
                let arrays = payloads.iter_mut().map(|payload| payload.take_array(&results[at]));
                results[at] = fold.sparse(&arrays.collect::<Result<Vec<_>>>()?)?;
            }
        }
        Ok(())
    }

    /// Puts the shares that the ranks have folded together.
    fn finish(&self, replies: &mut [Payload], results: &mut [Array]) -> Result<()> {
        match self {
            Self::Elements(bundle) => {
                let lens = bundle.iter().map(|&at| results[at].size());
                let all = Dense::concat(&Vec::from_iter(replies.iter_mut().map(Payload::take)), 0)?;
                let parts = all.split(lens.collect::<Result<Vec<_>>>()?, 0)?;
                for (&at, part) in bundle.iter().zip(parts) {
                    let like = &results[at];
                    results[at] = part.reshape(like.shape())?.to(like.device())?.into();
                }
            }
            &Self::Rows(at, _) => {
                let (like, ones) = (&results[at], vec![1.0; replies.len()]);
                let Rows { ids, values } = Rows::merge(replies, &ones, like.shape()[0])?;
                results[at] =
                    Array::from(RowSparse::new(ids, values, like.shape())?).to(like.device())?;
            }
            Self::Whole(_) => {}
        }
        Ok(())
    }
}

impl Fold<'_> {
    /// Each rank's factor, if this is a sum.
    fn weights(self, ranks: usize) -> Option<Vec<f64>> {
        match self {
            Self::Weighted(weights) => Some(weights.to_vec()),
            Self::Plain(Aggregation::Sum) => Some(vec![1.0; ranks]),
            Self::Plain(Aggregation::Mean) => Some(vec![1.0 / ranks as f64; ranks]),
            Self::Plain(_) => None,
        }
    }

    /// Folds a matrix that has a row for each rank.
    fn stacked(self, rows: Dense) -> Result<Dense> {
        match self {
            Self::Plain(Aggregation::Sum) => rows.sum(0),
            Self::Plain(Aggregation::Mean) => rows.mean(0),
            Self::Plain(Aggregation::Max) => rows.max(0),
            Self::Plain(Aggregation::Min) => rows.min(0),
            Self::Plain(how) => bail!(Unsupported, "it has no {how:?}"),
            Self::Weighted(weights) => {
                let (dtype, wide) = (rows.dtype(), rows.dtype().widened());
                let weights = Dense::from_slice(weights, [weights.len(), 1])?.cast(wide)?;
                rows.cast(wide)?.try_mul(weights)?.sum(0)?.cast(dtype)
            }
        }
    }

    /// Folds sparse arrays to the dtype that dense ones would give.
    fn sparse(self, arrays: &[Array]) -> Result<Array> {
        let dtype = self.stacked(Dense::zeros([arrays.len(), 1], arrays[0].dtype())?)?.dtype();
        // A union is not semi-structured. One rank takes no union, but must give the same format.
        let format = match arrays[0].format() {
            Format::SemiStructured => Some(Format::Csr),
            Format::SemiStructuredT => Some(Format::Csc),
            _ => None,
        };
        let term = |rank: usize| {
            let mut term = arrays[rank].cast(dtype.widened())?;
            if let Some(format) = format {
                term = term.to_format(format)?;
            }
            if let Self::Weighted(weights) = self { term.try_mul(weights[rank]) } else { Ok(term) }
        };
        let mut total = (1..arrays.len()).try_fold(term(0)?, |total, rank| match self {
            Self::Plain(Aggregation::Max) => total.maximum(term(rank)?),
            Self::Plain(Aggregation::Min) => total.minimum(term(rank)?),
            _ => total.try_add(term(rank)?),
        })?;
        if let Self::Plain(Aggregation::Mean) = self {
            total = total.try_div(arrays.len())?;
        }
        total.coalesce()?.cast(dtype)
    }
}
