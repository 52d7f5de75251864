//! The softmax of rows: `softmax.cu`.

use tenuis_core::Result;
use tenuis_core::device::{Attribute, Flat, FusedCall};
use tenuis_core::kernel::Storage;

use super::arguments::{Array, kind};
use super::reduce::team_for_row;
use crate::gpu::Gpu;
use crate::twin::twins;

twins! {
    struct Softmax {
        input: Array,
        out: Array,
        rows: usize,
        row_len: usize,
        team: i32,
        is_log: bool,
    }
}

pub(super) fn softmax(gpu: &Gpu, call: FusedCall<'_>) -> Result<Option<Vec<Storage>>> {
    let ([(_, Attribute::Flag(is_log))], [x]) = (call.attributes, call.operands) else {
        unreachable!("a softmax has one flag and one operand")
    };
    let (dtype, layout, is_log) = (x.storage.dtype(), x.layout, **is_log);
    if !dtype.is_float() || !layout.is_contiguous() {
        return Ok(None);
    }
    let input = Flat { storage: x.storage, start: layout.offset(), len: layout.size() };
    let mut result = Storage::scratch(dtype, input.len, x.storage.device())?;
    let (row_len, out) = (layout.shape()[layout.shape().len() - 1], (&mut result).into());
    let (rows, team) = (input.len / row_len, team_for_row(row_len, dtype));
    let job = Softmax { input: input.into(), out, rows, row_len, team: team as i32, is_log };
    gpu.launch_teams(&job, kind(dtype), rows, team).map(|()| Some(vec![result]))
}
