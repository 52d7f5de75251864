//! The container: a JSON table of contents, and the dense tensors that it lists, end to end.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use tenuis_core::{Result, bail, ensure, error};
use tenuis_dense::prelude::*;

use crate::Limits;
use crate::binary::{Bytes, Encoding, write_elements};
use crate::counted::ByteCount;

pub(super) type Metadata = BTreeMap<String, String>;
pub(super) type Tensors = Vec<(String, Dense)>;

pub(super) const METADATA_KEY: &str = "__metadata__";

const TYPES: &[(&str, Encoding)] = &[
    ("BOOL", Encoding::of(DType::Bool)),
    ("U8", Encoding::of(DType::U8)),
    ("I8", Encoding::of(DType::I8)),
    ("I16", Encoding::of(DType::I16)),
    ("I32", Encoding::of(DType::I32)),
    ("I64", Encoding::of(DType::I64)),
    ("U16", Encoding::unsigned(DType::I16)),
    ("U32", Encoding::unsigned(DType::I32)),
    ("U64", Encoding::unsigned(DType::I64)),
    ("F16", Encoding::of(DType::F16)),
    ("BF16", Encoding::of(DType::BF16)),
    ("F32", Encoding::of(DType::F32)),
    ("F64", Encoding::of(DType::F64)),
    ("C64", Encoding::of(DType::C64)),
];

#[derive(Serialize, Deserialize)]
struct Entry {
    data_offsets: [u64; 2],
    dtype: String,
    shape: Vec<usize>,
}

/// What stands under a name in a table of contents that is being written.
#[derive(Serialize)]
#[serde(untagged)]
enum Item<'a> {
    Tensor(Entry),
    Metadata(BTreeMap<&'a str, &'a str>),
}

/// The table of contents. A map would silently drop one of two tensors of the same name.
#[derive(Default)]
struct Table {
    entries: Vec<(String, Entry)>,
    metadata: Metadata,
}

impl<'de> Visitor<'de> for Table {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of tensors")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<Self, Map::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name == METADATA_KEY {
                self.metadata = map.next_value::<Option<_>>()?.unwrap_or_default();
            } else {
                self.entries.push((name, map.next_value()?));
            }
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

pub(super) fn read(bytes: &mut Bytes<'_>) -> Result<(BTreeMap<String, Dense>, Metadata)> {
    let contents = read_with(bytes, Bytes::array)?;
    bytes.end().map(|()| contents)
}

/// Reads the table of contents, and has `take` move past each tensor.
pub(super) fn read_with<'a, T>(
    bytes: &mut Bytes<'a>,
    take: impl Fn(&mut Bytes<'a>, Encoding, &[usize]) -> Result<T>,
) -> Result<(BTreeMap<String, T>, Metadata)> {
    let start = bytes.field()?;
    let header = bytes.header(u64::from_le_bytes(start)).map_err(|error| match start {
        [b'P', b'K', 3, 4, ..] | [0x80, 2..=5, b'\x8a' | b'\x95' | b'}' | b'c', ..] => error!(
            Unsupported,
            "this is a Python pickle or a zip archive, as `torch.save` writes, which can run code \
             when loaded; save the tensors with safetensors"
        ),
        _ if start.iter().all(|byte| matches!(byte, b' '..=b'~')) => {
            error!(Parse, "this is text, perhaps a Git LFS pointer, and not a safetensors file")
        }
        _ => error,
    })?;
    let Table { mut entries, metadata } = serde_json::from_slice(&header)
        .map_err(|cause| error!(Parse, "the header is malformed: {cause}"))?;
    entries.sort_by_key(|(_, entry)| entry.data_offsets);
    let (mut tensors, mut position) = (BTreeMap::new(), 0);
    for (name, entry) in entries {
        let tensor = checked(&entry, position, &bytes.limits)
            .and_then(|encoding| take(bytes, encoding, &entry.shape));
        position = entry.data_offsets[1];
        let tensor = tensor.map_err(|error| error.context(format_args!("{name:?}")))?;
        ensure!(!tensors.contains_key(&name), Parse, "two tensors are named {name:?}");
        tensors.insert(name, tensor);
    }
    Ok((tensors, metadata))
}

/// The encoding of a tensor that must start at `position`.
fn checked(entry: &Entry, position: u64, limits: &Limits) -> Result<Encoding> {
    let Entry { dtype, shape, data_offsets } = entry;
    let Some(&(_, encoding)) = TYPES.iter().find(|(name, _)| name == dtype) else {
        bail!(Unsupported, "tenuis has no dtype for {dtype:.20?}");
    };
    limits.ensure_rank(shape.len())?;
    let expected = [position, position.saturating_add(encoding.byte_count(shape)? as u64)];
    ensure!(
        *data_offsets == expected,
        Parse,
        "its data_offsets are {data_offsets:?}, but its shape and the tensors before it give {expected:?}"
    );
    Ok(encoding)
}

pub(super) fn write(
    out: &mut dyn Write,
    mut tensors: Tensors,
    metadata: BTreeMap<&str, &str>,
) -> Result<()> {
    // With the widest first, each tensor is aligned for readers that map the file into memory.
    tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.dtype().size()));
    let (mut table, mut end) = (BTreeMap::new(), 0);
    if !metadata.is_empty() {
        table.insert(METADATA_KEY, Item::Metadata(metadata));
    }
    for (name, tensor) in &tensors {
        Limits::ensure_writable_rank(tensor.ndim())
            .map_err(|error| error.context(format_args!("{name:?}")))?;
        let (start, encoding) = (end, Encoding::of(tensor.dtype()));
        let Some(&(dtype, _)) = TYPES.iter().find(|&&(_, known)| known == encoding) else {
            bail!(DType, "safetensors has no {}", tensor.dtype());
        };
        end += encoding.byte_count(tensor.shape())? as u64;
        let entry =
            Entry { dtype: dtype.into(), shape: tensor.shape().into(), data_offsets: [start, end] };
        table.insert(name, Item::Tensor(entry));
    }
    // The header is printed twice, first for its length, so that it is never held in memory.
    let print = |out: &mut dyn Write| serde_json::to_writer(out, &table).map_err(io::Error::from);
    let printed = ByteCount::default();
    print(&mut printed.watch(io::sink()))?;
    let len = printed.get().next_multiple_of(8);
    Limits::ensure_writable_header("the names and the metadata", len)?;
    out.write_all(&len.to_le_bytes())?;
    print(out)?;
    out.write_all(&[b' '; 8][..(len - printed.get()) as usize])?;
    tensors.iter().try_for_each(|(_, tensor)| write_elements(out, tensor))
}
