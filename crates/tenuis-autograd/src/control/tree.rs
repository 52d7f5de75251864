//! Nested structures of values.

use tenuis_core::Result;

use crate::Ops;

/// Values in a structure that control flow keeps: one value, `()`, a tuple, an array, a `Vec`, a
/// slice or an `Option` of such structures, or a reference to one. [`tree!`](crate::tree!)
/// implements it for your struct.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `{V}` or a structure of those",
    note = "make a number a 0-d array with `new`, and list a struct's fields in `tree!`"
)]
pub trait Tree<V> {
    /// The same structure, holding values where this one borrows them.
    type Owned: Tree<V, Owned = Self::Owned>;

    /// Appends its values, in order.
    #[doc(hidden)]
    fn leaves(&self, list: &mut Vec<V>);

    /// The same structure around the next values.
    #[doc(hidden)]
    fn rebuild(&self, next: &mut dyn FnMut() -> V) -> Self::Owned;

    /// Appends the lengths of its lists and options, which its type leaves open.
    #[doc(hidden)]
    fn outline(&self, _: &mut Vec<usize>) {}

    /// The one value of a type that holds none, which can be had without running a body.
    #[doc(hidden)]
    fn only_value() -> Option<Self::Owned> {
        None
    }
}

/// A [`Tree`] of `V` that owns its values, and so has a counterpart of `W`; see [`map_tree`].
pub trait MapTree<V, W>: Tree<V> {
    /// The same structure, holding `W`.
    type Output;

    /// That structure around the next values.
    #[doc(hidden)]
    fn refill(&self, next: &mut dyn FnMut() -> W) -> Self::Output;
}

impl<V: Ops, W> MapTree<V, W> for V {
    type Output = W;

    fn refill(&self, next: &mut dyn FnMut() -> W) -> W {
        next()
    }
}

/// The same structure with a function of each value, in order: a model on another device, in another
/// dtype, or as symbols.
///
/// ```
/// use tenuis_autograd::{map_tree, prelude::*};
///
/// struct Layer<V> {
///     weight: V,
///     bias: Option<V>,
/// }
/// tree!(Layer { weight, bias });
///
/// let layers = vec![Layer { weight: Tensor::eye(2, DType::F32)?, bias: None }];
/// let halved = map_tree(&layers, |x: &Tensor| x.cast(DType::F16))?;
/// assert_eq!(halved[0].weight.dtype(), DType::F16);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// The first that `function` gives.
pub fn map_tree<V: Ops, W, T: MapTree<V, W>>(
    tree: &T,
    function: impl FnMut(&V) -> Result<W>,
) -> Result<T::Output> {
    let mut values = leaves(tree).iter().map(function).collect::<Result<Vec<_>>>()?.into_iter();
    Ok(tree.refill(&mut || values.next().expect("the values were counted")))
}

pub(super) fn leaves<V>(tree: &impl Tree<V>) -> Vec<V> {
    let mut list = Vec::new();
    tree.leaves(&mut list);
    list
}

pub(super) fn outline<V>(tree: &impl Tree<V>) -> Vec<usize> {
    let mut lens = Vec::new();
    tree.outline(&mut lens);
    lens
}

/// `model`'s structure around as many values as it has.
pub(super) fn rebuilt<V, T: Tree<V>>(model: &T, values: Vec<V>) -> T::Owned {
    let mut values = values.into_iter();
    model.rebuild(&mut || values.next().expect("the values were counted"))
}

/// Implements [`Tree`](crate::Tree) and [`MapTree`](crate::MapTree) for a struct that is generic
/// over its value type, given all of its fields.
///
/// ```
/// use tenuis_autograd::prelude::*;
///
/// struct Moments<V> {
///     sum: V,
///     squares: V,
/// }
/// tree!(Moments { sum, squares });
///
/// let (xs, zero) = (Tensor::new([1.0, 2.0])?, Tensor::new(0.0)?);
/// let ((), last) = foreach(&xs, Moments { sum: zero.clone(), squares: zero }, |x, old| {
///     Ok(((), Moments { sum: old.sum + &x, squares: old.squares + &x * &x }))
/// })?;
/// assert_eq!(last.squares.item::<f64>()?, 5.0);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[macro_export]
macro_rules! tree {
    ($name:ident { $($field:tt),+ $(,)? }) => {
        impl<V: $crate::Ops> $crate::Tree<V> for $name<V> {
            type Owned = Self;

            fn leaves(&self, list: &mut Vec<V>) {
                $($crate::Tree::<V>::leaves(&self.$field, list);)+
            }

            fn outline(&self, lens: &mut Vec<usize>) {
                $($crate::Tree::<V>::outline(&self.$field, lens);)+
            }

            fn rebuild(&self, next: &mut dyn FnMut() -> V) -> Self {
                Self { $($field: $crate::Tree::<V>::rebuild(&self.$field, next)),+ }
            }
        }

        impl<V: $crate::Ops, W: $crate::Ops> $crate::MapTree<V, W> for $name<V> {
            type Output = $name<W>;

            fn refill(&self, next: &mut dyn FnMut() -> W) -> $name<W> {
                $name { $($field: $crate::MapTree::<V, W>::refill(&self.$field, next)),+ }
            }
        }
    };
}

