//! Elementwise formulas on large arrays, in one pass over memory.
//!
//! A derivative or a density is written as a dozen operations, and each would read and write whole
//! arrays. On [`Deferred`] values they are only noted, and run as a [`Chain`] once a result is
//! needed. That changes no bit of it.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use tenuis_core::backend::element_count;
use tenuis_core::kernel::tuning::DEFERRED_ELEMENTS;
use tenuis_core::{MatMul, Result, Shape};

use super::{Backend, assign_anew};
use crate::chain::{Chain, ChainNode, ChainValue};
use crate::composite::{Composite, Few};
use crate::prelude::*;
use crate::primitive::{Primitive, Type};

/// A value whose elementwise functions wait to be fused, if they are of large arrays that are
/// [plain](ArrayLike::as_plain). All else is carried out at once.
#[derive(Clone, Debug)]
pub struct Deferred<V>(State<V>);

#[derive(Clone, Debug)]
enum State<V> {
    Ready(V),
    Noted(Rc<Node<V>>),
}

#[derive(Debug)]
struct Node<V> {
    op: Primitive,
    /// They are let go once there is a value.
    operands: RefCell<Vec<Deferred<V>>>,
    ty: Type,
    value: OnceCell<V>,
}

impl<V: ArrayLike> Deferred<V> {
    /// Wraps a value.
    pub fn new(value: V) -> Self {
        Self(State::Ready(value))
    }

    /// The value, worked out.
    pub fn finish(self) -> Result<V> {
        match self.0 {
            State::Ready(value) => Ok(value),
            State::Noted(_) => self.value().cloned(),
        }
    }

    fn value(&self) -> Result<&V> {
        let node = match self.look() {
            Ok(value) => return Ok(value),
            Err(node) => node,
        };
        // A part that has got its value since counts as one more input.
        let value = node.shortened()?.run()?;
        node.operands.take();
        Ok(node.value.get_or_init(|| value))
    }

    /// The value if it is known, and otherwise how to get it.
    fn look(&self) -> Result<&V, &Node<V>> {
        match &self.0 {
            State::Ready(value) => Ok(value),
            State::Noted(node) => node.value.get().ok_or(node),
        }
    }

    /// The result of `op` as a noted value, if it pays to wait.
    fn noted(op: &Primitive, inputs: &[&Self]) -> Result<Option<Self>> {
        let size = |x: &Self| element_count(x.shape()).unwrap_or(0);
        let may_wait = |x: &&Self| x.look().map_or(true, |value| value.as_plain().is_some());
        if !(inputs.iter().any(|x| size(x) >= DEFERRED_ELEMENTS) && inputs.iter().all(may_wait)) {
            return Ok(None);
        }
        let types = Few::from_iter(inputs.iter().map(|&x| Type::of(x)));
        let (Some(_), Ok(ty)) = (precision(op, inputs.iter().copied()), op.result_type(&types))
        else {
            return Ok(None);
        };
        // A chain would work a broadcast operand out again for each of its repeats.
        for input in inputs.iter().filter(|input| *input.shape() != *ty.shape) {
            input.value()?;
        }
        let operands = RefCell::new(inputs.iter().copied().cloned().collect());
        let node = Node { op: op.clone(), operands, ty, value: OnceCell::new() };
        node.shortened()?;
        Ok(Some(Self(State::Noted(Rc::new(node)))))
    }
}

impl<V: ArrayLike> Node<V> {
    /// Works operands out until the rest is one chain.
    fn shortened(&self) -> Result<Plan> {
        let mut plan = Plan::of(self);
        for operand in self.operands.borrow().iter() {
            if !plan.is_one_chain() {
                operand.value()?;
                plan = Plan::of(self);
            }
        }
        Ok(plan)
    }
}

fn precision<'a, V: ArrayLike + 'a>(
    op: &Primitive,
    operands: impl Iterator<Item = &'a Deferred<V>>,
) -> Option<DType> {
    Chain::precision(op, &Few::from_iter(operands.map(Deferred::dtype)))
}

fn values<'a, V: ArrayLike>(operands: &[&'a Deferred<V>]) -> Result<Few<&'a V>> {
    operands.iter().map(|operand| operand.value()).collect()
}

/// A noted value as the nodes and the inputs of a chain.
struct Plan {
    inputs: Vec<Dense>,
    nodes: Vec<ChainNode>,
    /// The address of the [`Node`] that each of those came from.
    origins: Vec<usize>,
    /// `None` if the nodes disagree in it.
    precision: Option<DType>,
}

impl Plan {
    fn of<V: ArrayLike>(node: &Node<V>) -> Self {
        let precision = Some(DType::Bool);
        let mut plan =
            Self { inputs: Vec::new(), nodes: Vec::new(), origins: Vec::new(), precision };
        plan.add_node(node);
        plan
    }

