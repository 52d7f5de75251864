//! `segment_max` and `segment_min`.

use smallvec::smallvec;
use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{Attribute, Attributes};
use tenuis_core::{Result, Side};

use super::{Few, Rules, ensure_type, exactly, one};
use crate::api::iota;
use crate::cpu::{are_positions, row_extremes};
use crate::prelude::*;
use crate::primitive::{Primitive, Type};

/// The extreme of each group of the first operand's rows. The second has their groups, as `i64`
/// below `count`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SegmentExtreme {
    pub(crate) count: usize,
    pub(crate) largest: bool,
}

impl SegmentExtreme {
    fn op(&self) -> ReduceOp {
        if self.largest { ReduceOp::Max } else { ReduceOp::Min }
    }
}

impl Rules for SegmentExtreme {
    fn key(&self) -> &'static str {
        "segment_extreme"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![
            ("count", Attribute::Count(&mut self.count)),
            ("largest", Attribute::Flag(&mut self.largest))
        ]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x, ids] = exactly(operands)?;
        let offsets = ids.with_shape(self.count.saturating_add(1));
        let result = Primitive::Segment(self.op()).result_type(&[x.clone(), offsets])?;
        ensure_type("list of groups", ids, &x.with_shape(x.shape[0]).with_dtype(DType::I64))?;
        one(result)
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[x, ids] = exactly(operands)?;
        let (order, groups) =
            (ids.argsort(0)?, iota::<V>(self.count.saturating_add(1), x.device())?);
        let offsets = ids.take(&order, 0)?.searchsorted(&groups, Side::Left)?;
        one(V::apply(Primitive::Segment(self.op()), &[&x.take(&order, 0)?, &offsets])?)
    }

    fn is_inlined(&self) -> bool {
        true
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        let (dtype, ids) = (results[0].dtype.widened(), operands[1].contiguous()?);
        if !dtype.is_float() || !are_positions(ids.as_slice()?, self.count) {
            return Ok(None);
        }
        let x = operands[0].packed(dtype)?;
        let extremes = Dense::compute(results[0].clone().with_dtype(dtype), |out| {
            row_extremes(self.op(), x.flat(), ids.as_slice()?, out)
        })?;
        one(extremes.cast(results[0].dtype)?).map(Some)
    }
}
