//! Saving tables that grow. Each rank writes its rows as one block, and the ranks that resume hand
//! each row to the one that now has its id.

use std::path::PathBuf;

use tenuis_autograd::prelude::*;
use tenuis_core::{bail, ensure};
use tenuis_optim::backend::keys_name;
use tenuis_tables::backend::{COLUMNS, IDS, Keys};

use super::folder::{SavedArray, SavedGrowingTable};
use crate::call::CollectiveCall;
use crate::payload::Payload;

/// This rank's rows of each of a table's saved arrays.
pub(super) fn read_growing_table(
    call: &mut CollectiveCall,
    saved: &SavedGrowingTable,
    blocks: usize,
    path_of: impl Fn(usize) -> PathBuf,
) -> Result<Vec<Dense>> {
    let mut received = Vec::new();
    for first in (0..blocks).step_by(call.size()) {
        let (block, mut payloads) = (first + call.rank(), vec![Payload::default(); call.size()]);
        if block < blocks {
            let path = path_of(block);
            share_out(saved, tenuis_io::load(&path)?, &mut payloads)
                .map_err(|error| error.context(path.display()))?;
        }
        received.extend(call.exchange(payloads)?.into_iter().take(blocks - first));
    }
    let joined = |_| Dense::concat(&Vec::from_iter(received.iter_mut().map(Payload::take)), 0);
    saved.arrays.iter().map(joined).collect()
}

/// Writes each rank's rows of a block in its payload.
fn share_out(
    saved: &SavedGrowingTable,
    mut block: tenuis_io::Arrays,
    payloads: &mut [Payload],
) -> Result<()> {
    let [ids, columns] =
        [IDS, COLUMNS].map(|part| block.get(&keys_name(&saved.name, part))?.clone().into_dense());
    let keys = Keys { ids: ids?, columns: columns? };
    let &[rows] = keys.ids.shape() else { bail!(Parse, "its ids are not a vector") };
    ensure!(keys.columns.shape() == [rows], Parse, "it has not one column for each id");
    let positions = keys.by_shard(payloads.len())?;
    let kept: usize = positions.iter().map(|positions| positions.shape()[0]).sum();
    ensure!(kept == rows, Parse, "an id is in a negative column");
    saved.arrays.iter().try_for_each(|array: &SavedArray| {
        let part = array.take_from(&mut block, rows)?;
        for (payload, positions) in payloads.iter_mut().zip(&positions) {
            payload.push(part.take(positions, 0)?);
        }
        Ok(())
    })
}
