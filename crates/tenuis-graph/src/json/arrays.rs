//! The values of constants, bit for bit.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenuis_core::internal::{Storage, element_count};
use tenuis_core::{Result, c128, ensure, error};
use tenuis_dense::internal::Type;
use tenuis_sparse::internal::Components;
use tenuis_sparse::prelude::*;

use super::fields::{Fields, Record, real, to_complex, to_real, typed};

/// An array of up to so many elements is written for people to read.
const MOST_LISTED: usize = 32;

pub(super) fn encode(mut record: Record, array: &Array) -> Result<Record> {
    let Components { format, shape, indptr, indices, values } =
        Components::of(&array.to(&Device::cpu())?);
    if array.is_sparse() {
        record = record.with("format", format).with("shape", shape);
    }
    for (key, part) in [("indptr", indptr), ("indices", indices), ("values", Some(values))] {
        if let Some(part) = part {
            record = record.with(key, encode_dense(&part)?);
        }
    }
    Ok(record)
}

pub(super) fn decode(it: &mut Fields) -> Result<Array> {
    let values = it.take_by("values", decode_dense)?;
    if !it.has("format") {
        return Ok(values.into());
    }
    let mut part = |key| it.has(key).then(|| it.take_by(key, decode_dense)).transpose();
    let (indptr, indices) = (part("indptr")?, part("indices")?);
    Components { format: it.take("format")?, shape: it.take("shape")?, indptr, indices, values }
        .assemble()
}

fn encode_dense(x: &Dense) -> Result<Value> {
    let (mut object, bytes) =
        (json!({ "dtype": x.dtype().name(), "shape": x.shape() }), bytes_of(x)?);
    if x.size()? <= MOST_LISTED {
        // Only the payload of a NaN is lost in a list.
        let list = list_of(x)?;
        if bytes_of(&from_list(list.clone(), &Type::of(x))?)? == bytes {
            object["list"] = list;
            return Ok(object);
        }
    }
    object["base64"] = BASE64_STANDARD.encode(bytes).into();
    Ok(object)
}

fn decode_dense(object: Value) -> Result<Dense> {
    Fields::read(object, |it| {
        let ty = it.ty()?;
        match it.has("list") {
            true => it.take_by("list", |list| from_list(list, &ty)),
            false => it.take_by("base64", |text| from_base64(&typed::<String>(text)?, &ty)),
        }
    })
}

fn list_of(x: &Dense) -> Result<Value> {
    // An `f32` gets its own shortest digits, not those of the `f64` that equals it.
    let short = |value: f64| match x.dtype().real() {
        DType::F32 if value.is_finite() => {
            real((value as f32).to_string().parse().unwrap_or(value))
        }
        _ => real(value),
    };
    Ok(match x.dtype() {
        DType::Bool => x.to_vec::<bool>()?.into(),
        dtype if dtype.is_integer() => x.to_vec::<i64>()?.into(),
        dtype if dtype.is_float() => x.to_vec::<f64>()?.into_iter().map(short).collect(),
        _ => x.to_vec::<c128>()?.into_iter().map(|z| json!([short(z.re), short(z.im)])).collect(),
    })
}

fn from_list(list: Value, Type { shape, dtype, .. }: &Type) -> Result<Dense> {
    let wide = match *dtype {
        DType::Bool => Dense::from(typed::<Vec<bool>>(list)?),
        _ if dtype.is_integer() => {
            let values: Vec<i64> = typed(list)?;
            let fits = values.iter().all(|&value| tenuis_core::Scalar::Int(value).fits(*dtype));
            ensure!(fits, Parse, "not all are values of {dtype}");
            Dense::from(values)
        }
        _ if dtype.is_float() => Dense::from(each(list, to_real)?),
        _ => Dense::from(each(list, to_complex)?),
    };
    let (given, due) = (wide.size()?, element_count(shape)?);
    ensure!(given == due, Parse, "{given} values do not fill shape {shape}");
    wide.cast(*dtype)?.reshape(shape.clone())
}

fn each<T>(list: Value, read: fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    typed::<Vec<Value>>(list)?.iter().map(read).collect()
}

fn bytes_of(x: &Dense) -> Result<Vec<u8>> {
    let mut bytes = x.packed(x.dtype())?.flat().as_slice().to_vec();
    swap_if_big_endian(&mut bytes, x.dtype());
    Ok(bytes)
}

fn from_base64(text: &str, Type { shape, dtype, device }: &Type) -> Result<Dense> {
    let mut bytes = BASE64_STANDARD.decode(text).map_err(|cause| error!(Parse, "{cause}"))?;
    let (len, size) = (bytes.len(), element_count(shape)?);
    ensure!(
        size.checked_mul(dtype.size()) == Some(len),
        Parse,
        "{len} bytes do not fill {dtype} {shape}"
    );
    let is_valid = *dtype != DType::Bool || bytes.iter().all(|&byte| byte <= 1);
    ensure!(is_valid, Parse, "a bool is neither 0 nor 1");
    swap_if_big_endian(&mut bytes, *dtype);
    let mut storage = Storage::scratch(*dtype, size, device)?;
    storage.as_mut_slice().copy_from_slice(&bytes);
    Ok(Dense::from_storage(storage, shape.clone()))
}

fn swap_if_big_endian(bytes: &mut [u8], dtype: DType) {
    if cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
    }
}
