//! Tables that grow.

use std::collections::BTreeSet;

use tenuis_nn::Bags;

use crate::*;

fn first_values(ids: &[u64]) -> Result<Tensor> {
    Ok(GrowingTable::new(WIDTH, 0)?.forward(ids, Mode::Train)?.detach())
}

#[test]
fn each_64_bit_id_gets_a_row_of_its_own() -> Result<()> {
    let ids = [0, 1, u64::MAX, u64::MAX - 1, 1 << 63, (1 << 63) - 1, 1 << 32, 1];
    let mut table = GrowingTable::new(WIDTH, 0)?;
    let rows = table.forward(ids, Mode::Train)?;
    let distinct = BTreeSet::from_iter(rows.select(0, 1)?.to_vec()?.into_iter().map(f32::to_bits));
    assert_eq!((table.len(), distinct.len()), (7, 7));
    assert_eq!(table.evaluate(&Tensor::from(ids.map(u64::cast_signed).to_vec()))?, rows);
    Ok(())
}

#[test]
fn a_first_value_depends_on_the_seed_and_the_id_alone() -> Result<()> {
    let mut table = GrowingTable::new(WIDTH, 0)?;
    table.forward(Vec::from_iter(100..20_000), Mode::Train)?;
    assert_eq!(table.forward([9, 7], Mode::Train)?, first_values(&[7, 9])?.take([1, 0], 0)?);
    assert_ne!(GrowingTable::new(WIDTH, 1)?.forward([7], Mode::Train)?, first_values(&[7])?);

    let values = table.values()? / 0.05;
    let [mean, square, largest]: [f64; 3] = [
        values.mean(..)?.item()?,
        values.square()?.mean(..)?.item()?,
        values.abs()?.max(..)?.item()?,
    ];
    assert!(mean.abs() < 0.01 && (square - 1.0 / 3.0).abs() < 0.01 && largest <= 1.0);
    let zeros = GrowingTable::new(WIDTH, 0)?.init_bound(0.0).forward([7], Mode::Train)?;
    assert_eq!(zeros, zeros.zeros_like()?);
    Ok(())
}

#[test]
fn evaluation_and_padding_add_nothing() -> Result<()> {
    let (mut table, optimizer) = (GrowingTable::new(WIDTH, 0)?.padding(-1), Sgd::new(0.1));
    let zeros = Tensor::zeros([1, WIDTH], DType::F32)?;
    assert_eq!(table.evaluate([7])?, zeros);
    assert_eq!(table.forward([-1], Mode::Train)?, zeros);
    assert_eq!(table.forward([0_i64; 0], Mode::Train)?.shape(), [0, WIDTH]);
    table.forward([7, -1], Mode::Train)?;
    let before = saved(&table, &optimizer)?;
    let rows = table.forward([7, 8], Mode::Eval)?;
    assert_eq!(rows, Tensor::concat(&[first_values(&[7])?, zeros], 0)?);
    assert!(table.len() == 1 && saved(&table, &optimizer)? == before);
    Ok(())
}

/// A plain table that is resized for each new row, and a growing one, which has rows to spare.
#[test]
fn every_optimizer_steps_it_as_a_plain_table() -> Result<()> {
    for (mut ours, mut theirs) in optimizers().into_iter().zip(optimizers()) {
        let mut table = GrowingTable::new(WIDTH, 0)?;
        let (mut plain, mut known) =
            (Tensor::param(Tensor::zeros([0, WIDTH], DType::F32)?), vec![]);
        for ids in (0..12).map(batch) {
            step(&mut table, &mut ours, &ids)?;
            for &id in &ids {
                if !known.contains(&id) {
                    no_grad(|| {
                        plain.resize([known.len() + 1, WIDTH])?;
                        plain.assign(s![known.len()..], first_values(&[id])?)
                    })?;
                    known.push(id);
                }
            }
            let rows = ids.iter().filter_map(|id| known.iter().position(|other| other == id));
            let grads = loss(&nn::embedding(&plain, Vec::from_iter(rows), None)?)?.backward()?;
            theirs.step([&mut plain], &grads)?;
        }
        assert_eq!(table.values()?, plain, "{ours:?}");
    }
    Ok(())
}

