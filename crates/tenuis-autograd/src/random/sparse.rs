//! Random sparse matrices, in time and memory proportional to their entries.

use tenuis_core::ensure;
use tenuis_random::backend::default_key;
use tenuis_random::{Distribution, Generator, permutation, randint};
use tenuis_sparse::prelude::*;

/// A matrix that stores `round(density × rows × columns)` distinct cells, chosen evenly.
///
/// Its values are drawn from `values`, which also sets its dtype and device. The draw is made by
/// that device's default generator.
///
/// ```
/// # use tenuis_autograd::prelude::*;
/// let shape = [1_000_000, 1_000_000];
/// let graph = random::sparse(Format::Csr, shape, 1e-9, &random::uniform(0.0, 1.0))?;
/// assert_eq!(graph.stored()?, 1000);
/// # Ok::<(), tenuis_autograd::Error>(())
/// ```
///
/// # Errors
/// [`Value`](crate::ErrorKind::Value) unless `density` is from 0 to 1, and
/// [`Shape`](crate::ErrorKind::Shape) unless one sample of `values` is one number.
pub fn sparse<V: StoredValues>(
    format: Format,
    shape: [usize; 2],
    density: f64,
    values: &Distribution<V>,
) -> Result<V> {
    let key = default_key(&values.result_type(&[])?.device)?;
    matrix(Generator::child(key), format, shape, density, values)
}

/// [`sparse`] with a generator of one's own. It counts as one draw.
pub fn sparse_with<V: StoredValues>(
    format: Format,
    shape: [usize; 2],
    density: f64,
    values: &Distribution<V>,
    generator: &mut Generator,
) -> Result<V> {
    matrix(generator.split(), format, shape, density, values)
}

fn matrix<V: StoredValues>(
    mut generator: Generator,
    format: Format,
    shape: [usize; 2],
    density: f64,
    values: &Distribution<V>,
) -> Result<V> {
    /// From this density on, shuffling all cells is cheaper than drawing again for each repeat.
    const CROWDED: f64 = 0.125;
    let one = values.result_type(&[])?;
    ensure!(
        (0.0..=1.0).contains(&density),
        Value,
        "sparse: density is {density}, but it must be from 0 to 1"
    );
    ensure!(
        one.shape.is_empty(),
        Shape,
        "sparse: a value must be one number, not of shape {}",
        one.shape
    );
    let count = (density * shape[0] as f64 * shape[1] as f64).round() as usize;
    let values = generator.sample(values, count)?;
    let cells = if count > 0 && density >= CROWDED {
        first_of_shuffle(&mut generator, shape, count, &one.device)?
    } else {
        distinct_draws(&mut generator, shape, count, &one.device)?
    };
    let cells = cells.cast(DType::index_for(shape[0].max(shape[1])))?;
    V::from_coordinates(&V::constant(cells), &values, shape)?.coalesce()?.to_format(format)
}

fn first_of_shuffle(
    generator: &mut Generator,
    [rows, columns]: [usize; 2],
    count: usize,
    device: &Device,
) -> Result<Dense> {
    let cells =
        generator.sample(&permutation(rows * columns).on(device), [])?.narrow(0, count, 0)?;
    let cells = cells.cast(DType::I64)?;
    Dense::stack(&[cells.floor_divide(columns)?, cells.remainder(columns)?], 0)
}

/// Rows and columns are drawn apart, since the cells may be too many to number.
fn distinct_draws(
    generator: &mut Generator,
    shape: [usize; 2],
    count: usize,
    device: &Device,
) -> Result<Dense> {
    let mut cells = Dense::zeros([2, 0], (DType::I32, device))?;
    while cells.shape()[1] < count {
        let missing = count - cells.shape()[1];
        let [rows, columns] =
            shape.map(|len| generator.sample(&randint(0, len).on(device), missing));
        let all = Dense::concat(&[cells, Dense::stack(&[rows?, columns?], 0)?], 1)?;
        let marks = Dense::ones(count, (DType::Bool, device))?;
        cells = Coo::new(all, marks, shape)?.coalesce()?.indices().clone();
    }
    Ok(cells)
}
