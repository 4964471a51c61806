//! `resource`, `data` and `ephemeral` blocks.

use std::collections::BTreeMap;

use super::Reader;
use super::names::traversal;
use super::settings::rest_of;
use crate::config::declarations::{Declared, ProviderName, Selector};
use crate::config::file::{Resource, settings_path};
use crate::expr::{Condition, Conditions, Expr};
use crate::lang::{Block, Body, Error, Kind, Node};
use crate::model::{Lifecycle, ResourceId, TypeName};
use crate::value::{Path, PathStep};

const OWN: [&str; 7] =
    ["count", "for_each", "provider", "depends_on", "lifecycle", "provisioner", "connection"];
const LIFECYCLE: [&str; 5] =
    ["enabled", "create_before_destroy", "prevent_destroy", "ignore_changes", "replace_triggered_by"];
const NO_PROVISIONERS: &str = "Joomiz runs no commands, so it has no provisioner or connection blocks; use a provider's resource, cloud-init, or a Kubernetes Job";
const NO_REMOTE_STATE: &str = "Joomiz reads no terraform_remote_state; declare a variable, and give it environments.<name>.outputs.<key> as an input";

pub fn refusal_of_provisioners(body: &Body) -> Option<Error> {
    let block = body.blocks_of("provisioner").chain(body.blocks_of("connection")).next()?;
    Some(Error::new(block.at, NO_PROVISIONERS))
}

impl Reader<'_> {
    pub(super) fn entry(&mut self, id: ResourceId, block: &Block) {
        let Block { body, labels, at, .. } = block;
        let kind = &labels[0];
        let lifecycle = self.lifecycle_of(body);
        let valid = if id.is_data() { &LIFECYCLE[..1] } else { &LIFECYCLE };
        self.expect(&lifecycle, valid, &["precondition", "postcondition"]);
        let mut declared = self.instances(&id, body, &lifecycle);
        declared.refusal = match &**kind {
            "terraform_remote_state" => Some(Error::new(*at, NO_REMOTE_STATE)),
            _ => refusal_of_provisioners(body),
        };
        let usual = ProviderName { name: kind.split('_').next().unwrap_or(kind).to_owned(), key: None };
        declared.provider =
            Some(body.value("provider").and_then(|it| self.provider_name(it)).unwrap_or(usual));
        let settings = Expr::Map(self.settings(&rest_of(body, &OWN), &settings_path(&id)));
        let Ok(type_name) = format!("{}/{kind}", TypeName::OF_MODULES).parse() else {
            return self.error(*at, "this is no name of a type");
        };
        let before = self.conditions(&lifecycle, "precondition");
        self.context.has_self = true;
        let after = self.conditions(&lifecycle, "postcondition");
        self.context.has_self = false;
        for attribute in &lifecycle.attributes {
            self.place(
                id.path().join(&Path::of(["lifecycle", &attribute.name.replace('_', "-")])),
                attribute.at,
            );
        }
        let resource = Resource {
            lifecycle: Lifecycle {
                prevent_destroy: self.switch(&lifecycle, "prevent_destroy").unwrap_or(false),
                create_before_destroy: self.switch(&lifecycle, "create_before_destroy").unwrap_or(false),
                ignore_changes: self.ignored(lifecycle.value("ignore_changes")),
            },
            triggers: self.triggers(lifecycle.value("replace_triggered_by")),
            conditions: Conditions { before, after },
            ..Resource::new(type_name, settings)
        };
        self.declarations.entries.insert(id.clone(), declared);
        if id.is_data() { &mut self.file.data } else { &mut self.file.resources }.insert(id, resource);
    }

    pub(super) fn lifecycle_of(&mut self, body: &Body) -> Body {
        if let Some(second) = body.blocks_of("lifecycle").nth(1) {
            self.error(second.at, "a block has only one lifecycle");
        }
        body.blocks_of("lifecycle").next().map(|it| it.body.clone()).unwrap_or_default()
    }

    /// What entries and calls have in common. From here on, the block has its `count` or its `each`.
    pub(super) fn instances(&mut self, id: &ResourceId, body: &Body, lifecycle: &Body) -> Declared {
        let written = [
            (Selector::Count, body.attribute("count")),
            (Selector::ForEach, body.attribute("for_each")),
            (Selector::Enabled, lifecycle.attribute("enabled")),
        ];
        if let Some(second) = written.iter().filter_map(|(_, it)| *it).nth(1) {
            self.error(second.at, "a block has only one of count, for_each and enabled");
        }
        let [count, for_each, enabled] = written.map(|(selector, attribute)| {
            self.place(id.path().child(selector.key()), attribute?.at);
            Some(self.expr(&attribute?.value))
        });
        let depends_on = self.depends_on(body.value("depends_on"));
        self.context.repetition = count.as_ref().map(|_| "count").or(for_each.as_ref().map(|_| "each"));
        Declared { depends_on, count, for_each, enabled, ..Declared::default() }
    }

    pub(super) fn conditions(&mut self, body: &Body, kind: &str) -> Vec<Condition> {
        let condition = |block: &Block| {
            self.expect(&block.body, &["condition", "error_message"], &[]);
            let [holds, message] =
                ["condition", "error_message"].map(|name| self.required(block, name).map(|it| self.expr(it)));
            Some(Condition {
                holds: holds?,
                message: message?,
                title: format!("the {kind} at {}", self.layout.line(block.at)),
            })
        };
        body.blocks_of(kind).filter_map(condition).collect()
    }

    fn ignored(&mut self, written: Option<&Node>) -> Vec<Path> {
        if written.is_some_and(|it| matches!(it.kind(), Kind::Variable(name) if &**name == "all")) {
            return vec![Path::default()];
        }
        let step = |key: &Node| match (key.as_attribute().map(str::parse), key.as_constant()?.as_number()) {
            (Some(Ok(index)), _) => Some(PathStep::Index(index)),
            (_, Some(number)) => number.to_string().parse().ok().map(PathStep::Index),
            _ => key.as_constant()?.as_text().cloned().map(PathStep::Key),
        };
        let paths = self.items(written).into_iter().filter_map(|item| {
            let path = traversal(&item).and_then(|(root, keys)| {
                [Some(PathStep::Key(root.clone()))].into_iter().chain(keys.into_iter().map(step)).collect()
            });
            if path.is_none() {
                self.error(
                    item.at(),
                    r#"ignore_changes is all, or a list of settings such as [tags["Name"]]"#,
                );
            }
            path
        });
        paths.collect()
    }

    fn triggers(&mut self, written: Option<&Node>) -> Option<Expr> {
        let mut triggers = BTreeMap::new();
        for item in self.items(written) {
            let node = self.node(&item);
            let named = traversal(&node).map(|(root, _)| ResourceId::verbatim(root));
            match named.filter(|id| id.path().key(0) == Some("resources")) {
                Some(id) => {
                    _ = triggers.insert(format!("{id} ({})", &crate::model::digest(&node)[..6]), node.into())
                }
                None => self.error(
                    item.at(),
                    "replace_triggered_by takes resources of this module, or their attributes",
                ),
            }
        }
        if triggers.is_empty() { None } else { Some(Expr::Map(triggers)) }
    }
}
