//! `cargo xtask arm-test`: runs the tests of the CPU kernels on 64-bit Arm, under QEMU.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::paths;

const TARGET: &str = "aarch64-unknown-linux-gnu";
const LINKER: &str = "aarch64-linux-gnu-gcc";
const EMULATOR: &str = "qemu-aarch64";

/// One selection, so that the crates below are built once.
const PACKAGES: [&str; 5] =
    ["tenuis-dense", "tenuis-sparse", "tenuis-random", "tenuis-rank", "tenuis"];

/// Their test programs, without those of the facade that would take an emulator very long.
const TESTS: [&str; 8] =
    ["values", "process", "formats", "fallback", "random", "defaults", "rank", "conformance"];

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Run only the tests whose names contain this
    filter: Option<String>,
}

pub(crate) fn run(Args { filter }: &Args) -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(paths::root());
    for tool in [LINKER, EMULATOR] {
        cmd!(sh, "{tool} --version").quiet().read().with_context(|| {
            format!(
                "{tool} is missing; on Debian, install \
                 qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross"
            )
        })?;
    }
    cmd!(sh, "rustup target add {TARGET}").run()?;
    sh.set_var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", LINKER);
    sh.set_var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", EMULATOR);
    sh.set_var("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu");
    let packages = PACKAGES.map(|name| format!("--package={name}"));
    let tests = TESTS.map(|name| format!("--test={name}"));
    cmd!(sh, "cargo test --target {TARGET} --no-fail-fast {packages...} --lib {tests...}")
        .args(filter)
        .run()?;
    Ok(())
}
