//! Which items each user likes.
//!
//! `PREFIX.train.txt` and `PREFIX.test.txt` have a user and then their items on each line, as whole
//! numbers between spaces. A user may have several lines, and a repeated item counts once.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use tenuis::prelude::*;

/// Two `[users, items]` CSR matrices of `bool`. Users and items are numbered as they first appear.
pub(crate) struct Likes {
    pub(crate) train: Tensor,
    pub(crate) test: Tensor,
}

impl Likes {
    pub(crate) fn read(prefix: &str, device: &Device) -> Result<Self> {
        let mut numbers = Numbers::default();
        let [train, test] = ["train", "test"].map(|part| {
            let path = format!("{prefix}.{part}.txt");
            numbers.read(&path).with_context(|| format!("reading {path}"))
        });
        let matrix = |pairs: Vec<[i64; 2]>| -> Result<_> {
            let places = Tensor::from_vec(pairs.concat(), [pairs.len(), 2])?.t()?;
            let flags = Tensor::ones(pairs.len(), DType::Bool)?;
            let shape = [numbers.users.len(), numbers.items.len()];
            Ok(Tensor::from_coordinates(&places, &flags, shape)?.to_csr()?.to(device)?)
        };
        Ok(Self { train: matrix(train?)?, test: matrix(test?)? })
    }
}

#[derive(Default)]
struct Numbers {
    users: HashMap<u64, i64>,
    items: HashMap<u64, i64>,
}

impl Numbers {
    /// The pairs of a user and an item in a file.
    fn read(&mut self, path: &str) -> Result<Vec<[i64; 2]>> {
        let text = fs::read_to_string(path)?;
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        let mut pairs = Vec::new();
        for (line, text) in (1..).zip(lines) {
            let number = |known: &mut HashMap<u64, i64>, word: &str| {
                let id = word.parse().with_context(|| format!("line {line}: {word:?} is no id"))?;
                let next = known.len() as i64;
                anyhow::Ok(*known.entry(id).or_insert(next))
            };
            let mut words = text.split_whitespace();
            let Some(user) = words.next() else { continue };
            let user = number(&mut self.users, user)?;
            for item in words {
                pairs.push([user, number(&mut self.items, item)?]);
            }
        }
        ensure!(!pairs.is_empty(), "no user has an item");
        Ok(pairs)
    }
}
