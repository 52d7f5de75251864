//! The bound for model code that is written once.

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::Arc;

use tenuis_core::Result;
use tenuis_dense::Dense;
use tenuis_macros::forwarded;
use tenuis_random::Draws;
use tenuis_sparse::SparseOps;

use crate::control::{Branch, LoopResults, LoopSpec, Tree};
use crate::custom::{CustomOp, DynCustomOp};
use crate::update::UpdateOp;

/// How a value type takes gradients and runs control flow.
pub trait Differentiable: Sized {
    /// The results of a custom operation.
    fn apply_custom(op: Arc<dyn DynCustomOp<Self>>, inputs: &[&Self]) -> Result<Vec<Self>>;

    /// Replaces each target by its result. A failure changes no value.
    fn apply_update(op: UpdateOp, targets: &mut [&mut Self], inputs: &[&Self]) -> Result<()>;

    /// [`dropout_mask`](crate::backend::dropout_mask) with a fresh key.
    fn fresh_dropout_mask(&self, rate: f64) -> Result<Self>;

    /// Carries out `foreach` or `while_loop`.
    fn run_loop(spec: LoopSpec<'_, Self>) -> Result<LoopResults<Self>>;

    /// Carries out `cond`, whose predicate is one `bool`.
    fn branch(predicate: &Self, branches: [Branch<'_, Self>; 2]) -> Result<Vec<Self>>;

    /// The elements, if they are dense and can be read at no cost. A derivative may then take a
    /// shorter way that holds for these values.
    fn at_hand(&self) -> Option<&Dense> {
        None
    }

    /// See [`grad`].
    fn differentiate(y: &Self, wrt: &[&Self]) -> Result<Vec<Self>>;
}

/// Every differentiable operation, and the operators, as a bound for generic model code.
///
/// In such code the numbers beside an operator are `f64` or `i64`.
///
/// ```
/// use tenuis_autograd::prelude::*;
///
/// fn swish<V: Ops>(x: &V) -> Result<V> {
///     Ok(x / (1.0 + (-x).exp()?))
/// }
/// assert_eq!(swish(&Tensor::new(0.0)?)?.item::<f64>()?, 0.0);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[forwarded(ops)]
pub trait Ops:
    SparseOps
    + Draws
    + Differentiable
    + Tree<Self, Owned = Self>
    + std::fmt::Debug
    + Send
    + Sync
    + 'static
    + WithArrays<Self>
    + WithNumbers<Self>
    + for<'a> Imply<&'a Self, It: WithArrays<Self> + WithNumbers<Self>>
    + Imply<f64, It: WithArrays<Self>>
    + Imply<i64, It: WithArrays<Self>>
{
    /// The same values, through which no gradient flows.
    fn detach(&self) -> Self;

    /// Applies a [`CustomOp`].
    ///
    /// # Errors
    /// Those of its `forward`.
    fn custom(op: impl CustomOp, inputs: &[&Self]) -> Result<Vec<Self>> {
        Self::apply_custom(Arc::new(op), inputs)
    }
}

/// The gradient of a single number with respect to each of `wrt`; zeros if it does not depend on
/// it.
///
/// Unlike [`backward`](crate::Tensor::backward) it frees nothing, takes intermediate results as
/// well as parameters, and can be differentiated again.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let x = Tensor::param(Tensor::new(2.0)?);
/// let gradient = grad(&x.pow(3)?, &[&x])?.remove(0);
/// let curvature = grad(&gradient, &[&x])?.remove(0);
/// assert_eq!((gradient.item::<f64>()?, curvature.item::<f64>()?), (12.0, 12.0));
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Gradient`](crate::ErrorKind::Gradient) if `y` is not one real number, one of `wrt` depends on
/// no parameter, or `backward` has freed what is needed.
pub fn grad<V: Ops>(y: &V, wrt: &[&V]) -> Result<Vec<V>> {
    V::differentiate(y, wrt)
}

// A `where` clause on `Ops` would have to be repeated by every user. A bound on a supertrait's
// associated type is implied, and `Imply<X>` makes that type be `X`.

/// `It` is `X`.
pub trait Is<X> {
    /// `X` itself.
    type It;
}

/// Lets a supertrait list put bounds on `X`.
pub trait Imply<X>: Is<X, It = X> {}

/// `+ - * /` with an `R` on the right give an `O`.
pub trait Arith<R, O>:
    Add<R, Output = O> + Sub<R, Output = O> + Mul<R, Output = O> + Div<R, Output = O>
{
}

/// The operators take a `V` or a `&V` on the right.
pub trait WithArrays<V>: Arith<V, V> + for<'a> Arith<&'a V, V> {}

/// The operators take a number on the right, and `-` works alone.
pub trait WithNumbers<V>: Arith<f64, V> + Arith<i64, V> + Neg<Output = V> {}

impl<T, X> Is<X> for T {
    type It = X;
}

impl<T, X> Imply<X> for T {}

impl<T, R, O> Arith<R, O> for T where
    T: Add<R, Output = O> + Sub<R, Output = O> + Mul<R, Output = O> + Div<R, Output = O>
{
}

impl<T: Arith<V, V> + for<'a> Arith<&'a V, V>, V> WithArrays<V> for T {}

impl<T: Arith<f64, V> + Arith<i64, V> + Neg<Output = V>, V> WithNumbers<V> for T {}
