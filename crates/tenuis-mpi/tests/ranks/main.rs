//! Tests on real ranks. Each starts this program under `mpirun`, where it runs again as every rank.

mod checkpoints;
mod collectives;
mod costs;
mod disagreement;
mod growing;
mod lifecycle;
mod model;
mod training;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fmt, thread};

use tenuis_autograd::prelude::*;
use tenuis_autograd::{Error, ErrorKind};
use tenuis_mpi::Group;
use tenuis_random::{Generator, uniform};

const MPIRUN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/mpirun");

/// Names a folder that the ranks share, and is set for ranks only.
const FOLDER: &str = "TENUIS_TEST_FOLDER";

/// The folder that the ranks share, if this process is a rank.
fn shared_folder() -> Option<PathBuf> {
    env::var_os(FOLDER).map(PathBuf::from)
}

/// Runs the test that calls it on so many ranks, with some variables set.
fn launch(ranks: usize, folder: &Path, variables: &[(&str, &str)]) -> Output {
    let mut job = Command::new(MPIRUN);
    job.args(["-n", &ranks.to_string()]).arg(env::current_exe().unwrap());
    job.args(["--exact", thread::current().name().unwrap(), "--no-capture", "--include-ignored"]);
    job.env(FOLDER, folder).envs(variables.iter().copied()).output().unwrap()
}

#[track_caller]
fn assert_passed(ranks: usize, Output { status, stdout, stderr }: &Output) {
    let (stdout, stderr) = (String::from_utf8_lossy(stdout), String::from_utf8_lossy(stderr));
    let passed = stdout.matches(" 1 passed").count();
    assert!(status.success() && passed == ranks, "on {ranks} ranks:\n{stdout}{stderr}");
}

/// Runs a test in a job of each of these sizes in turn, with one folder for all.
fn in_jobs(sizes: &[usize], test: impl FnOnce(&Group, &Path) -> Result<()>) {
    if let Some(folder) = shared_folder() {
        let group = Group::world().unwrap();
        return test(&group, &folder).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    sizes.iter().for_each(|&ranks| assert_passed(ranks, &launch(ranks, folder.path(), &[])));
}

/// Runs a test on 1, 2 and 3 ranks.
fn on_ranks(test: impl FnOnce(&Group) -> Result<()>) {
    in_jobs(&[1, 2, 3], |group, _| test(group));
}

/// One value on rank 1, and another on the rest.
fn pick<T>(group: &Group, usual: T, odd: T) -> T {
    if group.rank() == 1 { odd } else { usual }
}

/// Uniform `f64`s in [-2, 2), the same on every rank and machine.
fn noise(seed: usize, shape: &[usize]) -> Result<Tensor> {
    let dense = Generator::new(seed as u64).sample(&uniform(0.0, 1.0), shape)?;
    Ok((dense.cast(DType::F64)? * 4 - 2).into())
}

/// Fails unless every rank has these very bits.
#[track_caller]
fn assert_same_everywhere(group: &Group, x: &Tensor) {
    let bits = |x: &Tensor| Vec::from_iter(x.to_vec().unwrap().into_iter().map(f64::to_bits));
    group.all_gather(x).unwrap().iter().for_each(|other| assert_eq!(bits(other), bits(x)));
}

#[track_caller]
fn assert_close(got: &Tensor, want: &Tensor) {
    assert_eq!(got.shape(), want.shape());
    assert!(got.allclose(want, 1e-9, 1e-12).unwrap(), "{got}\nis not\n{want}");
}

/// Fails unless this is an error with this kind and message.
#[track_caller]
fn assert_error<T: fmt::Debug>(result: Result<T, Error>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (kind, message));
}
