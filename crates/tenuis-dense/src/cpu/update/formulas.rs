//! The arithmetic of each [`UpdateFormula`]. Nothing is fused, so every machine gets the same bits.

use std::array::from_fn;

use num_traits::Float;
use tenuis_core::internal::simd::{prefetch, vectorize};
use tenuis_core::internal::{UpdateFormula, UpdateRule};

use crate::cpu::number::{Number, convert};

/// How many rows ahead their memory is asked for.
const LOOKAHEAD: usize = 8;

/// The same for rows of one element, which go by faster.
const SCALAR_LOOKAHEAD: usize = 64;

/// The elements that take one step together.
const LANES: usize = 8;

/// Some rows of a weight of `T`, whose states are `A`.
pub(super) struct Rows<'a, T, A> {
    /// The rows' gradients, side by side.
    pub(super) gradient: &'a [T],
    /// Where each row starts in the weight and in the states.
    pub(super) starts: &'a [usize],
    pub(super) width: usize,
    pub(super) weight: &'a mut [T],
    /// The formula's, then the master copy. Those that are not there are empty, and so is the
    /// second of a pair.
    pub(super) states: [&'a mut [A]; 3],
}

pub(super) fn sweep<A: Number + Float>(rule: &UpdateRule, rows: Rows<'_, A, A>) {
    let of = convert::<f64, A>;
    let [lr, decay, kept] = [rule.lr, rule.decay, 1.0 - rule.decay].map(of);
    let descend = move |w: A, direction: A| w * kept - lr * direction;
    match rule.formula {
        UpdateFormula::Sgd => rows.step(rule, move |w, g, []| (descend(w, g), [])),
        UpdateFormula::Momentum { momentum, gain, nesterov } => {
            let [momentum, gain] = [momentum, gain].map(of);
            rows.step(rule, move |w, g, [u]| {
                let u = momentum * u + gain * g;
                (descend(w, if nesterov { g + momentum * u } else { u }), [u])
            });
        }
        UpdateFormula::Velocity { momentum } => {
            let momentum = of(momentum);
            rows.step(rule, move |w, g, [u]| {
                let u = momentum * u - lr * g - decay * w;
                (w + u, [u])
            });
        }
        UpdateFormula::RootSquare { keep, gain, floor, eps } => {
            let [keep, gain, floor, eps] = [keep, gain, floor, eps].map(of);
            rows.step(rule, move |w, g, [h]| {
                let h = keep * h + gain * g * g;
                (descend(w, g / ((h + floor).sqrt() + eps)), [h])
            });
        }
        UpdateFormula::RowRootSquare { floor, eps } => {
            let [floor, eps] = [floor, eps].map(of);
            rows.step_by_rows(rule, move |h| (h + floor).sqrt() + eps, descend);
        }
        UpdateFormula::Adam { beta1, beta2, eps } => {
            let [beta1, gain1, beta2, gain2, eps] =
                [beta1, 1.0 - beta1, beta2, 1.0 - beta2, eps].map(of);
            rows.step(rule, move |w, g, [m, v]| {
                let (m, v) = (beta1 * m + gain1 * g, beta2 * v + gain2 * g * g);
                (descend(w, m / (v.sqrt() + eps)), [m, v])
            });
        }
        UpdateFormula::Ftrl { l1, l2, beta } => {
            let [l1, l2, beta] = [l1, l2, beta].map(of);
            rows.step(rule, move |w, g, [z, n]| {
                let (before, n) = (n.sqrt(), n + g * g);
                let z = z + g - (n.sqrt() - before) * w / lr;
                let w = (l1.copysign(z) - z) / ((beta + n.sqrt()) / lr + l2);
                (if z.abs() <= l1 { A::ZERO } else { w }, [z, n])
            });
        }
    }
}

/// The `g` of the formulas, from a weight and its gradient.
fn adjustment<A: Number + Float>(rule: &UpdateRule) -> impl Fn(A, A) -> A + Copy + use<A> {
    let [scale, l2, clip] = [rule.scale, rule.l2, rule.clip].map(convert::<f64, A>);
    #[inline(always)]
    move |w, g| {
        // With no decay, an infinite weight must not make the gradient NaN.
        let g = scale * g + if l2 == A::ZERO { A::ZERO } else { l2 * w };
        let g = if g > clip { clip } else { g };
        if g < -clip { -clip } else { g }
    }
}

