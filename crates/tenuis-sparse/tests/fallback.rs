//! The fallback policy is one setting for the process, so its test has a program of its own.

use std::sync::Mutex;

use tenuis_sparse::ErrorKind;
use tenuis_sparse::fallback::{Policy, set_byte_limit, set_policy};
use tenuis_sparse::prelude::*;

struct Warnings(Mutex<Vec<String>>);

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

#[test]
fn making_an_operand_dense_warns_once_or_is_refused() -> Result<()> {
    static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));
    log::set_logger(&WARNINGS).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let x = Array::eye_in(Format::Csr, 4, DType::F32)?;

    x.exp()?.try_add(&x)?.try_add(x.exp()?)?;
    set_policy(Policy::Allow);
    x.cos()?;
    let warning = "exp makes a csr array of shape [4, 4] dense (64 bytes); call `to_dense` first if you mean that";
    assert_eq!(*WARNINGS.0.lock().unwrap(), [warning]);

    set_byte_limit(63);
    assert_eq!(x.cos().unwrap_err().kind(), ErrorKind::Memory);
    assert_eq!(set_policy(Policy::Refuse), Policy::Allow);
    assert_eq!(x.try_add(1).unwrap_err().kind(), ErrorKind::Format);
    assert_eq!(x.sin()?.to_dense()?.shape(), [4, 4]);
    assert_eq!(x.to_vec::<f32>()?.len(), 16);
    no_operation_slips_past_a_refusal(&x)?;

    set_byte_limit(1 << 30);
    set_policy(Policy::Warn);
    x.clamp(1, 2)?;
    assert!(WARNINGS.0.lock().unwrap()[1].starts_with("clamp makes a csr array"));
    Ok(())
}

fn no_operation_slips_past_a_refusal(x: &Array) -> Result<()> {
    let (row, ids) = (Array::ones([1, 4], DType::F32)?, x.cast(DType::I64)?);
    let column = Array::new([[1.0_f32], [0.0], [0.0], [0.0]])?.to_row_sparse()?;
    let large = Array::eye_in(Format::Coo, 2000, DType::F32)?;
    let refused = [
        ("sub", large.try_sub(large.sum(keepdims(0))?)),
        ("masked_fill", x.masked_fill(&row.greater(0)?, 1)),
        ("add", x.try_add(row.broadcast_to([4, 4])?)),
        ("vstack", Array::vstack(&[x, &row])),
        ("pad", x.pad([(1, 1), (0, 0)], 1)),
        ("take", x.take(&ids, 0)),
        ("one_hot", ids.one_hot(2)),
        ("prune", x.prune(Format::SemiStructured)),
        ("sort", x.sort(1)),
        ("searchsorted", x.flatten()?.searchsorted(&row, Side::Left)),
        ("rolling_mean", x.rolling_mean(2, 0)),
        ("matmul", column.matmul(&row.to_csr()?)),
    ];
    for (name, result) in refused {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with(&format!("{name} makes a ")), "{name}: {message}");
    }
    assert!(x.rolling_sum(2, 0).unwrap_err().to_string().contains("a csr array of shape [4, 4]"));
    x.masked_fill(&row.greater(0)?, 0)?.masked_fill(&x.isnan()?, 1)?.top_k(2, 0)?;
    x.greater(0)?.if_else(&row, 0)?.segment_sum([0, 0, 1, 1], 2)?;
    assert!(x.allclose(x, 0.0, 0.0)? && !x.allclose(&row, 0.0, 0.0)?);
    Ok(())
}
