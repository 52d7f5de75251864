//! Seeded programs of nested loops and branches.

use fastrand::Rng;
use tenuis_autograd::prelude::*;
use tenuis_graph::Options;

use crate::compare::{every_setting, model, noise, sparse_noise};

/// What every part of a program may use. The other values are `[3, 4]`.
pub(crate) struct Shared<'a, V> {
    pub(crate) rows: &'a V,
    pub(crate) weights: &'a V,
    pub(crate) links: &'a V,
}

fn pick<V: Clone>(random: &mut Rng, values: &[V]) -> V {
    // The newer of two, so that programs are deep.
    values[random.usize(..values.len()).max(random.usize(..values.len()))].clone()
}

/// The root of `level`, as a function of `x`. At level 0 its slope is infinite, so that even a
/// gradient of zeros must not reach it.
fn steep<V: Ops>(x: &V, level: &V) -> Result<V> {
    (x - x.detach() + level).sqrt()
}

/// Adds some values to those in reach, and gives two.
pub(crate) fn block<V: Ops>(
    seed: u64,
    depth: usize,
    shared: &Shared<V>,
    mut values: Vec<V>,
) -> Result<[V; 2]> {
    let mut random = Rng::with_seed(seed);
    for _ in 0..random.usize(2..6) {
        let (a, b, seed) = (pick(&mut random, &values), pick(&mut random, &values), random.u64(..));
        let inner = |seed, more: &[V]| block(seed, depth - 1, shared, [&values, more].concat());
        let new = match random.usize(..if depth == 0 { 12 } else { 23 }) {
            0 => vec![a.tanh()?],
            1 => vec![(a * 0.5 + b).sin()?],
            2 => vec![a * b.sigmoid()?],
            3 | 4 => vec![a.matmul(shared.weights)? * 0.5],
            5 => vec![&a - b.mean(keepdims(random.isize(0..2)))?],
            6 => vec![V::concat(&[&a.chunk(2, 1)?[1], &b.chunk(2, 1)?[0]], 1)?],
            7 => vec![shared.links.matmul(&a)? * 0.5],
            8 => vec![a.greater(0.1)?.if_else(&a, b * 0.25)?],
            9 => vec![shared.weights.take([3, 0, 3], 0)? * a.detach().cos()?],
            10 => vec![a.flip(0)?.softmax(1)? + V::full([4], 0.5, DType::F64)?.exp()?],
            11 => vec![a.matmul(&b.t()?)?.tanh()?.matmul(&a)?.tanh()?],
            12..15 => {
                let rows = shared.rows.narrow(0, random.usize(..4), 0)?;
                let (ys, last) = foreach(rows, [a, b], |x, [a, b]| {
                    let [y, next] = inner(seed, &[b.clone(), x, a.clone()])?;
                    Ok((y, if seed % 3 == 0 { [b, a] } else { [next.tanh()?, a] }))
                })?;
                [vec![ys.sum(0)?.tanh()?], last.to_vec()].concat()
            }
            15 => {
                let (limit, most) = (random.i64(0..4), random.usize(..4));
                let test = |(i, _): &(V, V)| i.less(limit);
                let (ys, (_, last), steps) =
                    while_loop((V::new(0_i64)?, a), most, test, |(i, a)| {
                        let [y, next] = inner(seed, &[a])?;
                        Ok((y, (i + 1, next.tanh()?)))
                    })?;
                vec![ys.sum(0)?.tanh()? + steps, last]
            }
            // In these four, what is steep is never used, which is known only in a run.
            16 | 17 => {
                let is_used = a.sum(..)?.greater(0.05)?;
                let root = steep(&b, &is_used)?;
                let yes = || inner(seed, std::slice::from_ref(&root));
                cond(&is_used, yes, || inner(!seed, &[]))?.to_vec()
            }
            18 => {
                // A new state is read `delay` steps later.
                let (steps, delay) = (random.i64(0..4), random.i64(1..3));
                let is_read = V::arange(0, steps, 1, DType::I64)?.less(steps - delay)?;
                let (ys, _) = foreach(is_read, vec![a; delay as usize], |is_read, mut line| {
                    let [y, next] = inner(seed, &[line.remove(0)])?;
                    line.push(steep(&next, &is_read)?);
                    Ok((y, line))
                })?;
                vec![ys.sum(0)?.tanh()?]
            }
            19 => {
                let is_last = V::new([false, false, true])?;
                let step = |(is_last, x): (V, V), _| Ok(((), steep(&(x * &b), &is_last)?));
                vec![foreach((&is_last, shared.rows), a, step)?.1]
            }
            20 => {
                let limit = V::new(random.i64(0..3))?;
                let (root, test) = (steep(&b, &limit)?, |(i, _): &(V, V)| i.less(&limit));
                let step = |(i, a): (V, V)| Ok(((), (i + 1, (a * &root).tanh()?)));
                vec![while_loop((V::new(0_i64)?, a), 3, test, step)?.1.1]
            }
            _ => cond(&a.sum(..)?.greater(0.05)?, || inner(seed, &[]), || inner(!seed, &[]))?
                .to_vec(),
        };
        values.extend(new);
    }
    Ok([pick(&mut random, &values), pick(&mut random, &values)])
}

fn check(seed: u64, wrt: &[usize], orders: usize, settings: &[Options]) -> Result<()> {
    let links = sparse_noise(seed, &[3, 3], Format::Csr);
    let inputs =
        [noise(seed + 1, &[3, 4]), noise(seed + 2, &[3, 3, 4]), noise(seed + 3, &[4, 4]), links];
    println!("seed {seed}");
    model!(|[x, rows, weights, links]| block(
        seed,
        2,
        &Shared { rows, weights, links },
        vec![x.clone()]
    )?)
    .check_some(&inputs, wrt, orders, settings)
}

#[test]
fn values_and_two_orders_of_gradients_agree_with_each_pass_off() -> Result<()> {
    (0..40).try_for_each(|seed| check(seed, &[0, 1, 2, 3], 2, &every_setting()))
}

#[test]
fn gradients_agree_for_every_choice_of_inputs() -> Result<()> {
    for seed in 100..112 {
        for choice in 1..16 {
            let wrt: Vec<_> = (0..4).filter(|at| choice >> at & 1 == 1).collect();
            check(seed, &wrt, 1, &every_setting())?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "takes minutes"]
fn exhaustive_programs_agree() -> Result<()> {
    (1000..3000).try_for_each(|seed| check(seed, &[0, 1, 2, 3], 2, &every_setting()))
}
