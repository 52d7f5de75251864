//! A draw as an operation, which an array type carries out at once or a graph records.

use tenuis_core::backend::named;
use tenuis_core::device::Key;
use tenuis_core::{Device, Result, Scalar, ensure};
use tenuis_dense::backend::Type;
use tenuis_dense::{ArrayOps, Dense, Inspect};

use crate::defaults::default_key;
use crate::distribution::Given;
use crate::draw::Sample;
use crate::family::Family;
use crate::zipfian::Zipfian;

/// The array types that can draw with the default generator: all, and the symbols of a graph.
pub trait Draws: ArrayOps {
    /// The results of a draw with a fresh key.
    #[doc(hidden)]
    fn draw_fresh(op: DrawOp, operands: &[&Self]) -> Result<Vec<Self>>;
}

impl<V: Inspect> Draws for V {
    fn draw_fresh(op: DrawOp, operands: &[&Self]) -> Result<Vec<Self>> {
        op.evaluate(default_key(op.device(operands))?, operands)
    }
}

/// All that a draw is, but for its key and its arrays.
#[derive(Clone, Debug, PartialEq)]
pub enum DrawOp {
    /// From a distribution.
    Sample {
        /// Which one.
        family: Family,
        /// Its parameters. Each that is no number is the next operand.
        numbers: Vec<Option<Scalar>>,
        /// What it gives.
        result: Type,
    },
    /// From true classes to the three parts of [`Candidates`](crate::Candidates).
    Zipfian(Zipfian),
}

impl DrawOp {
    /// The name of the function that users know it by.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Sample { family, .. } => family.name(),
            Self::Zipfian(zipfian) => zipfian.name(),
        }
    }

    /// The device whose default generator it uses.
    pub fn device<'a>(&'a self, operands: &[&'a impl ArrayOps]) -> &'a Device {
        match self {
            Self::Sample { result, .. } => &result.device,
            Self::Zipfian(_) => operands[0].device(),
        }
    }

    /// The types of the results, or why these operands do not suit.
    pub fn result_types(&self, operands: &[Type]) -> Result<Vec<Type>> {
        let due = match self {
            Self::Sample { numbers, .. } => numbers.iter().filter(|it| it.is_none()).count(),
            Self::Zipfian(_) => 1,
        };
        tenuis_dense::backend::ensure_arity(self.name(), operands.len(), due..=due)?;
        let types = match self {
            Self::Sample { family, numbers, result } => {
                sample(*family, numbers, result, operands).map(|_| vec![result.clone()])
            }
            Self::Zipfian(zipfian) => zipfian.result_types(&operands[0]),
        };
        types.map_err(|error| error.context(self.name()))
    }

    /// The results that a key decides.
    pub fn evaluate<V: Inspect>(&self, key: Key, operands: &[&V]) -> Result<Vec<V>> {
        let run = || {
            let operands = operands.iter().map(|x| x.elements()).collect::<Result<Vec<_>>>()?;
            match self {
                Self::Sample { family, numbers, result } => {
                    let types: Vec<_> = operands.iter().map(Type::of).collect();
                    let sample = sample(*family, numbers, result, &types)?;
                    let parameters = parameters(numbers, operands).map(Given::into_dense);
                    Ok(vec![sample.evaluate(key, &parameters.collect::<Result<Vec<_>>>()?)?])
                }
                Self::Zipfian(zipfian) => zipfian.evaluate(key, &operands[0]),
            }
        };
        let results: Vec<Dense> = match named(self.name(), run) {
            Err(_) if crate::trial::is_on() => {
                let types = Vec::from_iter(operands.iter().map(|&x| Type::of(x)));
                let zeros = |ty: Type| Dense::zeros(ty.shape, (ty.dtype, &ty.device));
                self.result_types(&types)?.into_iter().map(zeros).collect()
            }
            results => results,
        }?;
        Ok(results.into_iter().map(V::constant).collect())
    }
}

fn parameters<T>(
    numbers: &[Option<Scalar>],
    operands: impl IntoIterator<Item = T>,
) -> impl Iterator<Item = Given<T>> {
    let mut operands = operands.into_iter().map(Given::Array);
    numbers.iter().filter_map(move |number| number.map(Given::Number).or_else(|| operands.next()))
}

fn sample(
    family: Family,
    numbers: &[Option<Scalar>],
    result: &Type,
    operands: &[Type],
) -> Result<Sample> {
    for Type { device, .. } in operands {
        ensure!(
            *device == result.device,
            Device,
            "a parameter is on {device} and the result on {}; move one with `to`",
            result.device
        );
    }
    let types = parameters(numbers, operands).map(|given| given.type_by(|&ty| ty.clone()));
    let types: Vec<_> = types.collect();
    let (given, due) = (types.len(), family.parameters().len());
    ensure!(given == due, Value, "it takes {due} parameters, not {given}");
    Sample::new(family, &types, result.clone())
}
