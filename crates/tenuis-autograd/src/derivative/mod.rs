//! The derivative of each operation, written in ordinary operations over [`Ops`].
//!
//! So one rule serves every value type and device, and can be differentiated again. A rule reads as
//! the mathematics does, and [`conform`] then gives its result the input's shape, dtype and
//! pattern. The gradient of a sparse result has that result's pattern; that of a dense one is
//! dense, but for the operations that [pass rows](BasicOp::passes_rows).
//!
//! Complex gradients follow PyTorch: that of `a + ib` is `∂L/∂a + i ∂L/∂b`.

mod accumulator;
mod bags;
mod composite;
mod elementwise;
mod kron;
mod layout;
mod matmul;
mod pieces;
mod reduce;
mod unary;

use std::ops::BitOr;

pub use accumulator::{Accumulator, Contribution};
pub(crate) use bags::rows_at;
pub use composite::composite_derivatives;
use smallvec::SmallVec;
use tenuis_core::backend::{Dims, Tuple};
use tenuis_core::{Result, Shape, ensure};
use tenuis_dense::Axes;
use tenuis_dense::backend::{Primitive, on_diagonal};
use tenuis_sparse::backend::{Signature, SparseOp, Structure};
use tenuis_sparse::prelude::*;

use crate::Ops;
use crate::custom::DynCustomOp;
use crate::op::BasicOp;

/// What is remembered of one input of an operation.
#[derive(Clone, Debug)]
pub struct SavedInput<V> {
    /// Its shape, dtype and format.
    pub signature: Signature,
    /// The input, if the derivative [needs](BasicOp::needs) it, or it is sparse and has a gradient.
    pub value: Option<V>,
    /// Whether a row-sparse gradient would be passed on as it is, rather than made dense.
    pub takes_rows: bool,
}

impl<V> SavedInput<V> {
    pub(crate) fn map<W>(self, convert: impl FnOnce(V) -> W) -> SavedInput<W> {
        SavedInput {
            signature: self.signature,
            value: self.value.map(convert),
            takes_rows: self.takes_rows,
        }
    }

    fn shape(&self) -> &Shape {
        &self.signature.ty.shape
    }

    fn value(&self) -> &V {
        self.value.as_ref().expect("an operation's needs include what its derivative reads")
    }
}

/// What is remembered of one application of an operation.
#[derive(Debug)]
pub struct SavedValues<'a, V> {
    /// The inputs.
    pub inputs: &'a [SavedInput<V>],
    /// The result, if the derivative needs it.
    pub output: Option<V>,
}

impl<V: Clone> SavedValues<'_, V> {
    fn output(&self) -> &V {
        self.output.as_ref().expect("an operation's needs include what its derivative reads")
    }

    /// The same without its first input, which only supplied a pattern.
    fn operands(&self) -> Self {
        Self { inputs: &self.inputs[1..], output: self.output.clone() }
    }
}

/// Which of an operation's first inputs, and whether its output, a derivative reads.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    inputs: u8,
    output: bool,
    /// Whether it computes an output of halves again from all the inputs, for the lost digits.
    recomputes_halves: bool,
}

impl Needs {
    /// None of them.
    pub const NOTHING: Self = Self { inputs: 0, output: false, recomputes_halves: false };
    const OUTPUT: Self = Self { output: true, ..Self::NOTHING };
    const ROUNDED_OUTPUT: Self = Self { recomputes_halves: true, ..Self::OUTPUT };
    const FIRST: Self = Self::only(0);
    const SECOND: Self = Self::only(1);

    const fn only(position: usize) -> Self {
        Self { inputs: 1 << position, ..Self::NOTHING }
    }

    /// What it reads of an operation that has an operand of halves.
    pub(crate) fn of_halves(self) -> Self {
        if self.recomputes_halves { Self { inputs: u8::MAX, ..self } } else { self }
    }

