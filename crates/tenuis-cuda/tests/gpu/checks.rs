//! Indices and values that are out of range: the host refuses those that it has seen, and the next
//! wait reports the others.

use std::sync::mpsc;
use std::thread;

use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind;
use tenuis_graph::{CompiledModel, Graph, Symbol, TrainingStep};
use tenuis_nn::{Attend, BatchNorm, Mode, Ragged, attention};
use tenuis_optim::{Adagrad, Adam, Optimizer, Parameters, Sgd};

use crate::compare::gpu;

fn uploaded<const N: usize>(values: [i64; N]) -> Tensor {
    Tensor::new(values).and_then(|x| x.to(&gpu())).unwrap()
}

/// Numbers that the host knows nothing of.
fn computed<const N: usize>(values: [i64; N]) -> Tensor {
    uploaded(values) + 0
}

fn table(dtype: DType) -> Tensor {
    Tensor::ones([5, 2], (dtype, &gpu())).unwrap()
}

#[track_caller]
fn assert_says<T>(outcome: Result<T>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = outcome else { panic!("{words:?} went unreported") };
    assert!(words.iter().all(|part| error.to_string().contains(part)), "{error}");
    assert_eq!(error.kind(), kind, "{error}");
}

type Call = fn(&Tensor) -> Result<Tensor>;

/// A name, its call, an operand that it refuses, and the error.
const CALLS: [(&str, Call, [i64; 3], ErrorKind, &str); 10] = {
    use DType::F32;
    use ErrorKind::{Index, Value};
    fn rows() -> Tensor {
        table(F32).narrow(0, 3, 0).unwrap()
    }
    fn column() -> Tensor {
        rows().select(0, 1).unwrap()
    }
    [
        ("take", |at| table(F32).take(at, 0), [0, 5, 1], Index, "index 5 is out of range"),
        ("take", |at| table(F32).to_csr()?.take(at, 0), [0, -6, 1], Index, "index -6 is out"),
        (
            "index_add",
            |at| table(F32).index_add(at, &rows(), 0),
            [1 << 40, 0, 0],
            Index,
            "length 5",
        ),
        ("embedding", |at| nn::embedding(&table(F32), at, None), [0, -1, 0], Index, "index -1"),
        ("segment_sum", |at| rows().segment_sum(at, 2), [0, 1, 2], Index, "index 2"),
        ("cross_entropy", |at| nn::cross_entropy(&rows(), at), [0, 2, 1], Index, "index 2"),
        (
            "binary_cross_entropy_with_logits",
            |y| nn::binary_cross_entropy_with_logits(&column(), y),
            [1, -1, 1],
            Value,
            "a target is -1",
        ),
        (
            "weighted_cross_entropy",
            |w| nn::weighted_cross_entropy(&rows(), &uploaded([0; 3]), w),
            [1, -2, 1],
            Value,
            "a weight is -2",
        ),
        ("pow", |n| uploaded([2; 3]).pow(n), [1, 2, -3], Value, "to the power -3"),
        (
            "embedding_bag",
            |offsets| {
                let ids = uploaded([4, 0]);
                nn::embedding_bag(&table(F32), nn::Bags::ragged(&ids, offsets), Aggregation::Sum)
            },
            [0, 1 << 40, 2],
            Value,
            "the offsets do not rise from 0 to 2",
        ),
    ]
};

#[test]
fn what_comes_from_the_host_is_refused_at_once() -> Result<()> {
    for (name, call, bad, kind, cause) in CALLS {
        assert_says(call(&uploaded(bad)), kind, &[name, cause]);
    }
    let ids = uploaded([9, 0, 1, 7]);
    assert_says(table(DType::F32).take(&ids.narrow(2, 2, 0)?, 0), ErrorKind::Index, &["index 7"]);
    table(DType::F32).take(&ids.narrow(1, 2, 0)?, 0)?;
    gpu().synchronize()
}

#[test]
fn the_rest_is_reported_once_by_the_next_wait() -> Result<()> {
    for (name, call, bad, kind, cause) in CALLS {
        // The call itself may wait, for a count.
        let read = call(&computed(bad)).and_then(|y| y.sum(..)?.cast(DType::F64)?.item::<f64>());
        assert_says(read, kind, &[&format!("an earlier call of `{name}`"), cause]);
        gpu().synchronize()?;
    }
    Ok(())
}

