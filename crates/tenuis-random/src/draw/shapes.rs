//! The shape rule: a draw has the parameters' shape, then the sample shape, then that of one
//! sample.

use tenuis_core::backend::Tuple;
use tenuis_core::{Result, Shape, ensure};
use tenuis_dense::backend::Type;

use crate::family::Family;

/// What the parameters settle of a draw's shape.
pub(crate) struct Shapes {
    /// What the parameters broadcast to, without their axis of classes.
    pub(crate) batch: Shape,
    /// The number of classes, or 0 where there are none.
    pub(crate) classes: usize,
    /// Whether one sample is a row with an element for each class.
    pub(crate) gives_rows: bool,
}

impl Shapes {
    pub(crate) fn of(family: Family, parameters: &[Type]) -> Result<Self> {
        use Family::{Dirichlet, MultinomialCounts, Permutation};
        let mut batch = Shape::default();
        let mut classes = if let Permutation(len) = family { len } else { 0 };
        for ((name, domain), Type { shape, .. }) in family.parameters().iter().zip(parameters) {
            let mut own = &shape[..];
            if domain.has_classes() {
                classes = own.split_off_last().copied().unwrap_or(0);
                ensure!(
                    classes > 0,
                    Shape,
                    "{name} has shape {shape}, with no last axis of classes"
                );
            }
            batch = batch.broadcast(own)?;
        }
        let gives_rows = matches!(family, Dirichlet | MultinomialCounts | Permutation(_));
        Ok(Self { batch, classes, gives_rows })
    }

    /// The shape of a draw of so many samples for each set of parameters.
    pub(crate) fn with_samples(&self, samples: &[usize]) -> Shape {
        let row = self.gives_rows.then_some(&self.classes);
        self.batch.iter().chain(samples).chain(row).copied().collect()
    }

    /// Refuses a shape that no draw with these parameters has, even if they are stretched.
    pub(crate) fn ensure_leads(&self, whole: &[usize]) -> Result<()> {
        let (Self { batch, classes, gives_rows }, mut shape) = (self, whole);
        ensure!(
            !gives_rows || shape.split_off_last() == Some(classes),
            Shape,
            "shape {} does not end in the {classes} classes",
            Tuple(whole)
        );
        ensure!(
            batch.len() <= shape.len() && batch.iter().zip(shape).all(|(&a, &b)| a == 1 || a == b),
            Shape,
            "parameters of shape {batch} do not match the leading axes of shape {}; \
             `unsqueeze` them to match later axes",
            Tuple(whole)
        );
        Ok(())
    }
}
