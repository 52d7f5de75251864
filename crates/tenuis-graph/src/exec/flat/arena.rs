//! Letting values that are not alive together share a buffer, which keeps a step in the cache.

use std::collections::HashMap;

use super::builder::{Buffer, Role};
use super::instruction::Instruction;

/// Renames temporaries to earlier ones of their size that are no longer read. Jumps only go
/// forward, so a buffer is dead after its last mention. One that nothing mentions is left with no
/// memory.
pub(super) fn share_buffers(buffers: &mut [Buffer], step: &mut [Instruction]) {
    let mut last_mention = vec![0; buffers.len()];
    for (position, instruction) in step.iter_mut().enumerate() {
        instruction.buffers().into_iter().for_each(|buffer| last_mention[*buffer] = position);
    }
    let mut free: HashMap<usize, Vec<usize>> = HashMap::new();
    let mut homes: Vec<Option<usize>> = vec![None; buffers.len()];
    for (position, instruction) in step.iter_mut().enumerate() {
        let mut done = Vec::new();
        for buffer in
            instruction.buffers().into_iter().filter(|at| buffers[**at].role == Role::Temporary)
        {
            let (own, spare) = (*buffer, free.entry(buffers[*buffer].bytes).or_default());
            *buffer = *homes[own].get_or_insert_with(|| spare.pop().unwrap_or(own));
            if last_mention[own] == position && !done.contains(buffer) {
                done.push(*buffer);
            }
        }
        done.into_iter().for_each(|home| free.entry(buffers[home].bytes).or_default().push(home));
    }
    for (own, (buffer, home)) in buffers.iter_mut().zip(homes).enumerate() {
        if buffer.role == Role::Temporary && home != Some(own) {
            buffer.bytes = 0;
        }
    }
}
