//! An update operator as a value, which a graph can hold and save.

use std::sync::Arc;

use smallvec::SmallVec;
use tenuis_autograd::backend::UpdateOperator;
use tenuis_autograd::prelude::*;
use tenuis_core::ensure;
use tenuis_sparse::backend::Signature;

use super::rows::make_room;
use crate::rule::ensure_sizes;
use crate::step::{StepGradient, Update};

/// A rule as graph files name it.
#[derive(Debug)]
pub struct Formula {
    /// Its name.
    pub name: &'static str,
    /// The names of the settings that are numbers.
    pub numbers: &'static [&'static str],
    /// The names of the other settings, which follow those as 0 or 1.
    pub flags: &'static [&'static str],
    /// From the settings and the weight's decay.
    pub(crate) update: fn([f64; 4], f64) -> Update,
}

impl Formula {
    pub(crate) const fn new(
        name: &'static str,
        numbers: &'static [&'static str],
        update: fn([f64; 4], f64) -> Update,
    ) -> Self {
        Self { name, numbers, flags: &[], update }
    }
}

/// One step whose settings are all constants. Its inputs are the gradient and perhaps a factor for
/// it.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    /// The name of the function that users know it by.
    pub name: &'static str,
    /// The rule.
    pub formula: &'static Formula,
    /// The rule's own settings.
    pub settings: [f64; 4],
    /// The learning rate.
    pub lr: f64,
    /// The factor of the gradient.
    pub scale: f64,
    /// The multiple of the weight that is added to the gradient.
    pub l2: f64,
    /// The limit of that sum in both directions.
    pub clip: f64,
    /// The share of itself that the weight loses.
    pub decay: f64,
    /// Whether it skips the rows that a sparse gradient does not store.
    pub is_lazy: bool,
}

impl Operator {
    pub(crate) fn apply<V: Ops>(self, targets: &mut [&mut V], inputs: &[&V]) -> Result<()> {
        V::apply_update(Arc::new(self), targets, inputs)
    }

    fn update(&self) -> Update {
        let Self { formula, settings, lr, scale, l2, clip, decay, .. } = *self;
        Update { lr, scale, l2, clip, ..(formula.update)(settings, decay) }
    }

    fn check_operands(&self, targets: &[Signature], inputs: &[Signature]) -> Result<()> {
        let (update, count) = (self.update(), targets.len());
        update.check()?;
        ensure_sizes([("weight_decay", self.decay)])?;
        let least = 1 + update.rule.states().len();
        ensure!((least..=least + 1).contains(&count), Value, "it has {count} targets, not {least}");
        ensure!((1..=2).contains(&inputs.len()), Value, "it takes a gradient and perhaps a factor");

        let (weight, gradient) = (&targets[0].ty, &inputs[0].ty);
        let (shape, dtype, wide) = (&weight.shape, weight.dtype, weight.dtype.widened());
        ensure!(dtype.is_float(), DType, "the weight is {dtype}, not a real float");
        ensure!(
            dtype != wide || count == least,
            DType,
            "a master copy is for a weight of f16 or bf16, not {dtype}"
        );
        let states = targets[1..].iter().map(|state| ("a state", &state.ty, wide));
        for (role, given, due) in states.chain([("the gradient", gradient, dtype)]) {
            weight.device.ensure_same(&given.device, format_args!("the weight and {role}"))?;
            let (own_shape, own) = (&given.shape, given.dtype);
            ensure!(own_shape == shape, Shape, "{role} is {own_shape}, the weight {shape}");
            ensure!(own == due, DType, "{role} is {own}; a weight of {dtype} takes {due}");
        }
        for format in targets.iter().map(|target| target.structure.format) {
            ensure!(
                matches!(format, Format::Dense | Format::RowSparse),
                Format,
                "weights and states are dense or row-sparse, not {format}; pass its `values`, or \
                 use an optimizer"
            );
        }
        let Some(Signature { ty: factor, .. }) = inputs.get(1) else { return Ok(()) };
        let (shape, dtype) = (&factor.shape, factor.dtype);
        let is_single = shape.iter().all(|&len| len == 1);
        ensure!(is_single, Shape, "rescale_grad has shape {shape}, not one element");
        ensure!(!dtype.is_complex(), DType, "rescale_grad is {dtype}, not real");
        weight.device.ensure_same(&factor.device, "the weight and rescale_grad")
    }

    fn run(&self, targets: &mut [&mut Array], inputs: &[&Array]) -> Result<()> {
        let of_targets = Vec::from_iter(targets.iter().map(|target| Signature::of(&**target)));
        let of_inputs = Vec::from_iter(inputs.iter().map(|&input| Signature::of(input)));
        self.check_operands(&of_targets, &of_inputs)?;

        let (update, wide) = (self.update(), targets[0].dtype().widened());
        let mut gradient = StepGradient::of(inputs[0], self.is_lazy || update.ignores_zeros(None))?;
        if let Some(factor) = inputs.get(1) {
            gradient.factor = Some(factor.elements()?.cast(wide)?.contiguous()?);
        }
        if let Some(positions) = make_room(targets, gradient.rows.as_ref())? {
            gradient.rows = Some(positions);
        }
        let mut values: SmallVec<[_; 4]> =
            targets.iter_mut().map(|target| target.values_mut()).collect();
        update.plan(gradient, &mut values)?.apply(&mut values)
    }
}

impl UpdateOperator for Operator {
    fn name(&self) -> &'static str {
        self.name
    }

    fn states(&self) -> usize {
        self.update().rule.states().len()
    }

    fn check(&self, targets: &[Signature], inputs: &[Signature]) -> Result<()> {
        self.check_operands(targets, inputs).map_err(|error| error.context(self.name))
    }

    fn evaluate(&self, targets: &mut [&mut Array], inputs: &[&Array]) -> Result<()> {
        self.run(targets, inputs).map_err(|error| error.context(self.name))
    }
}
