//! Message passing, against its formulas in gathers and sums by group.

use Aggregation::{Max, Mean, Min, Sum};
use fastrand::Rng;
use tenuis_autograd::prelude::*;
use tenuis_autograd::{ErrorKind, GradCheck};
use tenuis_core::kernel::simd::for_each_level;
use tenuis_edges::Edges;
use tenuis_graph::CompiledModel;

use crate::{assert_close, assert_fails};

const FOLDS: [Aggregation; 4] = [Sum, Mean, Max, Min];

fn noise(rng: &mut Rng, rows: usize, row: &[usize]) -> Result<Tensor> {
    Tensor::from_fn([&[rows], row].concat(), |_| 2.0 * rng.f64() - 1.0)
}

/// With parallel edges, a target that has none, and one that has `hub` more.
fn graph(rng: &mut Rng, [sources, targets]: [usize; 2], len: usize, hub: usize) -> Result<Edges> {
    let mut into = Vec::from_iter((0..len).map(|_| rng.usize(1..targets)).chain(vec![2; hub]));
    if rng.bool() {
        into.sort_unstable();
    } else {
        rng.shuffle(&mut into);
    }
    let from = Vec::from_iter(into.iter().map(|_| rng.usize(..sources)));
    Edges::bipartite(from, into, [sources, targets])
}

fn plain_collect(edges: &Edges, messages: &Tensor, how: Aggregation) -> Result<Tensor> {
    let (ids, count) = (edges.targets(), edges.target_count());
    match how {
        Sum => messages.segment_sum(ids, count),
        Mean => messages.segment_mean(ids, count),
        Max => messages.segment_max(ids, count),
        _ => messages.segment_min(ids, count),
    }
}

fn plain_aggregate(edges: &Edges, x: &Tensor, how: Aggregation) -> Result<Tensor> {
    let mut messages = x.take(edges.sources(), 0)?;
    if let Some(weights) = edges.values() {
        messages *= (weights.ndim()..x.ndim()).try_fold(weights.clone(), |w, _| w.unsqueeze(-1))?;
    }
    plain_collect(edges, &messages, how)
}

fn plain_dot(edges: &Edges, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    (x.take(edges.sources(), 0)? * y.take(edges.targets(), 0)?).sum(-1)
}

fn plain_softmax(edges: &Edges, scores: &Tensor) -> Result<Tensor> {
    let weights = scores.exp()?;
    Ok(&weights / plain_collect(edges, &weights, Sum)?.take(edges.targets(), 0)?)
}

/// Compares the results and the gradients, in both dtypes, with the formula's in `f64`.
fn compare(
    case: impl std::fmt::Debug,
    operands: &[Tensor],
    ours: impl Fn(&[Tensor]) -> Result<Tensor>,
    plain: impl Fn(&[Tensor]) -> Result<Tensor>,
) -> Result<()> {
    let run = |function: &dyn Fn(&[Tensor]) -> Result<Tensor>, dtype| -> Result<Vec<Tensor>> {
        let rounded = operands.iter().map(|x| x.cast(DType::F32)?.cast(dtype));
        let constants = rounded.collect::<Result<Vec<_>>>()?;
        let params = Vec::from_iter(constants.iter().map(Tensor::param));
        let y = function(&params)?;
        let loss = (&y * noise(&mut Rng::with_seed(1), y.shape()[0], &y.shape()[1..])?).sum(..)?;
        Ok([vec![function(&constants)?, y], grad(&loss, &Vec::from_iter(&params))?].concat())
    };
    let due = run(&plain, DType::F64)?;
    for (dtype, tolerance) in [(DType::F32, 3e-4), (DType::F64, 1e-11)] {
        for (number, (found, due)) in run(&ours, dtype)?.iter().zip(&due).enumerate() {
            assert_eq!(found.dtype(), dtype);
            assert_close((&case, dtype, number), &found.to_dense()?, &due.to_dense()?, tolerance);
        }
    }
    Ok(())
}

