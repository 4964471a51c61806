//! `moved`, `removed` and `import` blocks.

use super::Reader;
use super::entries::refusal_of_provisioners;
use super::names::traversal;
use crate::config::declarations::Import;
use crate::lang::{Block, Node};
use crate::model::ResourceId;
use crate::value::Path;

const NO_ADDRESS: &str = "this must be the address of a resource or a module, such as aws_vpc.this[0]";

/// The modules and the resource in an address, each with its key.
fn steps(address: &Node) -> Option<Vec<(String, Option<&Node>)>> {
    let (root, keys) = traversal(address)?;
    let mut rest = keys.into_iter().peekable();
    let mut steps = Vec::new();
    let mut kind = &**root;
    loop {
        if kind == "resource" {
            kind = rest.next()?.as_attribute()?;
        }
        let name = rest.next()?.as_attribute()?;
        steps.push((format!("{kind}.{name}"), rest.next_if(|key| key.as_attribute().is_none())));
        match rest.next() {
            None => return Some(steps),
            Some(next) if kind == "module" => kind = next.as_attribute()?,
            Some(_) => return None,
        }
    }
}

fn address(written: &Node) -> Option<ResourceId> {
    let steps = steps(written)?.into_iter().map(|(name, key)| {
        let id = ResourceId::verbatim(&name);
        let Some(key) = key else { return Some(name) };
        Some(match key.as_constant()?.as_number() {
            Some(number) => id.numbered(number.to_string().parse().ok()?).to_string(),
            None => id.instance(key.as_constant()?.as_text()?).to_string(),
        })
    });
    Some(ResourceId::verbatim(&steps.collect::<Option<Vec<_>>>()?.join(".")))
}

impl Reader<'_> {
    fn address(&mut self, block: &Block, name: &str) -> Option<ResourceId> {
        let written = self.required(block, name)?;
        address(written).ok_or_else(|| self.error(written.at(), NO_ADDRESS)).ok()
    }

    pub(super) fn moved(&mut self, block: &Block) {
        self.expect(&block.body, &["from", "to"], &[]);
        // A data source has nothing in the record that could move.
        if block.body.value("from").and_then(traversal).is_some_and(|(root, _)| &**root == "data") {
            return;
        }
        let [Some(from), Some(to)] = ["from", "to"].map(|name| self.address(block, name)) else { return };
        if from.is_module() != to.is_module() {
            return self.error(block.at, "a move is between two resources, or between two modules");
        }
        match self.terraform.moves.iter().find(|(other, _)| *other == from) {
            Some((_, other)) if *other == to => return,
            Some(_) => return self.error(block.at, format!("{from} is moved twice")),
            None => {}
        }
        self.place(Path::of(["moved"]).child(self.terraform.moves.len()), block.at);
        self.terraform.moves.push((from, to));
    }

    pub(super) fn removed(&mut self, block: &Block) {
        self.expect(&block.body, &["from"], &["lifecycle", "provisioner", "connection"]);
        self.errors.extend(refusal_of_provisioners(&block.body));
        let lifecycle = self.lifecycle_of(&block.body);
        self.expect(&lifecycle, &["destroy"], &[]);
        // As in OpenTofu, the object stays unless the block says otherwise.
        let destroys = self.switch(&lifecycle, "destroy").unwrap_or(false);
        let Some(from) = self.address(block, "from") else { return };
        if from.is_repeated() {
            return self.error(block.at, "removed takes all instances, so its address has no key");
        }
        self.place(Path::of(["removed"]).child(self.terraform.removals.len()), block.at);
        self.terraform.removals.push((from, destroys));
    }

    pub(super) fn import(&mut self, block: &Block) {
        // The resource itself says which provider it has.
        self.expect(&block.body, &["to", "id", "for_each", "provider"], &[]);
        let for_each = block.body.value("for_each").map(|it| self.expr(it));
        self.context.repetition = for_each.as_ref().map(|_| "each");
        let [Some(to), Some(id)] = ["to", "id"].map(|name| self.required(block, name)) else { return };
        let Some(steps) = steps(to) else { return self.error(to.at(), NO_ADDRESS) };
        let to = steps.into_iter().map(|(name, key)| (name, key.map(|it| self.expr(it)))).collect();
        let import = Import { to, id: self.expr(id), for_each };
        self.place(Path::of(["imports"]).child(self.terraform.imports.len()), block.at);
        self.terraform.imports.push(import);
    }
}
