//! `serde` for every format: a record of version, format, shape, and the parts as dense arrays.
//!
//! What is read goes through the validating constructors.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tenuis_dense::Dense;

use crate::components::Components;
use crate::{Array, Bsc, Bsr, Coo, Csc, Csr, RowSparse, SemiStructured};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Array")]
struct Record {
    version: u32,
    format: String,
    shape: Vec<usize>,
    indptr: Option<Dense>,
    indices: Option<Dense>,
    values: Dense,
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Components { format, shape, indptr, indices, values } = Components::of(self);
        Record { version: VERSION, format, shape, indptr, indices, values }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Record { version, format, shape, indptr, indices, values } =
            Record::deserialize(deserializer)?;
        if version != VERSION {
            return Err(de::Error::custom(format_args!(
                "array format {version} needs a newer tenuis"
            )));
        }
        Components { format, shape, indptr, indices, values }.assemble().map_err(de::Error::custom)
    }
}

macro_rules! by_way_of_array {
    ($($type:ident),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Array::from(self).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Array::deserialize(deserializer)?.try_into().map_err(de::Error::custom)
            }
        }
    )*};
}

by_way_of_array!(Coo, Csr, Csc, Bsr, Bsc, RowSparse, SemiStructured);
