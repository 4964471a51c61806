//! What a file says of Terraform's states: those that it observes, and those that it imports.

use std::collections::BTreeMap;

use crate::model::ResourceId;
use crate::tfstate::{Pattern, ProviderAddress, StateLocation};
use crate::value::Path;

/// An entry of `observe`.
#[derive(Clone, Debug)]
pub struct Estate {
    pub state: StateLocation,
    /// A Provisioner or an entry of `provisioners`, for a provider block.
    pub provisioners: BTreeMap<String, String>,
    pub ignored: Vec<Pattern>,
}

/// An entry of `imports` that has a state.
#[derive(Clone, Debug)]
pub struct Adoption {
    /// Its place in the file.
    pub path: Path,
    pub to: ResourceId,
    /// An address in the state. None for all of it.
    pub from: Option<ResourceId>,
    pub state: StateLocation,
}

impl Estate {
    /// The key of `provisioners` that counts for a block: its own, else the same without a key or without modules, else
    /// that of its provider.
    pub fn key_for(&self, provider: &ProviderAddress) -> Option<&String> {
        let block = ResourceId::verbatim(&provider.block);
        let without_keys = block.block();
        let names = [&*block, &*without_keys, without_keys.local(), provider.name()];
        names.into_iter().find_map(|name| self.provisioners.get_key_value(name)).map(|(key, _)| key)
    }
}

impl Adoption {
    /// The id for an address in the state, before any move. None if the entry is not about it.
    pub fn id_for(&self, address: &ResourceId) -> Option<ResourceId> {
        let Some(from) = &self.from else { return Some(address.within(&format!("{}.", self.to))) };
        let rest = address.strip_prefix(&**from).filter(|_| address.is_within(from))?;
        let has_two_keys = rest.starts_with('[') && self.to.is_instance();
        (!has_two_keys).then(|| ResourceId::verbatim(&format!("{}{rest}", self.to)))
    }
}
