//! Linear solves by conjugate gradients, and their derivative.
//!
//! The columns of the right-hand side share each product with the matrix, but have step lengths of
//! their own. The residual that the recurrence carries drifts from the true one, so when it is
//! small enough the true one is computed, and the recurrence starts again if that is not.
//!
//! With a singular matrix, rounding leaves some of the residual outside the range. Once the rest is
//! gone the recurrence diverges, along directions that have no curvature. A column that comes upon
//! one has stalled, and goes back to about its best iterate.

use tenuis_autograd::CustomOp;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::ensure;

use crate::operator::Operator;
use crate::preconditioner::Prepared;
use crate::{Preconditioner, block, check};

/// Solves `a x = b` for a symmetric, positive definite `a`, with the default [`Cg`].
///
/// ```
/// use tenuis_autograd::prelude::*;
///
/// let a = Tensor::new([[2.0, 0.0], [0.0, 4.0]])?.to_csr()?;
/// let b = Tensor::param(Tensor::new([1.0, 1.0])?);
/// let x = tenuis_linalg::cg(&a, &b)?;
/// assert!(grad(&x.sum(..)?, &[&b])?[0].allclose(&Tensor::new([0.5, 0.25])?, 1e-9, 0.0)?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// As [`Cg::solve`].
pub fn cg<V: Ops>(a: &V, b: &V) -> Result<V> {
    Cg::new().solve(a, b)
}

/// How far [`Cg::run`] came.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "it may not have converged"]
pub struct Solution {
    /// The last iterate, which is dense and has the shape of `b`.
    pub x: Tensor,
    /// `‖b - a x‖ / ‖b‖` for each column of `b`.
    pub residuals: Vec<f64>,
    /// How many iterations ran.
    pub iterations: usize,
    /// Whether every column met the [`tolerance`](Cg::tolerance).
    pub converged: bool,
}

/// The settings of conjugate gradients.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Cg {
    preconditioner: Option<Preconditioner>,
    start: Option<Array>,
    tolerance: Option<f64>,
    iterations: Option<usize>,
}

impl Cg {
    /// A start at zero, no preconditioner, and at most ten iterations for each row.
    pub fn new() -> Self {
        Self::default()
    }

