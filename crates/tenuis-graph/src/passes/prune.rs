//! Dropping what no output needs.

use std::sync::Arc;

use crate::ir::{Body, Loop, Op, Reach};

pub(super) fn prune(body: &Body) -> Body {
    only_outputs(body, &body.outputs)
}

/// The part of a body that computes these values, from all of its inputs.
pub(crate) fn only_outputs(body: &Body, outputs: &[usize]) -> Body {
    let mut reach = Reach::new(body, false);
    outputs.iter().for_each(|&output| drop(reach.mark(output)));
    kept(body, &reach, &Vec::from_iter(0..body.inputs), outputs)
}

fn kept(old: &Body, reach: &Reach, inputs: &[usize], outputs: &[usize]) -> Body {
    let mut new = Body::taking(inputs.iter().map(|&input| old.values[input].clone()));
    let mut renamed = vec![usize::MAX; old.values.len()];
    inputs.iter().zip(0..).for_each(|(&input, value)| renamed[input] = value);
    for (position, node) in old.nodes.iter().enumerate() {
        let is_used = |result: usize| reach.has(node.results.start + result);
        let (operands, results) = (0..node.operands.len(), 0..node.results.len());
        let Kept { op, operands, results } = match &node.op {
            _ if !results.clone().any(is_used) => continue,
            Op::Loop(it) => kept_loop(it, reach.inside(position, 0), operands.len(), is_used),
            Op::Cond(branches) => kept_cond(
                branches,
                [0, 1].map(|at| reach.inside(position, at)),
                results.filter(|&at| is_used(at)).collect(),
            ),
            op => Kept { op: op.clone(), operands: operands.collect(), results: results.collect() },
        };
        let results = results.iter().map(|result| node.results.start + result);
        let operands = operands.iter().map(|&at| renamed[node.operands[at]]);
        let values = new.push(op, operands, results.clone().map(|value| old.values[value].clone()));
        results.zip(values).for_each(|(old, new)| renamed[old] = new);
    }
    new.outputs = outputs.iter().map(|&value| renamed[value]).collect();
    new
}

/// What is left of a node, with the positions of the operands and results that it still has.
struct Kept {
    op: Op,
    operands: Vec<usize>,
    results: Vec<usize>,
}

fn kept_loop(it: &Loop, reach: &Reach, operands: usize, is_used: impl Fn(usize) -> bool) -> Kept {
    let inputs: Vec<_> = (0..it.body.inputs).filter(|&input| reach.has(input)).collect();
    let below = |end: usize| inputs.partition_point(|&input| input < end);
    let (carried, varying) = (below(it.carried), below(it.carried + it.scanned));
    let gathered = (0..it.gathered.len()).filter(|at| is_used(1 + it.carried + at));
    let given: Vec<_> = inputs[..carried]
        .iter()
        .copied()
        .chain(gathered.clone().map(|at| it.carried + at))
        .collect();
    let outputs: Vec<_> = given.iter().map(|&at| it.body.outputs[at]).chain(it.test()).collect();
    let smaller = Loop {
        schedule: it.schedule,
        body: kept(&it.body, reach, &inputs, &outputs),
        carried,
        scanned: varying - carried,
        gathered: gathered.map(|at| it.gathered[at]).collect(),
    };
    Kept {
        op: Op::Loop(Arc::new(smaller)),
        operands: inputs.iter().copied().chain(it.body.inputs..operands).collect(),
        results: [0].into_iter().chain(given.iter().map(|at| 1 + at)).collect(),
    }
}

fn kept_cond(branches: &[Body; 2], reaches: [&Reach; 2], results: Vec<usize>) -> Kept {
    let is_used = |&input: &usize| reaches.iter().any(|reach| reach.has(input));
    let inputs: Vec<_> = (0..branches[0].inputs).filter(is_used).collect();
    let smaller = [0, 1].map(|at| {
        let outputs: Vec<_> = results.iter().map(|&result| branches[at].outputs[result]).collect();
        kept(&branches[at], reaches[at], &inputs, &outputs)
    });
    let operands = [0].into_iter().chain(inputs.iter().map(|input| 1 + input)).collect();
    Kept { op: Op::Cond(Arc::new(smaller)), operands, results }
}
