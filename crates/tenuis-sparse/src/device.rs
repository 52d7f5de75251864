//! An accelerator's kernels for the hot cases: the counterpart of [`cpu`](crate::cpu).
//!
//! Each gives `None` for operands on the host or of a kind that it does not serve.

use tenuis_core::Result;
use tenuis_core::device::{Accelerator, IdBags, SemiParts};
use tenuis_core::kernel::Storage;
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::kernel::tuning::TRANSPOSE_FROM_TERMS;
use tenuis_dense::backend::Type;
use tenuis_dense::prelude::*;

use crate::padding::padded_to;
use crate::pattern::{Compressed, Grouped, PLACES_PER_BYTE, Ragged};

/// Whether products in this dtype have kernels of their own on this device.
pub(crate) fn is_tuned(dtype: DType, device: &Device) -> bool {
    !device.is_cpu() && dtype.is_float()
}

#[expect(unsafe_code)]
fn accelerator_of(x: &Dense) -> Option<&'static dyn Accelerator> {
    // SAFETY: patterns are validated when they are made, and type rules fit the factors to them.
    // Each function here checks the size of the values.
    unsafe { x.device().accelerator() }
}

/// The accelerator, if it multiplies this pattern and this matrix in `dtype`.
fn multiplier(pattern: &Ragged, dense: &Dense, dtype: DType) -> Option<&'static dyn Accelerator> {
    let has_terms = pattern.len() > 0 && dense.shape()[1] > 0;
    accelerator_of(dense).filter(|_| dtype.is_float() && has_terms)
}

/// A device follows a pattern without checks, and values can be replaced through
/// [`values_mut`](crate::Array::values_mut). So they are counted before each kernel.
#[track_caller]
fn assert_size(values: &Dense, size: usize) {
    assert_eq!(values.layout().size(), size, "the values fit the pattern");
}

/// CSR or BSR × dense. The values are `[entries]` or `[blocks, height, depth]`. Blocks
/// so deep that a sum over one would drift are not served.
pub(crate) fn matmul(
    pattern: &Ragged,
    values: &Dense,
    dense: &Dense,
    dtype: DType,
) -> Result<Option<Dense>> {
    let Some(accelerator) = multiplier(pattern, dense, dtype) else { return Ok(None) };
    let (values, dense, width) = (values.packed(dtype)?, dense.packed(dtype)?, dense.shape()[1]);
    let block: [usize; 2] = values.shape()[1..].try_into().unwrap_or([1, 1]);
    if block[1] > LONGEST_RUN {
        return Ok(None);
    }
    assert_size(&values, pattern.len() * block[0] * block[1]);
    assert_eq!(dense.shape()[0], pattern.places * block[1], "the blocks fit the factor");
    let result = Type { shape: [pattern.lanes() * block[0], width].into(), ..Type::of(&*dense) };
    let matrix = pattern.parts(&values);
    let product = Dense::compute(result, |out| match block {
        [1, 1] => accelerator.spmm(matrix, dense.flat(), width, out),
        _ => accelerator.bsr_mm(matrix, block, dense.flat(), width, out),
    });
    product.map(Some)
}

/// Semi-structured lanes × dense, or the transpose of that if `transposes`. Neither is empty. The
/// dtype is a half or `f32`, or `i32` for two factors of `i8`.
pub(crate) fn semi_matmul(
    pattern: &Grouped,
    values: &Dense,
    dense: &Dense,
    dtype: DType,
    transposes: bool,
) -> Result<Option<Dense>> {
    /// `f32` has no sparse instruction, so past this many columns the dense product is the quicker.
    const FEW_COLUMNS: usize = 16;
    /// Two groups that each keep their first two places.
    const FIRST_PLACES: u8 = 0b0100_0100;
    let (rows, width) = (pattern.lanes(), dense.shape()[1]);
    let accelerator = accelerator_of(dense);
    let Some(accelerator) = accelerator.filter(|_| dtype != DType::F32 || width <= FEW_COLUMNS)
    else {
        return Ok(None);
    };
    assert_eq!(values.shape(), [rows, pattern.kept], "the values fit the pattern");
    let own = if dtype == DType::I32 { DType::I8 } else { dtype };
    let step = SemiParts::STEP_BYTES / own.size();
    let prepared = |x: &Dense, dtype: DType, unit: usize, fill: u8| -> Result<Dense> {
        let x = padded_to(x, [1, unit], fill)?;
        let is_ready = x.dtype() == dtype && x.is_contiguous() && x.flat().start == 0;
        if is_ready { Ok(x) } else { x.copied(dtype) }
    };
    let values = prepared(values, own, step / 2, 0)?;
    let codes = prepared(&pattern.codes, DType::U8, step / PLACES_PER_BYTE, FIRST_PLACES)?;
    let vectors = prepared(&dense.t()?, own, step, 0)?;
    let matrix = SemiParts { values: values.flat(), codes: codes.flat(), rows };
    let shape = if transposes { [width, rows] } else { [rows, width] };
    let result = Type::of(dense).with_shape(shape).with_dtype(dtype);
    let product =
        Dense::compute(result, |out| accelerator.semi_mm(matrix, vectors.flat(), transposes, out));
    product.map(Some)
}

