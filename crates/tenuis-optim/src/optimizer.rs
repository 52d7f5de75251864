//! What every optimizer can do.

use std::fmt::Debug;

use tenuis_autograd::{Gradients, Tensor};
use tenuis_core::Result;

use crate::{RuleOptimizer, Schedule};

/// Every optimizer is a [`RuleOptimizer`] inside. Being hidden, this also seals [`Optimizer`].
pub trait HasEngine {
    fn engine(&self) -> &RuleOptimizer;
    fn engine_mut(&mut self) -> &mut RuleOptimizer;
}

/// Moves parameters against their gradients. One that is chosen at run time is a
/// `Box<dyn Optimizer>`.
///
/// It keeps a state for each parameter that it has stepped, for as long as that parameter lives.
/// The state follows a dense parameter through `resize`, and starts afresh if a sparse one gets
/// another shape or pattern.
pub trait Optimizer: HasEngine + Debug + Send + Sync {
    /// Updates each parameter in place. One without a gradient is left alone.
    ///
    /// A row-sparse gradient gives what its dense twin would, and the absent rows are skipped where
    /// that is exact; see [`lazy`](Self::lazy). A sparse parameter keeps its pattern. A half takes
    /// the step on its [master copy](Self::master_weights).
    ///
    /// # Errors
    /// [`Gradient`](tenuis_core::ErrorKind::Gradient) for a tensor that is not a parameter, here or
    /// in a group, one given twice, or a gradient taken at another value of it;
    /// [`DType`](tenuis_core::ErrorKind::DType) for a parameter that is not of real floats; and
    /// [`Value`](tenuis_core::ErrorKind::Value) for a setting out of range. Nothing has changed
    /// then.
    fn step<'a>(
        &mut self,
        params: impl IntoIterator<Item = &'a mut Tensor>,
        grads: &Gradients,
    ) -> Result<()>
    where
        Self: Sized,
    {
        self.engine_mut().step_all(params.into_iter().collect(), grads)
    }

    /// Always skips the rows that a gradient does not store, so that a step costs only the others.
    /// Skipped rows are not decayed, do not coast on momentum, and keep their running means.
    #[must_use]
    fn lazy(mut self) -> Self
    where
        Self: Sized,
    {
        self.engine_mut().groups[0].is_lazy = true;
        self
    }

    /// Steps an `f32` copy of each `f16` or `bf16` parameter, so that steps that are too small for
    /// a half still add up. This is the default.
    ///
    /// The copy belongs to the parameter, and follows what is assigned to it.
    /// [`detach`](tenuis_autograd::Ops::detach) leaves it behind.
    #[must_use]
    fn master_weights(mut self) -> Self
    where
        Self: Sized,
    {
        self.engine_mut().groups[0].rounding_seed = None;
        self
    }

    /// Keeps no master copies, but rounds each stepped half up or down at random, so that it is
    /// right on average. That saves 4 bytes an element, and suits a large table with
    /// [`lazy`](Self::lazy) steps. The draws depend on the seed and the parameter's count of steps.
    #[must_use]
    fn stochastic_rounding(mut self, seed: u64) -> Self
    where
        Self: Sized,
    {
        self.engine_mut().groups[0].rounding_seed = Some(seed);
        self
    }

    /// Multiplies the learning rate of every group by the schedule's factor for
    /// [`steps`](Self::steps).
    #[must_use]
    fn schedule(mut self, schedule: Schedule) -> Self
    where
        Self: Sized,
    {
        self.engine_mut().schedule = Some(schedule);
        self
    }

    /// Steps some parameters by the rule and the settings of another optimizer. Its groups, its
    /// schedule and its states come along. Of this one's settings only the schedule applies, as a
    /// further factor. A later group takes a parameter from an earlier one.
    ///
    /// If one of `params` is not a parameter, every step is an error.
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
    ) -> Self
    where
        Self: Sized,
    {
        self.engine_mut().add_group(params.into_iter().collect(), optimizer.engine());
        self
    }

    /// How many calls of [`step`](Self::step) have succeeded. A checkpoint keeps the count.
    fn steps(&self) -> u64 {
        self.engine().steps
    }

    /// The learning rate of the parameters that are in no group, before a schedule scales it.
    fn lr(&self) -> f64 {
        self.engine().groups[0].lr
    }

    /// Changes the learning rate of the parameters that are in no group.
    fn set_lr(&mut self, lr: f64) {
        self.engine_mut().groups[0].lr = lr;
    }

    /// The learning rate of a parameter, before a schedule scales it.
    fn lr_of(&self, param: &Tensor) -> f64 {
        self.engine().groups[self.engine().group_of(param)].lr
    }

    /// Changes the learning rate of a parameter and of all that share its settings. If the tensor
    /// is not a parameter, every step is an error.
    fn set_lr_of(&mut self, param: &Tensor, lr: f64) {
        let engine = self.engine_mut();
        if engine.id_for("set_lr_of", param).is_some() {
            let group = engine.group_of(param);
            engine.groups[group].lr = lr;
        }
    }
}

impl<O: Optimizer + ?Sized> HasEngine for Box<O> {
    fn engine(&self) -> &RuleOptimizer {
        O::engine(self)
    }

    fn engine_mut(&mut self) -> &mut RuleOptimizer {
        O::engine_mut(self)
    }
}

impl<O: Optimizer + ?Sized> Optimizer for Box<O> {}

/// Defines an optimizer with a method for each setting, given the [`Update`](crate::step::Update)
/// that follows from them. Its `decay` is that at a rate of 1.
macro_rules! optimizer {
    (
        $(#[$doc:meta])*
        $name:ident { $($(#[$about:meta])* $setting:ident: $type:ty = $default:expr,)* }
        => $update:expr
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $($setting: $type,)*
            engine: $crate::RuleOptimizer,
        }

        impl $name {
            /// With this learning rate.
            pub fn new(lr: f64) -> Self {
                $(let $setting: $type = $default;)*
                Self { $($setting,)* engine: $crate::RuleOptimizer::of($update, lr) }
            }

            $(
                $(#[$about])*
                #[doc = concat!("The default is `", stringify!($default), "`.")]
                #[must_use]
                pub fn $setting(self, $setting: $type) -> Self {
                    Self { $setting, ..self }.with_new_settings()
                }
            )*

            fn with_new_settings(mut self) -> Self {
                let Self { $($setting,)* .. } = self;
                self.engine.groups[0].update = $update;
                self
            }
        }

        impl $crate::optimizer::HasEngine for $name {
            fn engine(&self) -> &$crate::RuleOptimizer {
                &self.engine
            }

            fn engine_mut(&mut self) -> &mut $crate::RuleOptimizer {
                &mut self.engine
            }
        }

        impl $crate::Optimizer for $name {}
    };
}
pub(crate) use optimizer;