/// Makes a value type a tree of one value.
#[doc(hidden)]
#[macro_export]
macro_rules! leaf {
    ($type:ty) => {
        impl $crate::Tree<$type> for $type {
            type Owned = Self;

            fn leaves(&self, list: &mut Vec<Self>) {
                list.push(self.clone());
            }

            fn rebuild(&self, next: &mut dyn FnMut() -> Self) -> Self {
                next()
            }
        }
    };
}

leaf!(crate::Tensor);

impl<V> Tree<V> for () {
    type Owned = ();

    fn leaves(&self, _: &mut Vec<V>) {}

    fn rebuild(&self, _: &mut dyn FnMut() -> V) {}

    fn only_value() -> Option<()> {
        Some(())
    }
}

impl<V, W> MapTree<V, W> for () {
    type Output = ();

    fn refill(&self, _: &mut dyn FnMut() -> W) {}
}

impl<V, T: Tree<V> + ?Sized> Tree<V> for &T {
    type Owned = T::Owned;

    fn leaves(&self, list: &mut Vec<V>) {
        T::leaves(self, list);
    }

    fn outline(&self, lens: &mut Vec<usize>) {
        T::outline(self, lens);
    }

    fn rebuild(&self, next: &mut dyn FnMut() -> V) -> T::Owned {
        T::rebuild(self, next)
    }
}

macro_rules! containers {
    ($([$($generics:tt)*] $type:ty => $owned:ty, $mapped:ty, |$it:ident, $part:ident| $rebuilt:expr;)*) => {$(
        impl<V, T: Tree<V>, $($generics)*> Tree<V> for $type {
            type Owned = $owned;

            fn leaves(&self, list: &mut Vec<V>) {
                self.iter().for_each(|part| part.leaves(list));
            }

            fn outline(&self, lens: &mut Vec<usize>) {
                lens.push(self.iter().count());
                self.iter().for_each(|part| part.outline(lens));
            }

            fn rebuild(&self, next: &mut dyn FnMut() -> V) -> $owned {
                let ($it, $part) = (self, |part: &T| part.rebuild(next));
                $rebuilt
            }
        }

        impl<V, W, T: MapTree<V, W>, $($generics)*> MapTree<V, W> for $type {
            type Output = $mapped;

            fn refill(&self, next: &mut dyn FnMut() -> W) -> $mapped {
                let ($it, $part) = (self, |part: &T| part.refill(next));
                $rebuilt
            }
        }
    )*};
}

containers! {
    [] Option<T> => Option<T::Owned>, Option<T::Output>, |it, part| it.as_ref().map(part);
    [] Vec<T> => Vec<T::Owned>, Vec<T::Output>, |it, part| it.iter().map(part).collect();
    [] [T] => Vec<T::Owned>, Vec<T::Output>, |it, part| it.iter().map(part).collect();
    [const N: usize] [T; N] => [T::Owned; N], [T::Output; N], |it, part| it.each_ref().map(part);
}

macro_rules! tuples {
    ($(($($part:ident $position:tt),+))*) => {$(
        impl<V, $($part: Tree<V>),+> Tree<V> for ($($part,)+) {
            type Owned = ($($part::Owned,)+);

            fn leaves(&self, list: &mut Vec<V>) {
                $(self.$position.leaves(list);)+
            }

            fn outline(&self, lens: &mut Vec<usize>) {
                $(self.$position.outline(lens);)+
            }

            fn rebuild(&self, next: &mut dyn FnMut() -> V) -> Self::Owned {
                ($(self.$position.rebuild(next),)+)
            }
        }

        impl<V, W, $($part: MapTree<V, W>),+> MapTree<V, W> for ($($part,)+) {
            type Output = ($($part::Output,)+);

            fn refill(&self, next: &mut dyn FnMut() -> W) -> Self::Output {
                ($(self.$position.refill(next),)+)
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
