//! The format of each operation's result. It follows from the operands' signatures alone.

use std::ops::RangeInclusive;

use smallvec::SmallVec;
use tenuis_core::backend::{BinaryZeros, ReduceOp, Span, element_count, named};
use tenuis_core::{BinaryOp, DType, Result, Scalar, bail, ensure};
use tenuis_dense::backend::composite::{Composite, Softmax};
use tenuis_dense::backend::{Backend, Primitive, Type, diagonal_len, ensure_arity};
use tenuis_dense::prelude::*;

use crate::bags::BagOp;
use crate::entries::indexed_after;
use crate::format::{Format, Signature, Structure};
use crate::op::{SparseOp, Unknown};

/// The signature of a dense primitive's result on operands of any format.
pub fn primitive_signature(op: &Primitive, inputs: &[Signature]) -> Result<Signature> {
    let ty = match op {
        Primitive::MatMul => product_type(inputs)?,
        _ => op.result_type(&types(inputs))?,
    };
    let structure = if inputs.iter().any(is_semi_structured) {
        semi_structured(op, inputs, &ty.shape)?
    } else if inputs.iter().any(Signature::is_sparse) {
        primitive_structure(op, inputs, &ty.shape)?
    } else {
        Structure::DENSE
    };
    Ok(Signature { ty, structure })
}

fn is_semi_structured(x: &Signature) -> bool {
    x.structure.is_semi_structured()
}

/// With a semi-structured factor, `i8` is summed in `i32`, and stays that.
fn product_type(factors: &[Signature]) -> Result<Type> {
    let ty = Primitive::MatMul.result_type(&types(factors))?;
    let widens = ty.dtype == DType::I8 && factors.iter().any(is_semi_structured);
    Ok(if widens { ty.with_dtype(DType::I32) } else { ty })
}

/// The result has groups where it is sure to have the operand's pattern. Otherwise that operand
/// counts as CSR or CSC.
fn semi_structured(op: &Primitive, inputs: &[Signature], shape: &[usize]) -> Result<Structure> {
    use Primitive::*;
    let ungrouped = |x: &Signature| Signature { structure: x.structure.ungrouped(), ..x.clone() };
    let result = primitive_structure(op, &inputs.iter().map(ungrouped).collect::<Vec<_>>(), shape)?;
    let mut sparse = inputs.iter().filter(|x| x.is_sparse());
    let (Some(x), None, true) = (sparse.next(), sparse.next(), result.is_sparse()) else {
        return Ok(result);
    };
    Ok(match op {
        Detach | Contiguous | Cast(_) | Transfer(_) => x.structure,
        Unary(_) | WithScalar { .. } | Root(_) => x.structure,
        Binary(_) if *x.ty.shape == *shape => x.structure,
        Permute(order) if order[..] == [1, 0] => {
            Structure { format: x.structure.format.transposed(), ..x.structure }
        }
        _ => result,
    })
}

fn types(inputs: &[Signature]) -> SmallVec<[Type; 3]> {
    inputs.iter().map(|input| input.ty.clone()).collect()
}

