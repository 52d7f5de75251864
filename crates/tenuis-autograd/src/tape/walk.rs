//! The backward pass: visit the nodes from the newest to the oldest, and hand each the sum of what
//! its users sent it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;
use tenuis_core::{Result, bail, ensure};
use tenuis_sparse::prelude::*;

use super::no_grad;
use super::node::{Kind, Node, Origin, Record, RecordedOp};
use crate::derivative::{
    Accumulator, Contribution, SavedInput, SavedValues, composite_derivatives, custom_derivatives,
    derivatives, seed_of,
};
use crate::{Gradients, Tensor};

pub(crate) fn backward(loss: &Tensor) -> Result<Gradients> {
    let Some((root, seed)) = seed(loss)? else {
        bail!(
            Gradient,
            "the loss depends on no parameter; make one with `Tensor::param`, outside `no_grad`"
        )
    };
    let mut gradients = Gradients::default();
    let mut walk = Walk::new(&root, seed, |node| matches!(node.kind, Kind::Param(..)))?;
    let mut params = BTreeSet::new();
    ensure!(
        walk.0
            .values()
            .filter_map(|visit| visit.node.version())
            .all(|version| params.insert(version.param)),
        Gradient,
        "the loss uses a parameter from both before and after a change; `detach` what is older"
    );
    no_grad(|| {
        while let Some((node, mut sums)) = walk.next_node()? {
            if let (Kind::Param(_, template, _), Some(version)) = (&node.kind, node.version()) {
                let zeros = || template.zeros().map(Tensor::from);
                gradients.insert(version, finish(sums.pop().flatten(), zeros)?.detach());
            } else if let Some(record) = node.record().and_then(|mut record| record.take()) {
                walk.send_back(&node, *record, sums)?;
            }
        }
        Ok(gradients)
    })
}

pub(crate) fn grad(y: &Tensor, wrt: &[&Tensor]) -> Result<Vec<Tensor>> {
    let mut targets: BTreeMap<u64, Vec<(usize, usize)>> = BTreeMap::new();
    for (position, x) in wrt.iter().enumerate() {
        let Some(Origin { node, output }) = &x.origin else {
            bail!(
                Gradient,
                "input {position} depends on no parameter; make it with `Tensor::param`"
            )
        };
        ensure!(
            !node.version().is_some_and(|version| version.param.is_shard),
            Gradient,
            "input {position} is a shard, whose gradient comes from all ranks; \
             use `backward` and `Group::average_gradients`"
        );
        targets.entry(node.number).or_default().push((position, *output));
    }
    let mut found = vec![None; wrt.len()];
    if let Some((root, seed)) = seed(y)? {
        let mut walk = Walk::new(&root, seed, |node| targets.contains_key(&node.number))?;
        while let Some((node, sums)) = walk.next_node()? {
            for &(position, output) in targets.get(&node.number).into_iter().flatten() {
                found[position] = sums.get(output).cloned().flatten();
            }
            if let Some(record) = node.record().and_then(|record| record.clone()) {
                walk.send_back(&node, *record, sums)?;
            }
        }
    }
    found.into_iter().zip(wrt).map(|(sum, &x)| finish(sum, || x.zeros_like())).collect()
}

/// Where the walk starts and with what, unless `y` is a constant.
fn seed(y: &Tensor) -> Result<Option<(Origin, Tensor)>> {
    let one = seed_of(y)?;
    Ok(y.origin.clone().map(|origin| (origin, one)))
}

fn finish(sum: Option<Tensor>, zeros: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
    sum.map_or_else(zeros, |gradient| gradient.contiguous())
}

/// The gradient of each output of a node, as far as any has one.
type Sums = SmallVec<[Option<Tensor>; 1]>;

/// The nodes between a result and the targets that are yet to be visited.
struct Walk(BTreeMap<u64, Visit>);

struct Visit {
    node: Arc<Node>,
    sums: Vec<Accumulator<Tensor>>,
}

