//! Saving a run and resuming it.

use std::collections::BTreeMap;

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_autograd::random::{Generator, randint};
use tenuis_optim::{Adam, AdamW, Checkpoint, Optimizer, Parameters, SavedRun, Sgd, parameters};

use crate::{for_each_optimizer, kind, waves};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/version-1.safetensors");

#[derive(Debug, PartialEq)]
struct Layer {
    weight: Tensor,
    bias: Option<Tensor>,
}
parameters!(Layer { weight, bias });

#[derive(Debug, PartialEq)]
struct Model {
    table: Tensor,
    layers: Vec<Layer>,
    scale: Tensor,
    unused: Tensor,
}
parameters!(Model { table, layers, scale, unused });

impl Model {
    fn new(seed: usize) -> Result<Self> {
        let values = |shape: &[usize]| waves(shape, seed, DType::F32);
        let layers = vec![
            Layer { weight: Tensor::param(values(&[3, 4])?.relu()?.to_csr()?), bias: None },
            Layer {
                weight: Tensor::param(values(&[4, 2])?),
                bias: Some(Tensor::param(values(&[2])?)),
            },
        ];
        let table = Tensor::param(values(&[9, 3])?.cast(DType::BF16)?);
        Ok(Self { table, layers, scale: values(&[])?, unused: Tensor::param(values(&[1])?) })
    }

    fn train(&mut self, optimizer: &mut impl Optimizer, generator: &mut Generator) -> Result<()> {
        for _ in 0..3 {
            let ids = generator.sample(&randint(0, 9), [4])?;
            let mut x = nn::embedding(&self.table, &ids, None)?.cast(DType::F32)?;
            for Layer { weight, bias } in &self.layers {
                x = nn::linear(&x, weight, bias.as_ref())?.tanh()?;
            }
            let grads = (x * &self.scale).square()?.mean(..)?.backward()?;
            optimizer.step(self.parameters_mut(), &grads)?;
        }
        optimizer.set_lr(optimizer.lr() / 2.0);
        Ok(())
    }
}

#[test]
fn tensors_are_named_by_their_fields() -> Result<()> {
    let model = Model::new(0)?;
    let names: Vec<_> = model.named_tensors().into_iter().map(|(name, _)| name).collect();
    let layers = ["layers.0.weight", "layers.1.weight", "layers.1.bias"];
    assert_eq!(names, [&["table"][..], &layers, &["scale", "unused"]].concat());
    assert_eq!(model.parameters().len(), 5);
    Ok(())
}

