//! The files of a checkpoint. `docs/distributed.md` has their layout.
//!
//! Each save writes its parts into a new subfolder, and then replaces the manifest, which names
//! that subfolder. That one rename is the moment at which the new checkpoint replaces the old.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tenuis_core::{Error, Result, ensure, error};
use tenuis_io::{Arrays, safetensors};
use tenuis_sparse::Array;

const MANIFEST: &str = "manifest.safetensors";
const PARTS: &str = "tenuis-parts-";
const KEY: &str = "tenuis.distributed";
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u32,
    /// The number of the subfolder.
    pub(super) parts: u64,
    pub(super) ranks: NonZeroUsize,
    pub(super) tables: Vec<SavedTable>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedTable {
    pub(super) name: String,
    pub(super) rows: usize,
    pub(super) block_rows: NonZeroUsize,
    /// What each block holds: the weights, and the optimizer's states.
    pub(super) arrays: Vec<SavedArray>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SavedArray {
    pub(super) name: String,
    pub(super) dtype: String,
    pub(super) row_shape: Vec<usize>,
}

impl Manifest {
    pub(super) fn new(parts: u64, ranks: usize) -> Self {
        let ranks = NonZeroUsize::new(ranks).expect("a group has a rank");
        Self { version: VERSION, parts, ranks, tables: Vec::new() }
    }

    fn parse(metadata: &BTreeMap<String, String>) -> Result<Self> {
        #[derive(Deserialize)]
        struct AnyVersion {
            version: u32,
        }

        let text = metadata.get(KEY).ok_or_else(|| error!(Parse, "its metadata has no {KEY:?}"))?;
        let malformed = |cause| error!(Parse, "the metadata under {KEY:?} is malformed: {cause}");
        let AnyVersion { version } = serde_json::from_str(text).map_err(malformed)?;
        ensure!(version == VERSION, Unsupported, "version {version} needs a newer tenuis");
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

    /// Makes an empty subfolder, and gives its number.
    pub(super) fn begin(self) -> Result<u64> {
        fs::create_dir_all(self.0).map_err(blame(self.0))?;
        let parts = self.all_parts()?.into_iter().max().map_or(1, |last| last.wrapping_add(1));
        fs::create_dir(self.parts(parts)).map_err(blame(&self.parts(parts)))?;
        // The manifest must not outlast the subfolder in a power cut. Not all systems can do this.
        let _ = fs::File::open(self.0).and_then(|folder| folder.sync_all());
        Ok(parts)
    }

    /// Makes the manifest's parts the checkpoint, and removes those of older and unfinished saves.
    pub(super) fn commit(self, manifest: &Manifest, replicas: Vec<(String, Array)>) -> Result<()> {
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

    fn all_parts(self) -> Result<Vec<u64>> {
        let number =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(PARTS)?.parse().ok();
        Ok(fs::read_dir(self.0).map_err(blame(self.0))?.flatten().filter_map(number).collect())
    }
}

fn blame(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::from(cause).context(path.display())
}
