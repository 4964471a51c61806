//! The section `modules`.

use std::collections::BTreeMap;

use super::Parser;
use crate::config::declarations::Call;
use crate::config::yaml::{Entry, Node};
use crate::expr::Expr;
use crate::model::ResourceId;

const KEYS: [&str; 8] =
    ["source", "version", "inputs", "provisioners", "for-each", "enabled", "depends-on", "lifecycle"];

impl Parser<'_> {
    pub(super) fn calls(&mut self, root: &Node) -> BTreeMap<String, Call> {
        let calls = self.section(root, "modules").iter().filter_map(|(name, entry)| {
            let id = ResourceId::named(name).map_err(|error| self.error(entry.key_position, error));
            Some((name.clone(), self.call(entry).filter(|_| id.is_ok())?))
        });
        calls.collect()
    }

    fn call(&mut self, entry: &Entry) -> Option<Call> {
        let node = &*entry.value;
        if let Some(entries) = self.entries(node, "a module, with its `source`,") {
            self.check_keys(entries, &KEYS);
        }
        let [source, version] =
            ["source", "version"].map(|key| node.get(key).filter(|it| !it.is_null()).map(|it| self.expr(it)));
        let mut declared = self.instances(node);
        self.is_repeated = declared.for_each.is_some();
        let lifecycle = self.section(node, "lifecycle");
        self.check_keys(lifecycle, &["prevent-destroy"]);
        declared.prevent_destroy = lifecycle.get("prevent-destroy").map(|it| self.expr(&it.value));
        let [inputs, provisioners] = ["inputs", "provisioners"].map(|key| {
            let entries = self.section(node, key);
            if let Expr::Map(values) = self.map(entries) { values } else { BTreeMap::new() }
        });
        self.is_repeated = false;
        if source.is_none() {
            self.error(entry.key_position, "this module needs a source, such as ./network");
        }
        Some(Call { source: source?, version, inputs, provisioners, providers: BTreeMap::new(), declared })
    }
}
