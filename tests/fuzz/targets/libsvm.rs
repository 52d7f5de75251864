#![no_main]

use tenuis_fuzz::{check, read};
use tenuis_io::libsvm::{self, ReadOptions};
use tenuis_sparse::prelude::*;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(data) = read(bytes, |source| libsvm::read(source)) {
        check([("x", data.features)]);
        let rows = read(bytes, |source| {
            let batches = ReadOptions::new().width(9).batches(source, 2)?;
            batches.map(|batch| batch?.labels.size()).sum()
        });
        assert_eq!(rows, data.labels.size().ok());
    }
    let options = ReadOptions::new().zero_based(true).multilabel();
    if let Some(data) = read(bytes, |source| options.read(source)) {
        check([("x", data.features), ("y", data.labels)]);
    }
});
