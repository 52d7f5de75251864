//! Running one piece of model code in every way there is.

use tenuis_autograd::prelude::*;
use tenuis_graph::{Graph, Options, Pass, Symbol, grad_recomputing};

/// Model code for both value types.
pub(crate) struct Model<'a> {
    pub(crate) eager: &'a dyn Fn(&[Tensor]) -> Result<Vec<Tensor>>,
    pub(crate) symbolic: &'a dyn Fn(&[Symbol]) -> Result<Vec<Symbol>>,
}

/// A [`Model`] from one body, in which `V` is the value type.
macro_rules! model {
    (|$inputs:pat_param| $body:expr) => {
        $crate::compare::Model {
            eager: &|inputs| $crate::compare::model!(@on Tensor, inputs, $inputs, $body),
            symbolic: &|inputs| $crate::compare::model!(@on tenuis_graph::Symbol, inputs, $inputs, $body),
        }
    };
    (@on $type:ty, $given:ident, $inputs:pat_param, $body:expr) => {{
        #[allow(dead_code)]
        type V = $type;
        #[allow(irrefutable_let_patterns)]
        let $inputs = $given else { unreachable!("the test gives other inputs") };
        Ok(Vec::from($body))
    }};
}

pub(crate) use model;

/// Seeded `f64` values between -1 and 1.
pub(crate) fn noise(seed: u64, shape: &[usize]) -> Tensor {
    let mut random = fastrand::Rng::with_seed(seed);
    let values = (0..shape.iter().product()).map(|_: usize| 2.0 * random.f64() - 1.0);
    Tensor::from_vec(values.collect(), shape).unwrap()
}

/// Such values, about half of them absent.
pub(crate) fn sparse_noise(seed: u64, shape: &[usize], format: Format) -> Tensor {
    noise(seed, shape).relu().unwrap().to_format(format).unwrap()
}

pub(crate) fn refs<T>(list: &[T]) -> Vec<&T> {
    list.iter().collect()
}

pub(crate) fn variables(inputs: &[Tensor]) -> Vec<Symbol> {
    inputs.iter().enumerate().map(|(at, x)| Symbol::variable_like(&format!("x{at}"), x)).collect()
}

/// The defaults, each pass off, and all off.
pub(crate) fn every_setting() -> Vec<Options> {
    let none = Pass::ALL.iter().fold(Options::new(), |options, &pass| options.without(pass));
    Pass::ALL
        .iter()
        // It has tests of its own, with loops that are long enough.
        .filter(|&&pass| pass != Pass::Jit)
        .map(|&pass| Options::new().without(pass))
        .chain([Options::new(), none])
        .collect()
}

#[track_caller]
pub(crate) fn assert_close(given: &[Tensor], due: &[Tensor], context: impl std::fmt::Debug) {
    assert_eq!(given.len(), due.len(), "{context:?}");
    for (at, (given, due)) in given.iter().zip(due).enumerate() {
        assert_eq!((given.shape(), given.dtype()), (due.shape(), due.dtype()), "{at}, {context:?}");
        let tolerance = if due.dtype() == DType::F64 { 1e-9 } else { 2e-4 };
        let [given, due] = [given, due].map(|x| x.to_dense().unwrap());
        assert!(
            given.allclose(&due, tolerance, tolerance).unwrap(),
            "{at}, {context:?}:\n{given}\n{due}"
        );
    }
}

/// A number that depends on every float of the outputs, each in its own way.
fn loss<V: Ops>(outputs: &[V]) -> Result<V> {
    let mut loss = V::zeros([], DType::F64)?;
    for (seed, y) in (100..).zip(outputs).filter(|(_, y)| y.dtype().is_float()) {
        loss = loss + y.try_mul(V::from(noise(seed, y.shape()).into()))?.sin()?.sum(..)?;
    }
    Ok(loss)
}

type Grad<V> = fn(&V, &[&V]) -> Result<Vec<V>>;

/// The outputs, and then for each order the gradients of the loss of what the order before gave.
fn with_gradients<V: Ops>(
    mut all: Vec<V>,
    wrt: &[&V],
    orders: usize,
    grad: Grad<V>,
) -> Result<Vec<V>> {
    let mut last = all.clone();
    for _ in 0..orders {
        last = grad(&loss(&last)?, wrt)?;
        all.extend(last.clone());
    }
    Ok(all)
}

impl Model<'_> {
    pub(crate) fn graph(&self, inputs: &[Tensor]) -> Result<Graph> {
        let variables = variables(inputs);
        Graph::new(&refs(&variables), &refs(&(self.symbolic)(&variables)?))
    }

    /// Compares values, formats and gradients to second order, for all float inputs, in every setting.
    #[track_caller]
    pub(crate) fn check(&self, inputs: &[Tensor]) -> Result<()> {
        let floats: Vec<_> =
            (0..inputs.len()).filter(|&at| inputs[at].dtype().is_float()).collect();
        self.check_some(inputs, &floats, 2, &every_setting())
    }

    #[track_caller]
    pub(crate) fn check_some(
        &self,
        inputs: &[Tensor],
        wrt: &[usize],
        orders: usize,
        settings: &[Options],
    ) -> Result<()> {
        let param = |(at, x): (usize, &Tensor)| {
            if wrt.contains(&at) { Tensor::param(x) } else { x.clone() }
        };
        let params: Vec<_> = inputs.iter().enumerate().map(param).collect();
        let chosen: Vec<_> = wrt.iter().map(|&at| &params[at]).collect();
        let outputs = (self.eager)(&params)?;
        let due = with_gradients(outputs.clone(), &chosen, orders, grad)?;

        let symbols = variables(inputs);
        let built = (self.symbolic)(&symbols)?;
        let formats: Vec<_> = outputs.iter().map(Tensor::format).collect();
        assert_eq!(built.iter().map(Symbol::format).collect::<Vec<_>>(), formats);
        let targets: Vec<_> = wrt.iter().map(|&at| &symbols[at]).collect();
        for (grad, settings) in
            [(grad as Grad<Symbol>, settings), (grad_recomputing, &settings[..1])]
        {
            let all = with_gradients(built.clone(), &targets, orders, grad)?;
            let graph = Graph::new(&refs(&symbols), &refs(&all))?;
            match graph.to_json() {
                Ok(text) => {
                    let loaded = Graph::from_json(&text)?.compile_with(settings[0])?;
                    assert_close(&loaded.run(&refs(inputs))?, &due, "saved");
                }
                Err(error) => assert!(error.to_string().contains("custom operation"), "{error}"),
            }
            for &options in settings {
                let given = graph.compile_with(options)?.run(&refs(inputs))?;
                assert_close(&given, &due, (options, wrt));
                assert!(
                    given.iter().zip(&all).all(|(value, symbol)| value.format() == symbol.format())
                );
            }
        }

        let called = self.graph(inputs)?.compile_with(settings[0])?.run(&refs(&params))?;
        assert_close(
            &with_gradients(called.clone(), &chosen, orders, grad)?,
            &due,
            ("called", wrt),
        );
        let loss = loss(&called)?;
        let first = no_grad(|| grad(&loss, &chosen))?;
        assert_close(
            &first,
            &due[outputs.len()..][..wrt.len()],
            ("called, from what was kept", wrt),
        );
        Ok(())
    }
}
