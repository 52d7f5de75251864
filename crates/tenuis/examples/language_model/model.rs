//! An LSTM over words, written once for tensors and symbols.

use tenuis::nn::{Embedding, Lstm};
use tenuis::prelude::*;
use tenuis::random::{Distribution, rand_zipfian, uniform};

pub(crate) struct Model<V = Tensor> {
    embedding: Embedding<V>,
    pub(crate) lstm: Lstm<V>,
    /// The output layer has a row for each word, so that a sample of them can be looked up.
    table: V,
    bias: V,
}
tree!(Model { embedding, lstm, table, bias });

/// The hidden state and the cell.
pub(crate) type State<V = Tensor> = (V, V);

impl Model {
    pub(crate) fn new(words: usize, width: usize) -> Result<Self> {
        let table = || uniform(-0.1, 0.1).sample([words, width]).map(Tensor::param);
        Ok(Self {
            embedding: Embedding::from_weight(table()?),
            lstm: Lstm::new(width, width)?,
            table: table()?,
            bias: Tensor::param(Tensor::zeros(words, DType::F32)?),
        })
    }
}

impl<V: Ops> Model<V> {
    pub(crate) fn first_state(&self, streams: usize) -> Result<State<V>> {
        let zeros = V::zeros([streams, self.table.shape()[1]], (DType::F32, self.table.device()))?;
        Ok((zeros.clone(), zeros))
    }

    /// The hidden state after each word, and the last state.
    fn read(&self, words: &V, state: &State<V>) -> Result<(V, State<V>)> {
        self.lstm.forward(&self.embedding.forward(words)?, Some(state))
    }

    fn logits(&self, hidden: &V) -> Result<V> {
        nn::linear(hidden, &self.table.t()?, Some(&self.bias))
    }

    /// The mean loss against so many sampled words, and the last state.
    pub(crate) fn sampled_loss(
        &self,
        [words, next]: &[V; 2],
        state: &State<V>,
        samples: usize,
    ) -> Result<(V, State<V>)> {
        let (hidden, state) = self.read(words, state)?;
        let candidates = rand_zipfian(next, samples, self.table.shape()[0])?;
        Ok((
            nn::sampled_softmax_loss(&hidden, &self.table, Some(&self.bias), next, &candidates)?,
            state,
        ))
    }

    /// The mean loss against all words, and the last state.
    pub(crate) fn full_loss(
        &self,
        [words, next]: &[V; 2],
        state: &State<V>,
    ) -> Result<(V, State<V>)> {
        let (hidden, state) = self.read(words, state)?;
        Ok((nn::cross_entropy(&self.logits(&hidden)?, next)?, state))
    }

    /// Draws words, never `unknown`, from after one `stop` up to the next. Gives `longest` of them,
    /// and how many count.
    pub(crate) fn sentence(&self, stop: i64, unknown: i64, longest: usize) -> Result<(V, V)> {
        let device = self.table.device();
        let (first, is_first) =
            (V::full(1, stop, (DType::I64, device))?, V::new(true)?.to(device)?);
        let is_unknown =
            V::arange(0, self.table.shape()[0], 1, (DType::I64, device))?.equal(unknown)?;
        let (words, _, len) = while_loop(
            (is_first, first, self.first_state(1)?),
            longest,
            |(goes_on, ..)| Ok(goes_on.clone()),
            |(_, word, state)| {
                let state = self.lstm.step(&self.embedding.forward(&word)?, Some(&state))?;
                let logits = is_unknown.if_else(f32::MIN, self.logits(&state.0)?)?;
                let word =
                    Distribution::multinomial(logits.softmax(-1)?).dtype(DType::I64).sample([])?;
                Ok((word.clone(), (word.not_equal(stop)?.all(..)?, word, state)))
            },
        )?;
        Ok((words, len))
    }
}
