//! The values of a file, with references and formulas still in them, and how they come to plain values.
//!
//! Resolving never fails halfway: what is wrong becomes a problem at its path, and an unknown value.

mod bridge;
mod condition;
mod resolve;
mod syntax;

use bridge::conformed;
pub use bridge::{infer_number, to_setting, to_typed, type_of};
pub use condition::{Condition, Conditions, explanation};
pub use resolve::{MAX_NESTING, Resolved, Resolver, within_allowance};
pub use syntax::{Expr, Formula, Provided, Reference, Scope};
