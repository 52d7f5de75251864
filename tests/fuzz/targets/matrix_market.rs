#![no_main]

use tenuis_fuzz::{check, read};
use tenuis_io::matrix_market;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(read(bytes, |source| matrix_market::read(source)).map(|matrix| ("x", matrix)));
});