fn primitive_structure(op: &Primitive, inputs: &[Signature], shape: &[usize]) -> Result<Structure> {
    use Primitive::*;
    let x = &inputs[0];
    let Structure { format, indexed } = x.structure;
    Ok(match op {
        Binary(op) => binary(*op, x, &inputs[1], shape),
        MatMul => product(x, &inputs[1], shape),
        Concat { .. } if inputs.iter().all(Signature::is_sparse) => finest(inputs, shape),
        _ if !x.is_sparse() => Structure::DENSE,

        Detach | Contiguous | Cast(_) | Transfer(_) | SetSlice(_) | IndexAdd { .. } => x.structure,
        Triangle { .. } => x.structure,
        Root(p) if *p > 0.0 => x.structure,
        Unary(op) if op.keeps_zero() => x.structure,
        WithScalar { op, scalar, reversed } if keeps_zero(*op, *scalar, *reversed, x.ty.dtype)? => {
            x.structure
        }
        Reshape(_) => reshaped(x, shape),
        Permute(order) => permuted(x.structure, order, shape),
        Broadcast(_) => stretched(x, shape),
        Slice(spans) => sliced(x.structure, spans),
        // The product or the mean of nothing is not zero.
        Reduce { axes, .. } if axes.iter().any(|&axis| x.ty.shape[axis] == 0) => Structure::DENSE,
        Reduce { axes, keep, .. } => reduced(x.structure, axes, *keep, shape),
        Take { axis } if *axis >= indexed => x.structure,
        // Looking rows up in a table gives what the dense table would.
        Take { .. } if format == Format::RowSparse => Structure::DENSE,
        Take { axis } => {
            let (rank, is_batch) = (inputs[1].ty.shape.len(), axis + 2 < indexed);
            let format = match rank {
                _ if is_batch => format,
                1 => format.unblocked(),
                _ => Format::Coo,
            };
            Structure::nearest(format, indexed + rank - 1, shape)
        }
        _ => Structure::DENSE,
    })
}

fn keeps_zero(op: BinaryOp, scalar: Scalar, reversed: bool, dtype: DType) -> Result<bool> {
    if op.zeros() == BinaryZeros::Either || (op.zeros() == BinaryZeros::Left && !reversed) {
        return Ok(true);
    }
    let op = Primitive::WithScalar { op, scalar, reversed };
    Ok(!Dense::apply(op, &[&Dense::zeros([], dtype)?])?.cast(DType::Bool)?.item::<bool>()?)
}

fn binary(op: BinaryOp, lhs: &Signature, rhs: &Signature, shape: &[usize]) -> Structure {
    match (op.zeros(), lhs.is_sparse(), rhs.is_sparse()) {
        (BinaryZeros::Either | BinaryZeros::Both, true, true) => finest([lhs, rhs], shape),
        (BinaryZeros::Either | BinaryZeros::Left, true, false) => stretched(lhs, shape),
        (BinaryZeros::Either, false, true) => stretched(rhs, shape),
        _ => Structure::DENSE,
    }
}

/// Of the operands' structures in the result's shape, the first that indexes the most axes.
fn finest<'a>(inputs: impl IntoIterator<Item = &'a Signature>, shape: &[usize]) -> Structure {
    let structures = inputs.into_iter().map(|input| stretched(input, shape));
    let finest = structures.min_by_key(|structure| std::cmp::Reverse(structure.indexed));
    finest.unwrap_or(Structure::DENSE)
}

fn stretched(x: &Signature, shape: &[usize]) -> Structure {
    let Structure { format, indexed } = x.structure;
    match indexed + shape.len() - x.ty.shape.len() {
        0 => x.structure,
        indexed => Structure::nearest(format, indexed, shape),
    }
}

fn reshaped(x: &Signature, shape: &[usize]) -> Structure {
    let (Structure { format, indexed }, old) = (x.structure, &x.ty.shape);
    if format.is_compressed() && shape.ends_with(&old[indexed - 2..]) {
        return Structure { format, indexed: indexed + shape.len() - old.len() };
    }
    if indexed == 0 || (format == Format::RowSparse && shape.first() == old.first()) {
        return x.structure;
    }
    // The dense slices stay whole if some trailing axes of the new shape can hold just them.
    let slice = element_count(&old[indexed..]).ok().filter(|_| !old.contains(&0));
    let holds = |&split: &usize| slice.is_some() && element_count(&shape[split..]).ok() == slice;
    Structure::nearest(Format::Coo, (0..=shape.len()).rfind(holds).unwrap_or(shape.len()), shape)
}

