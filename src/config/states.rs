//! What a file says of Terraform's states: those that it observes, and those that it imports.

use std::collections::BTreeMap;

use super::file::{File, destination};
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

impl File {
    /// The modules and resources that an object of this import could end up in, whatever its state has.
    pub fn reach_of(&self, adoption: &Adoption) -> Vec<ResourceId> {
        let moved_away = self.moves.keys().filter(|from| from.is_within(&adoption.to));
        let ends = moved_away.chain([&adoption.to]).filter_map(|id| destination(&self.moves, id));
        ends.map(|(_, end)| end).chain([adoption.to.clone()]).collect()
    }

    /// Gives an id from a state the one that it has here, after the moves that are due. None if the file lacks it.
    pub fn placer<'a>(&'a self) -> impl Fn(&ResourceId) -> Option<&'a ResourceId> {
        // As in Terraform, `a` becomes `a[0]` when its block gets a `count`, and the reverse.
        let in_modules = self.resources.keys().filter(|id| id.is_in_a_module());
        let by_count: BTreeMap<_, _> = in_modules.map(|id| (id.without_zeros(), id)).collect();
        move |id| {
            let moved = destination(&self.moves, id).map(|(_, new)| new);
            let ids = || [id].into_iter().chain(&moved);
            let exact = ids().find_map(|id| self.resources.get_key_value(id)).map(|(id, _)| id);
            let twin = || ids().find_map(|id| by_count.get(&id.without_zeros()).copied());
            let pending = || ids().find_map(|id| self.pending_around(id));
            exact.or_else(twin).or_else(pending)
        }
    }
}
