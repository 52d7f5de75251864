//! Neighbouring links of a chain as one loop, whose running value stays in vector registers.
//!
//! The loop takes a tile of several vectors through all its steps, so choosing a step costs little
//! beside doing it. Each step rounds as its function would alone: there is no fused multiply-add.

#![allow(unsafe_code)]

use bytemuck::{Zeroable, cast_slice_mut};
use smallvec::SmallVec;
use tenuis_core::device::{MOST_LINKS, MapFn};
use tenuis_core::kernel::simd::{Isa, OneLane, Simd, Vectors};
use tenuis_core::{BinaryOp, DType, UnaryOp, with_vectors};

use crate::cpu::matmul::VECTOR_BYTES;
use crate::math::Real;

/// The vectors of a tile. They take half of AVX2's registers.
const TILE: usize = 8;

/// The same beside an exponential, which needs the other registers. Only loops with such tiles have
/// code for it, or the compiler would keep the running value in memory for every step.
const SHORT_TILE: usize = 4;

/// The size of a tile of the widest vectors.
pub(super) const TILE_BYTES: usize = TILE * VECTOR_BYTES;

/// A link takes at most a store, a load and its own step.
const MOST_STEPS: usize = 3 * MOST_LINKS;

/// What a step does to the running value.
#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Load,
    LoadSum,
    LoadDifference,
    LoadProduct,
    Add,
    AddProduct,
    Sub,
    SubProduct,
    SubFrom,
    Mul,
    MulBySum,
    MulByDifference,
    Div,
    DivInto,
    Store,
    Neg,
    Abs,
    Square,
    Relu,
    Sqrt,
    Exp,
    Tanh,
    Sigmoid,
}

impl Action {
    /// The action of a function whose operand at `position` is the running value.
    pub(super) fn of(function: MapFn, position: usize) -> Option<Self> {
        Some(match (function, position) {
            (MapFn::Binary(BinaryOp::Add), _) => Self::Add,
            (MapFn::Binary(BinaryOp::Mul), _) => Self::Mul,
            (MapFn::Binary(BinaryOp::Sub), 0) => Self::Sub,
            (MapFn::Binary(BinaryOp::Sub), _) => Self::SubFrom,
            (MapFn::Binary(BinaryOp::Div), 0) => Self::Div,
            (MapFn::Binary(BinaryOp::Div), _) => Self::DivInto,
            (MapFn::Unary(UnaryOp::Neg), _) => Self::Neg,
            (MapFn::Unary(UnaryOp::Abs), _) => Self::Abs,
            (MapFn::Unary(UnaryOp::Square), _) => Self::Square,
            (MapFn::Unary(UnaryOp::Relu), _) => Self::Relu,
            (MapFn::Unary(UnaryOp::Sqrt), _) => Self::Sqrt,
            (MapFn::Unary(UnaryOp::Exp), _) => Self::Exp,
            (MapFn::Unary(UnaryOp::Tanh), _) => Self::Tanh,
            (MapFn::Unary(UnaryOp::Sigmoid), _) => Self::Sigmoid,
            _ => return None,
        })
    }

    fn is_exponential(self) -> bool {
        matches!(self, Self::Exp | Self::Tanh | Self::Sigmoid)
    }

    /// The same with a function of two operands in place of its one, if there is such an action.
    pub(super) fn taking(self, function: MapFn) -> Option<Self> {
        let MapFn::Binary(op) = function else { return None };
        Some(match (self, op) {
            (Self::Load, BinaryOp::Add) => Self::LoadSum,
            (Self::Load, BinaryOp::Sub) => Self::LoadDifference,
            (Self::Load, BinaryOp::Mul) => Self::LoadProduct,
            (Self::Add, BinaryOp::Mul) => Self::AddProduct,
            (Self::Sub, BinaryOp::Mul) => Self::SubProduct,
            (Self::Mul, BinaryOp::Add) => Self::MulBySum,
            (Self::Mul, BinaryOp::Sub) => Self::MulByDifference,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) action: Action,
    pub(super) operands: [Operand; 2],
}

/// So many blocks from the start of one of [`Memory::areas`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Operand {
    pub(super) area: u8,
    pub(super) block: u8,
}

/// Where the operands are.
pub(super) struct Memory {
    pub(super) areas: [*mut u8; 16],
    /// How many areas have a place for each element. In the others, all tiles share the first.
    pub(super) long: u8,
    pub(super) block_bytes: usize,
}

impl Memory {
    #[inline(always)]
    fn locate(&self, Operand { area, block }: Operand) -> Address {
        let start = self.areas[usize::from(area) % self.areas.len()];
        let mask = if area < self.long { usize::MAX } else { 0 };
        Address { start: start.wrapping_add(usize::from(block) * self.block_bytes), mask }
    }
}

/// Element `at` of an operand is `at & mask` elements from its start.
#[derive(Clone, Copy)]
struct Address {
    start: *mut u8,
    mask: usize,
}

/// Takes `len` elements of `f32` or `f64` through the steps, and writes the running value to `result`.
///
/// # Safety
/// Each operand that a step uses has so many elements, or [`TILE_BYTES`] if its area is not long.
/// Those of `result`, and of the first operand of a store, can be written.
#[inline(never)]
pub(super) unsafe fn run(
    steps: &[Step],
    result: Operand,
    dtype: DType,
    memory: &Memory,
    len: usize,
) {
    let mut located = SmallVec::<[_; MOST_STEPS]>::new();
    located
        .extend(steps.iter().map(|step| (step.action, step.operands.map(|it| memory.locate(it)))));
    let work = Work { steps: &located, result: memory.locate(result), len };
    // SAFETY: the caller vouches for the operands.
    unsafe { if dtype == DType::F32 { work.run::<f32>() } else { work.run::<f64>() } }
}

/// The arguments of [`run`], located once for all tiles. Its conditions are those of all methods here.
#[derive(Clone, Copy)]
struct Work<'a> {
    steps: &'a [(Action, [Address; 2])],
    result: Address,
    len: usize,
}

