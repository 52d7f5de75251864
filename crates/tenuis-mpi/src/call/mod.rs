//! One collective call, and how its ranks stay in step.
//!
//! Whatever a rank is doing, its next communication is a *meeting*: an all-to-all of one small card
//! that says what the call is and whether the rank has failed or is leaving. Data moves only
//! straight after a meeting at which all were well and alike, with nothing between that could fail.
//! So a rank may give up anywhere with `?`: it goes to one more meeting, where the others learn of
//! it.

mod statement;

use std::cell::Cell;
use std::fmt::Display;

use tenuis_core::internal::Tuple;
use tenuis_core::{Error, ErrorKind, Result, bail, error};
use tenuis_sparse::prelude::*;

use self::statement::Statement;
use crate::group::Member;
use crate::letter::{Letter, Sealed};
use crate::wire::Wire;

const WELL: u64 = 0;
const FAILED: u64 = 1;
const LEAVING: u64 = 2;

thread_local! {
    /// The call that is under way. It is not kept by group, since groups may have ranks in common.
    static UNDER_WAY: Cell<Option<&'static str>> = const { Cell::new(None) };
}

pub(crate) struct Call<'a> {
    member: &'a Member,
    statement: Statement,
    /// Whether a meeting has ended the call with an error, which all ranks then have.
    is_over: bool,
}

/// Goes to the next meeting as a rank that will come to no other.
pub(crate) fn say_goodbye(wire: &Wire) {
    wire.swap_words(&vec![[LEAVING, 0, 0, 0]; wire.size]);
}

impl<'a> Call<'a> {
    /// Fails within another call: the other ranks would take this one's meetings for that one's.
    pub(crate) fn begin(member: &'a Member, op: &'static str) -> Result<Self> {
        if let Some(outer) = UNDER_WAY.get() {
            bail!(
                Value,
                "{op}: all ranks must call it together, which they cannot inside {outer}; \
                 call it before"
            );
        }
        UNDER_WAY.set(Some(op));
        Ok(Self { member, statement: Statement::new(op), is_over: false })
    }

    pub(crate) fn rank(&self) -> usize {
        self.member.wire.rank
    }

    pub(crate) fn size(&self) -> usize {
        self.member.wire.size
    }

    /// Makes the next meeting an error of this kind, unless all ranks give the same value.
    pub(crate) fn insist(&mut self, kind: ErrorKind, subject: impl Display, value: impl Display) {
        self.statement.add(kind, subject.to_string(), value.to_string());
    }

    /// Insists on an array's dtype and format, and on its lengths from `first_axis` on.
    pub(crate) fn insist_on_array(&mut self, name: impl Display, x: &Array, first_axis: usize) {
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
        self.insist(ErrorKind::Shape, format_args!("the shape of {name}"), shape);
        self.insist(ErrorKind::DType, format_args!("the dtype of {name}"), x.dtype());
        self.insist(ErrorKind::Format, format_args!("the format of {name}"), format);
    }

    /// Waits for all ranks, and fails unless they are well and alike.
    pub(crate) fn meet(&mut self) -> Result<()> {
        self.meet_with(|_| [0; 2]).map(drop)
    }

    /// The last meeting, which makes one rank's error that of all.
    pub(crate) fn end<T>(mut self, result: Result<T>) -> Result<T> {
        match result {
            Ok(value) => self.meet().map(|()| value),
            Err(error) if self.is_over => Err(error),
            Err(error) => {
                self.statement.fail(&error);
                self.meet().and(Err(error))
            }
        }
    }

