//! Loops and branches that run at once on tensors, and become nodes of a graph on symbols.
//!
//! The functions here flatten their structures, and the value type does the rest.

pub(crate) mod eager;
pub(crate) mod tree;
pub(crate) mod trial;

use std::cell::RefCell;

use tenuis_core::backend::Tuple;
use tenuis_core::{DType, Result, bail, ensure};
use tenuis_sparse::backend::Signature;
pub use tree::{MapTree, Tree, map_tree};
use tree::{leaves, outline, rebuilt};

use crate::Ops;

/// Runs `body` on each row of `xs` along axis 0, passing a state from step to step. Gives the
/// steps' outputs, stacked along a new axis 0, and the last state.
///
/// `xs`, the state and the outputs are [trees](Tree); the last two may be `()`. The body may use
/// any value from outside. A state keeps its shape, dtype and format.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// fn running_sum<V: Ops>(xs: &V, start: &V) -> Result<(V, V)> {
///     foreach(xs, start, |x, sum| {
///         let sum = sum + x;
///         Ok((sum.clone(), sum))
///     })
/// }
/// let (sums, total) = running_sum(&Tensor::new([1, 2, 3])?, &Tensor::new(0)?)?;
/// assert_eq!((sums.to_vec::<i32>()?, total.item::<i32>()?), (vec![1, 3, 6], 6));
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// With no rows, a body on tensors gets a trial, to learn the shapes of its outputs. In that, no
/// operation fails for its operands' values, and no generator advances.
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) if `xs` is empty or its parts differ in length; that of the
/// difference if a state changes; and those of the body.
pub fn foreach<V: Ops, X: Tree<V>, S: Tree<V>, Y: Tree<V>>(
    xs: X,
    state: S,
    body: impl Fn(X::Owned, S::Owned) -> Result<(Y, S::Owned)>,
) -> Result<(Y::Owned, S::Owned)> {
    let scanned = leaves(&xs);
    let steps = common_len(&scanned).map_err(|error| error.context("foreach"))?;
    let body = |rows, state| body(rebuilt(&xs, rows), state);
    run("foreach", steps, scanned, &state, None, body).map(|(outputs, state, _)| (outputs, state))
}

/// Runs `body` for as long as `test` of the state is true, but at most `max_steps` times. Gives the
/// steps' outputs, the last state, and the number of steps as a 0-d `i64`.
///
/// The outputs have `max_steps` rows, zero past the steps that ran. Time and memory follow those
/// steps, in the backward pass too. `test` gives one element, which counts as true unless it is 0.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let (powers, last, steps) = while_loop(Tensor::new(1)?, 5, |x| x.less(5), |x| Ok((x.clone(), x * 2)))?;
/// assert_eq!(powers.to_vec::<i32>()?, [1, 2, 4, 0, 0]);
/// assert_eq!((last.item::<i32>()?, steps.item::<i64>()?), (8, 3));
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// If no step runs, a body on tensors gets a trial, as in [`foreach`].
///
/// # Errors
/// As [`foreach`], and [`Shape`](crate::ErrorKind::Shape) unless `test` gives one element.
pub fn while_loop<V: Ops, S: Tree<V>, Y: Tree<V>>(
    state: S,
    max_steps: usize,
    test: impl Fn(&S::Owned) -> Result<V>,
    body: impl Fn(S::Owned) -> Result<(Y, S::Owned)>,
) -> Result<(Y::Owned, S::Owned, V)> {
    let test = |values| as_predicate("the test's result", &test(&rebuilt(&state, values))?);
    // No axis is longer, and the backward pass keeps a row for each step.
    let max_steps = max_steps.min(isize::MAX as usize);
    run("while_loop", max_steps, Vec::new(), &state, Some(&test), |_, state| body(state))
}

/// Runs `yes` if `predicate`, which has one element, is not 0, and else `no`.
///
/// The other branch does not run, and adds nothing to any gradient. In a graph the two must agree
/// in the number, shapes, dtypes and formats of their results.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let x = Tensor::param(Tensor::new(-4.0)?);
/// let y = cond(&x.greater(0)?, || x.sqrt(), || x.try_neg())?;
/// assert_eq!(grad(&y, &[&x])?[0].item::<f64>()?, -1.0);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Shape`](crate::ErrorKind::Shape) unless `predicate` has one element; that of the difference if
/// the branches disagree; and those of the branches.
pub fn cond<V: Ops, Y: Tree<V>>(
    predicate: &V,
    yes: impl Fn() -> Result<Y>,
    no: impl Fn() -> Result<Y>,
) -> Result<Y::Owned> {
    let template = TreeTemplate::new("the results of the two branches");
    let (yes, no) = (|| template.flatten(yes()?), || template.flatten(no()?));
    as_predicate("the predicate", predicate)
        .and_then(|predicate| V::branch(&predicate, [&yes, &no]))
        .map(|results| template.fill(results))
        .map_err(|error| error.context("cond"))
}

/// One side of a `cond`.
pub type Branch<'a, V> = &'a dyn Fn() -> Result<Vec<V>>;

type Test<'a, V> = &'a dyn Fn(Vec<V>) -> Result<V>;

type Body<'a, V> = &'a dyn Fn(Vec<V>, Vec<V>) -> Result<(Vec<V>, Vec<V>)>;

