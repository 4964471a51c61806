//! Where the objects of an imported state end up in a file, after the moves that are due.

use std::collections::BTreeMap;

use super::file::{File, destination};
use super::states::Adoption;
use crate::model::ResourceId;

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
