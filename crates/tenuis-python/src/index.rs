//! NumPy's indexing, as a slice followed by one `take`.

use pyo3::exceptions::PyIndexError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyInt, PySlice, PyTuple};
use smallvec::{SmallVec, smallvec};
use tenuis::args::Subscript;
use tenuis::prelude::*;
use tenuis::{Shape, broadcast_shapes};
use tenuis_core::backend::{Tuple, element_count, named};
use tenuis_core::{ensure, error};
use tenuis_dense::backend::{Backend, Primitive, Spans, iota};

use crate::args::{Operand, argument, hint};
use crate::call::{is_small, plain, plain_view, raise, run, run_if_small, run_plain};
use crate::convert::import;
use crate::layouts;
use crate::operators::Made;
use crate::tensor::PyTensor;
use crate::value::Value;

/// One assignment to a slice takes about as long as to copy so many elements.
const ELEMENTS_PER_ASSIGNMENT: usize = 2048;

/// One item between the brackets.
#[derive(Clone)]
enum Item {
    Position(i64),
    Range(Subscript),
    NewAxis,
    Ellipsis,
    /// Integers, or a mask.
    Array(Box<Value>),
}

struct Key(SmallVec<[Item; 2]>);

/// All that stands between the brackets, as Python gives it.
pub(crate) struct Brackets<'py>(Bound<'py, PyAny>);

argument!(Brackets<'py>, hint!("Key"), |object| Ok(Self(object.to_owned())));

impl Brackets<'_> {
    fn key(&self) -> PyResult<Key> {
        match self.0.cast::<PyTuple>() {
            Ok(items) => items.iter_borrowed().map(|it| item(&it)).collect(),
            Err(_) => Ok(smallvec![item(&self.0)?]),
        }
        .map(Key)
    }
}

fn item(object: &Bound<'_, PyAny>) -> PyResult<Item> {
    let py = object.py();
    if object.is_exact_instance_of::<PyInt>() {
        return saturated(object).map(Item::Position);
    }
    if object.is_instance_of::<PySlice>() {
        let part = |name| {
            let part = object.getattr(name)?;
            (!part.is_none()).then(|| saturated(&part)).transpose()
        };
        let range = Subscript::range(part(intern!(py, "start"))?, part(intern!(py, "stop"))?);
        return Ok(Item::Range(part(intern!(py, "step"))?.map_or(range, |step| range.step(step))));
    }
    if object.is_none() {
        return Ok(Item::NewAxis);
    }
    if object.is_instance_of::<PyEllipsis>() {
        return Ok(Item::Ellipsis);
    }
    let refused = || {
        PyIndexError::new_err(
            "an index is an integer, a slice, `...`, None, or an array of integers or bools",
        )
    };
    let array = import(object).map_err(|_| refused())?;
    match array.dtype() {
        dtype if dtype.is_integer() && array.ndim() == 0 && !array.is_traced() => {
            array.peek().and_then(|it| it.item()).map(Item::Position).map_err(raise)
        }
        dtype if !dtype.is_inexact() => Ok(Item::Array(Box::new(array))),
        // NumPy makes floats of an empty list.
        _ if array.shape().contains(&0) => {
            array.cast(DType::I64).map(|it| Item::Array(it.into())).map_err(raise)
        }
        _ => Err(refused()),
    }
}

/// Python's integers have no bounds, but beyond `i64` they all pass the end of an axis.
fn saturated(integer: &Bound<'_, PyAny>) -> PyResult<i64> {
    integer.extract().or_else(|error| match integer.is_instance_of::<PyInt>() {
        true => Ok(if integer.lt(0)? { -i64::MAX } else { i64::MAX }),
        false => Err(error),
    })
}

impl Item {
    /// What it does in the slice. An array leaves its axis whole.
    fn subscript(&self) -> Subscript {
        match self {
            Self::Position(position) => (*position).into(),
            Self::Range(range) => *range,
            Self::NewAxis => None.into(),
            Self::Ellipsis => Subscript::ELLIPSIS,
            Self::Array(_) => (..).into(),
        }
    }

