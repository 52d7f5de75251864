//! Samples are parts of their graph, have the right chances, and repeat.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;
use tenuis_edges::{Edges, NegativeEdges, NeighborSampler, RandomWalks};

use crate::everyday::{listed, random_graph};

/// Uniform and weighted, each without replacement and with.
fn samplers(graph: &Edges, fanouts: &[usize]) -> Result<[NeighborSampler; 4]> {
    let uniform = NeighborSampler::uniform(graph, fanouts)?;
    let weighted = NeighborSampler::weighted(graph, fanouts)?;
    Ok([uniform.clone(), uniform.with_replacement(), weighted.clone(), weighted.with_replacement()])
}

/// An edge of each weight into node 0, from the nodes after it.
fn star(weights: &[f64]) -> Result<Edges> {
    let count = weights.len();
    Edges::new(Vec::from_iter(1..=count), vec![0; count], count + 1)?
        .with_values(&Tensor::from_slice(weights, count)?)
}

/// Demands that each count is within five standard deviations of what its chance gives.
#[track_caller]
fn assert_chances(counts: &[usize], trials: usize, chances: &[f64]) {
    for (&count, chance) in counts.iter().zip(chances) {
        let (mean, variance) = (trials as f64 * chance, trials as f64 * chance * (1.0 - chance));
        assert!(
            (count as f64 - mean).powi(2) <= 25.0 * variance.abs() + 1e-6,
            "{counts:?} {chances:?}"
        );
    }
}

/// The chance of each weight to be among so many draws, if none is put back.
fn inclusion(weights: &[f64], draws: usize) -> Vec<f64> {
    let (mut chances, total) = (vec![0.0; weights.len()], weights.iter().sum::<f64>());
    for first in (0..weights.len()).filter(|&at| draws > 0 && weights[at] > 0.0) {
        let mut rest = weights.to_vec();
        rest[first] = 0.0;
        let mut later = inclusion(&rest, draws - 1);
        later[first] = 1.0;
        chances.iter_mut().zip(later).for_each(|(sum, x)| *sum += x * weights[first] / total);
    }
    chances
}

#[test]
fn blocks_are_renumbered_parts_of_the_graph() -> Result<()> {
    let (rng, generator) = (&mut Rng::with_seed(2), &mut Generator::new(2));
    for (nodes, edges, seeds) in
        [(0, 0, 0), (5, 0, 3), (20, 200, 0), (20, 200, 30), (900, 4000, 300)]
    {
        let graph = random_graph(rng, nodes, edges)?;
        let (all, degrees) =
            (listed(&graph)?, graph.without_values().in_degrees()?.to_vec::<usize>()?);
        let seeds = Vec::from_iter((0..seeds).map(|_| rng.usize(..nodes)));
        for fanouts in [&[][..], &[3], &[2, 0, 4], &[NeighborSampler::ALL, 9]] {
            for (kind, sampler) in samplers(&graph, fanouts)?.iter().enumerate() {
                let sample = sampler.sample_with(&seeds, generator)?;
                let (nodes, ids) =
                    (sample.nodes.to_vec::<usize>()?, sample.edge_ids.to_vec::<usize>()?);
                assert_eq!(
                    (&nodes[..seeds.len()], sample.blocks.len()),
                    (&seeds[..], fanouts.len())
                );
                let distinct = |nodes: &[usize]| BTreeSet::from_iter(nodes).len();
                assert_eq!(distinct(&nodes) - distinct(&seeds), nodes.len() - seeds.len());

                let (mut drawn_before, mut reached) = (0, seeds.len());
                for (block, &fanout) in sample.blocks.iter().rev().zip(fanouts) {
                    assert_eq!(block.target_count(), reached);
                    let mut drawn = vec![Vec::new(); reached];
                    for ((source, target, weight), &id) in listed(block)?.into_iter().zip(&ids) {
                        assert_eq!((nodes[source], nodes[target], weight), all[id]);
                        drawn[target].push(id);
                    }
                    for (ids, &node) in drawn.iter().zip(&nodes).skip(drawn_before) {
                        if kind % 2 == 1 && fanout != NeighborSampler::ALL {
                            assert_eq!(ids.len(), fanout * degrees[node].min(1));
                        } else {
                            assert_eq!([ids.len(), distinct(ids)], [fanout.min(degrees[node]); 2]);
                        }
                    }
                    (drawn_before, reached) = (reached, block.source_count());
                }
                assert_eq!(reached, nodes.len());
            }
        }
    }
    Ok(())
}

