//! The backends. None of them knows another.

mod catalog;
mod http;
mod kubernetes;
mod postgres;
pub mod terraform;
mod tls;

pub use catalog::Catalog;
pub use http::Http;
pub use kubernetes::Kubernetes;
pub use postgres::Postgres;
