//! What operations cost in memory, launches and copies.

use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, thread};

use tenuis_autograd::prelude::*;
use tenuis_cuda::{Usage, release_cache, usage};
use tenuis_edges::Edges;

use crate::compare::gpu;
use crate::formats::matrix;
use crate::inputs::whole;

/// Set in the process that a test starts for itself.
pub(crate) const MARK: &str = "TENUIS_TEST_IS_ALONE";

/// Runs the calling test in a process of its own, since the counts are the whole process's.
pub(crate) fn alone(test: impl FnOnce() -> Result<()>) -> Result<()> {
    alone_with(&[], test)
}

pub(crate) fn alone_with(
    variables: &[(&str, &str)],
    test: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if env::var_os(MARK).is_some() {
        return test();
    }
    // Each process takes a context of its own on the card.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]).envs(variables.iter().copied());
    let output = command.env(MARK, "1").env_remove("TENUIS_CUDA_CACHE").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
    Ok(())
}

fn memory() -> Result<(usize, usize)> {
    usage(&gpu()).map(|usage| (usage.bytes_in_use, usage.bytes_cached))
}

#[test]
fn memory_is_kept_reused_and_released() -> Result<()> {
    alone(|| {
        let bytes = |len| Dense::zeros(len, (DType::U8, &gpu()));
        let first = bytes(1 << 16)?;
        assert_eq!(memory()?, (1 << 16, 0));
        drop(first);
        assert_eq!(memory()?, (0, 1 << 16));
        let nearly_as_large = bytes(65_000)?;
        assert_eq!(memory()?, (1 << 16, 0));
        drop(nearly_as_large);
        release_cache(&gpu())?;
        assert_eq!(memory()?, (0, 0));

        drop(bytes(1 << 16)?);
        assert!(bytes(1 << 44).is_err());
        assert_eq!(memory()?, (0, 0), "a full device gets the cache back");
        Ok(())
    })
}

#[test]
fn arithmetic_neither_waits_nor_copies() -> Result<()> {
    alone(|| {
        let x = Dense::ones([40, 40], (DType::F32, &gpu()))?;
        let before = usage(&gpu())?;
        let y = (x.t()? * 2.0 + &x).matmul(&x)?.softmax(1)?.max(0)?;
        let Usage { launches, copies_to_host, bytes_to_device, .. } = usage(&gpu())?;
        assert_eq!((launches - before.launches, copies_to_host, bytes_to_device), (5, 0, 0));

        assert_eq!(y.to_vec::<f32>()?, [0.025; 40]);
        assert_eq!(usage(&gpu())?.bytes_to_host, 160);
        Ok(())
    })
}

#[track_caller]
fn assert_costs_at_most<T>(launches: usize, waits: usize, operation: impl FnOnce() -> Result<T>) {
    let before = usage(&gpu()).unwrap();
    operation().unwrap();
    let after = usage(&gpu()).unwrap();
    let cost = (after.launches - before.launches, after.waits - before.waits);
    assert!(cost.0 <= launches && cost.1 <= waits, "{} launches and {} waits", cost.0, cost.1);
}

#[test]
fn a_small_sort_is_one_launch_and_a_large_one_two_for_each_byte() -> Result<()> {
    alone(|| {
        let ids = |len, dtype| whole(len, dtype, 60_000).abs()?.to(&gpu());
        for (len, dtype, launches, waits) in [
            (300, DType::I64, 1, 0),
            (12_000, DType::I64, 1, 0),
            (20_000, DType::I64, 5, 1),
            (20_000, DType::F32, 8, 0),
        ] {
            let x = ids(len, dtype)?;
            assert_costs_at_most(launches, waits, || x.argsort(0));
        }
        Ok(())
    })
}

