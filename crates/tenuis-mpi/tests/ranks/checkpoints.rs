//! Saving, dying and resuming.

use std::path::Path;
use std::time::Duration;
use std::{env, fs, process, thread};

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_io::safetensors;
use tenuis_mpi::{Group, ShardedTable};
use tenuis_optim::{Adagrad, Adam, Checkpoint, Optimizer, Parameters};
use tenuis_random::Generator;

use crate::model::{Model, TABLE, sharded, whole};
use crate::{assert_error, assert_passed, in_jobs, launch, pick, shared_folder};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/version-1");

/// A table is then five blocks, the last of them short.
fn use_small_blocks(group: &Group) {
    group.set_limits(u16::MAX, 5 * TABLE[1] as u16);
}

/// The steps that a run has taken, which is restored if it was saved.
fn resume(
    group: &Group,
    folder: &Path,
    model: &mut Model,
    optimizer: &mut impl Optimizer,
) -> Result<usize> {
    let Some(saved) = group.load(model, folder)? else { return Ok(0) };
    let steps = saved.extra("steps")?.item::<i64>()?;
    saved.restore(model, optimizer).map(|()| steps as usize)
}

fn save(
    group: &Group,
    folder: &Path,
    model: &Model,
    optimizer: &impl Optimizer,
    steps: usize,
) -> Result<()> {
    let generator = Generator::new(group.rank() as u64);
    let run = Checkpoint::new(model).optimizer(optimizer).generator(&generator);
    group.save(run.extra("steps", Tensor::new(steps as i64)?), folder)
}

fn names_in(folder: &Path) -> Vec<String> {
    let name =
        |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(name).collect();
    names.sort();
    names
}

/// Resumes, takes three steps and saves.
fn go_on(
    group: &Group,
    folder: &Path,
    is_sharded: bool,
    fresh: impl Optimizer + Clone,
) -> Result<()> {
    let (mut model, mut optimizer) = (Model::new(0, is_sharded.then_some(group))?, fresh.clone());
    let done = resume(group, folder, &mut model, &mut optimizer)?;
    (done..done + 3).try_for_each(|step| model.step(group, step, &mut optimizer))?;
    model.assert_trained(done + 3, fresh);
    save(group, folder, &model, &optimizer, done + 3)?;
    let parts = format!("tenuis-parts-{}", done / 3 + 1);
    assert_eq!(names_in(folder), ["manifest.safetensors", &parts]);

    let generator = group.load(&model, folder)?.unwrap().generator()?;
    assert_eq!(generator.to_bytes(), Generator::new(group.rank() as u64).to_bytes());
    Ok(())
}

#[test]
fn a_run_goes_on_with_any_number_of_ranks() {
    in_jobs(&[2, 3, 1, 3, 2], |group, folder| {
        go_on(group, &folder.join("replicated"), false, Adam::new(0.1))?;
        go_on(group, &folder.join("one/block"), true, Adagrad::new(0.1).row_wise(true))?;
        use_small_blocks(group);
        go_on(group, &folder.join("blocks"), true, Adam::new(0.1).lazy())
    });
}

/// Two ranks saved it after three steps.
#[test]
fn opens_the_sample_of_version_1() {
    in_jobs(&[1, 3], |group, _| {
        let (mut model, mut optimizer) = (Model::new(9, Some(group))?, Adam::new(0.5).lazy());
        let generator = group.load(&model, SAMPLE)?.unwrap().generator()?;
        assert_eq!(generator.to_bytes(), Generator::new(group.rank() as u64 % 2).to_bytes());
        assert_eq!(resume(group, SAMPLE.as_ref(), &mut model, &mut optimizer)?, 3);

        let block = |block| {
            tenuis_io::load(format!("{SAMPLE}/tenuis-parts-1/table-0-block-{block}.safetensors"))
        };
        let blocks = (0..5).map(|at| block(at)?.remove("sharded")).collect::<Result<Vec<_>>>()?;
        assert_eq!(whole(model.sharded.as_ref().unwrap())?.as_array(), &Array::concat(&blocks, 0)?);
        (3..6).try_for_each(|step| model.step(group, step, &mut optimizer))?;
        model.assert_trained(6, Adam::new(0.1).lazy());
        Ok(())
    });
}

