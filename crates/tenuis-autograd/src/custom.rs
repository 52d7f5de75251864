//! Operations that users add.

use tenuis_core::Result;
use tenuis_sparse::Array;

use crate::Ops;

/// An operation of your own, with its derivative. Apply it with [`Ops::custom`].
///
/// ```
/// use tenuis_autograd::{CustomOp, prelude::*};
///
/// /// Rounds, but lets the gradient through as if it had not.
/// struct StraightThrough;
///
/// impl CustomOp for StraightThrough {
///     fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
///         Ok(vec![inputs[0].round()?])
///     }
///
///     fn backward<V: Ops>(&self, _: &[V], _: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
///         Ok(vec![Some(grads[0].clone())])
///     }
/// }
///
/// let x = Tensor::param(Tensor::new(1.7)?);
/// let rounded = Tensor::custom(StraightThrough, &[&x])?.remove(0);
/// assert_eq!(grad(&rounded.square()?, &[&x])?[0].item::<f64>()?, 4.0);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
pub trait CustomOp: Send + Sync + 'static {
    /// What errors call it.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }

    /// The results. They need not repeat: no backward pass runs this again.
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>>;

    /// Values with the shapes, dtypes and formats of the results, which a graph must know at once.
    ///
    /// With `None`, the default, it learns them by running `forward` on zeros, and so does a loop
    /// that takes no step. Give them if `forward` has side effects, or might fail on zeros.
    fn results_like<V: Ops>(&self, _inputs: &[V]) -> Result<Option<Vec<V>>> {
        Ok(None)
    }

    /// The gradient of each input, given that of each output, or `None` where it is zero.
    ///
    /// Each is then summed over the axes along which its input broadcast, and given the input's
    /// dtype and pattern. Being made of ordinary operations, it can be differentiated again.
    fn backward<V: Ops>(&self, inputs: &[V], outputs: &[V], grads: &[V]) -> Result<Vec<Option<V>>>;
}

/// A [`CustomOp`] fixed to one value type, so that it can be a trait object. The gradient of an
/// unused output is `None` here, not zeros.
#[expect(missing_docs, reason = "they are those of `CustomOp`")]
pub trait DynCustomOp<V>: Send + Sync {
    fn name(&self) -> &str;
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>>;
    fn results_like(&self, inputs: &[V]) -> Result<Option<Vec<V>>>;
    fn backward(&self, inputs: &[V], outputs: &[V], grads: &[Option<V>]) -> Result<Vec<Option<V>>>;
}

impl<V: Ops, T: CustomOp> DynCustomOp<V> for T {
    fn name(&self) -> &str {
        CustomOp::name(self)
    }

    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        CustomOp::forward(self, inputs)
    }

    fn results_like(&self, inputs: &[V]) -> Result<Option<Vec<V>>> {
        CustomOp::results_like(self, inputs)
    }

    fn backward(&self, inputs: &[V], outputs: &[V], grads: &[Option<V>]) -> Result<Vec<Option<V>>> {
        let or_zeros = |(g, y): (&Option<V>, &V)| g.clone().map_or_else(|| y.zeros_like(), Ok);
        let grads = grads.iter().zip(outputs).map(or_zeros).collect::<Result<Vec<_>>>()?;
        CustomOp::backward(self, inputs, outputs, &grads)
    }
}
