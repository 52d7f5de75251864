//! What a device implements: the kernel families that every operation is made of.
//!
//! An operation checks its arguments once, allocates the result and calls one of these methods.
//! So a kernel may take for granted that
//!
//! 1. all operands are on its device, with the dtypes and lengths that its doc states;
//! 2. its output is not empty, and overlaps no input.
//!
//! In return it writes every element of the output, gives the same bits on every run, does the
//! arithmetic of halves in `f32`, lets no [sum](crate::kernel::sum) drift with its length, and lets
//! integers wrap. The values of indices that come from users are the one thing left for the kernel
//! to check. An accelerator may [report that later](Accelerator::check).
//!
//! This is an interface between the tenuis crates. It may change in any release.

mod chain;
mod domain;
mod fused;
mod handle;
mod operands;
mod random;
mod update;

use std::any::Any;
use std::panic::RefUnwindSafe;

pub use chain::{Link, MOST_CHAIN_INPUTS, MOST_LINKS, Term};
pub use domain::{Domain, Interval};
pub use fused::{Attribute, Attributes, FusedCall, attention_dropout};
pub use handle::Device;
pub use operands::{CsrParts, Flat, IdBags, Input, Lanes, MapFn, SemiParts, View, index_error};
pub use random::{Draw, Key, Parameter, Sampler, largest_span, weights_error};
pub use update::{UpdateGradient, UpdateKernel, UpdateRows};

use crate::layout::Layout;
use crate::ops::{ReduceOp, Side};
use crate::storage::Storage;
use crate::{DType, Result};

