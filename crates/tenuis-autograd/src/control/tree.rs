//! Nested structures of values: the states of loops, and models.
//!
//! One traversal, [`Visit`], finds the values and their names. [`MapTree`] builds the structure
//! again around other values. All else follows from those two.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};

use tenuis_core::Result;

use crate::Ops;

/// What a traversal comes upon.
#[derive(Debug)]
pub enum Found<'a, V> {
    /// A value.
    Value(&'a V),
    /// A list or an option with so many parts, which its type leaves open. They come next.
    List(usize),
    /// A key of a map, which stands in the place of the path.
    Key,
    /// Sequences that lie end to end. Their values come next, and then their offsets.
    Packed,
    /// Plain data beside the values, such as a count or a rate, which code on them may read.
    Setting(&'a dyn Debug),
    /// Other data beside the values. Code may read it too, and nothing tells whether it has changed.
    Opaque,
}

/// Is told all that is found, each with its path.
pub type Visitor<'v, 'a, V> = &'v mut dyn FnMut(&dyn Display, Found<'a, V>);

/// A structure whose values can be found, in a fixed order and by name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `{V}` or a structure of those",
    note = "list a struct's fields in `tree!` or `parameters!`, after `skip` if they hold no tensors"
)]
pub trait Visit<V> {
    /// Each field, position or key adds a dot and itself to `path`.
    fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, V>);

    /// Appends the same values for writing, in the same order.
    fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut V>);

    /// Its values.
    fn list(&self) -> Vec<&V> {
        let mut list = Vec::new();
        self.visit(&"", &mut |_, found| {
            if let Found::Value(value) = found {
                list.push(value);
            }
        });
        list
    }
}

/// A structure of `V` that has a counterpart of `W`; see [`map_tree`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `{V}` or a structure of those",
    note = "make a number a 0-d array with `new`, and list a struct's fields in `tree!`"
)]
pub trait MapTree<V, W>: Visit<V> {
    /// The same structure, holding `W`.
    type Output;

    /// That structure around the next values.
    #[doc(hidden)]
    fn refill(&self, next: &mut dyn FnMut() -> W) -> Self::Output;

    /// The one value of a type that holds none, which can be had without running a body.
    #[doc(hidden)]
    fn only_value() -> Option<Self::Output> {
        None
    }
}

/// Values in a structure that control flow keeps: one value, `()`, a tuple, an array, a `Vec`, a
/// slice, an `Option`, a `Box` or a `BTreeMap` of such structures, or a reference to one.
/// [`tree!`](crate::tree!) implements it for your struct.
pub trait Tree<V>: MapTree<V, V, Output = <Self as Tree<V>>::Owned> {
    /// The same structure, holding values where this one borrows them.
    type Owned: Tree<V, Owned = Self::Owned>;

    /// Its values, in order.
    #[doc(hidden)]
    fn leaves(&self) -> Vec<V>;
}