    /// The same operands, with a pattern before them.
    fn after_pattern(self) -> Self {
        Self { inputs: self.inputs << 1, ..self }
    }

    /// Whether it reads this input.
    pub fn input(self, position: usize) -> bool {
        position < u8::BITS as usize && self.inputs >> position & 1 == 1
    }

    /// Whether it reads the output.
    pub fn output(self) -> bool {
        self.output
    }
}

impl BitOr for Needs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            inputs: self.inputs | other.inputs,
            output: self.output || other.output,
            recomputes_halves: self.recomputes_halves || other.recomputes_halves,
        }
    }
}

impl BasicOp {
    /// What the gradient of one input needs, or `None` if none flows to it.
    pub fn needs(&self, position: usize) -> Option<Needs> {
        match self {
            Self::Primitive(op) => primitive_needs(op, position),
            Self::Sparse(op) => sparse_needs(op, position),
        }
    }

    /// Whether its derivative takes a row-sparse gradient of a dense result.
    pub fn passes_rows(&self) -> bool {
        use Primitive::*;
        matches!(self, Self::Primitive(Contiguous | Cast(_) | Transfer(_) | Reshape(_) | Slice(_)))
    }
}

fn primitive_needs(op: &Primitive, position: usize) -> Option<Needs> {
    use Primitive::*;
    Some(match op {
        Detach => return None,
        Unary(_) | Binary(_) | WithScalar { .. } | Select | Root(_) => {
            elementwise::needs(op, position)
        }
        Reduce { op, .. } | Scan { op, .. } => reduce::needs(*op),
        Segment(op) => reduce::needs(*op) | Needs::SECOND,
        Take { .. } | IndexAdd { .. } => Needs::SECOND,
        MatMul => matmul::needs(position),
        Contiguous | Cast(_) | Transfer(_) | Triangle { .. } | Reshape(_) | Permute(_) => {
            Needs::NOTHING
        }
        Broadcast(_) | Slice(_) | SetSlice(_) | Concat { .. } => Needs::NOTHING,
        Full(..) | Iota(_) | ArgReduce { .. } | ArgSort { .. } => return None,
        SearchSorted(_) | Positions { .. } => return None,
    })
}

fn sparse_needs(op: &SparseOp, position: usize) -> Option<Needs> {
    use SparseOp::*;
    // Some take a pattern first, to which no gradient flows.
    let after_pattern = position.checked_sub(1);
    Some(match op {
        Mask | StoreLike => after_pattern.map(|_| Needs::NOTHING)?,
        AtStored(op) => primitive_needs(op, after_pattern?)?.after_pattern(),
        SampledMatMul => matmul::needs(after_pattern?).after_pattern(),
        Kron => Needs::FIRST | Needs::SECOND,
        WithValues => after_pattern.map(|_| Needs::OUTPUT)?,
        ValuesAt => after_pattern.map(|_| Needs::FIRST)?,
        MatMul(_) => matmul::needs(position),
        Extreme(_) => Needs::FIRST | Needs::SECOND,
        ChosenTerms(unknown) => matmul::chosen_terms_needs(*unknown, position)?,
        Bags(op) => bags::needs(*op, position)?,
        Softmax { .. } => Needs::OUTPUT,
        Diagonal(_) => Needs::NOTHING,
        Convert(_) | StoreAll(_) | Prune(_) | AddAll | Retain | Values => Needs::NOTHING,
        Zeros(..) | ExtremeTerm(_) => return None,
    })
}

/// Contributions to gradients, each with the position of its input.
pub type Contributions<V> = SmallVec<[(usize, Contribution<V>); 2]>;

