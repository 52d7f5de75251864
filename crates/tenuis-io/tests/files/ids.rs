//! Vocabularies and feature hashing.

use std::collections::HashMap;

use proptest::prelude::*;
use tenuis_core::ErrorKind;
use tenuis_io::ids::{self, IdCounts, Ids, Vocabulary};
use tenuis_sparse::prelude::*;

use crate::{assert_refused, cases, source};

/// The values are those of the reference implementation, xxHash in C.
#[test]
fn hashes_never_change() -> Result<()> {
    let list = Ids::new(["", "7", "007", "68fd1e64", &"é".repeat(200)])?;
    let keys = [
        0x2d06_8005_38d3_94c2,
        0x06ee_d105_b822_85fa,
        0x0098_3b6d_d0c9_4d82,
        0x00b0_4310_5806_0b4d,
        0x827d_f685_6e9f_fde7,
    ];
    assert_eq!(list.keys()?.to_vec::<i64>()?, keys.map(u64::cast_signed));
    assert_eq!(ids::key("007"), keys[2].cast_signed());
    let buckets = list.buckets(1_000_003, 3)?.to_vec::<i64>()?;
    assert_eq!(buckets, [132_290, 169_491, 865_737, 920_597, 374_640]);
    assert_refused(list.buckets(0, 0), ErrorKind::Value, &["0 buckets"]);
    Ok(())
}

#[test]
fn the_sample_of_version_1_opens() -> Result<()> {
    let sample = include_bytes!("../samples/version-1-vocabulary.safetensors");
    let array = tenuis_io::load(source(sample))?.remove("items")?;
    let vocabulary = Vocabulary::from_array(&array)?;
    assert_eq!(vocabulary.ids(), &Ids::new(["007", "7", "say \"é\"\n"])?);
    assert_eq!(Array::from(vocabulary.to_array()?), array);
    Ok(())
}

#[test]
fn other_arrays_are_no_vocabulary() {
    let open = |text: &str| Vocabulary::from_array(Dense::from(text.as_bytes().to_vec()));
    assert_refused(open(r#"{"version":2,"ids":5}"#), ErrorKind::Unsupported, &["version 2"]);
    assert_refused(open(r#"{"version":1,"ids":["a","a"]}"#), ErrorKind::Parse, &["twice"]);
    assert_refused(open("tea"), ErrorKind::Parse, &["not a saved vocabulary"]);
    assert_refused(Vocabulary::from_array(Dense::from(vec![1.0])), ErrorKind::Parse, &["f64"]);
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn frequent_ids_get_rows_as_they_first_appear(
        numbers in prop::collection::vec(0..40_usize, 0..200),
        min_count in 0..5_u64,
    ) {
        let texts = Vec::from_iter(numbers.iter().map(|&n| "0".repeat(n % 3) + &"é".repeat(n / 3)));
        let (mut counts, mut plain, mut kept) = (IdCounts::new(), HashMap::new(), Vec::new());
        texts.chunks(7).try_for_each(|batch| counts.add(&Ids::new(batch)?))?;
        texts.iter().for_each(|id| *plain.entry(id).or_insert(0) += 1);
        for id in texts.iter().filter(|id| !id.is_empty() && plain[id] >= min_count) {
            if !kept.contains(&id) {
                kept.push(id);
            }
        }
        let vocabulary = Vocabulary::from_array(counts.vocabulary(min_count)?.to_array()?)?;
        prop_assert_eq!(vocabulary.ids(), &Ids::new(&kept)?);
        prop_assert_eq!(vocabulary.table_rows(), kept.len() + 1);
        prop_assert_eq!(vocabulary.id(vocabulary.unknown_row()), None);
        let row = |id| kept.iter().position(|&known| known == id).unwrap_or(kept.len()) as i64;
        let rows = vocabulary.rows(&Ids::new(&texts)?)?.to_vec::<i64>()?;
        prop_assert_eq!(rows, Vec::from_iter(texts.iter().map(row)));
    }
}
