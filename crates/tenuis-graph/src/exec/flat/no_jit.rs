//! Without the feature `jit` there is no machine code.

use tenuis_core::Result;

use super::Flat;
use super::instruction::Slot;
use crate::exec::Value;

pub(super) enum MachineCode {}

impl MachineCode {
    pub(super) fn new(_: &Flat) -> Option<Self> {
        None
    }

    pub(super) fn would_reorder_sums(_: &Flat) -> bool {
        false
    }

    pub(super) fn run(&self, _: &Flat, _: &mut [Slot], _: usize, _: &[Value]) -> Result<usize> {
        match *self {}
    }
}