fn permuted(
    Structure { format, indexed }: Structure,
    order: &[usize],
    shape: &[usize],
) -> Structure {
    let after = indexed_after(order, indexed);
    let format = match order[..after] {
        _ if after > indexed => Format::Coo,
        _ if !format.is_compressed() => format,
        [.., row, column] if [row + 2, column + 1] == [indexed; 2] => format,
        [.., column, row] if [row + 2, column + 1] == [indexed; 2] => format.transposed(),
        _ => Format::Coo,
    };
    Structure::nearest(format, after, shape)
}

pub(crate) fn sliced(Structure { format, indexed }: Structure, spans: &[Span]) -> Structure {
    let keeps_blocks = format.block().is_some_and(|block| {
        let is_aligned = |(span, side): (&Span, usize)| {
            span.step == 1 && span.start % side == 0 && span.len % side == 0
        };
        spans[indexed - 2..].iter().zip(block).all(is_aligned)
    });
    Structure { format: if keeps_blocks { format } else { format.unblocked() }, indexed }
}

/// The sums of a matrix's rows or columns are dense, so that dividing by them keeps it sparse.
fn reduced(x: Structure, axes: &[usize], keep: bool, shape: &[usize]) -> Structure {
    let Structure { format, indexed } = x;
    let gone = axes.iter().filter(|&&axis| axis < indexed).count();
    let folds_matrix =
        format.is_compressed() && axes.iter().any(|axis| (indexed - 2..indexed).contains(axis));
    if gone == indexed || folds_matrix {
        return Structure::DENSE;
    }
    Structure::nearest(format, if keep { indexed } else { indexed - gone }, shape)
}

fn product(lhs: &Signature, rhs: &Signature, shape: &[usize]) -> Structure {
    let format = match (lhs.structure.format, rhs.structure.format) {
        (Format::Dense | Format::RowSparse, _) | (_, Format::Dense | Format::RowSparse) => {
            return Structure::DENSE;
        }
        (Format::Coo, _) => Format::Coo,
        _ => Format::Csr,
    };
    Structure::nearest(format, shape.len(), shape)
}

