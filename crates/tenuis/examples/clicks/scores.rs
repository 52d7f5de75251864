//! The AUC and the log loss of a stream, in memory that does not grow with it.

use anyhow::{Result, ensure};
use tenuis::nn::metrics::LogLoss;
use tenuis::prelude::*;

/// Logits from `-REACH` to `REACH` fall in so many bins. Those in one bin count as tied.
const BINS: usize = 1 << 16;
const REACH: f32 = 16.0;

pub(crate) struct Scores {
    loss: LogLoss,
    /// How many rows without a click and with one each bin has.
    bins: Vec<[u64; 2]>,
}

impl Scores {
    pub(crate) fn new() -> Self {
        Self { loss: LogLoss::new(), bins: vec![[0; 2]; BINS] }
    }

    pub(crate) fn add(&mut self, logits: &Tensor, clicks: &Tensor) -> Result<()> {
        self.loss.add(logits, clicks)?;
        for (logit, click) in logits.to_vec::<f32>()?.into_iter().zip(clicks.to_vec::<bool>()?) {
            let bin = ((logit + REACH) / (2.0 * REACH) * BINS as f32) as usize;
            self.bins[bin.min(BINS - 1)][usize::from(click)] += 1;
        }
        Ok(())
    }

    pub(crate) fn print(&self, title: &str) -> Result<()> {
        let (mut others, mut clicks, mut wins) = (0.0, 0.0, 0.0);
        for [without, with] in self.bins.iter().map(|bin| bin.map(|count| count as f64)) {
            wins += with * (others + without / 2.0);
            (others, clicks) = (others + without, clicks + with);
        }
        let (rows, loss) = (self.loss.count(), self.loss.value()?);
        ensure!(loss.is_finite(), "the log loss is {loss}");
        let auc = match clicks * others {
            0.0 => "no AUC, as all labels are alike,".into(),
            pairs => format!("AUC {:.4}", wins / pairs),
        };
        println!("{title}: {rows} rows, {auc} and log loss {loss:.4}");
        Ok(())
    }
}
