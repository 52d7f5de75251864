//! The operands that rows ask for by name, and the files from which the peers read them.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};
use fastrand::Rng;
use tempfile::TempDir;
use tenuis::io::{npy, npz};
use tenuis::prelude::*;
use tenuis::{Shape, c64};

use crate::scene::{BLOCK, Scene, Variant};

/// An operand whose name starts so gets no gradient. The rest of the name says what it is.
pub(crate) const FIXED: &str = "fixed_";

pub(crate) struct Operands {
    scene: Scene,
    made: HashMap<String, Tensor>,
    folder: TempDir,
}

impl Operands {
    pub(crate) fn new(scene: Scene) -> Result<Self> {
        Ok(Self { scene, made: HashMap::new(), folder: TempDir::new()? })
    }

    /// An operand as our side takes it.
    pub(crate) fn get(&mut self, name: &str) -> Result<Tensor> {
        let x = self.plain(name)?;
        let is_dense_matrix = !x.is_sparse() && x.ndim() == 2;
        Ok(match self.scene.variant {
            _ if x.dtype() != DType::F32 => x,
            Variant::F64 => x.cast(DType::F64)?,
            Variant::Bf16 => x.cast(DType::BF16)?,
            Variant::F16 => x.cast(DType::F16)?,
            Variant::Strided if is_dense_matrix => x.repeat(2, 1)?.slice(s![.., ..;2])?,
            Variant::Transposed if is_dense_matrix => x.t()?.contiguous()?.t()?,
            Variant::I64 if x.is_sparse() && x.ndim() == 2 => {
                let wide = Csr::try_from(Array::from(x.to_csr()?))?.with_index_dtype(DType::I64)?;
                Tensor::from(wide).to_format(x.format())?
            }
            _ => x,
        })
    }

