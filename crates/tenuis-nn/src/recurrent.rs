//! Recurrent layers, as loops over time.
//!
//! The input's share of the gates is one product for all steps. A step is then a product with the
//! hidden state, and one fused operation.

use tenuis_autograd::prelude::*;
use tenuis_core::backend::{Tuple, element_count, named};
use tenuis_core::ensure;
use tenuis_dense::backend::composite::{GruCell, LstmCell};
use tenuis_dense::backend::{apply_composite, widened};

use crate::layer::{ensure_width, layer, shape_of, uniform_param};

/// Defines a recurrent layer with so many gates, given its `input_bias`, `each_part` and `cell`.
macro_rules! recurrent {
    ($(#[$doc:meta])* $name:ident, $gates:literal, $state:ty) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct $name<V = Tensor> {
            #[doc = concat!("`[inputs, ", $gates, " × width]`, the transpose of PyTorch's.")]
            pub weight_ih: V,
            #[doc = concat!("`[width, ", $gates, " × width]`, likewise.")]
            pub weight_hh: V,
            /// What is added to the product with the input.
            pub bias_ih: V,
            /// What is added to the product with the hidden state.
            pub bias_hh: V,
        }
        layer!($name { weight_ih, weight_hh, bias_ih, bias_hh });

        impl $name {
            /// With all weights and biases uniform within `±1 / sqrt(width)`.
            pub fn new(inputs: usize, width: usize) -> Result<Self> {
                named(stringify!($name), || {
                    let gates = element_count(&[$gates, width])?;
                    Ok(Self {
                        weight_ih: uniform_param(width, [inputs, gates])?,
                        weight_hh: uniform_param(width, [width, gates])?,
                        bias_ih: uniform_param(width, gates)?,
                        bias_hh: uniform_param(width, gates)?,
                    })
                })
            }
        }

        impl<V: Ops> $name<V> {
            /// From `[time, batch…, inputs]` to the hidden state after each step, and the last
            /// state. The first one is zeros unless it is given.
            ///
            /// # Errors
            /// [`Shape`](tenuis_core::ErrorKind::Shape) if the input or the state has another shape.
            pub fn forward(&self, xs: &V, state: Option<&$state>) -> Result<(V, $state)> {
                named(stringify!($name), || {
                    let shape = Tuple(xs.shape());
                    ensure!(xs.ndim() > 1, Shape, "the input {shape} has no axis 0 of time");
                    let (shares, first) = self.begin(xs, 1, state)?;
                    foreach(&shares, first, |share, state| self.cell(&share, &state))
                })
            }

            /// The state after one `[batch…, inputs]`, as when a sequence is being generated.
            ///
            /// # Errors
            /// As [`forward`](Self::forward).
            pub fn step(&self, x: &V, state: Option<&$state>) -> Result<$state> {
                named(stringify!($name), || {
                    let (share, state) = self.begin(x, 0, state)?;
                    Ok(self.cell(&share, &state)?.1)
                })
            }

            /// The input's share of the gates, and the first state. The batch starts at this axis.
            fn begin(&self, x: &V, batch: usize, state: Option<&$state>) -> Result<(V, $state)> {
                let [inputs, gates] = shape_of("weight_ih", &self.weight_ih)?;
                for (field, bias) in [("bias_ih", &self.bias_ih), ("bias_hh", &self.bias_hh)] {
                    let [len] = shape_of(field, bias)?;
                    ensure!(len == gates, Shape, "its {field} has {len} values, not {gates}");
                }
                let [width, _] = shape_of("weight_hh", &self.weight_hh)?;
                ensure_width(x, inputs)?;
                let shares = nn::linear(x, &self.weight_ih, Some(&self.input_bias()?))?;
                let shape = [&x.shape()[batch..x.ndim() - 1], &[width]].concat();
                let state = Self::each_part(state, |given| first_state(given, &shape, &shares))?;
                Ok((shares, state))
            }
        }
    };
}

recurrent! {
    /// Long short-term memory (Hochreiter and Schmidhuber, 1997), with PyTorch's gates: input, forget,
    /// cell and output. Its state is the hidden state and the cell, each `[batch…, width]`.
    ///
    /// ```
    /// # use tenuis_autograd::prelude::*;
    /// let lstm = tenuis_nn::Lstm::new(8, 16)?;
    /// let (outputs, state) = lstm.forward(&random::randn([50, 4, 8])?, None)?;
    /// assert_eq!(outputs.select(-1, 0)?, state.0);
    /// let (hidden, _cell) = lstm.step(&random::randn([4, 8])?, Some(&state))?;
    /// assert_eq!(hidden.shape(), [4, 16]);
    /// # Ok::<(), tenuis_autograd::Error>(())
    /// ```
    Lstm, 4, (V, V)
}

impl<V: Ops> Lstm<V> {
    /// Both biases count alike, so they are added before the loop.
    fn input_bias(&self) -> Result<V> {
        self.bias_ih.try_add(&self.bias_hh)
    }

    fn each_part(state: Option<&(V, V)>, part: impl Fn(Option<&V>) -> Result<V>) -> Result<(V, V)> {
        Ok((part(state.map(|state| &state.0))?, part(state.map(|state| &state.1))?))
    }

    /// The output and the next state.
    fn cell(&self, share: &V, (hidden, cell): &(V, V)) -> Result<(V, (V, V))> {
        let [a, b, cell] = [share, &hidden.matmul(&self.weight_hh)?, cell].map(widened);
        let next = V::apply_composite(LstmCell.into(), &[&a?, &b?, &cell?])?;
        let (hidden, cell) = (next[0].cast(share.dtype())?, next[1].cast(share.dtype())?);
        Ok((hidden.clone(), (hidden, cell)))
    }
}

recurrent! {
    /// A gated recurrent unit (Cho et al., 2014), with PyTorch's gates: reset, update and candidate.
    /// Its state is `[batch…, width]`.
    ///
    /// ```
    /// # use tenuis_autograd::prelude::*;
    /// let (outputs, last) = tenuis_nn::Gru::new(8, 16)?.forward(&random::randn([50, 4, 8])?, None)?;
    /// assert_eq!((outputs.shape(), last.shape()), (&[50, 4, 16][..], &[4, 16][..]));
    /// # Ok::<(), tenuis_autograd::Error>(())
    /// ```
    Gru, 3, V
}

impl<V: Ops> Gru<V> {
    fn input_bias(&self) -> Result<V> {
        Ok(self.bias_ih.clone())
    }

    fn each_part(state: Option<&V>, part: impl Fn(Option<&V>) -> Result<V>) -> Result<V> {
        part(state)
    }

    /// The output and the next state.
    fn cell(&self, share: &V, hidden: &V) -> Result<(V, V)> {
        let from_hidden = nn::linear(hidden, &self.weight_hh, Some(&self.bias_hh))?;
        let [a, b, hidden] = [share, &from_hidden, hidden].map(widened);
        let next = apply_composite(GruCell, &[&a?, &b?, &hidden?])?.cast(share.dtype())?;
        Ok((next.clone(), next))
    }
}

/// One part of the first state, in the dtype of the gates.
fn first_state<V: Ops>(given: Option<&V>, shape: &[usize], gates: &V) -> Result<V> {
    let Some(given) = given else { return V::zeros(shape, (gates.dtype(), gates.device())) };
    let (own, due) = (Tuple(given.shape()), Tuple(shape));
    ensure!(own.0 == due.0, Shape, "the state has shape {own}, but this input needs {due}");
    given.densified()?.cast(gates.dtype())
}
