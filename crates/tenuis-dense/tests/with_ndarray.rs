//! Conversions to and from `ndarray`.

use ndarray::{Array3, ArrayView2, ArrayView3, ArrayViewD};
use tenuis_dense::ErrorKind;
use tenuis_dense::prelude::*;

#[test]
fn every_layout_keeps_its_elements_and_its_buffer() -> Result<()> {
    let cube = || Array3::from_shape_fn((2, 3, 4), |(i, j, k)| (100 * i + 10 * j + k) as i32);
    for array in [
        cube(),
        cube().permuted_axes([1, 2, 0]),
        cube().slice_move(ndarray::s![1.., ..;-1, ..]).reversed_axes(),
        cube().slice_move(ndarray::s![.., .., ..;-2]),
        cube().slice_move(ndarray::s![.., 3.., ..]),
    ] {
        let (copy, first) = (array.clone(), array.as_ptr());
        let dense = Dense::from(array);
        assert_eq!(Dense::from(copy.view()), dense);
        assert!(dense.iter::<i32>()?.eq(copy.iter().copied()));
        let view = ArrayView3::<i32>::try_from(&dense)?;
        assert_eq!(view, copy);
        assert!(view.is_empty() || view.as_ptr() == first);
    }
    Ok(())
}

#[test]
fn a_view_takes_broadcasts_and_checks_its_type() -> Result<()> {
    let dense = Dense::new([true, false])?.broadcast_to([2, 2])?;
    assert_eq!(
        ArrayView2::<bool>::try_from(&dense)?,
        ndarray::array![[true, false], [true, false]]
    );
    assert_eq!(ArrayViewD::<u8>::try_from(&dense).unwrap_err().kind(), ErrorKind::DType);
    assert_eq!(ArrayView3::<bool>::try_from(&dense).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn a_copy_for_which_there_is_no_memory_is_an_error() {
    let one = ndarray::arr0(1.0_f32);
    let more_than_any_address_space = one.broadcast([1 << 30, 1 << 30]).unwrap();
    let error = Dense::from_ndarray(more_than_any_address_space).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Memory);
}
