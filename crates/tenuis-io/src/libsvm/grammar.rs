//! The fields of one line.

use tenuis_core::{DType, Error, Result, Scalar};

use crate::fallible::TryGrow;
use crate::text::{Fields, Float};

pub(super) const COMMENT: u8 = b'#';
const QUERY_PREFIX: &[u8] = b"qid:";
/// Indices and classes stay below this, so that a width fits `i64` too.
const INDEX_LIMIT: u64 = isize::MAX as u64;

/// Reads a single label.
pub(super) fn label(fields: &mut Fields<'_>) -> Result<f64> {
    let (label, len) = fields.float::<f64>(0).ok_or_else(|| bad_label(fields))?;
    let exact = label.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if !exact && fields.parse::<i128>(0).is_some_and(|whole| whole != label as i128) {
        return Err(fields.bad("is a label too large for f64 to tell from its neighbours"));
    }
    if label.is_infinite() && !fields.is_a_word(0) {
        return Err(fields.bad("is a label too large for f64"));
    }
    fields.skip(len);
    Ok(label)
}

#[cold]
fn bad_label(fields: &Fields<'_>) -> Error {
    let field = fields.field();
    let is_feature = fields.digits().is_some_and(|(_, len)| {
        field.get(len) == Some(&b':') && fields.float::<f64>(len + 1).is_some()
    });
    let is_list = list(field).all(|class| class.is_some());
    // Classes have no sign and no zero in front, unlike the parts of `-1,5` and `1,05`.
    let is_padded =
        field.windows(3).any(|three| three.starts_with(b",0") && three[2].is_ascii_digit());
    let commas = field.iter().filter(|&&byte| byte == b',').count();
    fields.bad(if is_feature || field.starts_with(QUERY_PREFIX) {
        "stands where the row's label is missing; only a `ReadOptions::multilabel` file may \
         leave it out"
    } else if is_list && commas > 1 {
        "is not one label; rows with several need `ReadOptions::multilabel`"
    } else if is_list && !is_padded {
        "is not a label: a decimal number needs a point, and a list of classes needs \
         `ReadOptions::multilabel`"
    } else if field.contains(&b':') && field.iter().any(|byte| b",;|".contains(byte)) {
        "is not a label; the fields of a line need blanks between them"
    } else {
        "is not a label, which must be a number such as -1 or 0.5"
    })
}

/// Reads a list of classes below `limit`, which is empty if the line starts with a feature.
pub(super) fn classes(fields: &mut Fields<'_>, limit: Option<usize>) -> Result<Vec<i64>> {
    let field = fields.field();
    if field.contains(&b':') {
        return Ok(Vec::new());
    }
    let mut classes = Vec::new();
    for class in list(field) {
        let bad = || fields.bad("is not a list of classes from 0 up, such as 0,3,4");
        classes.try_push(class.ok_or_else(bad)?)?;
    }
    if let Some(limit) = limit
        && classes.iter().any(|&class| class as u64 >= limit as u64)
    {
        return Err(fields.bad(&format!("has a class beyond `ReadOptions::classes({limit})`")));
    }
    fields.skip(field.len());
    Ok(classes)
}

/// Whether the row that starts here has a query id, which follows its labels, if it has any.
pub(super) fn has_query_id(mut fields: Fields<'_>) -> bool {
    let label = fields.field();
    fields.skip(if label.contains(&b':') { 0 } else { label.len() });
    fields.rest().starts_with(QUERY_PREFIX)
}

/// Reads the query id. `expected` says whether the first row has one.
pub(super) fn query_id(fields: &mut Fields<'_>, expected: bool) -> Result<Option<i64>> {
    match (fields.rest().starts_with(QUERY_PREFIX), expected) {
        (false, false) => Ok(None),
        (false, true) => Err(fields.bad("stands where the rows before have a qid")),
        (true, false) => Err(fields.bad("is a qid, but the rows before have none")),
        (true, true) => {
            let id = fields.parse(QUERY_PREFIX.len());
            let id = id.ok_or_else(|| fields.bad("is not a qid that fits i64"))?;
            fields.skip(fields.field().len());
            Ok(Some(id))
        }
    }
}

/// Reads `index:value` as a column and a value.
#[inline(always)]
pub(super) fn feature<T: Float>(
    fields: &mut Fields<'_>,
    base: u64,
    dtype: DType,
) -> Result<(u64, T)> {
    let (index, digits) = fields
        .digits()
        .filter(|&(index, len)| index < INDEX_LIMIT && fields.rest().get(len) == Some(&b':'))
        .ok_or_else(|| bad_index(fields))?;
    if index < base {
        return Err(fields.bad(
            "has index 0, but indices start at 1; if this file's start at 0, set \
             `ReadOptions::zero_based(true)`",
        ));
    }
    let (value, len) =
        fields.float::<T>(digits + 1).ok_or_else(|| bad_value(fields, digits + 1))?;
    if overflows(value.into(), dtype) && !fields.is_a_word(digits) {
        return Err(fields.bad(&format!("is too large for {dtype}; see `ReadOptions::dtype`")));
    }
    fields.skip(len);
    Ok((index - base, value))
}

#[cold]
fn bad_index(fields: &Fields<'_>) -> Error {
    let digits = fields.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
    fields.bad(if digits > 0 && fields.rest().get(digits) == Some(&b':') {
        "has an index that is too large"
    } else if fields.float::<f64>(0).is_some() || fields.rest().starts_with(QUERY_PREFIX) {
        "is not a feature, which is written index:value; if it belongs to the next row, a line end \
         is missing, as when two files are joined without one"
    } else {
        "is not a feature, which is written index:value, as in 3:0.5"
    })
}

#[cold]
fn bad_value(fields: &Fields<'_>, start: usize) -> Error {
    let value = &fields.field()[start..];
    let is_number = |text: &[u8]| fast_float2::parse::<f64, _>(text).is_ok();
    let first = fast_float2::parse_partial::<f64, _>(value).map_or(0, |(_, len)| len);
    fields.bad(if first > 0 && is_number(&value[first..]) {
        "has a value that is not a number but two; if the second is a label, a line end is \
         missing, as when two files are joined without one"
    } else {
        "has a value that is not a number"
    })
}

/// The classes of a list, with `None` for a bad one. Some programs write them like `3.0`.
fn list(field: &[u8]) -> impl Iterator<Item = Option<i64>> {
    field.split(|&byte| byte == b',').map(|class| {
        let class = str::from_utf8(class.strip_suffix(b".0").unwrap_or(class)).ok()?;
        class.parse().ok().filter(|&class| (class as u64) < INDEX_LIMIT)
    })
}

/// Whether the value is infinite once it is rounded to `dtype`.
#[inline(always)]
pub(super) fn overflows(value: f64, dtype: DType) -> bool {
    // Up to the largest `f16`, every dtype has room.
    value.abs() > 65504.0
        && matches!(Scalar::Float(value).cast(dtype), Scalar::Float(x) if x.is_infinite())
}