    fn axes_taken(&self) -> usize {
        match self {
            Self::Array(mask) if mask.dtype() == DType::Bool => mask.ndim(),
            Self::Position(_) | Self::Range(_) | Self::Array(_) => 1,
            Self::NewAxis | Self::Ellipsis => 0,
        }
    }
}

impl Key {
    fn has_arrays(&self) -> bool {
        self.0.iter().any(|item| matches!(item, Item::Array(_)))
    }

    fn subscripts(&self) -> SmallVec<[Subscript; 4]> {
        self.0.iter().map(Item::subscript).collect()
    }

    /// The mask, if that is all.
    fn mask(&self) -> Option<&Value> {
        match &self.0[..] {
            [Item::Array(mask)] if mask.dtype() == DType::Bool && mask.ndim() > 0 => Some(mask),
            _ => None,
        }
    }
}

/// A key with arrays, for one shape.
struct Gather {
    subscripts: Vec<Subscript>,
    /// Each array of integers, and the axis of the slice that it indexes.
    arrays: Vec<(usize, Value)>,
    /// For each of those, its place among the subscripts and the length of its axis.
    places: Vec<(usize, usize)>,
    /// Whether other items stand between them, so that their axes come first in the result.
    is_split: bool,
}

/// A slice in which the indexed axes are one.
struct Merged {
    array: Value,
    axis: isize,
    positions: Value,
    /// The order that the slice's axes were put in, and the shape that they had then.
    order: Vec<isize>,
    shape: Shape,
}

impl Gather {
    fn new(key: &Key, x: &Value) -> Result<Self> {
        let (shape, taken) = (x.shape(), key.0.iter().map(Item::axes_taken).sum::<usize>());
        ensure!(taken <= shape.len(), Index, "{taken} indices are too many for {}", Tuple(shape));
        let ellipses = key.0.iter().filter(|item| matches!(item, Item::Ellipsis)).count();
        ensure!(ellipses <= 1, Index, "there can be only one `...`");
        let (mut subscripts, mut arrays, mut places) = (Vec::new(), Vec::new(), Vec::new());
        // The next axis of the array, and that of the slice.
        let (mut from, mut to) = (0, 0);
        for item in &key.0 {
            let coordinates = match item {
                Item::Array(mask) if mask.dtype() == DType::Bool => {
                    let lens = shape.get(from..from + mask.ndim()).unwrap_or_default();
                    ensure_masks(mask, lens)?;
                    let positions = mask.peek()?.nonzero()?;
                    (0..lens.len()).map(|axis| positions.select(axis, 1).map(Value::from)).collect()
                }
                Item::Array(indices) => indices.to_dense().map(|indices| vec![indices]),
                _ => {
                    subscripts.push(item.subscript());
                    let whole =
                        if matches!(item, Item::Ellipsis) { shape.len() - taken } else { 0 };
                    from += whole + item.axes_taken();
                    to += whole + usize::from(matches!(item, Item::Range(_) | Item::NewAxis));
                    continue;
                }
            };
            for coordinate in coordinates? {
                places.push((subscripts.len(), shape[from]));
                subscripts.push((..).into());
                arrays.push((to, coordinate.to(x.device())?));
                (from, to) = (from + 1, to + 1);
            }
        }
        // Beside an array, NumPy counts an integer as one too.
        let runs = key.0.split(|item| !matches!(item, Item::Array(_) | Item::Position(_)));
        Ok(Self {
            subscripts,
            arrays,
            places,
            is_split: runs.filter(|run| !run.is_empty()).count() > 1,
        })
    }

    /// Where the arrays' axes stand in the result.
    fn axis(&self) -> usize {
        if self.is_split { 0 } else { self.arrays[0].0 }
    }

    /// The shape that the arrays broadcast to.
    fn shape(&self) -> Result<Shape> {
        let shapes = Vec::from_iter(self.arrays.iter().map(|(_, array)| array.shape()));
        broadcast_shapes(&shapes)
            .map_err(|_| error!(Index, "indices of shapes {shapes:?} do not broadcast"))
    }