    /// The depth of this is bounded, since each operand is one chain.
    fn add_node<V: ArrayLike>(&mut self, node: &Node<V>) -> ChainValue {
        let origin = std::ptr::from_ref(node).addr();
        if let Some(position) = self.origins.iter().position(|&known| known == origin) {
            return ChainValue::Node(position);
        }
        let operands = node.operands.borrow();
        let sources = operands.iter().map(|operand| match operand.look() {
            Ok(value) => self.add_input(value.as_plain().expect("only plain values wait")),
            Err(node) => self.add_node(node),
        });
        let sources = sources.collect();
        let precisions = self.precision.zip(precision(&node.op, operands.iter()));
        self.precision = precisions.and_then(|(a, b)| Chain::common_precision(a, b));
        self.nodes.push((node.op.clone(), sources));
        self.origins.push(origin);
        ChainValue::Node(self.nodes.len() - 1)
    }

    fn add_input(&mut self, input: &Dense) -> ChainValue {
        let is_same = |known: &Dense| {
            std::ptr::eq(known.view().storage, input.view().storage)
                && known.layout() == input.layout()
        };
        ChainValue::Input(self.inputs.iter().position(is_same).unwrap_or_else(|| {
            self.inputs.push(input.clone());
            self.inputs.len() - 1
        }))
    }

    fn is_one_chain(&self) -> bool {
        self.precision.is_some()
            && self.inputs.len() <= Chain::MOST_INPUTS
            && self.nodes.len() <= Chain::MOST_NODES
    }

    fn run<V: Backend>(self) -> Result<V> {
        let dtypes = Vec::from_iter(self.inputs.iter().map(Dense::dtype));
        Chain::new(&dtypes, self.nodes)?.apply(&Vec::from_iter(&self.inputs)).map(V::constant)
    }
}

impl<V: ArrayLike> Backend for Deferred<V> {
    fn apply(op: Primitive, inputs: &[&Self]) -> Result<Self> {
        match Self::noted(&op, inputs)? {
            Some(noted) => Ok(noted),
            None => V::apply(op, &values(inputs)?).map(Self::new),
        }
    }

    fn apply_composite(op: Composite, operands: &[&Self]) -> Result<Few<Self>> {
        Ok(V::apply_composite(op, &values(operands)?)?.into_iter().map(Self::new).collect())
    }

    fn constant(value: Dense) -> Self {
        Self::new(V::constant(value))
    }

    fn apply_owned(self, op: Primitive, before: &[&Self], after: &[&Self]) -> Result<Self> {
        let inputs = Few::from_iter(before.iter().chain([&&self]).chain(after).copied());
        if let Some(noted) = Self::noted(&op, &inputs)? {
            return Ok(noted);
        }
        drop(inputs);
        self.finish()?.apply_owned(op, &values(before)?, &values(after)?).map(Self::new)
    }

    fn apply_assign(&mut self, op: Primitive, others: &[&Self]) -> Result<()> {
        assign_anew(self, op, others)
    }
}

impl<V: ArrayLike> ArrayLike for Deferred<V> {
    fn shape(&self) -> &[usize] {
        self.look().map_or_else(|node| &node.ty.shape[..], V::shape)
    }

    fn dtype(&self) -> DType {
        self.look().map_or_else(|node| node.ty.dtype, V::dtype)
    }

    fn device(&self) -> &Device {
        self.look().map_or_else(|node| &node.ty.device, V::device)
    }

    fn zeros_beside(&self, shape: Shape) -> Result<Self> {
        self.value()?.zeros_beside(shape).map(Self::new)
    }

    fn has_pattern(&self) -> bool {
        self.look().is_ok_and(V::has_pattern)
    }

    fn densified(&self) -> Result<Self> {
        self.value()?.densified().map(Self::new)
    }

    fn apply_at_stored(&self, op: Primitive, operands: &[&Self]) -> Result<Self> {
        self.value()?.apply_at_stored(op, &values(operands)?).map(Self::new)
    }

    fn choose(&self, [yes, no]: [&Self; 2], are_zero: [bool; 2]) -> Result<Self> {
        match Self::noted(&Primitive::Select, &[self, yes, no])? {
            Some(noted) => Ok(noted),
            None => self.value()?.choose([yes.value()?, no.value()?], are_zero).map(Self::new),
        }
    }
}

impl<V: ArrayLike> MatMul for Deferred<V> {
    type Output = Self;

    fn matmul(&self, rhs: &Self) -> Result<Self> {
        Self::apply(Primitive::MatMul, &[self, rhs])
    }
}
