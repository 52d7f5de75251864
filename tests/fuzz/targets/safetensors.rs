#![no_main]

use tenuis_fuzz::{check, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(read(bytes, |source| tenuis_io::load(source)).unwrap_or_default());
});
