//! Saving a run from all ranks, and resuming it on any number of them.

mod folder;
mod growing;

use std::path::Path;

use tenuis_autograd::prelude::*;
use tenuis_core::backend::Tuple;
use tenuis_core::{ErrorKind, bail, ensure};
use tenuis_io::Arrays;
use tenuis_optim::{Checkpoint, Parameters, SavedRun};

use self::folder::{
    Folder, Manifest, Receipt, SavedArray, SavedGrowingTable, SavedTable, write_part,
};
use self::growing::read_growing_table;
use crate::Group;
use crate::call::CollectiveCall;
use crate::collectives::broadcast;
use crate::payload::{Payload, bytes_of};
use crate::table::Sharding;
use crate::table::blocks::Blocks;

/// Checkpoints, in a folder that all ranks can reach.
impl Group {
    /// Saves a run, whose model may hold sharded tables. It replaces the checkpoint that the folder
    /// had, which stays whole if any rank fails or dies before the new one is complete.
    ///
    /// Replicated parameters and their optimizer's state are saved once, from rank 0. The
    /// generator, the extras and the tensors that are not parameters are saved for each rank.
    ///
    /// # Errors
    /// Also [`Io`](ErrorKind::Io) if the ranks do not see one and the same folder, or a part cannot
    /// be written or does not reach rank 0 whole.
    pub fn save(&self, checkpoint: Checkpoint<'_>, folder: impl AsRef<Path>) -> Result<()> {
        let (folder, mut unfinished) = (Folder(folder.as_ref()), None);
        let saved = self.call("save", |call| self.write(call, checkpoint, folder, &mut unfinished));
        // All ranks have stopped writing by now.
        unfinished.into_iter().for_each(|parts| folder.discard(parts));
        saved
    }

    /// This rank's part of the run that was last saved in a folder, to be
    /// [restored](SavedRun::restore) to `model`. It is `None` if no save was ever completed there.
    ///
    /// Any number of ranks may have saved it. Of what is saved for each rank, rank `r` gets that of
    /// rank `r` modulo that number.
    ///
    /// # Errors
    /// Also [`Value`](ErrorKind::Value), [`Shape`](ErrorKind::Shape) or [`DType`](ErrorKind::DType)
    /// if the model's sharded tables are not those that were saved; those of [`tenuis_io::load`]
    /// for a file that is missing or damaged; and [`Unsupported`](ErrorKind::Unsupported) for a
    /// later version of the format.
    pub fn load(
        &self,
        model: &impl Parameters,
        folder: impl AsRef<Path>,
    ) -> Result<Option<SavedRun>> {
        let (tensors, folder) = (model.named_tensors(), Folder(folder.as_ref()));
        let arrays = self.call("load", |call| self.read(call, &tensors, folder))?;
        Ok(arrays.map(SavedRun::from_arrays))
    }

    /// On rank 0, `unfinished` names the new parts until they are complete.
    fn write(
        &self,
        call: &mut CollectiveCall,
        checkpoint: Checkpoint<'_>,
        folder: Folder,
        unfinished: &mut Option<u64>,
    ) -> Result<()> {
        let tensors = checkpoint.tensors().to_vec();
        self.require_same_model(call, &tensors)?;
        call.handshake()?;
        *unfinished = (call.rank() == 0).then(|| folder.begin()).transpose()?;
        let mut manifest = join_save(call, folder, *unfinished)?;

        let (mut replicas, mut own, mut receipts) = (Vec::new(), Vec::new(), Vec::new());
        let mut entries = checkpoint.into_entries()?;
        for (at, (name, tensor)) in tensors.iter().enumerate() {
            let mut arrays = std::mem::take(&mut entries.of_tensors[at]);
            let names = Vec::from_iter(arrays.iter().map(|(name, _)| name));
            let subject = format_args!("what is saved of {name:?}");
            call.require_same(ErrorKind::Value, subject, format_args!("{names:?}"));
            if let Some(table) = self.0.tables.of(tensor) {
                table.checked(call, tensor)?;
                // What has no rows, such as the count of steps, is the same on all ranks.
                let sharded: Vec<_> =
                    arrays.extract_if(.., |(_, array)| array.ndim() > 0).collect();
                if tensor.keys().is_some() {
                    let (number, arrays) =
                        (manifest.growing_tables.len(), layout(call, name, &sharded));
                    let path = folder.growing_block(manifest.parts, number, call.rank());
                    receipts.push(write_part(&path, sharded)?);
                    manifest.growing_tables.push(SavedGrowingTable { name: name.clone(), arrays });
                } else {
                    let blocks = Blocks::of(&table, &self.0.tables);
                    receipts.extend(write_table(
                        call,
                        folder,
                        &mut manifest,
                        name,
                        blocks,
                        sharded,
                    )?);
                }
            }
            if tensor.is_param() { &mut replicas } else { &mut own }.append(&mut arrays);
        }
        own.append(&mut entries.others);
        receipts.push(write_part(&folder.rank(manifest.parts, call.rank()), own)?);

        let receipts = gather_receipts(call, &receipts)?;
        if unfinished.is_some() {
            folder.commit(&manifest, &receipts, replicas)?;
            *unfinished = None;
        }
        Ok(())
    }

