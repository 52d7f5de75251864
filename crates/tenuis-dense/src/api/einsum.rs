//! Einstein's notation, as a sequence of matrix products.

use smallvec::SmallVec;
use tenuis_core::backend::{Dims, Tuple, element_count};
use tenuis_core::{Result, Shape, bail, ensure};

use super::reshape::reshaped;
use crate::prelude::*;
use crate::primitive::Primitive;

/// What an axis is known by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// One that `...` stands for, counted back from the last of those.
    Batch(isize),
    Letter(char),
}

type Labels = SmallVec<[Label; 8]>;

/// An array, and the label of each of its axes.
struct Term<V> {
    array: V,
    labels: Labels,
}

pub(super) fn einsum<V: ArrayLike>(equation: &str, operands: &[&V]) -> Result<V> {
    let (inputs, output) = parse(equation, operands)?;
    let lens = Lens::of(&inputs, operands)?;
    let dtype = operands.iter().fold(DType::Bool, |dtype, x| dtype.promote(x.dtype()));
    let term =
        |(x, labels): (&&V, Labels)| Term { array: x.cast(dtype)?, labels }.simplified(&lens);
    let mut terms = operands.iter().zip(inputs).map(term).collect::<Result<Vec<_>>>()?;
    while terms.len() > 1 {
        let [first, second] = cheapest_pair(&terms, &output, &lens);
        let needed = needed_after(&terms, [first, second], &output);
        let (right, left) = (terms.remove(second), terms.remove(first));
        terms.push(contract(left, right, &needed)?);
    }
    let result = terms.remove(0).summed(|label| output.contains(label))?.arranged(&output)?;
    // One operand that is only rearranged stays a view.
    let is_view = operands.len() == 1 && output.len() == operands[0].ndim();
    if is_view { Ok(result) } else { result.contiguous() }
}

/// The labels of each operand, and of the result.
fn parse<V: ArrayLike>(equation: &str, operands: &[&V]) -> Result<(Vec<Labels>, Labels)> {
    let (inputs, output) =
        equation.split_once("->").map_or((equation, None), |(a, b)| (a, Some(b)));
    let (named, given) = (inputs.split(',').count(), operands.len());
    ensure!(named == given, Value, "`{equation}` takes {named} operands, not {given}");
    let of_operand = |(text, x): (&str, &&V)| {
        let labels = labels(text, |letters| x.ndim().saturating_sub(letters))?;
        let (text, shape) = (text.trim(), Tuple(x.shape()));
        ensure!(
            labels.len() == x.ndim(),
            Shape,
            "`{text}` does not name the axes of shape {shape}"
        );
        Ok(labels)
    };
    let inputs = inputs.split(',').zip(operands).map(of_operand).collect::<Result<Vec<_>>>()?;
    let mut all: Labels = inputs.iter().flatten().copied().collect();
    all.sort_unstable();
    let kinds = || all.chunk_by(|a, b| a == b);
    let is_batch = |same: &&[Label]| matches!(same[0], Label::Batch(_));
    let Some(output) = output else {
        let kept = kinds().filter(|same| same.len() == 1 || is_batch(same));
        return Ok((inputs, kept.map(|same| same[0]).collect()));
    };
    let output = labels(output, |_| kinds().filter(is_batch).count())?;
    for (at, label) in output.iter().enumerate() {
        let Label::Letter(letter) = label else { continue };
        ensure!(
            all.contains(label),
            Value,
            "the result of `{equation}` has `{letter}`, but no operand does"
        );
        ensure!(
            !output[..at].contains(label),
            Value,
            "the result of `{equation}` has `{letter}` twice"
        );
    }
    Ok((inputs, output))
}

