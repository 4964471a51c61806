//! What an Environment's status and events say: facts in, status out.
//!
//! Nothing here does I/O or reads a clock, and equal facts give an equal status, so a check that finds
//! nothing new writes nothing. A status stays under 64 KiB, and holds no secret and no real text.

pub mod approval;
pub mod conditions;
pub mod entries;
pub mod events;
pub mod history;
pub mod links;
pub mod outcome;
pub mod plan;
mod progress;
pub mod truncate;
