//! The kernels against the definition. Whole numbers make every score exact, and many of them ties.

use fastrand::Rng;
use tenuis_core::kernel::simd::for_each_level;

use super::*;
use crate::QuantizedTable;

fn whole(rng: &mut Rng, shape: [usize; 2], density: f64, dtype: DType) -> Result<Array> {
    Array::from_fn(shape, |_| if rng.f64() < density { rng.i32(-3..=3) } else { 0 })?.cast(dtype)
}

/// Runs the kernel on some numbers of threads, and the definition in small blocks.
fn compare(rng: &mut Rng, queries: &Array, items: Items<'_>) -> Result<()> {
    let shape = [queries.shape()[0], items.shape()?[0]];
    let mut settings = Retrieval::top([1, 3, 20, 5000][rng.usize(..4)]);
    if let density @ 0.1.. = [0.0, 0.1, 1.0][rng.usize(..3)] {
        settings.excluded = Some(whole(rng, shape, density, DType::I8)?.to_csr()?);
    }
    let job = Job::new(&settings, queries, items, rng.bool())?;
    let due = definition::in_blocks(&job, [rng.usize(20..100), rng.usize(100..900)])?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(rng.usize(1..6)).build().unwrap();
    assert!(pool.install(|| job.by_kernel())? == Some(due), "{shape:?}, k {}", job.k);
    Ok(())
}

fn for_seeds(check: impl Fn(&mut Rng) -> Result<()>) {
    for_each_level(|_| (0..30).try_for_each(|seed| check(&mut Rng::with_seed(seed))).unwrap());
}

fn dtype(rng: &mut Rng) -> DType {
    [DType::F32, DType::F32, DType::F64, DType::F16, DType::I16][rng.usize(..5)]
}

#[test]
fn dense_retrieval_agrees_with_its_definition() {
    for_seeds(|rng| {
        let (depth, dtype) = ([1, 7, 64, 130, 1100][rng.usize(..5)], dtype(rng));
        let queries = [1, 4, 9, 17, 40, 70, 300][rng.usize(..7)];
        let items = rng.usize(1..(60_000 / depth).min(2000));
        let queries = whole(rng, [queries, depth], 0.9, dtype)?;
        let items = whole(rng, [depth, items], 0.9, dtype)?.t()?;
        compare(rng, &queries, (&items).into())
    });
}

#[test]
fn sparse_retrieval_agrees_with_its_definition() {
    for_seeds(|rng| {
        let (depth, density) = [(5, 0.5), (60, 0.02), (60, 0.2), (1500, 0.9)][rng.usize(..4)];
        let (dtype, counts) =
            (dtype(rng), [rng.usize(1..120), rng.usize(1..60_000 / depth.max(40))]);
        let [queries, items] = counts.map(|count| {
            let format = [Format::Csr, Format::Csc, Format::Coo][rng.usize(..3)];
            whole(rng, [count, depth], density, dtype)?.to_format(format)
        });
        compare(rng, &queries?, (&items?).into())
    });
}

#[test]
fn quantized_retrieval_agrees_with_its_definition() {
    for_seeds(|rng| {
        // With 0 and the greatest code in every row, the scales are 1.
        let (bits, depth) = ([4, 8][rng.usize(..2)], rng.usize(3..40));
        let items = whole(rng, [1200, depth - 2], 0.9, DType::F32)?.abs()?;
        let items = items.pad([(0, 0), (1, 0)], 0)?.pad([(0, 0), (0, 1)], (1 << bits) - 1)?;
        let queries = whole(rng, [20, depth], 0.9, DType::F32)?;
        compare(rng, &queries, (&QuantizedTable::new(items, bits)?).into())
    });
}
