//! Attention, as a function of queries, keys and values.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::{Shape, bail, broadcast_shapes, ensure};
use tenuis_dense::backend::apply_composite;
use tenuis_dense::backend::composite::Attention;
use tenuis_random::Distribution;

use crate::Ragged;

/// Which keys each query attends to. A key must pass all the conditions that are given.
#[derive(Debug)]
#[must_use]
pub struct Attend<'a, V = Tensor> {
    causal: bool,
    pub(crate) mask: Option<&'a V>,
    key_mask: Option<&'a V>,
    sequences: Option<[&'a Ragged<V>; 2]>,
    scale: Option<f64>,
}

impl<V> Clone for Attend<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Attend<'_, V> {}

impl<'a, V: Ops> Attend<'a, V> {
    /// Every key.
    pub fn all() -> Self {
        Self { causal: false, mask: None, key_mask: None, sequences: None, scale: None }
    }

    /// Query `i` of a sequence attends to its keys up to `i`.
    pub fn causal() -> Self {
        Self { causal: true, ..Self::all() }
    }

    /// Only where this `bool` array, which broadcasts to `[…, queries, keys]`, is true.
    pub fn mask(self, mask: &'a V) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// Only the keys that are no padding: those where this `bool` array, `[batch…, keys]`, is true.
    /// Its leading axes are the keys' first ones, so it needs none for the heads.
    pub fn real_keys(self, is_real: &'a V) -> Self {
        Self { key_mask: Some(is_real), ..self }
    }

    /// The positions are packed as those of `batch` are, and each attends within its own sequence.
    pub fn within(self, batch: &'a Ragged<V>) -> Self {
        self.between(batch, batch)
    }

    /// As [`within`](Self::within), where a sequence has other numbers of queries and of keys.
    pub fn between(self, queries: &'a Ragged<V>, keys: &'a Ragged<V>) -> Self {
        Self { sequences: Some([queries, keys]), ..self }
    }

    /// Multiplies the scores by this, and not by `1 / sqrt(features)`.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Both masks in one, which has an axis for each of the scores'.
    fn joined_mask(&self, scores: &Shape) -> Result<Option<V>> {
        let (mut joined, rank) = (None::<V>, scores.len());
        for (mask, is_of_keys) in [(self.mask, false), (self.key_mask, true)] {
            let Some(mask) = mask else { continue };
            let (own, dtype) = (mask.shape(), mask.dtype());
            ensure!(dtype == DType::Bool, DType, "a mask is {dtype}, not bool; true means attend");
            let ones = vec![1; rank.saturating_sub(own.len())];
            let shape = Shape::from(match own {
                [batch @ .., keys] if is_of_keys => [batch, &ones, &[*keys]].concat(),
                _ => [&ones, own].concat(),
            });
            ensure!(
                shape.broadcast(scores).is_ok_and(|both| both == *scores)
                    && !(is_of_keys && ones.is_empty()),
                Shape,
                "a mask of shape {} does not fit the scores {scores}",
                Tuple(own)
            );
            let mask = mask.densified()?.reshape(shape)?;
            joined = Some(joined.map_or(Ok(mask.clone()), |other| other.logical_and(&mask))?);
        }
        Ok(joined)
    }
}

/// `softmax(queries @ keysᵀ / sqrt(d)) @ values`, over the keys that each query attends to. A query
/// that attends to none gives zeros.
///
/// Queries are `[…, n, d]`, keys `[…, m, d]`, values `[…, m, e]`, and the result `[…, n, e]`. The
/// leading axes broadcast, so heads can share their keys and values. `dropout` is the share of the
/// weights that is dropped, by the default generator: give 0 when not training.
///
/// Neither this nor its gradient keeps the `n × m` weights in memory.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// use tenuis_nn::{Attend, attention};
///
/// let (x, values) = (Tensor::zeros([3, 2], DType::F64)?, Tensor::new([[2.0], [4.0], [12.0]])?);
/// let means = attention(&x, &x, &values, Attend::causal(), 0.0)?;
/// assert_eq!(means, Tensor::new([[2.0], [3.0], [6.0]])?);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Shape`](tenuis_core::ErrorKind::Shape) if the shapes do not fit,
/// [`DType`](tenuis_core::ErrorKind::DType) for complex operands or a mask that is not `bool`,
/// [`Value`](tenuis_core::ErrorKind::Value) unless `dropout` is from 0 to 1, and
/// [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for a mask on packed sequences.
pub fn attention<V: Ops>(
    queries: &V,
    keys: &V,
    values: &V,
    attend: Attend<'_, V>,
    dropout: f64,
) -> Result<V> {
    named("attention", || {
        let (batch, [n, m, depth]) = sizes([queries, keys, values])?;
        let shape = |last: &[usize]| Shape::from([&batch, last].concat());
        let dtype = queries.dtype().promote(keys.dtype()).promote(values.dtype()).inexact();
        let mut operands = Vec::new();
        for x in [queries, keys, values] {
            let wide = x.densified()?.cast(dtype.widened())?;
            operands.push(wide.broadcast_to(shape(&x.shape()[x.ndim() - 2..]))?);
        }
        let mask = attend.joined_mask(&shape(&[n, m]))?;
        let (masked, mut longest) = (mask.is_some(), [0; 2]);
        operands.extend(mask);
        if let Some(sides) = attend.sequences {
            let [of_queries, of_keys] = sides.map(Ragged::packing);
            let ([own_n, own_m], counts) =
                ([of_queries.len, of_keys.len], sides.map(Ragged::count));
            ensure!(
                [own_n, own_m] == [n, m],
                Shape,
                "there are {n} queries and {m} keys, but the sequences have {own_n} and {own_m}"
            );
            ensure!(counts[0] == counts[1], Shape, "the numbers of sequences {counts:?} differ");
            longest = sides.map(Ragged::longest);
            operands.extend(sides.map(|side| side.offsets().clone()));
        }
        if dropout > 0.0 {
            let seeds = Distribution::<V>::randint(0, 1_i64 << 31).dtype(DType::I32);
            let seeds = seeds.on(queries.device());
            operands.extend([seeds.sample(shape(&[n]))?, seeds.sample(shape(&[m]))?]);
        }
        let scale = attend.scale.unwrap_or((depth.max(1) as f64).sqrt().recip());
        let (causal, packed) = (attend.causal, attend.sequences.is_some());
        let op = Attention { scale, causal, masked, packed, longest, dropout };
        apply_composite(op, &Vec::from_iter(&operands))?.cast(dtype)
    })
}

/// The leading axes, and the numbers of queries, of keys and of their features.
fn sizes<V: Ops>(operands: [&V; 3]) -> Result<(Vec<usize>, [usize; 3])> {
    let shapes = operands.map(V::shape);
    if let [[a @ .., n, depth], [b @ .., m, key_depth], [c @ .., values, _]] = shapes
        && (depth, m) == (key_depth, values)
        && let Ok(batch) = broadcast_shapes(&[a, b, c])
    {
        return Ok((batch.to_vec(), [*n, *m, *depth]));
    }
    let [queries, keys, values] = shapes.map(Tuple);
    bail!(
        Shape,
        "queries {queries}, keys {keys} and values {values} are not […, n, d], […, m, d] and […, m, e]"
    )
}
