//! The host's side of each kernel family: a module for each file of `cuda/`, which picks a kernel,
//! cuts the work and launches.

mod arguments;
mod attention;
mod batch;
mod blocked;
mod chain;
mod check;
mod fused;
mod index;
mod map;
mod matmul;
mod norms;
mod pairwise;
mod random;
mod rearrange;
mod reduce;
mod sampled;
mod scan;
mod segments;
mod semi;
mod softmax;
mod sort;
mod transpose;
mod update;
mod walk;

use tenuis_core::backend::ReduceOp;
use tenuis_core::device::{
    Accelerator, CsrParts, DenseKernels, DeviceBuffer, Domain, Draw, Flat, FusedCall, IdBags,
    Input, Lanes, Link, MapFn, SemiParts, UpdateGradient, UpdateKernel, View,
};
use tenuis_core::kernel::{Layout, Storage};
use tenuis_core::{DType, Device, Result, Side};

pub(crate) use self::arguments::{Array, BLOCK_SIZE, Pointer};
pub(crate) use self::semi::Verdicts;
use crate::gpu::{FAMILY, Gpu};
use crate::memory::{Facts, Memory, read_on_host};

impl DenseKernels for Gpu {
    fn map(
        &self,
        function: MapFn,
        compute: DType,
        inputs: &[Input<'_>],
        out: &mut Storage,
        layout: &Layout,
    ) -> Result<()> {
        Memory::of(out).will_change();
        map::map(self, function, compute, inputs, View { storage: out, layout })?;
        if let (MapFn::Identity, &[Input::Array(source)]) = (function, inputs)
            && compute == out.dtype()
            && layout.size() == out.len()
        {
            Memory::of(out).learn(Facts::of_cast(source, compute));
        }
        Ok(())
    }

    fn chain(
        &self,
        links: &[Link],
        precision: DType,
        inputs: &[Input<'_>],
        out: &mut Storage,
        layout: &Layout,
    ) -> Result<()> {
        Memory::of(out).will_change();
        chain::chain(self, links, precision, inputs, View { storage: out, layout })
    }

    fn iota(&self, out: &mut Storage) -> Result<()> {
        index::iota(self, out.len(), (&mut *out).into())?;
        Memory::of(out).learn(Facts::of_positions(out.len()));
        Ok(())
    }

    fn reduce(&self, op: ReduceOp, input: Flat<'_>, lanes: Lanes, out: &mut Storage) -> Result<()> {
        reduce::reduce(self, op, input.into(), lanes, out.into())
    }

    fn arg_reduce(
        &self,
        op: ReduceOp,
        input: Flat<'_>,
        lanes: Lanes,
        out: &mut Storage,
    ) -> Result<()> {
        reduce::arg_reduce(self, op, input.into(), lanes, out.into())
    }

    fn scan(&self, op: ReduceOp, input: Flat<'_>, lanes: Lanes, out: &mut Storage) -> Result<()> {
        scan::scan(self, op, input.into(), lanes, out.into())
    }

    fn segment_reduce(
        &self,
        op: ReduceOp,
        input: Flat<'_>,
        width: usize,
        offsets: Flat<'_>,
        out: &mut Storage,
    ) -> Result<()> {
        segments::segment_reduce(self, op, input, width, offsets, out.into())
    }

    fn argsort(
        &self,
        input: Flat<'_>,
        row_len: usize,
        descending: bool,
        keep: usize,
        out: &mut Storage,
    ) -> Result<()> {
        sort::argsort(self, input, row_len, descending, keep, out.into())
    }

    fn search_sorted(
        &self,
        sorted: Flat<'_>,
        needles: Flat<'_>,
        side: Side,
        out: &mut Storage,
    ) -> Result<()> {
        let (sorted, needles) = ((sorted.into(), sorted.len), (needles.into(), needles.len));
        sort::search_sorted(self, sorted, needles, side, out.into())
    }

    fn nonzero(&self, mask: Flat<'_>) -> Result<Storage> {
        index::nonzero(self, mask)
    }

    fn take(
        &self,
        input: Flat<'_>,
        lanes: Lanes,
        indices: Flat<'_>,
        out: &mut Storage,
    ) -> Result<()> {
        index::take(self, input.into(), lanes, indices, (&mut *out).into())?;
        Memory::of(out).rests_on_checks();
        Memory::of(out).learn(Facts::of_gather(input.storage));
        Ok(())
    }

    fn index_add(
        &self,
        values: Flat<'_>,
        lanes: Lanes,
        indices: Flat<'_>,
        target: &mut Storage,
    ) -> Result<()> {
        index::index_add(self, values.into(), lanes, indices, (&mut *target).into())?;
        Memory::of(target).rests_on_checks();
        Ok(())
    }

    fn matmul(&self, lhs: View<'_>, rhs: View<'_>, out: &mut Storage) -> Result<()> {
        matmul::matmul(self, lhs, rhs, out.into())
    }
}

impl Accelerator for Gpu {
    fn family(&self) -> &'static str {
        FAMILY
    }

    fn ordinal(&self) -> usize {
        self.ordinal
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn DeviceBuffer>> {
        Ok(Box::new(Memory::new(self, bytes)?))
    }

    fn upload(&self, bytes: &[u8], out: &mut Storage) -> Result<()> {
        self.heed_other_threads()?;
        self.context.upload(bytes, Array::from(&mut *out).address())?;
        Memory::of(out).learn(Facts::of_upload(bytes, out.dtype())?);
        Ok(())
    }

    fn download(&self, input: Flat<'_>, bytes: &mut [u8]) -> Result<()> {
        let from_copy = read_on_host(input, |copy| bytes.copy_from_slice(copy.as_slice()));
        from_copy.map_or_else(|| self.read(input.into(), bytes), Ok)
    }

    fn synchronize(&self) -> Result<()> {
        self.context.synchronize()?;
        self.after_wait()
    }

    fn keep_on_host(&self, storage: &Storage) -> Result<()> {
        if read_on_host(storage.flat(), |_| ()).is_none() {
            let copy = Storage::transfer(storage.flat(), &Device::cpu())?;
            Memory::of(storage).learn(Memory::of(storage).facts().with_copy(copy));
        }
        Ok(())
    }

    fn check(&self, op: &'static str, domain: Domain, values: Flat<'_>) -> Result<()> {
        check::check(self, op, domain, values)
    }

    fn confine(
        &self,
        op: &'static str,
        domain: Domain,
        values: Flat<'_>,
    ) -> Result<Option<Storage>> {
        check::confine(self, op, domain, values)
    }

    fn close_checks(&self, keeps: bool) -> Result<()> {
        self.wait_for_checks(keeps)
    }

    fn close_checks_for(&self, target: Option<&Storage>, operands: &[&Storage]) -> Result<()> {
        operands.iter().for_each(|operand| Memory::of(operand).will_read());
        if target.is_some_and(|target| Memory::of(target).is_newer_than_checks()) {
            return Ok(());
        }
        self.wait_for_checks(false)
    }

    fn fused(&self, call: FusedCall<'_>) -> Result<Option<Vec<Storage>>> {
        let results = fused::fused(self, call)?;
        results.iter().flatten().for_each(|result| Memory::of(result).rests_on_checks());
        Ok(results)
    }

    fn draw(&self, draw: &Draw<'_>, out: &mut Storage) -> Result<()> {
        Memory::of(out).will_change();
        random::draw(self, draw, out)
    }

    fn has_update(&self, name: &str) -> bool {
        update::has_update(name)
    }

    fn update(
        &self,
        kernel: UpdateKernel,
        gradient: UpdateGradient<'_>,
        weight: &mut Storage,
        states: &mut [&mut Storage],
        master: Option<&mut Storage>,
    ) -> Result<()> {
        for state in states.iter().chain(&master) {
            Memory::of(state).will_change();
        }
        update::update(self, kernel, gradient, weight, states, master)
    }

    fn spmm(
        &self,
        matrix: CsrParts<'_>,
        dense: Flat<'_>,
        width: usize,
        out: &mut Storage,
    ) -> Result<()> {
        if batch::suits(matrix, width) {
            return batch::spmm(self, matrix, dense, width, out.into());
        }
        segments::spmm(self, matrix, dense, width, out.into())
    }

    fn transposed_spmm(
        &self,
        matrix: CsrParts<'_>,
        columns: usize,
        dense: Flat<'_>,
        width: usize,
    ) -> Result<[Storage; 2]> {
        rearrange::transposed_spmm(self, matrix, columns, dense, width)
    }

    fn sum_by_id(
        &self,
        bags: IdBags<'_>,
        dense: Flat<'_>,
        width: usize,
        index: DType,
    ) -> Result<Option<[Storage; 2]>> {
        batch::sum_by_id(self, bags, dense, width, index)
    }

    fn take_rows(&self, matrix: CsrParts<'_>, picks: Flat<'_>) -> Result<[Storage; 3]> {
        rearrange::take_rows(self, matrix, picks)
    }

    fn bsr_mm(
        &self,
        matrix: CsrParts<'_>,
        block: [usize; 2],
        dense: Flat<'_>,
        width: usize,
        out: &mut Storage,
    ) -> Result<()> {
        blocked::bsr_mm(self, matrix, block, dense, width, out.into())
    }

    fn semi_mm(
        &self,
        matrix: SemiParts<'_>,
        vectors: Flat<'_>,
        transposes: bool,
        out: &mut Storage,
    ) -> Result<()> {
        semi::semi_mm(self, matrix, vectors, transposes, out.into())
    }

    fn sddmm(
        &self,
        pattern: CsrParts<'_>,
        lhs: Flat<'_>,
        rhs: Flat<'_>,
        width: usize,
        out: &mut Storage,
    ) -> Result<()> {
        sampled::sddmm(self, pattern, lhs, rhs, width, out.into())
    }
}
