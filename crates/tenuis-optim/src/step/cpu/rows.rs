//! The loops that apply a rule's arithmetic. Nothing is fused, so every machine gets the same bits.
//!
//! The weights and states of an idle row may shrink at every step. Arithmetic on subnormal numbers
//! is several times slower, and rounding can keep a number among them for ever. So they become zero.

use std::array::from_fn;

use num_traits::Float;
use tenuis_core::device::UpdateKernel;
use tenuis_core::kernel::simd::{prefetch, vectorize};

/// How many rows ahead their memory is asked for.
const LOOKAHEAD: usize = 8;

/// The same for rows of one element, which go by faster.
const SCALAR_LOOKAHEAD: usize = 64;

/// The elements that take one step together, or twice as many where a row has them.
const LANES: usize = 8;

/// The squares that are summed in a row's own dtype. Such sums are added up in `f64`.
const SUMMED_BLOCK: usize = 1024;

/// A type that steps are computed in.
pub(crate) trait Real: Float + Into<f64> {
    /// A weight below this adds no decay to a state, as the product could be subnormal.
    const NEGLIGIBLE: Self;

    fn of(x: f64) -> Self;

    #[inline(always)]
    fn unless_negligible(self) -> Self {
        if self.abs() < Self::NEGLIGIBLE { Self::zero() } else { self }
    }

    #[inline(always)]
    fn unless_subnormal(self) -> Self {
        if self.abs() < Self::min_positive_value() { Self::zero() } else { self }
    }
}

impl Real for f32 {
    const NEGLIGIBLE: Self = Self::MIN_POSITIVE / Self::EPSILON;

    fn of(x: f64) -> Self {
        x as Self
    }
}

impl Real for f64 {
    const NEGLIGIBLE: Self = Self::MIN_POSITIVE / Self::EPSILON;

    fn of(x: f64) -> Self {
        x
    }
}

/// Some rows of a weight of `T`, whose states are `A`.
#[derive(Debug)]
pub(crate) struct Rows<'a, A, T = A> {
    pub(super) numbers: &'a UpdateKernel,
    /// The rows' gradients, side by side.
    pub(super) gradient: &'a [T],
    /// Where each row starts in the weight and in the states.
    pub(super) starts: &'a [usize],
    pub(super) width: usize,
    pub(super) weight: &'a mut [T],
    /// Two of the rule's, and the master copy. Those that are not there are empty.
    pub(super) states: [&'a mut [A]; 3],
}

impl<A: Real> Rows<'_, A> {
    /// Replaces each weight and its `N` states by `rule(weight, gradient, states)`.
    pub(crate) fn step<const N: usize>(self, rule: impl Fn(A, A, [A; N]) -> (A, [A; N]) + Copy) {
        let (adjust, kept) = (self.adjustment(), A::of(1.0 - self.numbers.decay));
        let UpdateKernel { scale, l2, clip, .. } = *self.numbers;
        let step = {
            #[inline(always)]
            move |w: A, g: A, states| {
                let (w, states) = rule(w * kept, g, states);
                (w.unless_subnormal(), from_fn(|k| states[k].unless_subnormal()))
            }
        };
        // Most steps take the gradient as it is, and need only half the instructions.
        match (scale, l2, clip) == (1.0, 0.0, f64::INFINITY) {
            true if self.width == 1 => self.step_scalars(step),
            true => self.step_rows(step),
            false => self.step_rows(
                #[inline(always)]
                move |w, g, states| step(w, adjust(w, g), states),
            ),
        }
    }

    fn step_scalars<const N: usize>(mut self, step: impl Fn(A, A, [A; N]) -> (A, [A; N]) + Copy) {
        vectorize(
            #[inline(always)]
            move |_| {
                let Self { gradient, starts, .. } = self;
                for (row, (&start, &g)) in starts.iter().zip(gradient).enumerate() {
                    if let Some(&ahead) = starts.get(row + SCALAR_LOOKAHEAD) {
                        self.row::<N>(ahead, 1).prefetch();
                    }
                    self.row(start, 1).step_lanes(0, [g], step);
                }
            },
        );
    }

    fn step_rows<const N: usize>(mut self, step: impl Fn(A, A, [A; N]) -> (A, [A; N]) + Copy) {
        vectorize(
            #[inline(always)]
            move |_| {
                let Self { gradient, starts, width, .. } = self;
                let lookahead = if width == 1 { SCALAR_LOOKAHEAD } else { LOOKAHEAD };
                for (row, (&start, g)) in
                    starts.iter().zip(gradient.chunks_exact(width)).enumerate()
                {
                    if let Some(&ahead) = starts.get(row + lookahead) {
                        self.row::<N>(ahead, width).prefetch();
                    }
                    let mut row = self.row(start, width);
                    let done = row.step_packs::<{ 2 * LANES }>(0, g, step);
                    let done = row.step_packs::<LANES>(done, g, step);
                    row.step_packs::<1>(done, g, step);
                }
            },
        );
    }

    /// Adds the mean of `g²` to each row's one state `h`, and then, while the row is still in the
    /// cache, takes `lr * g / divisor(h)` from each weight.
    pub(crate) fn step_by_rows(mut self, lr: A, divisor: impl Fn(A) -> A) {
        let (adjust, kept) = (self.adjustment(), A::of(1.0 - self.numbers.decay));
        let row_len = self.weight.len() / self.states[0].len();
        vectorize(
            #[inline(always)]
            move |_| {
                let Self { gradient, starts, width, .. } = self;
                for (run, (&start, g)) in
                    starts.iter().zip(gradient.chunks_exact(width)).enumerate()
                {
                    if let Some(&ahead) = starts.get(run + LOOKAHEAD) {
                        self.row::<0>(ahead, width).prefetch();
                        prefetch(self.states[0].as_ptr().wrapping_add(ahead / row_len));
                    }
                    let rows = self.weight[start..].chunks_exact_mut(row_len);
                    let sums = &mut self.states[0][start / row_len..];
                    for ((row, g), h) in rows.zip(g.chunks_exact(row_len)).zip(sums) {
                        *h = (*h + mean_square(row, g, adjust)).unless_subnormal();
                        let divisor = divisor(*h);
                        for (w, &g) in row.iter_mut().zip(g) {
                            *w = (*w * kept - lr * (adjust(*w, g) / divisor)).unless_subnormal();
                        }
                    }
                }
            },
        );
    }

    /// The gradient that the rule is given, from a weight and its own.
    fn adjustment(&self) -> impl Fn(A, A) -> A + Copy + use<A> {
        let [scale, l2, clip] = [self.numbers.scale, self.numbers.l2, self.numbers.clip].map(A::of);
        // With no decay, an infinite weight must not make the gradient NaN.
        let least = if l2.is_zero() { A::infinity() } else { A::NEGLIGIBLE };
        #[inline(always)]
        move |w, g| {
            let g = scale * g + l2 * if w.abs() > least { w } else { A::zero() };
            let g = if g > clip { clip } else { g };
            if g < -clip { -clip } else { g }
        }
    }

    #[inline(always)]
    fn row<const N: usize>(&mut self, start: usize, width: usize) -> Row<'_, A, N> {
        let mut states = self.states.iter_mut();
        Row {
            weight: &mut self.weight[start..start + width],
            states: from_fn(
                #[inline(always)]
                |_| &mut states.next().expect("a kernel has two at most")[start..start + width],
            ),
        }
    }
}

