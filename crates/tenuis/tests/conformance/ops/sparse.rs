//! The operations of MXNet's sparse arrays and of `torch.sparse`.

use tenuis::Shape;
use tenuis::args::Subscript;
use tenuis::prelude::*;

use super::general::scalar;
use crate::arrays::{block, device, format};
use crate::case::{Case, Outcome, Stop};

pub(crate) fn run(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let axis = || case.attr::<isize>("axis");
    let target = || format(&case.attr::<String>("format"), || case.attr("blocksize"));
    let factor = |name| scalar(&case.attr(name));
    let output = match (&*case.op, inputs) {
        (op, _) if op.starts_with("make_") || op == "csr_from_triplets" => {
            let parts = inputs.iter().map(|part| part.as_array().clone().into_dense());
            construct(case, &parts.collect::<Result<Vec<_>>>()?).map(Tensor::from)
        }
        ("zeros", []) => {
            let dtype = case.attr::<String>("dtype").parse()?;
            Tensor::zeros_in(target(), case.attr::<Vec<usize>>("shape"), (dtype, device()))
        }
        ("convert", [x]) => {
            let from_sparse_dim =
                case.attr::<Option<usize>>("sparse_dim").map(|sparse| x.ndim() - sparse);
            match from_sparse_dim.or(case.attr("dense_dim")) {
                Some(dense_dim) => x.to_hybrid(target(), dense_dim),
                None => x.to_format(target()),
            }
        }
        ("coalesce", [x]) => x.coalesce(),

        ("row", [x]) => x.take([case.attr::<i64>("index")], 0),
        ("slice", [x]) => {
            let ends = case.attr::<Vec<_>>("begin").into_iter().zip(case.attr::<Vec<_>>("end"));
            x.slice(Vec::from_iter(ends.map(|(begin, end)| Subscript::range(begin, end))))
        }
        ("select", [x]) => x.select(case.attr::<isize>("index"), axis()),
        ("narrow", [x]) => {
            // `narrow` counts from the start alone.
            let (start, len) = (
                case.attr::<isize>("start"),
                x.shape()[axis().rem_euclid(x.ndim() as isize) as usize],
            );
            let start = if start < 0 { len.wrapping_add_signed(start) } else { start as usize };
            x.narrow(start, case.attr("length"), axis())
        }
        ("retain", [x, rows]) => x.retain(rows),
        ("embedding", [ids, weight]) => weight.take(&ids.cast(DType::I64)?, 0),
        ("assign_op", [x, y]) => assign(x.clone(), &case.attr::<String>("fn"), y),
        ("sparse_mask", [x, mask]) => x.sparse_mask(mask),
        ("sparse_softmax", [x]) => x.sparse_softmax(axis()),
        ("sparse_log_softmax", [x]) => x.sparse_log_softmax(axis()),

        ("dot", [x, y]) => dot(case, x, y),
        ("smm", [x, y]) => x.matmul_as(y, Format::Coo),
        ("hspmm", [x, y]) => x.matmul_as(y, Format::RowSparse)?.to_hybrid(Format::Coo, 1),
        ("addmm" | "sspaddmm", [c, x, y]) => c.addmm(x, y, factor("beta"), factor("alpha")),
        ("sampled_addmm", [c, x, y]) => c.sampled_addmm(x, y, factor("beta"), factor("alpha")),
        _ => return Err(Stop::Unmapped),
    };
    Ok(vec![output?])
}

fn construct(case: &Case, parts: &[Dense]) -> Result<Array> {
    let shape = case.attr::<Option<Vec<usize>>>("shape").map(Shape::from);
    match (case.op.trim_start_matches("make_"), parts) {
        ("coo", [indices, values]) => {
            Coo::new(indices.clone(), values.clone(), shape).map(Array::from)
        }
        ("row_sparse", [rows, values]) => {
            RowSparse::new(rows.clone(), values.clone(), shape).map(Array::from)
        }
        ("csr_from_triplets", [rows, columns, values]) => {
            Csr::from_triplets(rows, columns, values, shape).map(Array::from)
        }
        (name, [indptr, indices, values]) => {
            let format = format(name, || block(indices, values));
            Array::compressed(format, indptr.clone(), indices.clone(), values.clone(), shape)
        }
        (name, _) => panic!("{name} does not have {} parts", parts.len()),
    }
}

fn assign(mut x: Tensor, op: &str, y: &Tensor) -> Result<Tensor> {
    match op {
        "add" => x.try_add_assign(y)?,
        "sub" => x.try_sub_assign(y)?,
        "mul" => x.try_mul_assign(y)?,
        "div" => x.try_div_assign(y)?,
        _ => panic!("{op} has no assigning form"),
    }
    Ok(x)
}

/// MXNet's `dot` picks a sparse result by itself, where our callers ask for one.
fn dot(case: &Case, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let y = if case.attr("transpose_b") { y.t()? } else { y.clone() };
    let (transposed, wants_dense) =
        (case.attr("transpose_a"), case.attr::<Option<String>>("forward_stype").is_some());
    match (x.format(), transposed, y.is_sparse()) {
        (Format::Csr, true, _) if !wants_dense => x.transposed_matmul(&y),
        (Format::Dense, false, true) if !wants_dense => x.matmul_as(&y, Format::Csr),
        (_, true, _) => x.t()?.matmul(&y),
        (_, false, _) => x.matmul(&y),
    }
}
