//! Gradients of operations on every sparse format.

use tenuis_autograd::prelude::*;
use tenuis_autograd::{GradCheck, grad};

type Function = fn(&[Tensor]) -> Result<Tensor>;

macro_rules! functions {
    ($x:ident: $($body:expr),* $(,)?) => {
        [$((stringify!($body), (|$x| $body) as Function)),*]
    };
}

/// Distinct values in (-1, 1), with about half of them left out.
fn sparse_values(shape: &[usize], seed: usize) -> Tensor {
    let mut count = seed;
    let value = |_: &[usize]| {
        count += 1;
        let (gap, value) = ((count * count + seed) % 7, (count as f64 * 1.37 + 0.2).sin() * 0.9);
        if gap.is_multiple_of(2) { 0.0 } else { value }
    };
    Tensor::from_fn(shape, value).unwrap()
}

/// An array in each structure. Zeros inside blocks and rows are filled, as kinks lie there.
fn structures(shape: &[usize], seed: usize) -> Vec<Tensor> {
    use Format::*;
    let formats = [
        (Coo, 0),
        (Coo, 1),
        (Csr, 0),
        (Csc, 0),
        (Bsr([1, 2]), 0),
        (Bsc([2, 1]), 0),
        (RowSparse, shape.len() - 1),
        (Dense, shape.len()),
    ];
    let fill = |x: Tensor| {
        let values = x.values().unwrap();
        let filler = Tensor::linspace(0.11, 0.57, values.size().unwrap(), DType::F64).unwrap()
            + seed as f64 * 0.013;
        let filled =
            values.equal(0).unwrap().if_else(filler.reshape(values.shape()).unwrap(), &values);
        x.with_values(&filled.unwrap()).unwrap()
    };
    // Two of four, by way of a dtype that has them.
    let halves = sparse_values(shape, seed).cast(DType::F16).unwrap();
    let semi_structured =
        halves.prune([SemiStructured, SemiStructuredT][seed % 2]).and_then(|x| x.cast(DType::F64));
    let arrays =
        formats.iter().filter(|&&(format, dense_dim)| format == Dense || dense_dim < shape.len());
    arrays
        .filter_map(|&(format, dense_dim)| {
            sparse_values(shape, seed).to_hybrid(format, dense_dim).ok()
        })
        .chain(semi_structured)
        .map(fill)
        .collect()
}

fn check(order: usize, (name, function): (&str, Function), inputs: &[Tensor]) {
    if let Err(error) = GradCheck::new().order(order).run(function, inputs) {
        panic!("{name} of {inputs:?}: {error}");
    }
}

#[test]
fn operations_on_one_array() {
    let functions = functions!(x:
        x[0].sin(), x[0].abs(), x[0].relu(), x[0].expm1(), x[0].exp(), x[0].pow(3), x[0].try_div(2), x[0].try_add(1),
        x[0].maximum(-0.3), x[0].to_dense(), x[0].to_csr()?.square(), x[0].to_bsc([1, 2])?.square(),
        x[0].to_row_sparse()?.square(), x[0].t(), x[0].reshape([-1, 2]), x[0].broadcast_to([&[2], x[0].shape()].concat()),
        x[0].slice(s![..;-1, 1..]), x[0].select(1, 0), x[0].take([1, 1, 0], 0), x[0].take([1, 1], -1), x[0].tril(0),
        x[0].diagonal(0), Tensor::concat(&[&x[0], &x[0].square()?], 1), Tensor::stack(&[&x[0], &x[0]], 0),
        x[0].index_add([1, 1], &x[0].take([0, 1], 0)?, 0), x[0].to_coo()?.retain([1]),
        x[0].sum(..), x[0].sum(0), x[0].mean(keepdims(-1)), x[0].max(0), x[0].min(-1), x[0].prod(-1), x[0].norm(2.0, -1),
        x[0].sparse_softmax(0), x[0].sparse_log_softmax(-1), x[0].values(), x[0].coalesce()?.with_values(&x[0].values()?.exp()?),
        x[0].try_div(x[0].abs()?.sum(keepdims(-1))?.to_dense()? + 1), x[0].drop_zeros(),
        x[0].masked_fill(&x[0].greater(0.3)?, 0), x[0].less(0)?.if_else(x[0].square()?, &x[0]),
    );
    for (shape, order) in [(&[2, 4][..], 2), (&[2, 2, 2], 1)] {
        for x in structures(shape, 1) {
            functions
                .into_iter()
                .for_each(|function| check(order, function, std::slice::from_ref(&x)));
        }
    }
}

