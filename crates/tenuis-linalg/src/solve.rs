//! What the linear solvers share: settings, scaling, the test of convergence, and the derivative.
//!
//! The columns of the right-hand side share each product with the matrix, but have step lengths of
//! their own. The residual that a recurrence carries drifts from the true one, so when it is
//! small enough the true one is computed, and the recurrence starts again if that is not.

use tenuis_autograd::CustomOp;
use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::ensure;

use crate::operator::Operator;
use crate::preconditioner::Prepared;
use crate::{Preconditioner, bicgstab, block, cg, check};

const MATRIX: &str = "the matrix";
const RHS: &str = "the right-hand side";
pub(crate) const OVERFLOW: &str = "the iterates overflow; the matrix may be singular";

/// How far [`Cg::run`](crate::Cg::run) or [`BiCgStab::run`](crate::BiCgStab::run) came.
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
    /// Whether every column met the [`tolerance`](crate::Cg::tolerance).
    pub converged: bool,
}

/// Each is named as the public type of its settings is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    Cg,
    BiCgStab,
}

#[derive(Clone, Debug)]
pub(crate) struct Solver {
    pub(crate) method: Method,
    pub(crate) preconditioner: Option<Preconditioner>,
    pub(crate) start: Option<Array>,
    pub(crate) tolerance: Option<f64>,
    pub(crate) iterations: Option<usize>,
}

/// Gives a wrapper of a [`Solver`] its constructor and its settings.
macro_rules! settings {
    ($type:ident, $method:expr) => {
        impl Default for $type {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $type {
            /// A start at zero, no preconditioner, and at most ten iterations for each row.
            pub fn new() -> Self {
                Self($crate::solve::Solver::new($method))
            }

            /// Speeds up the solve, and that of its gradient.
            pub fn preconditioner(self, preconditioner: $crate::Preconditioner) -> Self {
                Self($crate::solve::Solver { preconditioner: Some(preconditioner), ..self.0 })
            }

            /// Starts from a guess with the shape of `b`.
            pub fn start(self, x: &Tensor) -> Self {
                Self($crate::solve::Solver { start: Some(x.into()), ..self.0 })
            }

            /// Iterates until every column has `‖b - a x‖ ≤ tolerance × ‖b‖`.
            ///
            /// Unless it is set, the solver aims at 10⁻¹⁰ in `f64` and 10⁻⁵ in `f32`, and accepts up to the
            /// square root of that if rounding allows no less.
            pub fn tolerance(self, tolerance: f64) -> Self {
                Self($crate::solve::Solver { tolerance: Some(tolerance), ..self.0 })
            }

            /// The most iterations to run.
            pub fn iterations(self, iterations: usize) -> Self {
                Self($crate::solve::Solver { iterations: Some(iterations), ..self.0 })
            }
        }
    };
}
pub(crate) use settings;

impl Solver {
    pub(crate) fn new(method: Method) -> Self {
        Self { method, preconditioner: None, start: None, tolerance: None, iterations: None }
    }

    pub(crate) fn solve<V: Ops>(&self, a: &V, b: &V) -> Result<V> {
        Ok(V::custom(self.clone(), &[a, b])?.remove(0))
    }

    pub(crate) fn run(&self, a: &Tensor, b: &Tensor) -> Result<Solution> {
        let run = || self.solution(check::constant(MATRIX, a)?, check::constant(RHS, b)?);
        run().map_err(|error| error.context(self.name()))
    }

    fn solution(&self, a: &Array, b: &Array) -> Result<Solution> {
        check::tolerance(self.tolerance)?;
        let (dtype, shape) = (check::working_dtype(a.dtype().promote(b.dtype()))?, b.shape());
        let a = match self.method {
            Method::Cg => Operator::symmetric(MATRIX, a, dtype)?,
            Method::BiCgStab => Operator::square(MATRIX, a, dtype)?,
        };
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
        let prepared =
            self.preconditioner.as_ref().map(|it| it.prepare(a, self.method == Method::Cg));
        let mut search = Search {
            a,
            precondition: prepared.transpose()?,
            goals: lengths.iter().map(|length| (least * length).powi(2)).collect(),
            iterations_left: most,
        };
        let mut before = f64::INFINITY;
        loop {
            let residual = b.try_sub(a.times(&x)?)?;
            let residuals = block::norms(&residual)?.into_iter().zip(&lengths);
            let residuals: Vec<_> = residuals.map(|(residual, length)| residual / length).collect();
            ensure!(residuals.iter().all(|x| x.is_finite()), Value, "{OVERFLOW}");
            let (worst, is_out_of_time) = (largest(&residuals), search.iterations_left == 0);
            let has_stalled = !is_out_of_time && worst > before / 2.0;
            if worst <= aim || has_stalled || is_out_of_time {
                let is_lenient = has_stalled && self.tolerance.is_none();
                let converged = worst <= if is_lenient { aim.sqrt() } else { aim };
                let iterations = most - search.iterations_left;
                return Ok(Solution { x: x.into(), residuals, iterations, converged });
            }
            before = worst;
            x.try_add_assign(match self.method {
                Method::Cg => cg::correction(&mut search, residual)?,
                Method::BiCgStab => bicgstab::correction(&mut search, residual)?,
            })?;
        }
    }
}

fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

/// What a recurrence works with.
pub(crate) struct Search<'a> {
    pub(crate) a: &'a Operator,
    pub(crate) precondition: Option<Prepared<'a>>,
    /// The squared residual at which each column rests.
    pub(crate) goals: Vec<f64>,
    pub(crate) iterations_left: usize,
}

