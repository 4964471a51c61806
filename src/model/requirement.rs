//! What a module asks of the Provisioner that serves one of its entries.

use std::sync::Arc;

use super::version::Versions;

/// The source of `terraform_data`, which needs no provider.
pub const BUILT_IN: &str = "builtin/terraform";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Requirement {
    /// None for an entry of a joomiz.yaml.
    pub provider: Option<RequiredProvider>,
    /// The addresses of the sources that vouch for the entry. An AllowedSource may grant them a Provisioner.
    pub sources: Vec<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequiredProvider {
    /// `namespace/name`. Mirrors serve the same provider, so it has no host.
    pub source: String,
    pub versions: Versions,
}
