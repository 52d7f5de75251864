//! Optimizers' steps, each one pass over the rows that it changes.

mod formulas;

use std::array::from_fn;
use std::ops::Range;

use bytemuck::Pod;
use half::slice::HalfFloatSliceExt;
use tenuis_core::internal::{Index, Storage, UpdateGradient, UpdateRows, UpdateRule, parallel};
use tenuis_core::{DType, bf16, f16, with_index};

use self::formulas::{Rows, sweep};

pub(super) fn update(
    mut rule: UpdateRule,
    gradient: UpdateGradient<'_>,
    weight: &mut Storage,
    states: &mut [&mut Storage],
) {
    if let Some(scale) = gradient.scale {
        let scale = match scale.dtype() {
            DType::F32 => scale.as_slice::<f32>()[0].into(),
            _ => scale.as_slice::<f64>()[0],
        };
        if scale == 0.0 || !scale.is_finite() {
            return;
        }
        rule.scale *= scale;
    }
    let rule = &rule;
    match weight.dtype() {
        DType::F16 => split(gradient, weight, states, |rows| sweep_halves::<f16>(rule, rows)),
        DType::BF16 => split(gradient, weight, states, |rows| sweep_halves::<bf16>(rule, rows)),
        DType::F32 => split(gradient, weight, states, |rows| sweep::<f32>(rule, rows)),
        _ => split(gradient, weight, states, |rows| sweep::<f64>(rule, rows)),
    }
}

/// Cuts the weight and the states into runs, and hands each to `work` with its gradient.
fn split<T: Pod + Send + Sync, A: Pod + Send>(
    UpdateGradient { values, rows, .. }: UpdateGradient<'_>,
    weight: &mut Storage,
    states: &mut [&mut Storage],
    work: impl Fn(Rows<'_, T, A>) + Sync,
) {
    let (values, len) = (values.as_slice::<T>(), weight.len());
    let row_len = states.first().map_or(1, |state| len.div_ceil(state.len()));
    let width = rows.map_or(row_len, |rows| rows.width);
    let task_rows = parallel::task_len(width * (1 + states.len()) + 1);
    let mut cuts: Vec<_> = match rows {
        Some(rows) if rows.is_lazy => {
            let firsts = (task_rows..rows.positions.len).step_by(task_rows);
            [0].into_iter().chain(firsts.map(|first| start_of(rows, first))).collect()
        }
        _ => (0..len).step_by(task_rows * width).collect(),
    };
    cuts.push(len);

    let (mut weight, mut rest) = (weight.as_mut_slice::<T>(), <[&mut [A]; 3]>::default());
    let is_paired = states.first().is_some_and(|state| state.len() > len);
    for (k, state) in states.iter_mut().enumerate() {
        rest[if is_paired { 2 * k } else { k }] = state.as_mut_slice();
    }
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
                return work(Rows { gradient, starts, width, weight, states });
            }
            Some(rows) => {
                filled = fill_in(values, rows, run);
                &filled
            }
            None => &values[run],
        };
        work(Rows { gradient, starts: &[0], width: gradient.len(), weight, states });
    });
}

/// Takes `len` elements off a slice.
fn take_front<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    rest.split_off_mut(..len).expect("the runs add up to it")
}

/// Where in the weight one of the rows starts.
fn start_of(UpdateRows { positions, width, .. }: UpdateRows<'_>, row: usize) -> usize {
    with_index!(positions.dtype(), |I| positions.as_slice::<I>()[row].position() * width)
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

/// Steps the master copy of the weight, or else a passing copy of each row, and rounds that.
fn sweep_halves<H>(rule: &UpdateRule, rows: Rows<'_, H, f32>)
where
    [H]: HalfFloatSliceExt,
{
    let Rows { gradient, starts, width, weight, mut states } = rows;
    let (gradient, master) = (&gradient.to_f32_vec(), std::mem::take(&mut states[rule.states()]));
    if !master.is_empty() {
        sweep(rule, Rows { gradient, starts, width, weight: master, states });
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
        sweep(rule, Rows { gradient, starts: &[0], width, weight: &mut wide, states });
        weight[start..][..width].convert_from_f32_slice(&wide);
    }
}
