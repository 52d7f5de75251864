//! Testing derivatives against finite differences.

use tenuis_core::{Result, Scalar, c128, ensure};
use tenuis_sparse::prelude::*;

use crate::{Tensor, grad};

type Function<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;

/// Checks the first derivatives of a function with the default [`GradCheck`].
///
/// ```
/// # use tenuis_autograd::{gradcheck, prelude::*};
/// let (a, x) = (Tensor::new([[0.5, 0.0], [-1.0, 2.0]])?.to_csr()?, Tensor::new([0.3, 0.7])?);
/// gradcheck(|inputs| inputs[0].matmul(&inputs[1])?.tanh(), &[a, x])?;
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// As [`GradCheck::run`].
pub fn gradcheck(function: impl Fn(&[Tensor]) -> Result<Tensor>, inputs: &[Tensor]) -> Result<()> {
    GradCheck::new().run(function, inputs)
}

/// Compares the derivative of every output element by every input element with central differences.
///
/// Float and complex inputs are widened to 64 bits and varied; the others are passed as they are.
/// Of a sparse input only the stored values are varied.
#[derive(Clone, Debug)]
#[must_use]
pub struct GradCheck {
    order: usize,
    step: f64,
    rtol: f64,
    atol: f64,
}

impl Default for GradCheck {
    fn default() -> Self {
        Self { order: 1, step: 1e-6, rtol: 1e-5, atol: 1e-6 }
    }
}

impl GradCheck {
    /// First derivatives, a step of 1e-6, and tolerances of 1e-5 and 1e-6.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks the derivatives up to this order.
    pub fn order(self, order: usize) -> Self {
        Self { order, ..self }
    }

    /// How far each element is moved either way.
    pub fn step(self, step: f64) -> Self {
        Self { step, ..self }
    }

    /// Allows a difference of `atol + rtol * |finite difference|`.
    pub fn tolerance(self, rtol: f64, atol: f64) -> Self {
        Self { rtol, atol, ..self }
    }

    /// Runs the check.
    ///
    /// # Errors
    /// [`Gradient`](crate::ErrorKind::Gradient), naming the first derivative that is off, and the
    /// function's own errors.
    pub fn run(
        &self,
        function: impl Fn(&[Tensor]) -> Result<Tensor>,
        inputs: &[Tensor],
    ) -> Result<()> {
        let widen = |x: &Tensor| match x.dtype().is_inexact() {
            true => Ok(Tensor::param(x.cast(x.dtype().promote(DType::F64))?.coalesce()?)),
            false => Ok(x.clone()),
        };
        let inputs = inputs.iter().map(widen).collect::<Result<Vec<_>>>()?;
        ensure!(
            inputs.iter().any(Tensor::is_param),
            Gradient,
            "gradcheck: no input is float or complex"
        );
        self.check_from(1, &|inputs| as_reals(&function(inputs)?.to_dense()?), &inputs)
    }

    /// `function` gives a real vector, made of derivatives of the order before.
    fn check_from(&self, order: usize, function: Function<'_>, inputs: &[Tensor]) -> Result<()> {
        if order > self.order {
            return Ok(());
        }
        self.compare(function, inputs)
            .map_err(|error| error.context(format_args!("gradcheck, order {order}")))?;
        let gradient = |inputs: &[Tensor]| {
            // The square makes each rule's incoming gradient depend on the inputs too.
            let y = function(inputs)?;
            let weights = Tensor::arange(0, y.shape()[0], 1, (DType::F64, y.device()))?.cos()?;
            let total = y.square()?.try_mul(0.25)?.try_add(y)?.try_mul(weights)?.sum(..)?;
            Tensor::concat(&gradients(&total, inputs)?, 0)
        };
        self.check_from(order + 1, &gradient, inputs)
    }

    fn compare(&self, function: Function<'_>, inputs: &[Tensor]) -> Result<()> {
        let y = function(inputs)?;
        let row = |output: usize| {
            let gradients = gradients(&y.narrow(output, 1, 0)?, inputs)?;
            gradients.iter().map(Tensor::to_vec::<f64>).collect::<Result<Vec<_>>>()
        };
        let jacobian = (0..y.shape()[0]).map(row).collect::<Result<Vec<_>>>()?;
        for (slot, input) in (0..inputs.len()).filter(|&input| inputs[input].is_param()).enumerate()
        {
            for element in 0..as_reals(&inputs[input].values()?)?.shape()[0] {
                let at = |step: f64| function(&nudged(inputs, input, element, step)?);
                let estimates =
                    at(self.step)?.try_sub(at(-self.step)?)?.try_div(2.0 * self.step)?;
                for (output, (estimate, row)) in
                    estimates.to_vec::<f64>()?.into_iter().zip(&jacobian).enumerate()
                {
                    let derivative = row[slot][element];
                    ensure!(
                        (derivative - estimate).abs() <= self.atol + self.rtol * estimate.abs(),
                        Gradient,
                        "the derivative of output {output} by value {element} of input {input} is \
                         {derivative}, but finite differences give {estimate}"
                    );
                }
            }
        }
        Ok(())
    }
}

/// The gradient for each parameter's stored values, as a real vector.
fn gradients(y: &Tensor, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let params: Vec<_> = inputs.iter().filter(|input| input.is_param()).collect();
    let aligned =
        |(g, x): (Tensor, &&Tensor)| if x.is_sparse() { g.sparse_mask(x) } else { g.to_dense() };
    grad(y, &params)?
        .into_iter()
        .zip(&params)
        .map(|pair| as_reals(&aligned(pair)?.values()?))
        .collect()
}

/// The elements as an `f64` vector, with imaginary parts after all the real ones.
fn as_reals(x: &Tensor) -> Result<Tensor> {
    let x = x.flatten()?;
    if x.dtype().is_complex() { Tensor::concat(&[x.real()?, x.imag()?], 0)? } else { x }
        .cast(DType::F64)
}

/// The inputs with one element, counted as by [`as_reals`], moved.
fn nudged(inputs: &[Tensor], input: usize, element: usize, step: f64) -> Result<Vec<Tensor>> {
    let x = inputs[input].as_array().coalesce()?;
    let values = x.values()?;
    let (mut nudge, len) = (values.flatten()?.zeros_like()?, values.size()?);
    let step = if element < len { Scalar::from(step) } else { (c128::I * step).into() };
    nudge.assign(s![element % len], step)?;
    let mut inputs = inputs.to_vec();
    inputs[input] = Tensor::param(x.with_values(&values.try_add(nudge.reshape(values.shape())?)?)?);
    Ok(inputs)
}