/// One row of a weight and of its `N` states.
struct Row<'a, A, const N: usize> {
    weight: &'a mut [A],
    states: [&'a mut [A]; N],
}

impl<A: Real, const N: usize> Row<'_, A, N> {
    /// Steps from `first` on, `L` elements at a time, and gives where fewer are left.
    #[inline(always)]
    fn step_packs<const L: usize>(
        &mut self,
        first: usize,
        gradient: &[A],
        step: impl Fn(A, A, [A; N]) -> (A, [A; N]) + Copy,
    ) -> usize {
        let (packs, rest) = gradient[first..].as_chunks::<L>();
        for (pack, &g) in packs.iter().enumerate() {
            self.step_lanes(first + pack * L, g, step);
        }
        gradient.len() - rest.len()
    }

    /// All is read before anything is written, which lets the compiler use vectors.
    #[inline(always)]
    fn step_lanes<const L: usize>(
        &mut self,
        at: usize,
        gradient: [A; L],
        step: impl Fn(A, A, [A; N]) -> (A, [A; N]),
    ) {
        let (mut weight, mut states) = ([A::zero(); L], [[A::zero(); L]; N]);
        weight.copy_from_slice(&self.weight[at..at + L]);
        for (lanes, state) in states.iter_mut().zip(&self.states) {
            lanes.copy_from_slice(&state[at..at + L]);
        }
        for lane in 0..L {
            let stepped;
            (weight[lane], stepped) =
                step(weight[lane], gradient[lane], from_fn(|k| states[k][lane]));
            for (lanes, value) in states.iter_mut().zip(stepped) {
                lanes[lane] = value;
            }
        }
        self.weight[at..at + L].copy_from_slice(&weight);
        for (lanes, state) in states.iter().zip(&mut self.states) {
            state[at..at + L].copy_from_slice(lanes);
        }
    }

    /// Asks for the first cache lines. The hardware follows a longer row by itself.
    #[inline(always)]
    fn prefetch(&self) {
        let line = 64 / size_of::<A>();
        for at in (0..self.weight.len().min(8 * line)).step_by(line) {
            prefetch(self.weight.as_ptr().wrapping_add(at));
            for state in &self.states {
                prefetch(state.as_ptr().wrapping_add(at));
            }
        }
    }
}

/// The mean of `term(x, y)²`, summed in one order at every instruction-set level.
#[inline(always)]
fn mean_square<A: Real>(xs: &[A], ys: &[A], term: impl Fn(A, A) -> A) -> A {
    let mut total = 0.0;
    for (xs, ys) in xs.chunks(SUMMED_BLOCK).zip(ys.chunks(SUMMED_BLOCK)) {
        let [(x_packs, x_rest), (y_packs, y_rest)] = [xs, ys].map(<[A]>::as_chunks::<LANES>);
        let mut sums = [A::zero(); LANES];
        for (x, y) in x_packs.iter().zip(y_packs) {
            for lane in 0..LANES {
                sums[lane] = sums[lane] + term(x[lane], y[lane]).powi(2);
            }
        }
        let rest = x_rest.iter().zip(y_rest).map(|(&x, &y)| term(x, y).powi(2));
        total += sums.into_iter().chain(rest).fold(A::zero(), |total, sum| total + sum).into();
    }
    A::of(total / xs.len() as f64)
}
