//! A table's ids without its values.

use std::fmt::{self, Display};
use std::sync::Arc;

use tenuis_autograd::backend::{RowKeys, Visit, Visitor};
use tenuis_autograd::prelude::*;
use tenuis_core::backend::named;

use super::directory::Directory;
use super::{Ids, Scheme};

/// The row that each id has in a [`GrowingTable`](crate::GrowingTable), from its
/// [`index`](crate::GrowingTable::index). It serves the rows in another form, such as quantised.
///
/// It can be a field of a model, and is saved and restored with it.
#[derive(Clone)]
pub struct IdIndex {
    /// It has no elements, and only carries the directory.
    rows: Tensor,
    scheme: Scheme,
}

impl IdIndex {
    pub(super) fn new(directory: &Directory, scheme: Scheme) -> Result<Self> {
        let mut rows = Tensor::zeros([directory.rows(), 0], DType::U8)?;
        rows.set_keys(Arc::new(directory.clone()));
        Ok(Self { rows, scheme })
    }

    /// The row of each id, as `i64` on the CPU. That of padding or an unknown id is -1.
    ///
    /// # Errors
    /// As [`GrowingTable::evaluate`](crate::GrowingTable::evaluate).
    pub fn rows(&self, ids: impl Ids) -> Result<Dense> {
        named("IdIndex", || Directory::of(&self.rows)?.find(&self.scheme.keys(ids)?))
    }
}

impl Visit<Tensor> for IdIndex {
    fn visit<'a>(&'a self, path: &dyn Display, visitor: Visitor<'_, 'a, Tensor>) {
        self.rows.visit(&format_args!("{path}.rows"), visitor);
    }

    fn list_mut<'a>(&'a mut self, list: &mut Vec<&'a mut Tensor>) {
        list.push(&mut self.rows);
    }
}

impl fmt::Debug for IdIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "IdIndex({} ids)", self.rows.keys().map_or(0, RowKeys::rows))
    }
}
