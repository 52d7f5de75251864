//! Making batches on one thread while another trains on them.

use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::{fmt, panic};

use tenuis_core::{Error, Result, ensure};

/// The channel reserves room for all its items at the start.
const MOST_AHEAD: usize = 1 << 16;

/// The items of any iterator, in their order, made on another thread up to `depth` ahead of use.
///
/// If that thread draws random numbers, give it a generator of its own: turns at the default one
/// would differ from run to run. A panic there goes on here, after the items before it.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_nn::{Batches, read_ahead};
/// let batches = Batches::new(Tensor::arange(0, 100, 1, DType::I64)?, 32)?.shuffled(0);
/// let mut total = 0;
/// for batch in read_ahead(batches.epoch(0), 2)? {
///     total += batch?.sum(..)?.item::<i64>()?;
/// }
/// assert_eq!(total, 4950);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Value`](tenuis_core::ErrorKind::Value) unless `depth` is from 1 to 65,536, and
/// [`Io`](tenuis_core::ErrorKind::Io) if the system gives no thread.
pub fn read_ahead<I>(items: I, depth: usize) -> Result<ReadAhead<I::IntoIter>>
where
    I: IntoIterator<IntoIter: Send + 'static, Item: Send + 'static>,
{
    ensure!(
        (1..=MOST_AHEAD).contains(&depth),
        Value,
        "read_ahead: the depth is {depth}, but must be from 1 to {MOST_AHEAD}"
    );
    let mut items = items.into_iter();
    // One more item waits in the thread's hands.
    let (left, (sender, receiver)) = (items.size_hint(), mpsc::sync_channel(depth - 1));
    let read = move || drop(items.try_for_each(|item| sender.send(item)));
    let reader = thread::Builder::new().name("tenuis-read-ahead".into()).spawn(read);
    let reader = reader.map_err(|error| Error::from(error).context("read_ahead"))?;
    Ok(ReadAhead { receiver, reader: Some(reader), left })
}

/// What [`read_ahead`] gives. Once it is dropped, the thread ends after the item that it is making.
#[must_use]
pub struct ReadAhead<I: Iterator> {
    receiver: Receiver<I::Item>,
    reader: Option<JoinHandle<()>>,
    /// The bounds on the number of items to come.
    left: (usize, Option<usize>),
}

impl<I: Iterator> Iterator for ReadAhead<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        let item = self.receiver.recv().ok();
        self.left = (self.left.0.saturating_sub(1), self.left.1.map(|most| most.saturating_sub(1)));
        if item.is_none()
            && let Err(cause) = self.reader.take()?.join()
        {
            panic::resume_unwind(cause);
        }
        item
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left
    }
}

impl<I: ExactSizeIterator> ExactSizeIterator for ReadAhead<I> {}

impl<I: Iterator> fmt::Debug for ReadAhead<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadAhead").field("left", &self.left).finish_non_exhaustive()
    }
}
