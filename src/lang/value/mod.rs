//! The language's values and types, and the conversions among them.
//!
//! They tell apart more than settings do: lists from sets and tuples, maps from objects, and what type a null
//! or an unknown value has. The results of expressions depend on all of that.

mod bounds;
mod convert;
mod data;
mod decimal;
mod equality;
mod number;
pub mod stored;
mod types;
mod unify;

pub use convert::common_type;
pub use data::{Bounds, Data, Entries, Marks, OWN_WEIGHT, Value, normal};
pub use number::Number;
pub use types::{Name, Type};
pub use unify::{can_convert, unify};
