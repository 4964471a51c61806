//! joomiz.yaml and its modules: from text to resources, references and their graph.
//!
//! Text is read as a [`Blueprint`], which is expanded to a [`File`] for one Environment's vars. Neither does I/O, and
//! any text gives a `File`: faults are collected in `File::errors` with their
//! positions. An empty file, or one without `resources`, is an error and never a request to delete
//! everything. Size, nesting and the expansion of aliases are limited. The revision depends on what a
//! file means, not on its comments or layout.

mod address;
mod blueprint;
mod check;
mod declarations;
mod diagnostic;
mod edit;
mod expand;
mod file;
mod graph;
mod hcl;
mod inputs;
mod links;
mod manifest;
mod module;
mod package;
mod parse;
pub mod pattern;
mod placement;
mod places;
mod schema;
mod states;
mod structure;
mod template;
#[cfg(test)]
mod tests;
mod yaml;

pub use address::{Address, Format, Location, root_of};
pub use blueprint::{Blueprint, Expansion};
pub use check::{Check, Comparison};
pub use declarations::{Backend, Selector};
pub use diagnostic::{Diagnostic, Position};
pub use edit::{Correction, absorb, escaped};
pub use expand::Given;
pub use file::{Config, File, Handovers, Resource, destination, output_path, settings_path};
pub use inputs::{Inputs, part_of};
pub use links::{Awaited, Consumer, Links, Shared, UsedKeys};
pub use manifest::Source;
pub use module::Module;
pub use package::{FILE_NAME, Fetched, Package, Request, Sources};
pub use schema::json_schema;
pub use states::{Adoption, Estate};
pub use structure::Structure;
pub use template::embedded;

use crate::value::Value;

pub const MAX_BYTES: usize = 1 << 20;
pub const TOO_LARGE: &str = "the file is larger than the limit of 1 MiB; give a part of it, such as its CRDs, an Environment of its own";
const MAX_RESOURCES: usize = 5000;
const MAX_SECRETS: usize = 500;
const MAX_ENVIRONMENTS: usize = 25;
const MAX_PROVISIONERS: usize = 20;
const MAX_STATES: usize = 20;
const IMPORT_ID: &str = "an import's id is text, which may refer only to vars and environment";

/// What a text on the command line means: a number, a boolean, a `[list]` or a `{map}` as in YAML, or else itself.
pub fn value_of(text: &str) -> Value {
    let structure = if text.starts_with(['[', '{']) { Structure::of(text).map(|it| it.value) } else { None };
    match template::spelled(text) {
        // `14.10` would lose its zero as a number.
        Some(value) if value.reveal_as_text() == text => value,
        _ => structure.unwrap_or_else(|| text.into()),
    }
}

/// Without an Environment, so its vars are unknown.
#[cfg(test)]
pub fn file(text: &str) -> Expansion {
    Blueprint::parse(text).expand(Given::default())
}