fn compare_all(rng: &mut Rng, edges: &Edges, row: &[usize]) -> Result<()> {
    let (len, heads) = (edges.len(), &row[..row.len() - 1]);
    let [x, y, z] = [edges.source_count(), edges.target_count(), edges.source_count()]
        .map(|count| noise(rng, count, row).unwrap());
    let on_heads = noise(rng, len, heads)?;
    for how in FOLDS {
        let unweighted = std::slice::from_ref(&x);
        compare(
            (row, how),
            unweighted,
            |it| edges.aggregate(&it[0], how),
            |it| plain_aggregate(edges, &it[0], how),
        )?;
        compare(
            (row, how, "weighted"),
            &[x.clone(), on_heads.clone()],
            |it| edges.with_values(&it[1])?.aggregate(&it[0], how),
            |it| plain_aggregate(&edges.with_values(&it[1])?, &it[0], how),
        )?;
        let messages = std::slice::from_ref(&on_heads);
        compare(
            (row, how, "collect"),
            messages,
            |it| edges.collect(&it[0], how),
            |it| plain_collect(edges, &it[0], how),
        )?;
    }
    let pair = [x.clone(), y.clone()];
    compare(
        (row, "dot"),
        &pair,
        |it| edges.dot(&it[0], &it[1]),
        |it| plain_dot(edges, &it[0], &it[1]),
    )?;
    compare(
        (row, "softmax"),
        &[&on_heads * 5],
        |it| edges.softmax(&it[0]),
        |it| plain_softmax(edges, &it[0]),
    )?;
    let bias = if rng.bool() { on_heads } else { noise(rng, len, &[])? };
    compare(
        (row, "attention"),
        &[y, x, z, bias],
        |it| edges.with_values(&it[3])?.attention(&it[0], &it[1], &it[2], 0.5),
        |it| {
            let dots = plain_dot(edges, &it[1], &it[0])?;
            let bias =
                (it[3].ndim()..dots.ndim()).try_fold(it[3].clone(), |x, _| x.unsqueeze(-1))?;
            plain_aggregate(
                &edges.with_values(&plain_softmax(edges, &(dots * 0.5 + bias))?)?,
                &it[2],
                Sum,
            )
        },
    )
}

#[test]
fn rows_of_any_shape_give_the_formulas_values_and_gradients() {
    let widths = [1, 3, 4, 7, 8, 13, 16, 32, 37, 64, 100].map(|width| vec![width]);
    let heads = [[9, 1], [3, 2], [6, 4], [5, 8], [10, 8], [4, 16], [3, 32], [2, 21]].map(Vec::from);
    for_each_level(|_| {
        let mut rng = Rng::with_seed(0);
        for row in widths.iter().chain(&heads).chain([&vec![2, 3, 5]]) {
            let edges = graph(&mut rng, [11, 7], 30, 0).unwrap();
            compare_all(&mut rng, &edges, row).unwrap();
        }
    });
}

#[test]
fn many_tasks_a_hub_and_long_rows_give_the_same() -> Result<()> {
    let mut rng = Rng::with_seed(1);
    for (counts, len, hub, row) in
        [([900, 700], 9000, 2500, &[2, 8][..]), ([2, 50], 3000, 0, &[5]), ([3, 3], 5, 0, &[9000])]
    {
        let edges = graph(&mut rng, counts, len, hub)?;
        compare_all(&mut rng, &edges, row)?;
    }
    Ok(())
}

#[test]
fn empty_graphs_and_rows_give_zeros() -> Result<()> {
    let (mut rng, none) = (Rng::with_seed(2), Vec::<i64>::new);
    for counts in [[0, 0], [3, 0], [0, 3], [3, 3]] {
        let edges = Edges::bipartite(none(), none(), counts)?;
        compare_all(&mut rng, &edges, &[2, 3])?;
        let found = edges.aggregate(&noise(&mut rng, counts[0], &[2])?, Max)?;
        assert_eq!(found, Tensor::zeros([counts[1], 2], DType::F64)?);
    }
    let edges = graph(&mut rng, [4, 4], 6, 0)?;
    [&[0][..], &[0, 3], &[3, 0]].into_iter().try_for_each(|row| compare_all(&mut rng, &edges, row))
}

#[test]
fn second_derivatives_are_right() -> Result<()> {
    let mut rng = Rng::with_seed(3);
    let edges = Edges::bipartite([2, 0, 1, 2, 2], [1, 0, 1, 1, 0], [3, 2])?;
    let [x, y, z] = [3, 2, 3].map(|count| noise(&mut rng, count, &[2, 2]).unwrap());
    let (weights, check) = (noise(&mut rng, 5, &[2])?, GradCheck::new().order(2));
    for how in FOLDS {
        let operands = [x.clone(), weights.clone()];
        check.run(|it| edges.with_values(&it[1])?.aggregate(&it[0], how)?.sin(), &operands)?;
    }
    check.run(|it| edges.softmax(&edges.dot(&it[0], &it[1])?)?.sin(), &[x.clone(), y.clone()])?;
    check.run(
        |it| edges.with_values(&it[3])?.attention(&it[0], &it[1], &it[2], 0.7)?.sin(),
        &[y, x, z, weights],
    )
}

