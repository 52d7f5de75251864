//! What a sampler is, and the loop that runs one over a batch of elements.

use tenuis_core::kernel::simd::{Isa, vectorize};

use crate::stream::{BLOCK, Plane};

/// A distribution whose constants are worked out.
pub(super) trait Method: Copy {
    /// The type of the parameters and the result.
    type Value: Copy;

    /// How many parameters it has.
    const PARAMETERS: usize;

    /// How many words an attempt is dealt, whether or not it reads them all.
    const WORDS: usize;

    fn new(isa: Isa, parameters: &[Self::Value]) -> Self;

    /// A candidate, and whether it is accepted.
    fn attempt(self, isa: Isa, words: &mut Words<'_>) -> (Self::Value, bool);
}

/// The words of one attempt at one element.
pub(super) struct Words<'a> {
    planes: &'a [Plane],
    element: usize,
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub(super) fn new(planes: &'a [Plane], element: usize) -> Self {
        Self { planes, element }
    }

    #[inline(always)]
    pub(super) fn next_u32(&mut self) -> u32 {
        let word = self.planes[0].0[self.element];
        self.planes = &self.planes[1..];
        word
    }

    #[inline(always)]
    pub(super) fn next_u64(&mut self) -> u64 {
        u64::from(self.next_u32()) | u64::from(self.next_u32()) << 32
    }
}

/// The parameters of the elements of a batch.
#[derive(Clone, Copy)]
pub(super) enum Parameters<'a, T> {
    Shared(&'a [T]),
    Each(&'a [[T; BLOCK]]),
}

/// Up to a block of attempts.
pub(super) struct Batch<'a, T> {
    pub(super) len: usize,
    pub(super) parameters: Parameters<'a, T>,
    pub(super) planes: &'a [Plane],
    pub(super) values: &'a mut [T; BLOCK],
    pub(super) rejected: &'a mut [bool; BLOCK],
}

impl<T: Copy> Batch<'_, T> {
    /// Whether a test holds for the parameters of each element.
    #[inline(always)]
    pub(super) fn all<const N: usize>(&self, test: impl Fn([T; N]) -> bool) -> bool {
        match self.parameters {
            Parameters::Shared(shared) => test(std::array::from_fn(|which| shared[which])),
            Parameters::Each(rows) => {
                let rows = &rows[..N];
                let holds =
                    |element: usize| test(std::array::from_fn(|which| rows[which][element]));
                (0..self.len.min(BLOCK)).fold(true, |all, element| all & holds(element))
            }
        }
    }
}

/// A method with its type erased, so that the code around it is compiled once.
#[derive(Clone, Copy)]
pub(super) struct Kernel<T> {
    pub(super) words: usize,
    /// Makes the attempts, and tells whether any may have been rejected. If not, the flags
    /// may be stale.
    pub(super) run: fn(Batch<'_, T>) -> bool,
}

impl<T: Copy> Kernel<T> {
    pub(super) fn of<M: Method<Value = T>>() -> Self {
        Self { words: M::WORDS, run: |mut batch| attempt_all::<M>(&mut batch) }
    }
}

/// Evaluates a body in which `$of(element)` is `$setup` of that element's parameters, at most four.
/// The body is compiled twice, so that a setup that all elements share is made only once.
macro_rules! with_setup {
    ($parameters:expr, $count:expr, $setup:path, $isa:ident, |$of:ident| $body:expr) => {
        match $parameters {
            $crate::cpu::method::Parameters::Shared(shared) => {
                let setup = $setup($isa, shared);
                let $of = $crate::cpu::method::inlined(
                    #[inline(always)]
                    move |_| setup,
                );
                $body
            }
            $crate::cpu::method::Parameters::Each(rows) => {
                let row = |which: usize| &rows[which.min($count - 1)];
                let (a, b, c, d) = (row(0), row(1), row(2), row(3));
                let $of = $crate::cpu::method::inlined(
                    #[inline(always)]
                    move |at| $setup($isa, &[a[at], b[at], c[at], d[at]]),
                );
                $body
            }
        }
    };
}
pub(super) use with_setup;

/// A closure can have an attribute only as an argument.
#[inline(always)]
pub(super) fn inlined<R, F: Fn(usize) -> R>(closure: F) -> F {
    closure
}

pub(super) fn attempt_all<M: Method>(batch: &mut Batch<'_, M::Value>) -> bool {
    let (len, parameters, planes) = (batch.len, batch.parameters, batch.planes);
    let (values, rejected) = (&mut *batch.values, &mut *batch.rejected);
    vectorize(
        #[inline(always)]
        move |isa| {
            let (planes, mut any_rejected) = (&planes[..M::WORDS], false);
            with_setup!(parameters, M::PARAMETERS, M::new, isa, |method| {
                for element in 0..len.min(BLOCK) {
                    let words = &mut Words::new(planes, element);
                    let (value, accepted) = method(element).attempt(isa, words);
                    (values[element], rejected[element]) = (value, !accepted);
                    any_rejected |= !accepted;
                }
            });
            any_rejected
        },
    )
}
