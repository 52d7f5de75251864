//! Each operation as tenuis, NumPy or SciPy, and PyTorch spell it.
//!
//! A row reads `name: (operands) ours, "NumPy's form", "PyTorch's form";`.
//!
//! - The name starts with the operation's public name.
//! - `operands.rs` says what each operand's name stands for. `[x](y)` writes to `x`.
//! - A peer's form is a Python expression, in which `n` and `m` are the first operand's lengths.
//!   Several are joined by `or`, and the fastest counts. `""` is none.

use tenuis::prelude::*;

macro_rules! rows {
    ($($name:literal: $([$target:ident])? ($($operand:ident),*) $ours:expr, $numpy:literal, $torch:literal;)*) => {
        &[$($crate::rows::Row {
            name: $name,
            operands: &[$(stringify!($target),)? $(stringify!($operand)),*],
            writes: !concat!("" $(, stringify!($target))?).is_empty(),
            ours: |operands| {
                let [$($target,)? $($operand),*] = operands else { unreachable!() };
                $(#[allow(unused_variables, reason = "some are for the peers")] let $operand = &*$operand;)*
                Ok($crate::rows::Output::from($ours?))
            },
            numpy: $numpy,
            torch: $torch,
        }),*]
    };
}

mod contractions;
mod convolution;
mod create;
mod elementwise;
mod index;
mod layers;
mod nn;
mod passing;
mod products;
mod random;
mod reduce;
mod sequences;
mod shape;
mod sparse;
mod topology;

pub(crate) fn tables() -> impl Iterator<Item = &'static Table> {
    [
        contractions::TABLES,
        convolution::TABLES,
        create::TABLES,
        elementwise::TABLES,
        index::TABLES,
        layers::TABLES,
        nn::TABLES,
        passing::TABLES,
        products::TABLES,
        random::TABLES,
        reduce::TABLES,
        sequences::TABLES,
        shape::TABLES,
        sparse::TABLES,
        topology::TABLES,
    ]
    .into_iter()
    .flatten()
}

pub(crate) struct Table {
    pub(crate) formats: &'static [Format],
    /// Whether a call may use what an earlier one cached in a pattern, as a product may.
    pub(crate) reuses_patterns: bool,
    /// Whether the peers' results should equal ours, as random ones do not.
    pub(crate) is_checked: bool,
    pub(crate) rows: &'static [Row],
}

impl Table {
    const fn dense(rows: &'static [Row]) -> Self {
        Self::of(&[Format::Dense], rows)
    }

    const fn sparse(rows: &'static [Row]) -> Self {
        Self::of(crate::scene::SPARSE_FORMATS, rows)
    }

    const fn of(formats: &'static [Format], rows: &'static [Row]) -> Self {
        Self { formats, reuses_patterns: false, is_checked: true, rows }
    }

    const fn reusing_patterns(self) -> Self {
        Self { reuses_patterns: true, ..self }
    }

    const fn unchecked(self) -> Self {
        Self { is_checked: false, ..self }
    }
}

pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) operands: &'static [&'static str],
    /// Whether the call changes its first operand.
    pub(crate) writes: bool,
    pub(crate) ours: fn(&mut [Tensor]) -> Result<Output>,
    pub(crate) numpy: &'static str,
    pub(crate) torch: &'static str,
}

#[expect(clippy::large_enum_variant, reason = "a box would be timed with the call")]
pub(crate) enum Output {
    One(Tensor),
    Many(Vec<Tensor>),
    Number(f64),
}

impl Output {
    pub(crate) fn tensors(&self) -> &[Tensor] {
        match self {
            Self::One(tensor) => std::slice::from_ref(tensor),
            Self::Many(tensors) => tensors,
            Self::Number(_) => &[],
        }
    }
}

macro_rules! outputs {
    ($($result:pat_param, $type:ty => $output:expr;)*) => {$(
        impl From<$type> for Output {
            fn from($result: $type) -> Self {
                $output
            }
        }
    )*};
}

outputs! {
    tensor, Tensor => Self::One(tensor);
    tensors, Vec<Tensor> => Self::Many(tensors);
    (first, second), (Tensor, Tensor) => Self::Many(vec![first, second]);
    number, f64 => Self::Number(number);
    flag, bool => Self::Number(flag.into());
    (), () => Self::Number(0.0);
}

/// The length of the first axis.
fn n(x: &Tensor) -> usize {
    x.shape()[0]
}

/// The length of the second axis.
fn m(x: &Tensor) -> usize {
    x.shape()[1]
}

/// The elements of an operand that is dense.
fn dense(x: &Tensor) -> &Dense {
    x.as_array().as_dense().expect("the operand is dense")
}
