//! Faults that sparse libraries have had.

use tenuis_sparse::ErrorKind;
use tenuis_sparse::prelude::*;

use crate::samples::assert_valid;

const FORMATS: [Format; 6] = [
    Format::Coo,
    Format::Csr,
    Format::Csc,
    Format::Bsr([1, 1]),
    Format::Bsc([1, 1]),
    Format::RowSparse,
];

#[test]
fn arrays_without_entries() -> Result<()> {
    for format in FORMATS {
        drop(Array::full([4, 50], f32::NAN, DType::F32)?);
        let empty = Array::zeros_in(format, [4, 6], DType::F32)?;
        assert_eq!(
            empty.matmul(&Array::ones([6, 50], DType::F32)?)?,
            Array::zeros([4, 50], DType::F32)?
        );
        assert_eq!((&empty + &empty).sparse_softmax(1)?.stored()?, 0);
    }
    assert_eq!(Dense::zeros(0, DType::F32)?.to_coo()?.indices().shape(), [1, 0]);
    Ok(())
}

#[test]
fn sparse_products_that_meet_nowhere() -> Result<()> {
    let left = Array::new([[1.0, 2.0, 0.0, 0.0]; 2])?.to_csr()?;
    let product = Csr::try_from(left.matmul(&left.flip(1)?.t()?)?)?;
    assert_eq!(product.indptr().to_vec::<i32>()?, [0, 0, 0]);
    let flat = Array::zeros_in(Format::Csr, [0, 7], DType::F32)?;
    for (product, side) in [(flat.matmul(&flat.t()?)?, 0), (flat.t()?.matmul(&flat)?, 7)] {
        assert_valid(&product);
        assert_eq!((product.shape(), product.stored()?), (&[side; 2][..], 0));
    }
    Ok(())
}

#[test]
fn malformed_parts_are_refused() -> Result<()> {
    let (none, one) = (Dense::zeros(0, DType::I32)?, Dense::new([0])?);
    assert!(Csr::new(Dense::new([9, 0])?, none.clone(), none.clone(), [1, 1]).is_err());
    assert!(Csr::new(Dense::new([0, 0])?, none.clone(), none, [1, 1]).is_ok());
    assert!(Csr::new(Dense::new([0, 1, 1])?, one.clone(), one.clone(), [2, 0]).is_err());
    assert!(Csr::new(Dense::new([0, 4])?, Dense::new([0, 1, 2, 3])?, one.clone(), [1, 4]).is_err());
    assert!(Coo::new(Dense::new([[i64::MIN]])?, one.clone(), [5]).is_err());
    let error = Csr::from_triplets(&Dense::new([3])?, &Dense::new([5])?, &one, [2, 2]).unwrap_err();
    assert!(error.to_string().contains("row 3, column 5"), "{error}");
    Ok(())
}

#[test]
fn duplicates_add_up_before_a_function() -> Result<()> {
    let scalar =
        Array::from(Coo::new(Dense::zeros([0, 3], DType::I64)?, Dense::new([1, 2, 4])?, [])?);
    assert!(!scalar.is_coalesced());
    assert_eq!(scalar.broadcast_to([2, 2])?.square()?, Array::full([2, 2], 49, DType::I32)?);
    assert_eq!((&scalar + &scalar).item::<i32>()?, 14);
    Ok(())
}

#[test]
fn transposes_and_views_are_honoured() -> Result<()> {
    let x = Array::new([[1, 0, 3], [0, 2, 0], [0, 5, 4]])?;
    assert_eq!(x.to_coo()?.t()?.matmul(&Array::eye(3, DType::I32)?)?, x.t()?);
    let product = Array::new([[2.0, 0.0], [5.0, 7.0]])?
        .to_csr()?
        .matmul(&Array::new([[1.0, 2.0], [3.0, 4.0]])?.t()?)?;
    assert_eq!(product, Array::new([[2.0, 6.0], [19.0, 43.0]])?);
    Ok(())
}