impl Walk {
    fn new(root: &Origin, seed: Tensor, is_target: impl Fn(&Node) -> bool) -> Result<Self> {
        let (mut reached, mut unseen) = (BTreeMap::new(), vec![&root.node]);
        while let Some(node) = unseen.pop() {
            if reached.insert(node.number, node).is_none() {
                unseen.extend(node.origins.iter().flatten().map(|origin| &origin.node));
            }
        }
        let mut walk = Self(BTreeMap::new());
        for (number, node) in reached {
            ensure!(
                !matches!(node.kind, Kind::Unsure),
                Gradient,
                "a part of this was not recorded, since its rayon worker was waiting inside \
                 `no_grad`; call `no_grad` inside parallel tasks and not around them, or `detach` \
                 what is to be a constant"
            );
            let leads_on = node.origins.iter().any(|origin| walk.wants(origin.as_ref()));
            ensure!(
                !leads_on || node.record().is_some_and(|record| record.is_some()),
                Gradient,
                "an earlier `backward` has freed this graph; compute the loss again, or use `grad`"
            );
            if leads_on || is_target(node) {
                walk.0.insert(number, Visit { node: Arc::clone(node), sums: Vec::new() });
            }
        }
        if let Some(sum) = walk.sum_for(root) {
            sum.add(Contribution::Whole(seed))?;
        }
        Ok(walk)
    }

    fn wants(&self, origin: Option<&Origin>) -> bool {
        origin.is_some_and(|origin| self.0.contains_key(&origin.node.number))
    }

    fn sum_for(&mut self, origin: &Origin) -> Option<&mut Accumulator<Tensor>> {
        let sums = &mut self.0.get_mut(&origin.node.number)?.sums;
        sums.resize_with(sums.len().max(origin.output + 1), Accumulator::default);
        sums.get_mut(origin.output)
    }

    fn next_node(&mut self) -> Result<Option<(Arc<Node>, Sums)>> {
        let Some((_, Visit { node, sums })) = self.0.pop_last() else { return Ok(None) };
        Ok(Some((node, sums.into_iter().map(Accumulator::total).collect::<Result<_>>()?)))
    }

    /// Sends the gradients of a node's outputs on to its inputs.
    fn send_back(&mut self, node: &Arc<Node>, record: Record, mut sums: Sums) -> Result<()> {
        let wanted: SmallVec<[bool; 4]> =
            node.origins.iter().map(|origin| self.wants(origin.as_ref())).collect();
        if sums.iter().all(Option::is_none) || !wanted.contains(&true) {
            return Ok(());
        }
        let attach = |(input, origin): (SavedInput<Array>, &Option<Origin>)| {
            input.map(|array| Tensor::with_origin(array, origin.clone()))
        };
        let inputs: SmallVec<[_; 2]> =
            record.inputs.into_iter().zip(&node.origins).map(attach).collect();
        let this = Origin { node: Arc::clone(node), output: 0 };
        let mut outputs =
            record.outputs.into_iter().enumerate().map(|(at, array)| this.sibling(at, array));
        let (name, contributions) = match &record.op {
            RecordedOp::Basic(op) => {
                let Some(g) = sums.pop().flatten() else { return Ok(()) };
                let saved = SavedValues { inputs: &inputs, output: outputs.next() };
                (op.name(), derivatives(op, &saved, &g, &wanted))
            }
            RecordedOp::Composite(op, results) => {
                let outputs: SmallVec<[_; 1]> = outputs.collect();
                sums.resize(*results, None);
                (op.rules().name(), composite_derivatives(op, &inputs, &outputs, &sums, &wanted))
            }
            RecordedOp::Custom(op) => {
                let outputs: Vec<_> = outputs.collect();
                sums.resize(outputs.len(), None);
                (op.name(), custom_derivatives(&**op, &inputs, &outputs, &sums, &wanted))
            }
        };
        for (position, contribution) in contributions
            .map_err(|error| error.context(format_args!("the derivative of {name}")))?
        {
            if let Some(origin) = &node.origins[position]
                && let Some(sum) = self.sum_for(origin)
            {
                sum.add(match origin.rows_beyond(&inputs[position].signature.ty.shape) {
                    Some(rows) => for_grown_table(contribution, rows)?,
                    None => contribution,
                })?;
            }
        }
        Ok(())
    }
}

fn for_grown_table(part: Contribution<Tensor>, rows: usize) -> Result<Contribution<Tensor>> {
    let mut alone = Accumulator::default();
    alone.add(part)?;
    alone.total()?.expect("it has a contribution").for_rows(rows).map(Contribution::Whole)
}
