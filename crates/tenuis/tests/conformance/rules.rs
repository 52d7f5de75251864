//! How closely a result must match, and where tenuis differs from a reference on purpose.
//!
//! Each difference is one general clause. None names a case.

use serde_json::Value;
use tenuis::prelude::*;

use crate::arrays::Record;
use crate::case::Case;
use crate::ops::general::unary_op;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Output,
    Gradient,
}

/// The reference refused for a limit of its own, which we do not have.
pub(crate) fn lifts_refusal(case: &Case) -> bool {
    match case.error.as_deref() {
        // A file of text or records is beyond us too.
        Some("unsupported") => !case.op.starts_with("load_"),
        // The matrices of a batch may differ in their number of entries.
        Some("format") => case.op == "convert",
        // Counts may be integers.
        Some("dtype") if case.op == "sample" => {
            let name = case.attr::<String>("dist");
            name == "poisson" || name.ends_with("negative_binomial")
        }
        _ => false,
    }
}

/// Result dtypes follow PyTorch, not NumPy.
pub(crate) fn dtype(case: &Case, role: Role, want: &Record) -> DType {
    if let Some(torch) = case.field::<Value>("promotion")["torch"].as_str() {
        return torch.parse().unwrap();
    }
    let is_computed = role == Role::Output && case.source.starts_with("numpy") && case.op != "cast";
    let from_integers =
        case.inputs.iter().all(|input| !input.dtype().is_float() && !input.dtype().is_complex());
    let is_widened =
        is_computed && from_integers && !case.inputs.is_empty() && want.dtype().is_float();
    if is_widened { DType::F32 } else { want.dtype() }
}

/// A result with no axes is 0-d. MXNet gives it the shape `[1]`.
pub(crate) fn shape<'a>(case: &Case, role: Role, want: &'a Record) -> &'a [usize] {
    let reduces_all = || {
        let axes = case.attr::<Option<Vec<isize>>>("axes");
        !case.attr::<bool>("keepdims")
            && axes.is_none_or(|axes| axes.len() == case.inputs[0].shape.len())
    };
    let is_reduction = role == Role::Output && matches!(&*case.op, "sum" | "mean");
    let is_one_draw = case.op == "sample" && case.attr::<Value>("shape").is_null();
    if want.shape == [1] && (is_one_draw || (is_reduction && reduces_all())) {
        &[]
    } else {
        &want.shape
    }
}

/// What the reference keeps sparse has its format here too, but we keep more sparse than it does.
pub(crate) fn allows_format(case: &Case, role: Role, got: Format, want: &Record) -> bool {
    let is_asked_for =
        case.op == "convert" || case.attr::<Option<String>>("forward_stype").is_some();
    let may_stay_sparse = role == Role::Gradient || (case.has_sparse_input() && !is_asked_for);
    // Reducing an axis of a compressed matrix gives a dense result, as in MXNet and SciPy.
    let is_compressed = |format: &str| matches!(format, "csr" | "csc" | "bsr" | "bsc");
    if role == Role::Output && case.op == "sum" && is_compressed(&case.inputs[0].format) {
        return got == Format::Dense || got.name() == want.format;
    }
    got.name() == want.format || case.via_dense || (!want.is_sparse() && may_stay_sparse)
}

/// Elsewhere the recorded pattern is one valid choice of many.
pub(crate) fn fixes_pattern(case: &Case, role: Role, want: &Record) -> bool {
    const OPS: [&str; 9] = [
        "make_",
        "load_",
        "zeros",
        "csr_from_triplets",
        "coalesce",
        "convert",
        "retain",
        "sampled_addmm",
        "sparse_",
    ];
    // Our compressed formats are always sorted and without repeats.
    let is_reordered =
        case.field::<Option<bool>>("canonical") == Some(false) && want.format != "coo";
    match role {
        Role::Output => {
            !case.via_dense && !is_reordered && OPS.iter().any(|op| case.op.starts_with(op))
        }
        Role::Gradient => want.format == "row_sparse",
    }
}

/// A batch has one `indptr`, in which each matrix starts where the one before ends.
pub(crate) fn indptr(want: &Record) -> Vec<i64> {
    let Some(&[.., bounds]) = want.indptr_shape.as_deref() else { return want.indptr.clone() };
    want.indptr.chunks(bounds).fold(vec![0], |mut chained, offsets| {
        let start = chained[chained.len() - 1];
        chained.extend(offsets[1..].iter().map(|offset| start + offset));
        chained
    })
}

#[derive(Clone, Copy)]
pub(crate) struct Tolerance {
    pub(crate) absolute: f64,
    pub(crate) relative: f64,
    pub(crate) signed_zeros: bool,
}

/// The table in the corpus's README, for the coarser of our dtype and the reference's.
pub(crate) fn tolerance(case: &Case, role: Role, ours: DType, theirs: DType) -> Tolerance {
    const MOVEMENTS: &str = "cast index take concat stack permute transpose reshape broadcast_to \
        unsqueeze where sort row slice select narrow retain";
    let (op, is_output) = (&*case.op, role == Role::Output);
    let is_movement =
        MOVEMENTS.split_whitespace().any(|movement| movement == op) || op.starts_with("load_");
    let of = |dtype| match (dtype, op, role) {
        _ if is_movement && is_output && !case.has_sparse_input() => 0.0,
        (DType::F64, "pdf", Role::Output) => 1e-7,
        (DType::F64, "pdf", Role::Gradient) => 1e-5,
        (DType::F32, "pdf", Role::Gradient) => 1e-4,
        (DType::F64 | DType::C128, ..) => 1e-10,
        (DType::F32 | DType::C64, ..) => 2e-5,
        (DType::F16, ..) => 4e-3,
        (DType::BF16, ..) => 3e-2,
        _ => 0.0,
    };
    let relative = f64::max(of(ours), of(theirs));
    // Some inputs of the unary functions are tiny, and would pass any absolute test.
    let is_unary = is_output && unary_op(op).is_some();
    // Some references flush to zero what is below the normal range.
    let is_double = matches!(ours, DType::F64 | DType::C128);
    let subnormal = if is_double { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    let is_dense = !case.has_sparse_input() && !case.outputs.iter().any(Record::is_sparse);
    // Zeros have no order. Our `erfinv` is odd at zero too, which SciPy's is not.
    let ignores_sign = matches!(op, "maximum" | "minimum" | "max" | "min" | "sort" | "erfinv")
        // MXNet's remainders give zeros either sign.
        || op == "run_symbol";
    Tolerance {
        absolute: if is_unary { subnormal } else { relative },
        relative,
        signed_zeros: is_output && is_dense && !ignores_sign,
    }
}
