//! Picking one matrix out of a file, for the examples that take one.

use anyhow::{Context, Result, ensure};
use tenuis::prelude::*;

use crate::files::Input;

#[derive(clap::Args)]
pub(crate) struct MatrixFile {
    #[command(flatten)]
    pub(crate) input: Input,
    /// The array to take, if the file has several matrices
    #[arg(long)]
    name: Option<String>,
}

impl MatrixFile {
    pub(crate) fn read(&self) -> Result<Tensor> {
        let (file, mut arrays) = (self.input.file.display(), self.input.read()?);
        arrays.retain(|(_, array)| array.ndim() == 2);
        let names: Vec<_> = arrays.iter().map(|(name, _)| name.clone()).collect();
        ensure!(!names.is_empty(), "{file}: no array has two axes");
        // A LibSVM file's labels can be a matrix too.
        let only = if let [only] = &names[..] { only } else { "features" };
        let wanted = self.name.as_deref().unwrap_or(only);
        let found = arrays.into_iter().find(|(name, _)| name == wanted);
        let found = found.map(|(_, matrix)| matrix.into());
        found.with_context(|| format!("{file}: pick one of the matrices {names:?} with --name"))
    }
}
