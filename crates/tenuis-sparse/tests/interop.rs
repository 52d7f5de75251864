//! `serde` and `sprs`.

use sprs::{CsMat, CsMatI, CsMatViewI};
use tenuis_sparse::ErrorKind;
use tenuis_sparse::prelude::*;

/// `[[0, 1.5, 0], [-inf, 0, 2]]`, as the first version wrote it.
const SAMPLE: &str = r#"{"version":1,"format":"csr","shape":[2,3],
    "indptr":{"version":1,"dtype":"i32","shape":[3],"values":[0,1,3]},
    "indices":{"version":1,"dtype":"i32","shape":[3],"values":[1,0,2]},
    "values":{"version":1,"dtype":"f64","shape":[3],"values":[1.5,"-inf",2.0]}}"#;

fn matrix() -> Result<Array> {
    Array::new([[0.0, 1.5, 0.0], [f64::NEG_INFINITY, 0.0, 2.0]])
}

#[test]
fn every_format_survives_serde() -> Result<()> {
    let blocks = [Format::Bsr([1, 3]), Format::Bsc([2, 1])];
    for format in [Format::Dense, Format::Coo, Format::Csr, Format::Csc, Format::RowSparse]
        .into_iter()
        .chain(blocks)
        .chain([Format::SemiStructured, Format::SemiStructuredT])
    {
        let array = matrix()?.to_format(format)?;
        let from_text: Array =
            serde_json::from_str(&serde_json::to_string(&array).unwrap()).unwrap();
        let from_bytes: Array =
            postcard::from_bytes(&postcard::to_allocvec(&array).unwrap()).unwrap();
        for back in [from_text, from_bytes] {
            assert_eq!((back.format(), &back), (format, &array));
        }
    }
    Ok(())
}

#[test]
fn serde_opens_the_first_version_and_validates() -> Result<()> {
    assert_eq!(Array::from(serde_json::from_str::<Csr>(SAMPLE).unwrap()), matrix()?);
    for (old, new, mention) in [
        ("[1,0,2]", "[1,0,3]", "column 3"),
        ("[1,0,2]", "[1,2,0]", "after 2"),
        ("[0,1,3]", "[0,4,3]", "indptr"),
        ("\"csr\"", "\"coo\"", "these parts"),
        ("1,\"format", "2,\"format", "newer"),
    ] {
        let error = serde_json::from_str::<Array>(&SAMPLE.replace(old, new)).unwrap_err();
        assert!(error.to_string().contains(mention), "{error}");
    }
    assert!(serde_json::from_str::<Coo>(SAMPLE).is_err());
    Ok(())
}

#[test]
fn sprs_matrices_come_and_go_without_a_copy() -> Result<()> {
    let theirs =
        CsMat::new((2, 3), vec![0, 1, 3], vec![1, 0, 2], vec![1.5, f64::NEG_INFINITY, 2.0]);
    for (theirs, format) in [(theirs.to_csc(), Format::Csc), (theirs, Format::Csr)] {
        let (copy, buffers) =
            (theirs.clone(), (theirs.indices().as_ptr().addr(), theirs.data().as_ptr()));
        let ours = Array::try_from(theirs)?;
        assert_eq!((ours.format(), &ours), (format, &matrix()?));
        let view = CsMatViewI::<f64, i64>::try_from(&ours)?;
        assert_eq!((view.indices().as_ptr().addr(), view.data().as_ptr()), buffers);
        assert_eq!(CsMat::<f64>::try_from(&ours)?, copy);
        assert_eq!(CsMatViewI::<f64, i32>::try_from(&ours).unwrap_err().kind(), ErrorKind::DType);
    }
    Ok(())
}

#[test]
fn sprs_takes_any_format_whose_indices_fit() -> Result<()> {
    let theirs = CsMatI::<f64, u16>::try_from(&matrix()?.to_coo()?)?;
    assert_eq!(Array::try_from(theirs.slice_outer(1..).to_owned())?, matrix()?.narrow(1, 1, 0)?);
    assert!(CsMatI::<f64, u16>::try_from(&Array::ones([1, 70_000], DType::F64)?).is_err());
    Ok(())
}