/// A loop over flat lists.
#[expect(missing_debug_implementations, reason = "it is mostly closures")]
pub struct LoopSpec<'a, V> {
    /// The function that made it.
    pub name: &'static str,
    /// The most steps.
    pub steps: usize,
    /// Arrays with a row for each step.
    pub scanned: Vec<V>,
    /// The first state.
    pub state: Vec<V>,
    /// From the state to whether the step runs, as a 0-d `bool`.
    pub test: Option<Test<'a, V>>,
    /// From the rows and the state to the outputs and the next state.
    pub body: Body<'a, V>,
    /// Whether the outputs are known to be none.
    pub has_no_outputs: bool,
}

/// What a loop gives.
#[derive(Debug)]
pub struct LoopResults<V> {
    /// The stacked outputs.
    pub outputs: Vec<V>,
    /// The last state.
    pub state: Vec<V>,
    /// How many steps ran.
    pub steps: V,
}

fn run<V: Ops, S: Tree<V>, Y: Tree<V>>(
    name: &'static str,
    steps: usize,
    scanned: Vec<V>,
    state: &S,
    test: Option<Test<'_, V>>,
    body: impl Fn(Vec<V>, S::Owned) -> Result<(Y, S::Owned)>,
) -> Result<(Y::Owned, S::Owned, V)> {
    let template = TreeTemplate::new("the outputs of two steps");
    let body = |rows, values| {
        let (outputs, next) = body(rows, rebuilt(state, values))?;
        ensure_nested_alike("the states before and after a step", state, &next)?;
        Ok((template.flatten(outputs)?, leaves(&next)))
    };
    let has_no_outputs = Y::only_value().is_some();
    let spec =
        LoopSpec { name, steps, scanned, state: leaves(state), test, body: &body, has_no_outputs };
    let results = V::run_loop(spec).map_err(|error| error.context(name))?;
    Ok((template.fill(results.outputs), rebuilt(state, results.state), results.steps))
}

/// The last tree that a closure returned. Flat results are put back into its structure.
struct TreeTemplate<Y> {
    /// What an error calls two results whose structures differ.
    pair: &'static str,
    last: RefCell<Option<Y>>,
}

impl<Y> TreeTemplate<Y> {
    fn new(pair: &'static str) -> Self {
        Self { pair, last: RefCell::new(None) }
    }

    fn flatten<V>(&self, tree: Y) -> Result<Vec<V>>
    where
        Y: Tree<V>,
    {
        let mut last = self.last.borrow_mut();
        last.iter().try_for_each(|last| ensure_nested_alike(self.pair, last, &tree))?;
        Ok(leaves(last.insert(tree)))
    }

    fn fill<V>(&self, values: Vec<V>) -> Y::Owned
    where
        Y: Tree<V>,
    {
        let tree = self.last.take().map(|template| rebuilt(&template, values));
        tree.or_else(Y::only_value).expect("a closure runs unless its result is known")
    }
}

/// Refuses trees whose values are as many but lie elsewhere, which flat lists would hide.
fn ensure_nested_alike<V>(pair: &str, a: &impl Tree<V>, b: &impl Tree<V>) -> Result<()> {
    let (ours, theirs) = (outline(a), outline(b));
    ensure!(
        ours == theirs || leaves(a).len() != leaves(b).len(),
        Shape,
        "{pair} nest differently: their lists and options have the lengths {ours:?} and {theirs:?}"
    );
    Ok(())
}

fn common_len<V: Ops>(xs: &[V]) -> Result<usize> {
    let Some(first) = xs.first() else { bail!(Shape, "there is no input; use `while_loop`") };
    for (position, x) in xs.iter().enumerate() {
        ensure!(x.ndim() > 0, Shape, "input {position} is 0-d, and has no rows");
        let (len, due) = (x.shape()[0], first.shape()[0]);
        ensure!(len == due, Shape, "input {position} has {len} rows, but input 0 has {due}");
    }
    Ok(first.shape()[0])
}

fn as_predicate<V: Ops>(role: &str, x: &V) -> Result<V> {
    ensure!(
        x.shape().iter().all(|&len| len == 1),
        Shape,
        "{role} has shape {}, not one element; reduce it, as with `any(..)`",
        Tuple(x.shape())
    );
    x.detach().to_dense()?.cast(DType::Bool)?.reshape(())
}

/// Says which of two lists' values is the first to differ, and how. Each list comes with the words
/// for where it is, such as "before the step".
pub fn ensure_alike<V: Ops>(role: &str, sides: [(&str, &[V]); 2]) -> Result<()> {
    let [(here, ours), (there, theirs)] = sides;
    let (own, other) = (ours.len(), theirs.len());
    ensure!(own == other, Shape, "there are {own} {role}s {here}, but {other} {there}");
    for (position, (a, b)) in ours.iter().zip(theirs).enumerate() {
        macro_rules! same {
            ($kind:ident, $verb:literal, $own:expr, $other:expr) => {
                let (own, other) = ($own, $other);
                let verb = $verb;
                ensure!(
                    own == other,
                    $kind,
                    "{role} {position} {verb} {own} {here}, but {other} {there}"
                );
            };
        }
        let [a, b] = [a, b].map(Signature::of);
        same!(Shape, "has shape", &a.ty.shape, &b.ty.shape);
        same!(DType, "is", a.ty.dtype, b.ty.dtype);
        same!(Device, "is on", &a.ty.device, &b.ty.device);
        same!(Format, "is", a.structure.format, b.structure.format);
        let dense_axes = |x: &Signature| x.ty.shape.len() - x.structure.indexed;
        same!(Format, "has a dense_dim of", dense_axes(&a), dense_axes(&b));
    }
    Ok(())
}

/// Checks that a step has kept its state's kind.
pub fn ensure_same_states<V: Ops>(before: &[V], after: &[V]) -> Result<()> {
    ensure_alike("state", [("before a step", before), ("after it", after)])
}
