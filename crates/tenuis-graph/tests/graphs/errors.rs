//! Mistakes are reported where they are made, and name their cause.

use std::cell::RefCell;
use std::fmt::Debug;

use tenuis_autograd::ErrorKind::{self, *};
use tenuis_autograd::prelude::{DType as Type, Format as Layout, *};
use tenuis_graph::{Graph, Symbol, TrainingStep};

use crate::compare::{Model, model, noise, variables};

#[track_caller]
fn assert_refused(result: Result<impl Debug>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (kind, message));
}

#[track_caller]
fn assert_both_refuse(model: &Model, kind: ErrorKind, message: &str) {
    let inputs = [noise(0, &[3, 2]), noise(1, &[2, 2])];
    assert_refused((model.eager)(&inputs), kind, message);
    assert_refused((model.symbolic)(&variables(&inputs)), kind, message);
}

#[test]
fn values_that_move_within_a_tree_are_refused() {
    let lengths = "nest differently: their lists and options have the lengths [1, 0] and [0, 1]";
    let swapped = model!(|[xs, s]| {
        foreach(xs, (Some(s), None::<V>), |_, (a, b)| Ok(((), (b, a))))?
            .1
            .0
            .into_iter()
            .collect::<Vec<_>>()
    });
    let message = format!("foreach: the states before and after a step {lengths}");
    assert_both_refuse(&swapped, Shape, &message);

    let x = Symbol::variable("x", [], Type::F32);
    let branches = cond(&x, || Ok((Some(&x), None)), || Ok((None, Some(&x))));
    assert_refused(branches, Shape, &format!("cond: the results of the two branches {lengths}"));
}

#[test]
fn a_state_that_changes_is_named() {
    macro_rules! refuses {
        (|$s:ident| $next:expr, $kind:expr, $message:literal) => {
            let step = |name| format!("{name}: {}", $message);
            let model = model!(|[xs, s]| foreach(xs, vec![s, s], |_, $s| Ok(((), $next)))?.1);
            assert_both_refuse(&model, $kind, &step("foreach"));
            let model =
                model!(
                    |[_, s]| while_loop(vec![s, s], 2, |_| V::new(true), |$s| Ok(((), $next)))?.1
                );
            assert_both_refuse(&model, $kind, &step("while_loop"));
        };
    }
    refuses!(|s| s[..1].to_vec(), Shape, "there are 2 states before a step, but 1 after it");
    refuses!(
        |s| vec![s[0].clone(), s[1].sum(0)?],
        Shape,
        "state 1 has shape [2, 2] before a step, but [2] after it"
    );
    refuses!(
        |s| vec![s[0].cast(Type::F32)?, s[1].clone()],
        ErrorKind::DType,
        "state 0 is f64 before a step, but f32 after it"
    );
    refuses!(
        |s| vec![s[0].clone(), s[1].to_csr()?],
        ErrorKind::Format,
        "state 1 is dense before a step, but csr after it"
    );
}

#[test]
fn rows_and_predicates_are_checked() {
    let model = model!(|[xs, s]| [foreach((xs, s), (), |(x, _), ()| Ok((x, ())))?.0]);
    assert_both_refuse(&model, Shape, "foreach: input 1 has 2 rows, but input 0 has 3");
    let model = model!(|[xs, _]| [foreach(xs.sum(..)?, (), |x, ()| Ok((x, ())))?.0]);
    assert_both_refuse(&model, Shape, "foreach: input 0 is 0-d, and has no rows");
    let model = model!(|[_, s]| [foreach((), s, |(), s| Ok(((), s)))?.1]);
    assert_both_refuse(&model, Shape, "foreach: there is no input; use `while_loop`");
    let model = model!(|[_, s]| [cond(s, || s.exp(), || s.sin())?]);
    assert_both_refuse(
        &model,
        Shape,
        "cond: the predicate has shape [2, 2], not one element; reduce it, as with `any(..)`",
    );
    let model = model!(|[_, s]| [while_loop(s, 2, |s| s.less(0), |s| Ok(((), s)))?.1]);
    let message = "while_loop: the test's result has shape [2, 2], not one element; reduce it, as with `any(..)`";
    assert_both_refuse(&model, Shape, message);
}

#[test]
fn branches_that_disagree_are_named() -> Result<()> {
    let (p, x) = (Symbol::variable("p", [], Type::Bool), Symbol::variable("x", [2, 2], Type::F32));
    let with =
        |other: Vec<Symbol>| cond(&p, || Ok(vec![x.clone(), x.clone()]), || Ok(other.clone()));
    assert_refused(
        with(vec![]),
        Shape,
        "cond: there are 2 results in the first branch, but 0 in the second",
    );
    let differs = |how| format!("cond: result 1 {how} in the second");
    assert_refused(
        with(vec![x.clone(), x.flatten()?]),
        Shape,
        &differs("has shape [2, 2] in the first branch, but [4]"),
    );
    assert_refused(
        with(vec![x.clone(), x.isnan()?]),
        ErrorKind::DType,
        &differs("is f32 in the first branch, but bool"),
    );
    assert_refused(
        with(vec![x.clone(), x.to_coo()?]),
        ErrorKind::Format,
        &differs("is dense in the first branch, but coo"),
    );
    Ok(())
}

