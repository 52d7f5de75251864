//! Which tensors of a structure are trained, and under which names.

use std::collections::BTreeMap;

use tenuis_autograd::map_tree;
use tenuis_autograd::prelude::*;
use tenuis_optim::{Optimizer, Parameters, Sgd, parameters};

use crate::{opened, saved, scalars};

fn names(model: &impl Parameters) -> Vec<String> {
    model.named_tensors().into_iter().map(|(name, _)| name).collect()
}

#[test]
fn parts_are_named_by_their_fields_positions_and_keys() -> Result<()> {
    struct Scaled(f64, Box<Tensor>);
    parameters!(Scaled { 1 } skip { 0 });

    struct Layer<V> {
        r#in: V,
        units: usize,
    }
    tree!(Layer { r#in } skip { units });

    let ([a, b], constant) = (scalars([1.0, 2.0]), Tensor::new(3.0)?);
    let layers = BTreeMap::from([("first", Layer { r#in: a.clone(), units: 4 })]);
    let layers = map_tree(&layers, |x: &Tensor| Ok(x.clone()))?;
    let mut model = (layers, vec![(Some(constant), Scaled(0.5, b.clone().into()))]);
    assert_eq!(names(&model), ["0.first.in", "1.0.0", "1.0.1.1"]);
    assert_eq!(model.parameters_mut(), [&a, &b]);
    assert_eq!((model.0["first"].units, model.1[0].1.0), (4, 0.5));
    Ok(())
}

#[test]
fn a_converted_parameter_is_refused_even_after_a_restore() -> Result<()> {
    let conversions: [fn(&Tensor) -> Result<Tensor>; 4] = [
        |w| w.cast(DType::F32),
        |w| no_grad(|| w.cast(DType::F32)),
        |w| no_grad(|| w.cast(DType::F16)?.cast(DType::F32)),
        |w| no_grad(|| w.to_csr()),
    ];
    for convert in conversions {
        let w = Tensor::param(Tensor::new([[1.0]])?);
        let (mut model, mut optimizer) = ([convert(&w)?, w], Sgd::new(1.0));
        for _ in 0..2 {
            let grads = model[1].sum(..)?.backward()?;
            let error = optimizer.step(model.parameters_mut(), &grads).unwrap_err();
            assert!(error.to_string().contains("parameter 0: the tensor was made"), "{error}");
            opened(&saved(&model, &optimizer)?)?.restore_model(&mut model)?;
        }
        model[0] = model[0].detach();
        assert_eq!(model.parameters_mut().len(), 1);
    }
    Ok(())
}