#[test]
fn a_large_matrix_is_partitioned_once() -> Result<()> {
    alone(|| {
        let rows = 1 << 20;
        let x = matrix([rows, 64], 3000, DType::F32).to(&gpu())?;
        let ones = Array::ones([64], (DType::F32, &gpu()))?;
        let first = x.matmul(&ones)?;
        assert_costs_at_most(2, 0, || x.matmul(&ones));
        assert_eq!(x.matmul(&ones)?, first);
        Ok(())
    })
}

#[test]
fn a_long_list_of_edges_is_partitioned_once() -> Result<()> {
    alone(|| {
        let nodes = 1 << 20;
        let ends = Tensor::new([7, nodes as i64 - 1])?.to(&gpu())?;
        let edges = Edges::new(&ends, &ends, nodes)?;
        let x = Tensor::ones([nodes, 1], (DType::F32, &gpu()))?;
        let first = edges.aggregate(&x, Aggregation::Sum)?;
        assert_costs_at_most(2, 0, || edges.aggregate(&x, Aggregation::Sum));
        assert_eq!(edges.aggregate(&x, Aggregation::Sum)?, first);
        assert_eq!(first.sum(..)?.item::<f32>()?, 2.0);
        Ok(())
    })
}

#[test]
fn uploads_wait_once_they_pass_16_mib_since_the_last_wait() -> Result<()> {
    alone(|| {
        let waits_of = |mebibytes: usize| {
            let before = usage(&gpu())?.waits;
            Dense::zeros(mebibytes << 18, DType::F32)?.to(&gpu())?;
            usage(&gpu()).map(|usage| usage.waits - before)
        };
        assert_eq!([waits_of(10)?, waits_of(10)?], [0, 1]);
        gpu().synchronize()?;
        assert_eq!([waits_of(10)?, waits_of(17)?], [0, 1]);
        Ok(())
    })
}

#[test]
fn only_a_write_to_an_array_that_is_older_than_a_check_waits() -> Result<()> {
    alone(|| {
        let ids = Dense::zeros(3, (DType::I64, &gpu()))? + 1;
        let w = Tensor::param(Tensor::ones(3, (DType::F32, &gpu()))?);
        let (x, ids) = (w.exp()?, Tensor::from(ids));
        let mut rows = x.detach().take(&ids, 0)?;
        assert_costs_at_most(1, 0, || rows.try_add_assign(x.detach()));
        let mut old = w.detach().exp()?;
        let loss = (x.take(&ids, 0)? * &x).sum(..)?;
        assert_costs_at_most(usize::MAX, 0, || loss.backward());
        assert_costs_at_most(1, 1, || old.try_mul_assign(2));
        assert_costs_at_most(1, 0, || old.try_add_assign(&rows));
        Ok(())
    })
}

/// The general definitions would give the same values, at several times these costs.
#[test]
fn hot_sparse_operations_take_their_own_kernels() -> Result<()> {
    alone(|| {
        let x = matrix([96, 60_000], 3000, DType::F32).to(&gpu())?;
        let blocks = x.to_bsr([4, 4])?;
        let ones = |rows| Array::ones([rows, 8], (DType::F32, &gpu()));
        let (tall, short) = (ones(60_000)?, ones(96)?);
        assert_costs_at_most(2, 0, || x.matmul(&tall));
        assert_costs_at_most(1, 0, || blocks.matmul(&tall));
        assert_costs_at_most(1, 0, || x.sampled_matmul(&short, &tall.t()?));
        assert_costs_at_most(5, 1, || x.transposed_matmul(&short));
        assert_costs_at_most(1, 0, || x.take([5_i64, 0, 5], 0));
        Ok(())
    })
}

#[test]
fn a_named_cublas_that_is_not_there_is_an_error() -> Result<()> {
    alone_with(&[("TENUIS_CUBLAS", "libabsent.so")], || {
        let x = Dense::ones([2, 2], (DType::F32, &gpu()))?;
        let error = x.matmul(&x).unwrap_err();
        assert!(error.to_string().contains("libabsent.so"), "{error}");
        Ok(())
    })
}
