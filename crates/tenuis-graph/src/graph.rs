//! A finished graph.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use tenuis_autograd::Tensor;
use tenuis_autograd::backend::BasicOp;
use tenuis_core::{Error, ErrorKind, Result, bail, ensure, error};
use tenuis_dense::backend::{Primitive, Type};
use tenuis_random::backend::DrawOp;
use tenuis_sparse::backend::{Signature, SparseOp};
use tenuis_sparse::prelude::*;

use crate::ir::{Body, Described, Key, Op, Region, Rewrite};
use crate::symbol::{Symbol, Symbols};
use crate::{Compiled, Options};

/// A computation from named inputs to outputs. It is cheap to clone, and holds no symbol.
#[derive(Clone)]
pub struct Graph {
    pub(crate) variables: Arc<[Variable]>,
    /// One for each place that draws or runs a custom operation.
    pub(crate) keys: Arc<[Key]>,
    /// It takes the variables, and then the keys.
    pub(crate) body: Arc<Body>,
}

/// One input of a [`Graph`].
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub(crate) name: Arc<str>,
    pub(crate) signature: Signature,
}

impl Variable {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The shape that it takes.
    pub fn shape(&self) -> &[usize] {
        &self.signature.ty.shape
    }

    /// The dtype that it takes.
    pub fn dtype(&self) -> DType {
        self.signature.ty.dtype
    }

    /// The format that it takes.
    pub fn format(&self) -> Format {
        self.signature.structure.format
    }

    /// The device that it takes its value on.
    pub fn device(&self) -> &Device {
        &self.signature.ty.device
    }

    /// A new symbol with its name and type.
    pub fn to_symbol(&self) -> Symbol {
        Symbol::leaf(Op::Variable(Arc::clone(&self.name)), self.signature.clone())
    }

    fn of(symbol: &Symbol) -> Option<Self> {
        Some(Self { name: symbol.name()?.into(), signature: symbol.signature().clone() })
    }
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
        Ok(Self { variables, keys: kinds, body: Arc::new(body) })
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
        self.ensure_takes(inputs)?;
        inputs.iter().try_for_each(|input| input.ensure_in_scope("an input"))?;
        let keys = self.keys.iter().map(Key::fresh);
        self.body.replay(inputs.iter().copied().cloned().chain(keys).collect())
    }

    /// The same graph with all of its inputs, constants and work on one device.
    ///
    /// # Errors
    /// Those of copying the constants.
    pub fn to(&self, device: &Device) -> Result<Self> {
        let moved = |it: &Variable| Variable { signature: on(&it.signature, device), ..it.clone() };
        let variables: Arc<[_]> = self.variables.iter().map(moved).collect();
        let moved = |key: &Key| match key {
            Key::Random(_) => Key::Random(device.clone()),
            Key::Memo => Key::Memo,
        };
        let keys: Arc<[_]> = self.keys.iter().map(moved).collect();
        let inputs = variables.iter().map(Variable::to_symbol).chain(keys.iter().map(Key::fresh));
        let body = Arc::new(Move(device).apply(&self.body, inputs.collect())?);
        Ok(Self { variables, keys, body })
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
        inputs.iter().zip(&*self.variables).try_for_each(
            |(&input, Variable { name, signature })| {
                Described(&Signature::of(input))
                    .ensure_is(signature, format_args!("the graph's input {name:?}"))
                    .map_err(with_way_out)
            },
        )
    }
}

/// Says how to make an input fit its variable.
fn with_way_out(misfit: Error) -> Error {
    let advice = match misfit.kind() {
        ErrorKind::Shape => "`Graph::resized` gives a graph for other lengths",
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

/// Puts whatever names a device on this one. All else follows its operands.
struct Move<'a>(&'a Device);

impl Rewrite for Move<'_> {
    fn record(&self, op: &Op, operands: Symbols, _: Option<u64>) -> Result<Symbols> {
        use BasicOp::{Primitive as Dense, Sparse};
        let mut op = op.clone();
        match &mut op {
            Op::Constant(value) => *value = value.to(self.0)?,
            Op::Basic(Dense(Primitive::Transfer(device)))
            | Op::Basic(Dense(
                Primitive::Full(Type { device, .. }, _) | Primitive::Iota(Type { device, .. }),
            ))
            | Op::Basic(Sparse(SparseOp::Zeros(Type { device, .. }, _)))
            | Op::Draw(DrawOp::Sample { result: Type { device, .. }, .. }) => {
                device.clone_from(self.0);
            }
            Op::Custom(custom) => {
                custom.results.iter_mut().for_each(|result| *result = on(result, self.0));
            }
            _ => {}
        }
        Symbol::record(op, operands)
    }
}

fn on(Signature { ty, structure }: &Signature, device: &Device) -> Signature {
    Signature { ty: Type { device: device.clone(), ..ty.clone() }, structure: *structure }
}
