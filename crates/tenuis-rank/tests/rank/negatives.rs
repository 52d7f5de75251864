use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind;
use tenuis_random::Generator;
use tenuis_rank::NegativeSampler;

use crate::{assert_refused, noise};

#[test]
fn draws_follow_the_weights_of_the_items_that_a_row_lacks() -> Result<()> {
    const DRAWS: usize = 20_000;
    let (rng, [users, items]) = (&mut fastrand::Rng::with_seed(5), [24, 30]);
    // The rows go from empty to nearly full.
    let seen = Tensor::from_fn([users, items], |at| at[1] != at[0] && rng.usize(..users) < at[0])?;
    let (sparse, weights) = (seen.to_csr()?, (noise(rng, &[items])? + 0.8).relu()?);
    for (sampler, weights) in [
        (NegativeSampler::uniform(&seen)?, weights.ones_like()?),
        (NegativeSampler::by_popularity(&sparse, 0.75)?, seen.sum(0)?.cast(DType::F32)?.pow(0.75)?),
        (NegativeSampler::weighted(&sparse.to_coo()?, &weights)?, weights.clone()),
    ] {
        let rows = Tensor::arange(0, users, 1, DType::I32)?;
        let draws = sampler.sample_with(&rows, [DRAWS], &mut Generator::new(1))?;
        let cells = (draws + rows.unsqueeze(1)? * items).flatten()?;
        let counts = cells.bincount(users * items)?.reshape([users, items])?;
        let open = seen.if_else(0, weights)?;
        let due = &open / open.sum(keepdims(1))? * DRAWS;
        // Where none is due, this allows none.
        assert!((counts - &due).abs()?.less_equal(due.sqrt()? * 4.5)?.all(..)?.item::<bool>()?);
    }
    Ok(())
}

#[test]
fn a_seed_decides_the_draws() -> Result<()> {
    let sampler = NegativeSampler::uniform(&Tensor::eye_in(Format::Csr, 1000, DType::Bool)?)?;
    let rows = Tensor::new([[0, 999, 7], [7, 7, 7]])?;
    let draw = |seed| sampler.sample_with(&rows, [4, 5], &mut Generator::new(seed));
    assert_eq!((draw(1)?.shape(), draw(1)?.dtype()), (&[2, 3, 4, 5][..], DType::I64));
    assert!(draw(1)? == draw(1)? && draw(1)? != draw(2)?);
    assert_eq!(sampler.sample(&rows, [])?.shape(), [2, 3]);
    assert_eq!(sampler.sample(&rows.narrow(0, 0, 0)?, [2])?.shape(), [0, 3, 2]);
    Ok(())
}

#[test]
fn a_seed_keeps_its_draws_in_later_releases() -> Result<()> {
    let seen = Tensor::eye_in(Format::Csr, 1000, DType::Bool)?;
    let weights = Tensor::arange(0, 1000, 1, DType::F32)?;
    let samplers = [NegativeSampler::uniform(&seen)?, NegativeSampler::weighted(&seen, &weights)?];
    let [uniform, weighted] = samplers
        .map(|sampler| sampler.sample_with([0, 500], [2], &mut Generator::new(1))?.to_vec::<i64>());
    assert_eq!([uniform?, weighted?], [[420, 46, 284, 997], [647, 214, 534, 998]]);
    Ok(())
}

#[test]
fn the_one_item_that_is_left_is_found_however_light() -> Result<()> {
    let seen = Tensor::from_fn([1, 100_000], |at| at[1] != 54_321)?.to_csr()?;
    let weights = seen.select(0, 0)?.to_dense()?.if_else(1e30, 1e-30)?;
    for sampler in [NegativeSampler::uniform(&seen)?, NegativeSampler::weighted(&seen, &weights)?] {
        assert_eq!(sampler.sample([0], [3])?.to_vec::<i64>()?, [54_321; 3]);
    }
    Ok(())
}

#[test]
fn a_uniform_catalogue_costs_no_memory() -> Result<()> {
    let seen = Tensor::zeros_in(Format::Csr, [1, 1 << 50], DType::Bool)?;
    let draws = NegativeSampler::uniform(&seen)?.sample_with([0], [50], &mut Generator::new(0))?;
    assert!((1 << 49..1 << 50).contains(&draws.max(..)?.item::<i64>()?));
    Ok(())
}

#[test]
fn a_full_row_is_an_error_or_padding() -> Result<()> {
    let seen = Tensor::new([[1, 0, 0], [1, 1, 0]])?.to_csr()?;
    // Nobody has the last item, so it has no weight.
    let popular = NegativeSampler::by_popularity(&seen, 1.0)?;
    let uniform = NegativeSampler::uniform(&seen.narrow(0, 2, 1)?)?;
    for sampler in [popular, uniform] {
        assert_refused(sampler.sample([0, 1], []), ErrorKind::Value, "row 1 has every item");
        assert_eq!(sampler.padding(-1).sample([0, 1], [2])?.to_vec::<i64>()?, [1, 1, -1, -1]);
    }
    Ok(())
}

#[test]
fn bad_rows_and_weights_are_refused() -> Result<()> {
    let seen = Tensor::eye(2, DType::F32)?;
    for row in [-1, 2] {
        let draw = NegativeSampler::uniform(&seen)?.sample([row], []);
        assert_refused(draw, ErrorKind::Index, &row.to_string());
    }
    for (weights, words) in
        [([1.0, -1.0], "item 1"), ([f64::NAN, 1.0], "item 0"), ([0.0; 2], "no item")]
    {
        assert_refused(
            NegativeSampler::weighted(&seen, &Tensor::new(weights)?),
            ErrorKind::Value,
            words,
        );
    }
    assert_refused(NegativeSampler::weighted(&seen, &seen), ErrorKind::Shape, "2 items");
    assert_refused(NegativeSampler::by_popularity(&seen, -1.0), ErrorKind::Value, "power");
    Ok(())
}