    fn read(
        &self,
        call: &mut CollectiveCall,
        tensors: &[(String, &Tensor)],
        folder: Folder,
    ) -> Result<Option<Arrays>> {
        self.require_same_model(call, tensors)?;
        let opened = folder.open()?;
        let found = opened
            .as_ref()
            .map(|(Manifest { parts, id, .. }, _)| format!("save {parts} (id {id})"));
        call.require_same(ErrorKind::Io, "the checkpoint", found.as_deref().unwrap_or("absent"));
        let Some((manifest, mut arrays)) = opened else { return Ok(None) };

        // Restoring tells whether these are the model's.
        for (at, saved) in manifest.growing_tables.iter().enumerate() {
            let block = |rank| folder.growing_block(manifest.parts, at, rank);
            let shards = read_growing_table(call, saved, manifest.ranks.get(), block)?;
            for (array, shard) in saved.arrays.iter().zip(shards) {
                arrays.push(array.name.clone(), shard.into())?;
            }
        }
        let table = |(name, tensor): &(String, &Tensor)| {
            Some((name.clone(), self.0.tables.of(tensor).filter(|_| tensor.keys().is_none())?))
        };
        let (names, tables): (Vec<_>, Vec<_>) = tensors.iter().filter_map(table).unzip();
        let saved_names = Vec::from_iter(manifest.tables.iter().map(|table| &table.name));
        let unlike = || {
            bail!(
                Value,
                "the sharded tables are {saved_names:?} in the checkpoint, but {names:?} in the model"
            )
        };
        if saved_names.len() != names.len() {
            return unlike();
        }
        for (at, saved) in manifest.tables.iter().enumerate() {
            let Some(table) = names.iter().position(|name| *name == saved.name) else {
                return unlike();
            };
            let block = |block| folder.block(manifest.parts, at, block);
            let shards = read_table(call, saved, &tables[table], block)?;
            for (array, shard) in saved.arrays.iter().zip(shards) {
                arrays.push(array.name.clone(), shard.into())?;
            }
        }
        let own = tenuis_io::load(folder.rank(manifest.parts, call.rank() % manifest.ranks))?;
        own.into_iter().try_for_each(|(name, array)| arrays.push(name, array))?;
        Ok(Some(arrays))
    }
}

/// The empty manifest of the save that rank 0 has begun, once all ranks have found its subfolder.
fn join_save(call: &mut CollectiveCall, folder: Folder, begun: Option<u64>) -> Result<Manifest> {
    let own = Array::new(match begun {
        Some(parts) => [parts as i64, folder.mark(parts)?.into()],
        None => [0; 2],
    })?;
    let first = broadcast(call, &[&own], 0)?.remove(0);
    let (parts, id): (i64, i64) = (first.get([0])?, first.get([1])?);
    let manifest = Manifest::new(parts as u64, id as u32, call.size());
    folder.ensure_marked(&manifest)?;
    call.handshake().map(|()| manifest)
}