/// The dense families, which the CPU and each accelerator implement.
pub trait DenseKernels: Sync {
    /// Writes `function(inputs…)` to the elements of `out` that `layout` covers.
    ///
    /// The inputs broadcast to the layout's shape, which has any rank and no repeated element.
    /// Each may have any dtype and is converted to `compute` as it is read, but for the condition
    /// of a selection, which is `bool`. The result is converted to the dtype of `out`. `compute`
    /// is a half only for [`MapFn::Identity`] and [`MapFn::Select`], and `bool` only for those and
    /// the logical functions. Conversions are those of
    /// [`Stored::from_scalar`](crate::element::Stored::from_scalar).
    fn map(
        &self,
        function: MapFn,
        compute: DType,
        inputs: &[Input<'_>],
        out: &mut Storage,
        layout: &Layout,
    ) -> Result<()>;

    /// Runs the links in turn on each element, and writes the last one's result to the elements of
    /// `out` that `layout` covers.
    ///
    /// The inputs broadcast as those of [`map`](Self::map) do, and none is a scalar or complex.
    /// `out` has the dtype of the last result. `precision` is `f32` or `f64`: a kernel that holds
    /// every value in it, truth values as 0 and 1, gets the links' results, provided that it rounds
    /// each to its dtype.
    fn chain(
        &self,
        links: &[Link],
        precision: DType,
        inputs: &[Input<'_>],
        out: &mut Storage,
        layout: &Layout,
    ) -> Result<()>;

    /// Writes 0, 1, 2, … to `out`, which is `i32` or `i64`.
    fn iota(&self, out: &mut Storage) -> Result<()>;

    /// Folds each lane, which is not empty, into `out` of shape `[outer, inner]`.
    ///
    /// `out` has the dtype of [`ReduceOp::promote`], widened: `f32` for halves. `Any` and `All`
    /// get `bool` input. The error of a float sum grows no faster than a pairwise one's.
    fn reduce(&self, op: ReduceOp, input: Flat<'_>, lanes: Lanes, out: &mut Storage) -> Result<()>;

    /// Writes the `i64` position of the first NaN of each lane, or else of its first extreme.
    /// `op` is `Max` or `Min`, and the input is not complex.
    fn arg_reduce(
        &self,
        op: ReduceOp,
        input: Flat<'_>,
        lanes: Lanes,
        out: &mut Storage,
    ) -> Result<()>;

    /// Writes the running `Sum` or `Prod` of each lane, its own element included. Input and output
    /// have one dtype: `i64`, `f32`, `f64` or a complex one.
    fn scan(&self, op: ReduceOp, input: Flat<'_>, lanes: Lanes, out: &mut Storage) -> Result<()>;

    /// Folds rows `offsets[s]..offsets[s + 1]` of `input`, each `width` long, into row `s` of `out`.
    ///
    /// `op` is `Sum`, `Prod`, `Max` or `Min`; an empty segment gives its identity, or zero. The
    /// offsets are `i32` or `i64`, ascending and in range. `out` has the dtype of the input, which
    /// is not `bool`.
    fn segment_reduce(
        &self,
        op: ReduceOp,
        input: Flat<'_>,
        width: usize,
        offsets: Flat<'_>,
        out: &mut Storage,
    ) -> Result<()>;

    /// Writes for each row the first `keep` of the `i64` positions that sort it. The sort is stable
    /// in both directions, NaN is greater than all else, and -0.0 equals 0.0. The input is not
    /// complex.
    fn argsort(
        &self,
        input: Flat<'_>,
        row_len: usize,
        descending: bool,
        keep: usize,
        out: &mut Storage,
    ) -> Result<()>;

    /// Writes the `i64` position at which each needle would go into `sorted`, which may be empty,
    /// in the order of [`argsort`](Self::argsort). Both have one dtype.
    fn search_sorted(
        &self,
        sorted: Flat<'_>,
        needles: Flat<'_>,
        side: Side,
        out: &mut Storage,
    ) -> Result<()>;

    /// The ascending `i64` positions at which a `bool` mask, which is not empty, is true.
    fn nonzero(&self, mask: Flat<'_>) -> Result<Storage>;

    /// Copies the given positions of each lane to `out`, of shape `[outer, indices, inner]`.
    ///
    /// Indices are `i32` or `i64`, and negative ones count from the end. One that is out of
    /// range gives [`index_error`]. The lanes may be empty.
    fn take(
        &self,
        input: Flat<'_>,
        lanes: Lanes,
        indices: Flat<'_>,
        out: &mut Storage,
    ) -> Result<()>;

    /// The reverse of [`take`](Self::take): adds `values`, of shape `[outer, indices, inner]` and
    /// not empty, to the given positions of the lanes of `target`. Indices may repeat. The dtype
    /// of both is neither `bool` nor a half. After an error `target` is thrown away.
    fn index_add(
        &self,
        values: Flat<'_>,
        lanes: Lanes,
        indices: Flat<'_>,
        target: &mut Storage,
    ) -> Result<()>;

    /// Multiplies `[batch…, m, k]` by `[batch…, k, n]`, where `k` is not 0.
    ///
    /// The batch shapes are equal, and strides may be anything, 0 and negative included. All three
    /// have one dtype, which is not `bool`.
    fn matmul(&self, lhs: View<'_>, rhs: View<'_>, out: &mut Storage) -> Result<()>;
}

/// Memory of an accelerator, which frees itself. Its owner downcasts it to its own type.
pub trait DeviceBuffer: Any + Send + Sync {}

/// A device other than the host. One value stands for it for as long as the process lives.
pub trait Accelerator: DenseKernels + RefUnwindSafe {
    /// The kind of device, as in `"cuda"`.
    fn family(&self) -> &'static str;

    /// Its number among those of its kind.
    fn ordinal(&self) -> usize;

    /// Memory with arbitrary contents. `bytes` may be 0.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn DeviceBuffer>>;

    /// Copies host bytes, of which there are some, to the whole of `out`.
    fn upload(&self, bytes: &[u8], out: &mut Storage) -> Result<()>;

    /// Copies elements, of which there are some, to the host.
    fn download(&self, input: Flat<'_>, bytes: &mut [u8]) -> Result<()>;

    /// Waits for all work given so far.
    fn synchronize(&self) -> Result<()>;

    /// Keeps a copy of integers on the host until they change, so that reading them takes no wait.
    fn keep_on_host(&self, storage: &Storage) -> Result<()>;

    /// Refuses real `values`, of which there are some, that are outside the domain of `op`.
    ///
    /// It never waits. Where the host cannot tell, the check stays *open*: the thread's next wait
    /// gives its error, and until then [`update`](Self::update) changes nothing if it has failed.
    fn check(&self, op: &'static str, domain: Domain, values: Flat<'_>) -> Result<()>;

    /// Checks positions or offsets, which are `i32` or `i64`, and gives them as `i64` that are in
    /// the domain in any case, with no negative ones. `None` if `values` are known to be so.
    fn confine(
        &self,
        op: &'static str,
        domain: Domain,
        values: Flat<'_>,
    ) -> Result<Option<Storage>>;

    /// Waits if this thread has open checks, and gives the error of one that failed. If it `keeps`
    /// the error, the next wait gives that again.
    fn close_checks(&self, keeps: bool) -> Result<()>;

    /// Closes the checks that `operands` may rest on, before `target` is changed by them. It need not
    /// wait for a target that was written after the last of them.
    fn close_checks_for(&self, target: Option<&Storage>, operands: &[&Storage]) -> Result<()>;

    /// The row-major results of a composite operation from a fused kernel. With `None` the device
    /// declines, and the operation's definition runs. The operands' values may be outside the
    /// operation's domain, which is checked apart.
    fn fused(&self, call: FusedCall<'_>) -> Result<Option<Vec<Storage>>>;

    /// Fills `out` with random numbers.
    fn draw(&self, draw: &Draw<'_>, out: &mut Storage) -> Result<()>;

    /// Whether it has the [update kernel](UpdateKernel::name) of this name. If not, the rule's
    /// definition runs. Every accelerator has `"assign"`.
    fn has_update(&self, name: &str) -> bool;

    /// Applies one step of an optimizer in place.
    ///
    /// The weight has a float dtype. The states have that dtype widened, and the weight's length or
    /// one number a row. The `f32` master copy of a half takes the step, and is rounded to the weight.
    fn update(
        &self,
        kernel: UpdateKernel,
        gradient: UpdateGradient<'_>,
        weight: &mut Storage,
        states: &mut [&mut Storage],
        master: Option<&mut Storage>,
    ) -> Result<()>;

    /// Multiplies a sparse matrix with at least one entry by row-major rows of `width`. Values,
    /// `dense` and `out` have one float dtype. Other dtypes go through the dense families.
    fn spmm(
        &self,
        matrix: CsrParts<'_>,
        dense: Flat<'_>,
        width: usize,
        out: &mut Storage,
    ) -> Result<()>;

    /// As [`spmm`](Self::spmm), for the transpose of a matrix with this many columns. Gives the
    /// ascending columns that have entries, in the dtype of the indices, and a row for each.
    fn transposed_spmm(
        &self,
        matrix: CsrParts<'_>,
        columns: usize,
        dense: Flat<'_>,
        width: usize,
    ) -> Result<[Storage; 2]>;

    /// Adds up, for each id, the weighted rows of `dense` of the bags that hold it. Gives the
    /// ascending ids in the dtype `index`, and a row for each. It may decline wide rows.
    fn sum_by_id(
        &self,
        bags: IdBags<'_>,
        dense: Flat<'_>,
        width: usize,
        index: DType,
    ) -> Result<Option<[Storage; 2]>>;

    /// The `indptr`, `indices` and `values` of the rows at `picks`, which are `i64` and in range.
    /// The values have any dtype, and the indices widen if they must.
    fn take_rows(&self, matrix: CsrParts<'_>, picks: Flat<'_>) -> Result<[Storage; 3]>;

    /// As [`spmm`](Self::spmm), for a matrix whose entries are row-major blocks of this shape,
    /// with at most [`LONGEST_RUN`](crate::sum::LONGEST_RUN) columns.
    fn bsr_mm(
        &self,
        matrix: CsrParts<'_>,
        block: [usize; 2],
        dense: Flat<'_>,
        width: usize,
        out: &mut Storage,
    ) -> Result<()>;

    /// Multiplies a semi-structured matrix by each row of `vectors`, which start their storage.
    /// The products are the columns of `out`, or its rows if `transposes`. All three are of one
    /// half type or `f32`, or else the factors are `i8` and `out` is `i32`.
    fn semi_mm(
        &self,
        matrix: SemiParts<'_>,
        vectors: Flat<'_>,
        transposes: bool,
        out: &mut Storage,
    ) -> Result<()>;

    /// Writes for each entry of `pattern`, whose values are not read, the dot product of its row
    /// of `lhs` and its column's row of `rhs`. Those rows are `width` long, which is not 0, and
    /// have the float dtype of `out`.
    fn sddmm(
        &self,
        pattern: CsrParts<'_>,
        lhs: Flat<'_>,
        rhs: Flat<'_>,
        width: usize,
        out: &mut Storage,
    ) -> Result<()>;
}