fn for_each_pair([left, right]: [&[usize]; 2], mut check: impl FnMut(&[Tensor])) {
    for a in structures(left, 2) {
        structures(right, 5).into_iter().for_each(|b| check(&[a.clone(), b]));
    }
}

#[test]
fn arithmetic_between_any_two_formats() {
    let [functions @ .., assigning] = functions!(x:
        x[0].try_sub(&x[1]), x[0].try_mul(&x[1]), x[0].maximum(&x[1]), x[0].try_div(x[1].to_dense()? + 2),
        x[1].sparse_mask(&x[0].to_coo()?),
        { let mut y = x[0].sin()?; y.try_mul_assign(&x[1])?; y.assign(s![0], x[1].select(-1, 0)?)?; Ok(y) },
    );
    for (shapes, order) in
        [([&[2, 2][..], &[2, 2]], 2), ([&[2, 4], &[4]], 1), ([&[2, 2, 2], &[2, 1]], 1)]
    {
        for_each_pair(shapes, |inputs| {
            functions.into_iter().for_each(|function| check(order, function, inputs));
            // A whole row does not fit a semi-structured pattern.
            if !matches!(inputs[0].as_array(), Array::SemiStructured(_)) {
                check(order, assigning, inputs);
            }
        });
    }
}

#[test]
fn products_between_any_two_formats() {
    let [matmul, as_coo, others @ .., largest] = functions!(x:
        x[0].matmul(&x[1]), x[0].matmul_as(&x[1], Format::Coo), x[0].t()?.transposed_matmul(&x[1]),
        Tensor::eye_in(Format::Csc, 2, DType::F64)?.sampled_addmm(&x[0], &x[1], 2, 3),
        x[0].to_csr()?.aggregate(&x[1], Aggregation::Mean), x[0].to_csr()?.aggregate(&(x[1].to_dense()? + 1), Aggregation::Max),
    );
    for_each_pair([&[2, 4], &[4, 2]], |inputs| {
        check(2, matmul, inputs);
        check(2, largest, inputs);
        others.into_iter().for_each(|function| check(1, function, inputs));
    });
    for shapes in [
        [&[2, 4][..], &[4]],
        [&[4], &[4, 2]],
        [&[4], &[4]],
        [&[2, 2, 2], &[2, 2]],
        [&[2, 2], &[2, 2, 2]],
        [&[2, 2, 2], &[2]],
    ] {
        for_each_pair(shapes, |inputs| {
            [matmul, as_coo].into_iter().for_each(|function| check(1, function, inputs));
        });
    }
}

#[test]
fn complex_products_and_functions() {
    let turn = |x: &Tensor, angle: f64| x * tenuis_core::c128::from_polar(1.0, angle);
    let functions = functions!(x: x[0].matmul(&x[1]), x[0].try_mul(&x[1])?.sin(), x[0].sign()?.try_add(x[1].abs()?));
    for_each_pair([&[2, 2], &[2, 2]], |x| {
        functions
            .into_iter()
            .for_each(|function| check(1, function, &[turn(&x[0], 0.4), turn(&x[1], -1.1)]));
    });
}

#[test]
fn constructors_pass_gradients_to_their_values() -> Result<()> {
    let functions = functions!(x:
        Tensor::from_coordinates(&Tensor::new([[1, 0, 1], [0, 1, 0]])?, &x[0], [2, 2])?.square(),
        Tensor::from_diagonals(Format::Csr, &[(0, &x[0]), (1, &x[0])], [3, 4]),
        Tensor::block_diag(Format::Csc, &[x[0].unsqueeze(0)?, x[0].diag(0)?.to_csr()?]),
    );
    let values = [Tensor::new([0.5, -0.25, 2.0])?];
    functions.into_iter().for_each(|function| check(2, function, &values));
    Ok(())
}

#[test]
fn a_sparse_input_keeps_its_pattern() -> Result<()> {
    let a = Tensor::param(Tensor::new([2.0, 5.0, 7.0])?.diag(0)?.to_csr()?);
    let x = Tensor::param(Tensor::ones([3, 1], DType::F64)?);
    let grads = a.matmul(&x)?.sum(..)?.backward()?;
    let found = grads.get(&a).unwrap();
    assert_eq!((found.format(), found.values()?.to_vec::<f64>()?), (Format::Csr, vec![1.0; 3]));
    assert_eq!(grads.get(&x).unwrap().to_vec::<f64>()?, [2.0, 5.0, 7.0]);
    Ok(())
}