/// All ranks' receipts on rank 0, and none on the others.
fn gather_receipts(call: &mut CollectiveCall, receipts: &[Receipt]) -> Result<Vec<Receipt>> {
    let mut payloads = vec![Payload::default(); call.size()];
    payloads[0].push(serde_json::json!(receipts).to_string().into_bytes().into());
    let payloads = call.exchange(payloads)?;
    let read = |mut payload: Payload| -> Vec<Receipt> {
        serde_json::from_slice(bytes_of(&payload.take())).expect("it was just written")
    };
    Ok(if call.rank() == 0 { payloads.into_iter().flat_map(read).collect() } else { Vec::new() })
}

/// What a table's blocks hold, on which all ranks must agree.
fn layout(call: &mut CollectiveCall, name: &str, shards: &[(String, Array)]) -> Vec<SavedArray> {
    let describe = |(name, shard): &(String, Array)| SavedArray {
        name: name.clone(),
        dtype: shard.dtype().to_string(),
        row_shape: shard.shape()[1..].to_vec(),
    };
    let arrays: Vec<_> = shards.iter().map(describe).collect();
    call.require_same(
        ErrorKind::Value,
        format_args!("the layout of {name:?}"),
        format_args!("{arrays:?}"),
    );
    arrays
}

/// Writes this rank's blocks of a table, and adds the table to the manifest.
fn write_table(
    call: &mut CollectiveCall,
    folder: Folder,
    manifest: &mut Manifest,
    name: &str,
    blocks: Blocks,
    shards: Vec<(String, Array)>,
) -> Result<Vec<Receipt>> {
    let arrays = layout(call, name, &shards);
    let mut receipts = Vec::new();
    let shards = shards.into_iter().map(|(_, shard)| shard.into_dense());
    blocks.gather(call, &shards.collect::<Result<Vec<_>>>()?, |block, parts| {
        let path = folder.block(manifest.parts, manifest.tables.len(), block);
        let named = arrays.iter().zip(parts).map(|(array, part)| (array.name.clone(), part.into()));
        write_part(&path, named.collect()).map(|receipt| receipts.push(receipt))
    })?;
    let block_rows = blocks.len.try_into().expect("a block has a row");
    manifest.tables.push(SavedTable {
        name: name.into(),
        rows: blocks.partition.rows,
        block_rows,
        arrays,
    });
    Ok(receipts)
}

/// This rank's rows of each of a table's saved arrays.
fn read_table(
    call: &mut CollectiveCall,
    saved: &SavedTable,
    table: &Sharding,
    path_of: impl Fn(usize) -> std::path::PathBuf,
) -> Result<Vec<Dense>> {
    let name = &saved.name;
    let Some(weights) = saved.arrays.iter().find(|array| array.name == *name) else {
        bail!(Parse, "the manifest lists no weights for {name:?}")
    };
    let (shape, due) = (weights.shape(saved.rows), [table.partition.rows, table.width]);
    let (shape, due) = (Tuple(&shape), Tuple(&due));
    ensure!(shape.0 == due.0, Shape, "{name:?} is {shape} in the checkpoint, not {due}");
    let (dtype, due) = (&weights.dtype, table.dtype);
    ensure!(dtype == due.name(), DType, "{name:?} is {dtype} in the checkpoint, not {due}");

    let held = table.partition.held_by(call.rank());
    let zeros = |array: &SavedArray| Dense::zeros(array.shape(held), array.dtype.parse::<DType>()?);
    let mut shards = saved.arrays.iter().map(zeros).collect::<Result<Vec<_>>>()?;
    let blocks = Blocks { partition: table.partition, len: saved.block_rows.get() };
    blocks.scatter(call, &mut shards, |block, rows| {
        let path = path_of(block);
        let mut file = tenuis_io::load(&path)?;
        let part = |array: &SavedArray| array.take_from(&mut file, rows.len());
        saved.arrays.iter().map(part).collect::<Result<_>>().map_err(|e| e.context(path.display()))
    })?;
    Ok(shards)
}
