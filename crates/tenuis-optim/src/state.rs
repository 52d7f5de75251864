//! What an optimizer remembers of one parameter, and that parameter's step.

use tenuis_autograd::internal::{Slope, Version};
use tenuis_autograd::prelude::*;
use tenuis_core::internal::UpdateRule;
use tenuis_core::{Shape, ensure};

use crate::settings::{Method, Settings};
use crate::store::{Named, Store};

/// Copying a parameter of this many bytes takes longer than a whole sparse step.
const LARGE: usize = 1 << 20;

/// The name of the `f32` copy of a half.
const MASTER: &str = "master";

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub(crate) steps: u64,
    /// Those of the method, then the master copy, each with its name.
    pub(crate) arrays: Store,
    /// The value that the last step left, and its rule.
    last: Option<(Version, UpdateRule)>,
}

/// A step that is ready, and needs no more memory.
pub(crate) struct Move {
    rule: UpdateRule,
    slope: Slope,
}

/// The name and the shape of each array that is kept for a weight.
pub(crate) fn slots(
    settings: &Settings,
    weight: &Dense,
) -> impl Iterator<Item = (&'static str, Shape)> {
    let shape = weight.shape();
    let own = if settings.row_wise { &shape[..shape.len().min(1)] } else { shape };
    let has_master = settings.keeps_master && weight.dtype() != weight.dtype().widened();
    let states = settings.state_names().iter().map(move |&name| (name, own.into()));
    states.chain(has_master.then(|| (MASTER, shape.into())))
}

impl State {
    pub(crate) fn new(settings: &Settings, weight: &Dense) -> Result<Self> {
        let placement = (weight.dtype().widened(), weight.device());
        let zeros = |(name, shape)| Ok((name, Dense::zeros(shape, placement)?));
        Ok(Self::resumed(0, slots(settings, weight).map(zeros).collect::<Result<_>>()?))
    }

    pub(crate) fn resumed(steps: u64, arrays: Vec<Named>) -> Self {
        Self { steps, arrays: Store::new(arrays), last: None }
    }

    /// Does all that can fail, and changes no value that a user can see.
    pub(crate) fn prepare(
        &mut self,
        settings: &Settings,
        param: &mut Tensor,
        gradient: &Array,
    ) -> Result<Move> {
        let rule = settings.rule(self.steps);
        let last_rule = self.last.filter(|last| Some(last.0) == param.version()).map(|last| last.1);
        // FTRL's weights follow from its states and settings, so once set they stay.
        let is_settled = settings.method == Method::Ftrl && last_rule == Some(rule);
        let is_lazy = settings.is_lazy || is_settled || rule.ignores_zeros();
        let slope = match param.is_sparse() {
            true => Slope::of(&gradient.sparse_mask(param.as_array())?.values()?, is_lazy)?,
            false => Slope::of(gradient, is_lazy)?,
        };

        let weight = writable(param)?;
        let held = self
            .arrays
            .named()?
            .into_iter()
            .map(|(name, array)| (name, Shape::from(array.shape())));
        ensure!(
            held.eq(slots(settings, weight)),
            Shape,
            "its pattern or its method has changed since its last step; use a new optimizer"
        );
        if let (Some((MASTER, master)), None) = (self.arrays.last_mut(), last_rule) {
            // What someone else has written to the weight overrules the master copy.
            *master = master.cast(weight.dtype())?.equal(weight)?.if_else(&*master, weight)?;
        }
        let takes_few_rows = settings.is_lazy && slope.rows.is_some();
        if takes_few_rows && rule.states() == 2 && weight.device().is_cpu() {
            self.arrays.pair(self.steps == 0)?;
        } else {
            self.arrays.unpair()?;
        }
        self.arrays.iter_mut().try_for_each(|array| array.storage_mut().map(drop))?;
        Ok(Move { rule, slope })
    }

    pub(crate) fn apply(&mut self, param: &mut Tensor, planned: &Move) -> Result<()> {
        param.update(|weight| {
            let arrays = self.arrays.iter_mut();
            planned.slope.descend(planned.rule, [weight.values_mut()].into_iter().chain(arrays))
        })?;
        self.steps += 1;
        self.last = param.version().map(|version| (version, planned.rule));
        Ok(())
    }
}

/// The stored values of a parameter, which nothing else shares.
fn writable(param: &mut Tensor) -> Result<&Dense> {
    let weight = param.arrays_mut().0.values_mut();
    if !weight.is_writable() && weight.size()? * weight.dtype().size() >= LARGE {
        log::warn!(
            "step copies a parameter of shape {:?}, which a clone, a view or an unfreed graph \
             shares; drop that first, or use `detach` and `no_grad`",
            weight.shape()
        );
    }
    weight.storage_mut()?;
    Ok(weight)
}