/// `batch_rank` says how many axes `...` stands for beside so many letters.
fn labels(text: &str, batch_rank: impl FnOnce(usize) -> usize) -> Result<Labels> {
    let letters = |part: &str| {
        let letter = |symbol: char| match symbol.is_alphabetic() {
            true => Ok(Label::Letter(symbol)),
            false => {
                bail!(Value, "`{}` may have letters and one `...`, but has `{symbol}`", text.trim())
            }
        };
        part.chars()
            .filter(|symbol| !symbol.is_whitespace())
            .map(letter)
            .collect::<Result<Labels>>()
    };
    let Some((before, after)) = text.split_once("...") else { return letters(text) };
    let (before, after) = (letters(before)?, letters(after)?);
    let batch = (-(batch_rank(before.len() + after.len()) as isize)..0).map(Label::Batch);
    Ok(before.into_iter().chain(batch).chain(after).collect())
}

/// The length that each label has once its axes are broadcast.
struct Lens(SmallVec<[(Label, usize); 8]>);

impl Lens {
    fn of<V: ArrayLike>(inputs: &[Labels], operands: &[&V]) -> Result<Self> {
        let mut lens = SmallVec::<[(Label, usize); 8]>::new();
        for (labels, x) in inputs.iter().zip(operands) {
            for (axis, (&label, &len)) in labels.iter().zip(x.shape()).enumerate() {
                let Some((_, known)) = lens.iter_mut().find(|known| known.0 == label) else {
                    lens.push((label, len));
                    continue;
                };
                let twin = labels[..axis]
                    .iter()
                    .position(|&other| other == label)
                    .map(|twin| x.shape()[twin]);
                if twin.map_or(len != *known && len != 1 && *known != 1, |twin| twin != len) {
                    let name = if let Label::Letter(letter) = label {
                        letter.into()
                    } else {
                        "...".to_owned()
                    };
                    bail!(
                        Shape,
                        "`{name}` has length {len} in shape {}, but also length {}",
                        Tuple(x.shape()),
                        twin.unwrap_or(*known)
                    );
                }
                *known = if len == 1 { *known } else { len };
            }
        }
        Ok(Self(lens))
    }

    fn get(&self, label: Label) -> usize {
        self.0.iter().find(|known| known.0 == label).map_or(1, |known| known.1)
    }

    /// The elements of an array with those labels that pass a test.
    fn size(&self, has: impl Fn(&Label) -> bool) -> f64 {
        self.0.iter().filter(|known| has(&known.0)).map(|known| known.1 as f64).product()
    }
}

impl<V: ArrayLike> Term<V> {
    /// Without the axes that are to be broadcast, and with the diagonal of those that share a label.
    fn simplified(mut self, lens: &Lens) -> Result<Self> {
        for axis in (0..self.labels.len()).rev() {
            if self.array.shape()[axis] != lens.get(self.labels[axis]) {
                self.array = self.array.squeeze(axis as isize)?;
                self.labels.remove(axis);
            }
        }
        let twins = |labels: &Labels| {
            (0..labels.len()).find_map(|second| {
                labels[..second]
                    .iter()
                    .position(|&label| label == labels[second])
                    .map(|first| [first, second])
            })
        };
        while let Some([first, second]) = twins(&self.labels) {
            let matrices =
                self.array.moveaxis(second as isize, -1)?.moveaxis(first as isize, -2)?;
            self.array = matrices.diagonal(0)?;
            self.labels.remove(second);
            self.labels[first..].rotate_left(1);
        }
        Ok(self)
    }

    /// Summed over the axes that do not stay.
    fn summed(mut self, stays: impl Fn(&Label) -> bool) -> Result<Self> {
        let axes = Vec::from_iter(
            (0..)
                .zip(&self.labels)
                .filter(|(_, label)| !stays(label))
                .map(|(axis, _)| axis as isize),
        );
        if !axes.is_empty() {
            self.array = self.array.sum(axes)?.cast(self.array.dtype())?;
            self.labels.retain(|label| stays(label));
        }
        Ok(self)
    }

    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    fn lens(&self, labels: &[Label]) -> Dims {
        labels
            .iter()
            .map(|label| self.axis(label).map_or(1, |axis| self.array.shape()[axis]))
            .collect()
    }

