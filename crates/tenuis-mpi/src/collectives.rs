//! The collectives on arrays.

use tenuis_core::{ErrorKind, Result, bail, ensure};
use tenuis_sparse::prelude::*;

use crate::Group;
use crate::call::CollectiveCall;
use crate::payload::Payload;
use crate::reduce::{Fold, all_reduce};

/// The collectives take an [`Array`] or a `Tensor` of any format and dtype. A result is on its
/// operand's device, having gone through the host, and no gradient flows through it.
impl Group {
    /// Waits until all ranks have come here.
    pub fn barrier(&self) -> Result<()> {
        self.call("barrier", |_| Ok(()))
    }

    /// This rank's result if no rank's is an error, and otherwise the first error on all of them.
    /// It is for work that can fail on one rank alone, such as reading that rank's file.
    pub fn all_ok<T>(&self, result: Result<T>) -> Result<T> {
        self.call("all_ok", |_| result)
    }

    /// The array of rank `root`. The others give one of the same shape, dtype and format, such as
    /// zeros; which entries it stores does not matter.
    ///
    /// # Errors
    /// Also [`Value`](ErrorKind::Value) if there is no such rank.
    pub fn broadcast<T: StoredValues>(&self, x: &T, root: usize) -> Result<T> {
        let mut received = self.call("broadcast", |call| {
            call.require_same_type("the array", x.array(), 0);
            broadcast(call, &[x.array()], root)
        })?;
        Ok(received.remove(0).into())
    }

    /// The sum, mean or extreme of all ranks' arrays, element by element, with the dtype that the
    /// same reduction along an axis has. Every rank gets the same bits, in every run.
    ///
    /// Of sparse arrays only the stored entries are sent, and the result stores their union. It has
    /// their format, except that semi-structured matrices give CSR, or CSC if they are transposed.
    pub fn all_reduce<T: StoredValues>(&self, x: &T, how: Aggregation) -> Result<T> {
        Ok(self.reduce_all("all_reduce", &[x.array().clone()], how)?.remove(0).into())
    }

    /// [`all_reduce`](Self::all_reduce) of several arrays, in the rounds that one takes. The small
    /// ones travel packed together.
    pub fn all_reduce_many<T: StoredValues>(&self, xs: &[T], how: Aggregation) -> Result<Vec<T>> {
        self.reduce_all("all_reduce_many", &arrays(xs), how).map(each_into)
    }

    /// Every rank's array, by rank. Their lengths along axis 0 may differ.
    pub fn all_gather<T: StoredValues>(&self, x: &T) -> Result<Vec<T>> {
        let x = x.array();
        let gathered = self.call("all_gather", |call| {
            call.require_same_type("the array", x, 1);
            call.gather(payload_of(x))?.iter_mut().map(|payload| payload.take_array(x)).collect()
        });
        gathered.map(each_into)
    }

    /// Sends `parts[r]` to rank `r`, and gives what each rank has sent this one. The parts' lengths
    /// along axis 0 may differ, also from rank to rank.
    ///
    /// # Errors
    /// Also [`Value`](ErrorKind::Value) unless there is a part for each rank, and they are alike in
    /// all but that length.
    pub fn all_to_all<T: StoredValues>(&self, parts: &[T]) -> Result<Vec<T>> {
        self.swap_parts(&arrays(parts)).map(each_into)
    }

    fn reduce_all(&self, op: &'static str, xs: &[Array], how: Aggregation) -> Result<Vec<Array>> {
        self.call(op, |call| {
            call.require_same(ErrorKind::Value, "the reduction", format_args!("{how:?}"));
            call.require_same(ErrorKind::Value, "the number of arrays", xs.len());
            match xs {
                [x] => call.require_same_type("the array", x, 0),
                _ => (0..).zip(xs).for_each(|(at, x): (usize, _)| {
                    call.require_same_type(format_args!("array {at}"), x, 0);
                }),
            }
            all_reduce(call, xs, Fold::Plain(how))
        })
    }

    fn swap_parts<'a>(&self, parts: &'a [Array]) -> Result<Vec<Array>> {
        self.call("all_to_all", |call| {
            let (count, ranks) = (parts.len(), call.size());
            ensure!(count == ranks, Value, "there are {count} parts for {ranks} ranks");
            call.require_same_type("part 0", &parts[0], 1);
            let traits = |x: &'a Array| (x.shape().get(1..), x.dtype(), x.format(), x.dense_dim());
            if let Some(at) = parts.iter().position(|part| traits(part) != traits(&parts[0])) {
                bail!(Value, "part {at} differs from part 0 in more than its length");
            }
            let mut payloads = call.exchange(parts.iter().map(payload_of).collect())?;
            payloads.iter_mut().map(|payload| payload.take_array(&parts[call.rank()])).collect()
        })
    }
}

/// The root's arrays.
pub(crate) fn broadcast(
    call: &mut CollectiveCall,
    xs: &[&Array],
    root: usize,
) -> Result<Vec<Array>> {
    call.require_same(ErrorKind::Value, "the root", root);
    ensure!(root < call.size(), Value, "there is no rank {root} among {}", call.size());
    if call.rank() == root {
        let mut payload = Payload::default();
        xs.iter().for_each(|x| payload.push_array(x));
        return call.send_broadcast(payload).map(|()| xs.iter().copied().cloned().collect());
    }
    let mut payload = call.receive_broadcast(root)?;
    xs.iter().map(|x| payload.take_array(x)).collect()
}

fn payload_of(array: &Array) -> Payload {
    let mut payload = Payload::default();
    payload.push_array(array);
    payload
}

fn arrays(xs: &[impl StoredValues]) -> Vec<Array> {
    xs.iter().map(|x| x.array().clone()).collect()
}

fn each_into<T: From<Array>>(arrays: Vec<Array>) -> Vec<T> {
    arrays.into_iter().map(T::from).collect()
}
