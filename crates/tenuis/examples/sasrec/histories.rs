//! The items that each user has had, and their windows for training and testing.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tenuis::nn::Ragged;
use tenuis::prelude::*;

/// So many items at the end of each history are kept out of training.
const HELD_OUT: usize = 2;

pub(crate) struct Histories {
    /// Each has two items or more, which are numbered from 0 as they first appear.
    users: Vec<Vec<i64>>,
    /// The users with fewer, who cannot be tested.
    left_out: usize,
    pub(crate) items: usize,
}

impl Histories {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)?;
        let (mut users, mut lines, mut numbers) = (Vec::new(), HashMap::new(), HashMap::new());
        for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            ensure!(!text.trim().contains('\r'), "line {line}: end lines with LF or CRLF, not CR");
            let mut words = text.split_whitespace();
            let Some(user) = words.next() else { continue };
            ensure!(!user.contains([',', ';']), "line {line}: put only spaces between the numbers");
            if let Some(first) = lines.insert(user, line) {
                bail!("line {line}: user {user} is on line {first} too; give each user one line");
            }
            let item = |word: &str| {
                let id = word.parse::<u64>().ok().filter(|&id| id > 0);
                let id =
                    id.with_context(|| format!("line {line}: {word:?} is no item from 1 up"))?;
                let next = numbers.len() as i64;
                Ok(*numbers.entry(id).or_insert(next))
            };
            users.push(words.map(item).collect::<Result<Vec<_>>>()?);
        }
        users.retain(|items| items.len() >= 2);
        let is_trainable = users.iter().any(|items| items.len() >= HELD_OUT + 2);
        ensure!(is_trainable, "no user has the {} items that training takes", HELD_OUT + 2);
        Ok(Self { left_out: lines.len() - users.len(), users, items: numbers.len() })
    }

    /// For each user who has any: up to `len` items, and the item that follows each.
    pub(crate) fn training(&self, len: usize, device: &Device) -> Result<(Ragged, Ragged)> {
        let windows = self.windows(HELD_OUT, len + 1).filter(|items| items.len() >= 2);
        let inputs = Ragged::from_rows(windows.clone().map(|items| &items[..items.len() - 1]))?;
        let targets = Ragged::from_rows(windows.map(|items| &items[1..]))?;
        Ok((inputs.to(device)?, targets.to(device)?))
    }

    /// For each user: up to `len` items before the last, a row that stores all those before it, and
    /// the last.
    pub(crate) fn tests(&self, len: usize, device: &Device) -> Result<(Ragged, Tensor, Tensor)> {
        let inputs = Ragged::from_rows(self.windows(1, len))?;
        let earlier = Ragged::from_rows(self.windows(1, usize::MAX))?;
        let (users, items) = (earlier.owners()?.elements()?, earlier.values().elements()?);
        let shape = [self.users.len(), self.items];
        let seen = Tensor::from(Csr::from_triplets(&users, &items, &items.ones_like()?, shape)?);
        let last = Tensor::from(Vec::from_iter(self.windows(0, 1).flatten().copied()));
        Ok((inputs.to(device)?, seen.to(device)?, last.to(device)?))
    }

    /// The last `len` items before the last `cut`.
    fn windows(&self, cut: usize, len: usize) -> impl Iterator<Item = &[i64]> + Clone {
        self.users.iter().map(move |items| {
            let end = items.len() - cut;
            &items[end.saturating_sub(len)..end]
        })
    }
}

impl fmt::Display for Histories {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events: usize = self.users.iter().map(Vec::len).sum();
        write!(f, "{} users, {} items, {events} events", self.users.len(), self.items)?;
        match self.left_out {
            0 => Ok(()),
            count => write!(f, "; {count} users with fewer than 2 items are left out"),
        }
    }
}
