//! `einsum` against a loop over every value of its letters.

use tenuis_dense::ErrorKind::{Shape, Value};
use tenuis_dense::prelude::*;

use crate::random::{Values, cases};
use crate::{assert_fails, counting};

const LETTERS: [char; 5] = ['a', 'b', 'c', 'D', 'e'];

#[test]
fn any_equation() {
    cases(100, |random| {
        let lens = LETTERS.map(|_| random.pick(&[1, 2, 3, 4]));
        let mut term = |_| Vec::from_iter((0..random.below(4)).map(|_| random.below(5)));
        let mut inputs = Vec::from_iter((0..4).map(&mut term));
        inputs.truncate(1 + random.below(4));
        let used = |letter: &usize| inputs.iter().any(|input| input.contains(letter));
        let order = random.permutation(5).into_iter();
        let output = Vec::from_iter(order.filter(|letter| used(letter) && random.one_in(2)));
        let shape = |letters: &[usize]| Vec::from_iter(letters.iter().map(|&letter| lens[letter]));
        let operands =
            inputs.iter().map(|input| random.array(&shape(input), DType::I64, Values::Whole));
        let operands = Vec::from_iter(operands);

        let mut due = vec![0; shape(&output).iter().product()];
        let all = Vec::from_iter((0..5).map(|letter| if used(&letter) { lens[letter] } else { 1 }));
        let add_term = |values: &[usize]| {
            let at =
                |letters: &[usize]| Vec::from_iter(letters.iter().map(|&letter| values[letter]));
            let factors =
                operands.iter().zip(&inputs).map(|(x, input)| x.get::<i64>(at(input)).unwrap());
            let place =
                output.iter().fold(0, |place, &letter| place * lens[letter] + values[letter]);
            due[place] += factors.product::<i64>();
            true
        };
        Dense::from_fn(all, add_term).unwrap();

        let spell =
            |letters: &Vec<usize>| String::from_iter(letters.iter().map(|&letter| LETTERS[letter]));
        let equation =
            format!("{} -> {}", Vec::from_iter(inputs.iter().map(spell)).join(","), spell(&output));
        let due = Dense::from_vec(due, shape(&output)).unwrap();
        assert_eq!(Dense::einsum(&equation, &operands).unwrap(), due, "{equation}");
    });
}

#[test]
fn a_chain_starts_with_its_smallest_product() -> Result<()> {
    // From the left, the first product would have 10¹² elements.
    let column = Dense::ones([1_000_000, 1], DType::F64)?;
    let chain = Dense::einsum("ij,kj,kl->il", &[&column; 3])?;
    assert_eq!(chain, column * 1e6);
    Ok(())
}

#[test]
fn mistakes() {
    let x = counting(&[2, 3]);
    assert_fails(Dense::einsum("ij,jk", &[&x]), Value, "einsum: `ij,jk` takes 2 operands, not 1");
    assert_fails(
        Dense::einsum("ij,jk", &[&x, &x]),
        Shape,
        "`j` has length 2 in shape [2, 3], but also length 3",
    );
    assert_fails(Dense::einsum("ii", &[&x]), Shape, "`i` has length 3");
    assert_fails(Dense::einsum("ijk...", &[&x]), Shape, "does not name the axes of shape [2, 3]");
    assert_fails(Dense::einsum("ij->k", &[&x]), Value, "has `k`, but no operand does");
    assert_fails(Dense::einsum("ij->ii", &[&x]), Value, "has `i` twice");
    assert_fails(Dense::einsum("i.->i", &[&x]), Value, "but has `.`");
}