/// Two ranks saved each after one step, the first without master copies. The steps that follow are
/// too small for a half.
#[test]
fn halves_in_groups_go_on_from_either_version() {
    in_jobs(&[2, 3], |group, _| {
        for name in ["version-1-halves", "version-2"] {
            let table = sharded(group, &Tensor::ones([5, 2], DType::BF16)?)?;
            let mut model = (table, Tensor::param(Tensor::ones(2, DType::F16)?));
            let mut optimizer = Adam::new(0.125).group([&model.1], Adam::new(0.25));
            let step = |model: &mut (ShardedTable, Tensor), optimizer: &mut Adam| {
                let loss = model.0.embedding([0, 1, 2, 3, 4], None)?.sum(..)? + model.1.sum(..)?;
                let mut grads = loss.backward()?;
                group.average_gradients(model, &mut grads, 1)?;
                optimizer.step(model.parameters_mut(), &grads)
            };
            let folder = SAMPLE.replace("version-1", name);
            group.load(&model, folder)?.unwrap().restore(&mut model, &mut optimizer)?;
            optimizer = optimizer.schedule(tenuis_optim::Schedule::from_fn(|_| 1.0 / 2048.0));
            (0..64).try_for_each(|_| step(&mut model, &mut optimizer))?;
            assert_eq!(whole(&model.0)?.to_vec::<f32>()?, [1.0 - 0.125 * 33.0 / 32.0; 10]);
            assert_eq!(model.1.to_vec::<f32>()?, [1.0 - 0.25 * 33.0 / 32.0; 2]);
        }
        Ok(())
    });
}

/// Rank 1 dies in a step, or as soon as the second save has begun to write.
#[test]
fn a_job_that_dies_resumes_with_the_same_bits() -> Result<()> {
    let Some(folder) = shared_folder() else {
        let [unbroken, in_step, in_save] = ["never", "step", "save"].map(|death| {
            let folder = tempfile::tempdir().unwrap();
            if death != "never" {
                let job = launch(3, folder.path(), &[("DEATH", death)]);
                assert!(String::from_utf8_lossy(&job.stderr).contains("signal 6"), "{job:?}");
                assert!(!job.status.success() && !folder.path().join("result").exists());
            }
            assert_passed(3, &launch(3, folder.path(), &[("DEATH", "never")]));
            assert_eq!(names_in(&folder.path().join("run")).len(), 2);
            fs::read(folder.path().join("result")).unwrap()
        });
        assert!(unbroken == in_step && unbroken == in_save);
        return Ok(());
    };
    let (group, run) = (&Group::world()?, &folder.join("run"));
    let death = if group.rank() == 1 { env::var("DEATH").unwrap() } else { String::new() };
    group.set_limits(u16::MAX, 1);
    if death == "save" {
        let first_block = run.join("tenuis-parts-2/table-0-block-0.safetensors");
        thread::spawn(move || {
            while !first_block.exists() {
                thread::sleep(Duration::from_micros(100));
            }
            process::abort()
        });
    }
    let (mut model, mut optimizer) = (Model::new(0, Some(group))?, Adam::new(0.1).lazy());
    for step in resume(group, run, &mut model, &mut optimizer)?..12 {
        if (&*death, step) == ("step", 6) {
            process::abort();
        }
        model.step(group, step, &mut optimizer)?;
        if step % 4 == 3 {
            save(group, run, &model, &optimizer, step + 1)?;
        }
        // However late the watcher wakes, the job must not end well.
        if (&*death, step) == ("save", 7) {
            process::abort();
        }
    }
    let elements = model.elements()?;
    if group.rank() == 0 {
        tenuis_io::save(folder.join("result"), [("all", elements)])
    } else {
        Ok(())
    }
}

