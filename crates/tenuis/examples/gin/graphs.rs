//! Labelled graphs, in the text format of the graph kernel benchmarks.
//!
//! The first line has the number of graphs. Each graph is a line `nodes label`, and then a line
//! `tag degree neighbours…` for each node. Nodes count from 0, and tags and labels are any integers.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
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
        let text = std::fs::read_to_string(path)?.replace("\r\n", "\n");
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').split(['\n', '\r']));
        let mut lines = lines.filter(|(_, text)| !text.trim().is_empty());
        let mut next = |form: &str, fits: fn(&[i64]) -> bool| {
            let (line, text) = lines.next().context("the file ends before its last graph")?;
            let row: Option<Vec<i64>> = text.split_whitespace().map(|it| it.parse().ok()).collect();
            row.filter(|row| fits(row)).with_context(|| format!("line {line} is not {form}"))
        };
        let (mut all, mut tags, mut classes) = (Vec::new(), HashMap::new(), HashMap::new());
        let count = next("a number of graphs, 5 or more", |row| matches!(row, [(5..)]))?[0];
        for graph in 1..=count {
            let head = next("`nodes label`", |row| matches!(row, [(0..), _]))?;
            let (mut own, mut sources, mut targets) = (Vec::new(), Vec::<i64>::new(), Vec::new());
            for node in 0..head[0] {
                let has_degree = |row: &[i64]| row.get(1) == Some(&(row.len() as i64 - 2));
                let row = next("a tag, a degree and so many neighbours", has_degree)?;
                own.push(number(&mut tags, row[0]));
                sources.extend(&row[2..]);
                targets.resize(sources.len(), node);
            }
            let edges =
                Edges::new(sources, targets, own.len()).context(format!("graph {graph}"))?;
            all.push((edges, own, number(&mut classes, head[1])));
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
