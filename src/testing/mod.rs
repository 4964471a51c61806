//! Parts for tests that need no server: a cloud in memory, and a rig that drives the engine over it.

pub mod cloud;
pub mod rig;
