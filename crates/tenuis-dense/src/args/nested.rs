//! Nested Rust arrays as the contents of a new array.

use tenuis_core::backend::Dims;
use tenuis_core::kernel::reserve;
use tenuis_core::{Element, Result, bf16, c64, c128, ensure, error, f16};

/// A number, or arrays, slices and `Vec`s of numbers nested to any depth.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a number nor an array, slice or `Vec` of numbers",
    note = "`collect` an iterator into a `Vec`, and join arrays with `stack`"
)]
pub trait Nested: sealed::Sealed {
    /// The type of the elements that the numbers become.
    type Element: Element;

    /// Appends the lengths on the way to the first element.
    #[doc(hidden)]
    fn measure(first: Option<&Self>, shape: &mut Dims);

    /// Appends the elements, checking every length against `shape`.
    #[doc(hidden)]
    fn flatten(&self, shape: &[usize], out: &mut Vec<Self::Element>) -> Result<()>;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! innermost {
    ($($type:ty),* => $element:ty) => {$(
        impl sealed::Sealed for $type {}

        impl Nested for $type {
            type Element = $element;

            fn measure(_: Option<&Self>, _: &mut Dims) {}

            fn flatten(&self, _: &[usize], out: &mut Vec<$element>) -> Result<()> {
                let too_large = |_| error!(Value, "new: {self} does not fit {}", <$element>::DTYPE);
                out.push(<$element>::try_from(*self).map_err(too_large)?);
                Ok(())
            }
        }
    )*};
}

innermost!(bool, u8, i8, i16, i32, i64, f16, bf16, f32, f64, c64, c128 => Self);
innermost!(u16 => i32);
innermost!(u32, u64, usize, isize => i64);

macro_rules! levels {
    ($([$($generics:tt)*] $type:ty, $unseen_len:expr;)*) => {$(
        impl<$($generics)*> sealed::Sealed for $type {}

        impl<$($generics)*> Nested for $type {
            type Element = N::Element;

            fn measure(first: Option<&Self>, shape: &mut Dims) {
                shape.push(first.map_or($unseen_len, |items| items.len()));
                N::measure(first.and_then(|items| items.first()), shape);
            }

            fn flatten(&self, shape: &[usize], out: &mut Vec<N::Element>) -> Result<()> {
                flatten_level(&self[..], shape, out)
            }
        }
    )*};
}

levels! {
    [N: Nested, const LEN: usize] [N; LEN], LEN;
    [N: Nested, const LEN: usize] &[N; LEN], LEN;
    [N: Nested] &[N], 0;
    [N: Nested] Vec<N>, 0;
    [N: Nested] &Vec<N>, 0;
}

fn flatten_level<N: Nested>(items: &[N], shape: &[usize], out: &mut Vec<N::Element>) -> Result<()> {
    let (len, first) = (items.len(), shape[0]);
    ensure!(len == first, Shape, "new: a row has length {len}, but the first has {first}");
    if shape.len() == 1 {
        reserve(out, len).map_err(|error| error.context("new"))?;
    }
    items.iter().try_for_each(|item| item.flatten(&shape[1..], out))
}
