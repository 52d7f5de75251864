//! A finished graph.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use tenuis_autograd::Tensor;
use tenuis_core::{Error, ErrorKind, Result, bail, ensure, error};
use tenuis_sparse::backend::Signature;
use tenuis_sparse::prelude::*;

use crate::ir::{Body, Described, Key, Op, Region};
use crate::lengths::{NAME_IT, Template};
use crate::{Compiled, Options, Symbol, Variable};

/// A computation from named inputs to outputs. It is cheap to clone, and holds no symbol.
#[derive(Clone)]
pub struct Graph {
    pub(crate) variables: Arc<[Variable]>,
    /// One for each place that draws or runs a custom operation.
    pub(crate) keys: Arc<[Key]>,
    /// It takes the variables, and then the keys.
    pub(crate) body: Arc<Body>,
    /// If a length is named, all the above are examples, and this gives those for other sizes.
    pub(crate) template: Option<Arc<Template>>,
}

impl Graph {
    /// The graph that takes these variables in this order. It need not use them all.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if an input is no variable, two have one name, or
    /// the outputs use a variable that is not listed or a symbol of a loop's or branch's body.
    pub fn new(inputs: &[&Symbol], outputs: &[&Symbol]) -> Result<Self> {
        Self::close(Some(inputs), outputs).map_err(|error| error.context("Graph::new"))
    }

    /// The graph that takes the variables that its outputs use, in the order they were made in.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn of(outputs: &[&Symbol]) -> Result<Self> {
        Self::close(None, outputs).map_err(|error| error.context("Graph::of"))
    }

    fn close(listed: Option<&[&Symbol]>, outputs: &[&Symbol]) -> Result<Self> {
        outputs.iter().try_for_each(|output| output.ensure_in_scope("an output"))?;
        let frontier = Region::of(outputs.iter().copied(), |_| false).frontier;
        let (keys, used): (Vec<_>, Vec<_>) =
            frontier.into_iter().partition(|x| matches!(x.op(), Op::Key(_)));
        let mut inputs =
            listed.map_or_else(|| used.clone(), |listed| listed.iter().copied().cloned().collect());
        let ids: HashSet<_> = inputs.iter().map(Symbol::id).collect();
        for symbol in &used {
            ensure!(symbol.name().is_some(), Value, "the outputs use {symbol} of a loop's body");
            ensure!(
                ids.contains(&symbol.id()),
                Value,
                "the outputs use {symbol}, which is not among the inputs"
            );
        }
        let variable =
            |x| Variable::of(x).ok_or_else(|| error!(Value, "an input is {x}, not a variable"));
        let variables: Arc<[_]> = inputs.iter().map(variable).collect::<Result<_>>()?;
        let mut names = HashSet::new();
        if let Some(twin) = variables.iter().find(|variable| !names.insert(variable.name())) {
            bail!(Value, "two inputs are named {:?}", twin.name());
        }
        let kinds = keys.iter().filter_map(Key::of).collect();
        inputs.extend(keys);
        let body = Body::between(&inputs, &outputs.iter().copied().cloned().collect::<Vec<_>>());
        Ok(Self { variables, keys: kinds, body: Arc::new(body), template: None })
    }

    /// Its inputs, in order.
    pub fn inputs(&self) -> &[Variable] {
        &self.variables
    }

    /// How many outputs it has.
    pub fn output_count(&self) -> usize {
        self.body.outputs.len()
    }

    /// Its outputs for other symbols, as part of a larger graph. So a loaded graph is
    /// differentiated.
    ///
    /// # Errors
    /// As [`Compiled::run`], if the inputs are not those that it takes.
    pub fn call(&self, inputs: &[&Symbol]) -> Result<Vec<Symbol>> {
        let fixed = self.fixed_at(&self.sizes_by(|input, axis| match axis {
            Some(axis) => inputs.get(input)?.shape().get(axis).copied(),
            None => inputs.get(input)?.entries(),
        })?)?;
        fixed.ensure_takes(inputs)?;
        inputs.iter().try_for_each(|input| input.ensure_in_scope("an input"))?;
        let keys = self.keys.iter().map(Key::fresh);
        fixed.body.replay(inputs.iter().copied().cloned().chain(keys).collect())
    }

    /// The same graph with all of its inputs, constants and work on one device.
    ///
    /// # Errors
    /// Those of copying the constants.
    pub fn to(&self, device: &Device) -> Result<Self> {
        let mut variables = self.variables.to_vec();
        variables.iter_mut().for_each(|it| it.signature.ty.device.clone_from(device));
        let moved = |key: &Key| match key {
            Key::Random(_) => Key::Random(device.clone()),
            Key::Memo => Key::Memo,
        };
        let keys = self.keys.iter().map(moved).collect();
        let moved = |body: &Body| {
            let mut inputs = body.input_signatures().to_vec();
            inputs[..variables.len()].iter_mut().for_each(|it| it.ty.device.clone_from(device));
            body.retyped(inputs, &mut |node, _, _| node.op.clone().on(device))
        };
        if let Some(template) = &self.template {
            let template = Template { body: moved(&template.body)?, ..(**template).clone() };
            return template.into_graph(&variables, keys);
        }
        let body = Arc::new(moved(&self.body)?);
        Ok(Self { variables: variables.into(), keys, body, template: None })
    }

    /// Optimises it and readies it to run.
    ///
    /// # Errors
    /// [`Memory`](tenuis_core::ErrorKind::Memory) or [`Device`](tenuis_core::ErrorKind::Device) if
    /// its constants cannot be prepared.
    pub fn compile(&self) -> Result<Compiled> {
        self.compile_with(Options::new())
    }

    /// As [`compile`](Self::compile), with other options.
    pub fn compile_with(&self, options: Options) -> Result<Compiled> {
        Compiled::new(self, options)
    }

    /// Compiles it and runs it once, on inputs that are given by name. Others are ignored.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if an input is missing, and those of
    /// [`Compiled::run`].
    pub fn eval(&self, inputs: &[(&str, &Tensor)]) -> Result<Vec<Tensor>> {
        let by_name: HashMap<_, _> = inputs.iter().rev().copied().collect();
        let value = |variable: &Variable| {
            let missing = || error!(Value, "eval: no value is given for {:?}", variable.name());
            by_name.get(variable.name()).copied().ok_or_else(missing)
        };
        self.compile()?.run(&self.variables.iter().map(value).collect::<Result<Vec<_>>>()?)
    }

    pub(crate) fn ensure_takes(&self, inputs: &[&impl Formats]) -> Result<()> {
        let (given, due) = (inputs.len(), self.variables.len());
        let names = || self.variables.iter().map(Variable::name).collect::<Vec<_>>();
        ensure!(given == due, Value, "the graph takes {due} inputs, {:?}, not {given}", names());
        let pairs = inputs.iter().zip(&*self.variables);
        pairs.filter(|(input, it)| !has_signature(**input, &it.signature)).try_for_each(
            |(&input, Variable { name, signature, .. })| {
                Described(&Signature::of(input))
                    .ensure_is(signature, format_args!("the graph's input {name:?}"))
                    .map_err(with_way_out)
            },
        )
    }
}

