#![no_main]

use tenuis_fuzz::{check, read};
use tenuis_io::npy;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(read(bytes, |source| npy::read(source)).map(|array| ("x", array)));
});
