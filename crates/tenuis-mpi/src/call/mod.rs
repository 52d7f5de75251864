//! One collective call, and how its ranks stay synchronised.
//!
//! Whatever a rank is doing, its next communication is a *handshake*: an all-to-all of a few words
//! that identify the call and say whether the rank has failed or is leaving. Data moves only
//! straight after a handshake in which no rank had failed and all agreed, with nothing between that
//! could fail. So a rank may give up anywhere with `?`: it joins one more handshake, in which the
//! others learn of its error.

mod description;

use std::cell::Cell;
use std::fmt::Display;

use tenuis_core::backend::Tuple;
use tenuis_core::{Error, ErrorKind, Result, bail, error};
use tenuis_sparse::prelude::*;

use self::description::Description;
use crate::group::Member;
use crate::payload::{EncodedPayload, Payload};
use crate::wire::Wire;

const OK: u64 = 0;
const FAILED: u64 = 1;
const LEAVING: u64 = 2;

thread_local! {
    /// The call that is under way. It is kept per thread, not per group, since groups may have
    /// ranks in common.
    static UNDER_WAY: Cell<Option<&'static str>> = const { Cell::new(None) };
}

pub(crate) struct CollectiveCall<'a> {
    member: &'a Member,
    description: Description,
    /// Whether a handshake has ended the call with an error, which all ranks then have.
    is_over: bool,
}

/// Tells the other ranks, in their next handshake, that this one has left the group.
pub(crate) fn leave(wire: &Wire) {
    wire.all_to_all(&vec![[LEAVING, 0, 0, 0]; wire.size]);
}

impl<'a> CollectiveCall<'a> {
    /// Fails inside another call, since the other ranks would mix up the two calls' handshakes.
    pub(crate) fn begin(member: &'a Member, op: &'static str) -> Result<Self> {
        if let Some(outer) = UNDER_WAY.get() {
            bail!(
                Value,
                "{op}: all ranks must call it together, which they cannot inside {outer}; \
                 call it before"
            );
        }
        UNDER_WAY.set(Some(op));
        Ok(Self { member, description: Description::new(op), is_over: false })
    }

    pub(crate) fn rank(&self) -> usize {
        self.member.wire.rank
    }

    pub(crate) fn size(&self) -> usize {
        self.member.wire.size
    }

    /// Makes the next handshake fail with this kind of error, unless all ranks give the same value.
    pub(crate) fn require_same(
        &mut self,
        kind: ErrorKind,
        subject: impl Display,
        value: impl Display,
    ) {
        self.description.add(kind, subject.to_string(), value.to_string());
    }

    /// Requires the same dtype and format on all ranks, and the same lengths from `first_axis` on.
    pub(crate) fn require_same_type(&mut self, name: impl Display, x: &Array, first_axis: usize) {
        let shape = match x.shape() {
            [_, rest @ ..] if first_axis > 0 => format!("rows of {}", Tuple(rest)),
            shape => Tuple(shape).to_string(),
        };
        let format = match x.dense_dim() {
            axes @ 1.. if !matches!(x.format(), Format::Dense | Format::RowSparse) => {
                format!("{} with {axes} dense axes", x.format())
            }
            _ => x.format().to_string(),
        };
        self.require_same(ErrorKind::Shape, format_args!("the shape of {name}"), shape);
        self.require_same(ErrorKind::DType, format_args!("the dtype of {name}"), x.dtype());
        self.require_same(ErrorKind::Format, format_args!("the format of {name}"), format);
    }

    /// Waits for all ranks, and fails if any has failed or they disagree.
    pub(crate) fn handshake(&mut self) -> Result<()> {
        self.handshake_with(|_| [0; 2]).map(drop)
    }

    /// The last handshake, which gives any rank's error to all ranks.
    pub(crate) fn end<T>(mut self, result: Result<T>) -> Result<T> {
        match result {
            Ok(value) => self.handshake().map(|()| value),
            Err(error) if self.is_over => Err(error),
            Err(error) => {
                self.description.fail(&error);
                self.handshake().and(Err(error))
            }
        }
    }

