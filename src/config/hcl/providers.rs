//! `terraform` and `provider` blocks.

use std::collections::BTreeMap;

use super::Reader;
use super::names::{traversal, unquoted};
use super::settings::rest_of;
use crate::config::declarations::{Backend, ProviderBlock, ProviderName};
use crate::expr::{Expr, to_setting};
use crate::lang::{Attribute, Block, Kind, Node};
use crate::model::{Version, Versions};
use crate::value::text::{is_name, mention};
use crate::value::{Path, Shape, Value};

/// The release of OpenTofu whose language Joomiz reads.
const LANGUAGE: Version = Version::new(1, 11, 5);

/// A Provisioner lists what is configurable by dotted paths, so a lone block is a map.
fn with_lone_blocks_as_maps(node: &Node) -> Node {
    match node.kind() {
        Kind::Blocks(lists)
            if let [list] = &lists[..]
                && let Kind::Tuple(lone) = list.kind() =>
        {
            Node::new(lone[0].kind().map(with_lone_blocks_as_maps), node.at())
        }
        _ => node.clone(),
    }
}

impl Reader<'_> {
    pub(super) fn settings_of_the_module(&mut self, Block { body, .. }: &Block) {
        let blocks = ["required_providers", "backend", "cloud", "encryption", "provider_meta"];
        self.expect(body, &["required_version", "experiments", "language"], &blocks);
        if let Some(written) = body.value("required_version")
            && !self.versions(Some(written)).allow(&LANGUAGE)
        {
            self.note(
                written.at(),
                "required_version",
                "leaves out OpenTofu 1.11, whose language Joomiz reads",
            );
        }
        if let Some(experiment) = self.items(body.value("experiments")).first() {
            self.error(experiment.at(), "OpenTofu 1.11 has no experiments; take this out");
        }
        for block in &body.blocks {
            if matches!(&*block.kind, "backend" | "cloud") {
                self.terraform.backend = Some(self.backend(block));
            }
            match &*block.kind {
                "required_providers" => block.body.attributes.iter().for_each(|it| self.require(it)),
                "provider_meta" => self.note(block.at, "provider_meta", "is not sent to the provider"),
                kind => self.note(
                    block.at,
                    &format!("the {kind} block"),
                    "has no effect, since Joomiz keeps its own record",
                ),
            }
        }
    }

    fn backend(&mut self, Block { kind, labels, body, .. }: &Block) -> Backend {
        let settings = body.attributes.iter().filter_map(|it| {
            let value = self.evaluator.evaluate(&it.value, Default::default()).ok()?;
            Some((&*it.name, to_setting(&value, &Shape::Any).ok()?))
        });
        Backend { kind: labels.first().unwrap_or(kind).to_string(), settings: Value::map(settings) }
    }

    fn versions(&mut self, written: Option<&Node>) -> Versions {
        let parsed = self
            .text(written)
            .zip(written)
            .map(|(text, node)| text.parse().map_err(|why| self.error(node.at(), why)));
        parsed.and_then(Result::ok).unwrap_or_default()
    }

    fn require(&mut self, Attribute { name, value, at }: &Attribute) {
        let mut required = self.terraform.requirement(name);
        let parts: BTreeMap<_, _> = match value.kind() {
            Kind::Object(pairs) => {
                pairs.iter().map(|(key, it)| (key.as_constant().map_or("", |it| it.text()), it)).collect()
            }
            _ => [("version", value)].into(),
        };
        if let Some(other) =
            parts.keys().find(|it| !["source", "version", "configuration_aliases"].contains(it))
        {
            self.error(*at, format!("a required provider has no {}", mention(other)));
        }
        if let Some(source) = self.text(parts.get("source").copied()) {
            required.source = match source.to_lowercase().split('/').collect::<Vec<_>>()[..] {
                [name] if is_name(name) => format!("hashicorp/{name}"),
                [namespace, name] | [_, namespace, name] if is_name(namespace) && is_name(name) => {
                    format!("{namespace}/{name}")
                }
                _ => {
                    return self
                        .error(*at, "a provider's source is namespace/name, perhaps with a host before it");
                }
            };
        }
        required.versions = required.versions.and(&self.versions(parts.get("version").copied()));
        self.terraform.required.insert(name.to_string(), required);
    }

    pub(super) fn provider(&mut self, Block { labels, body, at, .. }: &Block) {
        if let Some(version) = body.attribute("version") {
            self.require(&Attribute { name: labels[0].clone(), ..version.clone() });
        }
        let name = match self.text(body.value("alias")) {
            Some(alias) => format!("{}.{alias}", labels[0]),
            None => labels[0].to_string(),
        };
        let path = Path::of(["providers", &name]);
        self.place(path.clone(), *at);
        let for_each = body.value("for_each").map(|it| self.expr(it));
        self.context.repetition = for_each.as_ref().map(|_| "each");
        let settings = Expr::Map(self.settings(&rest_of(body, &["alias", "version", "for_each"]), &path));
        let config = settings.map_leaves(&mut |leaf| match leaf {
            Expr::Formula(formula) => with_lone_blocks_as_maps(&formula.node).into(),
            _ => leaf.clone(),
        });
        if self.terraform.providers.insert(name.clone(), ProviderBlock { config, for_each }).is_some() {
            self.error(*at, format!("the provider {} is configured twice", mention(&name)));
        }
    }

    pub(super) fn provider_name(&mut self, written: &Node) -> Option<ProviderName> {
        let written = unquoted(written);
        let named = traversal(&written).and_then(|(root, keys)| match keys[..] {
            [] => Some((root.to_string(), None)),
            [alias] | [alias, _] => Some((format!("{root}.{}", alias.as_attribute()?), keys.get(1).copied())),
            _ => None,
        });
        if named.is_none() {
            self.error(written.at(), "this must name a provider, such as aws or aws.west");
        }
        named.map(|(name, key)| ProviderName { name, key: key.map(|it| self.expr(it)) })
    }
}
