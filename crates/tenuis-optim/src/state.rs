//! What an optimizer remembers of one parameter, and that parameter's step.

use smallvec::SmallVec;
use tenuis_autograd::backend::{Arrangement, Positions, Version};
use tenuis_autograd::prelude::*;

use crate::rule::AnyRule;
use crate::step::{Plan, StepGradient, Update};

/// Copying a parameter of this many bytes takes longer than a whole sparse step.
const LARGE: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub(crate) steps: u64,
    /// One for each of the rule's states.
    pub(crate) arrays: Vec<Dense>,
    made_for: Option<Purpose>,
    /// Where the parameter's elements were when the arrays were last in step with them.
    pub(crate) arrangement: Arrangement,
    /// The value that the last step left, and that step.
    last: Option<(Version, Update)>,
}

/// What a state's arrays mean.
#[derive(Clone, Debug)]
struct Purpose {
    names: &'static [&'static str],
    is_row_wise: bool,
    positions: Positions,
}

impl State {
    /// The state of a weight after so many steps. `array` gives each of the rule's, by its name and
    /// shape.
    pub(crate) fn new(
        rule: &dyn AnyRule,
        weight: &Array,
        steps: u64,
        mut array: impl FnMut(&str, &[usize]) -> Result<Dense>,
    ) -> Result<Self> {
        let (names, is_row_wise) = (rule.states(), rule.is_row_wise());
        let values = weight.coalesce()?.values()?;
        let rank = if is_row_wise { values.ndim().min(1) } else { values.ndim() };
        let arrays = names.iter().map(|name| array(name, &values.shape()[..rank]));
        let made_for = Some(Purpose { names, is_row_wise, positions: Positions::of(weight)? });
        Ok(Self { steps, arrays: arrays.collect::<Result<_>>()?, made_for, ..Self::default() })
    }

    /// Moves the arrays as the parameter's elements have moved, or else forgets them.
    pub(crate) fn follow(&mut self, param: &Tensor) -> Result<()> {
        match (param.moves_since(&self.arrangement), &mut self.made_for) {
            (Some(moves), Some(Purpose { positions, .. })) => {
                // A failure leaves the state as it was.
                let mut moved: Option<(Vec<Dense>, Positions)> = None;
                for change in moves {
                    let (arrays, positions) =
                        moved.get_or_insert_with(|| (self.arrays.clone(), positions.clone()));
                    *arrays = arrays.iter().map(|x| change.apply(x)).collect::<Result<_>>()?;
                    positions.follow(change);
                }
                if let Some(moved) = moved {
                    (self.arrays, *positions) = moved;
                }
            }
            _ => *self = Self::default(),
        }
        self.arrangement = param.arrangement();
        Ok(())
    }

    /// Whether it was made for such a rule, and for the positions that the parameter stores now.
    pub(crate) fn fits(&self, rule: &dyn AnyRule, param: &Tensor) -> Result<bool> {
        let Some(Purpose { names, is_row_wise, positions }) = &self.made_for else {
            return Ok(false);
        };
        Ok((*names, *is_row_wise) == (rule.states(), rule.is_row_wise())
            && (self.step_that_gave(param).is_some()
                || positions.are_those_of(param.as_array())?))
    }

    fn step_that_gave(&self, param: &Tensor) -> Option<&Update> {
        let (version, update) = self.last.as_ref()?;
        (param.version() == Some(*version)).then_some(update)
    }

    /// Does all that can fail, and changes no value that a user can see.
    pub(crate) fn plan(
        &mut self,
        mut update: Update,
        is_lazy: bool,
        param: &mut Tensor,
        gradient: &Array,
    ) -> Result<(Update, Plan)> {
        param.coalesce_in_place()?;
        self.follow(param)?;
        if !self.fits(&*update.rule, param)? {
            // The old arrays go first, so that both are never held.
            *self = Self::default();
            let placement = (param.dtype().widened(), param.device());
            let zeros = |_: &str, shape: &[usize]| Dense::zeros(shape, placement);
            *self = Self::new(&*update.rule, param.as_array(), 0, zeros)?;
            self.arrangement = param.arrangement();
        }
        match update.rounding_seed {
            Some(_) => param.set_master(None),
            None => param.keep_master()?,
        }
        update.count = self.steps + 1;
        let is_lazy = is_lazy || update.ignores_zeros(self.step_that_gave(param));
        let gradient = match param.is_sparse() {
            false if gradient.shape() != param.shape() => {
                let grown = Tensor::from(gradient.clone()).for_rows(param.shape()[0])?;
                StepGradient::of(grown.as_array(), is_lazy)?
            }
            true => StepGradient::of(&gradient.sparse_mask(param.as_array())?.values()?, is_lazy)?,
            false => StepGradient::of(gradient, is_lazy)?,
        };
        let mut targets = self.targets(param);
        warn_if_shared(targets[0])?;
        update.plan(gradient, &mut targets).map(|plan| (update, plan))
    }

    pub(crate) fn apply(&mut self, param: &mut Tensor, update: Update, plan: Plan) -> Result<()> {
        let may_write_spare_rows = matches!(plan, Plan::Computed(_, None));
        plan.apply(&mut self.targets(param))?;
        // A rule may change a state that has no gradient, but a new row's must start at zero.
        if let Some(keys) = param.keys().filter(|_| may_write_spare_rows) {
            for array in &mut self.arrays {
                array.assign(s![keys.rows()..], 0)?;
            }
        }
        param.finish_step();
        self.steps += 1;
        self.last = param.version().map(|version| (version, update));
        Ok(())
    }

    fn targets<'a>(&'a mut self, param: &'a mut Tensor) -> SmallVec<[&'a mut Dense; 4]> {
        let (weight, master) = param.arrays_mut();
        let stored = Array::values_mut;
        [stored(weight)].into_iter().chain(&mut self.arrays).chain(master.map(stored)).collect()
    }
}

fn warn_if_shared(weight: &Dense) -> Result<()> {
    if !weight.is_writable() && weight.size()? * weight.dtype().size() >= LARGE {
        log::warn!(
            "step copies a parameter of shape {:?}, which a clone, a view or an unfreed graph \
             shares; drop that first, or use `detach` and `no_grad`",
            weight.shape()
        );
    }
    Ok(())
}
