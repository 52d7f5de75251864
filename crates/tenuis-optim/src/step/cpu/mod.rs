//! Fused steps on the CPU: cutting the work into tasks, and widening halves.

mod rows;

use std::array::from_fn;
use std::ops::Range;

use bytemuck::Pod;
use half::slice::HalfFloatSliceExt;
use tenuis_core::device::{Flat, UpdateGradient, UpdateKernel, UpdateRows};
use tenuis_core::kernel::{Index, Storage, parallel};
use tenuis_core::{DType, bf16, f16, with_index};

pub(crate) use self::rows::{Real, Rows};

/// A rule's loop over some rows, given the rate and the rule's settings.
type Sweep<A> = fn(Rows<'_, A>, A, [f64; 4]);

pub(super) type Sweeps = (Sweep<f32>, Sweep<f64>);

pub(super) fn update(
    numbers: &UpdateKernel,
    (sweep_f32, sweep_f64): Sweeps,
    gradient: UpdateGradient<'_>,
    weight: &mut Storage,
    states: &mut [&mut Storage],
    master: Option<&mut Storage>,
) {
    let mut states = states.iter_mut().map(|state| &mut **state);
    let states = [states.next(), states.next(), master];
    let f32s = |rows: Rows<'_, f32>| sweep_f32(rows, numbers.lr as f32, numbers.settings);
    let f64s = |rows: Rows<'_, f64>| sweep_f64(rows, numbers.lr, numbers.settings);
    match weight.dtype() {
        DType::F16 => split(numbers, gradient, weight, states, |rows| widened::<f16>(rows, f32s)),
        DType::BF16 => split(numbers, gradient, weight, states, |rows| widened::<bf16>(rows, f32s)),
        DType::F32 => split(numbers, gradient, weight, states, f32s),
        _ => split(numbers, gradient, weight, states, f64s),
    }
}

/// Cuts the weight and the states into runs, and hands each to `work` with its gradient.
fn split<T: Pod + Send + Sync, A: Pod + Send>(
    numbers: &UpdateKernel,
    UpdateGradient { values, rows, .. }: UpdateGradient<'_>,
    weight: &mut Storage,
    states: [Option<&mut Storage>; 3],
    work: impl Fn(Rows<'_, A, T>) + Sync,
) {
    let (values, len) = (values.as_slice::<T>(), weight.len());
    let row_len = states[0].as_ref().map_or(1, |state| len / state.len());
    let width = rows.map_or(row_len, |rows| rows.width);
    let task_rows = parallel::task_len(width * (1 + states.iter().flatten().count()) + 1);
    let mut cuts: Vec<_> = match rows {
        Some(rows) if rows.is_lazy => {
            let firsts = (task_rows..rows.positions.len).step_by(task_rows);
            let starts = firsts.map(|first| position(rows.positions, first) * width);
            [0].into_iter().chain(starts).collect()
        }
        _ => (0..len).step_by(task_rows * width).collect(),
    };
    cuts.push(len);

    let mut weight = weight.as_mut_slice::<T>();
    let mut rest = states.map(|state| state.map(Storage::as_mut_slice::<A>).unwrap_or_default());
    let widths = rest.each_ref().map(|state| state.len() / (len / width));
    let tasks = cuts.array_windows().enumerate().map(|(task, &[start, end])| {
        let states = from_fn(|k| take_front(&mut rest[k], (end - start) / width * widths[k]));
        (task * task_rows, start..end, take_front(&mut weight, end - start), states)
    });
    parallel::for_each(tasks, |(first, run, weight, states)| {
        let filled;
        let gradient = match rows {
            Some(rows) if rows.is_lazy => {
                let own = first..rows.positions.len.min(first + task_rows);
                let gradient = &values[own.start * width..own.end * width];
                let starts = &starts_within(rows, own, run.start);
                return work(Rows { numbers, gradient, starts, width, weight, states });
            }
            Some(rows) => {
                filled = fill_in(values, rows, run);
                &filled
            }
            None => &values[run],
        };
        work(Rows { numbers, gradient, starts: &[0], width: gradient.len(), weight, states });
    });
}

/// Takes `len` elements off a slice.
fn take_front<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    rest.split_off_mut(..len).expect("the runs add up to it")
}

pub(super) fn position(positions: Flat<'_>, at: usize) -> usize {
    with_index!(positions.dtype(), |I| positions.as_slice::<I>()[at].position())
}

/// Where some of the rows start, counted from `origin`.
fn starts_within(rows: UpdateRows<'_>, some: Range<usize>, origin: usize) -> Vec<usize> {
    with_index!(rows.positions.dtype(), |I| {
        let positions = &rows.positions.as_slice::<I>()[some];
        positions.iter().map(|row| row.position() * rows.width - origin).collect()
    })
}

/// The gradient of a run of the weight, with zeros for the absent rows.
fn fill_in<T: Pod>(values: &[T], rows: UpdateRows<'_>, run: Range<usize>) -> Vec<T> {
    let [first, end] = [run.start, run.end].map(|bound| {
        with_index!(rows.positions.dtype(), |I| {
            rows.positions
                .as_slice::<I>()
                .partition_point(|row| row.position() * rows.width < bound)
        })
    });
    let (mut filled, stored) = (vec![T::zeroed(); run.len()], &values[first * rows.width..]);
    let starts = starts_within(rows, first..end, run.start);
    for (start, row) in starts.into_iter().zip(stored.chunks_exact(rows.width)) {
        filled[start..][..rows.width].copy_from_slice(row);
    }
    filled
}

/// Steps the master copy of a half weight, or else a passing copy of each row, and rounds that.
fn widened<H>(rows: Rows<'_, f32, H>, sweep: impl Fn(Rows<'_, f32>))
where
    [H]: HalfFloatSliceExt,
{
    let Rows { numbers, gradient, starts, width, weight, mut states } = rows;
    let (gradient, master) = (&gradient.to_f32_vec(), std::mem::take(&mut states[2]));
    if !master.is_empty() {
        sweep(Rows { numbers, gradient, starts, width, weight: master, states });
        for &start in starts {
            weight[start..][..width].convert_from_f32_slice(&master[start..][..width]);
        }
        return;
    }
    let mut wide = vec![0.0; width];
    let rows = weight.len() / width;
    for (&start, gradient) in starts.iter().zip(gradient.chunks_exact(width)) {
        let states = states.each_mut().map(|state| {
            let own_width = state.len() / rows;
            &mut state[start / width * own_width..][..own_width]
        });
        weight[start..][..width].convert_to_f32_slice(&mut wide);
        sweep(Rows { numbers, gradient, starts: &[0], width, weight: &mut wide, states });
        weight[start..][..width].convert_from_f32_slice(&wide);
    }
}
