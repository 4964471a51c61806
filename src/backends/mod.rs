//! The backends: each turns the calls of `provisioner::Backend` into requests to one kind of service.
//!
//! None of them knows another; the catalog wraps one through the same trait. Every request goes through
//! a `Call`, and so keeps to its Provisioner's limits. A read says "absent" only when that is certain.
//! A failed change says what it left behind, or that this is unknown.

mod built_in;
mod catalog;
mod http;
mod kubernetes;
mod postgres;
pub mod terraform;

pub use built_in::BuiltIn;
pub use catalog::Catalog;
pub use http::Http;
pub use kubernetes::Kubernetes;
pub use postgres::Postgres;
