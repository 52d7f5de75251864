//! Operations on sparse arrays, which must give the CPU's format, pattern and values.

use tenuis_sparse::prelude::*;

use crate::compare::{Within, assert_matches, gpu};
use crate::inputs::{FLOATS, below, whole};

const FORMATS: [Format; 6] = [
    Format::Coo,
    Format::Csr,
    Format::Csc,
    Format::Bsr([2, 4]),
    Format::Bsc([3, 2]),
    Format::RowSparse,
];

/// CSR with about `len` entries, crowded in the first rows and absent from the last.
pub(crate) fn matrix([rows, columns]: [usize; 2], len: usize, dtype: DType) -> Array {
    let [row, other, column] = [(rows, 1), (rows, 2), (columns, 3)]
        .map(|(limit, seed)| Dense::from(below(limit as u64, seed).take(len).collect::<Vec<_>>()));
    let row = (row * other).floor_divide(rows).unwrap();
    Csr::from_triplets(&row, &column, &whole(len, dtype, 2), [rows, columns]).unwrap().into()
}

#[track_caller]
pub(crate) fn check<const N: usize>(
    case: &str,
    inputs: [&Array; N],
    operation: impl Fn([&Array; N]) -> Result<Array>,
) {
    let operands = inputs.map(|x| format!("{} {} {:?}", x.format(), x.dtype(), x.shape()));
    let case = format!("{case} of {}", operands.join(" and "));
    let moved = inputs.map(|x| x.to(&gpu()).unwrap());
    let [expected, found] = [inputs, moved.each_ref()]
        .map(|inputs| operation(inputs).unwrap_or_else(|error| panic!("{case}: {error}")));
    assert_eq!((found.format(), found.shape()), (expected.format(), expected.shape()), "{case}");
    let parts = |x: Array| match x.is_sparse() {
        true => vec![x.coordinates(), x.values()],
        false => vec![Ok(x)],
    };
    for (found, expected) in parts(found).into_iter().zip(parts(expected)) {
        let [found, expected] = [found, expected].map(|x| x.and_then(Array::into_dense).unwrap());
        assert_matches(&case, Within::Nothing, &found, &expected);
    }
}

fn dense(shape: [usize; 2], dtype: DType) -> Array {
    whole(shape, dtype, 2).into()
}

#[test]
fn conversions_and_arithmetic_between_all_formats() -> Result<()> {
    let (a, b) = (matrix([24, 36], 100, DType::F32), matrix([24, 36], 60, DType::F32));
    for from in FORMATS {
        let a = a.to_format(from)?;
        for to in FORMATS {
            let b = b.to_format(to)?;
            check("to_format", [&a], |[a]| a.to_format(to));
            check("+", [&a, &b], |[a, b]| a.try_add(b));
            check("*", [&a, &b], |[a, b]| a.try_mul(b));
            check("matmul", [&a, &b], |[a, b]| a.matmul(&b.t()?));
        }
        check("to_dense", [&a], |[a]| a.to_dense());
        check("from dense", [&a.to_dense()?], |[a]| a.to_format(from));
        check("sum", [&a], |[a]| a.sum(0));
        check("argmax", [&a], |[a]| a.argmax(1));
        check("slice", [&a], |[a]| a.slice(s![6..18, ..;-2]));
    }
    Ok(())
}

#[test]
fn products_with_dense_in_all_formats() -> Result<()> {
    for (format, len) in FORMATS.into_iter().flat_map(|format| [(format, 0), (format, 200)]) {
        for (dtype, width) in [(DType::F32, 8), (DType::F32, 0), (DType::F16, 3), (DType::I32, 1)] {
            let a = matrix([24, 36], len, dtype).to_format(format)?;
            let (tall, short) = (dense([36, width], dtype), dense([24, width], dtype));
            check("matmul", [&a, &tall], |[a, x]| a.matmul(x));
            check("dense by sparse", [&a, &short], |[a, x]| x.t()?.matmul(a));
            check("transposed", [&a, &short], |[a, x]| a.transposed_matmul(x));
            check("sampled", [&a, &short, &tall], |[a, u, v]| a.sampled_matmul(u, &v.t()?));
        }
    }
    Ok(())
}

#[test]
fn transposed_products_of_any_size() {
    let sizes = [(1, 1), (1, 900), (256, 513), (257, 5000), (100_000, 4000), (1 << 40, 2000)];
    for ((columns, len), dtype) in sizes.into_iter().zip(FLOATS.into_iter().cycle()) {
        for width in [1, 4] {
            let inputs = [&matrix([700, columns], len, dtype), &dense([700, width], dtype)];
            check("transposed", inputs, |[a, x]| a.transposed_matmul(x));
        }
    }
}

#[test]
fn picking_rows_of_any_length() {
    for &dtype in DType::ALL {
        let a = matrix([300, 2000], 3000, dtype);
        for count in [0, 1, 400] {
            let picks = whole(count, DType::I32, 299).into();
            check("take", [&a, &picks], |[a, picks]| a.take(picks, 0));
        }
        check("take empty rows", [&a], |[a]| a.take([299, 298], 0));
        check("take columns", [&a], |[a]| a.t()?.take([0, 7, 0], 1));
    }
}
