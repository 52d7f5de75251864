//! Tables with a trained row for each id.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;
use tenuis_dense::Indices;

use crate::Bags;
use crate::layer::layer;

/// A row for each id. The table's gradient stores the rows that were used, and no others.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let table = tenuis_nn::Embedding::new(1000, 8)?.padding(0);
/// let rows = table.forward(&Tensor::new([[7, 42, 0]])?)?;
/// assert_eq!((rows.shape(), rows.get::<f32>([0, 2, 0])?), (&[1, 3, 8][..], 0.0));
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Embedding<V = Tensor> {
    /// `[ids, width]`.
    pub weight: V,
    padding: Option<i64>,
}
layer!(Embedding { weight } skip { padding });

impl Embedding {
    /// With standard normal rows for the ids below `count`.
    pub fn new(count: usize, width: usize) -> Result<Self> {
        named("Embedding", || normal_table(count, width).map(Self::from_weight))
    }
}

impl<V: Ops> Embedding<V> {
    /// With a table of your own, which is trained if it is a [parameter](Tensor::param).
    pub fn from_weight(weight: V) -> Self {
        Self { weight, padding: None }
    }

    /// With an id that gives zeros and reaches no row. It need not be in the table.
    #[must_use]
    pub fn padding(self, id: i64) -> Self {
        Self { padding: Some(id), ..self }
    }

    /// From ids of any shape to `[…, width]`.
    ///
    /// # Errors
    /// Those of [`embedding`](crate::embedding()).
    pub fn forward(&self, ids: impl Indices<V>) -> Result<V> {
        named("Embedding", || nn::embedding(&self.weight, ids, self.padding))
    }
}

/// The mean, sum or extreme of the rows in each bag of ids, which are folded as they are read.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_nn::{Bags, EmbeddingBag};
/// let table = EmbeddingBag::new(1000, 8, Aggregation::Mean)?;
/// let (ids, offsets) = (Tensor::new([7, 42, 7, 900])?, Tensor::new([0, 3, 4])?);
/// assert_eq!(table.forward(Bags::ragged(&ids, &offsets))?.shape(), [2, 8]);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct EmbeddingBag<V = Tensor> {
    /// `[ids, width]`.
    pub weight: V,
    how: Aggregation,
}
layer!(EmbeddingBag { weight } skip { how });

impl EmbeddingBag {
    /// With standard normal rows for the ids below `count`.
    pub fn new(count: usize, width: usize, how: Aggregation) -> Result<Self> {
        named("EmbeddingBag", || Ok(Self::from_weight(normal_table(count, width)?, how)))
    }
}

impl<V: Ops> EmbeddingBag<V> {
    /// With a table of your own, which is trained if it is a [parameter](Tensor::param).
    pub fn from_weight(weight: V, how: Aggregation) -> Self {
        Self { weight, how }
    }

    /// A row for each bag. The bags say which id is padding, and what the ids' weights are.
    ///
    /// # Errors
    /// Those of [`embedding_bag`](crate::embedding_bag).
    pub fn forward(&self, bags: Bags<'_, V>) -> Result<V> {
        named("EmbeddingBag", || nn::embedding_bag(&self.weight, bags, self.how))
    }
}

fn normal_table(count: usize, width: usize) -> Result<Tensor> {
    random::randn([count, width]).map(Tensor::param)
}