    /// Assigns slice by slice, in place. All that can fail is done before the first write.
    fn assign_each(&self, x: &mut Value, value: &Operand) -> Result<()> {
        let (shape, axis) = (self.shape()?, self.axis());
        let coordinates = self.arrays.iter().zip(&self.places).map(|((_, array), &(_, len))| {
            checked(array, len)?.broadcast_to(&shape)?.peek()?.to_vec::<i64>()
        });
        let coordinates = coordinates.collect::<Result<Vec<_>>>()?;
        let at = |number: usize| {
            let mut subscripts = self.subscripts.clone();
            for (coordinate, &(place, _)) in coordinates.iter().zip(&self.places) {
                subscripts[place] = coordinate[number].into();
            }
            subscripts
        };
        let mut numbers = 0..coordinates[0].len();
        let Operand::Array(values) = value else {
            return numbers.try_for_each(|number| x.assign(at(number), value));
        };
        let each = Shape::from(x.slice(at(0))?.shape());
        let with = |lens: &[usize]| [&each[..axis], lens, &each[axis..]].concat();
        let values = values.broadcast_to(with(&shape))?.reshape(with(&[numbers.len()]))?;
        numbers.try_for_each(|number| x.assign(at(number), &values.select(number, axis as isize)?))
    }

    fn take(&self, x: &Value) -> Result<Value> {
        let Merged { array, axis, positions, .. } = self.merge(x)?;
        array.take(&positions, axis)
    }

    fn merge(&self, x: &Value) -> Result<Merged> {
        let slice = x.slice(&self.subscripts)?;
        let indexed = Vec::from_iter(self.arrays.iter().map(|&(axis, _)| axis));
        let axis = self.axis();
        let mut order = Vec::from_iter((0..slice.ndim()).filter(|axis| !indexed.contains(axis)));
        order.splice(axis..axis, indexed.iter().copied());
        let order = Vec::from_iter(order.into_iter().map(|axis| axis as isize));
        let ordered = slice.permute(&order)?;

        let (before, rest) = ordered.shape().split_at(axis);
        let (lens, after) = rest.split_at(indexed.len());
        let array = ordered.reshape([before, &[element_count(lens)?], after].concat())?;
        let (positions, shape) = (self.flat_positions(lens)?, ordered.shape().into());
        Ok(Merged { array, axis: axis as isize, positions, order, shape })
    }

    /// The row-major positions of the arrays' coordinates, on axes of these lengths.
    fn flat_positions(&self, lens: &[usize]) -> Result<Value> {
        if let [(_, positions)] = &self.arrays[..] {
            return Ok(positions.clone());
        }
        let start = Value::zeros(self.shape()?, (DType::I64, self.arrays[0].1.device()))?;
        self.arrays.iter().zip(lens).try_fold(start, |flat, ((_, coordinate), &len)| {
            flat.try_mul(len)?.try_add(checked(coordinate, len)?)
        })
    }
}

/// Positions on an axis, counted from its start.
fn checked(positions: &Value, len: usize) -> Result<Value> {
    Value::apply(Primitive::Positions { op: "index", len, wrap: true }, &[positions])
}

fn ensure_masks(mask: &Value, lens: &[usize]) -> Result<()> {
    let (own, due) = (Tuple(mask.shape()), Tuple(lens));
    ensure!(
        own.0 == due.0 && mask.ndim() > 0,
        Index,
        "a mask of shape {own} does not fit axes {due}"
    );
    Ok(())
}

fn gathered(x: &Value, key: &Key) -> Result<Value> {
    if let Some(mask) = key.mask() {
        ensure_masks(mask, x.shape().get(..mask.ndim()).unwrap_or(x.shape()))?;
        return x.peek()?.masked_select(&mask.peek()?.to(x.device())?).map(Value::from);
    }
    let gather = Gather::new(key, x)?;
    // To merge the axes of a sparse matrix costs all its entries, so its rows are picked first.
    if let ([(0, rows), (1, columns)], 2, 2) = (&gather.arrays[..], key.0.len(), x.ndim())
        && key.0.iter().all(|item| matches!(item, Item::Array(_)))
        && x.is_sparse()
    {
        match (rows.shape(), columns.shape()) {
            ([_, 1], [_] | [1, _]) => {
                return x.take(&rows.flatten()?, 0)?.take(&columns.flatten()?, 1);
            }
            (&[count], _) if count < x.shape()[0] / 2 => {
                let (picked, own) = (x.take(rows, 0)?, iota(count, x.device())?);
                return Gather { arrays: vec![(0, own), (1, columns.clone())], ..gather }
                    .take(&picked);
            }
            _ => (),
        }
    }
    gather.take(x)
}

