//! Saving a run and resuming it. `docs/training.md` has the layout of the file.

mod restore;
mod save;
mod unclaimed;

pub use restore::SavedRun;
pub use save::Checkpoint;

const VERSION_KEY: &str = "tenuis.training";
const VERSION: &str = "2";

const OPTIMIZER: &str = "optimizer/";
const RATES: &str = "optimizer/lr";
/// Version 1 has no such count, and does not say which group a parameter is in.
const STEPS: &str = "optimizer/steps";
const GENERATOR: &str = "generator/state";
const KEYS: &str = "keys/";
const EXTRA: &str = "extra/";

/// The name of a part of the keys of a table that grows.
pub fn keys_name(table: &str, part: &str) -> String {
    format!("{KEYS}{table}/{part}")
}

fn state_name(param: &str, part: &str) -> String {
    format!("{OPTIMIZER}{param}/{part}")
}
