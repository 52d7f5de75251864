//! Training on several ranks against training in one process.

use tenuis_autograd::ErrorKind;
use tenuis_autograd::prelude::*;
use tenuis_mpi::Group;
use tenuis_optim::{Adagrad, Adam, AdamW, Checkpoint, Optimizer, Parameters, Sgd};

use crate::model::{Model, sharded, whole};
use crate::{assert_close, assert_error, assert_same_everywhere, in_jobs, noise, on_ranks};

fn check_training(group: &Group, optimizer: &(impl Optimizer + Clone)) -> Result<()> {
    for shards in [None, Some(group)] {
        let (mut model, mut own) = (Model::new(group.rank() * 10, shards)?, optimizer.clone());
        group.broadcast_parameters(&mut model)?;
        (0..12).try_for_each(|step| model.step(group, step, &mut own))?;
        assert_same_everywhere(group, &model.elements()?);
        model.assert_trained(12, optimizer.clone());
    }
    Ok(())
}

/// The batches are uneven, some ranks' shares are empty, and so is one whole batch.
#[test]
fn shares_of_a_batch_train_as_the_whole_does() {
    on_ranks(|group| {
        check_training(group, &Adam::new(0.1).lazy())?;
        check_training(group, &AdamW::new(0.1))?;
        group.set_limits(40, 20);
        check_training(group, &Adagrad::new(0.1).row_wise(true))
    });
}

#[test]
fn gradients_may_be_dense_on_one_rank_and_absent_on_another() {
    on_ranks(|group| {
        for dtype in [DType::F64, DType::BF16] {
            let w = Tensor::param(Tensor::ones([5, 2], dtype)?);
            let other = Tensor::param(Tensor::new(1.0)?);
            let mut grads = match group.rank() {
                0 => (w.take([3], 0)? * 8).sum(..)?.backward()?,
                1 => (&w * 8).sum(..)?.backward()?,
                _ => Gradients::default(),
            };
            grads.set(&other, &Tensor::new(group.rank() as f64)?)?;
            group.average_gradients(&w, &mut grads, [1, 3, 4][group.rank()])?;

            let (format, [untouched, touched]) = match group.size() {
                1 => (Format::RowSparse, [0.0, 8.0]),
                2 => (Format::Dense, [6.0, 8.0]),
                _ => (Format::Dense, [3.0, 4.0]),
            };
            let mean = grads.get(&w).unwrap();
            assert_eq!((mean.format(), mean.dtype()), (format, dtype));
            assert_eq!([mean.get::<f64>([0, 0])?, mean.get([3, 1])?], [untouched, touched]);
            assert_eq!(grads.get(&other).unwrap().item::<f64>()?, group.rank() as f64);
        }
        Ok(())
    });
}

#[test]
fn lookups_and_their_gradients_are_those_of_a_plain_table() {
    on_ranks(|group| {
        // Fewer rows than ranks, and enough for messages of their own.
        for (rows, count) in [(2, 6), (5000, 3000)] {
            let plain = Tensor::param(noise(0, &[rows, 8])?);
            let table = sharded(group, &plain.detach())?;
            assert_eq!(whole(&table)?, plain.detach());

            let (mut grads, mut want) = (Gradients::default(), Gradients::default());
            for rank in 0..group.size() {
                let ids =
                    (noise(rank, &[count / 3, 3])? * 1e6).cast(DType::I32)?.remainder(rows + 1)?
                        - 1;
                let weights = Tensor::param(noise(rank + 5, ids.shape())?);
                let bags = || nn::Bags::new(&ids).weights(&weights).padding(-1);
                let x = noise(rank + 9, &[4, rows])?.relu()?.to_coo()?;
                let results = [
                    nn::embedding(&plain, &ids, Some(-1))?,
                    nn::embedding_bag(&plain, bags(), Aggregation::Sum)?,
                    nn::embedding_bag(&plain, bags(), Aggregation::Max)?,
                    nn::linear(&x, &plain, None)?,
                ];
                let backward = |result: &Tensor| result.square()?.sum(..)?.backward();
                results.iter().try_for_each(|result| want.accumulate(backward(result)?))?;
                if rank == group.rank() {
                    let own = [
                        table.embedding(&ids, Some(-1))?,
                        table.embedding_bag(bags(), Aggregation::Sum)?,
                        table.embedding_bag(bags(), Aggregation::Max)?,
                        table.linear(&x, None)?,
                    ];
                    own.iter().zip(&results).for_each(|(own, result)| assert_close(own, result));
                    own.iter().try_for_each(|result| grads.accumulate(backward(result)?))?;
                    assert_close(grads.get(&weights).unwrap(), want.get(&weights).unwrap());
                }
            }
            group.average_gradients(&table, &mut grads, 1)?;
            let held = Vec::from_iter((group.rank()..rows).step_by(group.size()));
            let want = want.get(&plain).unwrap().take(held, 0)? / group.size();
            assert_close(&grads.get(table.shard()).unwrap().to_dense()?, &want);
        }
        Ok(())
    });
}

