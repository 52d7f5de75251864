//! The files of a checkpoint. `docs/distributed.md` has their layout.
//!
//! Each save writes its parts into a new subfolder, and then replaces the manifest, which names
//! that subfolder. That one rename is the moment at which the new checkpoint replaces the old.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tenuis_core::backend::Tuple;
use tenuis_core::{Error, Result, ensure, error};
use tenuis_io::{Arrays, safetensors};
use tenuis_sparse::prelude::*;

const MANIFEST: &str = "manifest.safetensors";
const PARTS: &str = "tenuis-parts-";
const KEY: &str = "tenuis.distributed";
const VERSION: u32 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u32,
    /// The number of the subfolder.
    pub(super) parts: u64,
    /// Random. It tells this save from one with the same number in another folder.
    #[serde(default)]
    pub(super) id: u32,
    pub(super) ranks: NonZeroUsize,
    pub(super) tables: Vec<SavedTable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) growing_tables: Vec<SavedGrowingTable>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedTable {
    pub(super) name: String,
    pub(super) rows: usize,
    pub(super) block_rows: NonZeroUsize,
    /// What each block holds: the weights, and the optimizer's states.
    pub(super) arrays: Vec<SavedArray>,
}

/// It has a block from each rank.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedGrowingTable {
    pub(super) name: String,
    /// What each block holds: the weights, the optimizer's states, and the keys.
    pub(super) arrays: Vec<SavedArray>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedArray {
    pub(super) name: String,
    pub(super) dtype: String,
    pub(super) row_shape: Vec<usize>,
}

impl SavedArray {
    pub(super) fn shape(&self, rows: usize) -> Vec<usize> {
        [&[rows], &self.row_shape[..]].concat()
    }

    /// Its part of a block that has so many rows.
    pub(super) fn take_from(&self, block: &mut Arrays, rows: usize) -> Result<Dense> {
        let (Self { name, dtype, .. }, shape) = (self, self.shape(rows));
        let part = block.remove(name)?;
        let fits = part.shape() == shape && part.dtype().name() == dtype;
        ensure!(fits, Parse, "{name:?} is not {dtype} {}, as the manifest says", Tuple(&shape));
        part.into_dense()
    }
}

/// A part as its writer left it: the name of the file, and its bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt(PathBuf, u64);

impl Manifest {
    pub(super) fn new(parts: u64, id: u32, ranks: usize) -> Self {
        let ranks = NonZeroUsize::new(ranks).expect("a group has a rank");
        Self { version: VERSION, parts, id, ranks, tables: Vec::new(), growing_tables: Vec::new() }
    }

    fn parse(metadata: &BTreeMap<String, String>) -> Result<Self> {
        #[derive(Deserialize)]
        struct AnyVersion {
            version: u32,
        }

        let text = metadata.get(KEY).ok_or_else(|| error!(Parse, "its metadata has no {KEY:?}"))?;
        let malformed = |cause| error!(Parse, "the metadata under {KEY:?} is malformed: {cause}");
        let AnyVersion { version } = serde_json::from_str(text).map_err(malformed)?;
        ensure!(
            (1..=VERSION).contains(&version),
            Unsupported,
            "version {version} needs a newer tenuis"
        );
        serde_json::from_str(text).map_err(malformed)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Folder<'a>(pub(super) &'a Path);

impl Folder<'_> {
    /// The file of what is one rank's own.
    pub(super) fn rank(self, parts: u64, rank: usize) -> PathBuf {
        self.parts(parts).join(format!("rank-{rank}.safetensors"))
    }

    pub(super) fn block(self, parts: u64, table: usize, block: usize) -> PathBuf {
        self.parts(parts).join(format!("table-{table}-block-{block}.safetensors"))
    }

    pub(super) fn growing_block(self, parts: u64, table: usize, rank: usize) -> PathBuf {
        self.parts(parts).join(format!("growing-{table}-rank-{rank}.safetensors"))
    }

    /// Makes an empty subfolder, and gives its number.
    pub(super) fn begin(self) -> Result<u64> {
        fs::create_dir_all(self.0).map_err(blame(self.0))?;
        let parts = self.all_parts()?.into_iter().max().map_or(1, |last| last.wrapping_add(1));
        fs::create_dir(self.parts(parts)).map_err(blame(&self.parts(parts)))?;
        // The manifest must not outlast the subfolder in a power cut. Not all systems can do this.
        let _ = fs::File::open(self.0).and_then(|folder| folder.sync_all());
        Ok(parts)
    }

