//! What only semi-structured matrices have. The other files take them through every operation.

use tenuis_core::kernel::simd::for_each_level;
use tenuis_sparse::prelude::*;
use tenuis_sparse::{Check, ErrorKind};

use crate::samples::{Random, SEMI_STRUCTURED, assert_valid};

const BY_ROWS: Format = Format::SemiStructured;
const TUNED: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::I8];

fn matrix<const N: usize>(rows: &[[i32; N]], dtype: DType) -> Array {
    Array::from_vec(rows.concat(), [rows.len(), N]).unwrap().cast(dtype).unwrap()
}

#[test]
fn the_packing_is_as_documented() -> Result<()> {
    let x =
        matrix(&[[0, 1, 0, 2, 3, 4, 0, 0, 0, 0, 5], [0, 0, 0, 0, 0, 0, 6, 7, 8, 0, 0]], DType::I8);
    let semi = SemiStructured::try_from(x.to_semi_structured()?)?;
    assert_eq!(semi.values(), &Dense::new([[1_i8, 2, 3, 4, 0, 5], [0, 0, 6, 7, 8, 0]])?);
    let codes = [[0b0100_1101_u8, 0b0100_1000], [0b1110_0100, 0b0100_0100]];
    assert_eq!(semi.indices(), &Dense::new(codes)?);
    let bytes = [&[1, 2, 3, 4, 0, 5, 0, 0, 6, 7, 8, 0], codes.as_flattened()].concat();
    assert_eq!(semi.to_bytes()?, bytes);
    assert_eq!(Array::from(SemiStructured::from_bytes(BY_ROWS, &bytes, DType::I8, [2, 11])?), x);

    let halves = Array::ones([24, 64], DType::F16)?;
    let pruned = halves.prune(Format::SemiStructured)?;
    assert_eq!(16 * pruned.nbytes(), 9 * halves.nbytes());
    assert_eq!((pruned.values()?.shape(), pruned.stored()?), (&[24, 32][..], 24 * 32));
    Ok(())
}