/// CSC × dense: the occupied rows and their products.
pub(crate) fn scatter_matmul(
    pattern: &Ragged,
    values: &Dense,
    dense: &Dense,
    dtype: DType,
) -> Result<Option<(Dense, Dense)>> {
    let (bags, dtypes) = (Some([&pattern.indptr, values]), [pattern.indices.dtype(), dtype]);
    if let Some(found) = sum_by_id(&pattern.indices, pattern.places, bags, dense, dtypes)? {
        return Ok(Some(found));
    }
    // A large matrix is likely to be used again, and its pattern then has the transpose ready.
    let is_large = pattern.len() >= pattern.places.max(TRANSPOSE_FROM_TERMS);
    let accelerator = multiplier(pattern, dense, dtype).filter(|_| !is_large);
    let Some(accelerator) = accelerator else { return Ok(None) };
    let (values, dense, width) = (values.packed(dtype)?, dense.packed(dtype)?, dense.shape()[1]);
    assert_size(&values, pattern.len());
    let [rows, sums] =
        accelerator.transposed_spmm(pattern.parts(&values), pattern.places, dense.flat(), width)?;
    let shape = [rows.len(), width];
    Ok(Some((vector(rows), Dense::from_storage(sums, shape))))
}

/// The distinct `ids` of a small batch, which are positions below `limit`, and for each the sum of its
/// bags' rows of `dense`. The bags have valid offsets and a weight for each id, or else one length.
/// The results have the two dtypes.
pub(crate) fn sum_by_id(
    ids: &Dense,
    limit: usize,
    bags: Option<[&Dense; 2]>,
    dense: &Dense,
    [index, dtype]: [DType; 2],
) -> Result<Option<(Dense, Dense)>> {
    let has_terms = ids.shape()[0] > 0 && !dense.shape().contains(&0);
    let accelerator = accelerator_of(dense).filter(|_| dtype.is_float() && has_terms);
    let Some(accelerator) = accelerator.filter(|_| ids.shape()[0] <= IdBags::MOST_IDS) else {
        return Ok(None);
    };
    let (ids, dense, width) = (ids.contiguous()?, dense.packed(dtype)?, dense.shape()[1]);
    let offsets = bags.map(|[offsets, _]| offsets.contiguous()).transpose()?;
    let weights = bags.map(|[_, weights]| weights.packed(dtype)).transpose()?;
    if let (Some(offsets), Some(weights)) = (&offsets, &weights) {
        assert_size(offsets, dense.shape()[0] + 1);
        assert_size(weights, ids.shape()[0]);
    }
    let (offsets, weights) =
        (offsets.as_ref().map(Dense::flat), weights.as_deref().map(Dense::flat));
    let bags = IdBags { ids: ids.flat(), limit, offsets, weights };
    Ok(accelerator.sum_by_id(bags, dense.flat(), width, index)?.map(|[ids, sums]| {
        let shape = [ids.len(), width];
        (vector(ids), Dense::from_storage(sums, shape))
    }))
}

/// Has an accelerator keep a pattern's offsets on the host too, which then knows how many entries
/// any lanes have without a wait.
pub(crate) fn keep_offsets_on_host(pattern: &Ragged) -> Result<()> {
    let storage = pattern.indptr.view().storage;
    accelerator_of(&pattern.indptr).map_or(Ok(()), |accelerator| accelerator.keep_on_host(storage))
}

/// For each entry, the dot product of its lane's row of `by_lane` and its place's of `by_place`.
pub(crate) fn sddmm(
    pattern: &Ragged,
    by_lane: &Dense,
    by_place: &Dense,
    dtype: DType,
) -> Result<Option<Dense>> {
    let Some(accelerator) = multiplier(pattern, by_lane, dtype) else { return Ok(None) };
    let (lhs, rhs, width) = (by_lane.packed(dtype)?, by_place.packed(dtype)?, by_lane.shape()[1]);
    let result = Type { shape: pattern.len().into(), ..Type::of(&*lhs) };
    let dots = Dense::compute(result, |out| {
        accelerator.sddmm(pattern.parts(&pattern.indices), lhs.flat(), rhs.flat(), width, out)
    });
    dots.map(Some)
}

/// `picks` are `i64` positions of lanes.
pub(crate) fn take_lanes(
    pattern: &Compressed,
    values: &Dense,
    picks: &Dense,
) -> Result<Option<(Compressed, Dense)>> {
    let accelerator = accelerator_of(values).filter(|_| values.is_contiguous());
    let Some(accelerator) = accelerator else { return Ok(None) };
    assert_size(values, pattern.len());
    let parts = accelerator.take_rows(pattern.parts(values), picks.packed(DType::I64)?.flat())?;
    let [indptr, indices, values] = parts.map(vector);
    Ok(Some((Compressed::new(indptr, indices, pattern.places), values)))
}

fn vector(storage: Storage) -> Dense {
    let len = storage.len();
    Dense::from_storage(storage, len)
}
