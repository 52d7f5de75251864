//! Models that MXNet saved: a `-symbol.json` file, and a `.params` file of weights.
//!
//! A graph computes what MXNet does at inference. An operator or an attribute that has no
//! counterpart here is an error.
//!
//! ```no_run
//! use tenuis_autograd::prelude::*;
//! use tenuis_graph::{Symbol, mxnet};
//!
//! let model = mxnet::Model::read("mlp-symbol.json")?.with_params("mlp-0000.params")?;
//! let graph = model.graph(&[&Symbol::variable("data", [32, 784], DType::F32)])?;
//! let scores = graph.compile()?.run(&[&Tensor::ones([32, 784], DType::F32)?])?;
//! # Ok::<(), tenuis_autograd::Error>(())
//! ```

mod call;
mod control;
mod file;
mod operators;
mod walk;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use tenuis_core::{Result, ensure, error};
use tenuis_io::Source;
use tenuis_sparse::prelude::*;

use self::file::Network;
use self::walk::Missing;
use crate::{Graph, Symbol};

/// An MXNet symbol with its weights. It becomes a [`Graph`] once its inputs' types are given.
#[derive(Clone)]
pub struct Model {
    network: Network,
    weights: BTreeMap<String, Array>,
}

impl Model {
    /// Reads a `-symbol.json` file of any MXNet up to 1.9.
    ///
    /// # Errors
    /// [`Unsupported`](tenuis_core::ErrorKind::Unsupported), with every operator that tenuis lacks,
    /// or for a symbol that was saved with NumPy's shapes; [`Parse`](tenuis_core::ErrorKind::Parse)
    /// if the file is damaged; [`Io`](tenuis_core::ErrorKind::Io) if reading fails.
    pub fn read<'a>(source: impl Into<Source<'a>>) -> Result<Self> {
        Ok(Self {
            network: source.into().whole_text(None, Network::parse)?,
            weights: BTreeMap::new(),
        })
    }

    /// The model with the weights of a `.params` file. Their names lose any `arg:` or `aux:`.
    ///
    /// # Errors
    /// Those of [`tenuis_io::mxnet::read`].
    pub fn with_params<'a>(mut self, source: impl Into<Source<'a>>) -> Result<Self> {
        let variables: HashSet<_> = self.network.variables().collect();
        for (key, weight) in tenuis_io::mxnet::read(source)?.into_named() {
            let name = key.strip_prefix("arg:").or(key.strip_prefix("aux:")).unwrap_or(&key);
            if variables.contains(name) {
                self.weights.insert(name.to_owned(), weight);
            }
        }
        Ok(self)
    }

    /// The names of all that it takes, in the file's order: data, labels and weights.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.network.variables()
    }

    /// The variables that have a value, by name.
    pub fn weights(&self) -> impl ExactSizeIterator<Item = (&str, &Array)> {
        self.weights.iter().map(|(name, weight)| (name.as_str(), weight))
    }

    /// The graph that takes these variables, which have MXNet's names, in this order.
    ///
    /// A weight that is listed is an input like any other, and so can be trained. The others become
    /// constants on the device of the first input. The label of an output layer may be left out.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if a name is unknown or a variable has no value;
    /// [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for an attribute that cannot be
    /// honoured; [`Parse`](tenuis_core::ErrorKind::Parse) for a node whose inputs or attributes are
    /// incomplete; and those of the operations. Each names the node.
    pub fn graph(&self, inputs: &[&Symbol]) -> Result<Graph> {
        self.build(inputs).map_err(|error| error.context("MXNet model"))
    }

    fn build(&self, inputs: &[&Symbol]) -> Result<Graph> {
        let device = inputs.first().map(|input| input.device().clone()).unwrap_or_default();
        let (mut known, variables) = (HashMap::new(), HashSet::<&str>::from_iter(self.variables()));
        for &input in inputs {
            let name = input.name().filter(|name| variables.contains(name));
            let unknown =
                || error!(Value, "{input} is none of {:?}", Vec::from_iter(self.variables()));
            known.insert(name.ok_or_else(unknown)?, input.clone());
        }
        for (name, weight) in self.weights() {
            if !known.contains_key(name) {
                known.insert(name, weight.to(&device)?.into());
            }
        }
        let values = self.variables().map(|name| known.get(name).cloned().ok_or(Missing(name)));
        let outputs = self.network.outputs(values.collect(), &device)?;
        ensure!(!outputs.is_empty(), Parse, "it has no outputs");
        Graph::new(inputs, &Vec::from_iter(&outputs))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let variables = Vec::from_iter(self.variables());
        write!(f, "MXNet model of {variables:?}, with {} weights", self.weights.len())
    }
}
