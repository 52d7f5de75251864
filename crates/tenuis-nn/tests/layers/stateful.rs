//! Layers that carry something from call to call: running statistics, or a recurrent state.

use tenuis_autograd::gradcheck;
use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind::{Gradient, Shape, Value};
use tenuis_graph::CompiledModel;
use tenuis_nn::{BatchNorm, Gru, Linear, Lstm, Mode, RmsNorm};
use tenuis_optim::{AdamW, Checkpoint, Optimizer, Parameters, SavedRun};

use crate::support::{assert_close, assert_fails, assert_same_with_gradients, seeded};

struct Model<V = Tensor> {
    input: Linear<V>,
    norm: BatchNorm<V>,
}
tree!(Model { input, norm });

impl Model {
    fn new() -> Result<Self> {
        Ok(Self { input: Linear::new(3, 4)?.without_bias(), norm: BatchNorm::new(4)? })
    }
}

impl<V: Ops> Model<V> {
    fn loss(&mut self, x: &V, mode: Mode) -> Result<V> {
        self.norm.forward(&self.input.forward(x)?, mode)?.sigmoid()?.square()?.mean(..)
    }
}

#[test]
fn running_statistics_follow_compiled_steps_and_are_saved() -> Result<()> {
    let _seed = seeded(0);
    let batches = random::randn([5, 8, 3])? * 2.0 + 1.0;
    let train = |is_compiled: bool| -> Result<Model> {
        random::seed(1);
        let (mut model, mut optimizer) = (Model::new()?, AdamW::new(0.05));
        let compiled =
            CompiledModel::new(&model, batches.select(0, 0)?, |it, x| it.loss(&x, Mode::Train))?;
        for x in (0..5).map(|at| batches.select(at, 0)) {
            let loss = match is_compiled {
                true => compiled.run_mut(&mut model, x?)?,
                false => model.loss(&x?, Mode::Train)?,
            };
            optimizer.step(model.parameters_mut(), &loss.backward()?)?;
        }
        assert_fails(
            compiled.run(&model, ()),
            Value,
            "run: the function assigns to model.norm.run",
        );
        Ok(model)
    };
    let (mut eager, compiled) = (train(false)?, train(true)?);
    assert_eq!((eager.parameters().len(), eager.named_tensors().len()), (3, 5));
    assert!(eager.norm.running_mean.abs()?.min(..)?.item::<f32>()? > 0.0);
    for ((_, a), (_, b)) in eager.named_tensors().into_iter().zip(compiled.named_tensors()) {
        assert_close(a, b);
    }

    let (folder, mut restored) = (tempfile::tempdir()?, Model::new()?);
    Checkpoint::new(&eager).save(folder.path().join("model"))?;
    SavedRun::load(folder.path().join("model"))?.restore_model(&mut restored)?;
    let row = batches.slice(s![0, ..1])?;
    assert_eq!(restored.loss(&row, Mode::Eval)?, eager.loss(&row, Mode::Eval)?);
    assert_eq!(restored.norm.running_var, eager.norm.running_var);
    Ok(())
}

#[test]
fn a_compiled_function_may_only_assign_constants_of_the_same_type() -> Result<()> {
    let norm = BatchNorm::new(2)?;
    let stepped = CompiledModel::<()>::new(&norm, (), |norm, ()| norm.weight.try_mul_assign(2));
    assert_fails(stepped, Gradient, "CompiledModel::new: ");
    let summed = CompiledModel::<()>::new(&norm, (), |norm, ()| {
        norm.running_var.sum(..).map(|sum| norm.running_var = sum)
    });
    assert_fails(summed, Shape, "CompiledModel::new: ");
    Ok(())
}

