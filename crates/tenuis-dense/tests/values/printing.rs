//! Printing. Unless a test says otherwise, the text is that of `array2string` in NumPy 2.4.

use tenuis_dense::prelude::*;
use tenuis_dense::{c128, f16};

use crate::{array, counting};

#[track_caller]
fn assert_prints(x: Dense, text: &str) {
    assert_eq!(x.to_string(), text);
}

#[test]
fn columns_are_aligned() {
    assert_prints(
        counting(&[2, 2, 3]) * -9,
        "\
[[[  0  -9 -18]
  [-27 -36 -45]]

 [[-54 -63 -72]
  [-81 -90 -99]]]",
    );
    assert_prints(
        array([[1.5, -20.0], [0.125, 3.0]]),
        "\
[[  1.5   -20.   ]
 [  0.125   3.   ]]",
    );
    assert_prints(array([1.0, f64::NAN, f64::NEG_INFINITY, -0.0]), "[  1.  nan -inf  -0.]");
    assert_prints(
        array([c128::new(1.5, -2.0), c128::new(-10.0, 0.25)]),
        "[  1.5-2.j   -10. +0.25j]",
    );
    assert_prints(array(7), "7");
    assert_prints(counting(&[2, 0]), "[]");
}

#[test]
fn floats_get_the_digits_of_their_dtype() {
    assert_prints(array([0.1_f32, 1.0 / 3.0]), "[0.1        0.33333334]");
    assert_prints(array([0.1, 1.0 / 3.0]), "[0.1        0.33333333]");
    assert_prints(array([f16::from_f32(0.1), f16::from_f32(3.3)]), "[0.1 3.3]");
}

#[test]
fn a_wide_range_is_written_with_exponents() {
    assert_prints(array([1.0, 1500.0]), "[1.0e+00 1.5e+03]");
    assert_prints(array([2e6]), "[2000000.]");
    assert_prints(array([2e6_f32]), "[2.e+06]");
    assert_prints(array([1e-5, -2.5e100]), "[ 1.0e-005 -2.5e+100]");
    assert_prints(array([1e-310]), "[1.e-310]");
}

#[test]
fn long_lines_wrap() {
    assert_prints(
        counting(&[24]) / 8,
        "\
[0.    0.125 0.25  0.375 0.5   0.625 0.75  0.875 1.    1.125 1.25  1.375
 1.5   1.625 1.75  1.875 2.    2.125 2.25  2.375 2.5   2.625 2.75  2.875]",
    );
}

#[test]
fn long_axes_are_elided() {
    assert_prints(counting(&[1001]), "[   0    1    2 ...  998  999 1000]");
    assert_prints(
        counting(&[50, 30]),
        "\
[[   0    1    2 ...   27   28   29]
 [  30   31   32 ...   57   58   59]
 [  60   61   62 ...   87   88   89]
 ...
 [1410 1411 1412 ... 1437 1438 1439]
 [1440 1441 1442 ... 1467 1468 1469]
 [1470 1471 1472 ... 1497 1498 1499]]",
    );
    assert_prints(
        counting(&[7, 1, 200]),
        "\
[[[   0    1    2 ...  197  198  199]]

 [[ 200  201  202 ...  397  398  399]]

 [[ 400  401  402 ...  597  598  599]]

 ...

 [[ 800  801  802 ...  997  998  999]]

 [[1000 1001 1002 ... 1197 1198 1199]]

 [[1200 1201 1202 ... 1397 1398 1399]]]",
    );
}

/// This is NumPy's `floatmode="fixed"` with `suppress_small`.
#[test]
fn a_precision_fixes_the_digits() {
    assert_eq!(format!("{:.2}", array([1.0, 12.3456, 1e-7])), "[ 1.00 12.35  0.00]");
    assert_eq!(format!("{:.1}", array([1e9, 0.5])), "[1.0e+09 5.0e-01]");
}

#[test]
fn truth_values_and_the_debug_form_are_spelled_as_in_rust() {
    assert_prints(array([true, false]), "[ true false]");
    assert_eq!(format!("{:?}", array([1_u8])), "Dense u8 [1] on cpu\n[1]");
}

#[test]
fn only_the_elements_that_are_shown_are_read() {
    assert_prints(array(1).broadcast_to([1 << 50]).unwrap(), "[1 1 1 ... 1 1 1]");
}

#[test]
fn an_array_with_too_many_short_axes_says_so() -> Result<()> {
    let vast = Dense::new(0.0)?.broadcast_to([2; 40])?;
    assert!(vast.to_string().contains("too many to print"));
    Ok(())
}
