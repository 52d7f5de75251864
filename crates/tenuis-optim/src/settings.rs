//! What an optimizer is set to, and the kernel's rule that follows from it.

use tenuis_core::internal::{UpdateFormula, UpdateRule};
use tenuis_core::{Result, ensure};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Method {
    #[default]
    Sgd,
    Adagrad,
    RmsProp,
    Adam,
    AdamW,
    Ftrl,
}

/// The settings of every method. Those of the other methods are zero.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) method: Method,
    pub(crate) lr: f64,
    pub(crate) weight_decay: f64,
    pub(crate) is_lazy: bool,
    pub(crate) keeps_master: bool,
    pub(crate) momentum: f64,
    pub(crate) dampening: f64,
    pub(crate) nesterov: bool,
    pub(crate) eps: f64,
    pub(crate) lr_decay: f64,
    pub(crate) initial_accumulator: f64,
    pub(crate) row_wise: bool,
    pub(crate) alpha: f64,
    pub(crate) betas: [f64; 2],
    pub(crate) l1: f64,
    pub(crate) beta: f64,
}

impl Settings {
    pub(crate) fn new(method: Method, lr: f64) -> Self {
        Self { method, lr, ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure_sizes([
            ("lr", self.lr),
            ("weight_decay", self.weight_decay),
            ("momentum", self.momentum),
            ("dampening", self.dampening),
            ("eps", self.eps),
            ("lr_decay", self.lr_decay),
            ("initial_accumulator", self.initial_accumulator),
            ("l1", self.l1),
            ("beta", self.beta),
        ])?;
        ensure_fractions([
            ("alpha", self.alpha),
            ("beta1", self.betas[0]),
            ("beta2", self.betas[1]),
        ])?;
        ensure!(
            !self.nesterov || (self.momentum > 0.0 && self.dampening == 0.0),
            Value,
            "nesterov takes a momentum above 0 and no dampening"
        );
        ensure!(self.method != Method::Ftrl || self.lr > 0.0, Value, "FTRL takes an lr above 0");
        Ok(())
    }

    /// What checkpoints call the states.
    pub(crate) fn state_names(&self) -> &'static [&'static str] {
        match self.method {
            Method::Sgd if self.momentum == 0.0 => &[],
            Method::Sgd => &["momentum"],
            Method::Adagrad if self.row_wise => &["row_sum"],
            Method::Adagrad => &["sum"],
            Method::RmsProp => &["square_avg"],
            Method::Adam | Method::AdamW => &["exp_avg", "exp_avg_sq"],
            Method::Ftrl => &["z", "n"],
        }
    }

    /// The rule for a parameter that has taken so many steps.
    pub(crate) fn rule(&self, steps: u64) -> UpdateRule {
        use UpdateFormula::*;
        let &Self { lr, weight_decay, momentum, nesterov, eps, alpha, l1, beta, .. } = self;
        let coupled = |formula, lr| UpdateRule { l2: weight_decay, ..UpdateRule::new(formula, lr) };
        match self.method {
            Method::Sgd if momentum == 0.0 => coupled(Sgd, lr),
            Method::Sgd => {
                let gain = if steps == 0 { 1.0 } else { 1.0 - self.dampening };
                coupled(Momentum { momentum, gain, nesterov }, lr)
            }
            Method::Adagrad => {
                let floor = self.initial_accumulator;
                let formula = match self.row_wise {
                    true => RowRootSquare { floor, eps },
                    false => RootSquare { keep: 1.0, gain: 1.0, floor, eps },
                };
                coupled(formula, lr / (1.0 + steps as f64 * self.lr_decay))
            }
            Method::RmsProp => {
                coupled(RootSquare { keep: alpha, gain: 1.0 - alpha, floor: 0.0, eps }, lr)
            }
            Method::Adam | Method::AdamW => {
                // Both corrections of bias fold into the rate and `eps`.
                let [beta1, beta2] = self.betas;
                let [first, second] = self.betas.map(|beta| 1.0 - beta.powf(steps as f64 + 1.0));
                let formula = Adam { beta1, beta2, eps: eps * second.sqrt() };
                let rule = coupled(formula, lr * second.sqrt() / first);
                match self.method {
                    Method::AdamW => UpdateRule { l2: 0.0, decay: lr * weight_decay, ..rule },
                    _ => rule,
                }
            }
            Method::Ftrl => UpdateRule::new(Ftrl { l1, l2: weight_decay, beta }, lr),
        }
    }
}

pub(crate) fn ensure_sizes<const N: usize>(settings: [(&str, f64); N]) -> Result<()> {
    for (name, value) in settings {
        let is_size = value.is_finite() && value >= 0.0;
        ensure!(is_size, Value, "{name} is {value}, not a finite number from 0 up");
    }
    Ok(())
}

pub(crate) fn ensure_fractions<const N: usize>(settings: [(&str, f64); N]) -> Result<()> {
    for (name, value) in settings {
        ensure!((0.0..1.0).contains(&value), Value, "{name} is {value}, not from 0 to below 1");
    }
    Ok(())
}
