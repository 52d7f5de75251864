//! The update operators' handling of their operands. The conformance corpus has their values.

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_optim::update::{
    Moments, Step, adam_update, adamw_update, mp_adamw_update, sgd_mom_update, sgd_update,
};

use crate::{kind, some_rows, waves};

fn address(x: &Tensor) -> *const f32 {
    x.as_array().as_dense().unwrap().as_slice().unwrap().as_ptr()
}

#[test]
fn owned_operands_change_in_place_and_shared_ones_are_copied() -> Result<()> {
    let [w, g, mut m] = [0, 1, 2].map(|seed| waves(&[5], seed, DType::F32).unwrap());
    let (mut w, mut v) = (Tensor::param(w), m.square()?);
    let (before, old_m) = ([&w, &v].map(address), m.clone());
    let (scale, step) = (Tensor::new([0.5])?, Step::new(0.1).clip_gradient(0.25));
    adamw_update(&mut w, &g, [&mut m, &mut v], &scale, 1.0, Moments::default(), step)?;
    assert_eq!([&w, &v].map(address), before);
    assert!(w.is_param() && m != old_m);
    assert_eq!([g, old_m], [waves(&[5], 1, DType::F32)?, waves(&[5], 2, DType::F32)?]);
    Ok(())
}

#[test]
fn coupled_decay_enters_the_states_even_without_a_gradient() -> Result<()> {
    let (two, zero, step) = (Tensor::new([2.0])?, Tensor::new([0.0])?, Step::new(1.0).wd(0.1));
    let [mut u, mut m, mut v] = [(); 3].map(|()| zero.clone());
    sgd_mom_update(&mut two.clone(), &zero, &mut u, 0.9, step)?;
    adam_update(&mut two.clone(), &zero, [&mut m, &mut v], Moments::default(), step)?;
    let want = Tensor::new([-0.2, 0.1 * 0.2, 0.001 * 0.2 * 0.2])?;
    assert!(Tensor::concat(&[u, m, v], 0)?.allclose(&want, 1e-12, 0.0)?);
    Ok(())
}

#[test]
fn row_sparse_operands_gain_rows_and_give_the_dense_result() -> Result<()> {
    use Format::{Dense, RowSparse};
    let first = waves(&[12, 3], 0, DType::F64)?.to_row_sparse()?.retain([0, 4])?;
    for step in [Step::new(0.1).wd(0.5), Step::new(0.1).wd(0.5).lazy()] {
        let trained = |formats: [Format; 3]| -> Result<[Tensor; 3]> {
            let zeros = |at: usize| Tensor::zeros_in(formats[at], [12, 3], DType::F64);
            let (mut w, mut m, mut v) = (first.to_format(formats[0])?, zeros(1)?, zeros(2)?);
            for seed in [1, 2, 4] {
                let g = some_rows(&w, seed)?;
                adam_update(&mut w, &g, [&mut m, &mut v], Moments::default(), step)?;
            }
            assert_eq!([&w, &m, &v].map(Tensor::format), formats);
            Ok([w, m, v])
        };
        for formats in [[RowSparse; 3], [RowSparse, Dense, RowSparse], [Dense, RowSparse, Dense]] {
            assert_eq!(trained(formats)?, trained([Dense; 3])?);
        }
        assert_eq!(trained([RowSparse; 3])?[0].stored()?, 9);
    }
    Ok(())
}

#[test]
fn operands_that_do_not_fit_are_refused() -> Result<()> {
    let (first, step) = (waves(&[2, 2], 0, DType::F32)?, Step::new(0.1));
    let mut w = first.clone();
    assert_eq!(kind(sgd_update(&mut w, &first.flatten()?, step)), ErrorKind::Shape);
    assert_eq!(kind(sgd_update(&mut w, &first.cast(DType::F64)?, step)), ErrorKind::DType);
    assert_eq!(kind(sgd_update(&mut w, &first, step.wd(-1.0))), ErrorKind::Value);
    assert_eq!(kind(sgd_update(&mut w.to_csr()?, &first, step)), ErrorKind::Format);
    let ([m, v, master], moments) = (&mut [0; 3].map(|_| first.clone()), Moments::default());
    let result = adamw_update(&mut w, &first, [m, v], &first, 1.0, moments, step);
    assert_eq!(kind(result), ErrorKind::Shape);
    let result =
        mp_adamw_update(&mut w, &first, [m, v, master], &Tensor::new(1)?, 1.0, moments, step);
    assert_eq!(kind(result), ErrorKind::DType);
    assert_eq!(w, first);
    Ok(())
}