#[test]
fn a_failed_save_leaves_the_last_one_and_damage_is_named() {
    in_jobs(&[3], |group, folder| {
        use_small_blocks(group);
        let on_first = |work: &dyn Fn() -> Result<()>| {
            group.barrier()?;
            group.all_ok(if group.rank() == 0 { work() } else { Ok(()) })
        };
        let (mut model, mut optimizer) = (Model::new(0, Some(group))?, Adam::new(0.1));
        // Rank 2 fails on its own file, when all the blocks have been written.
        let spoilt = |model: &Model| {
            let extra = if group.rank() == 2 { "twice" } else { "once" };
            let run = Checkpoint::new(model)
                .extra("twice", Tensor::new(0)?)
                .extra(extra, Tensor::new(0)?);
            let error = group.save(run, folder).unwrap_err().to_string();
            assert!(error.starts_with("save: rank 2: ") && error.contains("two arrays"), "{error}");
            group.barrier()
        };
        spoilt(&model)?;
        assert!(group.load(&model, folder)?.is_none() && names_in(folder).is_empty());
        group.barrier()?;

        model.step(group, 0, &mut optimizer)?;
        save(group, folder, &model, &optimizer, 1)?;
        model.step(group, 1, &mut optimizer)?;
        spoilt(&model)?;
        assert_eq!(resume(group, folder, &mut model, &mut optimizer)?, 1);
        model.assert_trained(1, Adam::new(0.1));

        let message =
            r#"load: the sharded tables are ["sharded"] in the checkpoint, but [] in the model"#;
        assert_error(group.load(&Model::new(0, None)?, folder), ErrorKind::Value, message);
        let mut longer = Model::new(0, Some(group))?;
        longer.sharded = Some(ShardedTable::zeros(group, [24, 4], DType::F64)?);
        let message = r#"load: "sharded" is [23, 4] in the checkpoint, not [24, 4]"#;
        assert_error(group.load(&longer, folder), ErrorKind::Shape, message);

        let block =
            |block| folder.join(format!("tenuis-parts-1/table-0-block-{block}.safetensors"));
        let refusal = |kind, part: &str| {
            let error = group.load(&model, folder).unwrap_err();
            assert!(error.kind() == kind && error.to_string().contains(part), "{error:?}");
        };
        on_first(&|| Ok(fs::rename(block(4), block(3))?))?;
        refusal(
            ErrorKind::Parse,
            "block-3.safetensors: \"optimizer/sharded/exp_avg\" is not f64 [5, 4]",
        );
        on_first(&|| Ok(fs::remove_file(block(1))?))?;
        refusal(ErrorKind::Io, "block-1.safetensors");
        let later = [("tenuis.distributed".into(), r#"{"version":3}"#.into())].into();
        let none = || Vec::<(&str, Array)>::new();
        on_first(&|| safetensors::write(folder.join("manifest.safetensors"), none(), &later))?;
        refusal(ErrorKind::Unsupported, "version 3 needs a newer tenuis");
        Ok(())
    });
}

/// As on disks that are local to their machines, rank 1 finds another folder under the name.
#[test]
fn ranks_with_different_folders_neither_save_nor_mix_runs() {
    in_jobs(&[2, 3], |group, folder| {
        let [old, other, new] =
            ["old", "other", "new"].map(|name| folder.join(format!("{name}-{}", group.size())));
        let (mut model, mut optimizer) = (Model::new(0, Some(group))?, Adam::new(0.1));
        model.step(group, 0, &mut optimizer)?;
        save(group, &old, &model, &optimizer, 1)?;
        model.step(group, 1, &mut optimizer)?;
        save(group, &other, &model, &optimizer, 2)?;

        // In the first pair, rank 0 picks the very subfolder in which rank 1 has the old parts.
        for (usual, odd) in [(&new, &old), (&old, &new), (&old, &other)] {
            let saved = save(group, pick(group, usual, odd), &model, &optimizer, 2);
            let message = format!(
                "save: rank 1: {} is not the folder that rank 0 saves in; all ranks must share one",
                odd.display()
            );
            assert_error(saved, ErrorKind::Io, &message);
        }
        let error = group.load(&model, pick(group, &old, &other)).unwrap_err();
        assert!(error.to_string().starts_with("load: the checkpoint is save 1 "), "{error}");

        assert!(group.load(&model, &new)?.is_none());
        assert_eq!(resume(group, &old, &mut model, &mut optimizer)?, 1);
        model.assert_trained(1, Adam::new(0.1));
        assert_eq!(names_in(&old), ["manifest.safetensors", "tenuis-parts-1"]);
        Ok(())
    });
}

#[test]
fn ranks_must_all_save_the_optimizer_or_none() {
    in_jobs(&[2], |group, folder| {
        let (mut model, mut optimizer) = (Model::new(0, None)?, Adagrad::new(0.1));
        model.step(group, 0, &mut optimizer)?;
        let run = || Checkpoint::new(&model);
        let error = group.save(pick(group, run().optimizer(&optimizer), run()), folder);
        let error = error.unwrap_err().to_string();
        assert!(error.starts_with(r#"save: what is saved of "plain" is "#), "{error}");
        assert!(group.load(&model, folder)?.is_none());
        Ok(())
    });
}
