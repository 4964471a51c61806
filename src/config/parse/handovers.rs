//! The sections `imports`, `moved` and `removed`.

use std::collections::{BTreeMap, BTreeSet};

use super::Parser;
use crate::config::diagnostic::Position;
use crate::config::file::LONGEST_CHAIN;
use crate::config::yaml::Node;
use crate::config::{Handovers, IMPORT_ID};
use crate::expr::Expr;
use crate::model::ResourceId;

type Moves = BTreeMap<ResourceId, (usize, ResourceId)>;

impl Parser<'_> {
    pub(super) fn handovers(&mut self, root: &Node) -> Handovers {
        let moved = self.moved(root);
        let removed = self.removed(root, &moved);
        let imports = self.imports(root, &moved, &removed);
        let forgotten =
            removed.iter().filter(|(_, destroys)| !**destroys).map(|(id, _)| id.clone()).collect();
        Handovers { imports, moved, removed: removed.into_keys().collect(), forgotten }
    }

    fn moved(&mut self, root: &Node) -> Moves {
        let mut steps = BTreeMap::new();
        for (index, node) in self.list(root, "moved", ["from", "to"]) {
            if let (Some((from, position)), Some((to, _))) = (self.id(node, "from"), self.id(node, "to"))
                && steps.insert(from.clone(), (index, to, position)).is_some()
            {
                self.error(position, format!("{from} is moved twice"));
            }
        }
        let ends = steps.iter().filter_map(|(from, (index, to, position))| {
            let chain = std::iter::successors(Some(to), |id| steps.get(*id).map(|(_, next, _)| next));
            let end = chain.take(LONGEST_CHAIN).last().filter(|end| !steps.contains_key(*end));
            if end.is_none() {
                self.error(
                    *position,
                    format!("the moves of {from} go round in a circle, or are more than {LONGEST_CHAIN}"),
                );
            }
            Some((from.clone(), (*index, end?.clone())))
        });
        ends.collect()
    }

    /// Each id with whether it is to be destroyed.
    fn removed(&mut self, root: &Node, moved: &Moves) -> BTreeMap<ResourceId, bool> {
        let mut removed = BTreeMap::new();
        for (_, node) in self.list(root, "removed", ["from", "destroy"]) {
            let (Some((id, position)), Some(destroys)) =
                (self.id(node, "from"), self.switch(node, "destroy"))
            else {
                continue;
            };
            if self.ids.contains(&*id)
                || id.strip_prefix("module.").is_some_and(|it| self.call_names.contains(it))
            {
                self.error(
                    position,
                    format!("{id} is removed, but still under resources; delete one of the two"),
                );
            } else if moved.contains_key(&id) {
                self.error(position, format!("{id} is both moved and removed"));
            } else if removed.insert(id.clone(), destroys).is_some() {
                self.error(position, format!("{id} is removed twice"));
            }
        }
        // A record that has not seen a move yet still has the old id.
        let earlier: Vec<_> = moved
            .iter()
            .filter(|(from, _)| !self.ids.contains(&***from))
            .filter_map(|(from, (_, to))| Some((from.clone(), *removed.get(to)?)))
            .collect();
        removed.extend(earlier);
        removed
    }

    fn imports(
        &mut self,
        root: &Node,
        moved: &Moves,
        removed: &BTreeMap<ResourceId, bool>,
    ) -> BTreeMap<ResourceId, (usize, Expr)> {
        let mut imports = BTreeMap::new();
        let mut targets = BTreeSet::new();
        let by_id = self.list(root, "imports", ["to", "id"]);
        let adopted: Vec<_> =
            self.declarations.adoptions.iter().map(|it| (it.path(), it.to.clone())).collect();
        for (path, to) in adopted {
            let to = crate::config::destination(moved, &to).map_or(to, |(_, end)| end);
            if !to.enclosing().any(|id| removed.contains_key(id)) {
                self.check_resource(&to, root.locate(&path.child("to"), false));
            }
            targets.insert(to);
        }
        for (index, node) in by_id {
            let (Some((to, position)), Some(written)) = (self.id(node, "to"), node.get("id")) else {
                continue;
            };
            let id = self.expr(written);
            if written.text().is_none() || id.references().iter().any(|(_, it)| !it.is_plain()) {
                self.error(written.position, IMPORT_ID);
            }
            let to = &crate::config::destination(moved, &to).map_or(to, |(_, end)| end);
            if !targets.insert(to.clone()) {
                self.error(position, format!("{to} is imported twice"));
            } else if !removed.contains_key(to)
                && !removed.contains_key(to.name())
                && self.check_resource(to, position)
            {
                imports.insert(to.clone(), (index, id));
            }
        }
        imports
    }

    /// Those entries of a section that are maps, each of which needs exactly these keys.
    fn list<'n>(&mut self, root: &'n Node, section: &str, keys: [&str; 2]) -> Vec<(usize, &'n Node)> {
        let rule =
            format!("each entry of {section} is a `- ` item with the keys {} and {}", keys[0], keys[1]);
        let mut maps = Vec::new();
        for (index, node) in self.items(root.get(section), &rule).iter().enumerate() {
            if let Some(state) = node.get("state").filter(|_| section == "imports") {
                self.adoption(index, node, state);
                continue;
            }
            let entries = self.entries(node, &format!("an entry of {section}"));
            self.check_keys(entries.into_iter().flatten(), &keys);
            match keys.into_iter().find(|key| node.get(key).is_none_or(Node::is_null)) {
                Some("destroy") => self.error(
                    node.position,
                    "write `destroy: false` to keep the real object, or `destroy: true` to delete it",
                ),
                Some(_) => self.error(node.position, &rule),
                None => maps.push((index, &**node)),
            }
        }
        maps
    }

    pub(super) fn id(&mut self, parent: &Node, key: &str) -> Option<(ResourceId, Position)> {
        let node = parent.get(key)?;
        let id = node.text().unwrap_or_default().parse().map_err(|error| self.error(node.position, error));
        Some((id.ok()?, node.position))
    }
}
