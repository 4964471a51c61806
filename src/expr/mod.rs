//! The expressions of a file: values with references still in them, and how they come to plain values.
//!
//! Resolving never fails halfway: what is wrong becomes a problem at its path, and an unknown value.

mod resolve;
mod syntax;

pub use resolve::{MAX_NESTING, Resolved, Resolver, Scope, infer_number};
pub use syntax::{Expr, Provided, Reference};
