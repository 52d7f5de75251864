//! A draw as a pure function of a key and of parameter arrays.

pub(crate) mod check;
mod classes;
mod job;
mod numbers;
pub(crate) mod shapes;

use tenuis_core::backend::element_count;
use tenuis_core::device::Key;
use tenuis_core::{Result, bail};
use tenuis_dense::Dense;
use tenuis_dense::backend::Type;

use self::check::{Allowed, check_classes_fit, check_rows, sum_tolerance};
use self::job::Job;
use self::shapes::Shapes;
use crate::family::{Family, Gives};

/// A draw whose types are known to fit.
pub(crate) struct Sample {
    family: Family,
    result: Type,
}

impl Sample {
    /// Checks that parameters of these types can give such a result.
    pub(crate) fn new(family: Family, parameters: &[Type], result: Type) -> Result<Self> {
        let Type { shape, dtype, .. } = &result;
        if let Some(wanted) = family.gives().refuses(*dtype) {
            bail!(DType, "the result needs {wanted} dtype, not {dtype}");
        }
        for (&(name, domain), parameter) in family.parameters().iter().zip(parameters) {
            domain.ensure_takes(name, parameter.dtype)?;
        }
        element_count(shape)?;
        let shapes = Shapes::of(family, parameters)?;
        shapes.ensure_leads(shape)?;
        if family.gives() == Gives::Classes {
            check_classes_fit(shapes.classes, *dtype)?;
        }
        Ok(Self { family, result })
    }

    /// Checks the values of the parameters, and draws.
    pub(crate) fn evaluate(&self, key: Key, parameters: &[Dense]) -> Result<Dense> {
        let kernel_checks = matches!(self.family, Family::Multinomial | Family::Choice)
            && !self.result.shape.contains(&0);
        if kernel_checks {
            return self
                .draw(key, parameters)
                .or_else(|error| self.check(parameters).and(Err(error)));
        }
        self.check(parameters)?;
        self.draw(key, parameters)
    }

    fn check(&self, parameters: &[Dense]) -> Result<()> {
        for (&(name, domain), parameter) in self.family.parameters().iter().zip(parameters) {
            Allowed::new(domain, self.result.dtype).check(name, parameter)?;
            check_rows(name, domain, parameter)?;
        }
        Ok(())
    }

    fn draw(&self, key: Key, parameters: &[Dense]) -> Result<Dense> {
        let Self { family, result } = self;
        // Numbers stay on the host, where they are cheap, unless they must meet an array.
        let moved: Vec<_>;
        let mut parameters = parameters;
        if parameters.iter().any(|parameter| !parameter.device().is_cpu()) {
            moved = parameters.iter().map(|x| x.to(&result.device)).collect::<Result<_>>()?;
            parameters = &moved;
        }
        let types: Vec<_> = parameters.iter().map(Type::of).collect();
        let batch_rank = Shapes::of(*family, &types)?.batch.len();
        let job = Job { key, result: result.clone(), batch_rank };
        match (*family, parameters) {
            (Family::Uniform, [low, high]) => job.uniform(low, high),
            (Family::Normal, [mean, std]) => job.normal(mean, std),
            (Family::LogNormal, [mean, std]) => job.log_normal(mean, std),
            (Family::TruncatedNormal, [mean, std, low, high]) => {
                job.truncated_normal(mean, std, low, high)
            }
            (Family::Exponential, [scale]) => job.exponential(scale),
            (Family::Gamma, [shape, scale]) => job.gamma(shape, scale),
            (Family::Beta, [a, b]) => job.beta(a, b),
            (Family::Dirichlet, [concentrations]) => job.dirichlet(concentrations),
            (Family::Bernoulli, [p]) => job.bernoulli(p),
            (Family::Binomial, [trials, p]) => job.binomial(trials, p),
            (Family::Poisson, [rate]) => job.poisson(rate),
            (Family::NegativeBinomial, [k, p]) => job.negative_binomial(k, p),
            (Family::GeneralizedNegativeBinomial, [mean, dispersion]) => {
                job.generalized_negative_binomial(mean, dispersion)
            }
            (Family::Randint, [low, high]) => job.randint(low, high),
            (Family::Multinomial, [p]) => job.choice(p, sum_tolerance(p.dtype())),
            (Family::Choice, [weights]) => job.choice(weights, f64::INFINITY),
            (Family::MultinomialCounts, [trials, weights]) => job.class_counts(trials, weights),
            (Family::ChoiceWithoutReplacement, [weights]) => job.distinct_choice(weights),
            (Family::Permutation(_), []) => job.permutation(),
            _ => unreachable!("{} does not take {} parameters", family.name(), parameters.len()),
        }
    }
}
