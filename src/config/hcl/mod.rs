//! From the files of a Terraform module to the model that joomiz.yaml has too.
//!
//! Both syntaxes are read as blocks, and override files are merged in. Then each reference becomes one variable, such
//! as `aws_vpc.this`, and nested blocks become lists. Reading goes on after an error. Nothing is passed over in
//! silence: what has no effect here gets a note, and what Joomiz won't run is an error with the alternative.

mod calls;
mod entries;
mod json;
mod names;
mod overrides;
mod providers;
mod settings;
mod statements;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::names::Context;
use super::declarations::{Declarations, Terraform};
use super::file::File;
use super::module::{Module, var_id};
use super::places::{Layout, Text};
use crate::allowance::checkpoint;
use crate::lang::{
    self, Block, Body, Evaluator, Folder, Given, Name, Node, Type, Value, clean, is_identifier,
};
use crate::model::ResourceId;
use crate::value::Path;
use crate::value::text::{hint, mention};

const MAX_ERRORS: usize = 200;

/// Each with the number of its labels.
const BLOCKS: [(&str, usize); 13] = [
    ("terraform", 0),
    ("provider", 1),
    ("variable", 1),
    ("locals", 0),
    ("output", 1),
    ("module", 1),
    ("resource", 2),
    ("data", 2),
    ("ephemeral", 2),
    ("check", 1),
    ("moved", 0),
    ("import", 0),
    ("removed", 0),
];

/// The name without its ending, if it is that of a module's file.
fn stem(path: &str) -> Option<&str> {
    let native = path.strip_suffix(".json").unwrap_or(path);
    native.strip_suffix(".tf").or_else(|| native.strip_suffix(".tofu"))
}

/// The paths of a module's files. A `.tofu` file takes the place of the `.tf` file of its name.
pub fn files_in(folder: &Folder, directory: &str) -> Vec<String> {
    let mut names = folder.below(directory);
    names.retain(|name| !name.contains('/') && !name.starts_with('.') && stem(name).is_some());
    let is_replaced = |name: &String| {
        name.rsplit_once(".tf").is_some_and(|(stem, json)| {
            matches!(json, "" | ".json") && names.binary_search(&format!("{stem}.tofu{json}")).is_ok()
        })
    };
    names.iter().filter(|name| !is_replaced(name)).map(|name| clean(&format!("{directory}/{name}"))).collect()
}

pub fn module(texts: Vec<Text>) -> Module {
    let mut layout = Layout { texts, offsets: None };
    let mut reader = Reader {
        layout: &layout,
        declared: BTreeSet::new(),
        context: Context::default(),
        bound: Vec::new(),
        file: File::default(),
        declarations: Declarations { vars: Some(BTreeMap::new()), ..Declarations::default() },
        terraform: Terraform::default(),
        offsets: BTreeMap::new(),
        evaluator: Evaluator::default(),
        errors: Vec::new(),
    };
    // With a file missing, most references would be errors too.
    let blocks = reader.blocks();
    if reader.errors.is_empty() {
        reader.read(&blocks);
    }
    let Reader { mut file, mut declarations, terraform, offsets, errors, .. } = reader;
    file.errors = errors.into_iter().map(|error| layout.diagnostic(error)).collect();
    declarations.terraform = Some(terraform);
    layout.offsets = Some(offsets);
    Module { written: Arc::new(file), declarations, layout: Arc::new(layout) }
}

struct Reader<'a> {
    layout: &'a Layout,
    /// The ids of all that an expression can name.
    declared: BTreeSet<ResourceId>,
    context: Context,
    /// The variables of the loops around, innermost last. That of a dynamic block stands for its key and its value.
    bound: Vec<(Name, Option<Node>)>,
    file: File,
    declarations: Declarations,
    terraform: Terraform,
    offsets: BTreeMap<Path, usize>,
    evaluator: Evaluator,
    errors: Vec<lang::Error>,
}

/// What expressions call a block, if they can name it.
fn id_of(block: &Block) -> Option<ResourceId> {
    Some(match (&*block.kind, &block.labels[..]) {
        ("variable", [name]) => var_id(name),
        ("resource", [kind, name]) => ResourceId::verbatim(&format!("{kind}.{name}")),
        ("data" | "ephemeral" | "module", labels) => {
            ResourceId::verbatim(&format!("{}.{}", block.kind, labels.join(".")))
        }
        _ => return None,
    })
}