#[test]
fn edges_keep_their_order_and_stay_apart() -> Result<()> {
    let edges = Edges::new([2, 0, 2], [1, 1, 1], 3)?;
    let x = Tensor::new([1.0, 10.0, 100.0])?;
    assert_eq!(edges.aggregate(&x, Max)?, Tensor::new([0.0, 100.0, 0.0])?);
    let weighted = edges.with_values(&Tensor::new([1.0, 2.0, 3.0])?)?;
    assert_eq!(weighted.aggregate(&x, Sum)?, Tensor::new([0.0, 402.0, 0.0])?);
    assert_eq!(weighted.aggregate(&x, Max)?, Tensor::new([0.0, 300.0, 0.0])?);

    let matrix = Tensor::new([[0.0, 2.0, 3.0], [4.0, 0.0, 0.0]])?.to_csc()?;
    assert_eq!(Edges::from_matrix(&matrix)?.aggregate(&x, Sum)?, matrix.matmul(&x)?);
    Ok(())
}

#[test]
fn the_first_edge_wins_a_tie_and_nan_beats_every_number() -> Result<()> {
    let edges = Edges::bipartite([2, 0, 1], [0, 0, 0], [3, 1])?;
    for (how, sign) in [(Max, 1.0), (Min, -1.0)] {
        let (lowest, nan) = (f64::NEG_INFINITY, f64::NAN);
        let x = Tensor::new([
            [5.0, 5.0, nan, lowest],
            [5.0, 5.0, nan, lowest],
            [5.0, 1.0, 9.0, lowest],
        ])?;
        let x = Tensor::param(x * sign);
        let messages = x.take(edges.sources(), 0)?;
        for extremes in [edges.aggregate(&x, how)?, edges.collect(&messages, how)?] {
            let found = format!("{:?}", (&extremes * sign).to_vec::<f64>()?);
            assert_eq!(found, "[5.0, 5.0, NaN, -inf]");
            let due = Tensor::new([[0.0, 1.0, 1.0, 0.0], [0.0; 4], [1.0, 0.0, 0.0, 1.0]])?;
            assert_eq!(grad(&extremes.sum(..)?, &[&x])?[0].to_dense()?, due);
        }
    }
    Ok(())
}

#[test]
fn a_target_whose_edges_are_all_masked_gets_zeros() -> Result<()> {
    let (edges, masked) = (Edges::new([0, 1, 0, 1], [0, 0, 1, 1], 2)?, f64::NEG_INFINITY);
    let scores = Tensor::param(Tensor::new([masked, masked, masked, 2.0])?);
    assert_eq!(edges.softmax(&scores)?.to_vec::<f64>()?, [0.0, 0.0, 0.0, 1.0]);

    // Empty keys go by the definition that other devices use.
    let x = Tensor::param(Tensor::new([[3.0], [5.0]])?);
    for keys in [x.clone(), x.narrow(0, 0, 1)?] {
        let mixed = edges.with_values(&scores)?.attention(&keys, &keys, &x, 1.0)?;
        let grads = grad(&mixed.sum(..)?, &[&x, &scores])?;
        assert_eq!(mixed.to_vec::<f64>()?, [0.0, 5.0]);
        assert_eq!(grads[0].to_dense()?.to_vec::<f64>()?, [0.0, 1.0]);
        assert_eq!(grads[1].to_vec::<f64>()?, [0.0; 4]);
    }
    assert!(edges.softmax(&(scores * f64::NAN))?.isnan()?.all(..)?.item::<bool>()?);
    Ok(())
}

#[test]
fn a_hub_of_a_million_edges_does_not_drift() -> Result<()> {
    let len = 1_000_000;
    let edges = Edges::new(vec![1; len], vec![0; len], 2)?;
    let x = Tensor::param(Tensor::full([2, 4], 0.1, DType::F32)?);
    let (sums, mixed) = (edges.aggregate(&x, Sum)?, edges.attention(&x, &x, &x, 1.0)?);
    assert_close("sum", &(sums.select(0, 0)? / 1e6), &x.select(0, 0)?, 1e-5);
    assert_close("attention", &mixed.select(0, 0)?, &x.select(0, 0)?, 1e-5);
    let gradient = grad(&edges.aggregate(&x, Mean)?.sum(..)?, &[&x])?.remove(0);
    assert_close("gradient", &gradient, &Tensor::new([[0.0_f32; 4], [1.0; 4]])?, 1e-4);
    Ok(())
}

