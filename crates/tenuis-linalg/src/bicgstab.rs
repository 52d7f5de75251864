//! Linear solves by BiCGSTAB (van der Vorst, 1992), preconditioned from the right.
//!
//! The shadow residual is random. The usual choice, the first residual, breaks down at once if that
//! is a left eigenvector, as PageRank's uniform vector is.

use tenuis_autograd::prelude::*;
use tenuis_autograd::random::Generator;

use crate::solve::{Best, Method, Search, Solver, choose, settings};
use crate::{Solution, block};

/// The stabilising step is taken as if its cosine were at least this, or a matrix that turns vectors
/// by a right angle would stop the recurrence (Sleijpen and van der Vorst, 1995).
const LEAST_COSINE: f64 = 0.7;

/// Solves `a x = b` for a square, regular `a`, with the default [`BiCgStab`].
///
/// ```
/// use tenuis_autograd::prelude::*;
///
/// let a = Tensor::new([[2.0, 1.0], [0.0, 4.0]])?.to_csr()?;
/// let x = tenuis_linalg::bicgstab(&a, &Tensor::new([3.0, 4.0])?)?;
/// assert!(x.allclose(&Tensor::new([1.0, 1.0])?, 1e-9, 0.0)?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// As [`BiCgStab::solve`].
pub fn bicgstab<V: Ops>(a: &V, b: &V) -> Result<V> {
    BiCgStab::new().solve(a, b)
}

/// The settings of the stabilised method of biconjugate gradients. An iteration takes two products.
#[derive(Clone, Debug)]
#[must_use]
pub struct BiCgStab(Solver);

settings!(BiCgStab, Method::BiCgStab);

impl BiCgStab {
    /// Solves `a x = b` for a square, regular `a`, and a vector `b` or each column of a matrix.
    ///
    /// Gradients of any order flow to both, at the cost of one solve with the transpose and no
    /// stored iterate. That of `a` has its pattern.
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
    /// [Those of every solver](crate#errors).
    pub fn run(&self, a: &Tensor, b: &Tensor) -> Result<Solution> {
        self.0.run(a, b)
    }
}

/// What brings each column of a residual down to its goal, as far as the iterations reach.
pub(crate) fn correction(search: &mut Search<'_>, mut residual: Dense) -> Result<Dense> {
    let (width, epsilon) = (search.goals.len(), block::epsilon(residual.dtype()));
    let generator = &mut Generator::new(search.iterations_left as u64);
    let mut shadow = block::random(generator, [residual.shape()[0], width], &residual)?;
    let mut shadow_lengths = block::norms(&shadow)?;
    let (mut correction, mut direction) = (residual.zeros_like()?, residual.zeros_like()?);
    let (mut best, mut stalls) = (Best::new(&correction), vec![false; width]);
    // What the next slope is divided by, to give the share of the old direction in the new.
    let mut divisors = vec![f64::INFINITY; width];
    loop {
        let squares = block::dots(&residual, &residual)?;
        best.offer(&correction, &squares)?;
        let has_hope = |at: usize| squares[at] * epsilon * epsilon < best.squares[at];
        let mut moves =
            each(width, |at| squares[at] > search.goals[at] && has_hope(at) && !stalls[at]);
        if search.iterations_left == 0 || !moves.contains(&true) {
            let is_latest_best = each(width, |at| squares[at] <= best.squares[at]);
            return choose(is_latest_best, &correction, &best.correction);
        }
        search.iterations_left -= 1;

        // A column whose slope is lost in rounding starts again, with its residual as the shadow.
        let mut slopes = block::dots(&shadow, &residual)?;
        let rounding = |at: usize| epsilon * shadow_lengths[at] * squares[at].sqrt();
        let restarts = each(width, |at| moves[at] && slopes[at].abs() <= rounding(at));
        if restarts.contains(&true) {
            for at in (0..width).filter(|&at| restarts[at]) {
                (slopes[at], divisors[at]) = (squares[at], f64::INFINITY);
                shadow_lengths[at] = squares[at].sqrt();
            }
            shadow = choose(restarts, &residual, &shadow)?;
        }
        direction.try_mul_assign(search.ratios(&slopes, &divisors, &moves)?)?;
        direction.try_add_assign(&residual)?;

        let (step, mut image) = probe(search, &direction)?;
        let curvatures = block::dots(&shadow, &image)?;
        for at in (0..width).filter(|&at| !(slopes[at] / curvatures[at]).is_finite()) {
            (stalls[at], moves[at]) = (true, false);
        }
        let lengths = search.ratios(&slopes, &curvatures, &moves)?;
        correction.try_add_assign(step.try_mul(&lengths)?)?;
        residual.try_sub_assign(image.try_mul(&lengths)?)?;

        let (second_step, mut second_image) = probe(search, &residual)?;
        let weights = stabilising_weights(&residual, &second_image)?;
        for at in 0..width {
            divisors[at] = curvatures[at] * weights[at];
            stalls[at] |= divisors[at] == 0.0;
        }
        let weights = search.ratios(&weights, &vec![1.0; width], &moves)?;
        correction.try_add_assign(second_step.try_mul(&weights)?)?;
        // Without a preconditioner the steps share the memory of what is written next.
        drop((step, second_step));
        second_image.try_mul_assign(&weights)?;
        residual.try_sub_assign(second_image)?;
        image.try_mul_assign(weights)?;
        direction.try_sub_assign(image)?;
    }
}

fn each<T>(width: usize, of_column: impl Fn(usize) -> T) -> Vec<T> {
    (0..width).map(of_column).collect()
}

/// The preconditioned block, and its product with the matrix.
fn probe(search: &Search<'_>, x: &Dense) -> Result<(Dense, Dense)> {
    let step = search.precondition.as_ref().map_or_else(|| Ok(x.clone()), |apply| apply(x))?;
    let image = search.a.times(&step)?;
    Ok((step, image))
}

/// How much of each column's image to take from its residual.
fn stabilising_weights(residual: &Dense, image: &Dense) -> Result<Vec<f64>> {
    let (lengths, image_lengths) = (block::norms(residual)?, block::norms(image)?);
    let dots = block::dots(residual, image)?;
    Ok(each(dots.len(), |at| {
        let cosine = dots[at] / (lengths[at] * image_lengths[at]);
        let weight = cosine.abs().max(LEAST_COSINE) * lengths[at] / image_lengths[at];
        if weight.is_finite() { weight.copysign(cosine) } else { 0.0 }
    }))
}
