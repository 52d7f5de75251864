//! Saving a model with tables that grow, and resuming it.

use tenuis_nn::Linear;

use crate::*;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/version-1.safetensors");

struct Model {
    table: GrowingTable,
    head: Linear,
}
parameters!(Model { table, head });

impl Model {
    fn new(seed: u64, dtype: DType) -> Result<Self> {
        let mut table = GrowingTable::new(WIDTH, seed)?.columns(2);
        table.cast_to(dtype)?;
        let mut head = Linear::new(2 * WIDTH, 1)?;
        no_grad(|| head.parameters_mut().into_iter().try_for_each(|it| it.fill_stored(0.25)))?;
        Ok(Self { table, head })
    }

    fn train(&mut self, optimizer: &mut impl Optimizer, steps: std::ops::Range<u64>) -> Result<()> {
        for step in steps {
            let ids = Tensor::from(Vec::from_iter(batch(step).into_iter().map(u64::cast_signed)));
            let rows = self.table.forward(&ids.reshape([12, 2])?, Mode::Train)?.cast(DType::F32)?;
            let grads = loss(&self.head.forward(&rows)?)?.backward()?;
            optimizer.step(self.parameters_mut(), &grads)?;
            if step % 4 == 3 {
                self.table.retain(|usage| usage.count > 1 || usage.idle < 2)?;
            }
        }
        Ok(())
    }
}

#[test]
fn a_run_resumes_bit_for_bit() -> Result<()> {
    for (dtype, stop) in [(DType::F32, 0), (DType::F32, 4), (DType::F32, 6), (DType::BF16, 6)] {
        for (mut optimizer, mut fresh) in optimizers().into_iter().zip(optimizers()) {
            let (mut model, mut resumed) = (Model::new(0, dtype)?, Model::new(1, dtype)?);
            model.train(&mut optimizer, 0..stop)?;
            resumed.train(&mut fresh, 20..22)?;
            opened(&saved(&model, &optimizer)?)?.restore(&mut resumed, &mut fresh)?;
            model.train(&mut optimizer, stop..11)?;
            resumed.train(&mut fresh, stop..11)?;
            let is_same = saved(&model, &optimizer)? == saved(&resumed, &fresh)?;
            assert!(is_same, "{dtype} from step {stop} with {optimizer:?}");
        }
    }
    Ok(())
}

#[test]
fn the_first_version_of_the_format_resumes() -> Result<()> {
    let (mut model, mut optimizer) = (Model::new(0, DType::F32)?, Adagrad::new(0.125));
    let (mut resumed, mut fresh) = (Model::new(1, DType::F32)?, Adagrad::new(1.0));
    model.train(&mut optimizer, 0..5)?;
    SavedRun::load(SAMPLE)?.restore(&mut resumed, &mut fresh)?;
    model.train(&mut optimizer, 5..7)?;
    resumed.train(&mut fresh, 5..7)?;
    assert_eq!(resumed.table.usage()?, model.table.usage()?);
    assert!(resumed.table.values()?.allclose(&model.table.values()?, 0.0, 1e-4)?);
    Ok(())
}

#[test]
fn restoring_the_model_alone_drops_the_states_of_other_ids() -> Result<()> {
    let (mut table, mut other) = (GrowingTable::new(WIDTH, 0)?, GrowingTable::new(WIDTH, 0)?);
    let (mut used, mut fresh) = (Adagrad::new(0.1), Adagrad::new(0.1));
    table.forward(Vec::from_iter(0..16), Mode::Train)?;
    step(&mut other, &mut used, &Vec::from_iter(100..116))?;
    opened(&saved(&table, &fresh)?)?.restore_model(&mut other)?;
    step(&mut table, &mut fresh, &[3])?;
    step(&mut other, &mut used, &[3])?;
    assert_eq!(table.values()?, other.values()?);
    Ok(())
}

#[test]
fn an_index_is_saved_with_a_model() -> Result<()> {
    let mut table = GrowingTable::new(WIDTH, 0)?;
    let mut restored = table.index()?;
    table.forward([9, 4], Mode::Train)?;
    opened(&saved(&table.index()?, &Sgd::new(0.1))?)?.restore_model(&mut restored)?;
    assert_eq!(restored.rows([4, 5, 9])?.to_vec::<i64>()?, [1, -1, 0]);
    Ok(())
}

#[test]
fn ids_are_not_restored_into_columns_that_no_lookup_reads() -> Result<()> {
    let with = |columns| GrowingTable::new(WIDTH, 0).map(|table| table.columns(columns));
    let (mut table, mut wider) = (with(2)?, with(3)?);
    table.forward([9, 4], Mode::Train)?;
    let bytes = saved(&table, &Sgd::new(0.1))?;
    let narrower = opened(&bytes)?.restore_model(&mut GrowingTable::new(WIDTH, 0)?);
    assert_error(narrower, ErrorKind::Shape, "ids in 2 columns, the table 1");
    opened(&bytes)?.restore_model(&mut wider)?;
    assert_eq!(wider.evaluate([9, 4, 5])?.narrow(0, 2 * WIDTH, 0)?, table.evaluate([9, 4])?);
    Ok(())
}

#[test]
fn a_file_that_does_not_fit_changes_nothing() -> Result<()> {
    let mut model = Model::new(0, DType::F32)?;
    model.train(&mut Sgd::new(0.1), 0..1)?;
    let before = saved(&model, &Sgd::new(0.1))?;
    let mut restore = |name: &str, change: &dyn Fn(Array) -> Result<Array>| {
        let (mut arrays, mut bytes) = (tenuis_io::load(SAMPLE)?, Vec::new());
        let changed = change(arrays.remove(name)?)?;
        tenuis_io::save(
            Sink::writer(&mut bytes),
            arrays.into_iter().chain([(name.into(), changed)]),
        )?;
        opened(&bytes)?.restore_model(&mut model)
    };
    let part = |part| format!("keys/table.weight/{part}");
    assert_error(restore(&part("version"), &|x| Ok(x + 1)), ErrorKind::Unsupported, "version 2");
    assert_error(restore(&part("ids"), &|x| x.zeros_like()), ErrorKind::Parse, "have one id");
    assert_error(restore(&part("ids"), &|x| x.narrow(0, 1, 0)), ErrorKind::Shape, "ids");
    assert_error(restore(&part("columns"), &|x| Ok(x - 1)), ErrorKind::Parse, "column -1");
    assert_error(restore(&part("lookups"), &|x| x.zeros_like()), ErrorKind::Parse, "lookup");
    assert_error(restore("table.weight", &|x| x.narrow(0, 1, 1)), ErrorKind::Shape, "table.weight");
    assert!(saved(&model, &Sgd::new(0.1))? == before);

    let plain = saved(&tenuis_nn::Embedding::new(5, WIDTH)?, &Sgd::new(0.1))?;
    let restored = opened(&plain)?.restore_model(&mut model.table);
    assert_error(restored, ErrorKind::Value, "it grows, but the file has no");
    Ok(())
}