#[test]
fn attention_refuses_a_sequence_that_is_longer_than_stated() -> Result<()> {
    let (x, short) = (table(DType::F32), uploaded([0, 2, 5]));
    let batch = Ragged::from_parts(x.clone(), short, 3)?;
    for offsets in [[0, 1, 5], [0, 1 << 40, 5], [-9, 2, 5]] {
        let mut parts = [x.clone(), computed(offsets)].into_iter();
        let other = tenuis_autograd::map_tree(&batch, |_: &Tensor| Ok(parts.next().unwrap()))?;
        attention(&x, &x, &x, Attend::causal().within(&other), 0.0)?;
        assert_says(gpu().synchronize(), ErrorKind::Value, &["attention", "steps of at most 3"]);
    }
    Ok(())
}

#[test]
fn what_was_known_of_an_array_is_forgotten_when_it_changes() -> Result<()> {
    let changes: [fn(&mut Dense) -> Result<()>; 4] = [
        |ids| ids.try_add_assign(7),
        |ids| ids.assign(s![1], 7),
        |ids| ids.assign(s![..], &computed([0, 7]).elements()?),
        |ids| {
            let (at, seven) = (uploaded([1]).elements()?, uploaded([7]).elements()?);
            tenuis_dense::kernel::add_to_rows(ids, 2, &at, &seven)
        },
    ];
    for change in changes {
        let mut ids = Dense::new([0_i64, 0])?.to(&gpu())?;
        change(&mut ids)?;
        assert_eq!(ids.get::<i64>([1])?, 7);
        table(DType::F32).elements()?.take(&ids, 0)?;
        assert_says(gpu().synchronize(), ErrorKind::Index, &["index 7"]);
    }
    Ok(())
}

#[test]
fn more_checks_than_there_are_flags_are_all_reported() {
    let (ids, x) = (computed([300]), Tensor::ones(700, (DType::F32, &gpu())).unwrap());
    let take = |len| x.narrow(0, len, 0)?.take(&ids, 0).map(drop);
    let outcome = (300..700).rev().try_for_each(take).and_then(|()| gpu().synchronize());
    assert_says(outcome, ErrorKind::Index, &["index 300", "length 300"]);
}

/// A loss whose gradient is dense, so that nothing before the step waits.
fn loss(w: &Tensor, labels: &Tensor) -> Result<Tensor> {
    nn::cross_entropy(w, labels)
}

const GOOD: [i64; 5] = [0, 1, 1, 0, 1];
const BAD: [i64; 5] = [0, 1, 2, 0, 1];

#[test]
fn no_step_follows_from_a_bad_index() -> Result<()> {
    type Step = Box<dyn FnMut(&mut Tensor, &Gradients) -> Result<()>>;
    fn by(mut optimizer: impl Optimizer + 'static) -> Step {
        Box::new(move |w, grads| optimizer.step([w], grads))
    }
    let by_hand: Step = Box::new(|w, grads| {
        let change = grads.get(w).unwrap().clone();
        no_grad(|| w.try_sub_assign(change))
    });
    for (dtype, mut step) in [
        (DType::F32, by(Adam::new(0.5))),
        (DType::F32, by(Adagrad::new(0.5).row_wise(true))),
        (DType::BF16, by(Sgd::new(0.5).stochastic_rounding(1))),
        (DType::F32, by_hand),
    ] {
        let mut w = Tensor::param(table(dtype));
        let mut train = |w: &mut Tensor, labels| {
            let loss = loss(w, &computed(labels))?;
            // Neither of these can give an error, so they must leave it to what follows.
            assert_eq!(loss.to_string().contains("index 2"), labels == BAD);
            assert_eq!(loss == loss.detach(), labels == GOOD);
            let grads = loss.backward()?;
            step(w, &grads).and_then(|()| gpu().synchronize())
        };
        assert_says(train(&mut w, BAD), ErrorKind::Index, &["cross_entropy", "index 2"]);
        assert_eq!(w.detach(), table(dtype));
        train(&mut w, GOOD)?;
        assert_ne!(w.detach(), table(dtype));
    }
    Ok(())
}

