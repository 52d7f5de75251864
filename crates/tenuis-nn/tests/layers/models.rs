//! Layers nested in a user's struct.

use tenuis_autograd::prelude::*;
use tenuis_core::{ErrorKind, UnaryOp};
use tenuis_graph::CompiledModel;
use tenuis_nn::{Bags, Dropout, Embedding, EmbeddingBag, LayerNorm, Linear, Mlp, Mode};
use tenuis_optim::{Adam, Checkpoint, Optimizer, Parameters, SavedRun};

use crate::support::{assert_close, assert_fails, assert_same_with_gradients, seeded};

struct Model<V = Tensor> {
    table: Embedding<V>,
    context: EmbeddingBag<V>,
    norm: Option<LayerNorm<V>>,
    dropout: Dropout,
    blocks: Vec<Linear<V>>,
    head: Mlp<V>,
}
tree!(Model { table, context, norm, dropout, blocks, head });

impl Model {
    fn new() -> Result<Self> {
        Ok(Self {
            table: Embedding::new(50, 4)?.padding(0),
            context: EmbeddingBag::new(50, 4, Aggregation::Mean)?,
            norm: Some(LayerNorm::new(4)?),
            dropout: Dropout::new(0.25),
            blocks: vec![Linear::new(4, 4)?.without_bias()],
            head: Mlp::new([4, 8, 2])?.activation(UnaryOp::Tanh).dropout(0.25),
        })
    }

    fn train(&mut self, optimizer: &mut Adam, steps: usize) -> Result<f64> {
        let (ids, labels) = (ids()?, Tensor::new([[0, 1, 1], [1, 0, 0]])?);
        let loss = |model: &Self, mode| nn::cross_entropy(&model.forward(&ids, mode)?, &labels);
        for _ in 0..steps {
            let grads = loss(self, Mode::Train)?.backward()?;
            optimizer.step(self.parameters_mut(), &grads)?;
        }
        loss(self, Mode::Eval)?.item()
    }
}

impl<V: Ops> Model<V> {
    fn forward(&self, ids: &V, mode: Mode) -> Result<V> {
        let mut x =
            self.table.forward(ids)? + self.context.forward(Bags::new(ids))?.unsqueeze(1)?;
        if let Some(norm) = &self.norm {
            x = self.dropout.forward(&norm.forward(&x)?, mode)?;
        }
        self.head.forward(&self.blocks.iter().try_fold(x, |x, block| block.forward(&x))?, mode)
    }
}

fn ids() -> Result<Tensor> {
    Tensor::new([[3, 7, 0], [49, 3, 12]])
}

#[test]
fn a_model_prints_its_tensors_by_name() -> Result<()> {
    let _seed = seeded(0);
    let table = "\
table.weight          [50, 4]  f32  800 bytes
context.weight        [50, 4]  f32  800 bytes
norm.weight           [4]      f32   16 bytes
norm.bias             [4]      f32   16 bytes
blocks.0.weight       [4, 4]   f32   64 bytes
head.layers.0.weight  [4, 8]   f32  128 bytes
head.layers.0.bias    [8]      f32   32 bytes
head.layers.1.weight  [8, 2]   f32   64 bytes
head.layers.1.bias    [2]      f32    8 bytes
482 trained values; 1,928 bytes in all";
    assert_eq!(Model::new()?.summary().to_string(), table);

    let layer = Linear::new(2, 3)?;
    assert!(layer.to_string().starts_with("weight  [2, 3]  f32  24 bytes\n"));
    let tied = (layer.clone(), layer).summary().to_string();
    assert!(tied.ends_with("12 bytes  shared\n9 trained values; 36 bytes in all"), "{tied}");
    Ok(())
}

