//! What is recorded, what is freed, and what form a gradient takes.

use tenuis_autograd::prelude::*;
use tenuis_autograd::{CustomOp, ErrorKind, GradCheck, gradcheck};

fn param<const N: usize>(values: [f64; N]) -> Tensor {
    Tensor::param(Tensor::new(values).unwrap())
}

#[test]
fn backward_frees_the_graph_and_grad_does_not() -> Result<()> {
    let x = param([1.0, 2.0]);
    let loss = (&x * &x).sum(..)?;
    for _ in 0..2 {
        assert_eq!(grad(&loss, &[&x])?[0], &x * 2);
    }
    assert_eq!(loss.backward()?.get(&x), Some(&(&x * 2)));
    assert!(loss.backward().unwrap_err().to_string().contains("an earlier `backward` has freed"));
    Ok(())
}

#[test]
fn grad_takes_intermediate_and_unused_inputs() -> Result<()> {
    let (x, unused) = (param([1.0, 2.0]), param([5.0]));
    let y = &x * 3;
    let found = grad(&y.square()?.sum(..)?, &[&y, &unused, &x])?;
    assert_eq!(found, [Tensor::new([6.0, 12.0])?, Tensor::new([0.0])?, Tensor::new([18.0, 36.0])?]);
    Ok(())
}

#[test]
fn misuse_is_explained() -> Result<()> {
    let mut x = param([1.0, 2.0]);
    let whole = Tensor::param(Tensor::new([1, 2])?);
    for (result, advice) in [
        (x.exp()?.backward().map(drop), "reduce it"),
        (whole.sum(..)?.backward().map(drop), "not i64; compute in floats"),
        (x.cast(DType::C128)?.sum(..)?.backward().map(drop), "not c128; take its `real`"),
        (x.detach().sum(..)?.backward().map(drop), "depends on no parameter"),
        (no_grad(|| x.sum(..))?.backward().map(drop), "outside `no_grad`"),
        (grad(&x.sum(..)?, &[&x.detach()]).map(drop), "input 0 depends on no parameter"),
        ((&whole * 0.5).sum(..)?.backward().map(drop), "a parameter of i32 has no gradient"),
        (x.try_add_assign(1), "use `no_grad`"),
        (x.clear(), "use `no_grad`"),
        (
            (x.sum(..)? + no_grad(|| x.fill_stored(3)).and_then(|()| x.sum(..))?)
                .backward()
                .map(drop),
            "before and after",
        ),
    ] {
        let error = result.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Gradient && error.to_string().contains(advice),
            "{error}"
        );
    }
    Ok(())
}

#[test]
fn a_step_saves_only_what_its_derivative_reads() -> Result<()> {
    let is_held = |operation: fn(&Tensor) -> Result<Tensor>| -> Result<bool> {
        let x = param([1.0, 2.0]);
        let _result = operation(&x)?;
        Ok(!x.as_array().as_dense().unwrap().is_writable())
    };
    assert!(
        !is_held(|x| x.take([1], 0))?
            && !is_held(|x| x.try_mul(2)?.try_add(x))?
            && !is_held(Tensor::exp)?
    );
    assert!(!is_held(|x| Tensor::eye_in(Format::Csr, 2, DType::F64)?.matmul(x))?);
    assert!(is_held(Tensor::sin)?);
    Ok(())
}

#[test]
fn a_long_chain_is_walked_and_dropped_without_recursion() -> Result<()> {
    let x = param([0.0]);
    let end = (0..200_000).fold(x.clone(), |y, _| y + 1);
    assert_eq!(end.backward()?.get(&x), Some(&Tensor::new([1.0])?));
    Ok(())
}

