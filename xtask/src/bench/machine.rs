//! How much of the machine both sides may use.

use xshell::Cmd;

/// What holds our kernels, and each library's, to AVX2.
const AVX2: [(&str, &str); 8] = [
    ("TENUIS_AVX2", "1"),
    ("ATEN_CPU_CAPABILITY", "avx2"),
    ("FBGEMM_ENABLE_INSTRUCTIONS", "AVX2"),
    ("MKL_ENABLE_INSTRUCTIONS", "AVX2"),
    ("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL AVX512_SPR"),
    ("ONEDNN_MAX_CPU_ISA", "AVX2"),
    ("OPENBLAS_CORETYPE", "Haswell"),
    ("XLA_FLAGS", "--xla_cpu_max_isa=AVX2"),
];

#[derive(Debug, clap::Args)]
pub(super) struct Machine {
    /// Hold both sides to AVX2, on a processor that has AVX-512
    #[arg(long)]
    avx2: bool,
    /// Threads for each side; JAX always takes all [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

impl Machine {
    pub(super) fn apply<'a>(&self, command: Cmd<'a>) -> Cmd<'a> {
        let threads = ["OMP_NUM_THREADS", "RAYON_NUM_THREADS"]
            .map(|variable| self.threads.map(|threads| (variable, threads.to_string())));
        // These would hold OpenBLAS to kernels that may be slower than the ones it picks itself.
        let command = command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
        command.envs(threads.into_iter().flatten()).envs(AVX2.into_iter().filter(|_| self.avx2))
    }
}
