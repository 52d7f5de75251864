//! The support table of `docs/sparse.md`, made from what runs. `TENUIS_BLESS=1` rewrites it.

use std::{env, fs};

use tenuis::ErrorKind;
use tenuis::fallback::{Policy, set_policy};
use tenuis::prelude::*;

const PAGE: &str = include_str!("../../../../docs/sparse.md");
const MARKS: [&str; 2] = ["<!-- support table -->\n", "<!-- end of support table -->"];

const FORMATS: [Format; 7] = [
    Format::Coo,
    Format::Csr,
    Format::Csc,
    Format::Bsr([2, 2]),
    Format::Bsc([2, 2]),
    Format::RowSparse,
    Format::SemiStructured,
];

type Operation = fn(&Tensor, &Tensor) -> Result<Tensor>;

macro_rules! operations {
    (|$x:ident, $d:ident| $($body:expr),* $(,)?) => {
        [$((stringify!($body), (|$x, #[allow(unused_variables)] $d| $body) as Operation)),*]
    };
}

/// One line's result on one format, and the format of the dense operand's gradient.
fn run(operation: Operation, format: Format, device: &Device) -> Result<(String, Option<Format>)> {
    let values = Tensor::arange(1, 17, 1, (DType::F32, device))?.reshape([4, 4])?;
    let lower = values.tril(-1)?;
    let x = if format == Format::SemiStructured {
        lower.prune(format)
    } else {
        lower.to_format(format)
    };
    let (x, d) = (Tensor::param(x?), Tensor::param(values));
    let policy = set_policy(Policy::Refuse);
    let falls_back = operation(&x, &d).is_err_and(|error| error.kind() == ErrorKind::Format);
    set_policy(policy);

    let y = operation(&x, &d)?;
    assert_eq!(y.device(), device);
    let grads = if y.requires_grad() { y.sum(..)?.backward()? } else { Gradients::default() };
    if let Some(g) = grads.get(&x) {
        assert_eq!((g.format(), g.coordinates()?), (format, x.coordinates()?));
    }
    let mark = if falls_back { "*" } else { "" };
    Ok((format!("{}{mark}", y.format().name()), grads.get(&d).map(Tensor::format)))
}

fn table(device: &Device) -> Result<String> {
    let operations = operations!(
        |x, d| x.sin(),
        x.exp(),
        x.cast(DType::F16),
        x.try_mul(2),
        x.try_add(1),
        x.try_add(x.t()?),
        x.try_add(d),
        x.try_mul(d),
        x.try_div(d.select(0, 0)?),
        x.try_div(x),
        x.maximum(x),
        x.greater(0),
        x.t(),
        x.reshape([2, 8]),
        x.unsqueeze(0),
        x.narrow(0, 2, 0),
        x.narrow(1, 2, 1),
        x.flip(0),
        x.select(1, 0),
        x.take([3, 1], 0),
        x.take([3, 1], 1),
        Tensor::vstack(&[x, x]),
        Tensor::stack(&[x, x], 0),
        x.triu(-1),
        x.diagonal(-1),
        x.retain([1]),
        x.sum(..),
        x.sum(0),
        x.mean(1),
        x.max(1),
        x.norm(2.0, 1),
        x.argmax(1),
        x.cumsum(1),
        x.softmax(1),
        x.sparse_softmax(1),
        d.sparse_mask(x),
        x.matmul(d),
        d.matmul(x),
        x.matmul(x),
        x.transposed_matmul(d),
        x.matmul_as(d, Format::Coo),
        d.addmm(x, d, 1, 1),
        x.addmm(x, d, 1, 1),
        x.sampled_addmm(d, d, 1, 1),
        x.aggregate(d, Aggregation::Mean),
        x.aggregate(d, Aggregation::Max),
    );
    let names = FORMATS.map(Format::name).join(" | ");
    let mut table = format!(
        "| Operation | {names} | gradient of `d` | Devices |\n{}|\n",
        "|---".repeat(FORMATS.len() + 3)
    );
    for (name, operation) in operations {
        let runs = FORMATS.into_iter().map(|format| run(operation, format, device));
        let (results, gradients): (Vec<_>, Vec<_>) = runs.collect::<Result<_>>()?;
        let mut gradients: Vec<_> = gradients.into_iter().flatten().map(Format::name).collect();
        gradients.sort_unstable();
        gradients.dedup();
        let gradient = gradients.join(" or ");
        table += &format!("| `{name}` | {} | {gradient} | CPU, CUDA |\n", results.join(" | "));
    }
    Ok(table)
}

pub(crate) fn assert_up_to_date(device: &Device) {
    let (before, rest) = PAGE.split_once(MARKS[0]).unwrap();
    let (written, after) = rest.split_once(MARKS[1]).unwrap();
    let found = table(device).unwrap();
    if env::var_os("TENUIS_BLESS").is_some() {
        return fs::write(
            "../../docs/sparse.md",
            [before, MARKS[0], &found, MARKS[1], after].concat(),
        )
        .unwrap();
    }
    assert!(
        found == written,
        "docs/sparse.md is stale; run this with TENUIS_BLESS=1. It should have:\n{found}"
    );
}