#[test]
fn no_running_statistic_follows_from_a_bad_index() -> Result<()> {
    let mut norm = BatchNorm::new(2)?;
    norm.move_to(&gpu())?;
    let (rows, before) = (|at| table(DType::F32).take(&computed(at), 0), norm.running_mean.clone());
    let compiled =
        CompiledModel::new(&norm, &rows([0, 1])?, |norm, x| norm.forward(&x, Mode::Train))?;
    assert_says(norm.forward(&rows([0, 5])?, Mode::Train), ErrorKind::Index, &["index 5"]);
    assert_says(compiled.run_mut(&mut norm, &rows([0, 6])?), ErrorKind::Index, &["index 6"]);
    assert_eq!(norm.running_mean, before);

    let (mut state, x) = (before.clone(), rows([0, 1])?);
    let (old, batch) = (Symbol::variable_like("state", &state), Symbol::variable_like("x", &x));
    let step = TrainingStep::new(&Graph::new(&[&old, &batch], &[&(&old + batch.sum(0)?)])?, 1)?;
    assert_says(step.run(&mut [&mut state], &[&rows([0, 7])?]), ErrorKind::Index, &["index 7"]);
    assert_eq!(state, before);
    Ok(())
}

type Write = fn(&mut Tensor, &Tensor) -> Result<()>;

const WRITES: [Write; 5] = [
    |x, rows| x.try_sub_assign(rows),
    |x, rows| x.try_mul_assign(rows.to_csr()?),
    |x, rows| x.assign(s![1], &rows.select(2, 0)?),
    |x, rows| x.copy_from(rows),
    |x, rows| x.try_mul_assign(rows * Tensor::param(table(DType::F32))),
];

#[test]
fn no_write_in_place_takes_a_stand_in() -> Result<()> {
    let (twos, ids) = (|| table(DType::F32) * 2, |last| computed([0, 0, last, 0, 0]));
    let rows = move |last| (table(DType::F32) * 3).take(&ids(last), 0);
    for (number, write) in WRITES.into_iter().enumerate() {
        for format in [Format::Dense, Format::Csr] {
            // It is younger than one check, and older than the one that fails.
            rows(4)?;
            let mut x = twos().to_format(format)?;
            assert_says(write(&mut x, &rows(5)?), ErrorKind::Index, &["take", "index 5"]);
            let foreign = thread::spawn(move || rows(6)).join().unwrap()?;
            assert_says(write(&mut x, &foreign), ErrorKind::Index, &["take", "index 6"]);
            assert_eq!(x.to_dense()?, twos(), "write {number} to {format}");
            write(&mut x, &rows(4)?)?;
            assert_ne!(x.to_dense()?, twos(), "write {number} to {format}");
        }
    }
    let mut x = twos().elements()?;
    assert_says(x.try_mul_assign(rows(5)?.elements()?), ErrorKind::Index, &["index 5"]);
    assert_says(x.assign([], &rows(6)?.elements()?), ErrorKind::Index, &["index 6"]);
    let negated = x.set_unary(tenuis_core::UnaryOp::Neg, &rows(7)?.elements()?);
    assert_says(negated, ErrorKind::Index, &["index 7"]);
    assert_eq!(x, twos().elements()?);
    Ok(())
}

#[test]
fn a_write_of_a_number_opens_no_way_for_a_stand_in() -> Result<()> {
    for format in [Format::Dense, Format::Csr] {
        for is_shared in [false, true] {
            let mut average = table(DType::F32).to_format(format)?;
            let _kept = is_shared.then(|| average.clone());
            let rows = table(DType::F32).take(&computed([0, 0, 5, 0, 0]), 0)?;
            let outcome = average.try_mul_assign(0.5).and_then(|()| average.try_sub_assign(&rows));
            assert_says(outcome, ErrorKind::Index, &["take", "index 5"]);
            assert_eq!(average.to_dense()?, table(DType::F32));
        }
    }
    Ok(())
}

