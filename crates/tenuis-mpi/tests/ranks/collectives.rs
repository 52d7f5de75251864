//! Each collective against the same thing done in one process.

use tenuis_autograd::prelude::*;
use tenuis_mpi::Group;

use crate::{assert_same_everywhere, in_jobs, noise, on_ranks};

const FORMATS: [Format; 7] = {
    use Format::*;
    [Dense, Coo, Csr, Csc, Bsr([2, 2]), Bsc([2, 1]), RowSparse]
};

/// Small integers, half of them zero, so that every order of adding gives the same.
fn sample(seed: usize, shape: &[usize], dtype: DType, format: Format) -> Result<Tensor> {
    let values = noise(seed, shape)?.trunc()? * (seed % 3 + 1);
    let values = if dtype == DType::U8 { values.abs()? } else { values };
    values.cast(dtype)?.to_format(format)
}

fn each_rank<T>(group: &Group, make: impl Fn(usize) -> Result<T>) -> Result<Vec<T>> {
    (0..group.size()).map(make).collect()
}

fn check_moves(group: &Group, shape: &[usize], dtype: DType, format: Format) -> Result<()> {
    let (rank, root) = (group.rank(), group.size() - 1);
    let of = |rank| sample(rank, shape, dtype, format);
    let got = group.broadcast(&of(rank)?, root)?;
    assert_eq!((got.format(), got), (format, of(root)?));
    assert_eq!(group.all_gather(&of(rank)?)?, each_rank(group, of)?);

    let Some((_, row)) = shape.split_first() else { return Ok(()) };
    let part = |from: usize, to: usize| {
        sample(from * 3 + to, &[&[shape[0] * ((from + 2 * to) % 3)], row].concat(), dtype, format)
    };
    let got = group.all_to_all(&each_rank(group, |to| part(rank, to))?)?;
    assert_eq!(got, each_rank(group, |from| part(from, rank))?);
    assert_eq!(group.all_gather(&part(rank, 0)?)?, each_rank(group, |from| part(from, 0))?);
    Ok(())
}

fn check_reductions(group: &Group, shape: &[usize], dtype: DType, format: Format) -> Result<()> {
    let all =
        Tensor::stack(&each_rank(group, |rank| sample(rank, shape, dtype, Format::Dense))?, 0)?;
    let own = sample(group.rank(), shape, dtype, format)?;
    let wanted = [
        (Aggregation::Sum, all.sum(0)),
        (Aggregation::Mean, all.mean(0)),
        (Aggregation::Max, all.max(0)),
        (Aggregation::Min, all.min(0)),
    ];
    for (how, want) in wanted {
        match (group.all_reduce(&own, how), want) {
            (Ok(got), Ok(want)) => {
                assert_eq!((got.format(), got.dtype(), got.shape()), (format, want.dtype(), shape));
                let tolerance = if how == Aggregation::Mean { 1e-6 } else { 0.0 };
                assert!(got.to_dense()?.allclose(&want, 0.0, tolerance)?, "{how:?}: {got} {want}");
            }
            (got, want) => assert_eq!(got.unwrap_err().kind(), want.unwrap_err().kind()),
        }
    }
    Ok(())
}

#[test]
fn every_dtype_and_format_arrives_and_reduces() {
    on_ranks(|group| {
        for &dtype in DType::ALL {
            // Sparse arrays reduce on a path for floats and one for the rest.
            let has_all = [DType::F32, DType::I8, DType::C64].contains(&dtype);
            for format in FORMATS.into_iter().take(if has_all { FORMATS.len() } else { 1 }) {
                check_moves(group, &[4, 6], dtype, format)?;
                check_reductions(group, &[4, 6], dtype, format)?;
            }
        }
        Ok(())
    });
}

/// Their patterns differ, so the union is no longer two of four.
#[test]
fn semi_structured_matrices_reduce_to_one_format_on_any_number_of_ranks() {
    on_ranks(|group| {
        use {Aggregation::*, Format::*};
        for (format, reduced) in [(SemiStructured, Csr), (SemiStructuredT, Csc)] {
            for dtype in [DType::F16, DType::F32, DType::I8] {
                let of = |rank| sample(rank, &[8, 8], dtype, Dense)?.prune(format);
                let own = of(group.rank())?;
                assert_eq!(group.all_gather(&own)?, each_rank(group, of)?);
                for how in [Sum, Mean, Max, Min] {
                    let got = group.all_reduce(&own, how)?;
                    let want = group.all_reduce(&own.to_dense()?, how)?;
                    assert_eq!((got.format(), got.dtype()), (reduced, want.dtype()));
                    assert!(got.to_dense()?.allclose(&want, 0.0, 1e-6)?, "{how:?}: {got} {want}");
                }
            }
        }
        Ok(())
    });
}

