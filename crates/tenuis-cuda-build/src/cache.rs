//! Keeps what a compiler made, under a hash of all that went into it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, io, panic, thread};

/// A folder with an entry for each version of each source file.
#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Opens the cache in `folder`, creating it if need be.
    ///
    /// # Errors
    /// If the folder cannot be created.
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&folder).map_err(about(&folder))?;
        Ok(Self { folder })
    }

    /// The folder that `build` filled for `source`. `build` is called only if `settings`, the
    /// source or a file that the source includes has changed.
    ///
    /// # Errors
    /// If a source cannot be read, or `build` fails; then nothing is kept.
    pub fn entry(
        &self,
        source: &Path,
        settings: impl Hash,
        build: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let mut texts = BTreeMap::new();
        read_with_includes(source, &mut texts)?;
        let mut hasher = DefaultHasher::new();
        (settings, texts.values().collect::<Vec<_>>()).hash(&mut hasher);
        let name = source.file_stem().unwrap_or_default().display();
        let entry = self.folder.join(format!("{name}-{:016x}", hasher.finish()));
        if !entry.exists() {
            let unfinished = tempfile::tempdir_in(&self.folder)?;
            build(unfinished.path())?;
            // Another build may have got there first, with the same result.
            if let Err(error) = fs::rename(&unfinished, &entry)
                && !entry.exists()
            {
                return Err(about(&entry)(error));
            }
        }
        Ok(entry)
    }
}

/// Reads a file and, in turn, those that it names in `#include "..."`.
fn read_with_includes(path: &Path, texts: &mut BTreeMap<PathBuf, String>) -> io::Result<()> {
    if texts.contains_key(path) {
        return Ok(());
    }
    let text = fs::read_to_string(path).map_err(about(path))?;
    texts.insert(path.to_owned(), text.clone());
    text.lines()
        .filter_map(|line| line.strip_prefix("#include \"")?.split('"').next())
        .try_for_each(|name| read_with_includes(&path.with_file_name(name), texts))
}

pub(crate) fn about(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Runs a compiler, and returns all that it printed.
///
/// # Errors
/// If it cannot be started or fails; the error then holds what it printed.
pub fn run(command: &mut Command) -> io::Result<String> {
    let output = command.output().map_err(about(Path::new(command.get_program())))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() {
        Ok(printed)
    } else {
        Err(io::Error::other(format!("{command:?} failed:\n{printed}")))
    }
}

/// Maps `job` over `files`, on as many threads as Cargo allows.
///
/// # Errors
/// The error of the first file that failed.
pub fn in_parallel<T: Send>(
    files: &[PathBuf],
    job: impl Fn(&Path) -> io::Result<T> + Sync,
) -> io::Result<Vec<T>> {
    let allowed = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
    let threads = allowed.map_or_else(thread::available_parallelism, Ok)?.get();
    let next = AtomicUsize::new(0);
    let work = || {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        claims.map_while(|i| Some((i, job(files.get(i)?)))).collect::<Vec<_>>()
    };
    let results: BTreeMap<_, _> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let done = workers.into_iter().map(thread::ScopedJoinHandle::join);
        done.flat_map(|results| results.unwrap_or_else(|cause| panic::resume_unwind(cause)))
            .collect()
    });
    results.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_again_only_after_a_change_that_matters() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text);
        let cache = Cache::open(folder.path().join("cache"))?;
        let is_built = |settings: &str| {
            let mut built = false;
            cache.entry(&folder.path().join("a.cu"), settings, |_| {
                built = true;
                Ok(())
            })?;
            io::Result::Ok(built)
        };
        write("a.cu", "#include \"b.cuh\"  // and c.cuh through it\n#include <math.h>")?;
        write("b.cuh", "#include \"c.cuh\"")?;
        write("c.cuh", "#include \"b.cuh\"")?;
        assert!(is_built("-O3")?);
        write("unrelated.cuh", "")?;
        assert!(!is_built("-O3")?);
        assert!(is_built("-O2")?);
        write("c.cuh", "// changed")?;
        assert!(is_built("-O3")?);
        Ok(())
    }

    #[test]
    fn keeps_nothing_of_a_failed_build() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let source = folder.path().join("a.cu");
        fs::write(&source, "")?;
        let cache = Cache::open(folder.path().join("cache"))?;
        let failed = cache.entry(&source, (), |entry| {
            fs::write(entry.join("half"), "")?;
            Err(io::Error::other("syntax error"))
        });
        assert_eq!(failed.unwrap_err().to_string(), "syntax error");
        assert_eq!(fs::read_dir(&cache.folder)?.count(), 0);
        Ok(())
    }
}
