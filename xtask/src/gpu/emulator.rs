//! Builds the emulator of `cuda/emulator`, with the kernels in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};
use tenuis_cuda_build::{Cache, in_parallel, kernel_files, run};

const FLAGS: &[&str] = &[
    "-std=c++20",
    "-O1",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    "-Wall",
    "-Wextra",
    "-Wno-unknown-pragmas",
    // Fortified `longjmp` and shadow stacks both forbid a jump to another fiber.
    "-U_FORTIFY_SOURCE",
    "-fcf-protection=none",
    // A GPU faults on a misaligned access; this makes the host do so too.
    "-fsanitize=alignment,bounds",
    "-fsanitize-undefined-trap-on-error",
];

pub(super) struct Emulator {
    /// The stand-in for the driver and for cuBLAS. It is alone in its folder.
    pub(super) library: PathBuf,
    /// The program that tests the emulator itself.
    pub(super) planted_bugs: PathBuf,
}

impl Emulator {
    pub(super) fn build() -> Result<Self> {
        eprintln!("Compiling the emulator");
        let (own, home) = (super::sources().join("emulator"), super::home()?.join("emulator"));
        let cache = Cache::open(home.join("objects"))?;
        // Kernels get these without a quoted `#include`, which is what the cache follows.
        let headers =
            ["cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h", "tensor_cores.h", "emulator.h"];
        let headers = headers.map(|name| fs::read(own.join(name)));
        let headers = headers.into_iter().collect::<io::Result<Vec<_>>>()?;
        let compile = |source: &Path| {
            let entry = cache.entry(source, (compiler(), FLAGS, &headers), |entry| {
                let mut command = Command::new(compiler());
                if source.extension().is_some_and(|extension| extension == "cu") {
                    command.args(["-x", "c++", "-include", "cuda_runtime.h", "-I"]).arg(&own);
                }
                run(command.args(FLAGS).arg("-c").arg(source).arg("-o").arg(entry.join("unit.o")))
                    .map(|warnings| eprint!("{warnings}"))
            })?;
            Ok(entry.join("unit.o"))
        };
        let link = |flags: &[&str], extra: Vec<PathBuf>, out: PathBuf| -> Result<PathBuf> {
            let core = ["driver.cpp", "memory.cpp", "threads.cpp"].map(|name| own.join(name));
            let objects = in_parallel(&[&extra[..], &core].concat(), compile)
                .context("the emulator needs Linux and g++ 12 or later")?;
            run(Command::new(compiler()).args(flags).args(objects).arg("-o").arg(&out))?;
            Ok(out)
        };

        fs::create_dir_all(home.join("lib"))?;
        let kernels = [kernel_files(&super::sources())?, vec![own.join("cublas.cpp")]].concat();
        // Calls within the library must not go to the program's own forwarders of the same names.
        let shared = ["-shared", "-Wl,-Bsymbolic,-z,now,-z,defs"];
        Ok(Self {
            library: link(&shared, kernels, home.join("lib/libcuda.so.1"))?,
            planted_bugs: link(&[], vec![own.join("planted_bugs.cpp")], home.join("planted_bugs"))?,
        })
    }

    /// The variables that make a program find the emulator instead of the driver.
    pub(super) fn variables(&self) -> [(&'static str, &Path); 2] {
        let folder = self.library.parent().unwrap_or(Path::new("."));
        [("LD_LIBRARY_PATH", folder), ("TENUIS_CUBLAS", &self.library)]
    }
}

fn compiler() -> OsString {
    env::var_os("CXX").unwrap_or("g++".into())
}
