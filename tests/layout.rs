//! The folders of `src` keep to the table in docs/architecture.md, and no files import each other in a circle.

use std::collections::BTreeMap;
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use regex::Regex;

/// The code of each module without its tests, by its path.
fn modules(folder: &Path, path: &str, found: &mut BTreeMap<String, String>) {
    for entry in folder.read_dir().unwrap() {
        let file = entry.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap();
        if ["testing", "tests", "simulation", "main"].contains(&name) {
            continue;
        }
        let module = if name == "mod" { path.to_owned() } else { format!("{path}::{name}") };
        if file.is_dir() {
            modules(&file, &module, found);
        } else if file.extension().is_some_and(|it| it == "rs") {
            let text = std::fs::read_to_string(&file).unwrap();
            found.insert(module, text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned());
        }
    }
}

/// Each module with each one that it names, by `crate::` or by `super::`.
fn imports() -> Vec<(String, String)> {
    let mut all = BTreeMap::new();
    modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "crate", &mut all);
    let named = Regex::new(r"\b((?:crate|super)(?:::[a-z_0-9]+)*)(?:::\{([^;]*)\};)?").unwrap();
    let mut imports = Vec::new();
    for (module, text) in &all {
        let parent = module.rsplit_once("::").unwrap().0;
        for found in named.captures_iter(text) {
            let prefix = found[1].replacen("super", parent, 1);
            for item in found.get(2).map_or("", |group| group.as_str()).split(',') {
                let path = format!("{prefix}::{}::", item.trim());
                let target =
                    all.keys().filter(|it| path.starts_with(&format!("{it}::"))).max_by_key(|it| it.len());
                imports.extend(target.map(|target| (module.clone(), target.clone())));
            }
        }
    }
    assert!(imports.len() > 500, "only {} imports were found", imports.len());
    imports
}

#[test]
fn a_folder_imports_only_from_the_rows_below_it() {
    let table = include_str!("../docs/architecture.md").split("| Folder | Job |").nth(1).unwrap();
    let rows: Vec<_> = table.lines().skip(2).map_while(|row| row.split('|').nth(1)).collect();
    let folder = |module: &str| module.split("::").nth(1).unwrap().to_owned();
    let row = |module: &str| {
        let name = format!("`{}`", folder(module));
        rows.iter().position(|row| row.contains(&name)).unwrap_or_else(|| panic!("the table lacks {name}"))
    };
    let mut upwards = imports();
    upwards.retain(|(from, to)| folder(from) != folder(to) && row(from) >= row(to));
    assert_eq!(upwards, []);
}

/// A folder's `mod.rs` declares its files and holds what they share, so it is no part of a circle.
#[test]
fn no_files_import_each_other_in_a_circle() {
    let imports = imports();
    let is_within = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}::"));
    let sideways = imports.iter().filter(|(from, to)| !is_within(from, to));
    let graph: DiGraphMap<_, ()> = sideways.map(|(from, to)| (from.as_str(), to.as_str())).collect();
    let circles: Vec<_> = tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1).collect();
    assert!(circles.is_empty(), "{circles:#?}");
}