    /// Writes an operand to the [`folder`](Self::folder), unless it is there.
    pub(crate) fn save(&mut self, name: &str) -> Result<()> {
        let x = self.plain(name)?;
        let file =
            self.folder().join(name).with_extension(if x.is_sparse() { "npz" } else { "npy" });
        match x.is_sparse() {
            _ if file.exists() => (),
            true => npz::write_sparse(&file, x.to_csr()?)?,
            false => npy::write(&file, x)?,
        }
        Ok(())
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn plain(&mut self, name: &str) -> Result<Tensor> {
        let name = name.strip_prefix(FIXED).unwrap_or(name);
        if !self.made.contains_key(name) {
            let operand = self.make(name)?;
            self.made.insert(name.to_owned(), operand);
        }
        Ok(self.made[name].clone())
    }

    fn make(&mut self, name: &str) -> Result<Tensor> {
        let Scene { shape: shape @ [n, m], side, entries, features, format, .. } = self.scene;
        let mut draw = Draw(self.scene.rng(name));
        Ok(match name {
            // Of the scene's dense shape, or to go with that.
            "x" | "y" | "z" => draw.noise(shape)?,
            "p" | "q" => draw.noise(shape)? * 0.45 + 0.5,
            "above_one" => self.plain("p")? + 1,
            "signs" => draw.noise(shape)?.greater(0)?.cast(DType::F32)? * 2 - 1,
            "complex" => self.plain("y")? * c64::I + self.plain("x")?,
            "row" | "other_row" => draw.noise(m)?,
            "column" => draw.noise([n, 1])?,
            "flat" => draw.noise(n * m)?,
            "ordered" => draw.noise(n * m)?.sort(0)?,
            "cube" => draw.noise([8, n / 8, m])?,
            "square" => draw.noise([(n * m).isqrt(); 2])?,
            "edge" => draw.noise((n * m).isqrt())?,
            "mask" | "other_mask" => draw.noise(shape)?.greater(0)?,
            "kept" => draw.noise(n)?.greater(0)?,
            "integers" | "other_integers" => draw.ids(shape, 1000)? + 1,
            "keys" => draw.ids(n * m, n * m / 8)?,
            "ids" => draw.ids(n, n)?,
            "column_ids" => draw.ids(m, m)?,
            "labels" => draw.ids(n, m)?,
            "picks" => draw.ids(shape, m)?,
            "groups" => draw.ids(n, n / 8)?,
            "bags" => draw.ids([n / 8, 16], n)?,
            "shares" => draw.noise(m)? + 1.5,
            "weight" => draw.noise([m, features])?,
            "narrow" => draw.noise([m, 3])?,
            "bias" => draw.noise(features)?,
            "outputs" => draw.noise([n, features])?,
            "tiles" | "other_tiles" => draw.noise([(n * m).div_ceil(400), 20, 20])?,
            "patches" => draw.noise([(n * m).div_ceil(8 * 49), 8, 7, 7])?,
            "gains" | "other_gains" => draw.noise(8)?,
            "steps" => {
                draw.noise([(n * m).isqrt().div_ceil(32), (n * m).isqrt().div_ceil(32), 64])?
            }
            "four_gates" | "other_four_gates" => draw.noise([64, 4 * 64])? / 8,
            "three_gates" | "other_three_gates" => draw.noise([64, 3 * 64])? / 8,
            "images" => {
                let side = (n * m / 128).isqrt().max(4);
                draw.noise([4, 32, side, side])?
            }
            "signals" => draw.noise([4, 32, (n * m / 128).max(8)])?,
            "filters" => draw.noise([32, 32, 3, 3])? / 8,
            "depthwise" => draw.noise([32, 1, 3, 3])?,
            "pointwise" => draw.noise([32, 32, 1, 1])?,
            "line_filters" => draw.noise([32, 32, 5])? / 8,
            "corner" => draw.noise([(n * m).isqrt().isqrt(); 2])?,
            "distinct_picks" => draw.noise(shape)?.argsort(1)?.narrow(0, m / 2, 1)?.contiguous()?,
            "distinct_ids" => draw.noise(n)?.argsort(0)?,
            "bytes" => (draw.noise(shape)? * 1.9).cast(DType::I8)?,
            "byte_weight" => (draw.noise([m, features])? * 1.9).cast(DType::I8)?,

            // In the scene's format, and what goes with that.
            "a" | "b" => draw.matrix([side; 2], entries, self.scene)?,
            "holed" => self.plain("a")?.relu()?,
            "batch" => Tensor::stack(&vec![self.plain("a")?; 4], 0)?,
            "vector" => draw.noise(side)? + 2,
            "factor" | "other_factor" => draw.noise([side, features])?,
            "factors" => draw.noise([4, side, features / 4])?,
            "heads" | "other_heads" => draw.noise([side, 4, features / 4])?,
            "scores" => draw.noise([entries, 4])?,
            "left_factor" => draw.noise([features, side])?,
            "nodes" => draw.ids(side / 4, side)?,
            "order" => draw.noise(side)?.argsort(0)?,
            "sources" | "targets" => draw.ids(entries, side)?.cast(DType::I32)?,
            "pairs" => Tensor::stack(&[self.plain("sources")?, self.plain("targets")?], 0)?,
            "weights" => draw.noise(entries)?,
            "stored" => self.plain("a")?.values()? * 2,
            // Sparse, but small enough to be made dense: they have the shape of `x`.
            "s" => draw.matrix(shape, n * m / 20, self.scene)?,
            "filled" => self.plain("s")?.to_dense()?,
            "tiny" => draw.matrix([8; 2], 16, self.scene)?,
            "few" => draw.matrix([side; 2], entries.min(3 * side), self.scene)?,
            _ => bail!("no operand is named `{name}`, in {format} or otherwise"),
        })
    }
}

struct Draw(Rng);

impl Draw {
    /// Uniform in [-1, 1).
    fn noise(&mut self, shape: impl Into<Shape>) -> tenuis::Result<Tensor> {
        Tensor::from_fn(shape, |_| 2.0 * self.0.f32() - 1.0)
    }

    fn ids(&mut self, shape: impl Into<Shape>, limit: usize) -> tenuis::Result<Tensor> {
        Tensor::from_fn(shape, |_| self.0.i64(0..limit as i64))
    }

    /// A matrix in the scene's format, whose rows differ in length as a graph's do.
    fn matrix(&mut self, shape: [usize; 2], entries: usize, scene: Scene) -> Result<Tensor> {
        let block = match scene.format {
            Format::SemiStructured => return Ok(self.noise(shape)?.prune(scene.format)?),
            Format::Bsr(_) | Format::Bsc(_) => BLOCK,
            Format::RowSparse => [1, shape[1]],
            _ => [1, 1],
        };
        let (down, across) = (shape[0] / block[0], shape[1] / block[1]);
        let (mut rows, mut columns) = (Vec::new(), Vec::new());
        for at in 0..entries.div_ceil(block[0] * block[1]) {
            // Long rows lie anywhere, and not at the start.
            let row = (self.0.f64().powi(2) * down as f64) as usize * 7919 % down;
            let (row, column) = match scene.variant {
                Variant::LongRow if at < across => (down / 2, at),
                Variant::EmptyRows => (row / 100 * 100, self.0.usize(..across)),
                _ => (row, self.0.usize(..across)),
            };
            for within in 0..block[0] * block[1] {
                rows.push((row * block[0] + within / block[1]) as i32);
                columns.push((column * block[1] + within % block[1]) as i32);
            }
        }
        let values = Array::from(self.noise(rows.len())?).into_dense()?;
        let matrix = Csr::from_triplets(&rows.into(), &columns.into(), &values, shape)?;
        Ok(Tensor::from(matrix).to_format(scene.format)?)
    }
}
