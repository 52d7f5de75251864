//! A user's project in a temporary folder, with one crate that takes tenuis from a git URL and one
//! that takes it from the packages.
//!
//! The two are built together, so other crates are compiled once and each copy of tenuis has a core.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::Package;
use crate::{gpu, paths};

/// Build scripts and macros get the settings that they have in our workspace, whose builds of them
/// can then serve. All else has a new project's profile, less the debug information.
const WORKSPACE: &str = r#"
[workspace]
resolver = "3"
members = ["from-git", "from-packages"]
exclude = ["packages"]

[profile.dev]
debug = false

[profile.dev.build-override]
debug-assertions = false

[patch.crates-io]
"#;

pub(super) fn run_programs(sh: &Shell, packages: &[Package]) -> Result<()> {
    let (readme, on_gpu) = (first_program(sh, "README.md")?, first_program(sh, "docs/cuda.md")?);
    let repository = commit_working_tree(sh)?;
    let project = sh.create_temp_dir()?;
    sh.copy_file("Cargo.lock", project.path())?;
    sh.change_dir(project.path());

    let patches = packages.iter().map(|package| unpack(sh, package));
    sh.write_file("Cargo.toml", WORKSPACE.to_owned() + &patches.collect::<Result<String>>()?)?;
    let url = format!("file://{}", repository.display());
    let programs = [
        ("from-git", "readme-from-git", &readme),
        ("from-packages", "readme-from-packages", &readme),
        ("from-packages", "cuda-from-packages", &on_gpu),
    ];
    write_manifest(sh, "from-git", &format!("git = {url:?}"))?;
    write_manifest(sh, "from-packages", r#"version = "*", features = ["cuda"]"#)?;
    for (member, name, source) in programs {
        sh.write_file(format!("{member}/src/bin/{name}.rs"), source)?;
    }

    gpu::emulate_in(sh)?;
    cmd!(sh, "cargo build").run()?;
    for (_, name, _) in programs {
        sh.cmd(paths::target().join("debug").join(name)).run()?;
    }
    Ok(())
}

fn first_program(sh: &Shell, page: &str) -> Result<String> {
    let text = sh.read_file(page)?;
    let blocks = text.split("```").filter_map(|block| block.strip_prefix("rust")?.split_once('\n'));
    let program = blocks.map(|(_, code)| code).find(|code| code.contains("fn main"));
    Ok(program.with_context(|| format!("{page} has no program"))?.into())
}

/// A repository of the files as they are now, committed or not.
fn commit_working_tree(sh: &Shell) -> Result<PathBuf> {
    let repository = paths::target().join("package/tenuis.git");
    sh.remove_path(&repository)?;
    cmd!(sh, "git init --quiet --bare {repository}").quiet().run()?;
    let git = || {
        let settings = ["user.name=xtask", "user.email=xtask@localhost", "commit.gpgsign=false"];
        let settings = settings.into_iter().flat_map(|setting| ["-c", setting]);
        cmd!(sh, "git {settings...} --git-dir={repository} --work-tree=.").quiet()
    };
    git().args(["add", "--all"]).run()?;
    git().args(["commit", "--quiet", "--no-verify", "--message=The working tree"]).run()?;
    Ok(repository)
}

/// Unpacks a package, and gives the line that puts it in the registry's place.
fn unpack(sh: &Shell, Package { name, version, .. }: &Package) -> Result<String> {
    let archive = paths::target().join(format!("package/{name}-{version}.crate"));
    let folder = format!("packages/{name}-{version}");
    sh.create_dir("packages")?;
    // The archive's files all have one old date, so Cargo would take an earlier build for theirs.
    cmd!(sh, "tar -xzmf {archive} -C packages").quiet().run()?;
    for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        let packed = sh.read_file(Path::new(&folder).join(file)).ok();
        let is_whole = packed == Some(sh.read_file(paths::root().join(file))?);
        ensure!(is_whole, "the package of {name} lacks the workspace's {file}");
    }
    Ok(format!("{name}.path = {folder:?}\n"))
}

fn write_manifest(sh: &Shell, name: &str, source: &str) -> Result<()> {
    let package = format!("[package]\nname = {name:?}\nedition = \"2024\"\n");
    let dependencies = format!("[dependencies]\ntenuis = {{ {source} }}\n");
    Ok(sh.write_file(format!("{name}/Cargo.toml"), package + &dependencies)?)
}
