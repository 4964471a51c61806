//! The instances that an entry depends on, beyond those whose values it uses.

use std::collections::BTreeSet;

use super::Expander;
use super::entries::EDGE_WEIGHT;
use crate::config::file::Resource;
use crate::model::ResourceId;

/// The start of `id` that it has in common with the instances of `block` that matter to it: those in the same
/// instance of each module that both lie in.
pub fn shared_prefix<'i>(id: &'i ResourceId, block: &ResourceId) -> &'i str {
    let modules = id.steps().count().min(block.steps().count()) - 1;
    let pairs = id.steps().zip(block.steps()).take(modules);
    let shared = pairs.take_while(|(own, other)| own.split('[').next() == Some(other));
    &id[..shared.map(|(own, _)| own.len() + 1).sum()]
}

impl Expander<'_> {
    pub(super) fn add_dependencies(&mut self, id: &ResourceId, entry: &mut Resource) {
        let block = id.block();
        let Some(behind) = self.order.behind.get(&block) else { return };
        let used: BTreeSet<_> = entry.depends_on.iter().map(ResourceId::block).collect();
        let others = self.instances_of(id, behind.named.difference(&used).chain(&behind.written));
        // With a condition, a data source waits for all that it depends on.
        let reads_after = self.order.reads_after.get(&block).filter(|_| entry.conditions.is_empty());
        let reads_after = reads_after.map(|blocks| self.instances_of(id, blocks));
        let edges = others.len() + reads_after.as_ref().map_or(0, BTreeSet::len);
        if self.take_room(EDGE_WEIGHT * edges, &id.path()) {
            entry.depends_on.extend(others);
            entry.reads_after = reads_after;
        }
    }

    /// A pending module stands for the instances within.
    fn instances_of<'b>(
        &self,
        id: &ResourceId,
        blocks: impl IntoIterator<Item = &'b ResourceId>,
    ) -> BTreeSet<ResourceId> {
        let mut found = BTreeSet::new();
        for block in blocks.into_iter().filter(|_| !self.has_given_up) {
            let prefix = shared_prefix(id, block);
            for instances in block.enclosing().filter_map(|it| self.by_block.get(it)) {
                let related =
                    instances.range(ResourceId::verbatim(prefix)..).take_while(|it| it.starts_with(prefix));
                found.extend(related.cloned());
            }
        }
        found
    }
}
