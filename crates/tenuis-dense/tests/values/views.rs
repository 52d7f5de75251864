//! Slices, reshapes, joins and assignment into a slice.

use tenuis_dense::prelude::*;
use tenuis_dense::{ErrorKind, Subscript};

use crate::plain::{Plain, for_each_position};
use crate::random::{Values, cases};
use crate::{array, assert_fails, assert_gives, counting};

#[test]
fn subscripts_read_as_in_numpy() {
    let x = counting(&[6]);
    assert_gives(x.slice(s![-2]), 4);
    assert_gives(x.slice(s![1..-1;2]), [1, 3]);
    assert_gives(x.slice(s![4..1;-1]), [4, 3, 2]);
    assert_gives(x.slice(s![..;-4]), [5, 1]);
    assert_gives(x.slice(s![-99..=1]), [0, 1]);
    assert_gives(x.slice(s![2..=0;-1]), [2, 1, 0]);
    assert_gives(x.slice(s![..;i64::MIN]), [5]);
    assert_eq!(x.slice(s![4..2]).unwrap().shape(), [0]);
    let cube = counting(&[2, 3, 4]);
    assert_gives(cube.slice(s![..., 1]), [[1, 5, 9], [13, 17, 21]]);
    assert_gives(cube.slice(s![1, None, ..., -1]), [[15, 19, 23]]);
    assert_gives(cube.select(-1, 1).unwrap().narrow(1, 2, 1), [[9, 10], [21, 22]]);
}

#[test]
fn bad_subscripts() {
    let x = counting(&[2, 3]);
    assert_fails(x.slice(s![0, 3]), ErrorKind::Index, "slice: axis 1: index 3");
    assert_fails(x.slice(s![0, 0, 0]), ErrorKind::Index, "too many");
    assert_fails(x.slice(s![..., ...]), ErrorKind::Index, "only one");
    assert_fails(x.slice(s![..;0]), ErrorKind::Value, "step");
    assert_fails(x.narrow(1, usize::MAX, 0), ErrorKind::Index, "pass the end");
}

#[test]
fn views_share_their_elements() {
    let x = counting(&[2, 1, 3]);
    let views = [x.slice(s![..;-1]), x.t(), x.broadcast_to([5, 2, 4, 3]), x.flip(..), x.flatten()];
    assert!(views.into_iter().all(|view| view.unwrap().shares_memory(&x)));
}

#[test]
fn rearranging_axes() {
    let x = counting(&[2, 1, 3]);
    assert_gives(x.squeeze(..), [[0, 1, 2], [3, 4, 5]]);
    assert_gives(x.permute([2, -2, 0]), [[[0, 3]], [[1, 4]], [[2, 5]]]);
    assert_gives(x.moveaxis(0, -1), [[[0, 3], [1, 4], [2, 5]]]);
    assert_gives(x.flip([0, 2]), [[[5, 4, 3]], [[2, 1, 0]]]);
    assert_gives(x.reshape([-1, 2]), [[0, 1], [2, 3], [4, 5]]);
    assert_eq!(x.unsqueeze(-1).unwrap().shape(), [2, 1, 3, 1]);
    assert_gives(array([[7]]).reshape(()), 7);
    assert_fails(x.squeeze(0), ErrorKind::Shape, "does not have length 1");
    assert_fails(x.permute([0, 1]), ErrorKind::Axis, "all 3 axes");
    assert_fails(x.reshape([4, -1]), ErrorKind::Shape, "[2, 1, 3] cannot become [4, -1]");
    assert_fails(counting(&[0]).reshape([0, -1]), ErrorKind::Shape, "cannot become");
    assert_fails(x.broadcast_to([1, 3]), ErrorKind::Shape, "does not stretch");
}

#[test]
fn reshaping_any_view_keeps_the_order_of_its_elements() {
    cases(100, |random| {
        let factors: Vec<_> = (0..6).map(|_| 1 + random.below(3)).collect();
        let [old, new] = [(); 2].map(|()| {
            let (first, second) = (random.below(4), 3 + random.below(4));
            [&factors[..first], &factors[first..second], &factors[second..]]
                .map(|part| part.iter().product())
        });
        let x = random.array(&old, DType::I16, Values::Awkward);
        Plain { shape: new.to_vec(), ..Plain::of(&x) }.assert_equals(&x.reshape(new).unwrap());
    });
}

#[test]
fn assignment_into_any_slice_of_any_view() {
    cases(60, |random| {
        let (shape, dtype) = (random.shape(0), random.dtype());
        let mut target = random.array(&shape, dtype, Values::Awkward);
        let subscripts: Vec<_> = shape
            .iter()
            .map(|_| random.pick(&s![.., .., 1.., ..;2, ..;-1, -2..;-3]))
            .collect::<Vec<Subscript>>();
        let places = Plain::of(&counting(&shape).slice(&subscripts).unwrap());
        let part = random.part_of(&places.shape);
        let value = random.array(&part, dtype, Values::Awkward);
        let (mut expected, written) = (Plain::of(&target), Plain::of(&value));
        for_each_position(&places.shape, |at| {
            expected.values[crate::plain::int(places.at(at)) as usize] = written.at(at);
        });
        target.assign(&subscripts, &value).unwrap();
        expected.assert_equals(&target);
    });
}

#[test]
fn an_array_may_be_assigned_part_of_itself() {
    let mut x = counting(&[4]);
    let (before, head) = (x.clone(), x.slice(s![..3]).unwrap());
    x.assign(s![1..], &head).unwrap();
    assert_eq!((x, before), (array([0, 0, 1, 2]), counting(&[4])));
}

