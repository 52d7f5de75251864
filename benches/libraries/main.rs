//! Our matrix product beside faer's, and our fork-join beside rayon's parallel iterators.
//!
//! The contestants take turns in one process, and each one's median counts. The ratio is their time
//! over ours.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use faer::linalg::matmul::matmul;
use faer::traits::RealField;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;
use tenuis_core::kernel::parallel;
use tenuis_dense::Element;
use tenuis_dense::prelude::*;

const TURNS: usize = 9;
const TURN: Duration = Duration::from_millis(15);

/// The sizes `[m, k, n]` of a product, and whether each factor is stored transposed.
const PRODUCTS: [([usize; 3], [bool; 2]); 14] = [
    ([16, 16, 16], [false, false]),
    ([64, 64, 64], [false, false]),
    ([128, 128, 128], [false, false]),
    ([256, 256, 256], [false, false]),
    ([1024, 1024, 1024], [false, false]),
    ([2048, 2048, 2048], [false, false]),
    ([1024, 1024, 1024], [true, false]),
    ([1024, 1024, 1024], [false, true]),
    ([100_000, 64, 64], [false, false]),
    ([100_000, 128, 8], [false, false]),
    ([64, 100_000, 64], [true, false]),
    ([8, 2048, 2048], [false, false]),
    ([8, 2048, 2048], [false, true]),
    ([2048, 2048, 1], [false, false]),
];

fn main() -> Result<()> {
    println!("{:<36}{:>12}{:>12}{:>8}", "case", "ours, µs", "theirs, µs", "ratio");
    for (sizes, transposed) in PRODUCTS {
        product::<f32>(sizes, transposed)?;
        product::<f64>(sizes, transposed)?;
    }
    for power in [17, 18, 19, 20, 22, 24] {
        pass_over_memory(1 << power);
    }
    Ok(())
}

/// Ours allocates its result. faer is spared that, and has the better of one thread and all.
fn product<T>([m, k, n]: [usize; 3], transposed: [bool; 2]) -> Result<()>
where
    T: Element + RealField + From<f32> + Into<f64>,
{
    let (a, our_a) = factor::<T>([m, k], transposed[0])?;
    let (b, our_b) = factor::<T>([k, n], transposed[1])?;
    let (a, b) = (view(&a, [m, k], transposed[0]), view(&b, [k, n], transposed[1]));
    let theirs = |out: &mut [T], threads| {
        let out = MatMut::from_row_major_slice_mut(out, m, n);
        matmul(out, Accum::Replace, a, b, T::from(1.0), threads);
    };
    let [mut serial, mut threaded] = [(); 2].map(|()| vec![T::from(0.0); m * n]);
    let [ours, one, all] = medians([
        &mut || drop(black_box(our_a.matmul(&our_b))),
        &mut || theirs(&mut serial, Par::Seq),
        &mut || theirs(&mut threaded, Par::rayon(0)),
    ]);
    let wide: fn(T) -> f64 = T::into;
    let is_close = |(x, y)| f64::abs(wide(x) - wide(y)) < 1e-5 * k as f64;
    let result = our_a.matmul(&our_b)?.to_vec::<T>()?;
    ensure!(result.into_iter().zip(threaded).all(is_close), "the products differ");
    let [left, right] = transposed.map(|is_transposed| if is_transposed { 'T' } else { 'N' });
    report(&format!("matmul {} {m}×{k}×{n} {left}{right}", T::DTYPE), ours, one.min(all));
    Ok(())
}

/// The elements of a random matrix, and our array of the same.
fn factor<T: Element + From<f32>>(
    [rows, columns]: [usize; 2],
    transposed: bool,
) -> Result<(Vec<T>, Dense)> {
    let elements = Vec::from_iter((0..rows * columns).map(|_| T::from(fastrand::f32() - 0.5)));
    let flat = Dense::from_slice(&elements, elements.len())?;
    let array = match transposed {
        true => flat.reshape([columns, rows])?.t()?,
        false => flat.reshape([rows, columns])?,
    };
    Ok((elements, array))
}

fn view<T>(elements: &[T], [rows, columns]: [usize; 2], transposed: bool) -> MatRef<'_, T> {
    match transposed {
        true => MatRef::from_column_major_slice(elements, rows, columns),
        false => MatRef::from_row_major_slice(elements, rows, columns),
    }
}

/// `y += x`, back to back, with the same loop and the same tasks on both sides.
fn pass_over_memory(len: usize) {
    #[inline(never)]
    fn add((y, x): (&mut [f32], &[f32])) {
        y.iter_mut().zip(x).for_each(|(y, x)| *y += x);
    }
    let (x, task) = (vec![1.0; len], parallel::task_len(1));
    let [mut y, mut z] = [(); 2].map(|()| x.clone());
    let [ours, theirs] = medians([
        &mut || parallel::for_each(y.chunks_mut(task).zip(x.chunks(task)), add),
        &mut || z.par_chunks_mut(task).zip(x.par_chunks(task)).for_each(add),
    ]);
    report(&format!("threads, {len} elements"), ours, theirs);
}

/// The seconds that a call of each contestant takes.
fn medians<const N: usize>(mut contestants: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut turns = [(); TURNS].map(|()| contestants.each_mut().map(|run| turn(run)));
    std::array::from_fn(|contestant| {
        turns.sort_by(|a, b| a[contestant].total_cmp(&b[contestant]));
        turns[TURNS / 2][contestant]
    })
}

fn turn(run: &mut dyn FnMut()) -> f64 {
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < TURN {
        run();
        calls += 1;
    }
    start.elapsed().as_secs_f64() / f64::from(calls)
}

fn report(case: &str, ours: f64, theirs: f64) {
    println!("{case:<36}{:>12.2}{:>12.2}{:>8.2}", ours * 1e6, theirs * 1e6, theirs / ours);
}
