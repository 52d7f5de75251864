//! Chains of elementwise functions, run one link at a time.

use tenuis_core::Result;
use tenuis_core::internal::{Input, Layout, Link, MOST_LINKS, Storage, Term, View};

use super::map::map;
use crate::gpu::Gpu;

pub(super) fn chain(gpu: &Gpu, links: &[Link], inputs: &[Input<'_>], out: View<'_>) -> Result<()> {
    let layout = &Layout::contiguous(out.layout.shape().clone());
    let mut registers: [Option<Storage>; MOST_LINKS] = Default::default();
    for (position, link) in links.iter().enumerate() {
        let operand = |term: &Term| match *term {
            Term::Input(input) if matches!(inputs[input], Input::Output) => Input::Array(out),
            Term::Input(input) => inputs[input],
            Term::Scalar(value) => Input::Scalar(value),
            Term::Register(register) => {
                let storage = registers[register].as_ref().expect("an earlier link wrote it");
                Input::Array(View { storage, layout })
            }
        };
        let operands: Vec<_> = link.operands.iter().map(operand).collect();
        if position + 1 == links.len() {
            return map(gpu, link.function, link.compute, &operands, out);
        }
        let result = Storage::scratch(link.result, layout.size(), out.storage.device())?;
        map(gpu, link.function, link.compute, &operands, View { storage: &result, layout })?;
        registers[link.target] = Some(result);
    }
    Ok(())
}