    /// Speeds up the solve, and that of its gradient.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { preconditioner: Some(preconditioner), ..self }
    }

    /// Starts from a guess with the shape of `b`.
    pub fn start(self, x: &Tensor) -> Self {
        Self { start: Some(x.into()), ..self }
    }

    /// Iterates until every column has `‖b - a x‖ ≤ tolerance × ‖b‖`.
    ///
    /// Unless it is set, the solver aims at 10⁻¹⁰ in `f64` and 10⁻⁵ in `f32`, and accepts up to the
    /// square root of that if rounding allows no less.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// The most iterations to run.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations: Some(iterations), ..self }
    }

    /// Solves `a x = b` for a symmetric, positive definite `a`, and a vector `b` or each column of
    /// a matrix.
    ///
    /// Gradients of any order flow to both, at the cost of one more solve and no stored iterate.
    /// That of `a` has its pattern and is symmetric, so a step along it keeps `a` so.
    ///
    /// A semidefinite `a` will do if `b` is in its range. The gradient that comes back to `x` must
    /// then be in it too, or the backward pass does not converge.
    ///
    /// # Errors
    /// As [`run`](Self::run), and [`Value`](tenuis_core::ErrorKind::Value) if it does not converge.
    pub fn solve<V: Ops>(&self, a: &V, b: &V) -> Result<V> {
        Ok(V::custom(Solve(self.clone()), &[a, b])?.remove(0))
    }

    /// As [`solve`](Self::solve), but without gradients, and with a report in place of the error
    /// when it does not converge.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if `a` is not symmetric, or if it or the
    /// preconditioner turns out to be indefinite; and
    /// [those of every solver](crate#errors).
    pub fn run(&self, a: &Tensor, b: &Tensor) -> Result<Solution> {
        let run = || self.solution(check::constant("the matrix", a)?, check::constant(RHS, b)?);
        run().map_err(|error| error.context("cg"))
    }

    fn solution(&self, a: &Array, b: &Array) -> Result<Solution> {
        check::tolerance(self.tolerance)?;
        let (dtype, shape) = (check::working_dtype(a.dtype().promote(b.dtype()))?, b.shape());
        let a = Operator::symmetric("the matrix", a, dtype)?;
        let b = check::columns(RHS, b, &a.matrix)?;
        if b.size()? == 0 {
            let (x, residuals) = (b.reshape(shape)?.into(), vec![0.0; b.shape()[1]]);
            return Ok(Solution { x, residuals, iterations: 0, converged: true });
        }
        // With each column's largest element at 1, no square overflows or underflows.
        let sizes = b.abs()?.max(0)?;
        let is_zero = sizes.equal(0)?;
        let sizes = is_zero.if_else(1, &sizes)?;
        let (b, units) = (b.try_div(&sizes)?, block::fetch(&sizes)?.try_div(a.scale)?);
        let x = match &self.start {
            None => b.zeros_like()?,
            Some(start) => {
                let (given, wanted) = (Tuple(start.shape()), Tuple(shape));
                ensure!(given.0 == shape, Shape, "the start has shape {given}, but {RHS} {wanted}");
                let start = check::columns("the start", start, &a.matrix)?;
                is_zero.if_else(0, start.try_div(block::beside(&start, &units)?)?)?
            }
        };
        let solution = self.iterate(&a, &b, x)?;
        let x = block::scale(&solution.x.elements()?, &units)?.reshape(shape)?;
        Ok(Solution { x: check::result("the solution", x)?, ..solution })
    }

    fn iterate(&self, a: &Operator, b: &Dense, mut x: Dense) -> Result<Solution> {
        let aim = self.tolerance.unwrap_or(if b.dtype() == DType::F64 { 1e-10 } else { 1e-5 });
        let most = self.iterations.unwrap_or(b.shape()[0].saturating_mul(10));
        let lengths: Vec<_> = block::norms(b)?.into_iter().map(|length| length.max(1.0)).collect();
        // Below epsilon the recurrence tells nothing, and would only run into underflow.
        let least = aim.max(block::epsilon(b.dtype()));
        let mut descent = Descent {
            a,
            diagonal: a.diagonal()?.abs()?,
            precondition: self.preconditioner.as_ref().map(|it| it.prepare(a)).transpose()?,
            goals: lengths.iter().map(|length| (least * length).powi(2)).collect(),
            iterations_left: most,
        };
        let mut before = f64::INFINITY;
        loop {
            let residual = b.try_sub(a.times(&x)?)?;
            let residuals = block::norms(&residual)?.into_iter().zip(&lengths);
            let residuals: Vec<_> = residuals.map(|(residual, length)| residual / length).collect();
            ensure!(residuals.iter().all(|x| x.is_finite()), Value, "{OVERFLOW}");
            let (worst, is_out_of_time) = (largest(&residuals), descent.iterations_left == 0);
            let has_stalled = !is_out_of_time && worst > before / 2.0;
            if worst <= aim || has_stalled || is_out_of_time {
                let is_lenient = has_stalled && self.tolerance.is_none();
                let converged = worst <= if is_lenient { aim.sqrt() } else { aim };
                let iterations = most - descent.iterations_left;
                return Ok(Solution { x: x.into(), residuals, iterations, converged });
            }
            before = worst;
            x.try_add_assign(descent.correction(residual)?)?;
        }
    }
}

const RHS: &str = "the right-hand side";
const OVERFLOW: &str = "the iterates overflow; the matrix may be singular";

fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

/// The recurrence of conjugate gradients.
struct Descent<'a> {
    a: &'a Operator,
    /// The magnitudes of its diagonal.
    diagonal: Dense,
    precondition: Option<Prepared<'a>>,
    /// The squared residual at which each column rests.
    goals: Vec<f64>,
    iterations_left: usize,
}

