//! The steps of an LSTM and a GRU and their gradients, each in one pass.
//!
//! A row of each array is one or several *parts* as wide as the state, such as an LSTM's four gates.
//! A kernel is a function from the values of one unit in all the operands' parts to those in the
//! results' parts.

use std::array::from_fn;

use tenuis_core::Result;
use tenuis_core::kernel::parallel;
use tenuis_core::kernel::simd::{Isa, vectorize};

use super::{Float, elements, for_float, row_len};
use crate::composite::Few;
use crate::prelude::*;
use crate::primitive::Type;

/// The work for one unit of one row, in additions.
const UNIT_COST: usize = 24;

/// Defines a kernel by its function of one unit.
macro_rules! kernel {
    ($name:ident, |$isa:ident, $parts:pat_param| $body:expr) => {
        pub(crate) fn $name(operands: &[&Dense], results: &[Type]) -> Result<Few<Dense>> {
            fn run<T: Float>(operands: &[&Dense], results: &[Type]) -> Result<Few<Dense>> {
                for_each_unit::<T, _, _>(
                    operands,
                    results,
                    #[inline(always)]
                    |$isa, $parts| $body,
                )
            }
            for_float!(operands[0], run(operands, results))
        }
    };
}

kernel!(lstm, |isa, [xi, xf, xg, xo, hi, hf, hg, ho, cell]| {
    let [.., o, next] = lstm_gates(isa, [xi + hi, xf + hf, xg + hg, xo + ho], cell);
    [o * T::fast_tanh(isa, next), next]
});

kernel!(lstm_gradient, |isa, [xi, xf, xg, xo, hi, hf, hg, ho, cell, of_hidden, of_next]| {
    let [i, f, g, o, next] = lstm_gates(isa, [xi + hi, xf + hf, xg + hg, xo + ho], cell);
    let squashed = T::fast_tanh(isa, next);
    let of_next = of_hidden * o * tanh_slope(squashed) + of_next;
    [
        of_next * g * sigmoid_slope(i),
        of_next * cell * sigmoid_slope(f),
        of_next * i * tanh_slope(g),
        of_hidden * squashed * sigmoid_slope(o),
        of_next * f,
    ]
});

kernel!(gru, |isa, [xr, xz, xn, hr, hz, hn, hidden]| {
    let [_, z, n] = gru_gates(isa, [xr + hr, xz + hz, xn, hn]);
    [(hidden - n) * z + n]
});

kernel!(gru_gradient, |isa, [xr, xz, xn, hr, hz, hn, hidden, g]| {
    let [r, z, n] = gru_gates(isa, [xr + hr, xz + hz, xn, hn]);
    let of_n = g * (T::ONE - z) * tanh_slope(n);
    let (of_r, of_z) = (of_n * hn * sigmoid_slope(r), g * (hidden - n) * sigmoid_slope(z));
    [of_r, of_z, of_n, of_r, of_z, of_n * r, g * z]
});

#[inline(always)]
fn lstm_gates<T: Float>(isa: Isa, [i, f, g, o]: [T; 4], cell: T) -> [T; 5] {
    let (i, f, o) = (T::fast_sigmoid(isa, i), T::fast_sigmoid(isa, f), T::fast_sigmoid(isa, o));
    let g = T::fast_tanh(isa, g);
    [i, f, g, o, f * cell + i * g]
}

#[inline(always)]
fn gru_gates<T: Float>(isa: Isa, [r, z, xn, hn]: [T; 4]) -> [T; 3] {
    let r = T::fast_sigmoid(isa, r);
    [r, T::fast_sigmoid(isa, z), T::fast_tanh(isa, r * hn + xn)]
}

#[inline(always)]
fn sigmoid_slope<T: Float>(y: T) -> T {
    y * (T::ONE - y)
}

#[inline(always)]
fn tanh_slope<T: Float>(y: T) -> T {
    T::ONE - y * y
}

/// The operands have `I` parts in all, of which the third operand is one, and the results have `O`.
fn for_each_unit<T: Float, const I: usize, const O: usize>(
    operands: &[&Dense],
    results: &[Type],
    unit: impl Fn(Isa, [T; I]) -> [T; O] + Sync,
) -> Result<Few<Dense>> {
    let operands = operands.iter().map(|x| x.contiguous()).collect::<Result<Few<_>>>()?;
    let blank = |ty: &Type| Dense::compute(ty.clone(), |_| Ok(()));
    let mut results = results.iter().map(blank).collect::<Result<Few<_>>>()?;
    let (width, rows) =
        (row_len(&operands[2]), parallel::task_len(UNIT_COST * row_len(&operands[2])));

    // Each part from its first row on, and the distance between its rows.
    let mut parts = operands.iter().flat_map(|x| {
        (0..row_len(x)).step_by(width).map(|start| (&elements::<T>(x)[start..], row_len(x)))
    });
    let parts: [_; I] = from_fn(|_| parts.next().expect("the operands have their types"));
    let count = elements::<T>(&operands[2]).len() / width;
    let mut shares = Few::new();
    for result in &mut results {
        let len = row_len(result);
        shares.push((result.storage_mut()?.as_mut_slice::<T>().chunks_mut(rows * len), len));
    }
    let tasks = parallel::ranges(count, rows).map(|rows| {
        (
            rows,
            Few::from_iter(shares.iter_mut().flat_map(|(tasks, len)| Some((tasks.next()?, *len)))),
        )
    });
    parallel::for_each(tasks, |(rows, mut outputs)| {
        vectorize(
            #[inline(always)]
            |isa| {
                for (own_row, row) in rows.enumerate() {
                    let inputs = parts.map(|(part, stride)| &part[row * stride..][..width]);
                    let mut outputs = outputs.iter_mut().flat_map(|(output, stride)| {
                        output[own_row * *stride..][..*stride].chunks_mut(width)
                    });
                    let outputs =
                        from_fn(|_| outputs.next().expect("the results have their types"));
                    one_row(isa, inputs, &unit, outputs);
                }
            },
        );
    });
    drop(shares);
    Ok(results)
}

/// Values pass through arrays on the stack. The compiler knows that those do not overlap, and a
/// row's last few units are computed as a whole vector.
#[inline(always)]
fn one_row<T: Float, const I: usize, const O: usize>(
    isa: Isa,
    inputs: [&[T]; I],
    unit: &impl Fn(Isa, [T; I]) -> [T; O],
    mut outputs: [&mut [T]; O],
) {
    const LANES: usize = 16;
    let (mut given, mut made) = ([[T::ZERO; LANES]; I], [[T::ZERO; LANES]; O]);
    for start in (0..inputs[0].len()).step_by(LANES) {
        for (lanes, input) in given.iter_mut().zip(&inputs) {
            match input[start..].first_chunk() {
                Some(whole) => *lanes = *whole,
                None => lanes[..input.len() - start].copy_from_slice(&input[start..]),
            }
        }
        for lane in 0..LANES {
            let mut values = [T::ZERO; I];
            values.iter_mut().zip(&given).for_each(|(value, lanes)| *value = lanes[lane]);
            made.iter_mut().zip(unit(isa, values)).for_each(|(lanes, value)| lanes[lane] = value);
        }
        for (lanes, output) in made.iter().zip(&mut outputs) {
            let rest = &mut output[start..];
            match rest.first_chunk_mut() {
                Some(whole) => *whole = *lanes,
                None => rest.copy_from_slice(&lanes[..rest.len()]),
            }
        }
    }
}
