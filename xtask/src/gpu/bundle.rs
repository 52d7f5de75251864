//! `cargo xtask gpu-bundle`: a folder that tests and times tenuis on a GPU machine with no Rust and
//! no network.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::built;
use super::emulator::Emulator;
use super::test::SUITE;
use crate::python::PEERS;
use crate::selection::PORTABLE;

const MEGABYTE_LIMIT: u64 = 30;

/// What the programs and the script read.
const FOLDERS: [&str; 3] = ["benches/peers", "data/austen", "tests/conformance"];

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Instead, try the script on the emulator, with the Python of the benchmarks' peers
    #[arg(long)]
    emulate: bool,
    /// The parts of the script to try, if not all
    #[arg(requires = "emulate")]
    parts: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // A trial's times mean nothing, so it can do without a release build.
    let (name, profile) = if args.emulate { ("trial", "dev") } else { ("bundle", "release") };
    let (sh, folder) = (super::shell()?, super::home()?.join(name));
    super::build::compile()?;
    let stripped = sh.create_temp_dir()?;
    let stripped = stripped.path();
    for (program, name) in programs(&sh, profile)? {
        let copy = stripped.join(name);
        sh.create_dir(copy.parent().unwrap_or(stripped))?;
        cmd!(sh, "strip -o {copy} {program}").quiet().run()?;
    }

    sh.remove_path(&folder)?;
    sh.copy_file("benches/gpu/run.sh", sh.create_dir(&folder)?)?;
    let archive = folder.join("contents.tar.xz");
    // The programs hold much the same code, which a window larger than any of them stores once.
    cmd!(sh, "tar -cJf {archive} {FOLDERS...} -C {stripped} bin suites")
        .env("XZ_OPT", "--x86 --lzma2=preset=3,dict=128MiB")
        .quiet()
        .run()?;
    let megabytes = archive.metadata()?.len() / 1_000_000;
    println!("Wrote {} ({megabytes} MB)", folder.display());
    ensure!(megabytes < MEGABYTE_LIMIT, "the bundle must stay under {MEGABYTE_LIMIT} MB");

    if args.emulate {
        let (emulator, parts) = (Emulator::build()?, &args.parts);
        cmd!(sh, "{folder}/run.sh --trial {folder} {parts...}")
            .envs(emulator.variables())
            .env("PYTHON", PEERS.install(&sh)?)
            .run()?;
    }
    Ok(())
}

/// Builds the programs, and gives each its path in the bundle. `profile` is the benchmarks'; the
/// rest keep their debug assertions.
fn programs(sh: &Shell, profile: &str) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut programs = Vec::new();
    for test in built::all(cmd!(sh, "cargo test {PORTABLE...} {SUITE...} --no-run"), "test")? {
        let package = test.manifest.parent().and_then(Path::file_name).unwrap_or_default();
        programs.push((test.executable, Path::new("suites").join(package).join(test.name)));
    }
    let classify = cmd!(sh, "cargo build {PORTABLE...} --example=classify");
    let benchmarks = cmd!(sh, "cargo build {PORTABLE...} --bench=gpu --profile={profile}");
    programs.push((built::one(classify, "example")?, "bin/classify".into()));
    programs.push((built::one(benchmarks, "bench")?, "bin/benchmarks".into()));
    Ok(programs)
}
