#![no_main]

use tenuis_fuzz::{check, read};
use tenuis_io::npz::{self, Contents};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match read(bytes, |source| npz::read_any(source)) {
        Some(Contents::Arrays(arrays)) => check(arrays),
        Some(Contents::Sparse(array)) => check([("x", array)]),
        _ => {}
    }
});