/// What the gradient `g` of an operation's result adds to that of each wanted input.
pub fn derivatives<V: Ops>(
    op: &BasicOp,
    saved: &SavedValues<V>,
    g: &V,
    wanted: &[bool],
) -> Result<Contributions<V>> {
    if let BasicOp::Sparse(SparseOp::Extreme(op)) = op {
        return matmul::extreme(*op, saved, g, wanted);
    }
    let (mut contributions, mut start) = (Contributions::new(), 0);
    for (position, input) in saved.inputs.iter().enumerate() {
        let grad = match op {
            BasicOp::Primitive(Primitive::Concat { axis }) => {
                let len = input.shape()[*axis];
                start += len;
                wanted[position].then(|| g.narrow(start - len, len, *axis as isize)).transpose()?
            }
            _ if !wanted[position] => None,
            BasicOp::Primitive(op @ (Primitive::Slice(_) | Primitive::Take { .. })) => {
                contributions.push((position, layout::of_source(op, saved, g)?));
                None
            }
            BasicOp::Primitive(op) => primitive(op, saved, position, g)?,
            BasicOp::Sparse(op) => sparse(op, saved, position, g)?,
        };
        if let Some(grad) = grad {
            contributions.push((position, Contribution::Whole(conform(grad, input)?)));
        }
    }
    Ok(contributions)
}

/// As [`derivatives`] for a custom operation, all of whose inputs were kept.
pub fn custom_derivatives<V: Ops>(
    op: &dyn DynCustomOp<V>,
    inputs: &[SavedInput<V>],
    outputs: &[V],
    grads: &[Option<V>],
    wanted: &[bool],
) -> Result<Contributions<V>> {
    let values: Vec<_> = inputs.iter().map(|input| input.value().clone()).collect();
    let found = op.backward(&values, outputs, grads)?;
    let (given, due) = (found.len(), inputs.len());
    ensure!(given == due, Gradient, "it gave {given} gradients for {due} inputs");
    let found = found.into_iter().enumerate().filter_map(|(position, g)| Some((position, g?)));
    found
        .filter(|&(position, _)| wanted[position])
        .map(|(position, g)| Ok((position, Contribution::Whole(conform(g, &inputs[position])?))))
        .collect()
}

/// The gradient of a loss with respect to itself, with which a backward pass starts.
pub fn seed_of<V: Ops>(loss: &V) -> Result<V> {
    let (shape, dtype) = (loss.shape(), loss.dtype());
    ensure!(
        shape.iter().all(|&len| len == 1),
        Gradient,
        "it takes one number, not shape {}; reduce it, as with `sum(..)`",
        Tuple(shape)
    );
    let advice = if dtype.is_complex() { "take its `real` or `abs`" } else { "compute in floats" };
    ensure!(dtype.is_float(), Gradient, "it takes a real number, not {dtype}; {advice}");
    let one = V::ones(shape, (dtype, loss.device()))?;
    if loss.is_sparse() { one.sparse_mask(loss) } else { Ok(one) }
}

/// `None` stands for zero.
fn primitive<V: Ops>(
    op: &Primitive,
    saved: &SavedValues<V>,
    position: usize,
    g: &V,
) -> Result<Option<V>> {
    use Primitive::*;
    Ok(Some(match op {
        // As a broadcast view, `g` would not show the fallback policy that the result was dense.
        Binary(_) | Select
            if !g.is_sparse() && saved.inputs.iter().any(|x| x.signature.is_sparse()) =>
        {
            return elementwise::derivative(op, saved, position, &g.contiguous()?);
        }
        Unary(_) | Binary(_) | WithScalar { .. } | Select | Root(_) => {
            return elementwise::derivative(op, saved, position, g);
        }
        Reduce { op, axes, .. } => reduce::reduce(*op, axes, saved, g)?,
        Scan { op, axis } => reduce::scan(*op, *axis as isize, saved, g)?,
        Segment(op) => reduce::segment(*op, saved, g)?,
        MatMul => matmul::derivative(saved, position, g)?,
        Contiguous
        | Cast(_)
        | Transfer(_)
        | Triangle { .. }
        | Reshape(_)
        | Permute(_)
        | Broadcast(_)
        | SetSlice(_)
        | IndexAdd { .. } => layout::derivative(op, saved, position, g)?,
        Concat { .. } | Slice(_) | Take { .. } => unreachable!("`derivatives` has their rules"),
        Full(..) | Iota(_) | Detach | ArgReduce { .. } | ArgSort { .. } => return Ok(None),
        SearchSorted(_) | Positions { .. } => return Ok(None),
    }))
}

