//! The words that every other part shares.

mod action;
mod address;
pub mod ambient;
mod digest;
mod object;
mod problem;

pub use action::{Action, Binding, Graph};
pub use address::{ApplyId, EnvironmentId, Key, PlanId, ResourceId, TypeName, unique_name};
pub use digest::digest;
pub use object::{Incarnation, Lifecycle, Object, State, TypeSchema};
pub use problem::Problem;
