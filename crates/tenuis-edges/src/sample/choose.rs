//! Choosing among one node's edges, each as likely as the others.

use tenuis_autograd::random::Generator;

use super::below;

/// Whether to pass over all of a node's `degree` edges. The other way to choose `count` distinct ones
/// compares each with those before it.
pub(super) fn repays_a_pass(count: usize, degree: usize) -> bool {
    count * count > 8 * degree
}

/// Fills `out` with distinct numbers below `degree`, which must be larger than its length.
#[inline]
pub(super) fn distinct(generator: &mut Generator, degree: usize, out: &mut [u32]) {
    if repays_a_pass(out.len(), degree) {
        // Knuth's selection sampling: each is taken with the chance of those wanted among those left.
        let (mut next, mut taken) = (0, 0);
        while taken < out.len() {
            out[taken] = next as u32;
            taken += usize::from(below(generator, degree - next) < out.len() - taken);
            next += 1;
        }
        return;
    }
    // Floyd's algorithm: a repeat gives way to the highest number, which no earlier draw could reach.
    for (taken, highest) in (degree - out.len()..degree).enumerate() {
        let drawn = below(generator, highest + 1) as u32;
        out[taken] = if out[..taken].contains(&drawn) { highest as u32 } else { drawn };
    }
}
