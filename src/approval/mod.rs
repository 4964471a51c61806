//! Whether a change may start or go on: facts in, decision out.
//!
//! `decide` is the only place that answers this, and it has no I/O and no clock. The operator asks it before
//! planning, after planning, again on fresh facts just before an approval is saved, when it takes an apply
//! up, and before each change that the apply sends. docs/architecture.md has its table.

mod auto;
pub mod barrier;
mod controls;
mod decision;
pub mod ids;
mod policy;
pub mod seal;
#[cfg(test)]
mod tests;
mod window;

pub use auto::Objection;
pub use controls::{Controls, Deletion, Signatures};
pub use decision::{Candidate, Decision, awaited_consumers, decide, lasting_edits};
pub use policy::{Policies, Policy};
