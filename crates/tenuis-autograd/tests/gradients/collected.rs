//! Adding, scaling and clipping what `backward` returns.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tenuis_autograd::prelude::*;
use tenuis_autograd::{Error, ErrorKind};

type Loss = fn(&Tensor) -> Result<Tensor>;

#[test]
fn accumulating_two_lookups_gives_two_in_their_rows_alone() -> Result<()> {
    let mut table = Tensor::param(Tensor::zeros([6, 3], DType::F32)?);
    let looked_up = |table: &Tensor| table.take([4, 0, 2], 0)?.sum(..)?.backward();
    let mut grads = looked_up(&table)?;
    grads.accumulate(looked_up(&table)?)?;
    let gradient = grads.get(&table).unwrap();
    assert_eq!(gradient.coordinates()?.to_vec::<i64>()?, [0, 2, 4]);
    assert_eq!(gradient.values()?.to_vec::<f32>()?, [2.0; 9]);

    grads.accumulate(table.sum(..)?.backward()?)?;
    assert_eq!(
        grads.get(&table).unwrap().select(0, 1)?.to_vec::<f32>()?,
        [3.0, 1.0, 3.0, 1.0, 3.0, 1.0]
    );
    no_grad(|| table += 1.0);
    assert_eq!(grads.accumulate(looked_up(&table)?).unwrap_err().kind(), ErrorKind::Gradient);
    Ok(())
}

#[test]
fn clipping_keeps_each_format() -> Result<()> {
    let ones = Tensor::ones([2, 2], DType::F64)?;
    let params = [&ones, &ones, &ones.tril(-1)?.to_csr()?].map(Tensor::param);
    let mut grads = Gradients::default();
    grads.set(&params[0], &Tensor::new([[0.0, 0.0], [0.0, -12.0]])?)?;
    grads.set(&params[1], &Tensor::new([[3.0, 0.0], [0.0, 0.0]])?.to_coo()?)?;
    grads.set(&params[2], &(ones * 4.0))?;
    assert_eq!((grads.clip_norm(20.0)?, grads.clip_norm(6.5)?), (13.0, 13.0));
    grads.clip_value(1.75)?;
    let found = params.each_ref().map(|param| grads.get(param).unwrap());
    assert_eq!(found.map(Tensor::format), [Format::Dense, Format::RowSparse, Format::Csr]);
    assert_eq!(found.map(|g| g.sum(..).unwrap().item::<f64>().unwrap()), [-1.75, 1.5, 1.75]);
    assert_eq!((grads.split_off([&params[1]]).norm()?, grads.len()), (1.5, 2));
    Ok(())
}

#[test]
fn a_norm_is_finite_if_the_gradients_are() -> Result<()> {
    let (w, mut grads) = (Tensor::param(Tensor::zeros(2, DType::F32)?), Gradients::default());
    grads.set(&w, &Tensor::new([3e30, 4e30])?)?;
    assert!((grads.clip_norm(1.0)? / 5e30 - 1.0).abs() < 1e-6);
    for bad in [f64::NAN, f64::INFINITY] {
        grads.set(&w, &Tensor::new([1.0, bad])?)?;
        assert_eq!(grads.clip_norm(1.0).unwrap_err().kind(), ErrorKind::Gradient);
        assert_eq!(grads.get(&w).unwrap().get::<f32>([0])?, 1.0);
    }
    Ok(())
}

/// A parameter of ones in each form that its gradient can take, with a loss whose slope is 1.
fn ones_and_losses(dtype: DType) -> Result<Vec<(Tensor, Loss)>> {
    let ones = Tensor::ones([3000, 2], dtype)?;
    let corner = ones.narrow(0, 2, 0)?;
    let cases: [(Tensor, Loss); 6] = [
        (corner.clone(), |w| w.sum(..)),
        (corner.clone(), |w| w.select(0, 0)?.sum(..)),
        (ones.clone(), |w| w.take([0], 0)?.sum(..)),
        (ones, |w| w.select(0, 0)?.sum(..)),
        (corner.to_csr()?, |w| w.sum(..)),
        (corner.to_csr()?, |w| w.narrow(0, 1, 0)?.sum(..)),
    ];
    Ok(cases.map(|(w, loss)| (Tensor::param(w), loss)).into())
}

#[test]
fn many_shares_neither_stall_nor_drift() -> Result<()> {
    // After a first term of 2²⁴ times their size, `f32` would lose all the others.
    let cases = [(DType::BF16, 1.0, 1000, 4e-3), (DType::F32, 2_f64.powi(24), 4000, 1e-4)];
    for (dtype, first, terms, tolerance) in cases {
        for (w, loss) in ones_and_losses(dtype)? {
            let (mut grads, mut sum) = ((loss(&w)? * first).backward()?, Tensor::new(0.0)?);
            for _ in 0..terms {
                grads.accumulate(loss(&w)?.backward()?)?;
                sum += loss(&w)?;
            }
            for grads in [grads, (sum + loss(&w)? * first).backward()?] {
                let gradient = grads.get(&w).unwrap();
                let ratio = gradient.get::<f64>([0, 0])? / (first + f64::from(terms));
                assert!((ratio - 1.0).abs() < tolerance, "{ratio} for {w:?}");
                assert_eq!(gradient.dtype(), dtype);
            }
        }
    }
    Ok(())
}

