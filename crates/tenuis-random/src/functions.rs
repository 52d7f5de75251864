//! The free functions that make distributions, for one array type.
//!
//! They are not generic, because `normal(0.0, 1.0)` would not say which array type it means.

/// Defines the free functions of an array type in the current module.
#[doc(hidden)]
#[macro_export]
macro_rules! random_functions {
    ([$array:ty] $($(#[$doc:meta])* $variant:ident $name:ident($($parameter:ident: $domain:ident),+)
        -> $gives:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name($($parameter: impl $crate::backend::Operand<$array>),+) -> $crate::Distribution<$array> {
            $crate::Distribution::$name($($parameter),+)
        }
    )*};
    ($array:ty) => {
        $crate::distribution_table!($crate::random_functions, $array);

        /// Rows of the numbers below `len`, in random order. The sample shape `[]` gives one.
        pub fn permutation(len: usize) -> $crate::Distribution<$array> {
            $crate::Distribution::permutation(len)
        }

        /// Uniform `f32` numbers in `[0, 1)` on the CPU: `uniform(0.0, 1.0).sample(shape)`.
        pub fn rand(shape: impl Into<$crate::backend::Shape>) -> $crate::backend::Result<$array> {
            uniform(0.0, 1.0).sample(shape)
        }

        /// Standard normal `f32` numbers on the CPU: `normal(0.0, 1.0).sample(shape)`.
        pub fn randn(shape: impl Into<$crate::backend::Shape>) -> $crate::backend::Result<$array> {
            normal(0.0, 1.0).sample(shape)
        }
    };
}