fn sparse<V: Ops>(
    op: &SparseOp,
    saved: &SavedValues<V>,
    position: usize,
    g: &V,
) -> Result<Option<V>> {
    use SparseOp::*;
    let pattern = || saved.inputs[0].value();
    Ok(Some(match op {
        Convert(_) | StoreAll(_) | StoreLike | Prune(_) | Mask | Retain | AddAll => g.clone(),
        AtStored(op) => return primitive(op, &saved.operands(), position - 1, g),
        Diagonal(offset) => on_diagonal(g, saved.inputs[0].shape(), *offset)?,
        Softmax { axis, log } => reduce::softmax(*axis as isize, *log, saved.output(), g)?,
        MatMul(_) => matmul::derivative(saved, position, g)?,
        SampledMatMul => matmul::derivative(&saved.operands(), position - 1, g)?,
        Kron => kron::derivative(saved, position, g)?,
        ChosenTerms(unknown) => matmul::chosen_terms(*unknown, saved, position, g)?,
        Bags(op) => bags::derivative(*op, saved, position, g)?,
        Values => V::apply_sparse(WithValues, &[&pattern().detach().coalesce()?, g])?,
        WithValues => V::apply_sparse(ValuesAt, &[saved.output(), g])?,
        ValuesAt => V::apply_sparse(WithValues, &[pattern(), g])?,
        Extreme(_) => unreachable!("`derivatives` has its rule"),
        Zeros(..) | ExtremeTerm(_) => return Ok(None),
    }))
}

/// Sums a gradient over the axes along which the input was broadcast, and gives it the input's
/// dtype and pattern.
pub fn conform<V: Ops>(mut grad: V, input: &SavedInput<V>) -> Result<V> {
    let (shape, dtype) = (input.shape(), input.signature.ty.dtype);
    ensure!(
        dtype.is_inexact(),
        Gradient,
        "a parameter of {dtype} has no gradient; `cast` it first"
    );
    if *grad.shape() != **shape {
        let fits = shape.broadcast(grad.shape()).is_ok_and(|both| *both == *grad.shape());
        ensure!(fits, Shape, "a gradient of shape {:?} does not fit shape {shape}", grad.shape());
        let added = grad.ndim() - shape.len();
        let is_stretched =
            |&axis: &usize| axis < added || shape[axis - added] != grad.shape()[axis];
        let stretched: Dims = (0..grad.ndim()).filter(is_stretched).collect();
        grad = layout::reshaped(&grad.sum(keepdims(Axes::resolved(&stretched)))?, shape)?;
    }
    grad = grad.cast(dtype)?;
    match grad.structure() {
        _ if input.signature.is_sparse() => grad.sparse_mask(input.value()),
        Structure::DENSE => Ok(grad),
        Structure::ROWS if input.takes_rows => Ok(grad),
        _ => grad.to_dense(),
    }
}

/// Zeros with a signature; with no entries, if it is sparse. Semi-structured ones have a pattern of
/// their own, so they are a gradient only once they are masked.
pub fn zeros<V: Ops>(Signature { ty, structure }: &Signature) -> Result<V> {
    match structure.is_sparse() {
        true => V::apply_sparse(SparseOp::Zeros(ty.clone(), *structure), &[]),
        false => V::zeros(&ty.shape, (ty.dtype, &ty.device)),
    }
}

/// The complex conjugate, which records no operation for real numbers.
fn conj<V: Elementwise>(x: &V) -> Result<V> {
    if x.dtype().is_complex() { x.conj() } else { Ok(x.clone()) }
}