#[test]
fn each_edge_has_its_chance() -> Result<()> {
    const TRIALS: usize = 4000;
    let generator = &mut Generator::new(3);
    let (mild, steep) = ([3.0, 0.0, 1.0, 0.5, 6.0, 1.0], [1.0, 1e300, 2.0, 1e100, 0.0, 4.0]);
    // Many draws among few edges take a pass over them.
    let few = [1.0, 2.0, 3.0, 4.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    for (weights, fanout) in [(&mild[..], 1), (&mild, 3), (&steep, 3), (&few, 11)] {
        let ones = vec![1.0; weights.len()];
        for (kind, sampler) in samplers(&star(weights)?, &[fanout])?.iter().enumerate() {
            let ids = sampler.sample_with(vec![0; TRIALS], generator)?.edge_ids;
            let counts = ids.bincount(weights.len())?.to_vec()?;
            match kind {
                0 => assert_chances(
                    &counts,
                    TRIALS,
                    &vec![fanout as f64 / ones.len() as f64; ones.len()],
                ),
                1 => assert_chances(&counts, TRIALS * fanout, &inclusion(&ones, 1)),
                2 => assert_chances(&counts, TRIALS, &inclusion(weights, fanout)),
                _ => assert_chances(&counts, TRIALS * fanout, &inclusion(weights, 1)),
            }
        }
    }
    // Ten draws in a race, of which eight go to the heavy edges.
    let weights = [&[1.0, 2.0, 0.5, 4.0][..], &[1e40; 8]].concat();
    let sample = NeighborSampler::weighted(&star(&weights)?, [10])?
        .sample_with(vec![0; TRIALS], generator)?;
    let chances = [inclusion(&weights[..4], 2), vec![1.0; 8]].concat();
    assert_chances(&sample.edge_ids.bincount(12)?.to_vec()?, TRIALS, &chances);
    Ok(())
}

#[test]
fn walks_follow_edges_with_their_chances() -> Result<()> {
    let generator = &mut Generator::new(4);
    let graph = random_graph(&mut Rng::with_seed(4), 60, 90)?;
    let pairs = BTreeSet::from_iter(listed(&graph)?.iter().map(|edge| [edge.0, edge.1]));
    let is_dead_end = |node: usize| pairs.iter().all(|pair| pair[0] != node);
    let starts = Vec::from_iter((0..300).map(|at| at % 60));
    for walker in [RandomWalks::uniform(&graph)?, RandomWalks::weighted(&graph)?] {
        let walks = walker.sample_with(&starts, 6, generator)?.to_vec::<usize>()?;
        for (walk, start) in walks.chunks(7).zip(&starts) {
            let is_step =
                |&[a, b]: &[usize; 2]| pairs.contains(&[a, b]) || a == b && is_dead_end(a);
            assert!(walk[0] == *start && walk.array_windows().all(is_step), "{walk:?}");
        }
        assert_eq!(walker.sample_with(&starts, 0, generator)?.shape(), [300, 1]);
        assert_eq!(walker.sample_with([0; 0], 5, generator)?.shape(), [0, 6]);
    }
    let fan = star(&[1.0, 0.0, 3.0, 4.0])?.reversed()?;
    for (walker, chances) in [
        (RandomWalks::uniform(&fan)?, [0.0, 0.25, 0.25, 0.25, 0.25]),
        (RandomWalks::weighted(&fan)?, [0.0, 0.125, 0.0, 0.375, 0.5]),
        (RandomWalks::weighted(&star(&[0.0; 4])?.reversed()?)?, [1.0, 0.0, 0.0, 0.0, 0.0]),
    ] {
        let ends = walker.sample_with(vec![0; 4000], 2, generator)?.select(2, 1)?;
        assert_chances(&ends.bincount(5)?.to_vec()?, 4000, &chances);
    }
    Ok(())
}

#[test]
fn negative_edges_are_the_absent_ones_evenly() -> Result<()> {
    let generator = &mut Generator::new(5);
    let graph = Edges::bipartite([2, 0, 1, 2, 2], [1, 0, 0, 1, 0], [3, 3])?;
    let mut counts = BTreeMap::<_, usize>::new();
    for (source, target, _) in listed(&NegativeEdges::new(&graph)?.sample_with(4000, generator)?)? {
        *counts.entry([source, target]).or_default() += 1;
    }
    assert!(counts.keys().eq(&[[0, 1], [0, 2], [1, 1], [1, 2], [2, 2]]), "{counts:?}");
    assert_chances(&Vec::from_iter(counts.into_values()), 4000, &[0.2; 5]);

    let vast = Edges::bipartite([0; 0], [0; 0], [3_000_000_000, 7])?;
    assert_eq!(NegativeEdges::new(&vast)?.sample_with(9, generator)?.len(), 9);
    let full = NegativeEdges::new(&Edges::new([0], [0], 1)?)?;
    assert!(full.sample_with(0, generator)?.is_empty());
    assert!(full.sample_with(1, generator).unwrap_err().to_string().contains("every edge"));
    Ok(())
}

#[test]
fn a_subgraph_has_the_edges_between_its_nodes() -> Result<()> {
    let rng = &mut Rng::with_seed(6);
    let graph = random_graph(rng, 200, 6000)?;
    for count in [0, 1, 12, 13, 200] {
        let mut nodes = Vec::from_iter(0..200);
        rng.shuffle(&mut nodes);
        nodes.truncate(count);
        let number = |node: usize| nodes.iter().position(|&listed| listed == node);
        let renumbered =
            |(id, (source, target, x))| Some((id, (number(source)?, number(target)?, x)));
        let due: (Vec<usize>, Vec<_>) =
            listed(&graph)?.into_iter().enumerate().filter_map(renumbered).unzip();
        let found = graph.subgraph(&nodes)?;
        assert_eq!((found.edge_ids.to_vec()?, listed(&found.edges)?), due);
        assert_eq!(found.edges.target_count(), count);
    }
    Ok(())
}

/// Something of each kind of draw.
fn draws(graph: &Edges, seeds: &[usize]) -> Result<Vec<Tensor>> {
    let (generator, mut all) = (&mut Generator::new(7), Vec::new());
    for sampler in samplers(graph, &[3, 2])? {
        all.push(sampler.sample_with(seeds, generator)?.edge_ids);
    }
    for walker in [RandomWalks::uniform(graph)?, RandomWalks::weighted(graph)?] {
        all.push(walker.sample_with(seeds, 4, generator)?);
    }
    all.push(NegativeEdges::new(graph)?.sample_with(100, generator)?.sources().clone());
    Ok(all)
}

#[test]
fn a_seed_gives_the_same_on_any_number_of_threads_and_in_every_release() -> Result<()> {
    let ends = |step: usize| Vec::from_iter((0..30_000).map(|id| id * id / step % 2000));
    let weights = Tensor::from_fn(30_000, |at| (at[0] % 7) as f32)?;
    let graph = Edges::new(ends(3), ends(11), 2000)?.with_values(&weights)?;
    let seeds = Vec::from_iter(0..1000);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| draws(&graph, &seeds))
    };
    let alone = on(1)?;
    assert_eq!(alone, on(5)?);
    let sums = alone.iter().map(|x| x.sum(..)?.item()).collect::<Result<Vec<i64>>>()?;
    assert_eq!(sums, [26449214, 27449975, 27715909, 27385036, 2913599, 2878546, 101658]);
    Ok(())
}