impl<V: Clone, T, Owned> Tree<V> for T
where
    T: MapTree<V, V, Output = Owned> + ?Sized,
    Owned: MapTree<V, V, Output = Owned>,
{
    type Owned = Owned;

    fn leaves(&self) -> Vec<V> {
        let mut list = Vec::new();
        self.visit(&"", &mut |_, found| {
            if let Found::Value(value) = found {
                list.push(value.clone());
            }
        });
        list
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
/// let halved = map_tree(&layers, |x: &Tensor| x.cast(DType::F16).map(Tensor::param))?;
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
    Ok(refilled(tree, tree.list().into_iter().map(function).collect::<Result<_>>()?))
}

fn refilled<V, W, T: MapTree<V, W>>(model: &T, values: Vec<W>) -> T::Output {
    let mut values = values.into_iter();
    model.refill(&mut || values.next().expect("the values were counted"))
}

pub(super) fn leaves<V>(tree: &impl Tree<V>) -> Vec<V> {
    tree.leaves()
}

/// The lengths of a tree's lists and options.
pub(super) fn outline<V>(tree: &impl Tree<V>) -> Vec<usize> {
    let mut lens = Vec::new();
    tree.visit(&"", &mut |_, found| {
        if let Found::List(len) = found {
            lens.push(len);
        }
    });
    lens
}

/// `model`'s structure around as many values as it has.
pub(super) fn rebuilt<V, T: Tree<V>>(model: &T, values: Vec<V>) -> T::Owned {
    refilled(model, values)
}

/// Makes a struct that is generic over its value type a [`Tree`](crate::Tree), which loops carry
/// and [`map_tree`](crate::map_tree) converts. With tensors for values it is also a model, which
/// optimizers step and checkpoints save by its fields' names.
///
/// List the fields that hold values, and after `skip` all the others, which are cloned.
///
/// ```
/// use tenuis_autograd::prelude::*;
///
/// struct Mean<V> {
///     value: V,
///     rate: f64,
/// }
/// tree!(Mean { value } skip { rate });
///
/// let first = Mean { value: Tensor::new(0.0)?, rate: 0.5 };
/// let ((), last) = foreach(&Tensor::new([4.0, 6.0])?, first, |x, Mean { value, rate }| {
///     Ok(((), Mean { value: value * (1.0 - rate) + x * rate, rate }))
/// })?;
/// assert_eq!(last.value.item::<f64>()?, 4.0);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[macro_export]
macro_rules! tree {
    ($name:ident { $($field:tt),+ $(,)? } $(skip { $($skipped:tt),+ $(,)? })?) => {
        $crate::impl_visit! { [V: $crate::Ops] $name<V>, V, [$($field)+] [$($($skipped)+)?] }

        impl<V, W: $crate::Ops> $crate::MapTree<V, W> for $name<V>
        where
            V: $crate::Ops + $crate::MapTree<V, W, Output = W>,
        {
            type Output = $name<W>;

            fn refill(&self, next: &mut dyn FnMut() -> W) -> $name<W> {
                $name {
                    $($field: $crate::MapTree::<V, W>::refill(&self.$field, next),)+
                    $($($skipped: ::std::clone::Clone::clone(&self.$skipped),)+)?
                }
            }
        }
    };
}

/// Implements [`Visit`] for a struct or a tuple, given its value type and the fields to visit. If
/// the fields to skip are given too, the two lists must have all of a struct's.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_visit {
    ([$($generics:tt)*] $type:ty, $value:ty, [$($field:tt)+] [$($skipped:tt)*]) => {
        $crate::impl_visit! {
            [$($generics)*] $type, $value, [$($field)+]
            skip [$($skipped)*] if || Self { $($field: $crate::backend::any(),)+ $($skipped: $crate::backend::any(),)* }
        }
    };
    (
        [$($generics:tt)*] $type:ty, $value:ty, [$($field:tt)+]
        $(skip [$($skipped:tt)*] if $compiles:expr)?
    ) => {
        impl<$($generics)*> $crate::backend::Visit<$value> for $type {
            fn visit<'a>(
                &'a self,
                path: &dyn ::std::fmt::Display,
                visitor: $crate::backend::Visitor<'_, 'a, $value>,
            ) {$(
                let field = $crate::backend::FieldName(stringify!($field));
                let path_of_field = format_args!("{path}.{field}");
                $crate::backend::Visit::<$value>::visit(&self.$field, &path_of_field, visitor);
            )+ $($({
                #[allow(unused_imports)]
                use $crate::backend::{NoSetting as _, OwnedSetting as _};
                let setting = (&$crate::backend::Skipped(&self.$skipped)).setting();
                visitor(path, setting.map_or($crate::backend::Found::Opaque, $crate::backend::Found::Setting));
            })*)?}

            fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut $value>) {
                $(let _ = $compiles;)?
                $($crate::backend::Visit::<$value>::list_mut(&mut self.$field, list);)+
            }
        }
    };
}

/// A field that holds no values. Its type picks the first of the three methods `setting` that fits.
#[derive(Debug)]
pub struct Skipped<'a, T>(pub &'a T);

impl<'a, T: Copy + Debug> Skipped<'a, T> {
    /// The field, which is plain data.
    pub fn setting(&self) -> Option<&'a dyn Debug> {
        Some(self.0)
    }
}

/// See [`Skipped`].
pub trait OwnedSetting<'a> {
    /// The field.
    fn setting(&self) -> Option<&'a dyn Debug>;
}

impl<'a> OwnedSetting<'a> for Skipped<'a, Vec<usize>> {
    fn setting(&self) -> Option<&'a dyn Debug> {
        Some(self.0)
    }
}

impl<'a> OwnedSetting<'a> for Skipped<'a, String> {
    fn setting(&self) -> Option<&'a dyn Debug> {
        Some(self.0)
    }
}

/// See [`Skipped`].
pub trait NoSetting<'a> {
    /// Nothing, as the field may be too large to look at in every call.
    fn setting(&self) -> Option<&'a dyn Debug> {
        None
    }
}

impl<T> NoSetting<'_> for &Skipped<'_, T> {}

/// Stands for a field in a struct expression that is compiled but never run.
pub fn any<T>() -> T {
    unreachable!("it is only compiled")
}

/// Shows a field as it is called, without the `r#` of a keyword.
#[derive(Debug)]
pub struct FieldName(pub &'static str);

impl Display for FieldName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.trim_start_matches("r#"))
    }
}