#[test]
fn any_shape_does_whole_or_split_into_messages() {
    on_ranks(|group| {
        for is_split in [false, true] {
            if is_split {
                // No element's size divides it.
                group.set_limits(1001, 1);
            }
            let shapes = [&[9001, 5][..], &[2, 3, 2], &[], &[0], &[1], &[3, 0]];
            for shape in shapes.into_iter().take(if is_split { 1 } else { shapes.len() }) {
                let formats = [Format::Dense, Format::RowSparse];
                for format in formats.into_iter().take(if shape.is_empty() { 1 } else { 2 }) {
                    check_moves(group, shape, DType::F32, format)?;
                    check_reductions(group, shape, DType::F32, format)?;
                }
            }
        }
        let (before, others) = (group.messages_sent(), group.size() as u64 - 1);
        group.all_gather(&Tensor::zeros(100_100, DType::U8)?)?;
        assert!(group.messages_sent() - before >= 100 * others);
        Ok(())
    });
}

#[test]
fn views_are_sent_as_their_elements_and_sums_have_one_set_of_bits() {
    on_ranks(|group| {
        let view = |rank| noise(rank, &[5, 7])?.t()?.slice(s![..;-2])?.broadcast_to([2, 4, 5]);
        assert_eq!(group.all_gather(&view(group.rank())?)?, each_rank(group, view)?);

        let term = |rank| Ok(noise(rank, &[999])? * 1e8_f64.powi(rank as i32 % 2));
        let in_order = each_rank(group, term)?.into_iter().reduce(|sum, term| sum + term);
        for format in [Format::Dense, Format::Coo, Format::RowSparse] {
            let sum =
                group.all_reduce(&term(group.rank())?.to_format(format)?, Aggregation::Sum)?;
            assert_same_everywhere(group, &sum.to_dense()?);
            crate::assert_close(&sum.to_dense()?, in_order.as_ref().unwrap());
        }

        // In f16, 2048 + 1 is 2048.
        let half = Tensor::full([1], if group.rank() == 0 { 2048 } else { 1 }, DType::F16)?;
        for format in [Format::Dense, Format::Coo, Format::RowSparse] {
            let sum = group.all_reduce(&half.to_format(format)?, Aggregation::Sum)?.to_dense()?;
            assert_eq!(sum.item::<f32>()?, if group.size() == 3 { 2050.0 } else { 2048.0 });
        }
        Ok(())
    });
}

#[test]
fn rows_of_a_vast_array_come_back_merged() {
    on_ranks(|group| {
        let (rank, size) = (group.rank() as i64, group.size() as i64);
        let rows = Dense::new([rank, 7, 1 << 50])?;
        let own = RowSparse::new(rows, Dense::ones([3, 2], DType::F32)?, [1 << 51, 2])?;
        let sum = RowSparse::try_from(group.all_reduce(&Array::from(own), Aggregation::Sum)?)?;
        assert_eq!(sum.indices().to_vec::<i64>()?, Vec::from_iter((0..size).chain([7, 1 << 50])));
        let want = [vec![1.0; 2 * group.size()], vec![size as f32; 4]].concat();
        assert_eq!(sum.values().to_vec::<f32>()?, want);
        assert_eq!(
            group.share(&[0, 1, 2, 3]).len(),
            [[4, 0, 0], [2, 2, 0], [2, 1, 1]][size as usize - 1][rank as usize]
        );
        Ok(())
    });
}

#[test]
#[ignore = "takes 7 GB"]
fn exhaustive_message_of_more_than_two_to_the_31_elements() {
    in_jobs(&[2], |group, _| {
        let len = (1 << 31) + 5;
        let mut own = Dense::zeros(len, DType::U8)?;
        let marks = [0, (1 << 30) - 1, 1 << 30, 1 << 31, len - 1];
        (1..).zip(marks).try_for_each(|(mark, at)| own.set([at], mark + group.rank() as u8))?;
        let (own, other) = (Array::from(own), 1 - group.rank());
        let check = |got: &Array, from: usize| {
            let want = (1..=5).map(|mark| mark + from as u8);
            got.take(marks, 0)?.to_vec().map(|got: Vec<u8>| assert!(got.into_iter().eq(want)))
        };
        check(&group.broadcast(&own, 1)?, 1)?;
        check(&group.all_gather(&own)?[other], other)
    });
}
