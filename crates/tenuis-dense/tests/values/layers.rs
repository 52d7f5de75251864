//! The kernels of batch normalisation and of recurrent steps, against their definitions.

use tenuis_dense::backend::composite::{Attribute, Composite};
use tenuis_dense::prelude::*;

use crate::random::{Random, Values, cases};

/// Runs the composite on arrays of any layout with these shapes. The first is offset by so much.
fn check(key: &str, shapes: &[&[usize]], offset: f64, random: &mut Random) {
    let (mut op, dtype) =
        (Composite::with_key(key).unwrap(), random.pick(&[DType::F32, DType::F64]));
    if let [(_, Attribute::Real(eps))] = &mut op.attributes()[..] {
        **eps = random.pick(&[1e-5, 0.5]);
    }
    let mut operands =
        Vec::from_iter(shapes.iter().map(|&s| random.array(s, dtype, Values::Whole)));
    if offset > 0.0 {
        operands[0] = &operands[0] * 0.7 + offset;
    }
    let operands = Vec::from_iter(&operands);
    let fused = op.fused(&operands).unwrap().expect("the kernel takes ordinary values");
    for (got, due) in fused.iter().zip(op.define(&operands).unwrap()) {
        assert_eq!((got.shape(), got.dtype()), (due.shape(), due.dtype()), "{op:?}");
        let size: f64 = due.abs().unwrap().max(..).unwrap().item().unwrap();
        let tolerance = if dtype == DType::F32 { 2e-4 } else { 1e-11 };
        let is_near = got.allclose(&due, 0.0, tolerance * size.max(1.0)).unwrap();
        assert!(is_near, "{op:?} of {shapes:?}: {got}\nis not\n{due}");
    }
}

#[test]
fn batch_norm() {
    let runs: [&[usize]; 7] = [&[], &[], &[1], &[7, 3], &[49], &[256], &[3, 211]];
    cases(20, |random| {
        let (run, channels) = (random.pick(&runs), random.pick(&[1, 3, 16, 300]));
        let most_rows = 100_000 / (channels * run.iter().product::<usize>()) + 1;
        let x = [&[2 + random.below(most_rows), channels], run].concat();
        let (vector, offset) = (&[channels][..], random.pick(&[0.0, 0.1, 1000.0]));
        check("batch_norm", &[&x, vector, vector], offset, random);
        check("batch_norm_gradient", &[&x, vector, &x], offset, random);
        check("channel_affine", &[&x, vector, vector], offset, random);
    });
}

#[test]
fn recurrent_steps() {
    cases(20, |random| {
        let (rows, width) = (1 + random.below(60), random.pick(&[1, 5, 16, 33, 200]));
        let [state, three, four] = [1, 3, 4].map(|parts| [rows, parts * width]);
        let offset = random.pick(&[0.0, 0.1]);
        check("lstm_cell", &[&four, &four, &state], offset, random);
        check("lstm_cell_gradient", &[&four, &four, &state, &state, &state], offset, random);
        check("gru_cell", &[&three, &three, &state], offset, random);
        check("gru_cell_gradient", &[&three, &three, &state, &state], offset, random);
    });
}
