//! Terraform's expression language, as OpenTofu 1.11 has it: syntax, types, operators and functions.
//!
//! It knows nothing of joomiz.yaml. Text is parsed to a [`Node`]. [`simplify`] writes in what names stand for, and
//! works out all that is already known. The [`Evaluator`] gives the rest a value, once it has the inputs.
//!
//! Nothing here does I/O. Work and size are limited, and neither `try` nor a condition hides that a limit was
//! passed. No error of an expression that has seen a marked value quotes any value.
//!
//! The parser is our own, since those of the HCL crates refuse or misread some of what OpenTofu takes.

mod ast;
mod budget;
mod constraint;
mod eval;
mod failure;
mod fit;
mod folder;
mod functions;
mod occasion;
mod parse;
mod sharing;
mod simplify;
#[cfg(test)]
mod tests;
mod value;

pub use ast::{Call, For, Kind, MAX_NESTING, Node, Operator, SPLAT_ITEM};
pub use budget::MAX_WEIGHT_MIB;
pub use eval::{Evaluator, Given, Purity};
pub use failure::Error;
pub use fit::{Absence, Constraint};
pub use folder::{Folder, Within, clean};
pub use functions::{Needs, check_calls, files_for, json, named_files, reads_one_file};
pub use occasion::{Occasion, numbered};
pub use parse::{Attribute, Block, Body, is_identifier, parse, parse_body, parse_prefix, parse_template};
pub use sharing::SharedParts;
pub use simplify::{Names, simplify};
pub use value::{Data, Marks, Name, Number, Type, Value, normal};