#[test]
fn it_may_grow_between_lookups_and_before_their_step() -> Result<()> {
    let lists = [0..5, 3..40, 30..200, 500..900].map(Vec::from_iter::<std::ops::Range<u64>>);
    let [mut grown, mut whole] = [GrowingTable::new(WIDTH, 0)?, GrowingTable::new(WIDTH, 0)?];
    whole.forward(lists.concat(), Mode::Train)?;
    for table in [&mut grown, &mut whole] {
        let first = loss(&table.forward(&lists[0], Mode::Train)?)?
            + table.weight().take([0, 1], 0)?.sum(..)?;
        let mut grads = (first + loss(&table.forward(&lists[1], Mode::Train)?)?).backward()?;
        grads.accumulate(loss(&table.forward(&lists[2], Mode::Train)?)?.backward()?)?;
        assert_eq!(grads.get(table.weight()).unwrap().stored()?, 200);
        table.forward(&lists[3], Mode::Train)?;
        Adam::new(0.1).lazy().step(table.parameters_mut(), &grads)?;
    }
    assert_eq!(grown.values()?, whole.values()?);
    Ok(())
}

#[test]
fn a_new_row_seldom_moves_the_others() -> Result<()> {
    let (mut table, mut optimizer) = (GrowingTable::new(WIDTH, 0)?, Adam::new(0.1).lazy());
    let (mut copied, mut place) = (0, std::ptr::null());
    for id in 0..3000 {
        step(&mut table, &mut optimizer, &[id])?;
        let now = table.weight().as_array().as_dense().unwrap().as_slice::<f32>()?.as_ptr();
        copied += if std::mem::replace(&mut place, now) == now { 0 } else { table.len() };
    }
    assert!(copied < 6 * 3000 && table.weight().shape()[0] <= 3750, "{copied}");
    Ok(())
}

#[test]
fn eviction_keeps_the_others_states_and_forgets_its_own() -> Result<()> {
    for (mut ours, mut theirs) in optimizers().into_iter().zip(optimizers()) {
        let [mut table, mut plain] = [GrowingTable::new(WIDTH, 0)?, GrowingTable::new(WIDTH, 0)?];
        for (evicting, due) in [([1, 2, 3, 4], [2, 4]), ([3, 4, 1, 2], [4, 2])] {
            step(&mut table, &mut ours, &evicting)?;
            step(&mut plain, &mut theirs, &due)?;
        }
        assert_eq!(table.retain(|usage| usage.id != 1)? + table.retain(|usage| usage.id != 3)?, 2);
        step(&mut table, &mut ours, &[3, 4, 2])?;
        step(&mut plain, &mut theirs, &[3, 4, 2])?;
        assert_eq!(table.evaluate([1, 2, 3, 4])?, plain.evaluate([1, 2, 3, 4])?, "{ours:?}");
    }
    Ok(())
}

#[test]
fn rare_and_stale_ids_are_told_apart() -> Result<()> {
    let mut table = GrowingTable::new(WIDTH, 0)?;
    for ids in [&[5, 5, 5, 6][..], &[7, 8], &[8, 9]] {
        table.forward(ids, Mode::Train)?;
    }
    let usage = |table: &GrowingTable| {
        Vec::from_iter(table.usage().unwrap().iter().map(|it| (it.id, it.count, it.idle)))
    };
    assert_eq!(usage(&table), [(5, 3, 2), (6, 1, 2), (7, 1, 1), (8, 2, 0), (9, 1, 0)]);
    let grads = table.evaluate([9])?.sum(..)?.backward()?;
    assert_eq!((table.keep_most_frequent(5)?, table.keep_most_frequent(3)?), (0, 2));
    assert_eq!(usage(&table), [(5, 3, 2), (8, 2, 0), (9, 1, 0)]);
    let late = Sgd::new(0.1).step(table.parameters_mut(), &grads);
    assert_error(late, ErrorKind::Gradient, "compute the loss again");
    assert_eq!(table.keep_most_frequent(0)?, 3);
    assert_eq!(table.forward([9], Mode::Train)?, first_values(&[9])?);
    Ok(())
}

#[test]
fn changing_a_clone_leaves_the_table_and_its_state_alone() -> Result<()> {
    let mut runs = Vec::new();
    for is_cloned in [false, true] {
        let (mut table, mut optimizer) = (GrowingTable::new(WIDTH, 0)?, Adam::new(0.1));
        for ids in (0..4).map(batch) {
            step(&mut table, &mut optimizer, &ids)?;
            if is_cloned {
                let mut clone = table.clone();
                clone.keep_most_frequent(2)?;
                clone.forward(batch(9), Mode::Train)?;
                saved(&clone, &optimizer)?;
            }
        }
        runs.push(saved(&table, &optimizer)?);
    }
    assert!(runs[0] == runs[1]);
    Ok(())
}

