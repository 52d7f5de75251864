//! Values at the edge of what a dtype or a size can hold.

use tenuis_core::kernel::simd::for_each_level;
use tenuis_dense::prelude::*;
use tenuis_dense::{ErrorKind, bf16, f16};

#[test]
fn halves_are_widened_exactly_and_rounded_to_even() {
    let bits = |x: f32| if x.is_nan() { u32::MAX } else { x.to_bits() };
    // Each value of either dtype, each tie between two, and their neighbours.
    let ties = (0..1_u32 << 20).map(|top| top << 12);
    let floats: Vec<_> = ties
        .flat_map(|tie| [tie.wrapping_sub(1), tie, tie + 1])
        .map(f32::from_bits)
        .skip(1)
        .collect();
    let x = Dense::from_slice(&floats, floats.len()).unwrap();
    for_each_level(|level| {
        type Round = fn(f32) -> f32;
        let rounds: [(_, Round); 2] = [
            (DType::F16, |x| f16::from_f32(x).to_f32()),
            (DType::BF16, |x| bf16::from_f32(x).to_f32()),
        ];
        for (dtype, round) in rounds {
            let back = x.cast(dtype).unwrap().cast(DType::F32).unwrap();
            let mut pairs = back.as_slice::<f32>().unwrap().iter().zip(&floats);
            assert_eq!(pairs.find(|&(&got, &x)| bits(got) != bits(round(x))), None, "{level:?}");
        }
    });
}

#[test]
fn a_number_beside_halves_is_rounded_only_for_comparing() -> Result<()> {
    let halves = Dense::new([0.0, 0.125, 0.1])?.cast(DType::F16)?;
    assert_eq!((&halves * 65_536).to_vec::<f32>()?[..2], [0.0, 8192.0]);
    assert_eq!((Dense::full([], 32_768, DType::F16)? / 131_072).item::<f32>()?, 0.25);
    assert_eq!(halves.equal(0.1)?.to_vec::<bool>()?, [false, false, true]);
    Ok(())
}

#[test]
fn long_segments_are_summed_pairwise() -> Result<()> {
    let tenths = Dense::full(1 << 18, 0.1, DType::F32)?;
    let means = tenths.segment_mean(&Dense::ones(1 << 18, DType::I32)?, 2)?;
    assert!(means.allclose(&Dense::new([0.0_f32, 0.1])?, 1e-5, 0.0)?, "{means}");
    Ok(())
}

#[test]
fn written_values_take_the_dtype_and_rank_of_their_target() -> Result<()> {
    let (mut x, mask) = (Dense::zeros([2, 2], DType::F32)?, Dense::new([true, false])?);
    x.assign(s![0], Dense::ones([1, 1, 2], DType::F32)?)?;
    assert_eq!(x.masked_fill(&mask, Dense::new(0.5)?)?, Dense::new([[0.5_f32, 1.0], [0.5, 0.0]])?);
    assert_eq!(x.cast(DType::I32)?.masked_fill(&mask, &x).unwrap_err().kind(), ErrorKind::DType);
    Ok(())
}

#[test]
fn what_does_not_fit_is_refused_by_name() -> Result<()> {
    let x = Dense::linspace(-5.0, 5.0, 4, DType::I32)?;
    assert_eq!(x, Dense::new([-5, -2, 1, 5])?);
    assert_eq!(Dense::arange(250, 260, 2, DType::U8).unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(x.chunk(usize::MAX, 0).unwrap_err().kind(), ErrorKind::Memory);
    assert!(x.norm(2.0, 3).unwrap_err().to_string().starts_with("norm: axis 3"));
    Ok(())
}