impl<A: Number + Float> Rows<'_, A, A> {
    /// Replaces each weight and its `N` states by `formula(weight, g, states)`.
    fn step<const N: usize>(
        mut self,
        rule: &UpdateRule,
        formula: impl Fn(A, A, [A; N]) -> (A, [A; N]) + Copy,
    ) {
        let adjust = adjustment::<A>(rule);
        let step = {
            #[inline(always)]
            move |w: A, g: A, states| formula(w, adjust(w, g), states)
        };
        vectorize(
            #[inline(always)]
            move |_| {
                let Self { gradient, starts, width, .. } = self;
                if width == 1 {
                    for (row, (&start, &g)) in starts.iter().zip(gradient).enumerate() {
                        if let Some(&ahead) = starts.get(row + SCALAR_LOOKAHEAD) {
                            self.row::<N>(ahead, 1).prefetch();
                        }
                        self.row(start, 1).step_lanes(0, [g], step);
                    }
                    return;
                }
                for (row, (&start, g)) in
                    starts.iter().zip(gradient.chunks_exact(width)).enumerate()
                {
                    if let Some(&ahead) = starts.get(row + LOOKAHEAD) {
                        self.row::<N>(ahead, width).prefetch();
                    }
                    let (mut row, (packs, rest)) = (self.row(start, width), g.as_chunks::<LANES>());
                    for (pack, &g) in packs.iter().enumerate() {
                        row.step_lanes(pack * LANES, g, step);
                    }
                    for (at, &g) in (packs.len() * LANES..).zip(rest) {
                        row.step_lanes(at, [g], step);
                    }
                }
            },
        );
    }

    /// Adds the mean of `g²` to each row's one state `h`, and then, while the row is still in the
    /// cache, replaces each weight by `descend(weight, g / divisor(h))`.
    fn step_by_rows(
        mut self,
        rule: &UpdateRule,
        divisor: impl Fn(A) -> A,
        descend: impl Fn(A, A) -> A,
    ) {
        let (adjust, row_len) = (adjustment::<A>(rule), self.weight.len() / self.states[0].len());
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
                        *h = *h + mean_square(row, g, adjust);
                        let divisor = divisor(*h);
                        for (w, &g) in row.iter_mut().zip(g) {
                            *w = descend(*w, adjust(*w, g) / divisor);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn row<const N: usize>(&mut self, start: usize, width: usize) -> Row<'_, A, N> {
        let weight = &mut self.weight[start..start + width];
        let [first, second, _] = &mut self.states;
        let (first, second) = match N {
            0 => Default::default(),
            1 => (&mut first[start..start + width], Default::default()),
            _ if second.is_empty() => first[2 * start..][..2 * width].split_at_mut(width),
            _ => (&mut first[start..start + width], &mut second[start..start + width]),
        };
        let mut states = [first, second];
        Row { weight, states: from_fn(|k| std::mem::take(&mut states[k])) }
    }
}

/// One row of a weight and of its `N` states.
struct Row<'a, A, const N: usize> {
    weight: &'a mut [A],
    states: [&'a mut [A]; N],
}

impl<A: Number + Float, const N: usize> Row<'_, A, N> {
    /// All is read before anything is written, which lets the compiler use vectors.
    #[inline(always)]
    fn step_lanes<const L: usize>(
        &mut self,
        at: usize,
        gradient: [A; L],
        step: impl Fn(A, A, [A; N]) -> (A, [A; N]),
    ) {
        let (mut weight, mut states) = ([A::ZERO; L], [[A::ZERO; L]; N]);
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
fn mean_square<A: Number + Float>(xs: &[A], ys: &[A], term: impl Fn(A, A) -> A) -> A {
    let ((x_packs, x_rest), (y_packs, y_rest)) = (xs.as_chunks::<LANES>(), ys.as_chunks::<LANES>());
    let mut sums = [A::ZERO; LANES];
    for (x, y) in x_packs.iter().zip(y_packs) {
        for lane in 0..LANES {
            sums[lane] = sums[lane] + term(x[lane], y[lane]).powi(2);
        }
    }
    let rest = x_rest.iter().zip(y_rest).map(|(&x, &y)| term(x, y).powi(2));
    sums.into_iter().chain(rest).fold(A::ZERO, |total, sum| total + sum) / convert(xs.len() as f64)
}
