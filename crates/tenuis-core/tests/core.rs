//! The rules and tools that the other crates stand on.

use std::panic::catch_unwind;
use std::sync::Barrier;

use tenuis_core::kernel::{Workspace, parallel};
use tenuis_core::{BinaryOp, DType, Scalar, UnaryOp};

fn on_threads<R: Send>(count: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(work)
}

#[test]
fn promotion_does_not_depend_on_order_or_grouping() {
    for &a in DType::ALL {
        assert_eq!(a.name().parse::<DType>().unwrap(), a);
        for &b in DType::ALL {
            assert_eq!(a.promote(b), b.promote(a));
            for &c in DType::ALL {
                assert_eq!(a.promote(b).promote(c), a.promote(b.promote(c)), "{a}, {b}, {c}");
            }
        }
    }
}

#[test]
fn a_scalar_fits_if_no_more_than_rounding_changes_it() {
    assert!(Scalar::from(255).fits(DType::U8) && Scalar::from(2.0).fits(DType::I8));
    assert!(Scalar::from(0.1).fits(DType::F16));
    assert!(!Scalar::from(-1).fits(DType::U8) && !Scalar::from(0.5).fits(DType::I64));
    assert!(!Scalar::from(2).fits(DType::Bool) && !Scalar::from(f64::NAN).fits(DType::I32));
    assert!(!Scalar::from(2.0_f64.powi(63)).fits(DType::I64));
}

#[test]
fn operations_are_named_without_the_prefix_of_their_method() {
    assert_eq!(
        [BinaryOp::Add.name(), UnaryOp::Neg.name(), UnaryOp::Trunc.name()],
        ["add", "neg", "trunc"]
    );
}

#[test]
fn work_within_work_runs_each_task_once() {
    on_threads(4, || {
        for _ in 0..200 {
            let rows = parallel::map(0..5, |row| parallel::map(0..7, |column| row * 7 + column));
            assert!(rows.into_iter().flatten().eq(0..35));
        }
    });
}

#[test]
fn helpers_join_every_operation_whether_they_linger_or_have_left() {
    on_threads(3, || {
        let all_three = Barrier::new(3);
        for pause in (0..300).step_by(5) {
            parallel::for_each(0..3, |_| {
                all_three.wait();
            });
            std::thread::sleep(std::time::Duration::from_micros(pause));
        }
    });
}

#[test]
fn a_helper_s_panic_reaches_the_caller_once() {
    on_threads(2, || {
        let (caller, both) = (std::thread::current().id(), Barrier::new(2));
        let outcome = catch_unwind(|| {
            parallel::for_each(0..2, |_| {
                both.wait();
                assert!(std::thread::current().id() == caller, "on a helper");
            });
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on a helper"));
        assert_eq!(parallel::map(0..3, |task| task), [0, 1, 2]);
    });
}

#[test]
fn a_workspace_is_aligned_and_comes_back() {
    let address = Workspace::new(1000).as_ptr();
    assert_eq!((Workspace::new(1024).as_ptr(), address.addr() % 64), (address, 0));
    assert_eq!(Workspace::default().first(3 << 20).len(), 3 << 20);
}
