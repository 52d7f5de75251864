//! `serde` for dense arrays: a record of format version, dtype, shape and values.
//!
//! Text formats get the values as numbers, with `"nan"`, `"inf"` and `"-inf"` for those that JSON
//! lacks, and a complex number as two neighbours. Binary formats get little-endian bytes.

use std::fmt;
use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::Bytes;
use tenuis_core::backend::{Kind, Tuple, element_count};
use tenuis_core::kernel::{Storage, Stored, reserve};
use tenuis_core::{DType, Device, Result, Scalar, bail, ensure, with_type};

use crate::prelude::*;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Dense")]
struct Record<Values> {
    version: u32,
    dtype: String,
    shape: Vec<usize>,
    values: Values,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Number {
    Bool(bool),
    Int(i64),
    Float(f64),
    NotFinite(String),
}

/// The elements of a contiguous host array, which become numbers as they are written.
struct Numbers<'a>(&'a Dense);

/// A sequence that is read, for which a lack of memory is an error.
struct List<T>(Vec<T>);

/// The same for bytes.
struct ByteList(Vec<u8>);

impl Serialize for Dense {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let host = self.to(&Device::cpu()).and_then(|x| x.contiguous());
        let mut host = host.map_err(ser::Error::custom)?;
        if serializer.is_human_readable() {
            return record(self, Numbers(&host)).serialize(serializer);
        }
        if cfg!(target_endian = "big") {
            let storage = host.storage_mut().map_err(ser::Error::custom)?;
            swap_if_big_endian(storage.as_mut_slice(), self.dtype());
        }
        record(self, Bytes::new(host.flat().as_slice())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Dense {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let array = if deserializer.is_human_readable() {
            from_numbers(&Record::deserialize(deserializer)?)
        } else {
            from_bytes(&Record::deserialize(deserializer)?)
        };
        array.map_err(de::Error::custom)
    }
}

fn record<Values>(x: &Dense, values: Values) -> Record<Values> {
    Record { version: VERSION, dtype: x.dtype().to_string(), shape: x.shape().to_vec(), values }
}

impl<Values> Record<Values> {
    /// Storage for the array, once `count` items, `per_element` to an element, are seen to fill it.
    fn allocate(&self, count: usize, per_element: fn(DType) -> usize) -> Result<Storage> {
        let version = self.version;
        ensure!(version == VERSION, Unsupported, "array format {version} needs a newer tenuis");
        let (dtype, size) = (self.dtype.parse()?, element_count(&self.shape)?);
        let fits = size.checked_mul(per_element(dtype)) == Some(count);
        ensure!(fits, Shape, "{count} items do not fill {dtype} {}", Tuple(&self.shape));
        Storage::scratch(dtype, size, &Device::cpu())
    }
}

impl Serialize for Numbers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let number = |value: Scalar| match value {
            Scalar::Bool(value) => Number::Bool(value),
            Scalar::Int(value) => Number::Int(value),
            _ => match f64::from_scalar(value) {
                value if value.is_finite() => Number::Float(value),
                value => Number::NotFinite(value.to_string().to_lowercase()),
            },
        };
        with_type!(self.0.dtype().real(), |T| {
            let values = self.0.flat().as_slice::<T>();
            serializer.collect_seq(values.iter().map(|&value| number(value.into())))
        })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListVisitor(PhantomData)).map(Self)
    }
}

impl<'de> Deserialize<'de> for ByteList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_byte_buf(BytesVisitor).map(Self)
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for ListVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            reserve(&mut list, 1).map_err(de::Error::custom)?;
            list.push(item);
        }
        Ok(list)
    }
}

struct BytesVisitor;

impl<'de> de::Visitor<'de> for BytesVisitor {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("bytes")
    }

    fn visit_byte_buf<E: de::Error>(self, bytes: Vec<u8>) -> Result<Vec<u8>, E> {
        Ok(bytes)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        let mut copy = Vec::new();
        reserve(&mut copy, bytes.len()).map_err(E::custom)?;
        copy.extend_from_slice(bytes);
        Ok(copy)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<u8>, A::Error> {
        ListVisitor(PhantomData).visit_seq(items)
    }
}

fn from_numbers(record: &Record<List<Number>>) -> Result<Dense> {
    let mut storage =
        record.allocate(record.values.0.len(), |dtype| 1 + usize::from(dtype.is_complex()))?;
    let dtype = storage.dtype().real();
    let scalar = |number: &Number| {
        let value = match number {
            Number::Bool(value) => Scalar::Bool(*value),
            Number::Int(value) => Scalar::Int(*value),
            Number::Float(value) => Scalar::Float(*value),
            Number::NotFinite(text) => match text.parse() {
                Ok(value) if dtype.kind() == Kind::Float => Scalar::Float(value),
                _ => bail!(Parse, "{text:?} is not a value of {dtype}"),
            },
        };
        ensure!(value.fits(dtype), Parse, "{value} is not a value of {dtype}");
        Ok(value)
    };
    with_type!(dtype, |T| {
        for (out, number) in storage.as_mut_slice::<T>().iter_mut().zip(&record.values.0) {
            *out = T::from_scalar(scalar(number)?);
        }
    });
    Ok(Dense::from_storage(storage, &record.shape[..]))
}

fn from_bytes(record: &Record<ByteList>) -> Result<Dense> {
    let mut storage = record.allocate(record.values.0.len(), DType::size)?;
    let dtype = storage.dtype();
    let is_valid = dtype != DType::Bool || record.values.0.iter().all(|&byte| byte <= 1);
    ensure!(is_valid, Parse, "a bool is neither 0 nor 1");
    storage.as_mut_slice().copy_from_slice(&record.values.0);
    swap_if_big_endian(storage.as_mut_slice(), dtype);
    Ok(Dense::from_storage(storage, &record.shape[..]))
}

fn swap_if_big_endian(bytes: &mut [u8], dtype: DType) {
    if cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
    }
}
