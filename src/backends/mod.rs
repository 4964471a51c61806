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

/// An error with its causes, since network libraries put the useful part last.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).fold(String::new(), |all, next| match all.as_str() {
        "" => next,
        _ if all.contains(&next) => all,
        _ => format!("{all}: {next}"),
    })
}

/// Whether the same request to the API server may work later.
pub fn is_passing(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => matches!(status.code, 401 | 408 | 429 | 500..),
        _ => true,
    }
}
