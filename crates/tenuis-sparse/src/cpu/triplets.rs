//! Putting coordinates in row-major order, and adding up the values of those that repeat.
//!
//! An entry's key is the bits of its coordinates side by side. The sort is stable, so duplicates are
//! added in the order in which they were given.

use tenuis_core::kernel::simd::vectorize;
use tenuis_core::kernel::tuning::RANDOM_ACCESS_COST;
use tenuis_core::kernel::{Buffer, Index, Storage, parallel, try_collect};
use tenuis_core::{Result, Shape, with_index, with_type};
use tenuis_dense::kernel::{counts_to_starts, radix_sort};
use tenuis_dense::prelude::*;

use super::buckets::{Buckets, Cut, Entry, Keys, Word, bits_for, with_words};
use super::{Output, Real, is_tuned};
use crate::format::Structure;
use crate::pattern::{Compressed, Merge};
use crate::sparse::Sparse;

/// A CSR or CSC matrix with `i32` indices, from rows and columns that are in range.
pub(crate) fn from_triplets(
    coords: [&Dense; 2],
    values: &Dense,
    shape: &Shape,
    structure: Structure,
) -> Result<Option<Sparse>> {
    let longest = shape.iter().take(2).copied().fold(values.shape()[0], usize::max);
    if ![Structure::CSR, Structure::CSC].contains(&structure)
        || DType::index_for(longest) != DType::I32
    {
        return Ok(None);
    }
    let (coords, lens) = (structure.format.orient(coords), structure.lanes(shape));
    let travelling = Some(values).filter(|values| super::are_words(values));
    let Some(sorted) = sort_cells(&coords, &lens, travelling, DType::I32)? else { return Ok(None) };
    let Sorted { cells, words, starts } = sorted;
    let values = match travelling {
        Some(_) => Merge { order: None, starts }.fold(&words)?,
        None => Merge { order: Some(words), starts }.fold(values)?,
    };
    // A view of the places would keep the lanes alive.
    let (lanes, places) = (cells.select(0, 0)?, cells.select(1, 0)?.copied(DType::I32)?);
    let pattern = Compressed::from_sorted([&lanes, &places], lens, DType::I32)?;
    Ok(Some(Sparse::new(shape, structure, pattern, values.contiguous()?)))
}

/// Entries in row-major order.
pub(crate) struct Sorted {
    /// The distinct coordinates, with a row for each axis.
    pub(crate) cells: Dense,
    /// The value or the `i32` number of every entry.
    pub(crate) words: Dense,
    /// If a cell repeats: where among the words each one starts, and where the last one ends.
    pub(crate) starts: Option<Dense>,
}

/// Sorts the entries that have these coordinates on axes of these lengths. `values`
/// [`are_words`](super::are_words), and `index` holds any coordinate.
pub(crate) fn sort_cells(
    coords: &[&Dense],
    lens: &[usize],
    values: Option<&Dense>,
    index: DType,
) -> Result<Option<Sorted>> {
    let bits: Vec<u32> = lens.iter().map(|&len| bits_for(len)).collect();
    let Some(first) = coords.first().filter(|first| first.device().is_cpu()) else {
        return Ok(None);
    };
    let (len, all_bits) = (first.shape()[0], bits.iter().sum::<u32>());
    if all_bits >= usize::BITS || DType::index_for(len) != DType::I32 {
        return Ok(None);
    }
    let coords = coords.iter().map(|x| x.packed(x.dtype().promote(DType::I32)));
    let (coords, values) = (try_collect(coords)?, values.map(Dense::contiguous).transpose()?);
    let keys = |first: usize, keys: &mut [u64]| {
        keys.fill(0);
        for (coordinate, &bits) in coords.iter().zip(&bits) {
            with_index!(coordinate.dtype(), |I| {
                append_bits(keys, &coordinate.flat().as_slice::<I>()[first..], bits);
            });
        }
    };
    let cut = Cut::new(len, lens[0] << (all_bits - bits[0]), 0);
    let word = values.as_ref().map_or(DType::I32, Dense::dtype);
    with_words!(cut, word, sort(len, cut, (&keys, &bits), values.as_ref(), index)).map(Some)
}

fn append_bits<I: Index>(keys: &mut [u64], coordinate: &[I], bits: u32) {
    vectorize(
        #[inline(always)]
        move |_| {
            for (key, at) in keys.iter_mut().zip(coordinate) {
                *key = *key << bits | at.position() as u64;
            }
        },
    );
}