#[test]
fn a_restored_run_goes_on_as_an_unbroken_one() -> Result<()> {
    let (_seed, folder) = (seeded(1), tempfile::tempdir()?);
    let path = folder.path().join("run.safetensors");
    let (mut model, mut optimizer) = (Model::new()?, Adam::new(0.03));
    model.train(&mut optimizer, 20)?;
    let generator = random::default_generator(&Device::cpu())?;
    Checkpoint::new(&model).optimizer(&optimizer).generator(&generator).save(&path)?;
    let loss = model.train(&mut optimizer, 40)?;
    assert!(loss < 0.1, "{loss}");

    let (mut model, mut optimizer, saved) =
        (Model::new()?, Adam::new(0.03), SavedRun::load(&path)?);
    random::set_default_generator(saved.generator()?, &Device::cpu());
    saved.restore(&mut model, &mut optimizer)?;
    assert_eq!(model.train(&mut optimizer, 40)?, loss);
    Ok(())
}

#[test]
fn compiled_equals_eager_in_either_mode() -> Result<()> {
    let _seed = seeded(2);
    let (model, ids) = (Model::new()?, ids()?);
    for mode in [Mode::Train, Mode::Eval] {
        let compiled = CompiledModel::new(&model, &ids, |model, ids| model.forward(&ids, mode))?;
        random::seed(3);
        let eager = model.forward(&ids, mode)?;
        random::seed(3);
        assert_same_with_gradients(&model, &compiled.run(&model, &ids)?, &eager);
        assert_eq!(model.forward(&ids, mode)? == eager, mode == Mode::Eval);
    }
    Ok(())
}

#[test]
fn a_cast_model_keeps_its_parameters() -> Result<()> {
    let _seed = seeded(4);
    let mut model = Model::new()?;
    let before = model.forward(&ids()?, Mode::Eval)?.detach();
    let mut optimizer = Adam::new(0.03).group(model.blocks.parameters(), Adam::new(0.01));
    model.cast_to(DType::F64)?;
    model.move_to(&Device::cpu())?;
    assert_close(&model.forward(&ids()?, Mode::Eval)?, &before.cast(DType::F64)?);
    assert_eq!(optimizer.lr_of(&model.blocks[0].weight), 0.01);

    model.cast_to(DType::BF16)?;
    assert!(model.train(&mut optimizer, 60)? < 0.1);
    assert!(model.parameters().iter().all(|param| param.dtype() == DType::BF16));
    assert_fails(model.cast_to(DType::I32), ErrorKind::DType, "cast_to");
    Ok(())
}

#[test]
fn weights_start_as_pytorchs_do() -> Result<()> {
    let _seed = seeded(5);
    let layer = Linear::new(400, 300)?;
    for x in layer.parameters() {
        assert!((0.049..=0.05).contains(&x.abs()?.max(..)?.item::<f32>()?));
    }
    let deviation: f64 = Embedding::new(400, 300)?.weight.std(.., 0)?.item()?;
    assert!((deviation - 1.0).abs() < 0.01);
    assert_eq!(Linear::new(0, 2)?.forward(&Tensor::ones([3, 0], DType::F32)?)?.shape(), [3, 2]);
    Ok(())
}

#[test]
fn errors_name_the_layer() -> Result<()> {
    use ErrorKind::{Index, Memory, Shape, Value};
    let _seed = seeded(6);
    let (model, x) = (Model::new()?, Tensor::ones([2, 5], DType::F32)?);
    assert_fails(model.blocks[0].forward(&x), Shape, "Linear: the input has shape [2, 5]");
    assert_fails(model.head.forward(&x, Mode::Eval), Shape, "Mlp: layers.0: the input has");
    assert_fails(LayerNorm::new(4)?.forward(&x), Shape, "LayerNorm: the input has");
    assert_fails(model.table.forward([50]), Index, "Embedding: ");
    assert_fails(Dropout::new(1.5).forward(&x, Mode::Eval), Value, "Dropout: ");
    assert_fails(Mlp::new([3]), Value, "Mlp: ");
    assert_fails(Linear::new(usize::MAX, 2), Memory, "Linear: ");
    let flat = Linear::from_parts(Tensor::new(1.0)?, None);
    assert_fails(flat.forward(&x), Shape, "Linear: its weight has shape []");
    Ok(())
}
