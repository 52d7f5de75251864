//! `einsum`, `kron`, quantiles, and writing and counting by index.

use tenuis::args::Axes;
use tenuis::prelude::*;

use crate::case::{Case, Outcome, Stop};

pub(crate) fn run(case: &Case, inputs: &[Tensor]) -> Outcome<Vec<Tensor>> {
    let output = match (&*case.op, inputs) {
        ("einsum", _) => Tensor::einsum(&case.attr::<String>("equation"), inputs),
        ("kron", [x, y]) => x.kron(y),
        ("put_along_axis", [x, indices, values]) => x.scatter(indices, values, case.attr("axis")),
        ("index_assign", [x, indices, values]) => {
            x.index_assign(indices, values, case.attr("axis"))
        }
        ("bincount", [ids]) => ids.bincount(case.attr("bins")),
        ("quantile", [x]) => {
            let axes = case.attr::<Option<Vec<isize>>>("axes").map_or(Axes::from(..), Axes::from);
            let axes = if case.attr("keepdims") { keepdims(axes) } else { axes };
            match case.attr::<serde_json::Value>("q").as_f64() {
                Some(q) => x.quantile(q, axes),
                None => x.quantile(case.attr::<Vec<f64>>("q"), axes),
            }
        }
        _ => return Err(Stop::Unmapped),
    };
    Ok(vec![output?])
}