#[test]
fn absent_zeros_take_part_in_argmax() -> Result<()> {
    let row = Array::from(Coo::new(Dense::new([[0, 1]])?, Dense::new([0, -2])?, [4])?);
    assert_eq!(row.argmax(0)?.item::<i64>()?, 0);
    assert_eq!(Array::new([[7, 2], [5, 0]])?.to_csr()?.argmin(..)?.item::<i64>()?, 3);
    Ok(())
}

#[test]
fn sparse_operands_broadcast() -> Result<()> {
    let product = Array::new([[[1, 0], [0, 2]]])?.to_coo()? * Array::ones([3, 1, 2], DType::I32)?;
    assert_eq!((product.shape(), product.stored()?), (&[3, 2, 2][..], 6));
    let sum = Array::zeros_in(Format::Csr, [3, 2], DType::I32)? + Array::new([[1, 1]])?.to_csr()?;
    assert_eq!(sum, Array::ones([3, 2], DType::I32)?);
    Ok(())
}

#[test]
fn beta_scales_once_and_zero_ignores_nan() -> Result<()> {
    let (ones, eye) =
        (Array::ones([2, 2], DType::F32)?, Array::eye_in(Format::Coo, 2, DType::F32)?);
    assert_eq!(ones.addmm(&eye, &ones, 3, 1)?, &ones * 4);
    assert_eq!((&ones * f32::NAN).addmm(&eye, &ones, 0, 1)?, ones);
    Ok(())
}

#[test]
fn absent_entries_stay_zero_against_infinity() -> Result<()> {
    let infinite = Array::full([1, 2], f32::INFINITY, DType::F32)?;
    for format in FORMATS {
        let x = Array::zeros_in(format, [1, 2], DType::F32)?;
        let sparse = infinite.to_csr()?;
        for result in [
            &x * f32::INFINITY,
            f64::NAN * &x,
            &x * &infinite,
            &infinite * &x,
            &sparse * &x,
            &x / 0,
            &x / x.to_dense()?,
        ] {
            assert_eq!(result, x);
        }
        assert_eq!(x.matmul(&infinite.t()?)?.item::<f32>()?, 0.0);
        assert_eq!(infinite.matmul(&x.t()?)?.item::<f32>()?, 0.0);
    }
    Ok(())
}

#[test]
fn a_vast_shape_costs_nothing() -> Result<()> {
    const SIDE: usize = 1_000_000;
    let corner = Dense::new([[999_999, 999_998, 999_999]])?.broadcast_to([4, 3])?;
    let x = Array::from(Coo::new(corner, Dense::new([1.0, 2.0, 4.0])?, [SIDE; 4])?);
    assert_eq!(x.coordinates()?.to_vec::<i64>()?, [999_998, 999_999].repeat(4));
    assert_eq!(x.size().unwrap_err().kind(), ErrorKind::Memory);
    assert_eq!(x.exp().unwrap_err().kind(), ErrorKind::Memory);
    let y = (&x * &x + x.transpose(0, 3)?).unsqueeze(2)?.max([0, 2])?;
    assert_eq!((y.shape(), y.values()?.to_vec::<f64>()?), (&[SIDE; 3][..], vec![6.0, 30.0]));
    assert_eq!(x.matmul(&x)?.get::<f64>([SIDE - 1; 4])?, 25.0);
    Ok(())
}

#[test]
fn masks_and_padding_cost_the_entries() -> Result<()> {
    const SIDE: usize = 1 << 30;
    let x = Array::from(Coo::new(Dense::new([[7, 5], [2, 9]])?, Dense::new([-1, 4])?, [SIDE; 2])?);
    assert_eq!(x.nonzero()?, Array::new([[5_i64, 9], [7, 2]])?);
    assert_eq!(x.masked_select(&x.greater(0)?)?.to_vec::<i32>()?, [4]);
    assert_eq!(x.pad([(1, 0), (0, 1)], 0)?.get::<i32>([8, 2])?, -1);
    assert_eq!((x.sum(1)?.diag(0)?.get::<i64>([5, 5])?, x.zeros_like()?.stored()?), (4, 0));
    assert!(x.unique().unwrap_err().to_string().starts_with("unique makes a coo array"));
    let vaster = x.broadcast_to([16, SIDE, SIDE])?;
    assert_eq!(
        vaster.gather(&Array::zeros([1, 1, 1], DType::I64)?, 0).unwrap_err().kind(),
        ErrorKind::Memory
    );
    Ok(())
}

