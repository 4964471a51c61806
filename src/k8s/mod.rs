//! What Joomiz needs of any API server: clients, watches, caches and an election.
//!
//! Nothing here knows Joomiz's own kinds.

pub mod cache;
mod cluster;
pub mod election;
pub mod pages;
pub mod prefetch;
pub mod watch;

pub use cluster::{Cluster, describe, is_transient, is_unserved};