    /// The array with its axes in this order, and one of length 1 for each label that it lacks.
    fn arranged(&self, labels: &[Label]) -> Result<V> {
        let order = labels.iter().filter_map(|label| self.axis(label)).map(|axis| axis as isize);
        reshaped(
            &self.array.permute(order.collect::<SmallVec<[_; 8]>>())?,
            self.lens(labels)[..].into(),
        )
    }

    /// A batch of matrices.
    fn matrices(&self, batch: &[Label], rows: &[Label], columns: &[Label]) -> Result<V> {
        let matrix = [element_count(&self.lens(rows))?, element_count(&self.lens(columns))?];
        let order: Labels = batch.iter().chain(rows).chain(columns).copied().collect();
        reshaped(&self.arranged(&order)?, self.lens(batch).into_iter().chain(matrix).collect())
    }
}

/// The labels that the result and the other terms have, in that order.
fn needed_after<V>(terms: &[Term<V>], pair: [usize; 2], output: &Labels) -> Labels {
    let others = terms.iter().enumerate().filter(|(at, _)| !pair.contains(at));
    let mut needed = output.clone();
    for label in others.flat_map(|(_, term)| &term.labels) {
        if !needed.contains(label) {
            needed.push(*label);
        }
    }
    needed
}

/// The two terms whose product frees the most memory, and of those the one with the least work.
fn cheapest_pair<V>(terms: &[Term<V>], output: &Labels, lens: &Lens) -> [usize; 2] {
    let cost = |pair: [usize; 2]| {
        let ([a, b], needed) =
            (pair.map(|at| &terms[at].labels), needed_after(terms, pair, output));
        let is_in_either = |label: &Label| a.contains(label) || b.contains(label);
        let result = lens.size(|label| is_in_either(label) && needed.contains(label));
        let freed = lens.size(|label| a.contains(label)) + lens.size(|label| b.contains(label));
        (result - freed, lens.size(is_in_either))
    };
    let pairs = (1..terms.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    let cheaper = |best, pair| if cost(pair) < cost(best) { pair } else { best };
    pairs.reduce(cheaper).expect("there are two terms")
}

/// The product of two terms, summed over the labels that are not needed.
fn contract<V: ArrayLike>(a: Term<V>, b: Term<V>, needed: &Labels) -> Result<Term<V>> {
    let a = a.summed(|label| needed.contains(label) || b.labels.contains(label))?;
    let b = b.summed(|label| needed.contains(label) || a.labels.contains(label))?;
    let those = |all: &Labels, test: &dyn Fn(&Label) -> bool| {
        all.iter().copied().filter(test).collect::<Labels>()
    };
    let batch = those(needed, &|label| a.labels.contains(label) && b.labels.contains(label));
    let inner = those(&a.labels, &|label| !needed.contains(label));
    let rows = those(&a.labels, &|label| !b.labels.contains(label));
    let columns = those(&b.labels, &|label| !a.labels.contains(label));

    let is_sparse = a.array.has_pattern() || b.array.has_pattern();
    if inner.is_empty() || (is_sparse && rows.is_empty() && columns.is_empty()) {
        let labels = match inner.is_empty() {
            true => those(needed, &|label| a.labels.contains(label) || b.labels.contains(label)),
            false => a.labels.clone(),
        };
        let array = a.arranged(&labels)?.try_mul(b.arranged(&labels)?)?;
        return Term { array, labels }.summed(|label| needed.contains(label));
    }
    // Whichever order of the factors gives the axes as they are needed saves a copy.
    let place = |labels: &Labels| needed.iter().position(|label| labels.contains(label));
    let swaps = !columns.is_empty() && place(&columns) < place(&rows);
    let (a, rows, b, columns) = if swaps { (b, columns, a, rows) } else { (a, rows, b, columns) };
    let factors = [&a.matrices(&batch, &rows, &inner)?, &b.matrices(&batch, &inner, &columns)?];
    let shape: Shape =
        [a.lens(&batch), a.lens(&rows), b.lens(&columns)].into_iter().flatten().collect();
    let array = reshaped(&V::apply(Primitive::MatMul, &factors)?, shape)?;
    Ok(Term { array, labels: [batch, rows, columns].into_iter().flatten().collect() })
}