    /// Sends a payload to each rank, and gives the one that each has sent.
    pub(crate) fn exchange(&mut self, mut payloads: Vec<Payload>) -> Result<Vec<Payload>> {
        let wire = &self.member.wire;
        let own = std::mem::take(&mut payloads[wire.rank]).on_host()?;
        let sent = payloads.into_iter().map(Payload::encode).collect::<Result<Vec<_>>>()?;
        let has_bodies = sent.iter().any(EncodedPayload::has_bodies);
        let words =
            self.handshake_with(|rank| [sent[rank].header().len() as u64, has_bodies.into()])?;

        let mut headers: Vec<_> = words.iter().map(|&[len, _]| vec![0; len as usize]).collect();
        wire.transfer(
            wire.others().map(|rank| (rank, sent[rank].header())),
            headers.iter_mut().map(Vec::as_mut_slice).enumerate(),
        );
        let mut received =
            headers.into_iter().map(EncodedPayload::from_header).collect::<Result<Vec<_>>>()?;
        if words.iter().any(|&[_, has_bodies]| has_bodies != 0) {
            let buffers =
                received.iter_mut().map(EncodedPayload::buffers).collect::<Result<Vec<_>>>()?;
            self.handshake()?;
            let bodies = wire.others().map(|rank| (rank, sent[rank].bodies()));
            wire.transfer(addressed(bodies), addressed(buffers.into_iter().enumerate()));
        }
        let mut payloads: Vec<_> = received.into_iter().map(EncodedPayload::decode).collect();
        payloads[wire.rank] = own;
        Ok(payloads)
    }

    /// [`exchange`](Self::exchange) with one payload for all.
    pub(crate) fn gather(&mut self, payload: Payload) -> Result<Vec<Payload>> {
        self.exchange(vec![payload.on_host()?; self.size()])
    }

    /// Sends bytes to other ranks, which know how many to expect and have buffers for them.
    pub(crate) fn transfer<'b>(
        &mut self,
        parts: impl Iterator<Item = (usize, &'b [u8])>,
        buffers: impl Iterator<Item = (usize, &'b mut [u8])>,
    ) -> Result<()> {
        self.handshake().map(|()| self.member.wire.transfer(parts, buffers))
    }

    /// The root's side of a broadcast.
    pub(crate) fn send_broadcast(&mut self, payload: Payload) -> Result<()> {
        let (wire, encoded) = (&self.member.wire, payload.encode()?);
        self.handshake_with(|_| [encoded.header().len() as u64, 0])?;
        wire.send_broadcast(encoded.header());
        self.handshake()?;
        encoded.bodies().for_each(|body| wire.send_broadcast(body));
        Ok(())
    }

    /// The other ranks' side of a broadcast.
    pub(crate) fn receive_broadcast(&mut self, root: usize) -> Result<Payload> {
        let (wire, [len, _]) = (&self.member.wire, self.handshake_with(|_| [0; 2])?[root]);
        let mut header = vec![0; len as usize];
        wire.receive_broadcast(root, &mut header);
        let mut encoded = EncodedPayload::from_header(header)?;
        let buffers = encoded.buffers()?;
        self.handshake()?;
        buffers.into_iter().for_each(|buffer| wire.receive_broadcast(root, buffer));
        Ok(encoded.decode())
    }

    /// A handshake that also carries two words from each rank to each other.
    fn handshake_with(&mut self, words_for: impl Fn(usize) -> [u64; 2]) -> Result<Vec<[u64; 2]>> {
        let Member { wire, absent, .. } = self.member;
        if absent.get().is_none() {
            let state = if self.description.has_failed() { FAILED } else { OK };
            let digest = self.description.digest();
            let status = |[first, second]: [u64; 2]| [state, digest, first, second];
            let statuses =
                wire.all_to_all(&Vec::from_iter((0..wire.size).map(words_for).map(status)));
            if statuses.iter().all(|status| status[..2] == [OK, digest]) {
                return Ok(statuses.iter().map(|&[_, _, first, second]| [first, second]).collect());
            }
            absent.set(statuses.iter().position(|status| status[0] == LEAVING));
        }
        self.is_over = true;
        Err(match absent.get() {
            Some(rank) => {
                error!(Device, "{}: rank {rank} has left the group", self.description.op())
            }
            None => self.diagnose(),
        })
    }

    /// Exchanges the ranks' whole descriptions, so that all derive the same error from them.
    fn diagnose(&self) -> Error {
        let (wire, own) = (&self.member.wire, self.description.to_bytes());
        let lens = wire.all_to_all(&vec![[own.len() as u64]; wire.size]);
        let mut all: Vec<_> = lens.iter().map(|&[len]| vec![0; len as usize]).collect();
        wire.transfer(
            (0..wire.size).map(|rank| (rank, &own[..])),
            all.iter_mut().map(Vec::as_mut_slice).enumerate(),
        );
        description::error_for(&all)
    }
}

impl Drop for CollectiveCall<'_> {
    fn drop(&mut self) {
        UNDER_WAY.set(None);
    }
}

/// Each rank's buffers, one by one with that rank.
fn addressed<T>(
    buffers: impl Iterator<Item = (usize, impl IntoIterator<Item = T>)>,
) -> impl Iterator<Item = (usize, T)> {
    buffers.flat_map(|(rank, buffers)| buffers.into_iter().map(move |buffer| (rank, buffer)))
}
