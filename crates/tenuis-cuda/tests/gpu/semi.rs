//! Semi-structured matrices, and the check that guards the sparse tensor cores.

use std::process::Command;
use std::sync::Mutex;

use tenuis_cuda::CudaDevice;
use tenuis_sparse::prelude::*;

use crate::compare::gpu;
use crate::formats::check;
use crate::inputs::{misaligned, whole};

/// Makes the emulator's `mma.sp` differ from the manual's.
const MISLAID: &str = "TENUIS_EMULATOR_MISLAID";

static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));

struct Warnings(Mutex<Vec<String>>);

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        if record.target().ends_with("::semi") {
            self.0.lock().unwrap().push(record.args().to_string());
        }
    }

    fn flush(&self) {}
}

/// Runs products, and returns all warnings of the tensor cores so far.
fn warnings_after(products: impl FnOnce()) -> Vec<String> {
    // Another test may have set it.
    let _ = log::set_logger(&WARNINGS);
    log::set_max_level(log::LevelFilter::Warn);
    products();
    WARNINGS.0.lock().unwrap().clone()
}

fn operands([rows, inner, count]: [usize; 3], dtype: DType) -> [Array; 2] {
    let most = if dtype == DType::I8 { 127 } else { 3 };
    let weights = Array::from(whole([rows, inner], dtype, most)).prune(Format::SemiStructured);
    [weights.unwrap(), whole([inner, count], dtype, most).into()]
}

fn check_both_sides(sizes: [usize; 3], dtype: DType) {
    let [w, x] = operands(sizes, dtype);
    check("matmul", [&w, &x], |[w, x]| w.matmul(x));
    check("linear", [&w, &x], |[w, x]| x.t()?.contiguous()?.matmul(&w.t()?));
}

#[test]
fn products_on_the_tensor_cores_and_off_them() {
    let warnings = warnings_after(|| {
        for dtype in [DType::F16, DType::BF16, DType::I8, DType::F32] {
            for sizes in [[1, 1, 1], [5, 1100, 3], [3, 7, 9], [70, 700, 20]] {
                check_both_sides(sizes, dtype);
            }
        }
        // Several tiles each way, and more than a band of them.
        check_both_sides([2330, 64, 9], DType::F16);
        check_both_sides([260, 128, 130], DType::I8);
    });
    assert_eq!(warnings, [""; 0], "the products above did not use the tensor cores");
}

#[test]
fn every_gpu_multiplies_with_the_shared_memory_that_it_has() -> Result<()> {
    let [w, x] = operands([20, 400, 10], DType::F16);
    for ordinal in 0..tenuis_cuda::device_count()? {
        let device = Device::cuda(ordinal)?;
        let mut product = None;
        let warnings = warnings_after(|| {
            product = Some(w.to(&device).unwrap().matmul(&x.to(&device).unwrap()));
        });
        assert_eq!(product.unwrap()?.to(&Device::cpu())?, w.matmul(&x)?);
        assert_eq!(warnings, [""; 0]);
    }
    Ok(())
}

#[test]
fn conversions_gradients_and_views() -> Result<()> {
    for dtype in [DType::F16, DType::F32] {
        let [w, x] = operands([12, 70, 3], dtype);
        let (dense, g) = (Array::from(whole([12, 70], dtype, 9)), whole([12, 3], dtype, 2).into());
        check("prune", [&dense], |[x]| x.prune(Format::SemiStructuredT));
        check("to_dense", [&w], |[w]| w.to_dense());
        check("and back", [&w], |[w]| w.to_dense()?.to_semi_structured());
        check("to_csc", [&w], |[w]| w.to_csc());
        check("across the groups", [&w, &g], |[w, g]| w.t()?.matmul(g));
        check("sampled", [&w, &g, &x], |[w, g, x]| w.sampled_matmul(g, &x.t()?));
        let error = dense.to(&gpu())?.to_semi_structured().unwrap_err();
        assert_eq!(error.to_string(), dense.to_semi_structured().unwrap_err().to_string());
    }
    let [w, x] = operands([4, 64, 1], DType::F16);
    check("misaligned", [&w, &x], |[w, x]| w.matmul(&misaligned(&x.elements()?).into()));
    Ok(())
}

#[test]
fn wrong_tensor_cores_are_left_with_one_warning() -> Result<()> {
    if std::env::var_os(MISLAID).is_some() {
        let warnings = warnings_after(|| check_both_sides([20, 64, 10], DType::F16));
        assert!(
            matches!(&warnings[..], [one] if one.contains("wrong product of f16")),
            "{warnings:?}"
        );
    } else if tenuis_cuda::name(&gpu())?.contains("emulator") {
        let name = "semi::wrong_tensor_cores_are_left_with_one_warning";
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.args(["--exact", name]).env(MISLAID, "1").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    } else {
        eprintln!("Skipped wrong tensor cores: only the emulator can have them.");
    }
    Ok(())
}
