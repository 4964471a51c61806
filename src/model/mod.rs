//! The words that every other part shares.

mod address;
mod digest;
mod expr;
mod object;
mod resolve;
mod step;

pub use address::{ApplyId, EnvironmentId, Key, PlanId, ResourceId, TypeName, unique_name};
pub use digest::digest;
pub use expr::{Expr, Provided, Reference};
pub use object::{Incarnation, Lifecycle, Object, State, TypeSchema};
pub use resolve::{MAX_NESTING, Problem, Resolved, Resolver, Scope, infer_number};
pub use step::{Action, Binding, Existing, Graph, Step, Traits, Wanted};