/// As comparing with `Signature::of`, which would copy the shape.
pub(crate) fn has_signature(x: &impl Formats, Signature { ty, structure }: &Signature) -> bool {
    x.shape().iter().eq(&*ty.shape)
        && (x.dtype(), x.device(), x.structure()) == (ty.dtype, &ty.device, *structure)
}

/// Says how to make an input fit its variable.
fn with_way_out(misfit: Error) -> Error {
    let advice = match misfit.kind() {
        ErrorKind::Shape => NAME_IT,
        ErrorKind::DType => "`cast` it",
        ErrorKind::Device => "move it, or the graph, with `to`",
        _ => "use `to_format`",
    };
    Error::new(misfit.kind(), format_args!("{misfit}; {advice}"))
}

impl Symbol {
    /// Its value, for variables that are given by name; see [`Graph::eval`].
    ///
    /// # Errors
    /// As [`Graph::of`] and [`Graph::eval`].
    pub fn eval(&self, inputs: &[(&str, &Tensor)]) -> Result<Tensor> {
        Ok(Graph::of(&[self])?.eval(inputs)?.remove(0))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs =
            self.variables.iter().map(|it| format!("{}: {}", it.name, Described(&it.signature)));
        let outputs = self.body.output_signatures().map(|output| Described(output).to_string());
        let [inputs, outputs] =
            [inputs.collect::<Vec<_>>(), outputs.collect()].map(|list| list.join(", "));
        write!(f, "Graph of {} nodes: [{inputs}] -> [{outputs}]", self.body.nodes.len())
    }
}
