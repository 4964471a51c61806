//! The engine over a cloud in memory.

mod golden;
mod instances;
mod secrets;
