//! Which packages and features the tasks build.

use xshell::{Shell, cmd};

/// All that the tasks need, and no library that must be installed.
pub(crate) const PORTABLE: [&str; 2] =
    ["--workspace", "--features=tenuis/linalg,tenuis-benches/cuda"];

/// The selection that `.ci/run` builds too, so that each reuses the other's work. It takes MPI.
pub(crate) fn widest(sh: &Shell) -> [&'static str; 2] {
    if has_mpi(sh) { ["--workspace", "--all-features"] } else { PORTABLE }
}

/// Whether Open MPI is installed.
pub(crate) fn has_mpi(sh: &Shell) -> bool {
    cmd!(sh, "mpicc --showme:version").quiet().ignore_stderr().read().is_ok()
}