#[test]
fn a_symbol_that_escapes_is_named() -> Result<()> {
    let (xs, leaked) = (Symbol::variable("xs", [3, 2], Type::F32), RefCell::new(Vec::new()));
    let leak = |x: Symbol| {
        leaked.borrow_mut().push(x.clone());
        Ok(x)
    };
    foreach(&xs, (), |x, ()| Ok((leak(leak(x)?.tanh()?)?, ())))?;
    cond(&xs.sum(..)?, || leak(xs.exp()?), || Ok(xs.clone()))?;
    let [row, inner, taken] = <[_; 3]>::try_from(leaked.take()).unwrap();
    let escaped = |what, of| {
        format!("{what} has escaped from the body of a {of}; return it from the body instead")
    };
    assert_refused(row.sin(), Value, &escaped("sin: an argument (f32 [2])", "foreach"));
    assert_refused(
        Graph::of(&[&inner]),
        Value,
        &escaped("Graph::of: an output: a result of tanh (f32 [2])", "foreach"),
    );
    let again = foreach(&xs, (), |_, ()| Ok((taken.clone(), ())));
    assert_refused(
        again,
        Value,
        &escaped("foreach: a body's result: a result of exp (f32 [3, 2])", "cond"),
    );
    assert_eq!(grad(&xs.sum(..)?, &[&inner]).unwrap_err().kind(), Value);
    assert_eq!(inner.detach().sin().unwrap_err().kind(), Value);
    let inside = foreach(&xs, (), |x, ()| Graph::of(&[&x]).map(|_| (x, ())));
    assert_refused(
        inside,
        Value,
        "foreach: Graph::of: the outputs use an argument (f32 [2]) of a loop's body",
    );
    Ok(())
}

#[test]
fn a_graph_checks_its_inputs() -> Result<()> {
    let (a, b) = (
        Symbol::variable("a", [2], Type::F64),
        Symbol::variable_in(Layout::Csr, "b", [2, 2], Type::F64)?,
    );
    let y = b.matmul(&a)?;
    let unlisted = "Graph::new: the outputs use variable \"b\" (csr f64 [2, 2]), which is not among the inputs";
    assert_refused(Graph::new(&[&a], &[&y]), Value, unlisted);
    assert_refused(
        Graph::new(&[&y], &[]),
        Value,
        "Graph::new: an input is a result of matmul (f64 [2]), not a variable",
    );
    let twin = Symbol::variable("a", [2], Type::F64);
    assert_refused(Graph::of(&[&y, &twin]), Value, "Graph::of: two inputs are named \"a\"");

    let (graph, x) = (Graph::of(&[&y])?, noise(0, &[2]));
    let listed: Vec<_> =
        graph.inputs().iter().map(|it| (it.name(), it.shape(), it.dtype(), it.format())).collect();
    assert_eq!(
        listed,
        [("a", &[2][..], Type::F64, Layout::Dense), ("b", &[2, 2], Type::F64, Layout::Csr)]
    );
    assert_refused(graph.eval(&[("a", &x)]), Value, "eval: no value is given for \"b\"");
    assert_refused(
        graph.compile()?.run(&[&x]),
        Value,
        "the graph takes 2 inputs, [\"a\", \"b\"], not 1",
    );
    let dense = graph.compile()?.run(&[&x, &noise(1, &[2, 2])]);
    assert_refused(
        dense,
        ErrorKind::Format,
        "the graph's input \"b\" is f64 [2, 2], not csr f64 [2, 2]; use `to_format`",
    );
    for (a, advice) in [(noise(0, &[3]), "`Graph::trace`"), (x.cast(Type::F32)?, "`cast` it")] {
        let error = graph.eval(&[("a", &a), ("b", &x)]).unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
    assert_refused(
        TrainingStep::new(&graph, 2),
        Value,
        "a graph with 2 inputs and 1 outputs has no state of 2",
    );
    let unlike = TrainingStep::new(&Graph::new(&[&b, &a], &[&y])?, 1);
    assert_refused(unlike, Shape, "the next value of \"b\" is f64 [2], not csr f64 [2, 2]");
    Ok(())
}

#[test]
fn a_fault_at_run_time_says_where_it_was() -> Result<()> {
    let model = model!(|[ids, table]| [foreach(ids, V::new(0)?, |id, last| Ok((
        table.take(&last, 0)?,
        id
    )))?
    .0]);
    let inputs = [Tensor::new([1, 7, 0])?, noise(0, &[3, 2])];
    for options in crate::compare::every_setting() {
        let result = model.graph(&inputs)?.compile_with(options)?.run(&[&inputs[0], &inputs[1]]);
        assert_refused(
            result,
            Index,
            "foreach: take: index 7 is out of range for an axis of length 3",
        );
    }
    Ok(())
}