#[test]
fn products_refuse_or_widen_at_their_edges() -> Result<()> {
    let row = Array::ones([1, 100], DType::F16)?.to_csr()?;
    let mean = row.aggregate(&Array::full(100, 1000, DType::F16)?, Aggregation::Mean)?;
    assert_eq!(mean, Array::full(1, 1000, DType::F16)?);
    let (eye, ones) =
        (Array::eye_in(Format::Csr, 3, DType::F32)?, Array::ones([3; 3], DType::F32)?);
    assert_eq!(eye.sampled_matmul(&ones.sum([0, 1])?, &ones).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn a_result_too_large_is_an_error() -> Result<()> {
    let row = Array::ones([1, 1 << 17], DType::F32)?.to_csr()?;
    assert_eq!(row.take(vec![0; 1 << 19], 0).unwrap_err().kind(), ErrorKind::Memory);
    Ok(())
}

#[test]
fn indices_widen_when_a_result_needs_it() -> Result<()> {
    let side = i32::MAX as usize;
    let x = Array::from(Csr::new(
        Dense::new([0, 1])?,
        Dense::new([i32::MAX - 1])?,
        Dense::new([1.0])?,
        [1, side],
    )?);
    let joined = Csr::try_from(Array::hstack(&[&x, &x])?)?;
    assert_eq!(joined.indices().to_vec::<i64>()?, [side as i64 - 1, 2 * side as i64 - 1]);
    Ok(())
}

#[test]
fn sampled_matmul_says_what_does_not_fit() -> Result<()> {
    let eye = Array::eye_in(Format::Csr, 3, DType::F32)?;
    let complaint = |shape: &[usize]| {
        let factor = Array::ones(shape, DType::F32).unwrap();
        eye.sampled_matmul(&factor, &factor).unwrap_err().to_string()
    };
    assert!(complaint(&[3, 2]).starts_with("sampled_matmul: "));
    assert!(complaint(&[2, 3, 3]).contains("[3, 3] lacks the batch axes of the product [2, 3, 3]"));
    Ok(())
}

#[test]
fn a_coo_matrix_sorts_its_transpose_once() -> Result<()> {
    let indices = Dense::new([[1, 0, 1, 0], [2, 1, 2, 2]])?;
    let x = Array::from(Coo::new(indices, Dense::new([1, 2, 3, 5])?, [2, 3])?);
    for x in [x.coalesce()?, x] {
        let (first, second) = (Coo::try_from(x.t()?)?, Coo::try_from(x.t()?)?);
        assert_eq!(first.indices().to_vec::<i32>()?, [1, 2, 2, 0, 0, 1]);
        assert_eq!(second.values().to_vec::<i32>()?, [2, 5, 4]);
        assert!(std::ptr::eq(first.indices().as_slice::<i32>()?, second.indices().as_slice()?));
    }
    Ok(())
}

#[test]
fn new_values_never_land_on_other_entries() -> Result<()> {
    let built = |coordinates: [[i64; 3]; 2], values: &Array| {
        Array::from_coordinates(&Array::new(coordinates)?, values, [2, 2])
    };
    let (old, new) = (Array::new([1.0, 2.0, 3.0])?, Array::new([4.0, 5.0, 6.0])?);
    let (sorted, repeating) = ([[0, 0, 1], [0, 1, 0]], [[1, 0, 1], [0, 1, 0]]);
    for coordinates in [sorted, repeating] {
        let x = built(coordinates, &old)?;
        assert_eq!(x.with_values(&new)?, built(coordinates, &new)?);
        assert_eq!(x.with_values(&x.values()?)?, x);
    }

    let mut shuffled = built([[1, 0, 0], [0, 1, 0]], &old)?;
    assert_eq!(shuffled.with_values(&old).unwrap_err().kind(), ErrorKind::Format);
    assert_eq!(shuffled.coalesce()?.with_values(&shuffled.values()?)?, shuffled);
    shuffled.fill_stored(7)?;
    assert_eq!(shuffled.to_vec::<f64>()?, [7.0, 7.0, 7.0, 0.0]);
    Ok(())
}
