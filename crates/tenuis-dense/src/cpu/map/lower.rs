//! From the links of a chain to calls of loops, with the conversions between them.

use smallvec::SmallVec;
use tenuis_core::device::{Link, MOST_LINKS, Term};
use tenuis_core::{DType, Scalar};

use super::{Kernel, Map, cast, cost};

/// Where a call finds a block.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Input(u8),
    Register(u8),
    Constant(u8),
}

/// One call of a loop. Each operand and the target come with the size of their elements.
#[derive(Clone, Copy, Debug)]
pub(super) struct KernelCall {
    pub(super) kernel: Kernel,
    pub(super) operands: [(Place, u8); 3],
    pub(super) target: (u8, u8),
    /// The work for one element, in additions.
    pub(super) cost: u8,
}

/// Turns a chain's links into kernel calls.
pub(super) struct Lowering<'a> {
    pub(super) calls: SmallVec<[KernelCall; 16]>,
    /// The value and the dtype of each [`Place::Constant`].
    pub(super) scalars: SmallVec<[(Scalar, DType); 4]>,
    inputs: &'a [DType],
    /// For each register that the links name, the one that stands for it, and the dtype in it.
    registers: [(usize, DType); MOST_LINKS],
    /// The first of the registers that hold values on their way to and from a loop's dtypes.
    spare: usize,
}

impl<'a> Lowering<'a> {
    pub(super) fn of(mut links: &[Link], inputs: &'a [DType]) -> Self {
        let mut lowering = Self {
            calls: SmallVec::new(),
            scalars: SmallVec::new(),
            inputs,
            registers: std::array::from_fn(|register| (register, DType::Bool)),
            spare: links.iter().fold(0, |count, link| count.max(link.target + 1)),
        };
        while let [link, rest @ ..] = links {
            links = rest;
            if let [second, later @ ..] = rest
                && let Some((map, terms)) = pair(link, second, later)
            {
                // The second's target may be one of the first's operands, but the first's is free.
                lowering.push(map, &terms, link, second.result);
                lowering.registers.swap(link.target, second.target);
                links = later;
            } else {
                let first = lowering.dtype(link.operands[0]).unwrap_or(link.compute);
                lowering.push(
                    Map::new(link.function, link.compute, first),
                    &link.operands,
                    link,
                    link.result,
                );
            }
        }
        lowering
    }

    /// The dtype of an operand. A scalar has none: it takes the one that its reader wants.
    fn dtype(&self, term: Term) -> Option<DType> {
        match term {
            Term::Input(input) => Some(self.inputs[input]),
            Term::Register(register) => Some(self.registers[register].1),
            Term::Scalar(_) => None,
        }
    }

    /// Appends a loop that leaves a value of dtype `result` in the target of `link`.
    fn push(&mut self, map: Map, terms: &[Term], link: &Link, result: DType) {
        let (mut operands, mut spare) = ([(Place::Input(0), 0); 3], self.spare);
        for ((operand, &term), wanted) in operands.iter_mut().zip(terms).zip(map.reads) {
            let mut place = match term {
                Term::Input(input) => Place::Input(input as u8),
                Term::Register(register) => Place::Register(self.registers[register].0 as u8),
                Term::Scalar(value) => {
                    self.scalars.push((value, wanted));
                    Place::Constant(self.scalars.len() as u8 - 1)
                }
            };
            if let Some(own) = self.dtype(term).filter(|&own| own != wanted) {
                self.convert(place, own, spare, wanted);
                (place, spare) = (Place::Register(spare as u8), spare + 1);
            }
            *operand = (place, wanted.size() as u8);
        }
        self.registers[link.target].1 = result;
        let (register, is_final) = (self.registers[link.target].0, map.writes == result);
        let target = (if is_final { register } else { spare } as u8, map.writes.size() as u8);
        self.calls.push(KernelCall {
            kernel: map.kernel,
            operands,
            target,
            cost: cost(link.function) as u8,
        });
        if !is_final {
            self.convert(Place::Register(target.0), map.writes, register, result);
        }
    }

    fn convert(&mut self, source: Place, from: DType, target: usize, to: DType) {
        self.calls.push(KernelCall {
            kernel: Kernel::Unary(cast(from, to)),
            operands: [(source, from.size() as u8); 3],
            target: (target as u8, to.size() as u8),
            cost: 1,
        });
    }
}

/// One loop for two links, and its operands, if only the second reads the first.
fn pair(first: &Link, second: &Link, later: &[Link]) -> Option<(Map, [Term; 3])> {
    let between = Term::Register(first.target);
    let (&[a, b], &[left, right]) = (&first.operands[..], &second.operands[..]) else {
        return None;
    };
    let mut while_it_lives = later.iter().take_while(|link| link.target != first.target);
    let is_read_once = (left == between) != (right == between)
        && !while_it_lives.any(|link| link.operands.contains(&between));
    if !is_read_once || [first.compute, first.result] != [second.compute; 2] {
        return None;
    }
    let map = Map::pair(first.function, second.function, right == between, second.compute)?;
    Some((map, [a, b, if right == between { left } else { right }]))
}
