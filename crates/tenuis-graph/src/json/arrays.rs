//! The values of constants, bit for bit.

use std::fmt;

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenuis_core::backend::element_count;
use tenuis_core::kernel::Storage;
use tenuis_core::{Result, c128, ensure, error};
use tenuis_dense::backend::Type;
use tenuis_sparse::backend::Components;
use tenuis_sparse::prelude::*;

use super::fields::{Fields, JsonObject, real, to_complex, to_real, typed};

/// An array of up to so many elements is written for people to read.
const MOST_LISTED: usize = 32;

pub(super) fn encode(mut object: JsonObject, array: &Array) -> Result<JsonObject> {
    let Components { format, shape, indptr, indices, values } =
        Components::of(&array.to(&Device::cpu())?);
    if array.is_sparse() {
        object = object.with("format", format).with("shape", shape);
    }
    for (key, part) in [("indptr", indptr), ("indices", indices), ("values", Some(values))] {
        if let Some(part) = part {
            object = object.with_json(key, encode_dense(&part)?);
        }
    }
    Ok(object)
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

fn encode_dense(x: &Dense) -> Result<JsonObject> {
    let (object, bytes) = (JsonObject::default().ty(&Type::of(x)), Bytes::of(x)?);
    if x.size()? <= MOST_LISTED {
        // Only the payload of a NaN is lost in a list.
        let list = list_of(x)?;
        if Bytes::of(&from_list(list.clone(), &Type::of(x))?)?.as_slice() == bytes.as_slice() {
            return Ok(object.with("list", list));
        }
    }
    Ok(object.with_json("base64", bytes))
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

/// The elements of an array in row-major order, little-endian. They show as a string of base64.
struct Bytes(Dense);

impl Bytes {
    fn of(x: &Dense) -> Result<Self> {
        let packed = x.contiguous()?;
        if cfg!(target_endian = "little") {
            return Ok(Self(packed));
        }
        let swapped = Dense::compute(Type::of(x), |out| {
            let bytes = out.as_mut_slice();
            bytes.copy_from_slice(packed.flat().as_slice());
            swap_if_big_endian(bytes, x.dtype());
            Ok(())
        });
        swapped.map(Self)
    }

    fn as_slice(&self) -> &[u8] {
        self.0.flat().as_slice()
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Base64Display::new(self.as_slice(), &BASE64_STANDARD))
    }
}

fn from_base64(text: &str, Type { shape, dtype, device }: &Type) -> Result<Dense> {
    let (len, size) = (text.trim_end_matches('=').len() * 3 / 4, element_count(shape)?);
    ensure!(
        size.checked_mul(dtype.size()) == Some(len),
        Parse,
        "{len} bytes do not fill {dtype} {shape}"
    );
    let mut storage = Storage::scratch(*dtype, size, device)?;
    let bytes = storage.as_mut_slice();
    BASE64_STANDARD.decode_slice(text, bytes).map_err(|cause| error!(Parse, "{cause}"))?;
    let is_valid = *dtype != DType::Bool || bytes.iter().all(|&byte| byte <= 1);
    ensure!(is_valid, Parse, "a bool is neither 0 nor 1");
    swap_if_big_endian(bytes, *dtype);
    Ok(Dense::from_storage(storage, shape.clone()))
}

fn swap_if_big_endian(bytes: &mut [u8], dtype: DType) {
    if cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
    }
}
