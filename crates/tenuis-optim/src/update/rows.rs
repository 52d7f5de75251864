//! Weights and states that are row-sparse themselves.
//!
//! An absent row is zeros, and stays so under every formula until it gets a gradient. So the
//! targets share one list of rows, which grows by those of each gradient, and the kernel sees their
//! stored values as a dense weight.

use tenuis_autograd::prelude::*;
use tenuis_core::Shape;
use tenuis_dense::backend::iota;

/// Makes all targets store the same rows, the gradient's among them, and changes no value. Gives
/// where the gradient's rows are among those, unless all rows are stored.
pub(super) fn make_room(
    targets: &mut [&mut Array],
    wanted: Option<&Dense>,
) -> Result<Option<Dense>> {
    let mut lists: Vec<_> =
        targets.iter().filter_map(|target| Some(sparse(target)?.indices())).collect();
    let Some(first) = lists.first().cloned() else { return Ok(None) };
    let Some(wanted) = wanted.filter(|_| lists.len() == targets.len()) else {
        let len = targets[0].shape()[0];
        if lists.iter().any(|rows| rows.shape()[0] < len) {
            grow(targets, &iota(len, first.device())?)?;
        }
        return Ok(None);
    };
    let span = |rows: &Dense| (rows.flat().start, rows.flat().len);
    let is_first = |rows: &Dense| rows.shares_memory(&first) && span(rows) == span(&first);
    if lists.iter().all(is_first) {
        let positions = first.searchsorted(wanted, Side::Left)?;
        if positions.less(first.searchsorted(wanted, Side::Right)?)?.all(..)?.item()? {
            return Ok(Some(positions));
        }
    }
    lists.push(wanted.clone());
    let all = Dense::concat(&lists, 0)?.unique()?.values;
    grow(targets, &all)?;
    all.searchsorted(wanted, Side::Left).map(Some)
}

fn sparse(array: &Array) -> Option<&RowSparse> {
    if let Array::RowSparse(array) = array { Some(array) } else { None }
}

/// Gives the row-sparse targets one pattern with these rows, which include their own.
fn grow(targets: &mut [&mut Array], rows: &Dense) -> Result<()> {
    let shape = Shape::from(targets[0].shape());
    let zeros =
        |dtype| Dense::zeros(shape.clone().with(0, rows.shape()[0]), (dtype, rows.device()));
    let pattern = RowSparse::new(rows.clone(), zeros(DType::Bool)?, shape.clone())?;
    for target in targets {
        if let Some(old) = sparse(target) {
            let positions = rows.searchsorted(&old.indices(), Side::Left)?;
            let values = zeros(old.dtype())?.index_add(&positions, old.values(), 0)?;
            **target = pattern.with_values(values)?.into();
        }
    }
    Ok(())
}
