//! How arrays that safetensors cannot hold become tensors that it can. `docs/files.md` has the
//! layout.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use tenuis_core::backend::Tuple;
use tenuis_core::kernel::Storage;
use tenuis_core::{Error, Result, ensure, error};
use tenuis_sparse::backend::Components;
use tenuis_sparse::prelude::*;

use super::tensors::{METADATA_KEY, Metadata, Tensors};
use crate::arrays::ensure_distinct;
use crate::{Arrays, Limits};

const KEY: &str = "tenuis";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest<Entries> {
    version: u32,
    arrays: Entries,
}

/// Which tensors make up an array.
#[derive(Serialize, Deserialize)]
struct ArrayEntry {
    format: String,
    dtype: String,
    shape: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    indptr: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    indices: Option<String>,
    values: String,
}

/// The tensors of the arrays, and the manifest, if any array needs an entry there.
pub(super) fn take_apart(arrays: &[(String, Array)]) -> Result<(Tensors, Option<String>)> {
    ensure_distinct(arrays)?;
    let mut taken: HashSet<_> = arrays.iter().map(|(name, _)| name.clone()).collect();
    let (mut tensors, mut entries) = (Vec::new(), BTreeMap::new());
    for (name, array) in arrays {
        Limits::ensure_writable_rank(array.ndim())
            .map_err(|error| error.context(format_args!("{name:?}")))?;
        let is_plain = array.dtype() != DType::C128 && name != METADATA_KEY;
        if let Some(dense) = array.as_dense().filter(|_| is_plain) {
            tensors.push((name.clone(), dense.clone()));
            continue;
        }
        let mut store = |part: &str, tensor: Dense| {
            let mut name = format!("{name}.{part}");
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            tensors.push((name.clone(), tensor));
            name
        };
        let Components { format, shape, indptr, indices, values } = Components::of(array);
        let entry = ArrayEntry {
            format,
            dtype: array.dtype().to_string(),
            shape,
            indptr: indptr.map(|indptr| store("indptr", indptr)),
            indices: indices.map(|indices| store("indices", indices)),
            values: store(
                "values",
                if array.dtype() == DType::C128 { to_pairs(&values)? } else { values },
            ),
        };
        entries.insert(name, entry);
    }
    let manifest = (!entries.is_empty())
        .then(|| serde_json::json!(Manifest { version: VERSION, arrays: entries }).to_string());
    Ok((tensors, manifest))
}

/// The user's metadata, and the manifest under its key.
pub(super) fn with_manifest<'a>(
    metadata: &'a Metadata,
    manifest: Option<&'a str>,
) -> Result<BTreeMap<&'a str, &'a str>> {
    ensure!(
        !metadata.contains_key(KEY),
        Value,
        "checkpoints keep the metadata key {KEY:?} for themselves"
    );
    let given = metadata.iter().map(|(key, text)| (key.as_str(), text.as_str()));
    Ok(given.chain(manifest.map(|manifest| (KEY, manifest))).collect())
}

pub(super) fn assemble(
    mut tensors: BTreeMap<String, Dense>,
    metadata: &mut Metadata,
    limits: &Limits,
) -> Result<Arrays> {
    let entries = metadata.remove(KEY).map(|manifest| entries(&manifest)).transpose()?;
    let mut arrays = Arrays::default();
    for (name, entry) in entries.unwrap_or_default() {
        let array =
            limits.ensure_rank(entry.shape.len()).and_then(|()| array_of(entry, &mut tensors));
        let array = array.map_err(|error| error.context(format_args!("{name:?}")))?;
        arrays.push(name, array)?;
    }
    tensors.into_iter().try_for_each(|(name, tensor)| arrays.push(name, tensor.into()))?;
    arrays.sort();
    Ok(arrays)
}

/// The tensors that [`assemble`] makes other arrays of.
pub(super) fn part_names(metadata: &Metadata) -> Result<HashSet<String>> {
    let entries = metadata.get(KEY).map(|manifest| entries(manifest)).transpose()?;
    let parts = |entry: ArrayEntry| [entry.indptr, entry.indices, Some(entry.values)];
    Ok(entries.unwrap_or_default().into_values().flat_map(parts).flatten().collect())
}

fn entries(manifest: &str) -> Result<BTreeMap<String, ArrayEntry>> {
    let malformed = |cause| error!(Parse, "the metadata under {KEY:?} is malformed: {cause}");
    // A later version may describe its arrays in any way.
    let Manifest { version, arrays: serde::de::IgnoredAny } =
        serde_json::from_str(manifest).map_err(malformed)?;
    ensure!(version == VERSION, Unsupported, "checkpoint version {version} needs a newer tenuis");
    Ok(serde_json::from_str::<Manifest<_>>(manifest).map_err(malformed)?.arrays)
}

fn array_of(entry: ArrayEntry, tensors: &mut BTreeMap<String, Dense>) -> Result<Array> {
    let mut take = |name: String| -> Result<Dense, Error> {
        tensors.remove(&name).ok_or_else(|| error!(Parse, "its tensor {name:?} is missing"))
    };
    let (dtype, values) = (entry.dtype.parse()?, take(entry.values)?);
    let values = if dtype == DType::C128 { from_pairs(values)? } else { values };
    ensure!(values.dtype() == dtype, Parse, "its values are {}, not {dtype}", values.dtype());
    let (indptr, indices) = (entry.indptr.map(&mut take), entry.indices.map(&mut take));
    let (indptr, indices) = (indptr.transpose()?, indices.transpose()?);
    Components { format: entry.format, shape: entry.shape, indptr, indices, values }.assemble()
}

fn to_pairs(complex: &Dense) -> Result<Dense> {
    Dense::stack(&[complex.real()?, complex.imag()?], -1)
}

fn from_pairs(mut pairs: Dense) -> Result<Dense> {
    let (dtype, full_shape) = (pairs.dtype(), pairs.shape().to_vec());
    let (DType::F64, [shape @ .., 2]) = (dtype, &full_shape[..]) else {
        return Err(error!(Parse, "{dtype} {} is not pairs of f64", Tuple(&full_shape)));
    };
    let storage = std::mem::replace(pairs.storage_mut()?, Storage::zeros(DType::F64, 0)?);
    Ok(Dense::from_storage(storage.into_complex(), shape))
}