#[test]
fn no_accumulated_gradient_takes_a_stand_in() -> Result<()> {
    let w = Tensor::param(table(DType::F32));
    let of = |labels| loss(&w, &computed(labels))?.backward();
    let mut sum = Gradients::default();
    assert_says(sum.accumulate(of(BAD)?), ErrorKind::Index, &["index 2"]);
    sum.accumulate(of(GOOD)?)?;
    let foreign = thread::scope(|scope| scope.spawn(|| of(BAD)).join().unwrap())?;
    assert_says(sum.accumulate(foreign), ErrorKind::Index, &["index 2"]);
    assert_eq!(sum.get(&w), of(GOOD)?.get(&w));
    Ok(())
}

#[test]
fn compiling_keeps_no_stand_in_and_loses_no_failure() -> Result<()> {
    let (x, constant) = (table(DType::F32), |x: Tensor| Symbol::from(x.as_array()));
    let input = Symbol::variable_like("x", &x);
    let compiled = |term: Symbol| Graph::new(&[&input], &[&(&input + term.sum(..)?)])?.compile();

    let wrong = compiled(constant(x.clone()).take(&constant(computed([0, 5])), 0)?)?;
    gpu().synchronize()?;
    for _ in 0..2 {
        let outcome = wrong.run(&[&x]).and_then(|_| gpu().synchronize());
        assert_says(outcome, ErrorKind::Index, &["index 5"]);
    }

    // Working this out takes a wait, for the number of entries.
    let counted = constant(x.clone()).to_csr()?;
    x.take(&computed([6]), 0)?;
    compiled(counted)?;
    assert_says(gpu().synchronize(), ErrorKind::Index, &["index 6"]);
    Ok(())
}

#[test]
fn a_failure_goes_with_the_arrays_to_another_thread_and_to_no_other() -> Result<()> {
    let labels_at = |at| thread::spawn(move || uploaded([0, 1]).take(&computed(at), 0));
    let (mut w, mut optimizer) = (Tensor::param(table(DType::F32)), Sgd::new(0.5));
    let (good, bad) = (labels_at(GOOD).join().unwrap()?, labels_at(BAD).join().unwrap()?);
    loss(&w, &good)?.item::<f32>()?;

    let grads = loss(&w, &bad)?.backward()?;
    assert_says(optimizer.step([&mut w], &grads), ErrorKind::Index, &["take", "index 2"]);
    assert_eq!(w.detach(), table(DType::F32));
    Ok(())
}

#[test]
fn a_thread_that_never_waits_learns_of_its_failure_and_goes_on() -> Result<()> {
    let ((ask, asked), (give, given)) = (mpsc::channel(), mpsc::channel());
    let producer = thread::spawn(move || {
        let labels = uploaded([0, 1]);
        let batch = |at: [i64; 5]| labels.take(&Tensor::new(at)?.to(&gpu())?.try_add(0)?, 0);
        asked.iter().for_each(|at| give.send(batch(at)).unwrap());
    });
    let batch = |at| ask.send(at).map(|()| given.recv().unwrap()).unwrap();
    let read = |batch: &Tensor| batch.sum(..)?.item::<i64>();

    let (first, second) = (batch(BAD)?, batch(BAD)?);
    assert_says(read(&first), ErrorKind::Index, &["take", "index 2"]);
    assert_says(batch(GOOD), ErrorKind::Index, &["take", "index 2"]);
    assert_eq!(read(&batch(GOOD)?)?, 3);
    // What was made ahead has stand-ins, though both threads have had the error.
    assert_says(read(&second), ErrorKind::Index, &["take", "index 2"]);
    assert_eq!(read(&batch(GOOD)?)?, 3);
    drop(ask);
    producer.join().unwrap();
    Ok(())
}

#[test]
fn what_a_thread_made_before_its_failure_does_not_bear_it() -> Result<()> {
    let made = thread::spawn(|| (table(DType::F32), table(DType::F32).take(&computed([5]), 0)));
    let (before, after) = made.join().unwrap();
    assert_eq!(before.sum(..)?.item::<f32>()?, 10.0);
    assert_says(after?.sum(..)?.item::<f32>(), ErrorKind::Index, &["index 5"]);
    Ok(())
}
