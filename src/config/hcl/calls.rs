//! `module` blocks.

use std::collections::BTreeMap;

use super::Reader;
use super::settings::rest_of;
use crate::config::declarations::{Call, ProviderName};
use crate::lang::{Block, Kind, Node};
use crate::model::ResourceId;

const OWN: [&str; 7] = ["source", "version", "count", "for_each", "depends_on", "providers", "lifecycle"];

impl Reader<'_> {
    pub(super) fn call(&mut self, block: &Block) {
        let Block { labels, body, .. } = block;
        let id = ResourceId::of_module(&labels[0]);
        for attribute in body.attributes.iter().filter(|it| ["source", "version"].contains(&&*it.name)) {
            self.place(id.path().child(&*attribute.name), attribute.at);
        }
        let source = self.required(block, "source").map(|it| self.expr(it));
        let version = body.value("version").map(|it| self.expr(it));
        let lifecycle = self.lifecycle_of(body);
        self.expect(&lifecycle, &["enabled"], &[]);
        let declared = self.instances(&id, body, &lifecycle);
        let rest = rest_of(body, &OWN);
        if let Some(inner) = rest.blocks.first() {
            self.error(inner.at, "a module's input is written as name = value");
        }
        let inputs = self.settings(&rest, &id.path().child("inputs"));
        let providers = body.value("providers").map(|it| self.passed_providers(it)).unwrap_or_default();
        let Some(source) = source else { return };
        let call = Call { source, version, inputs, provisioners: BTreeMap::new(), providers, declared };
        self.declarations.calls.insert(labels[0].to_string(), call);
    }

    fn passed_providers(&mut self, written: &Node) -> BTreeMap<String, ProviderName> {
        let Kind::Object(pairs) = written.kind() else {
            self.error(written.at(), "providers is a map that is written out, such as {aws = aws.west}");
            return BTreeMap::new();
        };
        let pairs = pairs
            .iter()
            .filter_map(|(inner, outer)| Some((self.provider_name(inner)?.name, self.provider_name(outer)?)));
        pairs.collect()
    }
}