#[test]
fn batch_norm_survives_any_scale_and_refuses_a_single_row() -> Result<()> {
    let (mut norm, x) = (BatchNorm::new(1)?.eps(0.0), Tensor::new([[-1.0_f32], [1.0]])?);
    for (scale, offset) in [(1e-30, 0.0), (1e30, 0.0), (1.0, 1e7)] {
        assert_close(&norm.forward(&(&x * scale + offset), Mode::Train)?, &x);
    }
    assert_close(&norm.forward(&x.zeros_like()?, Mode::Train)?, &x.zeros_like()?);

    let mut norm = BatchNorm::new(2)?;
    assert_fails(norm.forward(&x.t()?, Mode::Train), Shape, "BatchNorm: a batch of shape [1, 2]");
    assert_fails(norm.forward(&x, Mode::Eval), Shape, "BatchNorm: the input has shape [2, 1]");
    assert_eq!(norm.running_mean.to_vec::<f32>()?, [0.0; 2]);
    assert_fails(norm.momentum(2.0).evaluate(&x.t()?), Value, "BatchNorm: ");
    Ok(())
}

#[test]
fn a_sequence_equals_its_steps_and_its_graph() -> Result<()> {
    let _seed = seeded(2);
    let (model, xs) = ((Lstm::new(3, 20)?, Gru::new(20, 5)?), random::randn([7, 2, 3])?);
    fn last<V: Ops>((lstm, gru): &(Lstm<V>, Gru<V>), xs: &V) -> Result<V> {
        Ok(gru.forward(&lstm.forward(xs, None)?.0, None)?.1)
    }
    let (mut first, mut second) = (None, None);
    for time in 0..7 {
        let state = first.insert(model.0.step(&xs.select(time, 0)?, first.as_ref())?);
        second = Some(model.1.step(&state.0, second.as_ref())?);
    }
    assert_same_with_gradients(&model, &last(&model, &xs)?, &second.unwrap());
    let compiled = CompiledModel::new(&model, &xs, |model, xs| last(model, &xs))?;
    assert_same_with_gradients(&model, &last(&model, &xs)?, &compiled.run(&model, &xs)?);

    assert_eq!(last(&model, &xs.narrow(0, 0, 0)?)?, Tensor::zeros([2, 5], DType::F32)?);
    assert_fails(model.1.forward(&xs, None), Shape, "Gru: the input has shape [7, 2, 3]");
    let narrow = (xs.select(0, 0)?, xs.select(0, 0)?);
    assert_fails(model.0.forward(&xs, Some(&narrow)), Shape, "Lstm: the state has shape [2, 3]");
    let mut lstm = model.0;
    lstm.bias_hh = Tensor::new([0.0_f32])?;
    assert_fails(lstm.forward(&xs, None), Shape, "Lstm: its bias_hh has 1 values, not 80");
    Ok(())
}

type Stack = (Lstm, Gru, RmsNorm, BatchNorm);

fn stack(dtype: DType) -> Result<Stack> {
    let mut stack = (Lstm::new(2, 3)?, Gru::new(3, 3)?, RmsNorm::new(3)?, BatchNorm::new(3)?);
    stack.cast_to(dtype).map(|()| stack)
}

fn through((lstm, gru, rms, batch): &Stack, xs: &Tensor) -> Result<Tensor> {
    let hidden = gru.forward(&lstm.forward(xs, None)?.0, None)?.0;
    batch.clone().forward(&rms.forward(&hidden)?, Mode::Train)
}

#[test]
fn gradients_can_be_differentiated_again() -> Result<()> {
    let _seed = seeded(3);
    let (stack, xs) = (stack(DType::F64)?, random::randn([2, 3, 2])?.cast(DType::F64)?);
    let slopes = |xs: &[Tensor]| {
        let xs = if xs[0].requires_grad() { xs[0].clone() } else { Tensor::param(&xs[0]) };
        Ok(grad(&through(&stack, &xs)?.sin()?.sum(..)?, &[&xs])?.remove(0))
    };
    gradcheck(slopes, &[xs])
}

#[test]
fn halves_stay_halves() -> Result<()> {
    let _seed = seeded(4);
    let (mut stack, xs) = (stack(DType::F32)?, random::randn([4, 3, 2])?);
    let wide = through(&stack, &xs)?;
    stack.cast_to(DType::F16)?;
    let narrow = through(&stack, &xs.cast(DType::F16)?)?;
    assert_eq!(narrow.dtype(), DType::F16);
    assert!(narrow.cast(DType::F32)?.allclose(&wide, 0.02, 0.02)?);
    Ok(())
}