/// Holding every arrangement keeps each move apart, which is the plain way.
#[test]
fn a_snapshot_holds_on_to_few_moves_and_its_state_still_follows() -> Result<()> {
    for optimizers in optimizers().into_iter().zip(optimizers()) {
        let mut runs = Vec::new();
        for (mut old, holds_all) in [(optimizers.0, false), (optimizers.1, true)] {
            let (mut table, mut new) = (GrowingTable::new(WIDTH, 0)?, Adagrad::new(0.1));
            step(&mut table, &mut old, &batch(1))?;
            let (then, mut held) = (table.weight().arrangement(), Vec::new());
            for round in 2..20 {
                held.extend(holds_all.then(|| table.weight().arrangement()));
                step(&mut table, &mut new, &batch(round))?;
                held.extend(holds_all.then(|| table.weight().arrangement()));
                table.keep_most_frequent(12)?;
            }
            let moves = table.weight().moves_since(&then).unwrap().count();
            assert!(if holds_all { moves > 30 } else { moves < 5 }, "{moves}");
            step(&mut table, &mut old, &batch(2))?;
            runs.push(saved(&table, &old)?);
        }
        assert!(runs[0] == runs[1]);
    }
    Ok(())
}

#[test]
fn columns_are_tables_of_their_own() -> Result<()> {
    let mut table = GrowingTable::new(WIDTH, 0)?.columns(2).padding(0);
    let ids = Tensor::new([[[7, 8], [7, 0]], [[0, 0], [9, 7]]])?;
    let pooled = table.forward_bags(Bags::new(&ids), Aggregation::Mean, Mode::Train)?;
    let row = |ids: [i64; 2]| table.evaluate(ids);
    let due = [(row([7, 7])? + row([8, 7])?) / 2, (row([0, 9])? + row([0, 7])?) / 2];
    assert_eq!((table.len(), &pooled), (4, &Tensor::stack(&due, 0)?));
    assert_ne!(row([7, 7])?.narrow(0, WIDTH, 0)?, row([7, 7])?.narrow(WIDTH, WIDTH, 0)?);

    let (ids, offsets) = (Tensor::new([7, 8, 5, 7, 9, 7])?, Tensor::new([0, 3, 4, 4, 6])?);
    assert_eq!(table.evaluate_bags(Bags::ragged(&ids, &offsets), Aggregation::Mean)?, pooled);
    assert_eq!(
        table.index()?.rows(&Tensor::new([[8, 9], [9, 0]])?)?,
        Dense::new([[1_i64, 3], [-1, -1]])?
    );
    Ok(())
}

#[test]
fn bad_calls_are_refused_and_add_nothing() -> Result<()> {
    let mut table = GrowingTable::new(WIDTH, 0)?.columns(2);
    assert_error(table.forward([1, 2, 3], Mode::Train), ErrorKind::Shape, "[3], not […, 2]");
    assert_error(table.forward(&Tensor::new([1.0, 2.0])?, Mode::Train), ErrorKind::DType, "`cast`");
    let (ids, offsets) = (Tensor::new([1, 2])?, Tensor::new([0, 2])?);
    let pooled = table.forward_bags(Bags::ragged(&ids, &offsets), Aggregation::Sum, Mode::Train);
    assert_error(pooled, ErrorKind::Shape, "1 bags");
    let (falling, sound) = (Tensor::new([0, 3, 2])?, Tensor::new([0, 1, 2])?);
    let mut pool = |bags| table.forward_bags(bags, Aggregation::Sum, Mode::Train);
    assert_error(pool(Bags::ragged(&ids, &falling)), ErrorKind::Value, "offset 3");
    assert_error(pool(Bags::ragged(&ids, &sound).weights(&sound)), ErrorKind::Shape, "weights");
    table = table.init_bound(f64::NAN);
    assert_error(table.forward([1, 2], Mode::Train), ErrorKind::Value, "init_bound is NaN");
    assert!(table.is_empty());
    *table.parameters_mut()[0] = Tensor::new([[1.0]])?;
    assert_error(table.evaluate([1, 2]), ErrorKind::Value, "was replaced");
    Ok(())
}
