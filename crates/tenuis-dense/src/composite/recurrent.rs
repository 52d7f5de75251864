//! The steps of an LSTM and of a GRU, after their products.
//!
//! The operands are what the input adds to the gates, what the hidden state adds to them, and a
//! state. The gates lie side by side along the last axis, in PyTorch's order.

use smallvec::smallvec;
use tenuis_core::{BinaryOp, Result, ensure};

use super::{Few, Rules, Saved, ensure_type, ensure_wide, exactly, last_axis, one, only};
use crate::cpu::fused;
use crate::prelude::*;
use crate::primitive::Type;

/// Checks a step's operands, and any gradients of its results after them.
fn ensure_step(
    gates: usize,
    [from_input, from_hidden, state]: [&Type; 3],
    grads: &[&Type],
) -> Result<()> {
    ensure_wide(state)?;
    let (width, axis) = (last_axis(state)?, state.shape.len() - 1);
    ensure!(width <= isize::MAX as usize / gates, Shape, "a state of {width} is too wide");
    let due = state.with_shape(state.shape.clone().with(axis, gates * width));
    ensure_type("input's share of the gates", from_input, &due)?;
    ensure_type("state's share of the gates", from_hidden, &due)?;
    grads.iter().try_for_each(|g| ensure_type("gradient", g, state))
}

/// The `N` gates of an operand.
fn split<V: ArrayOps, const N: usize>(gates: &V) -> Result<[V; N]> {
    let parts = gates.densified()?.split([gates.shape()[gates.ndim() - 1] / N; N], -1)?;
    exactly(&parts).cloned()
}

fn one_less<V: ArrayOps>(x: &V) -> Result<V> {
    x.binary_reversed(BinaryOp::Sub, 1)
}

/// `g` times the slope of the sigmoid that gave `y`.
fn through_sigmoid<V: ArrayOps>(g: V, y: &V) -> Result<V> {
    g.try_mul(y.try_mul(one_less(y)?)?)
}

/// `g` times the slope of the `tanh` that gave `y`.
fn through_tanh<V: ArrayOps>(g: V, y: &V) -> Result<V> {
    g.try_mul(one_less(&y.square()?)?)
}

/// From the two shares of the gates and the cell to the next hidden state and cell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LstmCell;

/// The input, forget, cell and output gates, and the next cell.
fn lstm_gates<V: ArrayOps>([from_input, from_hidden, cell]: [&V; 3]) -> Result<[V; 5]> {
    let [i, f, g, o] = split(&from_input.try_add(from_hidden)?)?;
    let [i, f, g, o] = [i.sigmoid()?, f.sigmoid()?, g.tanh()?, o.sigmoid()?];
    let next = f.try_mul(cell.densified()?)?.try_add(i.try_mul(&g)?)?;
    Ok([i, f, g, o, next])
}

impl Rules for LstmCell {
    fn key(&self) -> &'static str {
        "lstm_cell"
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        ensure_step(4, exactly(operands)?.each_ref(), &[])?;
        Ok(smallvec![operands[2].clone(); 2])
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let [.., o, cell] = lstm_gates(*exactly(operands)?)?;
        Ok(smallvec![o.try_mul(cell.tanh()?)?, cell])
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Operands)
    }

    fn derivative<V: ArrayOps>(
        &self,
        saved: &[&V],
        grads: &[Option<V>],
        _: &[bool],
    ) -> Result<Few<Option<V>>> {
        let &[a, b, cell] = exactly(saved)?;
        let or_zeros = |at: usize| grads[at].clone().map_or_else(|| cell.zeros_like(), Ok);
        let operands = [a, b, cell, &or_zeros(0)?, &or_zeros(1)?];
        let results = V::apply_composite(LstmCellGradient.into(), &operands)?;
        Ok([0, 0, 1].into_iter().map(|at| Some(results[at].clone())).collect())
    }

    fn is_inlined(&self) -> bool {
        true
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        fused::recurrent::lstm(operands, results).map(Some)
    }
}

