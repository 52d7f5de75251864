//! The task of `gcn`, `gat` and `sage`: a graph whose nodes are to be labelled.
//!
//! Its files are `PREFIX.adj.mtx`, `PREFIX.features.libsvm`, which has a line for each node with its
//! class as the label, and the node numbers in `PREFIX.train.idx`, `.val.idx` and `.test.idx`.
//! A negative class marks a node that has no label.

use anyhow::{Context, Result, ensure};
use tenuis::io::{libsvm, matrix_market};
use tenuis::prelude::*;

pub(crate) struct Task {
    /// The weights of the edges and of a loop at each node, `A + I`, as CSR.
    pub(crate) links: Tensor,
    /// CSR, with a row for each node that sums to 1.
    pub(crate) features: Tensor,
    pub(crate) classes: usize,
    pub(crate) train: Labelled,
    pub(crate) validation: Labelled,
    pub(crate) test: Labelled,
}

impl Task {
    pub(crate) fn read(prefix: &str, device: &Device) -> Result<Self> {
        let edges = Tensor::from(matrix_market::read(format!("{prefix}.adj.mtx"))?);
        let data = libsvm::read(format!("{prefix}.features.libsvm"))?;
        let (features, labels) = (Tensor::from(data.features), Tensor::from(data.labels));
        let (nodes, shape) = (labels.size()?, edges.shape());
        ensure!(shape == [nodes; 2], "{nodes} nodes have features, but the adjacency is {shape:?}");
        let edges = edges.to_csr()?.cast(DType::F32)?.drop_zeros()?;
        ensure!(!edges.less(0)?.any(..)?.item::<bool>()?, "an edge has a negative weight");
        let classes = labels.masked_select(&labels.greater_equal(0)?)?.unique()?.values;
        let part = |name: &str| {
            let path = format!("{prefix}.{name}.idx");
            Labelled::read(&path, &labels, &classes, device).context(path)
        };
        // A node without features stores nothing to divide, and one whose features cancel keeps them.
        let sums = features.sum(keepdims(1))?;
        Ok(Self {
            links: (edges + Tensor::eye_in(Format::Csr, nodes, DType::F32)?).to(device)?,
            features: (features / sums.equal(0)?.if_else(1, &sums)?).to(device)?,
            classes: classes.size()?,
            train: part("train")?,
            validation: part("val")?,
            test: part("test")?,
        })
    }

    /// Describes the graph, and tests the logits that `train` gives for each of so many seeds.
    pub(crate) fn test_seeds(
        &self,
        seeds: u64,
        train: impl Fn(u64) -> Result<Tensor>,
    ) -> Result<()> {
        let (nodes, links) = (self.features.shape()[0], self.links.stored()?);
        println!("{nodes} nodes, {links} links with their loops, {} classes", self.classes);
        let mut total = 0.0;
        for seed in 0..seeds {
            let logits = train(seed)?;
            let (loss, accuracy) = (self.test.loss(&logits)?, self.test.accuracy(&logits)?);
            println!("seed {seed}: loss {:.4}, accuracy {accuracy:.4}", loss.item::<f64>()?);
            total += accuracy;
        }
        println!("test accuracy {:.4}", total / seeds as f64);
        Ok(())
    }
}

pub(crate) struct Labelled {
    pub(crate) nodes: Tensor,
    pub(crate) classes: Tensor,
}

impl Labelled {
    /// Those of the nodes that a file lists which have a label.
    fn read(path: &str, labels: &Tensor, classes: &Tensor, device: &Device) -> Result<Self> {
        let text = std::fs::read_to_string(path)?;
        let number = |word: &str| word.parse().with_context(|| format!("{word:?} is not a node"));
        let words = text.trim_start_matches('\u{feff}').split_whitespace();
        let listed = Tensor::new(words.map(number).collect::<Result<Vec<usize>>>()?)?;
        let nodes = listed.masked_select(&labels.take(&listed, 0)?.greater_equal(0)?)?;
        ensure!(nodes.size()? > 0, "it lists no node that has a label");
        let classes = classes.searchsorted(&labels.take(&nodes, 0)?, Side::Left)?;
        Ok(Self { nodes: nodes.to(device)?, classes: classes.to(device)? })
    }

    pub(crate) fn loss(&self, logits: &Tensor) -> tenuis::Result<Tensor> {
        nn::cross_entropy(&logits.take(&self.nodes, 0)?, &self.classes)
    }

    fn accuracy(&self, logits: &Tensor) -> tenuis::Result<f64> {
        logits.take(&self.nodes, 0)?.argmax(1)?.equal(&self.classes)?.mean(..)?.item()
    }
}
