//! `rolling_sum`.

use smallvec::smallvec;
use tenuis_core::device::{Attribute, Attributes, Lanes};
use tenuis_core::kernel::sum::LONGEST_RUN;
use tenuis_core::{Result, Shape, ensure};

use super::{Few, Rules, Saved, apply_composite, exactly, one, only};
use crate::cpu::rolling_sum;
use crate::prelude::*;
use crate::primitive::Type;

/// The sum of each run of `window` neighbours along an axis, in a dtype that sums are made in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RollingSum {
    pub(crate) window: usize,
    pub(crate) axis: usize,
}

impl Rules for RollingSum {
    fn key(&self) -> &'static str {
        "rolling_sum"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![
            ("window", Attribute::Count(&mut self.window)),
            ("axis", Attribute::Count(&mut self.axis))
        ]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let ([x], Self { window, axis }) = (exactly(operands)?, self);
        ensure!(*axis < x.shape.len(), Axis, "shape {} has no axis {axis}", x.shape);
        let (len, dtype) = (x.shape[*axis], x.dtype);
        ensure!((1..=len).contains(window), Value, "the window is {window}, not 1 to {len}");
        let is_wide = dtype == DType::I64 || (dtype.is_inexact() && dtype == dtype.widened());
        ensure!(is_wide, DType, "sums are not made in {dtype}");
        one(x.with_shape(x.shape.clone().with(*axis, len - window + 1)))
    }

    /// Cuts the axis into blocks as long as the window. A window is then the end of one block plus
    /// the start of the next, and no sum is ever subtracted.
    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let (x, &Self { window, axis }) = (operands[0], self);
        let (len, within) = (x.shape()[axis], axis as isize + 1);
        let blocks = len / window + 1;
        let whole = padded(&x.densified()?, axis, (0, blocks * window - len))?;
        let cut = whole.reshape(Shape::from(x.shape()).splice(axis, &[blocks, window]))?;
        let ends = cut.flip(within)?.cumsum(within)?.flip(within)?;
        let starts = padded(&cut.narrow(0, window - 1, within)?.cumsum(within)?, axis + 1, (1, 0))?;
        let from = |sums: V, start| {
            sums.reshape(whole.shape())?.narrow(start, len - window + 1, axis as isize)
        };
        one(from(ends, 0)?.try_add(from(starts, window)?)?)
    }

    fn saved(&self) -> Option<Saved> {
        Some(Saved::Nothing)
    }

    fn derivative<V: ArrayOps>(
        &self,
        _: &[&V],
        grads: &[Option<V>],
        _: &[bool],
    ) -> Result<Few<Option<V>>> {
        let g = padded(only(grads), self.axis, (self.window - 1, self.window - 1))?;
        one(Some(apply_composite(self.clone(), &[&g])?))
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        let dtype = match results[0].dtype {
            DType::C64 | DType::C128 => return Ok(None),
            DType::F32 if self.window > LONGEST_RUN => DType::F64,
            dtype => dtype,
        };
        let x = operands[0].packed(dtype)?;
        let sums = Dense::compute(results[0].clone().with_dtype(dtype), |out| {
            rolling_sum(x.flat(), Lanes::along(x.shape(), self.axis), self.window, out);
            Ok(())
        })?;
        one(sums.cast(results[0].dtype)?).map(Some)
    }
}

fn padded<V: Join>(x: &V, axis: usize, widths: (usize, usize)) -> Result<V> {
    let on_axis = |other| if other == axis { widths } else { (0, 0) };
    x.pad((0..x.ndim()).map(on_axis).collect::<Vec<_>>(), 0)
}
