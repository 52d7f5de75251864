//! Retrieval, negative sampling and quantised tables, which must leave the CPU's results on the device.

use tenuis_autograd::prelude::*;
use tenuis_random::Generator;
use tenuis_rank::{NegativeSampler, QuantizedTable, Retrieval};

use crate::compare::{Within, assert_matches, gpu};
use crate::formats::matrix;
use crate::inputs::whole;

fn check<const N: usize, const M: usize>(
    inputs: [Array; N],
    within: Within,
    run: impl Fn([Tensor; N]) -> Result<[Tensor; M]>,
) -> Result<()> {
    let on = |device: Device| run(inputs.each_ref().map(|x| x.to(&device).unwrap().into()));
    for (found, expected) in on(gpu())?.iter().zip(on(Device::cpu())?) {
        assert_matches("a result", within, &found.elements()?, &expected.elements()?);
    }
    Ok(())
}

#[test]
fn retrieval() -> Result<()> {
    let (items, seen) = (matrix([70, 9], 200, DType::F32), matrix([5, 70], 90, DType::F32));
    for format in [Format::Dense, Format::Csr] {
        let inputs =
            [items.narrow(3, 5, 0)?.to_format(format)?, items.to_format(format)?, seen.clone()];
        check(inputs, Within::Nothing, |[queries, items, seen]| {
            let retrieval = Retrieval::top(6).excluding(&seen);
            let best = retrieval.search(&queries, &items)?;
            Ok([best.items, best.scores, retrieval.neighbors(&queries, &items)?.to_dense()?])
        })?;
    }
    Ok(())
}

#[test]
fn negative_sampling() -> Result<()> {
    check([matrix([6, 40], 70, DType::F32)], Within::Nothing, |[seen]| {
        let weights = Tensor::arange(0, 40, 1, (DType::F32, seen.device()))?;
        let draw =
            |sampler: NegativeSampler| sampler.sample_with([0, 5, 1], [9], &mut Generator::new(3));
        Ok([
            draw(NegativeSampler::uniform(&seen)?)?,
            draw(NegativeSampler::weighted(&seen, &weights)?)?,
            draw(NegativeSampler::by_popularity(&seen, 1.0)?.padding(-1))?,
        ])
    })
}

#[test]
fn quantized_tables() -> Result<()> {
    for bits in [4, 8] {
        // With 0 and the greatest code in every row, the scales are 1.
        let table = whole([20, 5], DType::F32, 7).abs()?.pad([(0, 0), (1, 0)], 0)?;
        let table = table.pad([(0, 0), (0, 1)], (1 << bits) - 1)?;
        let ids = Array::new([[0, 19, -1], [4, 4, 7]])?;
        check([table.into(), ids], Within::Rounding, |[numbers, ids]| {
            let table = QuantizedTable::new(&numbers, bits)?;
            Ok([
                table.dequantize()?,
                table.embedding(&ids, Some(-1))?,
                table.embedding_bag(nn::Bags::new(&ids).padding(-1), Aggregation::Mean)?,
                Retrieval::top(3).search(&numbers, &table)?.items,
            ])
        })?;
    }
    Ok(())
}