#[test]
fn gathers_and_sparse_products_give_one_merged_row_sparse_gradient() -> Result<()> {
    let table = Tensor::param(Tensor::ones([1000, 2], DType::F16)?);
    let wide = table.cast(DType::F32)?;
    let bag =
        Tensor::from_coordinates(&Tensor::new([[0], [900]])?, &Tensor::new([3.0_f32])?, [1, 1000])?;
    let loss = wide.take([4, 0, 2], 0)?.sum(..)?
        + wide.take([2, 4, 0], 0)?.sum(..)?
        + bag.matmul(&wide)?.sum(..)?;
    let found = RowSparse::try_from(Array::from(loss.backward()?.get(&table).unwrap()))?;
    assert_eq!(found.indices().to_vec::<i64>()?, [0, 2, 4, 900]);
    assert_eq!(found.values().to_vec::<f32>()?, [2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 3.0, 3.0]);

    let mixed = (table.take([1], 0)?.sum(..)? + table.sum(..)?).backward()?;
    assert_eq!(mixed.get(&table).unwrap().narrow(0, 2, 0)?.to_vec::<f32>()?, [1.0, 1.0, 2.0, 2.0]);
    Ok(())
}

#[test]
fn losses_are_stable_and_demand_equal_shapes() -> Result<()> {
    let logits = param([1000.0, -1000.0, 40.0, 0.0]);
    let loss = nn::binary_cross_entropy_with_logits(&logits, &Tensor::new([0, 0, 1, 1])?)?;
    assert_eq!(loss.item::<f64>()?, (1000.0 + 2.0_f64.ln()) / 4.0);
    let want = Tensor::new([1.0, 0.0, -(-40.0_f64).exp(), -0.5])? / 4;
    assert!(grad(&loss, &[&logits])?[0].allclose(&want, 1e-12, 0.0)?);

    let (scores, labels) =
        (Tensor::new([[0.3, -1.0, 2.0], [0.0, 0.5, 0.1]])?, Tensor::new([2, 0])?);
    let check = GradCheck::new().order(2);
    check.run(|x| nn::cross_entropy(&x[0], &x[1]), &[scores.clone(), labels.clone()])?;
    check.run(
        |x| nn::binary_cross_entropy_with_logits(&x[0], &x[1]),
        &[scores.clone(), scores.sigmoid()?],
    )?;

    let kind = |result: Result<Tensor>| result.unwrap_err().kind();
    assert_eq!(
        kind(nn::binary_cross_entropy_with_logits(&logits.unsqueeze(1)?, &logits)),
        ErrorKind::Shape
    );
    assert_eq!(kind(nn::cross_entropy(&scores, &labels.unsqueeze(1)?)), ErrorKind::Shape);
    assert_eq!(kind(nn::cross_entropy(&scores, &(&labels - 1))), ErrorKind::Index);
    assert_eq!(kind(nn::cross_entropy(&scores, &(&labels * 1.0))), ErrorKind::DType);
    Ok(())
}

/// `(x * y, x + y)`, with a derivative that is off by `error`.
struct ProductAndSum {
    error: f64,
}

impl CustomOp for ProductAndSum {
    fn forward(&self, inputs: &[&Array]) -> Result<Vec<Array>> {
        Ok(vec![inputs[0].try_mul(inputs[1])?, inputs[0].try_add(inputs[1])?])
    }

    fn backward<V: Ops>(&self, inputs: &[V], _: &[V], grads: &[V]) -> Result<Vec<Option<V>>> {
        let share = |other: &V| Some(&grads[0] * (other + self.error) + &grads[1]);
        Ok(vec![share(&inputs[1]), share(&inputs[0])])
    }
}

#[test]
fn custom_operations_are_checked_like_any_other() -> Result<()> {
    let inputs = [Tensor::new([[0.5, -1.0], [2.0, 0.3]])?, Tensor::new([1.5, 0.7])?];
    let apply = |error, x: &[Tensor]| Tensor::custom(ProductAndSum { error }, &[&x[0], &x[1]]);
    GradCheck::new().order(2).run(|x| Tensor::stack(&apply(0.0, x)?, 0), &inputs)?;
    gradcheck(|x| Ok(apply(0.0, x)?.remove(1)), &inputs)?;
    let error = gradcheck(|x| Ok(apply(0.01, x)?.remove(0)), &inputs).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("gradcheck, order 1: the derivative of output 0 by value 0 of input 0")
    );
    Ok(())
}