#[test]
fn halves_add_up_in_f32_and_integers_stay_exact() -> Result<()> {
    let edges = Edges::bipartite(vec![0; 3000], vec![0; 3000], [1, 1])?;
    for dtype in [DType::F16, DType::BF16] {
        let mean = edges.aggregate(&Tensor::full([1, 2], 100, dtype)?, Mean)?;
        assert_eq!(
            (mean.dtype(), mean.cast(DType::F32)?.to_vec::<f32>()?),
            (dtype, vec![100.0; 2])
        );
    }
    let (edges, big) = (Edges::new([0, 1], [1, 1], 2)?, 1_i64 << 60);
    let labels = Tensor::new([big + 1, big + 3])?;
    assert_eq!(edges.aggregate(&labels, Min)?.to_vec::<i64>()?, [0, big + 1]);
    assert_eq!(edges.aggregate(&labels, Sum)?.to_vec::<i64>()?, [0, 2 * big + 4]);
    assert_eq!(edges.aggregate(&Tensor::new([1, 2])?, Mean)?.to_vec::<f32>()?, [0.0, 1.5]);
    Ok(())
}

#[test]
fn a_compiled_graph_takes_other_edges_at_each_run() -> Result<()> {
    fn loss<V: Ops>(x: &mut V, edges: Edges<V>) -> Result<V> {
        let mixed = edges.attention(x, x, x, 0.5)?;
        let weighted = edges.with_values(&edges.softmax(&edges.dot(x, &mixed)?)?)?;
        (weighted.aggregate(&mixed, Max)? * edges.aggregate(x, Mean)?).sum(..)
    }
    let mut rng = Rng::with_seed(4);
    let mut x = Tensor::param(noise(&mut rng, 6, &[2, 3])?);
    let compiled = CompiledModel::new(&x, &graph(&mut rng, [6, 6], 20, 0)?, loss)?;
    for _ in 0..3 {
        let edges = graph(&mut rng, [6, 6], 20, 0)?;
        let (found, due) = (compiled.run(&x, &edges)?, loss(&mut x, edges)?);
        assert_close("loss", &found, &due, 1e-12);
        let (found, due) = (found.backward()?, due.backward()?);
        assert_close("gradient", found.get(&x).unwrap(), due.get(&x).unwrap(), 1e-12);
    }

    let ids = Tensor::new([0_i64, 5])?;
    let from_ids = CompiledModel::new(&x, &ids, |x, ids| {
        Edges::from_parts(&ids, &ids, [6, 6])?.aggregate(x, Sum)
    })?;
    assert_fails(from_ids.run(&x, Tensor::new([0_i64, 6])?), ErrorKind::Index, "edge 1 is 6");
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    use ErrorKind::{Index, Shape};
    assert_fails(Edges::new([0, 3], [1, 1], 3), Index, "the source of edge 1 is 3");
    assert_fails(Edges::new([0, 1], [1, -1], 3), Index, "the target of edge 1 is -1");
    assert_fails(Edges::new([0, 1], [1], 3), Shape, "vectors of one length");

    let edges = Edges::bipartite([0, 2], [1, 1], [3, 2])?;
    let ones = |shape: &[usize]| Tensor::ones(shape, DType::F32).unwrap();
    assert_fails(edges.with_values(&ones(&[3])), Shape, "each of the 2 edges");
    assert_fails(edges.aggregate(&ones(&[2, 4]), Sum), Shape, "each of the 3 sources");
    assert_fails(edges.softmax(&ones(&[])), Shape, "each of the 2 edges");
    assert_fails(edges.dot(&ones(&[3, 4]), &ones(&[2, 5])), Shape, "rows of one shape");
    let (featured, keys) = (edges.with_values(&ones(&[2, 5]))?, ones(&[3, 2, 4]));
    assert_fails(featured.aggregate(&keys, Sum), Shape, "are no weights");
    assert_fails(featured.attention(&ones(&[2, 2, 4]), &keys, &keys, 1.0), Shape, "its heads");
    assert_fails(
        edges.attention(&ones(&[2, 2, 4]), &keys, &ones(&[3, 8]), 1.0),
        Shape,
        "the heads",
    );
    assert_fails(edges.aggregate(&keys.cast(DType::C64)?, Sum), ErrorKind::DType, "real numbers");
    Ok(())
}
