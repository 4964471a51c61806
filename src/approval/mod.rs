//! Facts in, decision out.

pub mod auto;
pub mod ids;
pub mod seal;
