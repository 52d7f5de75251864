use tenuis_autograd::prelude::*;
use tenuis_core::ErrorKind;
use tenuis_core::kernel::simd::for_each_level;
use tenuis_rank::QuantizedTable;

use crate::{assert_refused, noise};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/quantized-1.safetensors");

#[test]
fn a_number_is_within_half_a_step_of_its_rows_range() -> Result<()> {
    let rng = &mut fastrand::Rng::with_seed(1);
    // The last shape is quantised in two blocks.
    for shape in [[0, 3], [4, 1], [9, 7], [20_000, 64]] {
        let sizes = (noise(rng, &[shape[0], 1])? * 20).exp()?;
        let numbers = (noise(rng, &shape)? + 0.5) * sizes;
        let ranges = numbers.max(keepdims(1))? - numbers.min(keepdims(1))?;
        for (bits, steps, bytes) in [(8, 255, shape[1]), (4, 15, shape[1].div_ceil(2))] {
            let table = QuantizedTable::new(&numbers, bits)?;
            assert_eq!((table.shape(), table.nbytes()), (shape, shape[0] * (bytes + 8)));
            let errors = (table.dequantize()? - &numbers).abs()?;
            assert!(errors.less_equal(&ranges * 0.501 / steps)?.all(..)?.item::<bool>()?);
        }
    }
    Ok(())
}

#[test]
fn lookups_and_bags_are_those_of_the_decoded_table() {
    let check = |seed: u64| -> Result<()> {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (rows, width, count) = (rng.usize(1..40), rng.usize(1..150), rng.usize(0..300));
        let table = QuantizedTable::new(noise(rng, &[rows, width])?, [4, 8][rng.usize(..2)])?;
        let (plain, padding) = (table.dequantize()?, [None, Some(-1), Some(0)][rng.usize(..3)]);
        let ids = Tensor::from_fn(count, |_| rng.i64(padding.unwrap_or(0)..rows as i64))?;
        let ids = ids.cast([DType::I8, DType::I32, DType::I64][rng.usize(..3)])?;
        assert_eq!(table.embedding(&ids, padding)?, nn::embedding(&plain, &ids, padding)?);

        let cuts = Tensor::from_fn(9, |_| rng.i64(0..=count as i64))?.sort(0)?;
        let offsets = cuts.pad([(1, 0)], 0)?.pad([(0, 1)], count)?;
        let (weights, mut bags) = (noise(rng, &[count])?, nn::Bags::ragged(&ids, &offsets));
        bags = if rng.bool() { bags.weights(&weights) } else { bags };
        bags = if let Some(id) = padding { bags.padding(id) } else { bags };
        for how in [Aggregation::Sum, Aggregation::Mean, Aggregation::Max, Aggregation::Min] {
            let due = nn::embedding_bag(&plain, bags.clone(), how)?;
            assert!(table.embedding_bag(bags.clone(), how)?.allclose(&due, 1e-4, 1e-4)?, "{seed}");
        }
        Ok(())
    };
    for_each_level(|_| (0..60).try_for_each(check).unwrap());
}

#[test]
fn a_long_bag_does_not_drift() -> Result<()> {
    let table = QuantizedTable::new(Tensor::new([[0.1_f32, 0.7]])?, 8)?;
    let ids = Tensor::zeros([1, 1, 2_000_000], DType::I32)?;
    let mean = table.embedding_bag(nn::Bags::new(&ids), Aggregation::Mean)?;
    assert!(mean.allclose(&Tensor::new([[[0.1_f32, 0.7]]])?, 1e-4, 0.0)?);
    Ok(())
}

#[test]
fn the_weights_of_a_bag_get_gradients() -> Result<()> {
    let table = QuantizedTable::new(Tensor::new([[0.0, 15.0], [2.0, 2.0]])?, 4)?;
    let (ids, weights) = (Tensor::new([1, 0])?, Tensor::param(Tensor::ones(2, DType::F32)?));
    let sum = table.embedding_bag(nn::Bags::new(&ids).weights(&weights), Aggregation::Sum)?;
    assert_eq!(grad(&sum.sum(..)?, &[&weights])?[0].to_vec::<f32>()?, [4.0, 15.0]);
    Ok(())
}

#[test]
fn bad_tables_and_ids_are_refused() -> Result<()> {
    for odd in [f32::NAN, f32::INFINITY, f32::MIN] {
        let table = Tensor::new([[0.0, 1.0], [odd, f32::MAX]])?;
        assert_refused(QuantizedTable::new(table, 8), ErrorKind::Value, "row 1");
    }
    let ones = Tensor::ones([3, 2], DType::F16)?;
    assert_refused(QuantizedTable::new(&ones, 16), ErrorKind::Value, "not 16");
    assert_refused(QuantizedTable::new(ones.flatten()?, 8), ErrorKind::Shape, "matrix");
    let table = QuantizedTable::new(&ones, 8)?;
    for id in [-1, 3, i64::MAX] {
        let (ids, words) = (Tensor::new([0, id])?, format!("id {id} "));
        assert_refused(table.embedding(&ids, None), ErrorKind::Index, &words);
        let sums = table.embedding_bag(nn::Bags::new(&ids), Aggregation::Sum);
        assert_refused(sums, ErrorKind::Index, &words);
    }
    assert_refused(table.embedding(&ones, None), ErrorKind::DType, "ids are f16");
    Ok(())
}

#[test]
fn a_saved_table_loads_as_it_was() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("table.safetensors");
    for bits in [4, 8] {
        let table = QuantizedTable::new(noise(&mut fastrand::Rng::with_seed(2), &[6, 5])?, bits)?;
        table.save(&path)?;
        assert_eq!(QuantizedTable::load(&path)?, table);
    }
    Ok(())
}

#[test]
fn the_sample_of_version_1_keeps_opening() -> Result<()> {
    let arrays = tenuis_io::load(SAMPLE)?;
    let numbers = |name| QuantizedTable::from_arrays(&arrays, name)?.dequantize();
    assert_eq!(numbers("bytes")?, Tensor::new([[-1.0_f32, 0.0, 126.5], [3.0, 3.0, 3.0]])?);
    assert_eq!(numbers("nibbles")?, Tensor::new([[-1.0_f32, 0.0, 6.5], [30.0, 0.0, 4.0]])?);
    Ok(())
}

#[test]
fn parts_that_do_not_fit_are_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("table.safetensors");
    let table = QuantizedTable::new(Tensor::ones([2, 3], DType::F32)?, 8)?;
    for (at, part, kind, words) in [
        (0, Array::new([2_i64, 8, 3])?, ErrorKind::Unsupported, "version 2"),
        (0, Array::new([1_i64, 5, 3])?, ErrorKind::Parse, "table.quantized"),
        (0, Array::new([1_i64, 4, 3])?, ErrorKind::Parse, "table.codes"),
        (1, Array::zeros([3, 3], DType::U8)?, ErrorKind::Parse, "table.scalings"),
        (2, Array::full([2, 2], f32::NAN, DType::F32)?, ErrorKind::Parse, "row 0"),
    ] {
        let mut arrays = table.to_arrays("table")?;
        arrays[at].1 = part;
        tenuis_io::save(&path, arrays)?;
        assert_refused(QuantizedTable::load(&path), kind, words);
    }
    Ok(())
}
