//! The model of a raw log, whose ids are not known beforehand.

use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use tenuis::io::records::{Batches, ReadOptions, Records};
use tenuis::nn::{Mlp, Mode, read_ahead};
use tenuis::optim::{Checkpoint, SavedRun};
use tenuis::prelude::*;
use tenuis::rank::QuantizedTable;
use tenuis::tables::GrowingTable;

use crate::scores::Scores;
use crate::{Job, answer_all, common};

const COUNTS: usize = 13;
const FEATURES: usize = COUNTS + 26;

/// The first number of a row is its weight in the wide part.
const WIDTH: usize = 8;

/// Counts that differ by about a quarter get different ids.
const STEPS_PER_FACTOR_OF_E: f64 = 4.0;
/// The id of a count that is missing.
const NO_COUNT: f64 = 1e6;

/// Room for the buffers of a step.
const IDLE_BYTES: usize = 64 << 20;

/// Whether a file is a log. LibSVM may have tabs too, but then has colons between them.
pub(crate) fn is_log(file: &Path) -> bool {
    first_cells(file).is_some_and(|cells| cells.len() > COUNTS && !cells[1].contains(':'))
}

/// The first line of a file. A pipe has none to spare.
fn first_cells(file: &Path) -> Option<Vec<String>> {
    let first = options(false).batches(file.is_file().then_some(file)?, 1).ok()?.next()?.ok()?;
    (0..first.names().len()).map(|at| Some(first.ids(at).ok()?.get(0)?.to_owned())).collect()
}

fn options(has_header: bool) -> ReadOptions {
    ReadOptions::new().header(has_header)
}

fn batches(file: &Path, rows: usize) -> Result<Batches<'static>> {
    // A row whose label alone is bad must be reported, not skipped as a header.
    let is_word = |cell: &String| !cell.is_empty() && cell.trim().parse::<f64>().is_err();
    let has_header = first_cells(file).is_some_and(|row| row.iter().take(1 + COUNTS).all(is_word));
    let batches = options(has_header).batches(file, rows)?;
    let (file, columns) = (file.display(), batches.names().len());
    ensure!(columns > 0, "{file} has no rows");
    ensure!(columns > FEATURES, "{file} has {columns} columns, not a label, 13 counts and 26 ids");
    Ok(batches)
}

/// An id for each feature of some rows, and whether they were clicked. A gap is an id like any other.
fn examples(rows: tenuis::Result<Records>) -> Result<(Tensor, Tensor)> {
    let rows = rows?;
    // A separator at the end of each line makes a further column, which is empty.
    for column in 1 + FEATURES..rows.names().len() {
        if let Some(row) = rows.is_missing(column)?.to_vec::<bool>()?.iter().position(|gap| !gap) {
            bail!("{}: a row ends after its 26 ids", rows.place(row, column)?);
        }
    }
    let counts = rows.numbers_or(1..=COUNTS, DType::F64, f64::NAN)?;
    let steps = (counts.abs()?.log1p()? * STEPS_PER_FACTOR_OF_E).round()? * counts.sign()?;
    let steps = counts.isfinite()?.if_else(steps, NO_COUNT)?.cast(DType::I64)?;
    let ids = Dense::concat(&[steps, rows.keys(1 + COUNTS..=FEATURES)?], 1)?;
    Ok((ids.into(), rows.numbers(0, DType::F32)?.greater(0)?.into()))
}

struct Model {
    tables: GrowingTable,
    deep: Mlp,
}
parameters!(Model { tables, deep });

impl Model {
    fn new(device: &str) -> Result<Self> {
        let tables = GrowingTable::new(WIDTH, 0)?.columns(FEATURES).init_bound(0.01);
        let mut model = Self { tables, deep: Mlp::new([FEATURES * WIDTH, 64, 32, 1])? };
        model.move_to(&common::device(device)?)?;
        Ok(model)
    }
}

/// From the rows of all features, side by side.
fn logits(deep: &Mlp, rows: &Tensor, mode: Mode) -> Result<Tensor> {
    let wide = rows.slice(s![.., ..;WIDTH as isize])?.sum(1)?;
    Ok(wide + deep.forward(rows, mode)?.squeeze(1)?)
}

pub(crate) fn train(
    job: &Job,
    epochs: usize,
    most_ids: usize,
    test_file: Option<&Path>,
) -> Result<()> {
    // The pool would keep every buffer that the table outgrows, though none is needed again.
    tenuis::memory::set_pool_limit(IDLE_BYTES);
    let mut model = Model::new(&job.device)?;
    let for_tables = Adagrad::new(0.05).initial_accumulator(1e-3);
    let mut optimizer = Adam::new(1e-3).group(model.tables.parameters(), for_tables);
    for epoch in 1..=epochs {
        // Each row is scored before it is learnt, so the first epoch's figures are a fair test.
        let (mut scores, mut steps) = (Scores::new(), 0);
        for batch in read_ahead(batches(&job.file, job.batch_size.get())?.map(examples), 4)? {
            let (ids, clicks) = batch?;
            let logits =
                logits(&model.deep, &model.tables.forward(&ids, Mode::Train)?, Mode::Train)?;
            let clicks = clicks.to(logits.device())?;
            scores.add(&logits, &clicks)?;
            let grads = nn::binary_cross_entropy_with_logits(&logits, &clicks)?.backward()?;
            optimizer.step(model.parameters_mut(), &grads)?;
            // Eviction passes over the whole table, so it makes room for many steps.
            if model.tables.len() > most_ids {
                model.tables.keep_most_frequent(most_ids - most_ids / 4)?;
            }
            steps += 1;
        }
        ensure!(steps > 0, "{} has no rows", job.file.display());
        scores.print(&format!("epoch {epoch}"))?;
    }
    println!("{} ids have a row", model.tables.len());
    Checkpoint::new(&model).save(&job.model)?;
    let Some(file) = test_file else { return Ok(()) };
    test(file, job, &model.deep, 1, |ids| model.tables.evaluate(ids))
}

pub(crate) fn serve(job: &Job, saved: SavedRun, bits: u32, threads: usize) -> Result<()> {
    let mut model = Model::new(&job.device)?;
    saved.restore_model(&mut model)?;
    let Model { tables, deep } = model;
    if bits == 32 {
        return test(&job.file, job, &deep, threads, |ids| tables.evaluate(ids));
    }
    let small = QuantizedTable::new(tables.values()?, bits).context("--bits is 4, 8 or 32")?;
    let index = tables.index()?;
    println!("{} ids have a row of {bits}-bit numbers, in {} bytes", tables.len(), small.nbytes());
    drop(tables);
    test(&job.file, job, &deep, threads, |ids| {
        let rows = Tensor::from(index.rows(ids)?).to(small.device())?;
        small.embedding(&rows, Some(-1))?.reshape([ids.shape()[0], FEATURES * WIDTH])
    })
}

fn test(
    file: &Path,
    job: &Job,
    deep: &Mlp,
    threads: usize,
    lookup: impl Fn(&Tensor) -> tenuis::Result<Tensor> + Sync,
) -> Result<()> {
    let (mut requests, scores) =
        (batches(file, job.batch_size.get())?.peekable(), Mutex::new(Scores::new()));
    ensure!(requests.peek().is_some(), "{} has no rows", file.display());
    answer_all(requests, threads, |rows| {
        let (ids, clicks) = examples(Ok(rows))?;
        let logits = logits(deep, &lookup(&ids)?, Mode::Eval)?.to(clicks.device())?;
        scores.lock().expect("no thread panics").add(&logits, &clicks)
    })?;
    scores.into_inner().expect("no thread panics").print("test")
}
