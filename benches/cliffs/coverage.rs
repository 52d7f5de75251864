//! Every public operation has a row in the sweep, or a reason in `exempt.txt` for having none.

#![allow(dead_code, reason = "the sweep uses the rest of these modules")]

mod operands;
mod rows;
mod scene;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use syn::{Attribute, Item, Meta, TraitItem, UseTree, Visibility};
use tenuis::{BinaryOp, UnaryOp};
use tenuis_core::backend::ReduceOp;

use crate::operands::Operands;
use crate::scene::{Scene, Variant};

/// The modules whose exports are operations, of the crates that `exempt.txt` does not name.
const MODULES: [&str; 3] =
    ["tenuis-autograd/src/nn/mod.rs", "tenuis-autograd/src/random/mod.rs", "tenuis-nn/src/lib.rs"];
/// The crates whose operations are the methods of the arrays' traits, or rows of a table.
const ARRAY_CRATES: [&str; 5] =
    ["tenuis-core", "tenuis-dense", "tenuis-sparse", "tenuis-random", "tenuis-autograd"];

macro_rules! list_distributions {
    ([] $($(#[$doc:meta])* $variant:ident $name:ident $parameters:tt -> $gives:ident;)*) => {
        const DISTRIBUTIONS: &[&str] = &[$(stringify!($name),)* "permutation"];
    };
}
tenuis_random::distribution_table!(list_distributions,);

#[test]
fn each_public_operation_has_a_row_or_a_reason() -> Result<()> {
    let rows = rows::tables().flat_map(|table| table.rows);
    let timed = BTreeSet::from_iter(rows.filter_map(|row| row.name.split(' ').next()));
    let (exempt, public) = (exempt()?, public_names()?);

    let is_covered = |name: &&String| timed.contains(&***name) || exempt.contains(&***name);
    let missing = Vec::from_iter(public.iter().filter(|name| !is_covered(name)));
    assert!(missing.is_empty(), "add to benches/cliffs/rows or to exempt.txt: {missing:?}");
    let is_stale = |name: &&&str| !public.contains(**name) || timed.contains(**name);
    let stale = Vec::from_iter(exempt.iter().filter(is_stale));
    assert!(stale.is_empty(), "remove from benches/cliffs/exempt.txt: {stale:?}");
    Ok(())
}

#[test]
fn each_row_runs() -> Result<()> {
    for scene in Scene::all(0, 1.0, Variant::Plain).into_iter().filter(|scene| !scene.is_large) {
        let mut operands = Operands::new(scene)?;
        let tables = rows::tables().filter(|table| table.formats.contains(&scene.format));
        for row in tables.flat_map(|table| table.rows).filter(|row| scene.is_met_by(row.name)) {
            let given = row.operands.iter().map(|name| operands.get(name));
            let result = (row.ours)(&mut given.collect::<Result<Vec<_>>>()?);
            result.with_context(|| format!("`{}` of {}", row.name, scene.format))?;
        }
    }
    Ok(())
}

fn exempt() -> Result<BTreeSet<&'static str>> {
    let mut names = BTreeSet::new();
    for line in include_str!("exempt.txt").lines().filter(|line| !line.starts_with('#')) {
        let (listed, _) = line.split_once(": ").with_context(|| format!("no reason: {line}"))?;
        names.extend(listed.split(' '));
    }
    Ok(names)
}

/// The operations, and the crates that this does not look into.
fn public_names() -> Result<BTreeSet<String>> {
    let of_tables = (UnaryOp::ALL.iter().map(|op| op.name()))
        .chain(BinaryOp::ALL.iter().map(|op| op.name()))
        .map(|name| {
            if ["neg", "add", "sub", "mul", "div"].contains(&name) {
                format!("try_{name}")
            } else {
                name.to_owned()
            }
        })
        .chain(ReduceOp::ALL.iter().map(|op| op.name().to_owned()))
        .chain(DISTRIBUTIONS.iter().map(|&name| name.to_owned()));
    let mut names = BTreeSet::from_iter(of_tables);

    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates");
    for folder in entries(&crates)? {
        let name = folder.file_name().context("no name")?.to_string_lossy().into_owned();
        if ARRAY_CRATES.contains(&&*name) {
            add_methods(&folder.join("src"), &mut names)?;
        } else if !MODULES.iter().any(|module| module.starts_with(&format!("{name}/"))) {
            names.insert(name);
        }
    }
    for module in MODULES {
        for item in items(&crates.join(module))? {
            match item {
                Item::Use(it) if is_public(&it.vis, &it.attrs) => add_used(&it.tree, &mut names),
                Item::Fn(it) if is_public(&it.vis, &it.attrs) => {
                    _ = names.insert(it.sig.ident.to_string());
                }
                Item::Mod(it) if is_public(&it.vis, &it.attrs) => {
                    _ = names.insert(it.ident.to_string());
                }
                _ => (),
            }
        }
    }
    Ok(names)
}

/// Adds the methods that the traits under `path` give to the array types.
fn add_methods(path: &Path, names: &mut BTreeSet<String>) -> Result<()> {
    if path.is_dir() {
        return entries(path)?.iter().try_for_each(|entry| add_methods(entry, names));
    }
    for item in items(path)? {
        let Item::Trait(family) = item else { continue };
        if family.attrs.iter().any(|attribute| attribute.path().is_ident("forwarded")) {
            names.extend(family.items.iter().filter_map(|item| match item {
                TraitItem::Fn(it) if !is_hidden(&it.attrs) => Some(it.sig.ident.to_string()),
                _ => None,
            }));
        }
    }
    Ok(())
}

fn add_used(tree: &UseTree, names: &mut BTreeSet<String>) {
    match tree {
        UseTree::Path(path) => add_used(&path.tree, names),
        UseTree::Group(group) => group.items.iter().for_each(|tree| add_used(tree, names)),
        UseTree::Name(it) => _ = names.insert(it.ident.to_string()),
        UseTree::Rename(it) => _ = names.insert(it.rename.to_string()),
        UseTree::Glob(_) => (),
    }
}

fn is_public(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    matches!(visibility, Visibility::Public(_)) && !is_hidden(attributes)
}

fn is_hidden(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        matches!(&attribute.meta, Meta::List(it) if it.path.is_ident("doc") && it.tokens.to_string() == "hidden")
    })
}

fn items(file: &Path) -> Result<Vec<Item>> {
    let text = fs::read_to_string(file).with_context(|| file.display().to_string())?;
    Ok(syn::parse_file(&text)?.items)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}