#[test]
fn a_hub_costs_what_is_drawn_from_it() -> Result<()> {
    // A pass over the hub for each seed would take 10¹⁰ steps.
    let (hub, seeds) = (star(&vec![1.0; 1_000_000])?, vec![0; 10_000]);
    for sampler in samplers(&hub, &[5])? {
        assert_eq!(sampler.sample(&seeds)?.edge_ids.shape(), [50_000]);
    }
    assert_eq!(hub.components()?.count, 1);
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let graph = star(&[1.0, 2.0])?;
    let (sampler, walker) = (NeighborSampler::uniform(&graph, [2])?, RandomWalks::uniform(&graph)?);
    for node in [-1, 3] {
        assert_eq!(sampler.sample([node]).unwrap_err().kind(), ErrorKind::Index);
        assert_eq!(walker.sample([node], 1).unwrap_err().kind(), ErrorKind::Index);
        assert_eq!(graph.subgraph([node]).unwrap_err().kind(), ErrorKind::Index);
    }
    let greedy = NeighborSampler::uniform(&graph, [1 << 40])?.with_replacement();
    let errors = [
        (sampler.sample(&Tensor::new([0.0])?).unwrap_err(), "must be integers"),
        (sampler.sample(&Tensor::new([[0]])?).unwrap_err(), "must be a vector"),
        (greedy.sample([0]).unwrap_err(), "too many"),
        (graph.subgraph([1, 2, 1]).unwrap_err(), "node 1 is listed twice"),
        (RandomWalks::weighted(&star(&[1.0, -2.0])?).unwrap_err(), "edge 1 weighs -2"),
        (RandomWalks::weighted(&star(&[f64::NAN])?).unwrap_err(), "edge 0 weighs NaN"),
        (RandomWalks::weighted(&graph.without_values()).unwrap_err(), "no weights"),
    ];
    for (error, words) in errors {
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(walker.sample([0], usize::MAX).is_err());
    Ok(())
}
