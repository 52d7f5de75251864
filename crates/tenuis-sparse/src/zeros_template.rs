//! What is remembered of an array in order to make its zeros later.

use std::fmt;

use tenuis_core::Result;
use tenuis_dense::prelude::*;

use crate::Array;
use crate::api::SparseBackend;
use crate::format::Signature;
use crate::op::SparseOp;
use crate::pattern::Pattern;
use crate::sparse::Sparse;

/// An array's signature, and its pattern if it is semi-structured. It holds on to no values.
pub struct ZerosTemplate {
    signature: Signature,
    groups: Option<Pattern>,
}

impl ZerosTemplate {
    /// That of an array.
    pub fn of(x: &Array) -> Self {
        let grouped = x.as_sparse().filter(|x| x.groups().is_some());
        Self { signature: Signature::of(x), groups: grouped.map(|x| x.pattern.clone()) }
    }

    /// What `zeros_like` gives of that array.
    pub fn zeros(&self) -> Result<Array> {
        let Signature { ty, structure } = &self.signature;
        match &self.groups {
            Some(pattern @ Pattern::Grouped(groups)) => {
                let values = Dense::zeros([groups.lanes(), groups.kept], (ty.dtype, &ty.device))?;
                Ok(Sparse::new(&ty.shape, *structure, pattern.clone(), values).into())
            }
            _ if structure.is_sparse() => {
                Array::apply_sparse(SparseOp::Zeros(ty.clone(), *structure), &[])
            }
            _ => Array::zeros(&ty.shape, (ty.dtype, &ty.device)),
        }
    }
}

impl fmt::Debug for ZerosTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ZerosTemplate").field("signature", &self.signature).finish_non_exhaustive()
    }
}