/// From [`LstmCell`]'s operands and the gradients of its results to those of the gates and the cell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LstmCellGradient;

impl Rules for LstmCellGradient {
    fn key(&self) -> &'static str {
        "lstm_cell_gradient"
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [a, b, cell, of_hidden, of_next] = exactly(operands)?;
        ensure_step(4, [a, b, cell], &[of_hidden, of_next])?;
        Ok(smallvec![a.clone(), cell.clone()])
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[a, b, cell, of_hidden, of_next] = exactly(operands)?;
        let [i, f, g, o, next] = lstm_gates([a, b, cell])?;
        let squashed = next.tanh()?;
        let of_next = through_tanh(of_hidden.try_mul(&o)?, &squashed)?.try_add(of_next)?;
        let of_gates = [
            through_sigmoid(of_next.try_mul(&g)?, &i)?,
            through_sigmoid(of_next.try_mul(cell)?, &f)?,
            through_tanh(of_next.try_mul(&i)?, &g)?,
            through_sigmoid(of_hidden.try_mul(squashed)?, &o)?,
        ];
        Ok(smallvec![V::concat(&of_gates, -1)?, of_next.try_mul(f)?])
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        fused::recurrent::lstm_gradient(operands, results).map(Some)
    }
}

/// From the two shares of the gates and the hidden state to the next one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GruCell;

/// The reset and update gates, the candidate, and the hidden state's share of that.
fn gru_gates<V: ArrayOps>(from_input: &V, from_hidden: &V) -> Result<[V; 4]> {
    let ([xr, xz, xn], [hr, hz, hn]) = (split(from_input)?, split(from_hidden)?);
    let (r, z) = (xr.try_add(hr)?.sigmoid()?, xz.try_add(hz)?.sigmoid()?);
    let n = r.try_mul(&hn)?.try_add(xn)?.tanh()?;
    Ok([r, z, n, hn])
}

impl Rules for GruCell {
    fn key(&self) -> &'static str {
        "gru_cell"
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        ensure_step(3, exactly(operands)?.each_ref(), &[])?;
        one(operands[2].clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[a, b, hidden] = exactly(operands)?;
        let [_, z, n, _] = gru_gates(a, b)?;
        one(hidden.try_sub(&n)?.try_mul(z)?.try_add(n)?)
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Operands)
    }

    fn derivative<V: ArrayOps>(
        &self,
        saved: &[&V],
        grads: &[Option<V>],
        _: &[bool],
    ) -> Result<Few<Option<V>>> {
        let &[a, b, hidden] = exactly(saved)?;
        let results = V::apply_composite(GruCellGradient.into(), &[a, b, hidden, only(grads)])?;
        Ok(results.into_iter().map(Some).collect())
    }

    fn is_inlined(&self) -> bool {
        true
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        fused::recurrent::gru(operands, results).map(Some)
    }
}

/// From [`GruCell`]'s operands and the gradient of its result to those of the operands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GruCellGradient;

impl Rules for GruCellGradient {
    fn key(&self) -> &'static str {
        "gru_cell_gradient"
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [a, b, hidden, g] = exactly(operands)?;
        ensure_step(3, [a, b, hidden], &[g])?;
        Ok(operands[..3].into())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[a, b, hidden, g] = exactly(operands)?;
        let [r, z, n, hn] = gru_gates(a, b)?;
        let of_n = through_tanh(g.try_mul(one_less(&z)?)?, &n)?;
        let of_z = through_sigmoid(g.try_mul(hidden.try_sub(&n)?)?, &z)?;
        let of_r = through_sigmoid(of_n.try_mul(hn)?, &r)?;
        Ok(smallvec![
            V::concat(&[&of_r, &of_z, &of_n], -1)?,
            V::concat(&[&of_r, &of_z, &of_n.try_mul(r)?], -1)?,
            g.try_mul(z)?,
        ])
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        fused::recurrent::gru_gradient(operands, results).map(Some)
    }
}
