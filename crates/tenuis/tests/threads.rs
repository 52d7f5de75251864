//! Results that are rounded have the same bits on any number of threads.
//!
//! This is a program of its own, since other tests change the process's instruction-set level.

use tenuis::nn::{Attend, Bags, BatchNorm, Conv, Mode, Negatives, Pool};
use tenuis::prelude::*;
use tenuis::rank::{Items, QuantizedTable, Retrieval};

macro_rules! named {
    ($($result:expr),* $(,)?) => { [$((stringify!($result), $result?)),*] };
}

fn results() -> Result<Vec<(&'static str, Vec<Tensor>)>> {
    let generator = &mut random::Generator::new(0);
    let x = Tensor::param(generator.sample(&random::normal(0, 1), [2048, 128])?);
    let ids = generator.sample(&random::uniform(0, 1), 2048)?.pow(4)?.try_mul(2000)?;
    let ids = ids.cast(DType::I64)?;
    let (images, filters) =
        (x.reshape([8, 8, 64, 64])?, x.narrow(0, 9, 0)?.reshape([16, 8, 3, 3])?);
    let (heads, few) = (x.reshape([2, 1024, 128])?, x.narrow(0, 128, 0)?);
    let (a, flat) = (x.relu()?.to_csr()?, x.flatten()?);
    let results = named![
        nn::conv2d(&images, &filters, None, Conv::new().padding(1)),
        nn::max_pool2d(&images, Pool::new(3).stride(1)),
        nn::avg_pool2d(&images, Pool::new(3).stride(1)),
        BatchNorm::new(8)?.forward(&images, Mode::Train),
        BatchNorm::new(128)?.forward(&x, Mode::Train),
        nn::attention(&heads, &heads, &heads, Attend::causal(), 0.0),
        nn::contrastive_loss(&x.try_div(128)?, &x, Negatives::given(&few)),
        nn::embedding_bag(&x, Bags::new(&ids.reshape([-1, 8])?), Aggregation::Max),
        nn::huber_loss(&x, &x.flip(0)?, 1.0),
        x.segment_sum(&ids, 2000),
        x.take(&ids, 0),
        flat.cumsum(0),
        flat.rolling_sum(300, 0),
        flat.sort(0),
        x.t()?.matmul(&x),
        a.sum(0),
        a.sum(1),
        a.sparse_softmax(0),
        a.index_add(&ids, &a, 0),
        a.t()?.matmul(&a),
        a.to_coo()?.transposed_matmul(&x),
        a.aggregate(&few, Aggregation::Max),
        a.to_bsr([4, 4])?.matmul(&few.select(0, 0)?),
    ];
    let with_gradient = |y: Tensor| Ok([grad(&y.square()?.sum(..)?, &[&x])?, vec![y]].concat());
    results.into_iter().map(|(name, y)| with_gradient(y).map(|both| (name, both))).collect()
}

#[test]
fn results_and_gradients() {
    let [alone, others @ ..] = [1, 2, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(results).unwrap()
    });
    for (own, other) in others.iter().flat_map(|other| alone.iter().zip(other)) {
        assert!(own == other, "{} depends on the number of threads", own.0);
    }
}

#[test]
fn copies_of_an_item_tie_in_retrieval() -> Result<()> {
    const DISTINCT: usize = 1001;
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut noise = |rows| Tensor::from_fn([rows, 24], |_| (rng.f32() - 0.5).max(0.0));
    let (queries, distinct) = (noise(70)?, noise(DISTINCT)?);
    let dense = Tensor::concat(&[&distinct; 9], 0)?;
    let (sparse, quantized) = (dense.to_csr()?, QuantizedTable::new(&dense, 8)?);
    for (queries, items) in [
        (queries.clone(), Items::from(&dense)),
        (queries.narrow(0, 2, 0)?, Items::from(&dense)),
        (queries.clone(), Items::from(&quantized)),
        (queries.to_csr()?, Items::from(&sparse)),
    ] {
        let [alone, others @ ..] = [1, 2, 7].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| Retrieval::top(7).search(&queries, items)).unwrap()
        });
        assert!(others.iter().all(|other| *other == alone));
        for row in alone.items.to_vec::<usize>()?.chunks(7) {
            assert_eq!(row, Vec::from_iter((0..7).map(|copy| row[0] % DISTINCT + copy * DISTINCT)));
        }
    }
    Ok(())
}
