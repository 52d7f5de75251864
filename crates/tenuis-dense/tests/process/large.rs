//! Work that threads share, and results that are written past the caches.

use tenuis_core::kernel::simd::for_each_level;
use tenuis_dense::prelude::*;

use crate::{alone, noise};

#[test]
fn the_number_of_threads_changes_no_bit() -> Result<()> {
    let _alone = alone();
    let (x, tall, long) = (noise(&[700, 600]), noise(&[9000, 40]), noise(&[400_000]));
    let rows: Vec<usize> = (0..9000).map(|row| row * row % 601).collect();
    let skewed: Vec<usize> = rows.iter().map(|&row| if row < 300 { 599 } else { row }).collect();
    let results = || -> Result<Vec<Dense>> {
        Ok(vec![
            x.sum(..)?,
            x.sum(0)?,
            x.var(1, 0)?,
            tall.sum(0)?,
            x.tanh()?,
            x.softmax(1)?,
            long.cumsum(0)?,
            x.matmul(&x.narrow(0, 100, 0)?.t()?)?,
            tall.t()?.matmul(&tall)?,
            x.t()?.matmul(&x)?,
            x.narrow(0, 601, 0)?.matmul(&x.narrow(0, 600, 0)?)?,
            long.matmul(&long)?,
            tall.segment_sum(&rows, 601)?,
            tall.segment_sum(&skewed, 601)?,
        ])
    };
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let serial = on(1).install(results)?;
    for threads in [2, 7] {
        for (number, (got, want)) in on(threads).install(results)?.iter().zip(&serial).enumerate() {
            assert!(got == want, "result {number} differs on {threads} threads");
        }
    }
    Ok(())
}

#[test]
fn a_huge_result_equals_its_halves() {
    let _alone = alone();
    let (x, turned) = (noise(&[2050, 1027]), noise(&[1027, 2050]).t().unwrap());
    let functions: [fn(&Dense, &Dense) -> _; 5] = [
        |x, _| x.try_mul(3),
        |x, turned| x.try_sub(turned),
        |x, _| x.try_add(x.narrow(0, 1, 1)?),
        |x, _| x.narrow(1, 1026, 1)?.try_neg(),
        |x, _| x.softmax(1),
    ];
    for_each_level(|level| {
        for (number, function) in functions.iter().enumerate() {
            let half = |start| {
                let [x, turned] = [&x, &turned].map(|x| x.narrow(start, 1025, 0).unwrap());
                function(&x, &turned).unwrap()
            };
            let whole = function(&x, &turned).unwrap();
            assert!(whole.chunk(2, 0).unwrap() == [half(0), half(1025)], "{number} at {level:?}");
        }
    });
}