#[test]
fn a_crowded_group_is_named() {
    let x = [[1, 1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1, 1]];
    let refusals = [
        (
            matrix(&x, DType::F16).to_semi_structured(),
            "row 1 has 3 non-zero elements in columns 4 to 6",
        ),
        (
            matrix(&x, DType::F32).to_semi_structured(),
            "row 0 has 2 non-zero elements in columns 0 to 1",
        ),
        (
            matrix(&x, DType::I8).to_csr().unwrap().t().unwrap().to_format(Format::SemiStructuredT),
            "column 1 has 3 non-zero elements in rows 4 to 6",
        ),
    ];
    for (result, message) in refusals {
        let error = result.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Format && error.to_string().contains(message),
            "{error}"
        );
    }
    let cube = Array::zeros([2, 4, 4], DType::F16).unwrap();
    assert_eq!(cube.to_semi_structured().unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(cube.prune(Format::SemiStructured).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(cube.prune(Format::Csr).unwrap_err().kind(), ErrorKind::Format);
}

#[test]
fn pruning_keeps_the_largest_magnitudes() -> Result<()> {
    let x = [[1, -128, 127, 5, 2, 2, 2, 2, -3, 1]];
    let wanted = [
        (DType::I8, [0, -128, 127, 0, 2, 2, 0, 0, -3, 1]),
        (DType::BF16, [0, -128, 127, 0, 2, 2, 0, 0, -3, 1]),
        (DType::F32, [0, -128, 127, 0, 2, 0, 2, 0, -3, 0]),
    ];
    for (dtype, wanted) in wanted {
        let (x, wanted) = (matrix(&x, dtype), matrix(&[wanted], dtype));
        assert_eq!(x.prune(Format::SemiStructured)?, wanted);
        assert_eq!(x.t()?.to_coo()?.prune(Format::SemiStructuredT)?, wanted.t()?);
    }
    let kept = Array::new([[1.0, f32::NAN]])?.prune(Format::SemiStructured)?.values()?;
    assert!(kept.item::<f32>()?.is_nan());
    Ok(())
}

#[test]
fn every_width_survives_each_way_out_and_back() -> Result<()> {
    let mut random = Random(11);
    for (columns, &dtype) in (0..40).zip(DType::ALL.iter().cycle()) {
        let x = random.dense(&[3, columns], dtype).prune(Format::SemiStructured)?;
        assert_valid(&x);
        assert_eq!(x.to_dense()?, x.to_coo()?.to_dense()?);
        assert_eq!(x.to_dense()?.to_semi_structured()?, x);
        // Zeros that are entries stay where they are.
        assert_eq!(x.to_csc()?.to_semi_structured()?.coordinates()?, x.coordinates()?);
        let x = SemiStructured::try_from(x)?;
        assert_eq!(SemiStructured::from_bytes(BY_ROWS, &x.to_bytes()?, dtype, [3, columns])?, x);
        let turned = x.t()?;
        assert!(turned.values().shares_memory(x.values()));
        assert!(turned.indices().shares_memory(x.indices()));
        assert_eq!(turned.to_dense()?, x.to_dense()?.t()?);
        turned.check_format(Check::Full)?;
    }
    Ok(())
}

#[test]
fn bad_parts_are_refused() -> Result<()> {
    let refusal = |code: u8, values: &[usize], shape: &[usize]| {
        let (codes, values) = (Dense::new([[code]]).unwrap(), Dense::ones(values, DType::F16));
        SemiStructured::new(BY_ROWS, codes, values.unwrap(), shape).unwrap_err().to_string()
    };
    let cases = [
        (refusal(0b0101_0100, &[1, 4], &[1, 8]), "group 1 of row 0 names columns 5 and 5"),
        (refusal(0b0100_0001, &[1, 4], &[1, 8]), "group 0 of row 0 names columns 1 and 0"),
        (refusal(0b0100_1100, &[1, 2], &[1, 3]), "names columns 0 and 3"),
        (refusal(0b0100_0100, &[1, 3], &[1, 6]), "names columns 4 and 5"),
        (refusal(0b0100_0100, &[1, 5], &[1, 8]), "needs values of shape [1, 4]"),
        (refusal(0b0100_0100, &[4], &[1, 8]), "needs values of shape [1, 4]"),
        (refusal(0b0100_0100, &[1, 8], &[1, 16]), "needs indices of shape [1, 2]"),
        (refusal(0b0100_0100, &[1, 4], &[8]), "cannot hold shape"),
    ];
    for (error, message) in cases {
        assert!(error.contains(message), "{error}");
    }
    assert!(
        SemiStructured::new(BY_ROWS, Dense::new([[68]])?, Dense::new([[1, 2]])?, [1, 4]).is_err()
    );
    assert!(SemiStructured::from_bytes(BY_ROWS, &[0; 6], DType::F16, [1, 4]).is_err());
    assert!(
        SemiStructured::from_bytes(BY_ROWS, &[], DType::F16, [usize::MAX, usize::MAX]).is_err()
    );
    let error =
        SemiStructured::from_bytes(Format::Csr, &[0, 0, 68], DType::I8, [1, 4]).unwrap_err();
    assert!(error.to_string().contains("csr is not a semi-structured format"), "{error}");
    let x = Array::ones([2, 4], DType::F16)?.prune(Format::SemiStructured)?;
    assert!(x.with_values(&Array::ones([2, 2, 3], DType::F16)?).is_err());
    Ok(())
}

#[test]
fn operations_that_keep_the_pattern_keep_the_format() -> Result<()> {
    let dense = Random(12).dense(&[8, 12], DType::F16);
    for (format, other) in SEMI_STRUCTURED.into_iter().zip([Format::Csr, Format::Csc]) {
        assert_eq!(format.to_string().parse::<Format>()?, format);
        let x = dense.prune(format)?;
        // Two of four, which a new matrix of `f32` could not have.
        let mut wide = x.cast(DType::F32)?;
        wide -= &wide * 0.5;
        assert_eq!(wide, x.cast(DType::F32)?.to_dense()? * 0.5);
        for kept in [wide, x.sin()?, &x * &dense, &x / 2, x.t()?.t()?, x.zeros_like()?] {
            assert_eq!(kept.format(), format);
        }
        for changed in [
            &x + &x,
            x.flip(0)?,
            x.triu(0)?,
            x.retain([1])?,
            x.addmm(&x, &dense.t()?.matmul(&dense)?, 1, 1)?,
        ] {
            assert_eq!(changed.format(), other);
        }
    }
    Ok(())
}

#[test]
fn the_parts_of_a_transposed_matrix_give_it_back() -> Result<()> {
    for (shape, format) in
        [[8, 8], [6, 11]].into_iter().flat_map(|x| SEMI_STRUCTURED.map(|it| (x, it)))
    {
        let x = SemiStructured::try_from(Random(14).dense(&shape, DType::F16).prune(format)?)?;
        assert_eq!(SemiStructured::from_bytes(format, &x.to_bytes()?, DType::F16, shape)?, x);
        assert_eq!(SemiStructured::new(format, x.indices().clone(), x.values().clone(), shape)?, x);
    }
    Ok(())
}

/// Each rule in each size of dtype. With ten places, the rules differ in their number of values.
fn cast_matrices() -> Result<Vec<Array>> {
    let mut all = Vec::new();
    for (format, born) in
        SEMI_STRUCTURED.into_iter().flat_map(|it| [(it, DType::F16), (it, DType::F32)])
    {
        let x = Random(15).dense(&[10, 10], born).prune(format)?;
        all.extend([x.cast(DType::F16)?, x.cast(DType::F32)?]);
    }
    Ok(all)
}

#[test]
fn a_pattern_outlasts_assignments_in_any_dtype() -> Result<()> {
    for x in cast_matrices()? {
        let (dense, zeros) = (x.to_dense()?, Array::zeros_in(x.format(), x.shape(), x.dtype())?);
        let check = |change: &dyn Fn(&mut Array) -> Result<()>, factor: i32| -> Result<()> {
            let mut y = x.clone();
            change(&mut y)?;
            assert_valid(&y);
            assert_eq!((y.format(), y.coordinates()?), (x.format(), x.coordinates()?));
            assert_eq!(y, &dense * factor);
            Ok(())
        };
        for other in [x.deep_copy()?, dense.clone(), dense.to_coo()?, x.to_csr()?] {
            check(&|y| y.try_add_assign(&other), 2)?;
            check(&|y| y.try_sub_assign(&other), 0)?;
            check(&|y| y.copy_from(&(&other * 3)), 3)?;
            check(&|y| y.assign(s![2], other.select(2, 0)?), 1)?;
        }
        check(&|y| y.try_add_assign(&zeros), 1)?;
        check(&|y| y.clear(), 0)?;
        check(&|y| x.zeros_like().map(|zeros| *y = zeros), 0)?;
        check(&|y| x.to_coo()?.to_format(x.format()).map(|back| *y = back), 1)?;
        check(&|y| y.resize([10, 10]), 1)?;
    }
    Ok(())
}

#[test]
fn a_changed_pattern_keeps_its_rule() -> Result<()> {
    for x in cast_matrices()? {
        for shape in [[7, 6], [14, 13], [0, 3]] {
            let (mut resized, mut wanted) = (x.clone(), x.to_dense()?);
            resized.resize(shape)?;
            wanted.resize(shape)?;
            assert_valid(&resized);
            assert_eq!((resized.format(), resized), (x.format(), wanted));
        }
        let across = isize::from(x.format() == Format::SemiStructuredT);
        let (mut y, moved) = (x.clone(), x.to_dense()?.flip(across)?);
        y.copy_from(&moved)?;
        assert_eq!((&y, y.stored()?), (&moved, x.stored()?));
        let error = y.try_add_assign(Array::full(x.shape(), 99, x.dtype())?).unwrap_err();
        let keeps_one = x.stored()? == 50 && x.dtype() == DType::F32;
        let rule = if keeps_one { "keeps 1 of every 2" } else { "keeps 2 of every 4" };
        assert!(error.to_string().contains(rule), "{error}");
        assert_eq!(y, moved);
    }
    Ok(())
}

#[test]
fn products_match_the_dense_ones_at_every_level() {
    // On both sides of a vector, a panel, a tile and the few columns.
    let sizes = [
        [1, 1, 1],
        [3, 7, 2],
        [5, 66, 1],
        [64, 128, 16],
        [67, 131, 17],
        [130, 64, 64],
        [9, 201, 321],
    ];
    let mut random = Random(13);
    for_each_level(|level| {
        for ([rows, inner, width], dtype) in
            sizes.iter().flat_map(|&size| TUNED.map(|dtype| (size, dtype)))
        {
            let result = if dtype == DType::I8 { DType::I32 } else { dtype };
            let x = random.dense(&[2, inner, width], dtype);
            for format in SEMI_STRUCTURED {
                let w = random.dense(&[rows, inner], dtype).prune(format).unwrap();
                let check = || -> Result<()> {
                    let wanted = w.to_dense()?.cast(DType::F64)?.matmul(&x)?.cast(result)?;
                    let case = format!("{format} {dtype} {rows} {inner} {width} {level:?}");
                    assert_eq!(w.matmul(&x)?, wanted, "{case}");
                    assert_eq!(w.matmul(&x.select(0, 0)?)?, wanted.select(0, 0)?, "{case}");
                    assert_eq!(x.t()?.contiguous()?.matmul(&w.t()?)?, wanted.t()?, "{case}");
                    Ok(())
                };
                check().unwrap();
            }
        }
    });
}

#[test]
fn bytes_are_summed_exactly_in_i32() -> Result<()> {
    let inner = 20_002;
    let w = Array::full([2, inner], -127, DType::I8)?.prune(Format::SemiStructured)?;
    for width in [1, 20] {
        let product = w.matmul(&Array::full([inner, width], -127, DType::I8)?)?;
        assert_eq!(product, Array::full([2, width], 127 * 127 * 10_002, DType::I32)?);
    }
    assert_eq!(w.matmul(&w.t()?)?.get::<i32>([0, 1])?, 127 * 127 * 10_002);
    Ok(())
}

#[test]
fn absent_elements_stay_zero_against_infinity() -> Result<()> {
    for (format, width) in
        SEMI_STRUCTURED.into_iter().flat_map(|format| [(format, 1), (format, 20)])
    {
        let mut w = Array::ones([4, 68], DType::F16)?;
        w.assign(s![.., 3], 0)?;
        w.assign(s![0, 3], 2)?;
        w.assign(s![1, 3], 2)?;
        let (w, mut x) = (w.prune(format)?, Array::ones([68, width], DType::F16)?);
        x.assign(s![3], f32::INFINITY)?;
        let product = w.matmul(&x)?;
        assert_eq!(product.isinf()?.all(1)?.to_vec::<bool>()?, [true, true, false, false]);
        assert_eq!(product, w.to_csr()?.matmul(&x)?);
    }
    Ok(())
}