    /// Leaves a mark in the subfolder for the other ranks to find, and gives the save's id.
    pub(super) fn mark(self, parts: u64) -> Result<u32> {
        let id = RandomState::new().hash_one(parts) as u32;
        let mark = self.mark_of(parts, id);
        fs::write(&mark, []).map_err(blame(&mark)).map(|()| id)
    }

    /// Fails unless this is the very folder that was marked. Paths cannot tell: one path may be a
    /// disk of each machine's own, and two may lead to one shared disk.
    pub(super) fn ensure_marked(self, manifest: &Manifest) -> Result<()> {
        let mark = self.mark_of(manifest.parts, manifest.id);
        ensure!(
            mark.try_exists().map_err(blame(&mark))?,
            Io,
            "{} is not the folder that rank 0 saves in; all ranks must share one",
            self.0.display()
        );
        Ok(())
    }

    /// Makes the manifest's parts the checkpoint, if they are as their writers left them. Then it
    /// removes those of older and unfinished saves.
    pub(super) fn commit(
        self,
        manifest: &Manifest,
        receipts: &[Receipt],
        replicas: Vec<(String, Array)>,
    ) -> Result<()> {
        for Receipt(name, written) in receipts {
            let path = self.parts(manifest.parts).join(name);
            let found = bytes_in(&path)?;
            ensure!(found == *written, Io, "{} has {found} of its {written} bytes", path.display());
        }
        let _ = fs::remove_file(self.mark_of(manifest.parts, manifest.id));
        let metadata = BTreeMap::from([(KEY.into(), serde_json::json!(manifest).to_string())]);
        safetensors::write(self.0.join(MANIFEST), replicas, &metadata)?;
        // The save has succeeded. What cannot be removed now is tried again after the next.
        let stale = self.all_parts().unwrap_or_default().into_iter();
        stale.filter(|&parts| parts != manifest.parts).for_each(|parts| self.discard(parts));
        Ok(())
    }

    pub(super) fn discard(self, parts: u64) {
        let _ = fs::remove_dir_all(self.parts(parts));
    }

    /// The manifest and the replicated arrays, if a save has been completed.
    pub(super) fn open(self) -> Result<Option<(Manifest, Arrays)>> {
        let path = self.0.join(MANIFEST);
        if !path.try_exists().map_err(blame(&path))? {
            return Ok(None);
        }
        let contents = safetensors::read(&path)?;
        let manifest =
            Manifest::parse(&contents.metadata).map_err(|e| e.context(path.display()))?;
        Ok(Some((manifest, contents.arrays)))
    }

    fn parts(self, parts: u64) -> PathBuf {
        self.0.join(format!("{PARTS}{parts}"))
    }

    fn mark_of(self, parts: u64, id: u32) -> PathBuf {
        self.parts(parts).join(format!("unfinished-{id}"))
    }

    fn all_parts(self) -> Result<Vec<u64>> {
        let number =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(PARTS)?.parse().ok();
        Ok(fs::read_dir(self.0).map_err(blame(self.0))?.flatten().filter_map(number).collect())
    }
}

pub(super) fn write_part(path: &Path, arrays: Vec<(String, Array)>) -> Result<Receipt> {
    tenuis_io::save(path, arrays)?;
    Ok(Receipt(path.file_name().expect("a part has a name").into(), bytes_in(path)?))
}

/// It opens the file, since a network file system may answer a bare `stat` from its cache.
fn bytes_in(path: &Path) -> Result<u64> {
    Ok(fs::File::open(path).and_then(|file| file.metadata()).map_err(blame(path))?.len())
}

fn blame(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::from(cause).context(path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_that_is_short_or_missing_is_not_committed() -> Result<()> {
        let temporary = tempfile::tempdir()?;
        let folder = Folder(temporary.path());
        let save = |damage: &dyn Fn(&Path) -> std::io::Result<()>| {
            let parts = folder.begin()?;
            let receipt = write_part(&folder.rank(parts, 0), Vec::new())?;
            damage(&folder.rank(parts, 0))?;
            folder.commit(&Manifest::new(parts, folder.mark(parts)?, 1), &[receipt], Vec::new())
        };
        save(&|_| Ok(()))?;
        let short = save(&|part| fs::write(part, "cut")).unwrap_err().to_string();
        assert!(short.contains("rank-0.safetensors has 3 of its"), "{short}");
        let missing = save(&|part| fs::remove_file(part)).unwrap_err().to_string();
        assert!(missing.contains("rank-0.safetensors"), "{missing}");

        assert_eq!(folder.open()?.unwrap().0.parts, 1);
        tenuis_io::load(folder.rank(1, 0)).map(drop)
    }
}