impl Work<'_> {
    #[inline(always)]
    unsafe fn run<T: Float>(self) {
        // SAFETY: the caller vouches for the operands.
        with_vectors!(|simd| unsafe {
            let isa = Isa::of(simd);
            let is_light = !self.steps.iter().any(|(action, _)| action.is_exponential());
            let done = if is_light { self.tiles::<T, _, TILE>(simd, isa, 0) } else { 0 };
            let done = self.tiles::<T, _, SHORT_TILE>(simd, isa, done);
            let done = self.tiles::<T, _, 1>(simd, isa, done);
            self.tiles::<T, _, 1>(OneLane, isa, done);
        });
    }

    /// Goes on from element `at` while there are whole tiles, and says how far it came.
    #[inline(always)]
    unsafe fn tiles<T: Float, S: Simd, const WIDTH: usize>(
        self,
        simd: S,
        isa: Isa,
        mut at: usize,
    ) -> usize {
        let (mut value, tile_len) = ([T::Vector::<S>::zeroed(); WIDTH], WIDTH * T::lanes::<S>());
        let (add, sub, mul, div) = (T::vector_add, T::vector_sub, T::vector_mul, T::vector_div);
        while at + tile_len <= self.len {
            let tile = |&Address { start, mask }: &Address| {
                start.cast::<T>().wrapping_add(at & mask).cast::<T::Vector<S>>()
            };
            macro_rules! store {
                ($operand:expr) => {{
                    let target = tile($operand);
                    for nth in 0..WIDTH {
                        // SAFETY: the caller vouches for the operand, and the tile is within `len`.
                        unsafe { target.add(nth).write_unaligned(value[nth]) };
                    }
                }};
            }
            for (action, operands) in self.steps {
                macro_rules! each_vector {
                    (|$own:pat_param $(, $operand:ident)+| $next:expr) => {{
                        let [$($operand,)+ ..] = operands;
                        $(let $operand = tile($operand);)+
                        for nth in 0..WIDTH {
                            // SAFETY: as for a store, and any bits are a vector.
                            $(let $operand = unsafe { $operand.add(nth).read_unaligned() };)+
                            let $own = value[nth];
                            value[nth] = $next;
                        }
                    }};
                }
                // The copy keeps `value` out of memory, should the compiler leave this a loop.
                macro_rules! each_lane {
                    (|$x:ident| $next:expr) => {{
                        let mut copy = value;
                        for lane in cast_slice_mut::<_, T>(&mut copy) {
                            let $x = *lane;
                            *lane = $next;
                        }
                        value = copy;
                    }};
                }
                match action {
                    Action::Load => each_vector!(|_, a| a),
                    Action::LoadSum => each_vector!(|_, a, b| add(simd, a, b)),
                    Action::LoadDifference => each_vector!(|_, a, b| sub(simd, a, b)),
                    Action::LoadProduct => each_vector!(|_, a, b| mul(simd, a, b)),
                    Action::Add => each_vector!(|x, a| add(simd, x, a)),
                    Action::AddProduct => each_vector!(|x, a, b| add(simd, x, mul(simd, a, b))),
                    Action::Sub => each_vector!(|x, a| sub(simd, x, a)),
                    Action::SubProduct => each_vector!(|x, a, b| sub(simd, x, mul(simd, a, b))),
                    Action::SubFrom => each_vector!(|x, a| sub(simd, a, x)),
                    Action::Mul => each_vector!(|x, a| mul(simd, x, a)),
                    Action::MulBySum => each_vector!(|x, a, b| mul(simd, x, add(simd, a, b))),
                    Action::MulByDifference => {
                        each_vector!(|x, a, b| mul(simd, x, sub(simd, a, b)));
                    }
                    Action::Div => each_vector!(|x, a| div(simd, x, a)),
                    Action::DivInto => each_vector!(|x, a| div(simd, a, x)),
                    Action::Store => store!(&operands[0]),
                    Action::Neg => each_lane!(|x| -x),
                    Action::Abs => each_lane!(|x| x.abs()),
                    Action::Square => each_lane!(|x| x * x),
                    Action::Relu => each_lane!(|x| if x < T::zero() { T::zero() } else { x }),
                    Action::Sqrt => each_lane!(|x| x.sqrt()),
                    Action::Exp | Action::Tanh | Action::Sigmoid if WIDTH > SHORT_TILE => {
                        unreachable!("these steps take short tiles")
                    }
                    Action::Exp => each_lane!(|x| T::fast_exp(isa, x)),
                    Action::Tanh => each_lane!(|x| T::fast_tanh(isa, x)),
                    Action::Sigmoid => each_lane!(|x| T::fast_sigmoid(isa, x)),
                }
            }
            store!(&self.result);
            at += tile_len;
        }
        at
    }
}

trait Float: Real + Vectors {
    fn vector_div<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
}

impl Float for f32 {
    #[inline(always)]
    fn vector_div<S: Simd>(simd: S, a: S::f32s, b: S::f32s) -> S::f32s {
        simd.div_f32s(a, b)
    }
}

impl Float for f64 {
    #[inline(always)]
    fn vector_div<S: Simd>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s {
        simd.div_f64s(a, b)
    }
}
