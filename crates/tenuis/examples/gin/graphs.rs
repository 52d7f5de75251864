//! Labelled graphs, in the text format of the graph kernel benchmarks.
//!
//! The first line has the number of graphs. Each graph is a line `nodes label`, and then a line
//! `tag degree neighbours…` for each node. Nodes count from 0, and tags and labels are any integers.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tenuis::edges::{Edges, GraphBatch};
use tenuis::prelude::*;

pub(crate) struct Graphs {
    /// The edges, the nodes' tags and the label of each. Those two are numbered as they first appear.
    all: Vec<(Edges, Vec<i64>, i64)>,
    pub(crate) tags: usize,
    pub(crate) classes: usize,
}

impl Graphs {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)?;
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        let mut lines = lines.filter(|(_, text)| !text.trim().is_empty());
        let mut next = || -> Result<(usize, Vec<i64>)> {
            let (line, text) = lines.next().context("the file ends before its last graph")?;
            ensure!(!text.trim().contains('\r'), "line {line}: end lines with LF or CRLF, not CR");
            let parse = |word: &str| {
                word.parse().with_context(|| format!("line {line}: {word:?} is no integer"))
            };
            Ok((line, text.split_whitespace().map(parse).collect::<Result<_>>()?))
        };
        let (mut all, mut tags, mut classes) = (Vec::new(), HashMap::new(), HashMap::new());
        let [count @ (5..)] = next()?.1[..] else {
            bail!("it must start with a number of graphs, 5 or more")
        };
        for _ in 0..count {
            let (line, head) = next()?;
            let [nodes @ (0..), label] = head[..] else {
                bail!("line {line} is not `nodes label`")
            };
            let (mut own, mut sources, mut targets) = (Vec::new(), Vec::<i64>::new(), Vec::new());
            for node in 0..nodes {
                let (line, numbers) = next()?;
                let [tag, degree, ref neighbours @ ..] = numbers[..] else {
                    bail!("line {line} is not `tag degree neighbours…`")
                };
                ensure!(
                    degree == neighbours.len() as i64,
                    "line {line} does not list {degree} neighbours"
                );
                own.push(number(&mut tags, tag));
                sources.extend(neighbours);
                targets.resize(sources.len(), node);
            }
            let edges = Edges::new(sources, targets, own.len());
            let edges = edges.with_context(|| format!("the graph on line {line}"))?;
            all.push((edges, own, number(&mut classes, label)));
        }
        if let Some((line, _)) = lines.next() {
            bail!("line {line} follows the last of the {count} graphs");
        }
        Ok(Self { all, tags: tags.len(), classes: classes.len() })
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    /// Some of the graphs as one, their nodes' tags as one-hot rows, and their labels.
    pub(crate) fn batch(
        &self,
        members: &[usize],
        device: &Device,
    ) -> Result<(GraphBatch, Tensor, Tensor)> {
        let graphs = members.iter().map(|&number| &self.all[number]);
        let batch = GraphBatch::join(graphs.clone().map(|(edges, ..)| edges))?.to(device)?;
        let tags =
            Tensor::from(Vec::from_iter(graphs.clone().flat_map(|(_, tags, _)| tags).copied()));
        let labels = Tensor::from(Vec::from_iter(graphs.map(|&(.., label)| label)));
        Ok((batch, tags.to(device)?.one_hot(self.tags)?.cast(DType::F32)?, labels.to(device)?))
    }
}

fn number(known: &mut HashMap<i64, i64>, name: i64) -> i64 {
    let next = known.len() as i64;
    *known.entry(name).or_insert(next)
}
