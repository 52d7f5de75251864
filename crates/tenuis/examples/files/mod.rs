//! Reading any kind of file, for the examples that take one.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use tenuis::io::{self, libsvm, matrix_market, mxnet, npy, npz};
use tenuis::prelude::*;

const MULTILABEL_OPTION: &str = "`ReadOptions::multilabel`";

#[derive(clap::Args)]
pub(crate) struct Input {
    /// The extension tells its kind: .mtx or .mm; .libsvm, .svm, .svmlight or .txt; .npy; .npz;
    /// .params or .v0; .safetensors. Text may end in .gz, .bz2 or .xz
    pub(crate) file: PathBuf,
    /// The LibSVM file's indices start at 0
    #[arg(long)]
    zero_based: bool,
    /// Each line of the LibSVM file is one row, even if it looks like two that were joined
    #[arg(long)]
    any_order: bool,
    /// Read a LibSVM file's labels as lists of classes, even if each row has one
    #[arg(long)]
    multilabel: bool,
}

pub(crate) type Named = Vec<(String, Array)>;

pub(crate) enum Kind {
    MatrixMarket,
    LibSvm,
    Npy,
    Npz,
    MxNet,
    Safetensors,
}

impl Kind {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy().to_lowercase();
        let text = [".gz", ".bz2", ".xz"].iter().find_map(|end| name.strip_suffix(end));
        Ok(match (text.unwrap_or(&name).rsplit('.').next(), text) {
            (Some("mtx" | "mm"), _) => Self::MatrixMarket,
            (Some("libsvm" | "svm" | "svmlight" | "txt"), _) => Self::LibSvm,
            (Some("npy"), None) => Self::Npy,
            (Some("npz"), None) => Self::Npz,
            (Some("params" | "v0"), None) => Self::MxNet,
            (Some("safetensors"), None) => Self::Safetensors,
            (Some("pt" | "pth" | "pkl" | "pickle"), _) => {
                bail!("{}: a Python pickle can run code; save it as safetensors", path.display())
            }
            _ => {
                bail!("{}: the extension is not known; --help lists those that are", path.display())
            }
        })
    }
}

impl Input {
    pub(crate) fn read(&self) -> Result<Named> {
        let path = &self.file;
        let options = libsvm::ReadOptions::new().dtype(DType::F64).zero_based(self.zero_based);
        let options = options.any_order(self.any_order);
        Ok(match Kind::of(path)? {
            Kind::MatrixMarket => vec![("matrix".into(), matrix_market::read(path)?)],
            Kind::LibSvm if self.multilabel => parts(options.multilabel().read(path)?),
            Kind::LibSvm => match options.read(path) {
                Ok(data) => parts(data),
                Err(error) if error.to_string().contains(MULTILABEL_OPTION) => {
                    let data = options.multilabel().read(path);
                    let data = data.with_context(|| format!("{error}\nbut read that way"))?;
                    eprintln!("warning: {}; reading it that way", with_flags(&error.to_string()));
                    parts(data)
                }
                Err(error) => return Err(error.into()),
            },
            Kind::Npy => vec![("array".into(), npy::read(path)?.into())],
            Kind::Npz => match npz::read_any(path)? {
                npz::Contents::Sparse(matrix) => vec![("matrix".into(), matrix)],
                npz::Contents::Arrays(arrays) => arrays.into_iter().collect(),
                _ => bail!("{}: this kind of archive is not known", path.display()),
            },
            Kind::MxNet => mxnet::read(path)?.into_named().into_iter().collect(),
            Kind::Safetensors => io::load(path)?.into_iter().collect(),
        })
    }
}

fn parts(data: libsvm::Dataset<impl Into<Array>>) -> Named {
    let mut arrays =
        vec![("features".into(), data.features.into()), ("labels".into(), data.labels.into())];
    arrays.extend(data.query_ids.map(|ids| ("query_ids".into(), ids.into())));
    arrays
}

/// Reports a failure.
pub(crate) fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {}", with_flags(&format!("{error:#}")));
    ExitCode::FAILURE
}

/// The library names its options, for which this program has flags.
fn with_flags(message: &str) -> String {
    message
        .replace("`ReadOptions::zero_based(true)`", "--zero-based")
        .replace("`ReadOptions::any_order(true)`", "--any-order")
        .replace(MULTILABEL_OPTION, "--multilabel")
}
