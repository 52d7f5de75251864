//! Gradients that exist in some runs only.
//!
//! On tensors no gradient comes from a branch that was not taken, or from a state that no later
//! step read. Zeros cannot stand for that, since an infinite derivative turns them into NaN. So
//! such a gradient has a flag. Derivatives ignore the flag and pass it on, and what they computed
//! is replaced by zeros only where it is added to another gradient, or leaves a subgraph.

use tenuis_autograd::backend::zeros;
use tenuis_core::Result;
use tenuis_sparse::prelude::*;

use crate::ir::close_cond;
use crate::symbol::{Id, Symbol, next_number};

/// Past so many, flags are joined into one. That bounds the cost of comparing them.
const MOST_FLAGS: usize = 32;

/// The gradient of a symbol, or a contribution to it.
#[derive(Clone)]
pub(crate) struct Gradient<T = Symbol> {
    pub(crate) value: T,
    pub(crate) presence: Presence,
    /// Whether the value is zero when the gradient is missing. Otherwise it may be anything.
    pub(super) is_clean: bool,
    /// For one that a loop stacked, a vector that says which steps had a gradient.
    pub(super) rows: Option<Symbol>,
}

impl<T> Gradient<T> {
    /// One that every run has.
    pub(crate) fn sure(value: T) -> Self {
        Self::clean(value, Presence::SURE)
    }

    pub(super) fn clean(value: T, presence: Presence) -> Self {
        Self { value, presence, is_clean: true, rows: None }
    }

    /// The same, where it is also missing unless `outer` holds.
    pub(super) fn within(self, outer: &Presence) -> Result<Self> {
        if outer.is_sure() {
            return Ok(self);
        }
        Ok(Self { presence: self.presence.and(outer)?, is_clean: false, ..self })
    }

    pub(super) fn try_map<U>(self, change: impl FnOnce(T) -> Result<U>) -> Result<Gradient<U>> {
        let Self { value, presence, is_clean, rows } = self;
        Ok(Gradient { value: change(value)?, presence, is_clean, rows })
    }
}

impl Gradient {
    /// In the dtype of the symbol that it is the gradient of.
    pub(super) fn rounded_for(self, x: &Symbol) -> Result<Self> {
        self.try_map(|value| value.cast(x.dtype()))
    }

    /// The value, or zeros when it is missing.
    pub(super) fn or_zeros(self) -> Result<Symbol> {
        if self.is_clean { Ok(self.value) } else { self.presence.mask(self.value) }
    }
}

/// When a gradient exists: if any of some flags is true, or always if there are none. A flag is a
/// 0-d `bool` on the host. They are sorted.
#[derive(Clone)]
pub(crate) struct Presence(Vec<Symbol>);

impl PartialEq for Presence {
    fn eq(&self, other: &Self) -> bool {
        self.ids().eq(other.ids())
    }
}

impl Presence {
    pub(super) const SURE: Self = Self(Vec::new());

    pub(super) fn of(flag: &Symbol) -> Self {
        Self(vec![flag.clone()])
    }

    /// That of the sum of gradients with these.
    pub(super) fn any<'a>(all: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let mut flags = Vec::new();
        for one in all {
            if one.is_sure() {
                return Ok(Self::SURE);
            }
            flags.extend_from_slice(&one.0);
        }
        flags.sort_unstable_by_key(Symbol::id);
        flags.dedup_by_key(|flag| flag.id());
        let any = Self(flags);
        if any.0.len() > MOST_FLAGS { Ok(Self::of(&any.flag()?)) } else { Ok(any) }
    }

    pub(super) fn and(&self, other: &Self) -> Result<Self> {
        Ok(match (self.is_sure(), other.is_sure()) {
            (true, _) => other.clone(),
            (_, true) => self.clone(),
            _ => Self::of(&self.flag()?.logical_and(other.flag()?)?),
        })
    }

    pub(crate) fn is_sure(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = Id> {
        self.0.iter().map(Symbol::id)
    }

    /// As one flag.
    pub(crate) fn flag(&self) -> Result<Symbol> {
        let Some((first, rest)) = self.0.split_first() else { return constant_flag(true) };
        rest.iter().try_fold(first.clone(), |any, flag| any.logical_or(flag))
    }

    /// `value` when this holds, and else zeros. That is a `cond`, so that the gradient of `value`
    /// is missing in turn.
    pub(super) fn mask(&self, value: Symbol) -> Result<Symbol> {
        if self.is_sure() {
            return Ok(value);
        }
        let (flag, start) = (self.flag()?, next_number());
        let none = match value.signature() {
            grouped if grouped.structure.is_semi_structured() => value.zeros_like()?,
            signature => zeros(signature)?,
        };
        Ok(close_cond(&flag, start, &[], [vec![value], vec![none]])?.remove(0))
    }
}

pub(super) fn constant_flag(value: bool) -> Result<Symbol> {
    Symbol::full([], value, (DType::Bool, &Device::cpu()))
}

/// Whether there is a gradient, as a flag.
pub(super) fn flag_of(gradient: Option<&Gradient>) -> Result<Symbol> {
    gradient.map_or_else(|| constant_flag(false), |g| g.presence.flag())
}
