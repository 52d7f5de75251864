//! Finds nvcc and runs it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::cache::{Cache, about, in_parallel, run};

/// The variables that say where nvcc is. `PATH` is left out because it differs between a terminal
/// and an editor, and each change would rebuild the backend.
pub const WATCHED_VARIABLES: [&str; 3] = ["NVCC", "CUDA_PATH", "TENUIS_CUDA_HOME"];

const TO_PTX: [&str; 4] = ["-std=c++20", "-O3", "-arch=compute_80", "-ptx"];
/// Machine code for Ampere, Ada and Hopper, and PTX, which the driver compiles for later cards.
const TO_FATBIN: [&str; 3] =
    ["-gencode=arch=compute_80,code=[sm_80,sm_90,compute_80]", "-Xptxas=-v", "-fatbin"];

/// The folder that `TENUIS_CUDA_HOME` names. It holds a toolkit installed by pip in `toolkit`,
/// if there is one, and the compiled kernels in `kernels`.
pub fn home() -> Option<PathBuf> {
    env::var_os("TENUIS_CUDA_HOME").map(PathBuf::from)
}

/// The `.cu` files of a folder, in order of name.
///
/// # Errors
/// If the folder cannot be read.
pub fn kernel_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(about(folder))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cu"));
    files.sort();
    Ok(files)
}

/// NVIDIA's compiler.
#[derive(Debug)]
pub struct Nvcc {
    path: PathBuf,
}

/// What nvcc made of one `.cu` file.
#[derive(Debug)]
pub struct Compiled {
    /// The file's name, without `.cu`.
    pub name: String,
    /// What the driver loads.
    pub fatbin: PathBuf,
    /// The PTX, as text.
    pub ptx: PathBuf,
    /// ptxas's report of each kernel's registers and spills.
    pub report: PathBuf,
}

impl Nvcc {
    /// Takes `NVCC` if it is set. Otherwise looks in [`home`], `CUDA_PATH`, `PATH` and
    /// `/usr/local/cuda`, in that order.
    pub fn find() -> Option<Self> {
        let named = env::var_os("NVCC").map(PathBuf::from);
        let search_path = env::var_os("PATH").unwrap_or_default();
        let found = (home().map(|home| home.join("toolkit/nvidia/cu13/bin")).into_iter())
            .chain(env::var_os("CUDA_PATH").map(|root| Path::new(&root).join("bin")))
            .chain(env::split_paths(&search_path))
            .chain([PathBuf::from("/usr/local/cuda/bin")])
            .map(|folder| folder.join("nvcc").with_extension(env::consts::EXE_EXTENSION))
            .find(|path| path.is_file());
        named.or(found).map(|path| Self { path })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Compiles those `.cu` files of `sources` that the cache does not hold yet.
    ///
    /// # Errors
    /// If the sources cannot be read, the cache cannot be written, or the compiler fails; the error
    /// then holds its messages.
    pub fn compile_all(&self, sources: &Path, cache: &Cache) -> io::Result<Vec<Compiled>> {
        let version = run(Command::new(&self.path).arg("--version"))?;
        in_parallel(&kernel_files(sources)?, |source| {
            let settings = (&version, TO_PTX, TO_FATBIN);
            let entry = cache.entry(source, settings, |entry| self.compile(source, entry))?;
            Ok(Compiled::new(source, &entry))
        })
    }

    fn compile(&self, source: &Path, folder: &Path) -> io::Result<()> {
        let Compiled { fatbin, ptx, report, .. } = Compiled::new(source, folder);
        let nvcc = |flags: &[&str], from: &Path, to: &Path| {
            run(Command::new(&self.path).args(flags).arg(from).arg("-o").arg(to))
        };
        let warnings = nvcc(&TO_PTX, source, &ptx)?;
        fs::write(report, warnings + &nvcc(&TO_FATBIN, &ptx, &fatbin)?)
    }
}

impl Compiled {
    fn new(source: &Path, folder: &Path) -> Self {
        let name = source.file_stem().unwrap_or_default().display().to_string();
        let file = |extension| folder.join(&name).with_added_extension(extension);
        Self { fatbin: file("fatbin"), ptx: file("ptx"), report: file("txt"), name }
    }

    /// The name and the PTX of each kernel.
    ///
    /// # Errors
    /// If the PTX cannot be read.
    pub fn kernels(&self) -> io::Result<Vec<(String, String)>> {
        let ptx = fs::read_to_string(&self.ptx).map_err(about(&self.ptx))?;
        let entries = ptx.split(".entry ").skip(1).filter_map(|entry| entry.split_once('('));
        Ok(entries.map(|(name, body)| (name.to_owned(), body.to_owned())).collect())
    }
}
