//! A softmax over a query's own item and some others.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, named};
use tenuis_core::{bail, ensure};
use tenuis_dense::backend::composite::ContrastiveLoss;
use tenuis_dense::backend::{apply_composite, iota};

/// The items that [`contrastive_loss`] sets against each query's own.
#[derive(Clone, Debug)]
#[must_use]
pub struct Negatives<'a, V = Tensor> {
    rows: Option<&'a V>,
    ids: Option<[&'a V; 2]>,
    biases: Option<[&'a V; 2]>,
}

impl<'a, V: Ops> Negatives<'a, V> {
    /// The rows of a matrix `[negatives, width]`, which all queries share.
    pub fn given(rows: &'a V) -> Self {
        Self { rows: Some(rows), ids: None, biases: None }
    }

    /// The positives of the batch's other queries.
    pub fn in_batch() -> Self {
        Self { rows: None, ids: None, biases: None }
    }

    /// Tells which item each positive and each negative is, so that a query leaves out the negatives
    /// that happen to be its own item. In a batch, give the positives' ids twice.
    pub fn ids(self, of_positives: &'a V, of_negatives: &'a V) -> Self {
        Self { ids: Some([of_positives, of_negatives]), ..self }
    }

    /// Adds a number to the logits of each positive and each negative. Minus the logarithm of how
    /// often an item is drawn makes up for drawing popular ones more often.
    pub fn biases(self, of_positives: &'a V, of_negatives: &'a V) -> Self {
        Self { biases: Some([of_positives, of_negatives]), ..self }
    }
}

/// The mean cross-entropy of each query's own item among that and the negatives, with dot products
/// for logits. It is also known as a sampled softmax, and as InfoNCE.
///
/// Queries and positives are `[queries, width]`. For a temperature, divide the queries by it. The
/// logits never stand in memory all at once, so a batch may be of any size.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// use tenuis_nn::{Negatives, contrastive_loss};
///
/// let (x, ids) = (Tensor::zeros([3, 8], DType::F32)?, Tensor::new([7, 7, 7])?);
/// let loss = contrastive_loss(&x, &x, Negatives::in_batch())?;
/// assert_eq!(loss.item::<f32>()?, 3.0_f32.ln());
/// let loss = contrastive_loss(&x, &x, Negatives::in_batch().ids(&ids, &ids))?;
/// assert_eq!(loss.item::<f32>()?, 0.0);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Shape`](tenuis_core::ErrorKind::Shape) if the shapes do not fit, and
/// [`DType`](tenuis_core::ErrorKind::DType) for complex operands or ids that are not integers.
pub fn contrastive_loss<V: Ops>(
    queries: &V,
    positives: &V,
    negatives: Negatives<'_, V>,
) -> Result<V> {
    reduced(queries, positives, negatives, |losses| losses.mean(..))
}

/// The [`contrastive_loss`] of each query, to be summed or weighed. It fails as that does.
pub fn contrastive_losses<V: Ops>(
    queries: &V,
    positives: &V,
    negatives: Negatives<'_, V>,
) -> Result<V> {
    reduced(queries, positives, negatives, Ok)
}

fn reduced<V: Ops>(
    queries: &V,
    positives: &V,
    negatives: Negatives<'_, V>,
    reduce: fn(V) -> Result<V>,
) -> Result<V> {
    named("contrastive_loss", || {
        let others = negatives.rows.unwrap_or(positives);
        let [n, m] = counts([queries, positives, others])?;
        let dtype = queries.dtype().promote(positives.dtype()).promote(others.dtype()).inexact();
        let wide = |x: &V| x.densified()?.cast(dtype.widened());
        let (queries, device) = (wide(queries)?, queries.device());
        let own = queries.try_mul(wide(positives)?)?.sum(1)?;
        let (own, biases) = match negatives.biases {
            Some(biases) => {
                ensure_lens("biases", biases, [n, m])?;
                ensure!(!biases.iter().any(|x| x.dtype().is_complex()), DType, "a bias is complex");
                (own.try_add(wide(biases[0])?)?, wide(biases[1])?)
            }
            None => (own, V::zeros(m, (queries.dtype(), device))?),
        };
        let [own_ids, ids] = match negatives.ids {
            Some(ids) => {
                ensure_lens("ids", ids, [n, m])?;
                let dtypes = ids.map(V::dtype);
                ensure!(dtypes.iter().all(|it| it.is_integer()), DType, "the ids are not integers");
                ids.map(|ids| ids.densified()?.cast(DType::I64))
            }
            None if negatives.rows.is_none() => [iota(n, device), iota(m, device)],
            None => [V::zeros(n, (DType::I64, device)), V::ones(m, (DType::I64, device))],
        };
        let operands = [&queries, &wide(others)?, &own, &biases, &own_ids?, &ids?];
        reduce(apply_composite(ContrastiveLoss, &operands)?)?.cast(dtype)
    })
}

/// The numbers of queries and of negatives.
fn counts<V: Ops>(operands: [&V; 3]) -> Result<[usize; 2]> {
    match operands.map(V::shape) {
        [queries @ &[n, width], positives, &[m, own]] if queries == positives && own == width => {
            Ok([n, m])
        }
        shapes => {
            let [queries, positives, negatives] = shapes.map(Tuple);
            bail!(
                Shape,
                "queries {queries}, positives {positives} and negatives {negatives} are not \
                 [n, width], [n, width] and [m, width]"
            )
        }
    }
}

fn ensure_lens<V: Ops>(role: &str, pair: [&V; 2], [n, m]: [usize; 2]) -> Result<()> {
    let [a, b] = pair.map(|x| Tuple(x.shape()));
    ensure!(
        a.0 == [n] && b.0 == [m],
        Shape,
        "the {role} {a} and {b} are not one for each of {n} positives and {m} negatives"
    );
    Ok(())
}
