//! Every rank gets the same error, and the group goes on.

use tenuis_autograd::prelude::*;
use tenuis_autograd::{Error, ErrorKind};
use tenuis_mpi::ShardedTable;
use tenuis_optim::{Optimizer, Parameters, Sgd};

use crate::{assert_error, in_jobs, on_ranks, pick};

#[test]
fn on_shape_dtype_or_format() {
    in_jobs(&[2, 3], |group, _| {
        let usual = Tensor::ones([2, 2], DType::F32)?;
        for (odd, kind, what, values) in [
            (usual.cast(DType::I32)?, ErrorKind::DType, "dtype", ["f32", "i32"]),
            (usual.to_csr()?, ErrorKind::Format, "format", ["dense", "csr"]),
            (usual.tile([1, 50_000])?, ErrorKind::Shape, "shape", ["[2, 2]", "[2, 100000]"]),
        ] {
            let x = pick(group, &usual, &odd);
            let message = |op: &str, of: &str, [usual, odd]: [&str; 2]| {
                format!("{op}: the {what} of {of} is {usual} on rank 0, but {odd} on rank 1")
            };
            let error = message("all_reduce", "the array", values);
            assert_error(group.all_reduce(x, Aggregation::Sum), kind, &error);
            assert_error(group.broadcast(x, 0), kind, &message("broadcast", "the array", values));

            let (mut model, of) = ([Tensor::param(x)], "the parameter \"0\"");
            let error = message("broadcast_parameters", of, values);
            assert_error(group.broadcast_parameters(&mut model), kind, &error);
            let error = message("average_gradients", of, values);
            assert_error(
                group.average_gradients(&model, &mut Gradients::default(), 1),
                kind,
                &error,
            );

            let values = if what == "shape" { ["rows of [2]", "rows of [100000]"] } else { values };
            assert_error(group.all_gather(x), kind, &message("all_gather", "the array", values));
            let parts = vec![x.clone(); group.size()];
            assert_error(group.all_to_all(&parts), kind, &message("all_to_all", "part 0", values));
        }

        let mut parts = vec![usual.clone(); group.size()];
        parts[1] = usual.to_coo()?;
        let message = "all_to_all: part 1 differs from part 0 in more than its length";
        assert_error(group.all_to_all(&parts), ErrorKind::Value, message);
        assert_eq!(group.all_reduce(&usual, Aggregation::Mean)?, usual);
        Ok(())
    });
}

#[test]
fn on_the_call_or_its_arguments() {
    in_jobs(&[2, 3], |group, _| {
        let refused = |result: Result<()>, message| assert_error(result, ErrorKind::Value, message);
        let x = Tensor::new([1.0])?;
        refused(
            if group.rank() == 1 { group.barrier() } else { group.all_gather(&x).map(drop) },
            "rank 0 has called all_gather, but rank 1 barrier",
        );
        refused(
            group.broadcast(&x, pick(group, 0, 9)).map(drop),
            "broadcast: the root is 0 on rank 0, but 9 on rank 1",
        );
        refused(
            group.all_reduce(&x, pick(group, Aggregation::Sum, Aggregation::Max)).map(drop),
            "all_reduce: the reduction is Sum on rank 0, but Max on rank 1",
        );
        refused(
            group.broadcast_parameters(&mut vec![x.clone(); pick(group, 1, 2)]),
            "broadcast_parameters: the number of tensors is 1 on rank 0, but 2 on rank 1",
        );

        let made = ShardedTable::zeros(group, [pick(group, 9, 10), 2], DType::F32);
        let message = "ShardedTable::zeros: the shape is [9, 2] on rank 0, but [10, 2] on rank 1";
        assert_error(made, ErrorKind::Shape, message);
        let [first, second] = [(); 2].map(|()| ShardedTable::zeros(group, [9, 2], DType::F32));
        refused(
            pick(group, first?, second?).embedding(&Tensor::new([0])?, None).map(drop),
            "embedding: the table is number 0 on rank 0, but number 1 on rank 1",
        );

        let [w, other] = [(); 2].map(|()| Tensor::param(&x));
        refused(
            group.broadcast_parameters(&mut [w.clone(), pick(group, w, other)]),
            r#"broadcast_parameters: tensor 1 is the parameter "1" (tied to "0") on rank 0, but the parameter "1" on rank 1"#,
        );

        let pruned = Tensor::param(Tensor::new(pick(group, [1.0, 0.0], [0.0, 1.0]))?.to_coo()?);
        let error = group.average_gradients(&pruned, &mut Gradients::default(), 1).unwrap_err();
        assert!(error.kind() == ErrorKind::Format && error.to_string().contains("pattern"));
        group.barrier()
    });
}

