#![no_main]

use tenuis_fuzz::{check, read};
use tenuis_io::mxnet::{self, Params};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(read(bytes, |source| mxnet::read(source)).map(Params::into_named).unwrap_or_default());
});
