//! Making arrays, and reading them back.

use tenuis_dense::ErrorKind;
use tenuis_dense::prelude::*;

use crate::{array, assert_fails, assert_gives, assert_near, counting};

#[test]
fn from_rust_values() {
    assert_eq!(array(vec![vec![0, 1], vec![2, 3]]), counting(&[2, 2]));
    assert_eq!(array([[0_u8; 3]; 0]).shape(), [0, 3]);
    assert_gives(Dense::from_slice(&[true, false], [2, 1]), [[true], [false]]);
    assert_gives(Dense::from_fn([2, 2], |at| (10 * at[0] + at[1]) as i16), [[0_i16, 1], [10, 11]]);
    assert_fails(Dense::new(vec![vec![1], vec![]]), ErrorKind::Shape, "a row has length 0");
    assert_fails(Dense::from_vec(vec![1, 2, 3], [2, 2]), ErrorKind::Shape, "3 values");
}

#[test]
fn integers_without_a_dtype_are_widened() {
    assert_gives(Dense::new([u16::MAX]), [65_535_i32]);
    assert_gives(Dense::new([[u32::MAX]]), [[4_294_967_295_i64]]);
    assert_gives(Dense::new(vec![3_usize, 0]), [3_i64, 0]);
    assert_gives(Dense::new(-3_isize), -3_i64);
    assert_fails(
        Dense::new([1_u64 << 63]),
        ErrorKind::Value,
        "9223372036854775808 does not fit i64",
    );
}

#[test]
fn a_vec_goes_in_and_out_without_a_copy() {
    let values = vec![1.0_f32; 100];
    let address = values.as_ptr();
    let x = Dense::from_vec(values, [10, 10]).unwrap();
    assert_eq!(x.as_slice::<f32>().unwrap().as_ptr(), address);
}

#[test]
fn constant_arrays_of_every_dtype() {
    for &dtype in DType::ALL {
        let ones = Dense::ones([2], dtype).unwrap();
        assert_gives(ones.cast(DType::I32), [1, 1]);
        assert_gives(ones.zeros_like().unwrap().cast(DType::I32), [0, 0]);
        assert_gives(Dense::eye(2, dtype).unwrap().cast(DType::I32), [[1, 0], [0, 1]]);
    }
    assert_gives(Dense::full([], -0.0, DType::F32).unwrap().signbit(), true);
    assert_eq!(Dense::eye(0, DType::F32).unwrap().shape(), [0, 0]);
    assert_fails(Dense::full([1], 256, DType::U8), ErrorKind::Value, "256 does not fit");
}

#[test]
fn ranges() {
    assert_gives(Dense::arange(5, 0, -2, DType::I32), [5, 3, 1]);
    assert_gives(Dense::arange(0.0, 1.0, 0.25, DType::F32), [0.0_f32, 0.25, 0.5, 0.75]);
    assert_gives(Dense::arange(i64::MAX - 1, i64::MAX, 1, DType::I64), [i64::MAX - 1]);
    assert_eq!(Dense::arange(3, 0, 1, DType::I32).unwrap().shape(), [0]);
    assert_near(Dense::linspace(0.0, 0.3, 4, DType::F64), [0.0, 0.1, 0.2, 0.3]);
    assert_gives(Dense::linspace(2.0, 5.0, 1, DType::F64), [2.0]);
    assert_fails(Dense::arange(0, 1, 0, DType::I32), ErrorKind::Value, "steps of 0");
    assert_fails(Dense::arange(0.0, f64::NAN, 1.0, DType::F32), ErrorKind::Value, "NaN");
}

#[test]
fn typed_access() {
    let mut x = counting(&[2, 3]).t().unwrap();
    let before = x.clone();
    x.set([2, 0], 9).unwrap();
    assert_eq!(x.iter::<i32>().unwrap().collect::<Vec<_>>(), [0, 3, 1, 4, 9, 5]);
    assert_eq!(before.get::<i64>([2, 0]).unwrap(), 2);
    x.as_mut_slice::<i32>().unwrap()[0] = -1;
    assert_eq!(x.to_vec::<i32>().unwrap(), [-1, 3, 1, 4, 9, 5]);
    assert_gives(before.map(|n: i32| f64::from(n) / 2.0), [[0.0, 1.5], [0.5, 2.0], [1.0, 2.5]]);

    assert_fails(before.as_slice::<i32>(), ErrorKind::Shape, "contiguous");
    assert_fails(x.to_vec::<f32>(), ErrorKind::DType, "the array is i32, not f32");
    assert_fails(x.get::<i32>([3, 0]), ErrorKind::Index, "no element [3, 0]");
    assert_fails(x.item::<i32>(), ErrorKind::Shape, "one element");
}

#[test]
fn positions_go_in_and_come_out_as_usize() {
    let x = array([30, -10, 20]);
    let order: Vec<usize> = x.argsort(0).unwrap().to_vec().unwrap();
    assert_eq!(order, [1, 2, 0]);
    assert_gives(x.gather(&order, 0), [-10, 20, 30]);
    assert_eq!(x.select(order[1], 0).unwrap().item::<usize>().unwrap(), 20);

    assert_fails(x.select(usize::MAX, 0), ErrorKind::Index, "out of range");
    assert_fails(x.to_vec::<usize>(), ErrorKind::Value, "to_vec: -10 is no usize");
    assert_fails(array(1.0).item::<usize>(), ErrorKind::DType, "the array is f64");
}

#[test]
fn sizes_beyond_memory_are_errors() {
    let (huge, memory) = (1_usize << 40, ErrorKind::Memory);
    assert_fails(Dense::zeros([huge, huge], DType::F32), memory, "more elements than");
    assert_fails(Dense::zeros([huge, huge, 0], DType::F32), memory, "more elements than");
    assert_fails(Dense::ones([1 << 62], DType::F64), memory, "more than memory");
    assert_fails(Dense::ones([1 << 60], DType::U8), memory, "cannot allocate");
    assert_fails(Dense::eye(usize::MAX, DType::F32), memory, "more elements than");
    assert_fails(Dense::arange(0, i64::MAX, 1, DType::I64), memory, "memory");
    let long = array(1.0).broadcast_to([huge]).unwrap();
    assert_fails(long.outer(&long), memory, "more elements than");
    assert_fails(long.tile([huge]), memory, "more elements than");
    assert_fails(long.pad([(usize::MAX, 1)], 0), memory, "more elements than");
    assert_fails(long.unsqueeze(1).unwrap().matmul(&long.unsqueeze(0).unwrap()), memory, "more");
}
