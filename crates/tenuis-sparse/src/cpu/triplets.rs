//! From triplets in any order to CSR or CSC, with duplicates added in `f64`, in the order given.

use bytemuck::{bytes_of, bytes_of_mut, pod_read_unaligned};
use tenuis_core::kernel::{Buffer, Index};
use tenuis_core::{Result, Shape, with_index};
use tenuis_dense::kernel::radix_sort;
use tenuis_dense::prelude::*;

use super::buckets::Buckets;
use super::pieces::{Piece, write_pieces};
use super::{Real, is_tuned};
use crate::format::Structure;
use crate::pattern::Compressed;
use crate::sparse::Sparse;

/// Rows and columns are in range. The result has `i32` indices.
pub(crate) fn from_triplets(
    coords: [&Dense; 2],
    values: &Dense,
    shape: &Shape,
    structure: Structure,
) -> Result<Option<Sparse>> {
    let is_matrix = shape.len() == 2 && [Structure::CSR, Structure::CSC].contains(&structure);
    let longest = shape.iter().copied().fold(values.shape()[0], usize::max);
    if !is_matrix
        || !is_tuned(values.dtype(), values.device())
        || DType::index_for(longest) != DType::I32
    {
        return Ok(None);
    }
    let index = coords[0].dtype().promote(coords[1].dtype()).promote(DType::I32);
    let [lane, place] = structure.format.orient(coords).map(|coordinate| coordinate.packed(index));
    let (coords, values, lens) =
        ([&*lane?, &*place?], values.contiguous()?, structure.lanes(shape));
    let (pattern, values) = with_index!(index, |I| match values.dtype() {
        DType::F32 => compress::<f32, I, 3>(coords, &values, lens),
        _ => compress::<f64, I, 4>(coords, &values, lens),
    })?;
    Ok(Some(Sparse::new(shape, structure, pattern, values)))
}

/// A triplet travels as `WORDS` words: its lane, its place, and the bits of its value.
fn compress<T: Real, I: Index, const WORDS: usize>(
    coords: [&Dense; 2],
    values: &Dense,
    [lanes, places]: [usize; 2],
) -> Result<(Compressed, Dense)> {
    let ([lane, place], values) =
        (coords.map(|x| x.flat().as_slice::<I>()), values.flat().as_slice::<T>());
    let buckets = Buckets::new(lane, lanes, |range| {
        let triplets = lane[range.clone()].iter().zip(&place[range.clone()]).zip(&values[range]);
        triplets.map(|((lane, place), value)| {
            let mut words = [0; WORDS];
            (words[0], words[1]) = (lane.position() as u32, place.position() as u32);
            bytes_of_mut(&mut words)[8..].copy_from_slice(bytes_of(value));
            words
        })
    })?;
    let (tasks, place_bits) =
        (buckets.lanes().collect::<Vec<_>>(), places.next_power_of_two().ilog2());
    write_pieces(&tasks, &buckets.lens(), places, |piece: Piece<'_, T, i32>| {
        let Piece { lanes, lens, indices, values } = piece;
        let mut workspace = Buffer::<[u32; WORDS]>::scratch(2 * indices.len())?;
        let (items, spare) = workspace.split_at_mut(indices.len());
        let mut filled = 0;
        for piece in buckets.pieces(&lanes) {
            items[filled..][..piece.len()].copy_from_slice(piece);
            filled += piece.len();
        }
        let first = lanes.start as u32;
        let key =
            |words: [u32; WORDS]| u64::from(words[0] - first) << place_bits | u64::from(words[1]);
        let (mut count, mut last, mut total) = (0, u64::MAX, 0.0);
        lens.fill(0);
        for words in &*radix_sort(items, spare, buckets.bits + place_bits, key) {
            let value: T = pod_read_unaligned(&bytes_of(words)[8..]);
            if key(*words) == last {
                total += value.to_total();
                values[count - 1] = T::from_total(total);
            } else {
                (indices[count], values[count], last) = (words[1] as i32, value, key(*words));
                lens[(words[0] - first) as usize] += 1;
                (count, total) = (count + 1, value.to_total());
            }
        }
        Ok(count)
    })
}