#[test]
fn a_semi_structured_parameter_gets_one_pattern_and_keeps_it() {
    on_ranks(|group| {
        let pruned = |rank| noise(rank, &[4, 8])?.cast(DType::F32)?.prune(Format::SemiStructured);
        let mut w = Tensor::param(pruned(group.rank())?);
        group.broadcast_parameters(&mut w)?;
        assert_eq!(w.detach(), pruned(0)?);

        let mut grads = (w.values()? * (2 * group.rank())).sum(..)?.backward()?;
        group.average_gradients(&w, &mut grads, 1)?;
        let mean = grads.get(&w).unwrap();
        assert_eq!(mean.format(), Format::SemiStructured);
        let want = w.with_values(&w.values()?.full_like(group.size() - 1)?)?;
        assert!(mean.to_dense()?.allclose(&want.to_dense()?, 1e-6, 0.0)?);
        Ok(())
    });
}

#[test]
fn tied_parameters_stay_tied() {
    in_jobs(&[1, 2, 3], |group, folder| {
        let w = Tensor::param(Tensor::new([group.rank() as f64 + 3.0])?);
        let mut model = [w.clone(), w];
        let check = |model: &[Tensor; 2]| {
            let mut grads = (&model[0] * &model[1] * group.rank()).sum(..)?.backward()?;
            group.average_gradients(model, &mut grads, 1)?;
            let want = Tensor::new([3.0 * (group.size() - 1) as f64])?;
            model.iter().for_each(|w| assert_close(grads.get(w).unwrap(), &want));
            Sgd::new(1.0).step([&mut model[1].clone()], &grads)
        };
        group.broadcast_parameters(&mut model)?;
        check(&model)?;
        group.save(Checkpoint::new(&model), folder)?;
        group.load(&model, folder)?.unwrap().restore_model(&mut model)?;
        check(&model)
    });
}

#[test]
fn a_broadcast_outdates_gradients_on_every_rank() {
    on_ranks(|group| {
        let mut w = Tensor::param(Tensor::new(1.0)?);
        let grads = w.square()?.backward()?;
        group.broadcast_parameters(&mut w)?;
        assert_eq!(Sgd::new(1.0).step([&mut w], &grads).unwrap_err().kind(), ErrorKind::Gradient);
        Ok(())
    });
}

#[test]
fn grad_refuses_a_shard_and_serves_the_rest() {
    on_ranks(|group| {
        let mut table = sharded(group, &Tensor::full([4, 1], 3, DType::F64)?)?;
        let scale = Tensor::param(Tensor::new(1.0)?);
        // The shard is known for what it is after a step too.
        for want in [3.0, 2.0] {
            let loss = (table.embedding(&Tensor::new([2])?, None)? * &scale).sum(..)?;
            let message = "grad: input 1 is a shard, whose gradient comes from all ranks; \
                           use `backward` and `Group::average_gradients`";
            assert_error(grad(&loss, &[&scale, table.shard()]), ErrorKind::Gradient, message);
            assert_close(&grad(&loss, &[&scale])?[0], &Tensor::new(want)?);

            let mut grads = loss.backward()?;
            group.average_gradients(&table, &mut grads, 1)?;
            Sgd::new(1.0).step(table.parameters_mut(), &grads)?;
        }
        Ok(())
    });
}
