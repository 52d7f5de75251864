//! From dense rows to the kept values, and back. Elements move as bytes.

use tenuis_core::Result;
use tenuis_core::kernel::parallel;
use tenuis_dense::backend::Type;
use tenuis_dense::prelude::*;

use crate::pattern::{Grouped, PLACES_PER_BYTE, SLOTS_PER_BYTE, place_of};

/// Calls a function that is generic over the size of an element.
macro_rules! by_size {
    ($x:expr, $function:ident $arguments:tt) => {
        match $x.dtype().size() {
            1 => $function::<1> $arguments,
            2 => $function::<2> $arguments,
            4 => $function::<4> $arguments,
            8 => $function::<8> $arguments,
            _ => $function::<16> $arguments,
        }
    };
}

/// The elements of contiguous lanes at the entries, as a vector.
pub(crate) fn gather(pattern: &Grouped, lanes: &Dense) -> Result<Dense> {
    Dense::compute(Type::of(lanes).with_shape(pattern.lanes() * pattern.kept), |out| {
        by_size!(lanes, gather_as(pattern, lanes.flat().as_slice(), out.as_mut_slice()));
        Ok(())
    })
}

/// The lanes that hold contiguous values at the entries, and zeros elsewhere.
pub(crate) fn spread(pattern: &Grouped, values: &Dense) -> Result<Dense> {
    Dense::compute(Type::of(values).with_shape([pattern.lanes(), pattern.places]), |out| {
        by_size!(values, spread_as(pattern, values.flat().as_slice(), out.as_mut_slice()));
        Ok(())
    })
}

fn gather_as<const N: usize>(pattern: &Grouped, lanes: &[u8], out: &mut [u8]) {
    let lens = [pattern.places, pattern.kept];
    for_each_lane::<N>(pattern, lanes, out, lens, |codes, lane, values| {
        let bytes = lane.chunks(PLACES_PER_BYTE).zip(values.chunks_mut(SLOTS_PER_BYTE));
        for ((places, values), &byte) in bytes.zip(codes) {
            for (slot, value) in values.iter_mut().enumerate() {
                *value = places[place_of(slot, byte)];
            }
        }
    });
}

fn spread_as<const N: usize>(pattern: &Grouped, values: &[u8], out: &mut [u8]) {
    let lens = [pattern.kept, pattern.places];
    for_each_lane::<N>(pattern, values, out, lens, |codes, values, lane| {
        lane.fill([0; N]);
        let bytes = lane.chunks_mut(PLACES_PER_BYTE).zip(values.chunks(SLOTS_PER_BYTE));
        for ((places, values), &byte) in bytes.zip(codes) {
            for (slot, &value) in values.iter().enumerate() {
                places[place_of(slot, byte)] = value;
            }
        }
    });
}

/// Calls `work(codes, input, out)` with each lane's part of the three.
fn for_each_lane<const N: usize>(
    pattern: &Grouped,
    input: &[u8],
    out: &mut [u8],
    [input_len, out_len]: [usize; 2],
    work: impl Fn(&[u8], &[[u8; N]], &mut [[u8; N]]) + Sync,
) {
    let (codes, bytes) = (pattern.codes.flat().as_slice::<u8>(), pattern.codes.shape()[1]);
    let (input, out) = (input.as_chunks().0, out.as_chunks_mut().0);
    parallel::for_each_rows(out, out_len, pattern.places, |first, out| {
        for (lane, out) in (first..).zip(out.chunks_exact_mut(out_len)) {
            work(&codes[lane * bytes..][..bytes], &input[lane * input_len..][..input_len], out);
        }
    });
}