#[test]
fn zeros_that_were_not_converted_still_get_their_gradient() -> Result<()> {
    let functions = functions!(x:
        x[0].transposed_matmul(&x[1]), x[0].matmul_as(&x[1], Format::Csr),
        { let mut y = x[0].triu(0)?.to_csr()?.cast(DType::F64)?; y.try_add_assign(&x[1])?; Ok(y) },
        { let mut y = x[0].cast(DType::F64)?.to_csc()?; y.assign(s![0], x[1].select(1, 0)?)?; Ok(y) },
        x[1].select(0, 0)?.matmul(&x[0].select(0, 0)?.to_hybrid(Format::Coo, 1)?),
    );
    let (ones, zeros) = (Tensor::ones([2, 2], DType::I32)?, Tensor::zeros([2, 2], DType::F64)?);
    functions.into_iter().for_each(|function| check(1, function, &[ones.clone(), zeros.clone()]));
    check(1, functions[4], &[ones.cast(DType::F64)?, zeros + 2]);
    Ok(())
}

#[test]
fn a_softmax_down_vastly_many_columns_costs_its_entries() -> Result<()> {
    let x = Tensor::from_coordinates(
        &Tensor::new([[0, 1], [7, 7]])?,
        &Tensor::new([1.0, 1.0])?,
        [2, 1 << 40],
    )?;
    let x = Tensor::param(x.to_csr()?);
    let first = x.sparse_softmax(0)?.narrow(0, 1, 0)?.sum(..)?;
    assert_eq!(grad(&first, &[&x])?[0].values()?, Tensor::new([0.25, -0.25])?);
    Ok(())
}

#[test]
fn a_pruned_layer_has_the_dense_gradients_at_its_entries() -> Result<()> {
    let whole = |shape: &[usize], seed| (sparse_values(shape, seed) * 3).round()?.cast(DType::F16);
    let pruned = whole(&[70, 9], 1)?.prune(Format::SemiStructuredT)?;
    let [x, bias] = [whole(&[2, 10, 70], 2)?, whole(&[9], 3)?].map(Tensor::param);
    let gradients = |w: Tensor| {
        let w = Tensor::param(w);
        // The weight has two shares, which must be added without leaving the format.
        let loss = nn::linear(&x, &w, Some(&bias))?.abs()?.sum(..)? + w.square()?.sum(..)?;
        grad(&loss, &[&w, &x, &bias])
    };
    let (got, want) = (gradients(pruned.clone())?, gradients(pruned.to_dense()?)?);
    assert_eq!(got[0].format(), Format::SemiStructuredT);
    assert_eq!(got[0].values()?, want[0].sparse_mask(&pruned)?.values()?);
    assert_eq!(got[1..], want[1..]);

    let dense = Tensor::param(Tensor::new([[1.0, -3.0], [2.0, 0.5]])?);
    let through_pruning = grad(&dense.prune(Format::SemiStructured)?.sum(..)?, &[&dense])?;
    assert_eq!(through_pruning[0], Tensor::new([[0.0, 1.0], [1.0, 0.0]])?);
    Ok(())
}

#[test]
fn zero_and_accumulated_gradients_of_a_pruned_matrix_have_its_pattern() -> Result<()> {
    let pruned = sparse_values(&[6, 10], 1).cast(DType::F16)?.prune(Format::SemiStructured)?;
    for dtype in [DType::F16, DType::F32] {
        let w = Tensor::param(pruned.cast(dtype)?);
        let mut grads = w.sum(1)?.floor()?.sum(..)?.backward()?;
        let unused = grad(&Tensor::param(Tensor::new(1.0)?), &[&w])?.remove(0);
        let zero = grads.get(&w).unwrap().clone();
        grads.accumulate(w.sum(..)?.backward()?)?;
        for (g, sum) in [(&unused, 0), (&zero, 0), (grads.get(&w).unwrap(), 36)] {
            assert_eq!((g.format(), g.coordinates()?), (w.format(), w.coordinates()?));
            assert_eq!(g.sum(..)?.item::<f64>()?, f64::from(sum));
        }
    }
    Ok(())
}

#[test]
fn a_lane_of_minus_infinity_has_a_finite_softmax_gradient() -> Result<()> {
    let x = Tensor::new([[1.0, 2.0], [f64::NEG_INFINITY; 2]])?;
    for format in [Format::Csr, Format::Coo, Format::RowSparse, Format::Dense] {
        let x = Tensor::param(x.to_format(format)?);
        for y in [x.sparse_softmax(1)?, x.sparse_log_softmax(1)?.expm1()?] {
            let slope = grad(&y.square()?.sum(..)?, &[&x])?.remove(0).to_vec::<f64>()?;
            assert!(slope[0].is_finite() && slope[2..] == [0.0; 2], "{format}: {slope:?}");
        }
    }
    Ok(())
}