#[test]
fn a_sum_too_large_for_halves_can_be_scaled_down() -> Result<()> {
    for (w, loss) in ones_and_losses(DType::F16)? {
        let mut grads = Gradients::default();
        (0..4).try_for_each(|_| grads.accumulate((loss(&w)? * 32768.0).backward()?))?;
        assert!(grads.norm()?.is_finite());
        grads.scale(0.25)?;
        assert_eq!(grads.get(&w).unwrap().get::<f32>([0, 0])?, 32768.0);
    }
    Ok(())
}

#[test]
fn slices_of_a_table_give_it_a_row_sparse_gradient() -> Result<()> {
    let table = Tensor::param(Tensor::arange(0, 16_000, 1, DType::F64)?.reshape([4000, 4])?);
    let cases: [(Loss, Option<usize>); 9] = [
        (|t| t.try_neg()?.take([1, 1, 5], 0), None),
        (|t| t.select(3, 0), Some(1)),
        (|t| t.slice(s![10..20;3, 1..3]), Some(4)),
        (|t| t.narrow(5, 4, 0)?.try_mul(t.narrow(7, 4, 0)?)?.try_add(t.take([0], 0)?), Some(7)),
        (|t| nn::embedding(&t.slice(s![1000.., ..])?, [3, 3, 9], None), Some(2)),
        (|t| t.slice(s![.., 2..])?.narrow(100, 3000, 0)?.select(-1, 0), Some(1)),
        (|t| t.narrow(0, 2000, 0)?.try_mul(t.narrow(2000, 2000, 0)?), None),
        (|t| t.select(3, 0)?.try_mul(t), None),
        (|t| t.select(1, 1), None),
    ];
    for (read, rows) in cases {
        let slope =
            |x: &Tensor| Ok::<_, Error>(grad(&read(x)?.square()?.sum(..)?, &[&table])?.remove(0));
        let gradient = slope(&table)?;
        assert_eq!(gradient, slope(&(&table * 1.0))?);
        assert_eq!(gradient.is_sparse().then(|| gradient.stored().unwrap()), rows);
    }
    Ok(())
}

#[test]
fn slices_and_gathers_give_together_what_they_give_one_by_one() -> Result<()> {
    let x = Tensor::param(Tensor::arange(0, 120, 1, DType::F64)?.reshape([4, 5, 6])?);
    let reads: [Loss; 12] = [
        |x| x.narrow(2, 4, 2),
        |x| x.narrow(0, 2, 2),
        |x| x.select(1, 1),
        |x| x.slice(s![..;-2, 1.., 3]),
        |x| x.take([4, -1], 1),
        |x| x.take(&Tensor::new([[0], [2]])?, 1),
        |x| x.take([5], 2),
        |x| x.gather(&Tensor::new([[[1, 1]]])?, 2),
        |x| x.gather(&Tensor::new([[[0_i64]], [[-1]], [[3]], [[3]]])?, 2),
        |x| x.gather(&Tensor::new([[[3]]])?, 0),
        |x| x.sort(1),
        |x| Ok(x.clone()),
    ];
    // Every choice of three, in every order.
    let (source, count) = (&x * 1.0, reads.len());
    for choice in 0..count.pow(3) {
        let (mut loss, mut sum) = (Tensor::new(0.0)?, x.zeros_like()?);
        for read in [1, count, count * count].map(|unit| reads[choice / unit % count]) {
            let term = read(&source)?.square()?.sum(..)?;
            sum += grad(&term, &[&x])?.remove(0).detach();
            loss += term;
        }
        assert_eq!(grad(&loss, &[&x])?[0], sum);
    }
    Ok(())
}

#[test]
fn a_gradient_without_room_is_not_taken_for_a_missing_one() -> Result<()> {
    let vast = Tensor::param(Tensor::new(1.0)?.broadcast_to([1_usize << 56, 2])?);
    let (mut grads, mut of_row) = (Gradients::default(), Gradients::default());
    grads.set(&vast, &vast)?;
    let empty = Tensor::zeros_in(Format::RowSparse, vast.shape(), DType::F64)?;
    of_row.set(&vast, &empty.index_add([3], &Tensor::ones([1, 2], DType::F64)?, 0)?)?;
    grads.accumulate(of_row)?;
    assert_eq!(grads.try_get(&vast).unwrap_err().kind(), ErrorKind::Memory);
    assert!(catch_unwind(AssertUnwindSafe(|| grads.get(&vast).is_none())).is_err());
    assert_eq!(grads.try_get(&vast.detach())?, None);
    Ok(())
}
