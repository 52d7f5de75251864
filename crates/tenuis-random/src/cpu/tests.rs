//! What only the kernels' own tests can arrange: chosen words, and each instruction set.

use tenuis_core::kernel::simd::for_each_level;
use tenuis_dense::prelude::*;

use super::continuous::{Exponential, Uniform, normal_kernel};
use super::integers::{Narrow, narrow_kernel};
use super::method::{Batch, Kernel, Parameters};
use super::variates::Variate;
use crate::stream::{Aligned, BLOCK, first_words};
use crate::*;

fn from_words<T: Variate>(kernel: Kernel<T>, word: u32, parameters: [f64; 2]) -> T {
    let (values, rejected) = (&mut [T::nan(); BLOCK], &mut [false; BLOCK]);
    let parameters = Parameters::Shared(&parameters.map(T::of));
    (kernel.run)(Batch {
        len: 1,
        parameters,
        planes: &[Aligned([word; BLOCK]); 2],
        values,
        rejected,
    });
    values[0]
}

fn check_extreme_words<T: Variate>() {
    let unit = |word| from_words(Kernel::of::<Uniform<T>>(), word, [0.0, 1.0]);
    assert!(unit(0) == T::zero() && unit(u32::MAX) == T::one() - T::epsilon() / T::of(2.0));
    let wait = |word| from_words(Kernel::of::<Exponential<T>>(), word, [1.0, 0.0]);
    assert!(wait(0).is_finite() && wait(0) > T::of(22.0) && wait(u32::MAX) == T::zero());
    assert!(
        [0, u32::MAX]
            .iter()
            .all(|&word| from_words(normal_kernel::<T>(), word, [0.0, 1.0]).is_finite())
    );
}

#[test]
fn the_extreme_words_give_numbers_in_range() {
    check_extreme_words::<f32>();
    check_extreme_words::<f64>();
}

#[test]
fn integers_in_pairs_are_those_made_one_by_one() {
    let mut planes = [Aligned([0; BLOCK])];
    first_words([1, 2, 3, 4], 0, BLOCK, &mut planes);
    let all_bounds = [[0, 1], [-3, 4], [0, 3 << 29], [i32::MIN, 77], [i32::MIN, i32::MAX], [5, 5]];
    for (bounds, len) in all_bounds.into_iter().flat_map(|b| [1, 77, BLOCK].map(|len| (b, len))) {
        let attempts = |kernel: Kernel<i32>| {
            let (values, rejected) = (&mut [0; BLOCK], &mut [true; BLOCK]);
            let parameters = Parameters::Shared(&bounds);
            let any = (kernel.run)(Batch { len, parameters, planes: &planes, values, rejected });
            Vec::from_iter((0..len).map(|at| (values[at], any && rejected[at])))
        };
        for_each_level(|_| {
            assert_eq!(attempts(narrow_kernel()), attempts(Kernel::of::<Narrow>()), "{bounds:?}");
        });
    }
}

#[test]
fn every_instruction_set_gives_the_same_draws() -> Result<()> {
    let weights = Dense::linspace(0.0, 1.0, 777, DType::F32)?;
    let cases = [
        (uniform(0, 1), 0.0),
        (uniform(0, 1).dtype(DType::F64), 0.0),
        (randint(i32::MIN, 77), 0.0),
        (randint(i64::MIN, 77), 0.0),
        (bernoulli(0.3), 0.0),
        (choice(&weights), 0.0),
        (permutation(5), 0.0),
        (poisson(4), 0.0),
        (poisson(40), 0.0),
        (binomial(400, 0.3), 0.0),
        (normal(0, 1), 2e-6),
        (normal(0, 1).dtype(DType::F64), 1e-14),
        (gamma(0.7, 1), 2e-5),
        (truncated_normal(0, 1, 1, 3), 1e-6),
    ];
    let mut levels = Vec::new();
    for_each_level(|_| {
        levels
            .push(cases.each_ref().map(|(case, _)| Generator::new(1).sample(case, 3000).unwrap()));
    });
    for level in &levels {
        for (((case, tolerance), found), portable) in cases.iter().zip(level).zip(&levels[0]) {
            let is_same = if *tolerance == 0.0 {
                found == portable
            } else {
                found.allclose(portable, 0.0, *tolerance)?
            };
            assert!(is_same, "{case:?}");
        }
    }
    Ok(())
}
