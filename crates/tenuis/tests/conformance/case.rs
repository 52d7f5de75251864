//! One line of the corpus.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::arrays::Record;

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Case {
    pub(crate) id: String,
    pub(crate) op: String,
    pub(crate) source: String,
    pub(crate) inputs: Vec<Record>,
    attrs: Map<String, Value>,
    #[serde(default)]
    pub(crate) outputs: Vec<Record>,
    pub(crate) error: Option<String>,
    #[serde(default)]
    pub(crate) cotangents: Vec<Record>,
    #[serde(default)]
    pub(crate) grads: Vec<Option<Record>>,
    #[serde(default)]
    pub(crate) via_dense: bool,
    /// Whether a program is to run as a graph.
    #[serde(skip)]
    pub(crate) is_compiled: bool,
    /// The fields that only some families have.
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Case {
    /// An attribute. One that is absent reads as `null`, so as `None`.
    pub(crate) fn attr<T: DeserializeOwned>(&self, name: &str) -> T {
        typed(&self.attrs, name)
    }

    /// A field beside the attributes, such as `names`, read as [`attr`](Self::attr) reads those.
    pub(crate) fn field<T: DeserializeOwned>(&self, name: &str) -> T {
        typed(&self.others, name)
    }

    /// An attribute that is a float, perhaps spelled `"nan"` or `"inf"`.
    pub(crate) fn float(&self, name: &str) -> f64 {
        float(&self.attr(name))
    }

    /// The same case, to be run as a graph.
    pub(crate) fn compiled(&self) -> Self {
        Self { is_compiled: true, ..self.clone() }
    }

    pub(crate) fn has_sparse_input(&self) -> bool {
        self.inputs.iter().any(Record::is_sparse)
    }
}

fn typed<T: DeserializeOwned>(map: &Map<String, Value>, name: &str) -> T {
    T::deserialize(map.get(name).unwrap_or(&Value::Null))
        .unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub(crate) fn float(value: &Value) -> f64 {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    number.or(value.as_bool().map(f64::from)).unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Why a case did not pass.
#[derive(Debug)]
pub(crate) enum Stop {
    /// No call of ours stands for it, so it is skipped.
    Unmapped,
    Refused(tenuis::Error),
    Wrong(String),
}

pub(crate) type Outcome<T = ()> = Result<T, Stop>;

impl From<tenuis::Error> for Stop {
    fn from(error: tenuis::Error) -> Self {
        Self::Refused(error)
    }
}

/// Fails the case unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::case::Stop::Wrong(format!($($message)+)));
        }
    };
}

pub(crate) use require;
