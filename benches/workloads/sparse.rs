//! The `sparse_*` workloads, with sprs beside them. Its results are also the references.

use anyhow::{Result, ensure};
use ndarray::Array2;
use sprs::{CsMatI, TriMatI};
use tenuis::io::npz;
use tenuis::prelude::*;
use tenuis_benches::{Suite, check, input, noise};

type Theirs = CsMatI<f32, i32>;

/// Sums of up to a hundred thousand `f32` terms, taken in another order.
const TOLERANCE: f64 = 2e-3;

fn main() {
    let mut suite = Suite::from_args();
    products_with_dense(&mut suite);
    semi_structured_layers(&mut suite);
    other_products(&mut suite);
    conversions(&mut suite);
}

fn load(name: &str) -> Result<Array> {
    Ok(npz::read_sparse(input(&format!("{name}.npz"))?)?)
}

/// A copy for sprs, made of the parts alone.
fn theirs(matrix: &Array) -> Result<Theirs> {
    let csr = Csr::try_from(matrix.clone())?;
    let [indptr, indices] = [csr.indptr(), csr.indices()].map(Dense::to_vec);
    Ok(Theirs::new((csr.shape()[0], csr.shape()[1]), indptr?, indices?, csr.values().to_vec()?))
}

/// A vector becomes one column.
fn ndarray_of(x: &Array) -> Result<Array2<f32>> {
    let shape = (x.shape()[0], x.shape().get(1).copied().unwrap_or(1));
    Ok(Array2::from_shape_vec(shape, x.to_vec()?)?)
}

fn check_dense(got: &Array, want: &Array2<f32>) -> Result<()> {
    check(&got.to_vec()?, want.iter().map(|&x| x.into()), TOLERANCE)
}

fn check_sparse(got: &Array, want: &Theirs) -> Result<()> {
    let got = theirs(got)?;
    ensure!(
        got.indptr() == want.indptr() && got.indices() == want.indices(),
        "the pattern differs"
    );
    check(got.data(), want.data().iter().map(|&x| x.into()), TOLERANCE)
}

/// The same matrix with a pattern that has cached nothing. It shares all three parts.
fn uncached(matrix: &Csr) -> tenuis::Result<Array> {
    let [indptr, indices, values] =
        [matrix.indptr(), matrix.indices(), matrix.values()].map(Dense::clone);
    #[expect(unsafe_code)]
    // SAFETY: the parts are those of a valid matrix of this shape.
    unsafe { Csr::new_unchecked(indptr, indices, values, matrix.shape()) }.map(Array::from)
}

fn products_with_dense(suite: &mut Suite) {
    for (workload, name, format, width) in [
        ("sparse_spmv_stencil", "stencil", Format::Csr, None),
        ("sparse_spmv_graph", "graph", Format::Csr, None),
        ("sparse_spmm_graph", "graph", Format::Csr, Some(64)),
        ("sparse_spmm_clicks", "clicks", Format::Csr, Some(16)),
        ("sparse_spmm_pruned", "pruned", Format::Csr, Some(256)),
        ("sparse_bsr_mm", "blocks", Format::Bsr([32, 32]), Some(256)),
        ("sparse_spmm_graph_csc", "graph", Format::Csc, Some(64)),
        ("sparse_spmm_graph_coo", "graph", Format::Coo, Some(64)),
    ] {
        let operands = || {
            let a = load(name)?;
            let x = Array::from(noise(Vec::from_iter([a.shape()[1]].into_iter().chain(width)))?);
            anyhow::Ok((a, x))
        };
        suite.tenuis(workload, || {
            let (a, x) = operands()?;
            let want = &theirs(&a)? * &ndarray_of(&x)?;
            let a = a.to_format(format)?;
            check_dense(&a.matmul(&x)?, &want)?;
            Ok(move || a.matmul(&x))
        });
        if matches!(format, Format::Csc | Format::Coo) {
            continue;
        }
        suite.peer(workload, "sprs", || {
            let (a, x) = operands()?;
            let (a, x) = (theirs(&a)?, ndarray_of(&x)?);
            Ok(move || match width {
                None => (&a * &x.column(0)).into_dyn(),
                Some(_) => (&a * &x).into_dyn(),
            })
        });
    }
}

/// Our own dense product is a peer, with its weight in either order.
fn semi_structured_layers(suite: &mut Suite) {
    const SIDE: usize = 4096;
    for batch in [1, 256] {
        let workload = format!("sparse_semi_batch{batch}");
        let operands = || {
            let [x, w] =
                [batch, SIDE].map(|rows| anyhow::Ok(noise([rows, SIDE])?.cast(DType::F16)?));
            anyhow::Ok((Array::from(x?), Array::from(w?).prune(Format::SemiStructuredT)?))
        };
        suite.tenuis(&workload, || {
            let (x, w) = operands()?;
            let [plain_x, plain_w] = [&x, &w].map(|x| ndarray_of(&x.to_dense()?.cast(DType::F32)?));
            check_dense(&x.matmul(&w)?.cast(DType::F32)?, &plain_x?.dot(&plain_w?))?;
            Ok(move || x.matmul(&w))
        });
        for (peer, is_by_outputs) in [("tenuis-dense", false), ("tenuis-dense-t", true)] {
            suite.peer(&workload, peer, || {
                let (x, w) = operands()?;
                let w = if is_by_outputs { w.t()?.to_dense()?.t()? } else { w.to_dense()? };
                Ok(move || x.matmul(&w))
            });
        }
    }
}

