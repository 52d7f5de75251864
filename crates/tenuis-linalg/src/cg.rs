//! Linear solves by conjugate gradients.
//!
//! With a singular matrix, rounding leaves some of the residual outside the range. Once the rest is
//! gone the recurrence diverges, along directions that have no curvature. A column that comes upon
//! one has stalled, and goes back to about its best iterate.

use tenuis_autograd::prelude::*;
use tenuis_core::ensure;

use crate::solve::{Best, Method, OVERFLOW, Search, Solver, choose, settings};
use crate::{Solution, block};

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

/// The settings of conjugate gradients.
#[derive(Clone, Debug)]
#[must_use]
pub struct Cg(Solver);

settings!(Cg, Method::Cg);

impl Cg {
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
        self.0.solve(a, b)
    }

    /// As [`solve`](Self::solve), but without gradients, and with a report in place of the error
    /// when it does not converge.
    ///
    /// # Errors
    /// [`Value`](tenuis_core::ErrorKind::Value) if `a` is not symmetric, or if it or the
    /// preconditioner turns out to be indefinite; and
    /// [those of every solver](crate#errors).
    pub fn run(&self, a: &Tensor, b: &Tensor) -> Result<Solution> {
        self.0.run(a, b)
    }
}

/// What brings each column of a residual down to its goal, as far as the iterations reach.
pub(crate) fn correction(search: &mut Search<'_>, mut residual: Dense) -> Result<Dense> {
    let (mut correction, mut direction) = (residual.zeros_like()?, residual.zeros_like()?);
    let mut slopes_before: Option<Vec<f64>> = None;
    let mut best = Best::new(&correction);
    let mut stalls = vec![false; search.goals.len()];
    // Most solves never need the magnitudes of the diagonal.
    let mut diagonal = None;
    while search.iterations_left > 0 {
        let squares = block::dots(&residual, &residual)?;
        let is_receding = best.offer(&correction, &squares)?;
        let moves = |column: usize| squares[column] > search.goals[column] && !stalls[column];
        let mut moves: Vec<_> = (0..squares.len()).map(moves).collect();
        if !moves.contains(&true) {
            break;
        }
        let (preconditioned, slopes) = match &search.precondition {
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
            direction.try_mul_assign(search.ratios(&slopes, before, &moves)?)?;
        }
        direction.try_add_assign(preconditioned.as_ref().unwrap_or(&residual))?;

        let mut image = search.a.times(&direction)?;
        let curvatures = block::dots(&direction, &image)?;
        let is_plain = |(&x, &moves): (&f64, &bool)| !moves || (x > 0.0 && x.is_finite());
        if is_receding || !curvatures.iter().zip(&moves).all(is_plain) {
            let diagonal = match &diagonal {
                Some(known) => known,
                None => &*diagonal.insert(search.a.diagonal()?.abs()?),
            };
            for column in flat_columns(&direction, diagonal, &curvatures, &moves)? {
                (stalls[column], moves[column]) = (true, false);
            }
        }
        let steps = search.ratios(&slopes, &curvatures, &moves)?;
        correction.try_add_assign(direction.try_mul(&steps)?)?;
        image.try_mul_assign(steps)?;
        residual.try_sub_assign(image)?;
        slopes_before = Some(slopes);
        search.iterations_left -= 1;
    }
    choose(stalls, &best.correction, &correction)
}

/// The moving columns whose curvature is lost in rounding.
fn flat_columns(
    x: &Dense,
    diagonal: &Dense,
    curvatures: &[f64],
    moves: &[bool],
) -> Result<Vec<usize>> {
    let (sizes, epsilon) = (block::diagonal_forms(x, diagonal)?, block::epsilon(x.dtype()));
    let mut flat = Vec::new();
    for column in (0..moves.len()).filter(|&column| moves[column]) {
        // The elements of the matrix may have many roundings behind them.
        ensure_above("the matrix", curvatures[column], -epsilon.powf(2.0 / 3.0) * sizes[column])?;
        flat.extend((curvatures[column] <= epsilon * sizes[column]).then_some(column));
    }
    Ok(flat)
}

fn ensure_above(name: &str, form: f64, least: f64) -> Result<()> {
    ensure!(form.is_finite(), Value, "{OVERFLOW}");
    ensure!(form > least, Value, "{name} is not positive definite");
    Ok(())
}
