//! Facts in, status out.

pub mod conditions;
pub mod history;
pub mod outcome;
pub mod plan;
pub mod truncate;
