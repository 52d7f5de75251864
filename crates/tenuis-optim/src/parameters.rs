//! Models: structures whose tensors are listed once, and have names.

use std::collections::HashMap;

use tenuis_autograd::backend::{Found, Visit};
use tenuis_autograd::prelude::*;
use tenuis_core::ensure;

use crate::Summary;
use crate::engine::id_of;

/// A model, or a part of one: a tensor, a struct that is listed in
/// [`parameters!`](crate::parameters!) or [`tree!`](tenuis_autograd::tree!), or an `Option`, `Box`,
/// `Vec`, array, tuple or `BTreeMap` of those.
///
/// A constant, such as a running mean, is saved in checkpoints but not given to the optimizer.
pub trait Parameters: Visit<Tensor> {
    /// Every tensor, with a name such as `layers.0.weight`.
    fn named_tensors(&self) -> Vec<(String, &Tensor)> {
        let mut named = Vec::new();
        self.visit(&"", &mut |path, found| {
            if let Found::Value(tensor) = found {
                named.push((path.to_string().chars().skip(1).collect(), tensor));
            }
        });
        named
    }

    /// The parameters, as for an optimizer's [`group`](crate::Optimizer::group).
    fn parameters(&self) -> Vec<&Tensor> {
        let mut list = self.list();
        list.retain(|tensor| tensor.is_param());
        list
    }

    /// The parameters, as for an optimizer's [`step`](crate::Optimizer::step).
    ///
    /// A tensor that was made from a parameter, as by `cast` or `to`, is listed too. The step then
    /// refuses it, where it would otherwise never train.
    fn parameters_mut(&mut self) -> Vec<&mut Tensor> {
        let mut list = tensors_mut(self);
        list.retain(|tensor| tensor.comes_from_a_param());
        list
    }

    /// A table of its tensors, with their shapes and bytes, to be printed.
    fn summary(&self) -> Summary<'_> {
        Summary::new(self.named_tensors())
    }

    /// Moves every tensor to a device. Parameters keep their identity, and an optimizer starts
    /// their states afresh.
    ///
    /// # Errors
    /// Those of the device. Nothing has changed then.
    fn move_to(&mut self, device: &Device) -> Result<()> {
        convert(self, |tensor| {
            let master = tensor.master()?.map(|master| master.to(device)).transpose()?;
            Ok((tensor.as_array().to(device)?, master))
        })
    }

    /// Casts every tensor of real floats, and leaves the others. Parameters keep their identity.
    ///
    /// # Errors
    /// [`DType`](tenuis_core::ErrorKind::DType) unless `dtype` is a real float. Nothing changes
    /// on an error.
    fn cast_to(&mut self, dtype: DType) -> Result<()> {
        ensure!(dtype.is_float(), DType, "cast_to: a model holds real floats, not {dtype}");
        convert(self, |tensor| {
            let (array, master) = (tensor.as_array(), tensor.master()?);
            match array.dtype().is_float() && array.dtype() != dtype {
                true => Ok((master.as_ref().unwrap_or(array).cast(dtype)?, None)),
                false => Ok((array.clone(), master)),
            }
        })
    }
}

impl<T: Visit<Tensor> + ?Sized> Parameters for T {}

/// Every tensor of a model, in the order of their names.
pub fn tensors_mut(model: &mut (impl Parameters + ?Sized)) -> Vec<&mut Tensor> {
    let mut list = Vec::new();
    model.list_mut(&mut list);
    list
}

/// Replaces each tensor's value and master copy, once all the new ones are made.
fn convert(
    model: &mut (impl Parameters + ?Sized),
    converted: impl Fn(&Tensor) -> Result<(Array, Option<Array>)>,
) -> Result<()> {
    let values = model.list().into_iter().map(converted).collect::<Result<Vec<_>>>()?;
    assign(tensors_mut(model), values)
}

/// Gives each tensor a value, and that value's master copy or none. Clones of one parameter that get
/// equal values stay clones, so that a loss can still use them together.
pub fn assign(
    tensors: Vec<&mut Tensor>,
    values: impl IntoIterator<Item = (Array, Option<Array>)>,
) -> Result<()> {
    let mut assigned: HashMap<_, &Tensor> = HashMap::new();
    for (tensor, (value, master)) in tensors.into_iter().zip(values) {
        let id = id_of(tensor);
        match id.and_then(|id| assigned.get(&id)) {
            Some(&clone) if *clone.as_array() == value => tensor.clone_from(clone),
            _ => {
                tensor.update(|array| {
                    *array = value;
                    Ok(())
                })?;
                tensor.set_master(master);
            }
        }
        assigned.extend(id.zip(Some(&*tensor)));
    }
    Ok(())
}

/// Makes a struct a model, with the methods of [`Parameters`]. List the fields that hold tensors,
/// and after `skip` all the others.
///
/// ```
/// use tenuis_autograd::prelude::*;
/// use tenuis_optim::{Parameters, parameters};
///
/// struct Layer {
///     weight: Tensor,
///     bias: Option<Tensor>,
///     dropout: f64,
/// }
/// parameters!(Layer { weight, bias } skip { dropout });
///
/// let weight = Tensor::param(Tensor::ones([2, 2], DType::F32)?);
/// let layers = vec![Layer { weight, bias: None, dropout: 0.5 }];
/// assert_eq!(layers.named_tensors()[0].0, "0.weight");
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// A field that is in neither list would never train, so it is a compile error:
///
/// ```compile_fail,E0063
/// # use tenuis_autograd::prelude::*;
/// struct Layer {
///     weight: Tensor,
///     bias: Tensor,
/// }
/// tenuis_optim::parameters!(Layer { weight });
/// ```
///
/// A struct that is generic over its value type is named as `Model<Tensor>`. Or list it in
/// [`tree!`](tenuis_autograd::tree!) instead, which makes it a model too.
#[macro_export]
macro_rules! parameters {
    ($type:ty { $($field:tt),+ $(,)? } $(skip { $($skipped:tt),+ $(,)? })?) => {
        $crate::backend::impl_visit! {
            [] $type, $crate::backend::Tensor, [$($field)+] [$($($skipped)+)?]
        }
    };
}
