//! Every kind of file, read and written through the public API.

mod checkpoint;
mod damage;
mod edge_list;
mod ids;
mod libsvm;
mod matrix_market;
mod mxnet;
mod numpy;
mod outside_data;
#[cfg(feature = "parquet")]
mod parquet;
mod records;
mod samples;
mod saving;
mod spy;

use std::fmt::Debug;

use tenuis_core::ErrorKind;
use tenuis_io::{Sink, Source};
use tenuis_sparse::prelude::*;

fn source(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Source<'_> {
    Source::reader(bytes.as_ref())
}

fn written(write: impl FnOnce(Sink<'_>) -> Result<()>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write(Sink::writer(&mut bytes))?;
    Ok(bytes)
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, mentions: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for words in mentions {
        assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
    }
}

/// The same shape, dtype and bits, which tells -0 from 0 and lets NaN equal itself.
#[track_caller]
fn assert_same(got: &Array, want: &Array) {
    let print = |array: &Array| {
        let values = array.clone().into_dense().and_then(|dense| match dense.dtype() {
            dtype if dtype.is_integer() => Ok(format!("{:?}", dense.to_vec::<i64>()?)),
            _ => Ok(format!("{:?}", dense.cast(DType::C128)?.to_vec::<tenuis_core::c128>()?)),
        });
        (array.shape().to_vec(), array.dtype(), values.unwrap())
    };
    assert_eq!(print(got), print(want));
}

/// Seeded, and few enough to be quick.
fn cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