#[test]
fn a_refusal_says_what_the_file_has() -> Result<()> {
    let (folder, param) = (tempfile::tempdir()?, Tensor::param(Tensor::new(1.0)?));
    let (path, mut model) = (folder.path().join("model.safetensors"), vec![param.clone()]);
    Checkpoint::new(&model).save(&path)?;
    let error = SavedRun::load(&path)?.restore(&mut model, &mut Sgd::new(1.0)).unwrap_err();
    assert!(error.to_string().ends_with("no optimizer; use `restore_model`"), "{error}");
    model.push(param);
    let error = SavedRun::load(&path)?.restore_model(&mut model).unwrap_err();
    assert!(error.to_string().ends_with(r#"named "1"; there are ["0"]"#), "{error}");
    Ok(())
}

fn resumes(optimizer: impl Optimizer + Clone) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.safetensors");
    for fresh in [optimizer.clone(), optimizer.clone().lazy(), optimizer.stochastic_rounding(3)] {
        let (mut model, mut optimizer, mut generator) =
            (Model::new(0)?, fresh.clone(), Generator::new(1));
        model.train(&mut optimizer, &mut generator)?;
        Checkpoint::new(&model).optimizer(&optimizer).generator(&generator).save(&path)?;
        model.train(&mut optimizer, &mut generator)?;

        let (saved, mut resumed, mut optimizer) = (SavedRun::load(&path)?, Model::new(1)?, fresh);
        let mut generator = saved.generator()?;
        saved.restore(&mut resumed, &mut optimizer)?;
        resumed.train(&mut optimizer, &mut generator)?;
        assert_eq!(resumed, model);
    }
    Ok(())
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() -> Result<()> {
    for_each_optimizer!(resumes)
}

fn sample_optimizer() -> AdamW {
    AdamW::new(0.125).lazy().master_weights()
}

#[test]
fn the_first_version_of_the_format_resumes() -> Result<()> {
    let (mut model, mut optimizer, mut generator) =
        (Model::new(0)?, sample_optimizer(), Generator::new(1));
    model.train(&mut optimizer, &mut generator)?;
    let (saved, mut resumed, mut fresh) =
        (SavedRun::load(SAMPLE)?, Model::new(1)?, sample_optimizer());
    assert_eq!((saved.extra("epoch")?.item::<i64>()?, &saved.generator()?), (1, &generator));
    saved.restore(&mut resumed, &mut fresh)?;
    resumed.train(&mut fresh, &mut generator.clone())?;
    model.train(&mut optimizer, &mut generator)?;
    assert!(resumed.layers[1].weight.allclose(&model.layers[1].weight, 0.0, 1e-3)?);
    Ok(())
}

fn in_groups(model: &Model, rates: [f64; 3], order: [usize; 2]) -> impl Optimizer + use<> {
    order.into_iter().fold(Adam::new(rates[0]), |optimizer, layer| match layer {
        0 => optimizer.group([&model.layers[0].weight], Sgd::new(rates[1]).momentum(0.5)),
        _ => optimizer.group([&model.layers[1].weight], Adam::new(rates[2])),
    })
}

/// Each was saved after one round of training, which halved the first rate. The first has no master
/// copy of its table, and knows its groups by their order alone.
#[test]
fn samples_with_groups_and_a_half_resume() -> Result<()> {
    const RATES: [f64; 3] = [0.125, 0.5, 0.25];
    for (name, rates, order) in [
        ("version-1-halves", [9.0; 3], [0, 1]),
        ("version-1-halves", RATES, [1, 0]),
        ("version-2", [9.0; 3], [1, 0]),
    ] {
        let (mut model, mut resumed, mut generator) =
            (Model::new(0)?, Model::new(1)?, Generator::new(1));
        let mut optimizer = in_groups(&model, RATES, [0, 1]);
        model.train(&mut optimizer, &mut generator)?;
        let mut fresh = in_groups(&resumed, rates, order);
        SavedRun::load(SAMPLE.replace("version-1", name))?.restore(&mut resumed, &mut fresh)?;
        let rates = resumed.layers.iter().map(|layer| fresh.lr_of(&layer.weight));
        assert_eq!((fresh.lr(), rates.collect(), fresh.steps()), (0.0625, vec![0.5, 0.25], 3));

        resumed.train(&mut fresh, &mut generator.clone())?;
        model.train(&mut optimizer, &mut generator)?;
        assert!(resumed.table.allclose(&model.table, 0.0, 0.03)?, "{name}");
    }
    Ok(())
}

#[test]
fn a_file_that_does_not_fit_changes_nothing() -> Result<()> {
    fn refusal(change: impl Fn(&mut Model), mut optimizer: impl Optimizer) -> Result<String> {
        let [mut model, mut same] = [Model::new(1)?, Model::new(1)?];
        change(&mut model);
        change(&mut same);
        let error = SavedRun::load(SAMPLE)?.restore(&mut model, &mut optimizer).unwrap_err();
        assert_eq!((model, optimizer.lr()), (same, 0.125));
        Ok(error.to_string())
    }
    let wide = |model: &mut Model| model.unused = Tensor::new([1.0_f32, 2.0]).unwrap();
    assert!(refusal(wide, sample_optimizer())?.contains(r#""unused" is [1] in the file, not [2]"#));
    let shallow = |model: &mut Model| model.layers[1].bias = None;
    assert!(refusal(shallow, sample_optimizer())?.contains("layers.1.bias"));
    assert!(refusal(|_| (), Sgd::new(0.125))?.contains("exp_avg"));
    assert!(
        refusal(|_| (), sample_optimizer().group([], Sgd::new(1.0)))?.contains("learning rates")
    );
    Ok(())
}

#[test]
fn plain_safetensors_hold_a_model_and_later_versions_are_refused() -> Result<()> {
    let (folder, model, mut other) = (tempfile::tempdir()?, Model::new(0)?, Model::new(1)?);
    let path = folder.path().join("model.safetensors");
    tenuis_io::save(&path, model.named_tensors())?;
    SavedRun::load(&path)?.restore_model(&mut other)?;
    assert_eq!(other, model);

    let metadata = BTreeMap::from([("tenuis.training".into(), "3".into())]);
    tenuis_io::safetensors::write(&path, model.named_tensors(), &metadata)?;
    assert_eq!(kind(SavedRun::load(&path)), ErrorKind::Unsupported);
    Ok(())
}

#[test]
fn clones_of_a_parameter_stay_tied_unless_their_saved_values_differ() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.safetensors");
    for saved in [[3.0, 3.0], [3.0, 4.0]] {
        Checkpoint::new(&[Tensor::new(saved[0])?, Tensor::new(saved[1])?]).save(&path)?;
        let w = Tensor::param(Tensor::new(0.0)?);
        let mut model = [w.clone(), w];
        SavedRun::load(&path)?.restore_model(&mut model)?;
        assert_eq!([model[0].item::<f64>()?, model[1].item()?], saved);
        assert_eq!((&model[0] * &model[1]).backward().is_ok(), saved[0] == saved[1]);
    }
    Ok(())
}

#[test]
fn a_file_is_read_as_it_was_opened_or_not_at_all() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.safetensors");
    let model = |value: f32| -> Result<_> {
        let large = Tensor::param(Tensor::full([1 << 18], value, DType::F32)?);
        Ok((large, Tensor::new([[value, 0.0]])?.to_csr()?))
    };
    let mut served = model(0.5)?;
    Checkpoint::new(&model(1.0)?).save(&path)?;
    let opened = SavedRun::load(&path)?;
    Checkpoint::new(&model(2.0)?).save(&path)?;
    let clone = served.clone();
    opened.restore_model(&mut served)?;
    assert_eq!((&served, &clone), (&model(1.0)?, &model(0.5)?));

    let (opened, file) =
        (SavedRun::load(&path)?, std::fs::File::options().write(true).open(&path)?);
    let len = file.metadata()?.len();
    file.set_len(len - 1000)?;
    assert_eq!(kind(opened.restore_model(&mut served)), ErrorKind::Io);
    assert_eq!(served, model(1.0)?);
    for (len, words) in [(len - 1000, "cut short"), (len + 1, "goes on after the end")] {
        file.set_len(len)?;
        let error = SavedRun::load(&path).unwrap_err().to_string();
        assert!(error.contains("model.safetensors") && error.contains(words), "{error}");
    }
    Ok(())
}