    /// Sends a letter to each rank, and gives the one that each has sent.
    pub(crate) fn exchange(&mut self, mut letters: Vec<Letter>) -> Result<Vec<Letter>> {
        let wire = &self.member.wire;
        let own = std::mem::take(&mut letters[wire.rank]).on_host()?;
        let sent = letters.into_iter().map(Letter::seal).collect::<Result<Vec<_>>>()?;
        let has_bodies = sent.iter().any(Sealed::has_bodies);
        let notes = self.meet_with(|rank| [sent[rank].head().len() as u64, has_bodies.into()])?;

        let mut heads: Vec<_> = notes.iter().map(|&[len, _]| vec![0; len as usize]).collect();
        wire.transfer(
            wire.others().map(|rank| (rank, sent[rank].head())),
            heads.iter_mut().map(Vec::as_mut_slice).enumerate(),
        );
        let mut received = heads.into_iter().map(Sealed::expect).collect::<Result<Vec<_>>>()?;
        if notes.iter().any(|&[_, has_bodies]| has_bodies != 0) {
            let rooms = received.iter_mut().map(Sealed::rooms).collect::<Result<Vec<_>>>()?;
            self.meet()?;
            let bodies = wire.others().map(|rank| (rank, sent[rank].bodies()));
            wire.transfer(addressed(bodies), addressed(rooms.into_iter().enumerate()));
        }
        let mut letters: Vec<_> = received.into_iter().map(Sealed::open).collect();
        letters[wire.rank] = own;
        Ok(letters)
    }

    /// [`exchange`](Self::exchange) with one letter for all.
    pub(crate) fn gather(&mut self, letter: Letter) -> Result<Vec<Letter>> {
        self.exchange(vec![letter.on_host()?; self.size()])
    }

    /// Sends bytes to other ranks, which know how many to expect and have room for them.
    pub(crate) fn deliver<'b>(
        &mut self,
        parts: impl Iterator<Item = (usize, &'b [u8])>,
        rooms: impl Iterator<Item = (usize, &'b mut [u8])>,
    ) -> Result<()> {
        self.meet().map(|()| self.member.wire.transfer(parts, rooms))
    }

    /// The root's side of a broadcast.
    pub(crate) fn announce(&mut self, letter: Letter) -> Result<()> {
        let (wire, sealed) = (&self.member.wire, letter.seal()?);
        self.meet_with(|_| [sealed.head().len() as u64, 0])?;
        wire.announce(sealed.head());
        self.meet()?;
        sealed.bodies().for_each(|body| wire.announce(body));
        Ok(())
    }

    /// The other ranks' side of a broadcast.
    pub(crate) fn listen(&mut self, root: usize) -> Result<Letter> {
        let (wire, [len, _]) = (&self.member.wire, self.meet_with(|_| [0; 2])?[root]);
        let mut head = vec![0; len as usize];
        wire.listen(root, &mut head);
        let mut sealed = Sealed::expect(head)?;
        let rooms = sealed.rooms()?;
        self.meet()?;
        rooms.into_iter().for_each(|room| wire.listen(root, room));
        Ok(sealed.open())
    }

    /// A meeting at which each rank passes each a note.
    fn meet_with(&mut self, note_for: impl Fn(usize) -> [u64; 2]) -> Result<Vec<[u64; 2]>> {
        let Member { wire, absent, .. } = self.member;
        if absent.get().is_none() {
            let state = if self.statement.has_failed() { FAILED } else { WELL };
            let digest = self.statement.digest();
            let card = |[first, second]: [u64; 2]| [state, digest, first, second];
            let cards = wire.swap_words(&Vec::from_iter((0..wire.size).map(note_for).map(card)));
            if cards.iter().all(|card| card[..2] == [WELL, digest]) {
                return Ok(cards.iter().map(|&[_, _, first, second]| [first, second]).collect());
            }
            absent.set(cards.iter().position(|card| card[0] == LEAVING));
        }
        self.is_over = true;
        Err(match absent.get() {
            Some(rank) => error!(Device, "{}: rank {rank} has left the group", self.statement.op()),
            None => self.inquire(),
        })
    }

    /// Has every rank read every rank's statement, so that all come to the same verdict.
    fn inquire(&self) -> Error {
        let (wire, own) = (&self.member.wire, self.statement.to_bytes());
        let lens = wire.swap_words(&vec![[own.len() as u64]; wire.size]);
        let mut all: Vec<_> = lens.iter().map(|&[len]| vec![0; len as usize]).collect();
        wire.transfer(
            (0..wire.size).map(|rank| (rank, &own[..])),
            all.iter_mut().map(Vec::as_mut_slice).enumerate(),
        );
        statement::verdict(&all)
    }
}

impl Drop for Call<'_> {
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
