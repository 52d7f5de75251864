//! An LSTM over words, written once for tensors and symbols.

use tenuis::prelude::*;
use tenuis::random::{Distribution, Generator, rand_zipfian, uniform};

pub(crate) struct Model<V> {
    embedding: V,
    pub(crate) from_input: V,
    pub(crate) from_hidden: V,
    pub(crate) gate_bias: V,
    table: V,
    bias: V,
}
parameters!(Model<Tensor> { embedding, from_input, from_hidden, gate_bias, table, bias });

/// The hidden state and the cell.
pub(crate) type State<V> = [V; 2];

impl Model<Tensor> {
    pub(crate) fn new(
        words: usize,
        width: usize,
        device: &Device,
        generator: &mut Generator,
    ) -> Result<Self> {
        let mut param = |limit: f64, shape: &[usize]| {
            generator.sample(&uniform(-limit, limit).on(device), shape).map(Tensor::param)
        };
        let limit = (width as f64).sqrt().recip();
        Ok(Self {
            embedding: param(0.1, &[words, width])?,
            from_input: param(limit, &[width, 4 * width])?,
            from_hidden: param(limit, &[width, 4 * width])?,
            gate_bias: param(limit, &[4 * width])?,
            table: param(0.1, &[words, width])?,
            bias: Tensor::param(Tensor::zeros(words, (DType::F32, device))?),
        })
    }

    /// The model as variables of a graph, and those in the order of its parameters.
    pub(crate) fn to_symbols(&self) -> (Model<Symbol>, Vec<Symbol>) {
        let mut list = Vec::new();
        let mut variable = |name, like: &Tensor| {
            list.push(Symbol::variable_like(name, like));
            list[list.len() - 1].clone()
        };
        let model = Model {
            embedding: variable("embedding", &self.embedding),
            from_input: variable("from_input", &self.from_input),
            from_hidden: variable("from_hidden", &self.from_hidden),
            gate_bias: variable("gate_bias", &self.gate_bias),
            table: variable("table", &self.table),
            bias: variable("bias", &self.bias),
        };
        (model, list)
    }
}

impl<V: Ops> Model<V> {
    pub(crate) fn first_state(&self, streams: usize) -> Result<State<V>> {
        let zeros = V::zeros([streams, self.table.shape()[1]], (DType::F32, self.table.device()))?;
        Ok([zeros.clone(), zeros])
    }

    fn step(&self, words: &V, [hidden, cell]: State<V>) -> Result<State<V>> {
        let input = nn::embedding(&self.embedding, words, None)?;
        let gates =
            input.matmul(&self.from_input)? + hidden.matmul(&self.from_hidden)? + &self.gate_bias;
        let gates = gates.chunk(4, 1)?;
        let cell = gates[1].sigmoid()? * cell + gates[0].sigmoid()? * gates[2].tanh()?;
        Ok([gates[3].sigmoid()? * cell.tanh()?, cell])
    }

    /// The hidden state after each word, and the last state.
    fn read(&self, words: &V, state: &State<V>) -> Result<(V, State<V>)> {
        foreach(words, state, |word, state| {
            let state = self.step(&word, state)?;
            Ok((state[0].clone(), state))
        })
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
                let state = self.step(&word, state)?;
                let logits = is_unknown.if_else(f32::MIN, self.logits(&state[0])?)?;
                let word =
                    Distribution::multinomial(logits.softmax(-1)?).dtype(DType::I64).sample([])?;
                Ok((word.clone(), (word.not_equal(stop)?.all(..)?, word, state)))
            },
        )?;
        Ok((words, len))
    }
}