fn sort<K: Word, W: Word>(
    len: usize,
    cut: Cut,
    (keys, bits): (Keys, &[u32]),
    values: Option<&Dense>,
    index: DType,
) -> Result<Sorted> {
    let mut buckets = Buckets::<K, W>::deal(len, cut, [keys; 2], values)?;
    let counts = parallel::map(buckets.iter_mut(), |entries| sort_bucket(entries, cut.shift));
    let (counts, lens) = (try_collect(counts.into_iter())?, buckets.lens.clone());
    let (count, mut firsts) = (counts.iter().sum::<usize>(), lens.clone());
    counts_to_starts(&mut firsts);

    let mut cells = Storage::scratch(index, bits.len() * count, &Device::cpu())?;
    let mut words = Storage::scratch(values.map_or(DType::I32, Dense::dtype), len, &Device::cpu())?;
    let has_repeats = count < len;
    let mut starts = Output::<i32>::new(if has_repeats { count + 1 } else { 1 })?;
    *starts.slice().last_mut().expect("it has room for the end") = len as i32;
    let mut rows: Vec<_> =
        cells.as_mut_slice::<u8>().chunks_mut((count * index.size()).max(1)).collect();
    let cell_parts = counts.iter().map(|count| {
        Vec::from_iter(rows.iter_mut().filter_map(|row| row.split_off_mut(..count * index.size())))
    });
    let word_parts = parallel::split_mut(words.as_mut_slice::<W>(), lens.iter().copied());
    let start_lens = counts.iter().map(|&count| if has_repeats { count } else { 0 });
    let parts = cell_parts.zip(word_parts).zip(parallel::split_mut(starts.slice(), start_lens));
    let tasks = buckets.iter_mut().zip(firsts).enumerate().zip(parts);
    parallel::for_each(tasks, |((bucket, (entries, first)), ((cells, words), starts))| {
        words.iter_mut().zip(&*entries).for_each(|(word, entry)| *word = entry.word);
        if has_repeats {
            drop_repeats(entries, first, starts);
        }
        let (high, mut shift) = ((bucket as u64) << cut.shift, bits.iter().sum::<u32>());
        for (out, &bits) in cells.into_iter().zip(bits) {
            shift -= bits;
            with_index!(index, |I| {
                read_bits::<K, W, I>(entries, high, [shift, bits], bytemuck::cast_slice_mut(out));
            });
        }
    });
    Ok(Sorted {
        cells: Dense::from_storage(cells, [bits.len(), count]),
        words: Dense::from_storage(words, len),
        starts: has_repeats.then(|| starts.finish()),
    })
}

/// Returns how many distinct keys there are.
fn sort_bucket<K: Word, W: Word>(entries: &mut [Entry<K, W>], bits: u32) -> Result<usize> {
    if !entries.is_sorted_by_key(|entry| entry.key()) {
        let mut spare = Buffer::scratch(entries.len())?;
        if radix_sort(entries, &mut spare, bits, Entry::key).as_ptr() != entries.as_ptr() {
            entries.copy_from_slice(&spare);
        }
    }
    Ok(entries.len() - entries.array_windows().filter(|[a, b]| a.key() == b.key()).count())
}

/// Moves the first entry of each key to the front, and notes where it was, counting from `first`.
fn drop_repeats<K: Word, W: Word>(entries: &mut [Entry<K, W>], first: usize, starts: &mut [i32]) {
    let (mut count, mut last) = (0, u64::MAX);
    for at in 0..entries.len() {
        let (entry, Some(start)) = (entries[at], starts.get_mut(count)) else { break };
        (entries[count], *start) = (entry, (first + at) as i32);
        count += usize::from(std::mem::replace(&mut last, entry.key()) != entry.key());
    }
}

fn read_bits<K: Word, W: Word, I: Index>(
    entries: &[Entry<K, W>],
    high: u64,
    [shift, bits]: [u32; 2],
    out: &mut [I],
) {
    vectorize(
        #[inline(always)]
        move |_| {
            for (out, entry) in out.iter_mut().zip(entries) {
                *out = I::at(((high | entry.key()) >> shift & ((1 << bits) - 1)) as usize);
            }
        },
    );
}

/// The sum of each run of values, in `f64`. No run is empty.
pub(crate) fn run_sums(values: &Dense, starts: &Dense) -> Result<Option<Dense>> {
    let dtype = values.dtype();
    if !is_tuned(dtype, values.device()) || values.ndim() > 1 || starts.dtype() != DType::I32 {
        return Ok(None);
    }
    let (values, starts) = (values.contiguous()?, starts.flat().as_slice());
    with_type!(dtype in [F32, F64], |T| add_runs::<T>(values.flat().as_slice(), starts)).map(Some)
}

fn add_runs<T: Real>(values: &[T], starts: &[i32]) -> Result<Dense> {
    let mut out = Output::<T>::new(starts.len() - 1)?;
    parallel::for_each_rows(out.slice(), 1, RANDOM_ACCESS_COST, |first, sums| {
        for (sum, [start, end]) in sums.iter_mut().zip(starts[first..].array_windows()) {
            *sum = match &values[start.position()..end.position()] {
                &[value] => value,
                run => T::from_total(run.iter().map(|value| value.to_total()).sum()),
            };
        }
    });
    Ok(out.finish())
}
