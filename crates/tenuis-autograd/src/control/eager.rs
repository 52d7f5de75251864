//! Loops on tensors, which run step by step and are recorded like any other code.

use tenuis_core::backend::{Span, element_count};
use tenuis_core::kernel::Storage;
use tenuis_dense::backend::{Backend, Primitive};
use tenuis_sparse::backend::Signature;
use tenuis_sparse::prelude::*;

use super::{LoopResults, LoopSpec, ensure_alike, ensure_same_states, trial};
use crate::derivative::zeros;
use crate::{CustomOp, Ops, Tensor, tape};

/// A tensor takes as much memory as about so many elements. Smaller outputs are stacked as they
/// come, in blocks of `BLOCK` rows.
const SMALL: usize = 256;
const BLOCK: usize = 1024;

pub(crate) fn run_loop(spec: LoopSpec<'_, Tensor>) -> Result<LoopResults<Tensor>> {
    let limit = if trial::is_on() { 0 } else { spec.steps };
    let mut rows = spec.scanned.iter().map(|x| rows_of(x, limit)).collect::<Result<Vec<_>>>()?;
    let (mut state, mut first, mut piles) = (spec.state.clone(), None, Vec::new());
    let mut device = state.first().map(|first| first.device().clone()).unwrap_or_default();
    let mut steps = 0;
    while steps < limit {
        if let Some(test) = spec.test {
            let goes_on = test(state.clone())?;
            device = goes_on.device().clone();
            if !goes_on.item::<bool>()? {
                break;
            }
        }
        let output;
        let rows = rows.iter_mut().flat_map(Iterator::next).collect::<Result<_>>()?;
        (output, state) = (spec.body)(rows, state)?;
        ensure_same_states(&spec.state, &state)?;
        let first: &Vec<_> = first.get_or_insert_with(|| output.clone());
        ensure_alike("output", [("in the first step", first), ("in a later one", &output)])?;
        piles.resize_with(output.len(), Pile::default);
        piles.iter_mut().zip(output).try_for_each(|(pile, row)| pile.push(row))?;
        steps += 1;
    }
    let outputs: Result<_> = if steps > 0 || spec.has_no_outputs {
        piles.into_iter().map(|pile| pile.stacked(spec.steps)).collect()
    } else {
        let blank =
            |y: &Tensor| lengthened(&y.as_array().unsqueeze(0)?.narrow(0, 0, 0)?, spec.steps);
        trial::outputs(&spec)?.iter().map(|y| blank(y).map(Tensor::from)).collect()
    };
    Ok(LoopResults {
        outputs: outputs?,
        state,
        steps: Tensor::full([], steps, (DType::I64, &device))?,
    })
}

/// Rows that need no record are made one at a time.
fn rows_of(x: &Tensor, len: usize) -> Result<Box<dyn Iterator<Item = Result<Tensor>> + '_>> {
    Ok(match len > 0 && tape::records(&[x]) {
        true => Box::new(Tensor::custom(Unstack, &[x])?.into_iter().map(Ok)),
        false => {
            let x = by_rows(x.as_array())?;
            Box::new((0..len).map(move |row| x.select(row, 0).map(Tensor::from)))
        }
    })
}

/// An array with the same rows, each of which costs its own entries. One of CSC would cost all.
fn by_rows(x: &Array) -> Result<Array> {
    if x.format() == Format::Csc && x.ndim() == 2 { x.to_csr() } else { Ok(x.clone()) }
}

/// What the steps have given for one output.
#[derive(Default)]
struct Pile {
    blocks: Vec<Tensor>,
    rows: Vec<Tensor>,
}

impl Pile {
    fn push(&mut self, row: Tensor) -> Result<()> {
        if self.rows.len() == BLOCK && !row.is_sparse() && row.size()? <= SMALL {
            self.blocks.push(Tensor::stack(&self.rows, 0)?);
            self.rows.clear();
        }
        self.rows.try_reserve(1)?;
        self.rows.push(row);
        Ok(())
    }

    /// All rows, and zeros up to `len`.
    fn stacked(mut self, len: usize) -> Result<Tensor> {
        let mut stack = Tensor::stack(&self.rows, 0)?;
        if !self.blocks.is_empty() {
            self.blocks.push(stack);
            stack = Tensor::concat(&self.blocks, 0)?;
        }
        match stack.shape()[0] == len {
            true => Ok(stack),
            false => Ok(Tensor::custom(Lengthen(len), &[&stack])?.remove(0)),
        }
    }
}

/// `x` followed by rows of zeros, whose memory is not touched.
pub fn lengthened(x: &Array, rows: usize) -> Result<Array> {
    let Signature { ty, structure } = Signature::of(x);
    let head = ty.shape.iter().map(|&len| Span::run(0, len)).collect();
    let whole = Signature { ty: ty.with_shape(ty.shape.clone().with(0, rows)), structure };
    let mut whole: Array = if structure.is_sparse() || !ty.device.is_cpu() {
        zeros::<Tensor>(&whole)?.into()
    } else {
        let storage = Storage::idle_zeros(ty.dtype, element_count(&whole.ty.shape)?)?;
        Dense::from_storage(storage, whole.ty.shape).into()
    };
    whole.apply_assign(Primitive::SetSlice(head), &[x])?;
    Ok(whole)
}

/// The rows of an array. One record for all of them joins their gradients in one pass.
struct Unstack;

impl CustomOp for Unstack {
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        let (x, mut rows, len) = (by_rows(inputs[0])?, Vec::new(), inputs[0].shape()[0]);
        rows.try_reserve_exact(len)?;
        (0..len).try_for_each(|at| x.select(at, 0).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    fn backward<V: Ops>(&self, _: &[V], _: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
        Ok(vec![Some(V::stack(grads, 0)?)])
    }
}

/// [`lengthened`] to so many rows.
struct Lengthen(usize);

impl CustomOp for Lengthen {
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        Ok(vec![lengthened(inputs[0], self.0)?])
    }

    fn backward<V: Ops>(&self, inputs: &[V], _: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
        Ok(vec![Some(grads[0].narrow(0, inputs[0].shape()[0], 0)?)])
    }
}