impl Descent<'_> {
    /// What brings each column of a residual down to its goal, as far as the iterations reach.
    fn correction(&mut self, mut residual: Dense) -> Result<Dense> {
        let (mut correction, mut direction) = (residual.zeros_like()?, residual.zeros_like()?);
        let mut slopes_before: Option<Vec<f64>> = None;
        let mut best = Best::new(&correction);
        let mut stalls = vec![false; self.goals.len()];
        while self.iterations_left > 0 {
            let squares = block::dots(&residual, &residual)?;
            let is_receding = best.offer(&correction, &squares)?;
            let moves = |column: usize| squares[column] > self.goals[column] && !stalls[column];
            let mut moves: Vec<_> = (0..squares.len()).map(moves).collect();
            if !moves.contains(&true) {
                break;
            }
            let (preconditioned, slopes) = match &self.precondition {
                None => (None, squares),
                Some(precondition) => {
                    let preconditioned = precondition(&residual)?;
                    let slopes = block::dots(&residual, &preconditioned)?;
                    for column in (0..moves.len()).filter(|&column| moves[column]) {
                        ensure_above("the preconditioner", slopes[column], 0.0)?;
                    }
                    (Some(preconditioned), slopes)
                }
            };
            if let Some(before) = &slopes_before {
                direction.try_mul_assign(self.ratios(&slopes, before, &moves)?)?;
            }
            direction.try_add_assign(preconditioned.as_ref().unwrap_or(&residual))?;

            let mut image = self.a.times(&direction)?;
            let curvatures = block::dots(&direction, &image)?;
            let is_plain = |(&x, &moves): (&f64, &bool)| !moves || (x > 0.0 && x.is_finite());
            if is_receding || !curvatures.iter().zip(&moves).all(is_plain) {
                for column in self.flat_columns(&direction, &curvatures, &moves)? {
                    (stalls[column], moves[column]) = (true, false);
                }
            }
            let steps = self.ratios(&slopes, &curvatures, &moves)?;
            correction.try_add_assign(direction.try_mul(&steps)?)?;
            image.try_mul_assign(steps)?;
            residual.try_sub_assign(image)?;
            slopes_before = Some(slopes);
            self.iterations_left -= 1;
        }
        choose(stalls, &best.correction, &correction)
    }

    /// The moving columns whose curvature is lost in rounding.
    fn flat_columns(&self, x: &Dense, curvatures: &[f64], moves: &[bool]) -> Result<Vec<usize>> {
        let (sizes, epsilon) =
            (block::diagonal_forms(x, &self.diagonal)?, block::epsilon(x.dtype()));
        let mut flat = Vec::new();
        for column in (0..moves.len()).filter(|&column| moves[column]) {
            // The elements of the matrix may have many roundings behind them.
            ensure_above(
                "the matrix",
                curvatures[column],
                -epsilon.powf(2.0 / 3.0) * sizes[column],
            )?;
            flat.extend((curvatures[column] <= epsilon * sizes[column]).then_some(column));
        }
        Ok(flat)
    }

    /// The quotients as a row beside the blocks, with 0 for the columns that rest.
    fn ratios(&self, above: &[f64], below: &[f64], moves: &[bool]) -> Result<Dense> {
        let ratio = |column: usize| if moves[column] { above[column] / below[column] } else { 0.0 };
        block::beside(&self.a.matrix, &Dense::from((0..moves.len()).map(ratio).collect::<Vec<_>>()))
    }
}

fn ensure_above(name: &str, form: f64, least: f64) -> Result<()> {
    ensure!(form.is_finite(), Value, "{OVERFLOW}");
    ensure!(form > least, Value, "{name} is not positive definite");
    Ok(())
}

/// Each column from one block or the other.
fn choose(is_first: Vec<bool>, first: &Dense, second: &Dense) -> Result<Dense> {
    Dense::from(is_first).to(first.device())?.if_else(first, second)
}

/// For each column, a correction whose residual is within a factor of two of the least so far. That
/// takes far fewer copies than keeping the very best.
struct Best {
    correction: Dense,
    squares: Vec<f64>,
}

impl Best {
    fn new(start: &Dense) -> Self {
        Self { correction: start.clone(), squares: vec![f64::INFINITY; start.shape()[1]] }
    }

    /// Keeps the columns that are much better, and tells whether any is worse.
    fn offer(&mut self, correction: &Dense, squares: &[f64]) -> Result<bool> {
        let (mut gains, mut is_receding) = (Vec::new(), false);
        for (best, &square) in self.squares.iter_mut().zip(squares) {
            let is_gain = square < *best / 4.0;
            is_receding |= square > *best;
            *best = if is_gain { square } else { *best };
            gains.push(is_gain);
        }
        if gains.contains(&true) {
            self.correction = choose(gains, correction, &self.correction)?;
        }
        Ok(is_receding)
    }
}

/// The solve as one step, which is differentiated as the equation is rather than the iterations.
struct Solve(Cg);

impl CustomOp for Solve {
    fn name(&self) -> &str {
        "cg"
    }

    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        let Solution { x, residuals, iterations, converged } =
            self.0.solution(inputs[0], inputs[1])?;
        ensure!(
            converged,
            Value,
            "the relative residual is still {:.1e} after {iterations} iterations; use a \
             preconditioner, f64, more iterations or a larger tolerance, or `Cg::run` to keep the \
             result as it is; if the matrix is singular, {RHS} must be in its range",
            largest(&residuals)
        );
        Ok(vec![x.into()])
    }

    fn backward<V: Ops>(&self, inputs: &[V], outputs: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
        let a = &inputs[0];
        let adjoint = Cg { start: None, ..self.0.clone() }.solve(a, &grads[0])?;
        let as_block = |x: &V| if x.ndim() == 1 { x.unsqueeze(1) } else { Ok(x.clone()) };
        let (left, right) = (as_block(&adjoint)?, as_block(&outputs[0])?);
        let outer = |x: &V, y: &V| match a.is_sparse() {
            true => a.detach().sampled_matmul(x, &y.t()?),
            false => x.matmul(&y.t()?),
        };
        let of_matrix = outer(&left, &right)?.try_add(outer(&right, &left)?)?.try_mul(-0.5)?;
        Ok(vec![Some(of_matrix), Some(adjoint)])
    }
}
