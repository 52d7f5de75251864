//! How a model prints.

use std::collections::HashSet;
use std::fmt;

use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;

use crate::engine::id_of;

/// A model's tensors as a table, from [`Parameters::summary`](crate::Parameters::summary).
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// # use tenuis_optim::Parameters;
/// let model = (Tensor::param(Tensor::ones([64, 32], DType::F32)?), Tensor::new([1, 2])?);
/// let table = "\
/// 0  [64, 32]  f32  8,192 bytes
/// 1  [2]       i32      8 bytes  not trained
/// 2,048 trained values; 8,200 bytes in all";
/// assert_eq!(model.summary().to_string(), table);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
#[derive(Debug)]
pub struct Summary<'a> {
    tensors: Vec<(String, &'a Tensor)>,
}

impl<'a> Summary<'a> {
    pub(crate) fn new(tensors: Vec<(String, &'a Tensor)>) -> Self {
        Self { tensors }
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut seen, mut trained, mut bytes) = (HashSet::new(), 0, 0);
        let mut rows = Vec::new();
        for (name, tensor) in &self.tensors {
            let is_first = id_of(tensor).is_none_or(|id| seen.insert(id));
            if is_first {
                bytes += tensor.nbytes() as u128;
            }
            let remark = match (tensor.is_param(), is_first) {
                (false, _) => "  not trained",
                (true, false) => "  shared",
                (true, true) => {
                    trained += value_count(tensor) as u128;
                    ""
                }
            };
            let (shape, size) = (Tuple(tensor.shape()), grouped(tensor.nbytes() as u128));
            rows.push(([name.clone(), shape.to_string(), kind(tensor), size], remark));
        }
        let width = |at: usize| rows.iter().map(|row| row.0[at].chars().count()).max().unwrap_or(0);
        let [a, b, c, d] = std::array::from_fn(width);
        for ([name, shape, kind, size], remark) in &rows {
            writeln!(f, "{name:a$}  {shape:b$}  {kind:c$}  {size:>d$} bytes{remark}")?;
        }
        write!(f, "{} trained values; {} bytes in all", grouped(trained), grouped(bytes))
    }
}

fn value_count(tensor: &Tensor) -> usize {
    tensor.as_array().values().and_then(|values| values.size()).unwrap_or(0)
}

/// The dtype, with the format unless it is dense and the device unless it is the CPU.
fn kind(tensor: &Tensor) -> String {
    let mut kind = tensor.dtype().to_string();
    if tensor.is_sparse() {
        kind = format!("{kind} {}", tensor.format());
    }
    if !tensor.device().is_cpu() {
        kind = format!("{kind} on {}", tensor.device());
    }
    kind
}

/// With commas between the thousands.
fn grouped(number: u128) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
