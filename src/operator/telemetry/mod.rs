//! The endpoints for probes and metrics.

pub mod metrics;
pub mod server;
