//! Where a writer's bytes go.

use std::fmt;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tenuis_core::{Result, ensure};

use crate::compression::Compression;
use crate::source::Blame;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

type Contents<'a> = &'a mut dyn FnMut(&mut dyn Write) -> Result<()>;

/// What every writer takes: a path, or any stream. A text file whose name ends in `.gz`, `.bz2` or
/// `.xz` is compressed.
///
/// A file is replaced atomically. The new one is written beside it, synced, and renamed over it, so
/// a failure or a kill at any point leaves the old one whole.
pub struct Sink<'a>(Target<'a>);

enum Target<'a> {
    Path(PathBuf),
    Writer(Box<dyn Write + 'a>),
}

impl<'a> Sink<'a> {
    /// A stream, such as standard output or a `&mut Vec<u8>`. It needs no buffer of its own.
    pub fn writer(writer: impl Write + 'a) -> Self {
        Self(Target::Writer(Box::new(writer)))
    }

    fn blame(&self) -> Blame {
        Blame(match &self.0 {
            Target::Path(path) => Some(path.clone()),
            Target::Writer(_) => None,
        })
    }

    pub(crate) fn binary(self, contents: Contents<'_>) -> Result<()> {
        self.blame().on(match self.0 {
            Target::Path(path) => replace(&path, contents),
            Target::Writer(mut writer) => buffered(&mut writer, contents),
        })
    }

    /// Writes text, compressed if a file's extension says so.
    #[doc(hidden)]
    pub fn text(self, contents: Contents<'_>) -> Result<()> {
        match self.blame().0.and_then(|path| Compression::of(&path)) {
            Some(compression) => self.binary(&mut |out| compression.encode(out, contents)),
            None => self.binary(contents),
        }
    }
}

impl<P: AsRef<Path>> From<P> for Sink<'_> {
    fn from(path: P) -> Self {
        Self(Target::Path(path.as_ref().to_owned()))
    }
}

impl fmt::Debug for Sink<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sink").field("path", &self.blame().0).finish_non_exhaustive()
    }
}

fn buffered(out: &mut dyn Write, contents: Contents<'_>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    contents(&mut out)?;
    Ok(out.flush()?)
}

fn replace(path: &Path, contents: Contents<'_>) -> Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // A pipe or a device has no contents to keep, and must not be replaced by a file.
        return buffered(&mut File::create(path)?, contents);
    }
    // A link stays a link, to the new contents, even if its target is yet to be made.
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path = path.parent().unwrap_or(&path).join(target);
    }
    ensure!(!path.is_symlink(), Io, "the links form a loop");
    let folder = path.parent().unwrap_or(&path);
    // Unlike `tempfile_in`, this gives the permissions of any other new file.
    let mut new = tempfile::Builder::new()
        .prefix(".tenuis-")
        .suffix(".partial")
        .make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = old {
        ensure!(!old.permissions().readonly(), Io, "the file is read-only");
        new.as_file().set_permissions(old.permissions())?;
    }
    buffered(new.as_file_mut(), contents)?;
    new.as_file().sync_all()?;
    new.persist(&path).map_err(|failure| failure.error)?;
    // This makes the rename survive a power cut, on the systems that can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}