#[test]
fn concat_of_any_views() {
    cases(30, |random| {
        let (shape, dtype) = (random.shape(1), random.dtype());
        let (x, axis) = (random.array(&shape, dtype, Values::Awkward), random.below(shape.len()));
        let parts = x.chunk(1 + random.below(4), axis as isize).unwrap();
        Plain::of(&x).assert_equals(&Dense::concat(&parts, axis as isize).unwrap());
    });
}

#[test]
fn stacking() {
    let pair = [array([1, 2]), array([3, 4])];
    assert_gives(Dense::stack(&pair, -1), [[1, 3], [2, 4]]);
    assert_gives(Dense::hstack(&pair), [1, 2, 3, 4]);
    assert_gives(Dense::vstack(&pair), [[1, 2], [3, 4]]);
    assert_gives(Dense::dstack(&pair), [[[1, 3], [2, 4]]]);
    assert_gives(Dense::hstack(&[array([[1]]), array([[0.5]])]), [[1.0, 0.5]]);
    assert_fails(Dense::concat(&pair[..0], 0), ErrorKind::Value, "no arrays");
    assert_fails(Dense::stack(&[counting(&[2]), counting(&[3])], 0), ErrorKind::Shape, "array 1");
    assert_fails(Dense::vstack(&[counting(&[2]), counting(&[3])]), ErrorKind::Shape, "off axis 0");
}

#[test]
fn splitting_repeating_and_padding() {
    let x = array([1, 2, 3]);
    assert_eq!(x.split([1, 2], 0).unwrap(), [array([1]), array([2, 3])]);
    assert_eq!(x.chunk(2, 0).unwrap(), [array([1, 2]), array([3])]);
    assert_gives(x.tile([2, 2]), [[1, 2, 3, 1, 2, 3]; 2]);
    assert_gives(x.repeat(2, 0), [1, 1, 2, 2, 3, 3]);
    assert_eq!(x.repeat(0, 0).unwrap().shape(), [0]);
    assert_gives(x.roll(-1, 0), [2, 3, 1]);
    assert_gives(array([[1]]).pad([(1, 0), (0, 2)], 9), [[9, 9, 9], [1, 9, 9]]);
    assert_fails(x.split([1, 1], 0), ErrorKind::Shape, "do not add up to 3");
    assert_fails(x.pad([(1, 1)], 0.5), ErrorKind::Value, "does not fit");
}

#[test]
#[should_panic = "a view lies within its storage"]
fn a_view_cannot_reach_out_of_its_storage() {
    let (small, large) = (Dense::from(vec![0_f32; 4]), Dense::from(vec![0_f32; 5]));
    let _ = small.with_layout(large.layout().clone());
}

#[test]
fn strides_that_wrap_around_are_not_within_a_storage() {
    use tenuis_core::kernel::is_within;

    assert!(is_within(3, [(2, -3), (3, 1)], 6));
    assert!(!is_within(2, [(2, -3), (3, 1)], 6) && !is_within(3, [(2, -3), (4, 1)], 6));
    // The first and the last element are one place, but the others lie far outside.
    assert!(!is_within(0, [(5, 1 << (isize::BITS - 2))], 6));
}

#[test]
fn triangles_of_any_views() {
    cases(30, |random| {
        let (shape, dtype) = (random.shape(2), random.dtype());
        let (x, offset) =
            (random.array(&shape, dtype, Values::Awkward), random.below(21) as isize - 10);
        let (plain, upper) = (Plain::of(&x), random.one_in(2));
        let element = |at: &[usize]| {
            let diagonal = at[at.len() - 1] as isize - at[at.len() - 2] as isize;
            let is_kept = if upper { diagonal >= offset } else { diagonal <= offset };
            if is_kept { plain.at(at) } else { 0.into() }
        };
        let triangle = if upper { x.triu(offset) } else { x.tril(offset) };
        Plain::from_fn(&shape, dtype, element).assert_equals(&triangle.unwrap());
    });
}

#[test]
fn concat_of_long_rows_and_of_many_parts() {
    for (shape, count) in [([3, 100_000], 7), ([1, 200_000], 3000), ([40, 20_000], 9000)] {
        let x = counting(&shape);
        assert_eq!(Dense::concat(&x.chunk(count, 1).unwrap(), 1).unwrap(), x);
    }
}

#[test]
fn copies_of_large_permuted_and_stepped_views() {
    cases(12, |random| {
        let shape = [8 + random.below(9), 1 + random.below(40), 1 + random.below(900)];
        let dtype = random.pick(&[DType::I32, DType::I32, DType::I16, DType::I64]);
        let steps = [(); 3].map(|()| Subscript::from(..).step(random.pick(&[1, 1, 1, -1, 2])));
        let order: Vec<_> = random.permutation(3).into_iter().map(|axis| axis as isize).collect();
        let view =
            counting(&shape).cast(dtype).unwrap().slice(steps).unwrap().permute(order).unwrap();
        Plain::of(&view).assert_equals(&view.contiguous().unwrap());
    });
}

#[test]
fn stacks_along_a_last_axis() {
    for count in 2..6 {
        let planes = counting(&[count, 40_000]);
        let stacked = Dense::concat(&planes.t().unwrap().chunk(count, 1).unwrap(), 1).unwrap();
        assert_eq!(stacked, planes.t().unwrap());
    }
}