impl SparseOp {
    /// The signature of the result, or why these inputs do not suit. `None` stands for a result
    /// whose shape depends on the entries.
    pub fn signature(&self, inputs: &[Signature]) -> Result<Option<Signature>> {
        let name = self.name();
        ensure_arity(name, inputs.len(), self.arity())?;
        for other in inputs.iter().skip(1) {
            inputs[0].ty.device.ensure_same(&other.ty.device, name)?;
        }
        let first = || &inputs[0];
        let (ty, structure) = match self {
            Self::StoreAll(structure) if !structure.is_sparse() => {
                bail!(Format, "{name}: it needs a sparse format")
            }
            Self::Zeros(ty, structure) => (ty.clone(), *structure),
            Self::Convert(structure) | Self::StoreAll(structure) => {
                (first().ty.clone(), *structure)
            }
            Self::StoreLike => {
                let format = first().structure.format;
                ensure!(format.is_semi_structured(), Format, "{format} is not semi-structured");
                (inputs[1].ty.clone(), first().structure)
            }
            Self::Prune(structure) => {
                let format = structure.format;
                ensure!(
                    format.is_semi_structured(),
                    Format,
                    "prune: {format} is not semi-structured, and holds any pattern; use `to_format`"
                );
                (first().ty.clone(), *structure)
            }
            Self::AddAll => {
                self.ensure_sparse(first())?;
                let are_alike = inputs.iter().all(|term| term == first());
                ensure!(are_alike, Value, "{name}: the terms differ in shape, dtype or format");
                (first().ty.clone(), first().structure)
            }
            Self::MatMul(structure) => {
                let ty = product_type(inputs)?;
                ensure!(
                    *structure == Structure::plain(structure.format, ty.shape.len()),
                    Format,
                    "{name}: a product has no more dense axes than its format must have"
                );
                (ty, *structure)
            }
            Self::Mask => self.at_stored(first(), &inputs[1].ty)?,
            Self::AtStored(op) => {
                use Primitive::*;
                let is_elementwise = matches!(op, Unary(_) | Binary(_) | WithScalar { .. })
                    || matches!(op, Select | Root(_) | Cast(_) | Detach | Contiguous);
                ensure!(is_elementwise, Value, "{name}: it cannot run at stored positions alone");
                self.at_stored(first(), &op.result_type(&types(&inputs[1..]))?)?
            }
            Self::Kron => {
                inputs.iter().try_for_each(|factor| self.ensure_sparse(factor))?;
                let (a, b) = (&first().ty, &inputs[1].ty);
                let ty = a.with_shape(tenuis_dense::backend::kron_shape(&a.shape, &b.shape)?);
                let format = match [0, 1].map(|at| inputs[at].structure.format) {
                    formats if ty.shape.len() != 2 || formats.contains(&Format::Coo) => Format::Coo,
                    [Format::Csc, Format::Csc] => Format::Csc,
                    _ => Format::Csr,
                };
                (ty.with_dtype(a.dtype.promote(b.dtype)), Structure::plain(format, a.shape.len()))
            }
            Self::SampledMatMul => {
                let factors = &inputs[1..];
                let are_matrices = factors.iter().all(|factor| factor.ty.shape.len() >= 2);
                ensure!(
                    are_matrices,
                    Shape,
                    "sampled_matmul: a factor is no matrix; `unsqueeze` it"
                );
                let product = Primitive::MatMul.result_type(&types(factors));
                self.sampled(first(), &product.map_err(|error| error.context(name))?)?
            }
            Self::Retain => {
                let x = first();
                ensure!(!x.ty.shape.is_empty(), Shape, "retain: a 0-d array has no rows");
                self.at_stored(x, &x.ty).map(|(ty, structure)| (ty, structure.ungrouped()))?
            }
            Self::Diagonal(offset) => {
                let Signature { ty, structure } = first();
                let (rank, shape) = (ty.shape.len(), &ty.shape);
                self.ensure_sparse(first())?;
                let has_matrices = rank >= 2 && structure.indexed == rank;
                ensure!(has_matrices, Shape, "{name}: shape {shape} has no two sparse last axes");
                let len = diagonal_len([shape[rank - 2], shape[rank - 1]], *offset);
                let shape = [&shape[..rank - 2], &[len]].concat();
                (ty.with_shape(shape), Structure::plain(Format::Coo, rank - 1))
            }
            Self::Softmax { axis, .. } => {
                let shape = &first().ty.shape;
                ensure!(*axis < shape.len(), Axis, "{name}: shape {shape} has no axis {axis}");
                let dense = Composite::from(Softmax::default()).result_types(&types(inputs));
                self.at_stored(first(), &named(name, || dense)?[0])?
            }
            Self::Extreme(op) => (extreme(*op, inputs)?, Structure::DENSE),
            Self::ExtremeTerm(op) => {
                let ty = extreme(*op, inputs)?;
                (ty.with_dtype(DType::index_for(first().ty.shape[1])), Structure::DENSE)
            }
            Self::ChosenTerms(unknown) => chosen_terms(*unknown, inputs)?,
            Self::Bags(op) => op.result(inputs).map_err(|error| error.context(name))?,
            Self::Values | Self::WithValues | Self::ValuesAt => {
                return self.ensure_sparse(first()).map(|()| None);
            }
        };
        structure.ensure_holds(&ty.shape).map_err(|error| error.context(name))?;
        Ok(Some(Signature { ty, structure }))
    }

