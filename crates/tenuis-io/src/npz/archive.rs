//! A zip archive of `.npy` files.

use std::io::Write;

use tenuis_core::{Error, Result, ensure, error};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::Limits;
use crate::binary::Bytes;
use crate::npy::header::Header;
use crate::source::{Seekable, read_error};

/// More than the header of any array that is written takes.
const LONGEST_HEADER: u64 = 2 << 10;
/// A member's name and its other fields must fit in 64 KiB.
const LONGEST_NAME: usize = 65_000;

/// Calls `read` with the name, the header and the elements of each member.
pub(super) fn read_members(
    file: &mut dyn Seekable,
    len: u64,
    limits: Limits,
    read: &mut dyn FnMut(&str, &Header, &mut Bytes<'_>) -> Result<()>,
) -> Result<()> {
    let in_directory =
        |error| zip_error(error).context(format_args!("the directory before offset {len}"));
    let mut archive = ZipArchive::new(file).map_err(in_directory)?;
    let (mut packed, mut unpacked) = (0_u64, 0_u64);
    for index in 0..archive.len() {
        let in_member = |error| zip_error(error).context(format_args!("member {index}"));
        let mut member = archive.by_index(index).map_err(in_member)?;
        let name = member.name().map_err(in_member)?.into_owned();
        if member.is_dir() || is_resource_fork(&name) {
            continue;
        }
        ensure!(
            !name.ends_with(".pkl"),
            Unsupported,
            "{name:?} is a Python pickle, as `torch.save` writes, which can run code when loaded; \
             save the tensors with safetensors"
        );
        // Members that share their bytes could fill any memory from a small file.
        packed = packed.saturating_add(member.compressed_size());
        ensure!(packed <= len, Parse, "{name:?} ends beyond offset {len}, where the file does");
        let is_stored = member.compression() == CompressionMethod::Stored;
        unpacked = unpacked.saturating_add(if is_stored { 0 } else { member.size() });
        let limit = limits.decompressed_bytes;
        ensure!(
            unpacked <= limit,
            Parse,
            "{name:?} expands the archive beyond `Limits::decompressed_bytes({limit})`"
        );
        let (size, known) = (member.size(), is_stored.then(|| member.compressed_size()));
        let parse = |bytes: &mut Bytes<'_>| {
            let header = Header::read(bytes)?;
            read(name.strip_suffix(".npy").unwrap_or(&name), &header, bytes)?;
            bytes.end()
        };
        // The one byte more lets the checksum see the end, and shows a member that has no end.
        let mut member = std::io::Read::take(&mut member, size.saturating_add(1));
        Bytes::parse(&mut member, known, limits, parse)
            .map_err(|error| error.context(format_args!("{name:?}")))?;
    }
    Ok(())
}

/// macOS adds such members when a folder of arrays is zipped by hand.
fn is_resource_fork(name: &str) -> bool {
    name.starts_with("__MACOSX/") && name.contains("/._")
}

/// Refuses a name that would not come back, or that `unzip` would place outside its folder.
fn ensure_member_name(name: &str) -> Result<()> {
    ensure!(
        name.len() <= LONGEST_NAME,
        Value,
        "the name {name:.20}... is longer than {LONGEST_NAME} bytes"
    );
    // Python's `zipfile` would cut a name short at a NUL.
    let is_lost = name.contains('\0') || is_resource_fork(name);
    ensure!(!is_lost, Value, "the name {name:?} cannot stand in a zip archive");
    let is_absolute = matches!(name.as_bytes(), [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]);
    let goes_up = name.rsplit(['/', '\\']).skip(1).any(|folder| folder == "..");
    ensure!(
        !is_absolute && !goes_up,
        Value,
        "the name {name:?} is a path that leaves the archive's folder; rename the array"
    );
    Ok(())
}

/// Writes the contents of a member.
pub(super) type Contents<'a> = Box<dyn Fn(&mut dyn Write) -> Result<()> + 'a>;

/// A member's name without `.npy`, the size of its elements, and its contents.
pub(super) type Member<'a> = (&'a str, usize, Contents<'a>);

pub(super) fn write_members(
    out: &mut dyn Write,
    members: &[Member<'_>],
    compress: bool,
) -> Result<()> {
    let method = if compress { CompressionMethod::Deflated } else { CompressionMethod::Stored };
    let limit = Limits::new().decompressed_bytes;
    let sizes = members.iter().map(|&(_, size, _)| (size as u64).saturating_add(LONGEST_HEADER));
    ensure!(
        !compress || sizes.fold(0, u64::saturating_add) <= limit,
        Value,
        "readers expand an archive to at most {limit} bytes; write this one uncompressed"
    );
    let mut archive = ZipWriter::new_stream(out);
    for (name, size, contents) in members {
        ensure_member_name(name)?;
        let options = SimpleFileOptions::default()
            .compression_method(method)
            .large_file(*size >= i32::MAX as usize);
        let in_member = |error: Error| error.context(format_args!("{name:?}"));
        archive.start_file(format!("{name}.npy"), options).map_err(zip_error).map_err(in_member)?;
        contents(&mut archive).map_err(in_member)?;
    }
    archive.finish().map_err(zip_error)?;
    Ok(())
}

fn zip_error(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => read_error(error),
        ZipError::UnsupportedArchive(_) => error!(Unsupported, "{error}"),
        _ => error!(Parse, "the file is damaged, cut short or not an .npz: {error}"),
    }
}
