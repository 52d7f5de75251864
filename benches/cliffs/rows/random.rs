//! Random draws and densities.

use tenuis::prelude::*;

use super::{Row, Table, m, n};

pub(super) const TABLES: &[Table] = &[Table::dense(DRAWS).unchecked(), Table::dense(DENSITIES)];

const DRAWS: &[Row] = rows! {
    "uniform": (flat) random::uniform(0, 1).sample(n(flat)), "rng.random(n, np.float32)", "torch.rand(n)";
    "normal": (flat) random::normal(0, 1).sample(n(flat)), "rng.standard_normal(n, np.float32)", "torch.randn(n)";
    "normal each": (fixed_x, fixed_p) random::normal(fixed_x, fixed_p).sample([]), "rng.normal(fixed_x, fixed_p)", "torch.normal(fixed_x, fixed_p)";
    "log_normal": (flat) random::log_normal(0, 1).sample(n(flat)), "rng.lognormal(0, 1, n)", "torch.empty(n).log_normal_()";
    "truncated_normal": (flat) random::truncated_normal(0, 1, -2, 2).sample(n(flat)), "", "torch.nn.init.trunc_normal_(torch.empty(n))";
    "exponential": (flat) random::exponential(1).sample(n(flat)), "rng.standard_exponential(n, np.float32)", "torch.empty(n).exponential_()";
    "gamma": (flat) random::gamma(2.5, 1).sample(n(flat)), "rng.standard_gamma(2.5, n, np.float32)", "";
    "beta": (flat) random::beta(2, 3).sample(n(flat)), "rng.beta(2, 3, n)", "";
    "dirichlet": (x, fixed_shares) random::dirichlet(fixed_shares).sample(n(x)), "rng.dirichlet(fixed_shares, n)", "";
    "bernoulli": (fixed_p) random::bernoulli(fixed_p).sample([]), "rng.random((n, m), np.float32) < fixed_p", "fixed_p.bernoulli()";
    "binomial": (flat) random::binomial(40, 0.3).sample(n(flat)), "rng.binomial(40, 0.3, n)", "";
    "poisson": (fixed_p) random::poisson(fixed_p).sample([]), "rng.poisson(fixed_p)", "torch.poisson(fixed_p)";
    "negative_binomial": (flat) random::negative_binomial(3, 0.4).sample(n(flat)), "rng.negative_binomial(3, 0.4, n)", "";
    "generalized_negative_binomial": (flat) random::generalized_negative_binomial(3, 0.5).sample(n(flat)), "rng.negative_binomial(2, 0.4, n)", "";
    "randint": (flat) random::randint(0, 1000).sample(n(flat)), "rng.integers(0, 1000, n)", "torch.randint(1000, (n,))";
    "multinomial": (fixed_x) random::multinomial(fixed_x.softmax(1)?).sample(1), "", "fixed_x.softmax(1).multinomial(1, True)";
    "multinomial_counts": (x, fixed_row) random::multinomial_counts(100, fixed_row.softmax(0)?).sample(n(x)), "rng.multinomial(100, special.softmax(np.float64(fixed_row)), n)", "";
    "choice": (x, fixed_shares) random::choice(fixed_shares).sample(n(x) * m(x) / 4), "", "fixed_shares.multinomial(n * m // 4, True)";
    "choice_without_replacement": (fixed_p) random::choice_without_replacement(fixed_p).sample(3), "", "fixed_p.multinomial(3)";
    "permutation": (flat) random::permutation(n(flat)).sample([]), "rng.permutation(n)", "torch.randperm(n)";
    "shuffle": (x) random::shuffle(x), "rng.permutation(x)", "x[torch.randperm(n)]";
    "dropout": (x) random::dropout(x, 0.3), "", "F.dropout(x, 0.3)";
    "sparse": (x) random::sparse(Format::Csr, [n(x), m(x)], 0.05, &random::uniform(0, 1)), "sp.random_array((n, m), density=0.05, format='csr', dtype=np.float32, rng=rng)", "";
};

const DENSITIES: &[Row] = rows! {
    "log_density normal": (x, y, p) random::normal(y, p).log_density(x), "", "D.Normal(y, p, False).log_prob(x)";
    "log_density gamma": (p, above_one) random::gamma(above_one, 1).log_density(p), "", "D.Gamma(above_one, 1.0, False).log_prob(p)";
    "density": (x) random::normal(0, 1).density(x), "", "D.Normal(0.0, 1.0, False).log_prob(x).exp()";
};
