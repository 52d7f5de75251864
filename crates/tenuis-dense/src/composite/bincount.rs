//! `bincount`.

use smallvec::smallvec;
use tenuis_core::Result;
use tenuis_core::device::{Attribute, Attributes};

use super::{Few, Rules, exactly, one};
use crate::cpu::bincount::bincount;
use crate::eval::packed_indices;
use crate::prelude::*;
use crate::primitive::{Primitive, Type};

/// From integers to how often each of `0..bins` occurs among them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BinCount {
    /// The length of the result.
    pub bins: usize,
}

impl BinCount {
    fn positions(&self) -> Primitive {
        Primitive::Positions { op: self.key(), len: self.bins, wrap: false }
    }
}

impl Rules for BinCount {
    fn key(&self) -> &'static str {
        "bincount"
    }

    fn attributes(&mut self) -> Attributes<'_> {
        smallvec![("bins", Attribute::Count(&mut self.bins))]
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        one(self.positions().result_type(operands)?.with_shape(self.bins))
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        let &[ids] = exactly(operands)?;
        let ids = V::apply(self.positions(), &[&ids.densified()?])?;
        let zeros = V::zeros(self.bins, (DType::I64, ids.device()))?;
        one(zeros.index_add(&ids, &ids.ones_like()?, 0)?)
    }

    fn cpu_kernel(&self, operands: &[&Dense], _: &[Type]) -> Result<Option<Few<Dense>>> {
        let counts = bincount(packed_indices(operands[0])?.flat(), self.bins)?;
        counts.map(|counts| one(Dense::from_storage(counts, self.bins))).transpose()
    }
}