    /// How many inputs it takes.
    fn arity(&self) -> RangeInclusive<usize> {
        use SparseOp::*;
        match self {
            Zeros(..) => 0..=0,
            Convert(_) | StoreAll(_) | Prune(_) | Softmax { .. } | Values => 1..=1,
            Diagonal(_) => 1..=1,
            Bags(BagOp::Offsets { .. }) => 1..=1,
            StoreLike | Mask | Retain | MatMul(_) | WithValues | ValuesAt => 2..=2,
            Extreme(_) | ExtremeTerm(_) => 2..=2,
            SampledMatMul | ChosenTerms(Unknown::Product | Unknown::Rhs) => 3..=3,
            Bags(_) | ChosenTerms(Unknown::Lhs) => 4..=4,
            AtStored(_) | AddAll => 1..=usize::MAX,
            Kron => 2..=2,
        }
    }

    fn at_stored(&self, pattern: &Signature, values: &Type) -> Result<(Type, Structure)> {
        self.ensure_sparse(pattern)?;
        let stretch = Primitive::Broadcast(pattern.ty.shape.clone());
        let ty = stretch.result_type(std::slice::from_ref(values));
        Ok((ty.map_err(|error| error.context(self.name()))?, pattern.structure))
    }

    fn sampled(&self, pattern: &Signature, product: &Type) -> Result<(Type, Structure)> {
        let (wanted, shape) = (&pattern.ty.shape, &product.shape);
        let matrix = wanted.len().checked_sub(2).map(|batch| &wanted[batch..]);
        ensure!(
            matrix.is_some_and(|matrix| shape.ends_with(matrix)),
            Shape,
            "sampled_matmul: the product has shape {shape}, but the pattern {wanted}"
        );
        ensure!(
            shape.len() <= wanted.len(),
            Shape,
            "sampled_matmul: the pattern {wanted} lacks the batch axes of the product {shape}; \
             give it those with `broadcast_to`"
        );
        self.at_stored(pattern, product)
    }

    fn ensure_sparse(&self, x: &Signature) -> Result<()> {
        let name = self.name();
        ensure!(x.is_sparse(), Format, "{name}: a dense array has no pattern; use `to_format`");
        Ok(())
    }
}

fn extreme(op: ReduceOp, inputs: &[Signature]) -> Result<Type> {
    let product = Primitive::MatMul.result_type(&types(inputs))?;
    op.promote(product.dtype)?;
    ensure!(
        inputs[0].is_sparse() && inputs.iter().all(|input| input.ty.shape.len() == 2),
        Shape,
        "aggregate: it takes a sparse matrix and a matrix, not {} {} and {}",
        inputs[0].structure.format,
        inputs[0].ty.shape,
        inputs[1].ty.shape
    );
    ensure!(inputs[0].ty.shape[1] > 0, Empty, "aggregate: there is no column to choose from");
    Ok(product)
}

fn chosen_terms(unknown: Unknown, inputs: &[Signature]) -> Result<(Type, Structure)> {
    let (matrix, chosen, known) = (&inputs[0], &inputs[1].ty, types(&inputs[2..]));
    let (&[rows, inner], &[_, width], true) =
        (&*matrix.ty.shape, &*chosen.shape, matrix.is_sparse())
    else {
        bail!(Shape, "aggregate: it takes a sparse matrix and a matrix of positions")
    };
    let (rhs, product) = ([inner, width], [rows, width]);
    let (due, shape, structure, factor): (&[_], _, _, _) = match unknown {
        Unknown::Product => (&[rhs], product, Structure::DENSE, &matrix.ty),
        Unknown::Lhs => (&[rhs, product], [rows, inner], matrix.structure, &known[1]),
        Unknown::Rhs => (&[product], rhs, Structure::ROWS, &matrix.ty),
    };
    let fit = *chosen.shape == product && known.iter().zip(due).all(|(x, due)| *x.shape == *due);
    ensure!(fit, Shape, "aggregate: the operands are not those of a product of shape {product:?}");
    let are_indices = matches!(chosen.dtype, DType::I32 | DType::I64);
    ensure!(are_indices, DType, "aggregate: the positions are neither i32 nor i64");
    Ok((factor.with_shape(shape).with_dtype(factor.dtype.promote(known[0].dtype)), structure))
}