fn other_products(suite: &mut Suite) {
    let batch =
        || anyhow::Ok((load("clicks")?.narrow(0, 2048, 0)?, Array::from(noise([2048, 16])?)));
    suite.tenuis("sparse_transposed_mm", || {
        let (a, x) = batch()?;
        check_dense(
            &a.transposed_matmul(&x)?,
            &(&theirs(&a)?.transpose_view() * &ndarray_of(&x)?),
        )?;
        let a = Csr::try_from(a)?;
        Ok(move || uncached(&a)?.transposed_matmul(&x))
    });
    suite.peer("sparse_transposed_mm", "sprs", || {
        let (a, x) = batch()?;
        let (a, x) = (theirs(&a)?, ndarray_of(&x)?);
        Ok(move || &a.transpose_view() * &x)
    });

    suite.tenuis("sparse_sddmm", || {
        let a = load("graph")?;
        let (u, v) =
            (Array::from(noise([a.shape()[0], 64])?), Array::from(noise([a.shape()[1], 64])?));
        let (mut want, plain_u, plain_v) = (theirs(&a)?, ndarray_of(&u)?, ndarray_of(&v)?);
        for (row, mut entries) in want.outer_iterator_mut().enumerate() {
            entries
                .iter_mut()
                .for_each(|(column, x)| *x = plain_u.row(row).dot(&plain_v.row(column)));
        }
        check_sparse(&a.sampled_matmul(&u, &v.t()?)?, &want)?;
        Ok(move || a.sampled_matmul(&u, &v.t()?))
    });

    suite.tenuis("sparse_spgemm", || {
        let a = load("small_graph")?;
        check_sparse(&a.matmul(&a)?, &(&theirs(&a)? * &theirs(&a)?))?;
        Ok(move || a.matmul(&a))
    });
    suite.peer("sparse_spgemm", "sprs", || {
        let a = theirs(&load("small_graph")?)?;
        Ok(move || &a * &a)
    });

    suite.tenuis("sparse_add", || {
        let (a, b) = (load("graph")?, load("graph_b")?);
        check_sparse(&a.try_add(&b)?.drop_zeros()?, &(&theirs(&a)? + &theirs(&b)?))?;
        Ok(move || a.try_add(&b))
    });
    suite.peer("sparse_add", "sprs", || {
        let (a, b) = (theirs(&load("graph")?)?, theirs(&load("graph_b")?)?);
        Ok(move || &a + &b)
    });
}

fn conversions(suite: &mut Suite) {
    let triplets = || {
        let (mut file, graph) = (npz::read(input("triplets.npz")?)?, load("graph")?);
        let mut part = |name| file.remove(name)?.into_dense();
        anyhow::Ok(([part("row")?, part("col")?, part("data")?], graph))
    };
    suite.tenuis("sparse_from_triplets", || {
        let ([rows, columns, values], graph) = triplets()?;
        let want = theirs(&graph)?;
        let run = move || Csr::from_triplets(&rows, &columns, &values, graph.shape());
        check_sparse(&run()?.into(), &want)?;
        Ok(run)
    });
    suite.peer("sparse_from_triplets", "sprs", || {
        let ([rows, columns, values], graph) = triplets()?;
        let [rows, columns] = [rows, columns].map(|part| part.cast(DType::I32)?.to_vec::<i32>());
        let triplets = TriMatI::from_triplets(
            theirs(&graph)?.shape(),
            rows?,
            columns?,
            values.to_vec::<f32>()?,
        );
        Ok(move || triplets.to_csr::<i32>())
    });

    suite.tenuis("sparse_to_csc", || {
        let a = load("graph")?;
        check_sparse(&a.to_csc()?.t()?, &theirs(&a)?.to_csc().transpose_into())?;
        let a = Csr::try_from(a)?;
        Ok(move || uncached(&a)?.to_csc())
    });
    suite.peer("sparse_to_csc", "sprs", || {
        let a = theirs(&load("graph")?)?;
        Ok(move || a.to_csc())
    });

    suite.tenuis("sparse_from_dense", || {
        let x = load("pruned")?.to_dense()?;
        check_sparse(&x.to_csr()?, &Theirs::csr_from_dense(ndarray_of(&x)?.view(), 0.0))?;
        Ok(move || x.to_csr())
    });
    suite.peer("sparse_from_dense", "sprs", || {
        let x = ndarray_of(&load("pruned")?)?;
        Ok(move || Theirs::csr_from_dense(x.view(), 0.0))
    });
}
