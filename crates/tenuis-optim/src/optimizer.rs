//! What every optimizer can do.

use tenuis_autograd::{Gradients, Tensor};
use tenuis_core::Result;

use crate::engine::Engine;

/// Where an optimizer keeps its settings and states. Being hidden, it also seals [`Optimizer`].
pub trait HasEngine {
    fn engine(&self) -> &Engine;
    fn engine_mut(&mut self) -> &mut Engine;
}

/// A rule that moves parameters against their gradients.
///
/// It keeps a state for each parameter that it has stepped, in `f32` for halves.
pub trait Optimizer: HasEngine + Sized {
    /// Updates each parameter in place. One without a gradient is left alone.
    ///
    /// A row-sparse gradient gives what its dense twin would, and the absent rows are skipped where
    /// that is exact; see [`lazy`](Self::lazy). A sparse parameter keeps its pattern.
    ///
    /// # Errors
    /// [`Gradient`](tenuis_core::ErrorKind::Gradient) for a tensor that is not a parameter, one
    /// given twice, or a gradient taken at another value of it;
    /// [`DType`](tenuis_core::ErrorKind::DType) for a parameter that is not of real floats;
    /// [`Shape`](tenuis_core::ErrorKind::Shape) if its pattern or its method has changed so that
    /// its state no longer fits; and [`Value`](tenuis_core::ErrorKind::Value) for a setting out of
    /// range. Nothing has changed then.
    fn step<'a>(
        &mut self,
        params: impl IntoIterator<Item = &'a mut Tensor>,
        grads: &Gradients,
    ) -> Result<()> {
        self.engine_mut().step(params.into_iter().collect(), grads)
    }

    /// Always skips the rows that a gradient does not store, so that a step costs only the others.
    /// Skipped rows are not decayed, do not coast on momentum, and keep their running means.
    #[must_use]
    fn lazy(mut self) -> Self {
        self.engine_mut().settings_mut(None).is_lazy = true;
        self
    }

    /// Keeps an `f32` copy of each `f16` or `bf16` parameter. The copy takes the steps, so those
    /// that are too small for a half still add up.
    #[must_use]
    fn master_weights(mut self) -> Self {
        self.engine_mut().settings_mut(None).keeps_master = true;
        self
    }

    /// Steps some parameters by the method and the settings of another optimizer, and by none of
    /// this one's. A later group takes a parameter from an earlier one.
    ///
    /// ```
    /// # use tenuis_autograd::prelude::*;
    /// # use tenuis_optim::{Adagrad, AdamW, Optimizer};
    /// # let [table, bias] = [0.0; 2].map(|x| Tensor::param(Tensor::new([x]).unwrap()));
    /// let optimizer = AdamW::new(1e-3)
    ///     .group([&bias], AdamW::new(1e-3).weight_decay(0.0))
    ///     .group([&table], Adagrad::new(0.1).row_wise(true));
    /// assert_eq!(optimizer.lr_of(&table), 0.1);
    /// ```
    #[must_use]
    fn group<'a>(
        mut self,
        params: impl IntoIterator<Item = &'a Tensor>,
        optimizer: impl Optimizer,
    ) -> Self {
        self.engine_mut().add_group(params, *optimizer.engine().settings(None));
        self
    }

    /// The learning rate of the parameters that are in no group.
    fn lr(&self) -> f64 {
        self.engine().settings(None).lr
    }

    /// Changes the learning rate of the parameters that are in no group.
    fn set_lr(&mut self, lr: f64) {
        self.engine_mut().settings_mut(None).lr = lr;
    }

    /// The learning rate of a parameter.
    fn lr_of(&self, param: &Tensor) -> f64 {
        self.engine().settings(Some(param)).lr
    }

    /// Changes the learning rate of a parameter and of all that share its settings.
    fn set_lr_of(&mut self, param: &Tensor, lr: f64) {
        self.engine_mut().settings_mut(Some(param)).lr = lr;
    }
}