impl Search<'_> {
    /// The quotients as a row beside the blocks, with 0 for the columns that rest.
    pub(crate) fn ratios(&self, above: &[f64], below: &[f64], moves: &[bool]) -> Result<Dense> {
        let ratio = |column: usize| if moves[column] { above[column] / below[column] } else { 0.0 };
        block::beside(&self.a.matrix, &Dense::from((0..moves.len()).map(ratio).collect::<Vec<_>>()))
    }
}

/// Each column from one block or the other.
pub(crate) fn choose(is_first: Vec<bool>, first: &Dense, second: &Dense) -> Result<Dense> {
    Dense::from(is_first).to(first.device())?.if_else(first, second)
}

/// For each column, a correction whose residual is within a factor of two of the least so far. That
/// takes far fewer copies than keeping the very best.
pub(crate) struct Best {
    pub(crate) correction: Dense,
    pub(crate) squares: Vec<f64>,
}

impl Best {
    pub(crate) fn new(start: &Dense) -> Self {
        Self { correction: start.clone(), squares: vec![f64::INFINITY; start.shape()[1]] }
    }

    /// Keeps the columns that are much better, and tells whether any is worse.
    pub(crate) fn offer(&mut self, correction: &Dense, squares: &[f64]) -> Result<bool> {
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

/// The solve is one step, which is differentiated as the equation is rather than the iterations.
impl CustomOp for Solver {
    fn name(&self) -> &str {
        match self.method {
            Method::Cg => "cg",
            Method::BiCgStab => "bicgstab",
        }
    }

    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        let Solution { x, residuals, iterations, converged } =
            self.solution(inputs[0], inputs[1])?;
        ensure!(
            converged,
            Value,
            "the relative residual is still {:.1e} after {iterations} iterations; use a \
             preconditioner, f64, more iterations or a larger tolerance, or `{:?}::run` to keep the \
             result as it is; if the matrix is singular, {RHS} must be in its range",
            largest(&residuals),
            self.method
        );
        Ok(vec![x.into()])
    }

    fn backward<V: Ops>(&self, inputs: &[V], outputs: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
        let a = &inputs[0];
        let mut solver = Self { start: None, ..self.clone() };
        let adjoint = match self.method {
            Method::Cg => solver.solve(a, &grads[0])?,
            Method::BiCgStab => {
                solver.preconditioner =
                    solver.preconditioner.map(Preconditioner::transposed).transpose()?;
                solver.solve(&a.t()?, &grads[0])?
            }
        };
        let as_block = |x: &V| if x.ndim() == 1 { x.unsqueeze(1) } else { Ok(x.clone()) };
        let (left, right) = (as_block(&adjoint)?, as_block(&outputs[0])?);
        let outer = |x: &V, y: &V| match a.is_sparse() {
            true => a.detach().sampled_matmul(x, &y.t()?),
            false => x.matmul(&y.t()?),
        };
        let of_matrix = match self.method {
            Method::Cg => outer(&left, &right)?.try_add(outer(&right, &left)?)?.try_mul(-0.5)?,
            Method::BiCgStab => outer(&left, &right)?.try_neg()?,
        };
        Ok(vec![Some(of_matrix), Some(adjoint)])
    }
}
