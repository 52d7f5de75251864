//! From text to word ids.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use tenuis::prelude::*;

pub(crate) const UNKNOWN: &str = "<unk>";
const PUNCTUATION: &str = ".,;:!?";

pub(crate) struct Corpus {
    /// By falling frequency, as sampled softmax needs them.
    pub(crate) words: Vec<String>,
    pub(crate) training: Vec<i64>,
    pub(crate) validation: Vec<i64>,
}

impl Corpus {
    /// Every twentieth block of tokens is for validation. A word that the rest has once is unknown.
    pub(crate) fn new(text: &str) -> Result<Self> {
        let text = text.to_lowercase();
        let tokens = tokens(&text);
        ensure!(tokens.len() >= 100, "it has {} words and marks, and it takes 100", tokens.len());
        let (mut training, mut validation) = (Vec::new(), Vec::new());
        for (number, block) in tokens.chunks((tokens.len() / 20).min(1000)).enumerate() {
            if number % 20 == 19 { &mut validation } else { &mut training }
                .extend_from_slice(block);
        }

        let mut counts = HashMap::new();
        training.iter().for_each(|&word| *counts.entry(word).or_insert(0_usize) += 1);
        let rare = counts.extract_if(|_, count| *count < 2).count();
        let mut ranked: Vec<_> = counts.into_iter().chain([(UNKNOWN, rare)]).collect();
        ranked.sort_by_key(|&(word, count)| (std::cmp::Reverse(count), word));
        let ids: HashMap<_, _> = ranked.iter().map(|&(word, _)| word).zip(0..).collect();
        let id = |word| ids.get(word).copied().unwrap_or(ids[UNKNOWN]);
        Ok(Self {
            words: ranked.iter().map(|&(word, _)| word.to_owned()).collect(),
            training: training.into_iter().map(id).collect(),
            validation: validation.into_iter().map(id).collect(),
        })
    }

    pub(crate) fn id(&self, word: &str) -> Option<i64> {
        self.words.iter().position(|known| known == word).map(|id| id as i64)
    }

    pub(crate) fn text(&self, ids: &[i64]) -> String {
        let spaced = |word: &String| {
            if PUNCTUATION.contains(word) { word.clone() } else { format!(" {word}") }
        };
        ids.iter()
            .map(|&id| spaced(&self.words[id as usize]))
            .collect::<String>()
            .trim_start()
            .to_owned()
    }
}

/// Runs of letters, and single marks.
fn tokens(text: &str) -> Vec<&str> {
    let pieces = text.split_inclusive(|c: char| !c.is_alphabetic());
    let word_and_mark = pieces.flat_map(|piece| {
        let (word, mark) =
            piece.split_at(piece.trim_end_matches(|c: char| !c.is_alphabetic()).len());
        [word, if PUNCTUATION.contains(mark) { mark } else { "" }]
    });
    word_and_mark.filter(|token| !token.is_empty()).collect()
}

/// A text cut into streams that are read side by side, as `[position, stream]`.
pub(crate) struct Streams(Tensor);

impl Streams {
    /// At most `count` streams, each with a window of `steps` if the text has one.
    pub(crate) fn new(ids: &[i64], count: usize, steps: usize, device: &Device) -> Result<Self> {
        let count = count.min(ids.len() / (steps + 1)).max(1);
        let len = ids.len() / count;
        Ok(Self(
            Tensor::from_slice(&ids[..count * len], [count, len])?.t()?.contiguous()?.to(device)?,
        ))
    }

    pub(crate) fn count(&self) -> usize {
        self.0.shape()[1]
    }

    /// The positions that have a word after them.
    pub(crate) fn len(&self) -> usize {
        self.0.shape()[0] - 1
    }

    /// At most `steps` words of each stream, and the word that follows each.
    pub(crate) fn window(&self, start: usize, steps: usize) -> Result<[Tensor; 2]> {
        let steps = steps.min(self.len() - start);
        Ok([self.0.narrow(start, steps, 0)?, self.0.narrow(start + 1, steps, 0)?])
    }
}
