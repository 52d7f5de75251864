//! `sort`.

use tenuis_core::Result;

use super::{Few, Rules, exactly, last_axis, one};
use crate::cpu::sort_values;
use crate::prelude::*;
use crate::primitive::{Primitive, Type};

/// The elements in ascending order along the last axis. A gradient needs their positions, so it
/// takes the definition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sort;

impl Rules for Sort {
    fn key(&self) -> &'static str {
        "sort"
    }

    fn result_types(&self, operands: &[Type]) -> Result<Few<Type>> {
        let [x] = exactly(operands)?;
        Primitive::ArgSort { descending: false, keep: last_axis(x)? }.result_type(operands)?;
        one(x.clone())
    }

    fn define<V: ArrayOps>(&self, operands: &[&V]) -> Result<Few<V>> {
        one(operands[0].gather(&operands[0].argsort(-1)?, -1)?)
    }

    fn is_inlined(&self) -> bool {
        true
    }

    fn cpu_kernel(&self, operands: &[&Dense], results: &[Type]) -> Result<Option<Few<Dense>>> {
        let (x, row_len) = (operands[0].packed(results[0].dtype)?, last_axis(&results[0])?);
        one(Dense::compute(results[0].clone(), |out| sort_values(x.flat(), row_len, out))?)
            .map(Some)
    }
}