fn scatter(x: &mut Value, key: &Key, value: &Operand) -> Result<()> {
    if let (Some(mask), Operand::Number(_)) =
        (key.mask().filter(|it| it.shape() == x.shape()), value)
    {
        let filled = x.masked_fill(&mask.to(x.device())?, value)?;
        return x.assign(s![...], &filled);
    }
    let gather = Gather::new(key, x)?;
    let is_plain = |value: &Value| value.as_plain().is_some();
    if is_plain(x)
        && gather.arrays.iter().all(|(_, array)| is_plain(array))
        && !matches!(value, Operand::Array(values) if !is_plain(values))
        && (1..=x.size()? / ELEMENTS_PER_ASSIGNMENT).contains(&element_count(&gather.shape()?)?)
    {
        return gather.assign_each(x, value);
    }
    let Merged { array, axis, positions, order, shape } = gather.merge(x)?;
    let written = array.index_assign(&positions, value, axis)?.reshape(shape)?;
    let mut back = Vec::from_iter(0..order.len() as isize);
    back.sort_by_key(|&axis| order[axis as usize]);
    drop(array);
    x.assign(&gather.subscripts, &written.permute(back)?)
}

fn picked<'py>(py: Python<'py>, x: &Value, key: &Key) -> Made<'py> {
    if let (Some(x), Some(mask)) = (plain(x), key.mask().and_then(plain))
        && x.shape().starts_with(mask.shape())
    {
        return run_plain(py, false, || x.masked_select(mask));
    }
    let part = match (&key.0[..], x.as_plain()) {
        ([Item::Array(rows)], _)
            if rows.dtype().is_integer() && x.ndim() > 0 && rows.device() == x.device() =>
        {
            run_if_small(py, is_small(x) && is_small(rows), || x.take(&**rows, 0)?.owned())
        }
        _ if key.has_arrays() => run(py, || named("index", || gathered(x, key)?.owned())),
        (_, Some(x)) => return run_plain(py, true, || x.slice(key.subscripts())),
        (&[Item::Position(row)], _) if x.is_sparse() => run(py, || x.select(row, 0)),
        _ => run_if_small(py, !x.is_sparse(), || x.slice(key.subscripts())),
    };
    Bound::new(py, PyTensor(part?))
}

/// The slice that an assignment writes, if both sides are plain, and need no cast and no reshape.
fn plain_spans(x: &Bound<'_, PyTensor>, key: &Brackets<'_>, value: &Operand) -> Option<Spans> {
    let x = x.try_borrow().ok()?;
    let x = x.0.as_plain().filter(|x| x.device().is_cpu())?;
    let shape = match value {
        Operand::Array(values) => {
            values.as_plain().filter(|it| it.dtype() == x.dtype() && it.device().is_cpu())?.shape()
        }
        Operand::Number(_) => &[],
    };
    layouts::spans_for(shape, &key.0, x.shape())
}

#[pymethods]
impl PyTensor {
    fn __getitem__<'py>(&self, py: Python<'py>, key: Brackets<'_>) -> Made<'py> {
        match plain_view(py, &self.0, |whole| layouts::sliced(whole, &key.0)) {
            Some(view) => view,
            None => picked(py, &self.0, &key.key()?),
        }
    }

    fn __setitem__(slf: &Bound<'_, Self>, key: Brackets<'_>, value: Operand) -> PyResult<()> {
        if let Some(spans) = plain_spans(slf, &key, &value) {
            return Self::change_kept(slf, |x| match &value {
                Operand::Array(values) => x.apply_assign(Primitive::SetSlice(spans), &[values]),
                &Operand::Number(number) => {
                    let number = named("assign", || Dense::full([], number, x.dtype()))?;
                    x.apply_assign(Primitive::SetSlice(spans), &[&number.into()])
                }
            });
        }
        let key = key.key()?;
        Self::change_kept(slf, |x| match key.has_arrays() {
            true => named("assign", || scatter(x, &key, &value)),
            false => x.assign(key.subscripts(), &value),
        })
    }
}
