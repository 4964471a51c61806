//! The functions of OpenTofu 1.11, and `manifests`. Each file has a table of one family.

mod conversions;
mod crypto;
mod encodings;
mod files;
mod format;
pub mod json;
mod lists;
mod maps;
mod networks;
mod numbers;
mod pattern;
mod searches;
mod sets;
mod signature;
mod texts;
mod tfvars;
mod times;
mod yaml;
mod yaml_writer;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use self::files::{files_for, named_files, reads_one_file};
pub use self::pattern::Patterns;
use self::signature::Function;
pub use self::signature::{Host, Needs};
use super::ast::Node;
use super::failure::{Error, Failure, Outcome};
use crate::value::text::{hint, mention};

static ALL: LazyLock<BTreeMap<&str, &Function>> = LazyLock::new(|| {
    let families = [
        conversions::FUNCTIONS,
        crypto::FUNCTIONS,
        encodings::FUNCTIONS,
        files::FUNCTIONS,
        format::FUNCTIONS,
        json::FUNCTIONS,
        lists::FUNCTIONS,
        maps::FUNCTIONS,
        networks::FUNCTIONS,
        numbers::FUNCTIONS,
        searches::FUNCTIONS,
        sets::FUNCTIONS,
        texts::FUNCTIONS,
        tfvars::FUNCTIONS,
        times::FUNCTIONS,
        yaml::FUNCTIONS,
        yaml_writer::FUNCTIONS,
    ];
    families.into_iter().flatten().map(|function| (function.name, function)).collect()
});

pub fn named(name: &str) -> Outcome<&'static Function> {
    ALL.get(name).copied().ok_or_else(|| {
        let advice = match name {
            "list" => "; write tolist([...])".to_owned(),
            "map" => "; write tomap({...})".to_owned(),
            _ => hint(name, ALL.keys().copied()),
        };
        Failure::new("there is no such function").detail(format!("{}{advice}", mention(name)))
    })
}

/// The calls that are wrong whatever their arguments come to.
pub fn check_calls(node: &Node) -> Vec<Error> {
    let wrong = node.calls().into_iter().filter_map(|(call, at)| {
        let failure = match named(&call.name) {
            Ok(_) if call.expands => return None,
            Ok(function) => function.check_count(call.arguments.len()).err()?.within(&call.name),
            Err(failure) => failure,
        };
        Some(Error::new(at, failure.words(true)))
    });
    wrong.take(20).collect()
}

impl Node {
    /// The first call of a function that needs this, with its offset.
    pub fn call_needing(&self, needs: Needs) -> Option<(&str, usize)> {
        let mut calls = self.calls().into_iter().map(|(call, at)| (&*call.name, at));
        calls.find(|(name, _)| ALL.get(name).is_some_and(|function| function.needs == needs))
    }
}