impl Reader<'_> {
    /// Those of all files, with the overrides merged in.
    fn blocks(&mut self) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut overrides = Vec::new();
        for text in &self.layout.texts {
            let body = match text.path.ends_with(".json") {
                true => json::body(&text.content, text.base),
                false => lang::parse_body(&text.content, text.base),
            };
            let body = body.map_err(|error| self.errors.push(error)).unwrap_or_default();
            self.expect(&body, &[], &BLOCKS.map(|(kind, _)| kind));
            let is_override =
                stem(&text.path).is_some_and(|stem| stem.rsplit(['/', '_']).next() == Some("override"));
            let sound: Vec<_> = body.blocks.into_iter().filter(|block| self.has_its_labels(block)).collect();
            if is_override { &mut overrides } else { &mut blocks }.extend(sound);
        }
        for block in overrides {
            checkpoint();
            self.errors.extend(overrides::merge(&mut blocks, block).err());
        }
        blocks
    }

    fn has_its_labels(&mut self, block: &Block) -> bool {
        const LONGEST: usize = 128;
        let Some((_, count)) = BLOCKS.iter().find(|(kind, _)| **kind == *block.kind) else { return false };
        let wrong = block.labels.iter().find(|label| !is_identifier(label) || label.len() > LONGEST);
        match wrong {
            _ if block.labels.len() != *count => {
                self.error(
                    block.at,
                    format!("a {} block has {}", block.kind, crate::value::text::count(*count, "label")),
                );
            }
            Some(label) => self.error(block.at, format!("{} is no name", mention(label))),
            None => return true,
        }
        false
    }

    fn read(&mut self, blocks: &[Block]) {
        let scoped = blocks.iter().filter(|it| &*it.kind == "check").flat_map(|it| it.body.blocks_of("data"));
        let scoped: Vec<_> = scoped.filter(|block| self.has_its_labels(block)).collect();
        let all = || blocks.iter().chain(scoped.iter().copied());
        for block in all() {
            let locals = block.body.attributes.iter().filter(|_| &*block.kind == "locals");
            let locals = locals.map(|it| (ResourceId::of_local(&it.name), it.at));
            for (id, at) in id_of(block).map(|id| (id, block.at)).into_iter().chain(locals) {
                self.place(id.path(), at);
                if !self.declared.insert(id.clone()) {
                    self.error(at, format!("{} is declared twice", names::as_written(&id)));
                }
            }
        }
        for block in all() {
            checkpoint();
            self.context = Context::default();
            match (&*block.kind, id_of(block)) {
                ("terraform", _) => self.settings_of_the_module(block),
                ("provider", _) => self.provider(block),
                ("variable", _) => self.variable(block),
                ("locals", _) => self.locals(block),
                ("output", _) => self.output(block),
                ("module", _) => self.call(block),
                ("check", _) => self.check(block),
                ("moved", _) => self.moved(block),
                ("removed", _) => self.removed(block),
                ("import", _) => self.import(block),
                (_, Some(id)) => self.entry(id, block),
                (_, None) => {}
            }
        }
    }

    /// Refuses all other attributes and blocks.
    fn expect(&mut self, body: &Body, attributes: &[&str], blocks: &[&str]) {
        for attribute in body.attributes.iter().filter(|it| !attributes.contains(&&*it.name)) {
            let hint = hint(&attribute.name, attributes.iter().copied());
            self.error(attribute.at, format!("unknown argument {}{hint}", mention(&attribute.name)));
        }
        for block in body.blocks.iter().filter(|it| !blocks.contains(&&*it.kind)) {
            let hint = hint(&block.kind, blocks.iter().copied());
            self.error(block.at, format!("unknown block {}{hint}", mention(&block.kind)));
        }
    }

    fn required<'b>(&mut self, block: &'b Block, name: &str) -> Option<&'b Node> {
        let value = block.body.value(name);
        if value.is_none() {
            self.error(block.at, format!("this block needs {name}"));
        }
        value
    }

    /// A value that names nothing.
    fn constant(&mut self, node: &Node, ty: &Type) -> Option<Value> {
        let value = self.evaluator.evaluate(node, Given::default()).ok().and_then(|it| it.convert(ty).ok());
        let value = value.filter(Value::is_plain);
        if value.is_none() {
            self.error(node.at(), format!("this must be {} that is written out", ty.noun()));
        }
        value
    }

    fn switch(&mut self, body: &Body, name: &str) -> Option<bool> {
        self.constant(body.value(name)?, &Type::Bool)?.as_bool()
    }

    fn text(&mut self, node: Option<&Node>) -> Option<String> {
        self.constant(node?, &Type::Text)?.as_text().map(ToString::to_string)
    }

    /// The first of repeated blocks stands for all.
    fn place(&mut self, path: Path, at: usize) {
        self.offsets.entry(path).or_insert(at);
    }

    fn note(&mut self, at: usize, what: &str, why: &str) {
        self.terraform.notes.push(format!("{what} at {} {why}", self.layout.line(at)));
    }

    fn error(&mut self, at: usize, message: impl Into<String>) {
        checkpoint();
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(lang::Error::new(at, message));
        }
    }
}