#[test]
fn on_the_settings_of_a_lookup() {
    in_jobs(&[2, 3], |group, _| {
        let refused =
            |result: Result<Tensor>, message| assert_error(result, ErrorKind::Value, message);
        let table = ShardedTable::zeros(group, [3, 2], DType::F32)?;
        let (ids, bias) = (Tensor::new([[0, 1, 2]])?, Tensor::ones(2, DType::F32)?);
        let bags = || nn::Bags::new(&ids);
        refused(
            table.embedding_bag(bags(), pick(group, Aggregation::Sum, Aggregation::Mean)),
            "embedding_bag: the aggregation is Sum on rank 0, but Mean on rank 1",
        );
        refused(
            table.embedding_bag(bags().padding(pick(group, 0, -1)), Aggregation::Sum),
            "embedding_bag: the padding is Some(0) on rank 0, but Some(-1) on rank 1",
        );
        refused(
            table.embedding(&ids, pick(group, None, Some(2))),
            "embedding: the padding is None on rank 0, but Some(2) on rank 1",
        );
        refused(
            table.linear(&ids, pick(group, Some(&bias), None)),
            "linear: the bias is given on rank 0, but absent on rank 1",
        );
        group.barrier()
    });
}

#[test]
fn a_call_within_a_call_is_refused() {
    on_ranks(|group| {
        let first = ShardedTable::zeros(group, [4, 2], DType::F32)?;
        let ids = Tensor::new([0, 1, 2, 3])?;
        let copy =
            ShardedTable::from_fn(group, [4, 2], DType::F32, |_| first.embedding(&ids, None));
        let message = "embedding: all ranks must call it together, which they cannot inside \
                       ShardedTable::from_fn; call it before";
        let by = if group.size() > 1 { "rank 0: " } else { "" };
        assert_error(copy, ErrorKind::Value, &format!("ShardedTable::from_fn: {by}{message}"));

        // Nothing is sent for it, so the ranks stay in step even if the error is ignored.
        let ones = Tensor::ones([4, 2], DType::F32)?;
        let table = ShardedTable::from_fn(group, [4, 2], DType::F32, |_| {
            assert!(group.barrier().is_err() && group.all_gather(&ids).is_err());
            Ok(ones.clone())
        })?;
        assert_eq!(table.embedding(&ids, None)?, ones);
        Ok(())
    });
}

#[test]
fn one_ranks_failure_is_that_of_all() {
    on_ranks(|group| {
        let is_last = group.rank() + 1 == group.size();
        let by_last = |op: &str, message: &str| match group.size() {
            1 => format!("{op}: {message}"),
            size => format!("{op}: rank {}: {message}", size - 1),
        };
        let read = if is_last { Err(Error::new(ErrorKind::Io, "no file")) } else { Ok(()) };
        assert_error(group.all_ok(read), ErrorKind::Io, &by_last("all_ok", "no file"));

        let mut table = ShardedTable::zeros(group, [9, 2], DType::F32)?;
        for id in [9, -1] {
            let rows = table.embedding(&Tensor::new([if is_last { id } else { 0 }])?, None);
            let message = by_last("embedding", &format!("id {id} is outside the table's 9 rows"));
            assert_error(rows, ErrorKind::Index, &message);
        }

        // This one is found only after the rows have come.
        let (ids, offsets) = (Tensor::new([4, 5])?, Tensor::new([0, 2 + i32::from(is_last)])?);
        let sums = table.embedding_bag(nn::Bags::ragged(&ids, &offsets), Aggregation::Sum);
        let message = "offsets go from 0 to 3, but must start at 0 and end at the number of ids, 2";
        assert_error(sums, ErrorKind::Value, &by_last("embedding_bag", message));

        let old = table.embedding(&ids, None)?.sum(..)?.backward()?;
        let mut grads = old.clone();
        group.average_gradients(&table, &mut grads, 2)?;
        let twice = group.average_gradients(&table, &mut grads, 2).unwrap_err();
        assert!(twice.to_string().contains("has a gradient already"), "{twice}");
        Sgd::new(1.0).step(table.parameters_mut(), &grads)?;
        let error = group.average_gradients(&table, &mut old.clone(), 2).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Gradient);

        let made = ShardedTable::from_fn(group, [4, 2], DType::F32, |_| Dense::new([1.0]));
        assert!(made.unwrap_err().to_string().ends_with("rows 0..4 were given as [1], not [4, 2]"));
        let error = ShardedTable::zeros(group, [1 << 50, 64], DType::F32).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Memory);
        assert_eq!(table.embedding(&ids, None)?, Tensor::full([2, 2], -1, DType::F32)?);
        Ok(())
    });
}