/// Makes a value type a tree of one value.
#[doc(hidden)]
#[macro_export]
macro_rules! leaf {
    ($type:ty) => {
        impl $crate::backend::Visit<$type> for $type {
            fn visit<'a>(
                &'a self,
                path: &dyn ::std::fmt::Display,
                visitor: $crate::backend::Visitor<'_, 'a, Self>,
            ) {
                visitor(path, $crate::backend::Found::Value(self));
            }

            fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut Self>) {
                list.push(self);
            }
        }

        impl<W> $crate::MapTree<$type, W> for $type {
            type Output = W;

            fn refill(&self, next: &mut dyn FnMut() -> W) -> W {
                next()
            }
        }
    };
}

leaf!(crate::Tensor);

impl<V> Visit<V> for () {
    fn visit<'a>(&'a self, _: &dyn Display, _: Visitor<'_, 'a, V>) {}

    fn list_mut<'a>(&'a mut self, _: &mut Vec<&'a mut V>) {}
}

impl<V, W> MapTree<V, W> for () {
    type Output = ();

    fn refill(&self, _: &mut dyn FnMut() -> W) {}

    fn only_value() -> Option<()> {
        Some(())
    }
}

impl<V, T: Visit<V> + ?Sized> Visit<V> for &T {
    fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, V>) {
        T::visit(self, path, visitor);
    }

    fn list_mut<'a>(&'a mut self, _: &mut Vec<&'a mut V>) {
        const { panic!("a model that borrows its tensors cannot be stepped or restored") }
    }
}

impl<V, W, T: MapTree<V, W> + ?Sized> MapTree<V, W> for &T {
    type Output = T::Output;

    fn refill(&self, next: &mut dyn FnMut() -> W) -> T::Output {
        T::refill(self, next)
    }
}

/// Implements both traits for containers of `T`. Each gives its parts with their keys, if they have
/// any; its parts for writing; and itself with a function of each part.
macro_rules! containers {
    ($(
        [$($generics:tt)*] $type:ty => $output:ty $(where $key:ident: $bound:path)?,
        |$it:ident, $part:ident| $keyed:expr, $parts:expr, $mapped:expr;
    )*) => {$(
        impl<V, T: Visit<V>, $($generics)*> Visit<V> for $type {
            fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, V>) {
                let $it = self;
                visitor(path, Found::List($keyed.len()));
                $($it.keys().for_each(|key: &$key| visitor(key, Found::Key));)?
                for (key, part) in $keyed {
                    match key {
                        Some(key) => T::visit(part, &format_args!("{path}.{key}"), visitor),
                        None => T::visit(part, path, visitor),
                    }
                }
            }

            fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut V>) {
                let $it = self;
                $parts.into_iter().for_each(|part| T::list_mut(part, list));
            }
        }

        impl<V, W, T: MapTree<V, W>, $($generics)*> MapTree<V, W> for $type
        $(where $key: Clone + $bound)?
        {
            type Output = $output;

            fn refill(&self, next: &mut dyn FnMut() -> W) -> $output {
                let ($it, $part) = (self, &mut |part: &T| part.refill(next));
                $mapped
            }
        }
    )*};
}

containers! {
    [] Option<T> => Option<T::Output>,
    |it, f| it.iter().map(unkeyed), it.iter_mut(), it.as_ref().map(f);
    [] Box<T> => Box<T::Output>,
    |it, f| [&**it].map(unkeyed), [&mut **it], Box::new(f(it));
    [] Vec<T> => Vec<T::Output>,
    |it, f| it.iter().enumerate().map(keyed), it.iter_mut(), it.iter().map(f).collect();
    [] [T] => Vec<T::Output>,
    |it, f| it.iter().enumerate().map(keyed), it.iter_mut(), it.iter().map(f).collect();
    [const N: usize] [T; N] => [T::Output; N],
    |it, f| it.iter().enumerate().map(keyed), it.iter_mut(), it.each_ref().map(f);
    [K: Display] BTreeMap<K, T> => BTreeMap<K, T::Output> where K: Ord,
    |it, f| it.iter().map(keyed), it.values_mut(), it.keys().cloned().zip(it.values().map(f)).collect();
}

fn keyed<K, T>((key, part): (K, T)) -> (Option<K>, T) {
    (Some(key), part)
}

fn unkeyed<T>(part: T) -> (Option<usize>, T) {
    (None, part)
}

macro_rules! tuples {
    ($(($($part:ident $position:tt),+))*) => {$(
        impl_visit! { [V, $($part: Visit<V>),+] ($($part,)+), V, [$($position)+] }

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
