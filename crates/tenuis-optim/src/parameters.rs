//! Structs of parameters, whose fields are listed once.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use tenuis_autograd::prelude::*;

/// A model, or a part of one. [`parameters!`](crate::parameters!) implements it for your struct.
///
/// A tensor that is not a [parameter](Tensor::param), such as a running mean, is saved in
/// checkpoints but not given to the optimizer.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor or a structure of tensors",
    note = "list a struct's tensors, and no other fields, in `parameters!(Name {{ fields }})`"
)]
pub trait Parameters {
    /// Visits each tensor with its name, which continues `path` and starts with a dot.
    #[doc(hidden)]
    fn visit<'a>(&'a self, path: &dyn Display, visitor: &mut dyn FnMut(&dyn Display, &'a Tensor));

    /// Lists the same tensors, in the same order.
    #[doc(hidden)]
    fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut Tensor>);

    /// Every tensor, with a name such as `layers.0.weight`.
    fn named_tensors(&self) -> Vec<(String, &Tensor)> {
        let mut named = Vec::new();
        self.visit(&"", &mut |path, tensor| {
            named.push((path.to_string().chars().skip(1).collect(), tensor));
        });
        named
    }

    /// The parameters, as for an optimizer's [`group`](crate::Optimizer::group).
    fn parameters(&self) -> Vec<&Tensor> {
        let mut list = Vec::new();
        self.visit(&"", &mut |_, tensor| list.extend(tensor.is_param().then_some(tensor)));
        list
    }

    /// The parameters, as for an optimizer's [`step`](crate::Optimizer::step).
    fn parameters_mut(&mut self) -> Vec<&mut Tensor> {
        let mut list = Vec::new();
        self.list_mut(&mut list);
        list.retain(|tensor| tensor.is_param());
        list
    }
}

/// Every tensor of a model, in the order of their names.
pub fn tensors_mut(model: &mut impl Parameters) -> Vec<&mut Tensor> {
    let mut list = Vec::new();
    model.list_mut(&mut list);
    list
}

/// Gives each tensor a value. Clones of one parameter that get equal values stay clones, so that a
/// loss can still use them together.
pub fn assign(tensors: Vec<&mut Tensor>, values: Vec<Array>) -> Result<()> {
    let mut assigned: HashMap<_, &Tensor> = HashMap::new();
    for (tensor, value) in tensors.into_iter().zip(values) {
        let id = tensor.version().map(|version| version.param);
        match id.and_then(|id| assigned.get(&id)) {
            Some(&clone) if *clone.as_array() == value => tensor.clone_from(clone),
            _ => tensor.update(|array| {
                *array = value;
                Ok(())
            })?,
        }
        assigned.extend(id.zip(Some(&*tensor)));
    }
    Ok(())
}

/// Implements [`Parameters`] for a struct, given the fields that hold its tensors.
///
/// Each is a `Tensor`, another such struct, or an `Option`, `Box`, `Vec`, array, tuple or
/// `BTreeMap` of those. A struct that is generic over its value type is named as `Model<Tensor>`.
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
/// parameters!(Layer { weight, bias });
///
/// let weight = Tensor::param(Tensor::ones([2, 2], DType::F32)?);
/// let layers = vec![Layer { weight, bias: None, dropout: 0.5 }];
/// assert_eq!(layers.named_tensors()[0].0, "0.weight");
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[macro_export]
macro_rules! parameters {
    ($type:ty { $($field:tt),+ $(,)? }) => {
        impl $crate::Parameters for $type {
            fn visit<'a>(
                &'a self,
                path: &dyn ::std::fmt::Display,
                visitor: &mut dyn FnMut(&dyn ::std::fmt::Display, &'a $crate::internal::Tensor),
            ) {$(
                let field = stringify!($field).trim_start_matches("r#");
                $crate::Parameters::visit(&self.$field, &format_args!("{path}.{field}"), visitor);
            )+}

            fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut $crate::internal::Tensor>) {
                $($crate::Parameters::list_mut(&mut self.$field, list);)+
            }
        }
    };
}

impl Parameters for Tensor {
    fn visit<'a>(&'a self, path: &dyn Display, visitor: &mut dyn FnMut(&dyn Display, &'a Tensor)) {
        visitor(path, self);
    }

    fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut Tensor>) {
        list.push(self);
    }
}

/// Implements the trait for a container, given its parts: each with what it adds to the path, and
/// for writing.
macro_rules! containers {
    ($([$($generics:tt)*] $type:ty, $it:ident => $named:expr, $parts:expr;)*) => {$(
        impl<T: Parameters, $($generics)*> Parameters for $type {
            fn visit<'a>(&'a self, path: &dyn Display, visitor: &mut dyn FnMut(&dyn Display, &'a Tensor)) {
                let $it = self;
                for (step, part) in $named {
                    T::visit(part, &format_args!("{path}{step}"), visitor);
                }
            }

            fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut Tensor>) {
                let $it = self;
                $parts.into_iter().for_each(|part| T::list_mut(part, list));
            }
        }
    )*};
}

containers! {
    [] Option<T>, it => it.iter().map(|part| ("", part)), it.iter_mut();
    [] Box<T>, it => [("", &**it)], [&mut **it];
    [] Vec<T>, it => keyed(it.iter().enumerate()), it.iter_mut();
    [const N: usize] [T; N], it => keyed(it.iter().enumerate()), it.iter_mut();
    [K: Display] BTreeMap<K, T>, it => keyed(it.iter()), it.values_mut();
}

macro_rules! tuples {
    ($(($($part:ident $position:tt),+))*) => {$(
        impl<$($part: Parameters),+> Parameters for ($($part,)+) {
            fn visit<'a>(&'a self, path: &dyn Display, visitor: &mut dyn FnMut(&dyn Display, &'a Tensor)) {
                $(self.$position.visit(&format_args!("{path}.{}", $position), visitor);)+
            }

            fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut Tensor>) {
                $(self.$position.list_mut(list);)+
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

fn keyed<T>(parts: impl Iterator<Item = (impl Display, T)>) -> impl Iterator<Item = (String, T)> {
    parts.map(|(key, part)| (format!(".{key}"), part))
}
