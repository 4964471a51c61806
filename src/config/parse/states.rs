//! The section `observe`, and the entries of `imports` that have a state.

use std::collections::BTreeMap;

use super::Parser;
use super::lifecycle::MOST_IGNORED;
use crate::config::MAX_STATES;
use crate::config::declarations::{WrittenAdoption, WrittenEstate, WrittenLocation};
use crate::config::yaml::{Entry, Node};
use crate::expr::Expr;
use crate::model::ResourceId;
use crate::tfstate::Pattern;
use crate::value::text::mention;

const FORMS: &str = "a state is {url: ...} or {secretKeyRef: {name: ..., key: ...}}";
const ONLY_THE_OWN_FILE: &str = "only an Environment's own file can name a state";
/// Several may name the same state.
const MAX_ADOPTIONS: usize = 200;

impl Parser<'_> {
    pub(super) fn estates(&mut self, root: &Node) -> BTreeMap<ResourceId, WrittenEstate> {
        let mut estates = BTreeMap::new();
        for (name, entry) in self.section(root, "observe") {
            if estates.len() == MAX_STATES {
                self.error(entry.key_position, format!("a file may observe up to {MAX_STATES} states"));
                break;
            }
            let id = ResourceId::of_estate(name).map_err(|error| self.error(entry.key_position, error));
            estates.extend(id.ok().zip(self.estate(entry)));
        }
        estates
    }

    fn estate(&mut self, entry: &Entry) -> Option<WrittenEstate> {
        let node = &*entry.value;
        if let Some(entries) = self.entries(node, "an entry of observe, with its `state`,") {
            self.check_keys(entries, &["state", "provisioners", "ignore-changes"]);
        }
        let provisioners = self.section(node, "provisioners");
        let provisioners = if let Expr::Map(all) = self.map(provisioners) { all } else { BTreeMap::new() };
        let ignored = self.patterns(node.get("ignore-changes"));
        let Some(state) = node.get("state") else {
            self.error(entry.key_position, format!("this needs a state; {FORMS}"));
            return None;
        };
        Some(WrittenEstate { state: self.location(state)?, provisioners, ignored })
    }

    fn patterns(&mut self, node: Option<&Node>) -> Vec<Pattern> {
        let items = self.items(node, "ignore-changes must be a list, such as [aws_instance.*.tags]");
        if let Some(item) = items.get(MOST_IGNORED) {
            self.error(item.position, format!("ignore-changes may have up to {MOST_IGNORED} patterns"));
        }
        let patterns = items.iter().take(MOST_IGNORED).filter_map(|item| {
            item.text().unwrap_or_default().parse().map_err(|rule| self.error(item.position, rule)).ok()
        });
        patterns.collect()
    }

    fn location(&mut self, node: &Node) -> Option<WrittenLocation> {
        if self.check_is_own_file().is_err() {
            self.error(node.position, ONLY_THE_OWN_FILE);
            return None;
        }
        let secret = node.get("secretKeyRef");
        if secret.is_some() || node.get("url").is_some() {
            let entries = self.entries(node, "a state");
            self.check_keys(entries.into_iter().flatten(), &["url", "secretKeyRef"]);
        }
        match (node.get("url"), secret.map(|it| (it, it.get("name"), it.get("key")))) {
            (Some(url), None) => Some(WrittenLocation::Url(self.expr(url))),
            (None, Some((secret, Some(name), Some(key)))) => {
                let entries = self.entries(secret, "secretKeyRef");
                self.check_keys(entries.into_iter().flatten(), &["name", "key"]);
                Some(WrittenLocation::Secret { name: self.expr(name), key: self.expr(key) })
            }
            _ => {
                self.error(node.position, FORMS);
                None
            }
        }
    }

    /// `index` is the entry's place in `imports`.
    pub(super) fn adoption(&mut self, index: usize, node: &Node, state: &Node) {
        let entries = self.entries(node, "an entry of imports");
        self.check_keys(entries.into_iter().flatten(), &["to", "from", "state"]);
        let state = self.location(state);
        let from = node.get("from").filter(|it| !it.is_null()).map(|from| self.address(from));
        if node.get("to").is_none() {
            return self.error(node.position, "this needs `to`: a module such as module.main, or a resource");
        }
        let (Some(state), Some((to, position))) = (state, self.id(node, "to")) else { return };
        let earlier = &self.declarations.adoptions;
        let refusal = match &from {
            Some(None) => return,
            _ if earlier.iter().any(|it| it.to == to) => format!("{to} is imported twice"),
            _ if earlier.len() == MAX_ADOPTIONS => {
                format!("a file may import from states up to {MAX_ADOPTIONS} times")
            }
            None if !to.is_module() => {
                format!("{to} is one resource, so name its address in the state under `from`")
            }
            Some(Some(from)) if from.is_module() != to.is_module() => {
                "`from` and `to` must both be modules, or both resources".to_owned()
            }
            _ => {
                return self.declarations.adoptions.push(WrittenAdoption {
                    index,
                    to,
                    from: from.flatten(),
                    state,
                });
            }
        };
        self.error(position, refusal);
    }

    fn address(&mut self, node: &Node) -> Option<ResourceId> {
        let text = node.text().unwrap_or_default();
        let address =
            ResourceId::in_terraform(text).ok().filter(|it| it.local().contains('.') && !it.is_data());
        if address.is_none() {
            self.error(
                node.position,
                format!("{} is no address in a state, such as random_password.token", mention(text)),
            );
        }
        address
    }
}
