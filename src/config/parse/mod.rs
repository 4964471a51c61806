//! From a YAML tree to a `File`.
//!
//! Parsing goes on after an error, so that one run reports all of them, each at its line and column.
//! Whatever is left out of the result has an error in its place. Unknown keys, dependency cycles and
//! references to resources that the file lacks are errors.

mod calls;
mod checks;
mod declarations;
mod expressions;
mod handovers;
mod lifecycle;
mod states;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use self::expressions::named_in;
pub use self::expressions::paths_in;
use self::lifecycle::computed_protection;
use super::declarations::{Declarations, Declared};
use super::diagnostic::{Diagnostic, Position};
use super::module::Module;
use super::pattern::Patterns;
use super::places::{Layout, Text};
use super::yaml::{self, Content, Entry, Node};
use super::{File, MAX_RESOURCES, Resource, graph, template};
use crate::allowance::checkpoint;
use crate::expr::Expr;
use crate::lang::Evaluator;
use crate::model::ResourceId;
use crate::value::text::{hint, is_name_char, mention, printable};
use crate::value::{Path, Value};

/// Errors past this number get no "did you mean", which is the only costly part of one.
const MAX_HINTS: usize = 100;

const SECTIONS: [&str; 13] = [
    "vars",
    "locals",
    "environments",
    "provisioners",
    "resources",
    "data",
    "modules",
    "observe",
    "checks",
    "imports",
    "moved",
    "removed",
    "outputs",
];
const DATA_KEYS: [&str; 6] = ["type", "settings", "depends-on", "for-each", "enabled", "provisioner"];

type Entries = BTreeMap<String, Entry>;

/// A joomiz.yaml that another calls.
pub fn module(text: Text) -> Module {
    let (mut written, declarations) = file(&text.content, text.base);
    for error in &mut written.errors {
        error.file = Some(printable(&text.path));
    }
    let layout = Layout { texts: vec![text], offsets: None };
    Module { written: Arc::new(written), declarations, layout: Arc::new(layout) }
}

/// The levels of the file have its locals too. `base` is zero for an Environment's own.
pub fn file(source: &str, base: usize) -> (File, Declarations) {
    let (root, errors) = match yaml::read(source) {
        Ok(read) => read,
        Err(error) => return (File::refused(error), Declarations::default()),
    };
    let root = &*root;
    let keys = |section| match root.get(section).map(|node| &node.content) {
        Some(Content::Map(entries)) => entries.keys().map(String::as_str).collect(),
        _ => BTreeSet::new(),
    };
    for section in ["resources", "data", "checks", "locals", "vars", "modules"] {
        let count = keys(section).len();
        if count > MAX_RESOURCES {
            let noun = if section == "data" { "data entries" } else { section };
            let message = format!("the file has {count} {noun}; the limit is {MAX_RESOURCES}");
            let position = root.locate(&Path::of([section]), true);
            return (File::refused(Diagnostic::at(position, message)), Declarations::default());
        }
    }
    let mut parser = Parser {
        source,
        base,
        root,
        ids: keys("resources"),
        data_names: keys("data"),
        local_names: keys("locals"),
        var_names: keys("vars"),
        call_names: keys("modules"),
        is_repeated: false,
        has_self: false,
        declarations: Declarations::default(),
        evaluator: Evaluator::default(),
        secrets: BTreeSet::new(),
        environments: BTreeSet::new(),
        patterns: Patterns::default(),
        errors,
    };
    let mut file = parser.file(root);
    let mut dependencies = file.graph();
    dependencies.extend(parser.declarations.locals.iter().map(|(id, expr)| (id.clone(), named_in(expr))));
    let (levels, cycles) = graph::levels(&dependencies);
    for cycle in cycles {
        let position = root.locate(&cycle[0].path(), true);
        parser.error(position, graph::describe_cycle(&cycle));
    }
    file.levels = levels;
    file.secrets = parser.secrets;
    file.environments = parser.environments.into_iter().map(|id| (id, None)).collect();
    file.errors = parser.errors;
    (file, parser.declarations)
}

/// A value with no references in it, as an Environment's vars are.
pub fn plain_value(node: &Node) -> Value {
    match &node.content {
        _ if node.is_null() => Value::Null,
        Content::Scalar { text, bare } => {
            template::spelled(text).filter(|_| *bare).unwrap_or_else(|| Value::Text(text.clone()))
        }
        Content::List(items) => Value::List(items.iter().map(|item| plain_value(item)).collect()),
        Content::Map(map) => Value::map(map.iter().map(|(k, e)| (k, plain_value(&e.value)))),
    }
}

struct Parser<'a> {
    source: &'a str,
    base: usize,
    root: &'a Node,
    ids: BTreeSet<&'a str>,
    data_names: BTreeSet<&'a str>,
    local_names: BTreeSet<&'a str>,
    var_names: BTreeSet<&'a str>,
    call_names: BTreeSet<&'a str>,
    /// What is being read belongs to a `for-each`.
    is_repeated: bool,
    /// It is a `ready-when`.
    has_self: bool,
    declarations: Declarations,
    evaluator: Evaluator,
    secrets: BTreeSet<String>,
    environments: BTreeSet<ResourceId>,
    patterns: Patterns,
    errors: Vec<Diagnostic>,
}

impl Parser<'_> {
    fn file(&mut self, root: &Node) -> File {
        let mut file = File::default();
        let Some(top) = self.entries(root, "the file") else {
            return file;
        };
        // As in Compose files, `x-` keys are a place for anchors.
        let keys = top.iter().filter(|(key, _)| !key.starts_with("x-"));
        self.check_keys(keys, &SECTIONS);
        // A file that lost its end must not read as a wish to delete everything.
        if root.get("resources").is_none_or(Node::is_null) {
            let position = root.locate(&Path::of(["resources"]), true);
            self.error(position, "the file has no resources; if that is meant, write `resources: {}`");
        }
        self.declarations.vars = self.vars(root);
        self.declarations.locals = self.locals(root);
        self.declarations.environments = self.locations(root);
        self.declarations.provisioners = self.provisioners(root);
        self.declarations.calls = self.calls(root);
        self.declarations.estates = self.estates(root);
        for (name, entry) in self.section(root, "resources") {
            let id = ResourceId::named(name).map_err(|e| self.error(entry.key_position, e));
            file.resources.extend(self.declare(id.ok(), entry, &[&DATA_KEYS[..], &["lifecycle"]].concat()));
        }
        for (name, entry) in self.section(root, "data") {
            let id = ResourceId::of_data(name).map_err(|e| self.error(entry.key_position, e));
            file.data.extend(self.declare(id.ok(), entry, &DATA_KEYS));
        }
        for (name, entry) in self.section(root, "checks") {
            file.checks.extend(self.check(name, entry).map(|check| (name.clone(), check)));
        }
        file.handovers = self.handovers(root);
        for (name, entry) in self.section(root, "outputs") {
            if !is_secret_key(name) {
                let rule = "it becomes a Secret's key, so use a-z, A-Z, 0-9, -, _ and single dots";
                self.error(entry.key_position, format!("invalid output name {}: {rule}", mention(name)));
            }
            file.outputs.insert(name.clone(), self.expr(&entry.value));
        }
        file
    }

    /// An entry whose id is wrong is still read, for its other errors.
    fn declare(
        &mut self,
        id: Option<ResourceId>,
        entry: &Entry,
        keys: &[&str],
    ) -> Option<(ResourceId, Resource)> {
        let node = &*entry.value;
        if let Some(entries) = self.entries(node, "a resource") {
            self.check_keys(entries, keys);
        }
        let mut declared = self.instances(node);
        self.is_repeated = declared.for_each.is_some();
        declared.provisioner = node.get("provisioner").map(|it| self.expr(it));
        declared.prevent_destroy =
            node.get("lifecycle").and_then(computed_protection).map(|it| self.expr(it));
        let resource = self.resource(entry, &declared);
        self.is_repeated = false;
        self.declarations.entries.insert(id.clone()?, declared);
        id.zip(resource)
    }

    /// What entries and calls have in common.
    fn instances(&mut self, node: &Node) -> Declared {
        Declared {
            depends_on: self.depends_on(node.get("depends-on")),
            enabled: node.get("enabled").map(|it| self.expr(it)),
            for_each: node.get("for-each").map(|it| self.expr(it)),
            ..Declared::default()
        }
    }

    fn resource(&mut self, entry: &Entry, declared: &Declared) -> Option<Resource> {
        let node = &*entry.value;
        let settings = self.settings(node, "settings");
        let (lifecycle, triggers) = self.lifecycle(node);
        let ready_when =
            node.get("lifecycle").and_then(|it| it.get("ready-when")).map(|it| self.ready_when(it));
        let named =
            triggers.iter().chain(&ready_when).chain([&settings]).chain(declared.exprs()).flat_map(named_in);
        let depends_on = declared.depends_on.iter().map(ResourceId::declared).chain(named).collect();
        let Some((text, position)) = node.get("type").and_then(|n| Some((n.text()?, n.position))) else {
            self.error(entry.key_position, "this resource needs a type, such as managed-resource/postgres");
            return None;
        };
        let type_name = text.parse().map_err(|error| self.error(position, error)).ok()?;
        Some(Resource { depends_on, lifecycle, triggers, ready_when, ..Resource::new(type_name, settings) })
    }

    /// A map, or one expression that gives one.
    fn settings(&mut self, parent: &Node, key: &str) -> Expr {
        match parent.get(key) {
            Some(whole) if whole.text().is_some_and(|text| text.starts_with(template::OPEN)) => {
                self.expr(whole)
            }
            _ => {
                let settings = self.section(parent, key);
                self.map(settings)
            }
        }
    }

    fn depends_on(&mut self, node: Option<&Node>) -> BTreeSet<ResourceId> {
        const RULE: &str = "depends-on must be a list of resource ids, such as [shop-db]";
        let mut ids = BTreeSet::new();
        for item in self.items(node, RULE) {
            match item.text().map(str::parse) {
                Some(Ok(id)) if self.check_resource(&id, item.position) => _ = ids.insert(id),
                Some(Ok(_)) => {}
                Some(Err(error)) => self.error(item.position, error),
                None => self.error(item.position, RULE),
            }
        }
        ids
    }

    /// The items of a list that may be left out.
    fn items<'n>(&mut self, node: Option<&'n Node>, rule: &str) -> &'n [Rc<Node>] {
        match node.filter(|node| !node.is_null()).map(|node| (&node.content, node.position)) {
            Some((Content::List(items), _)) => return items,
            Some((_, position)) => self.error(position, rule),
            None => {}
        }
        &[]
    }

    /// None if the key is left out or has another value.
    fn switch(&mut self, parent: &Node, key: &str) -> Option<bool> {
        let node = parent.get(key).filter(|node| !node.is_null())?;
        let value = node.text().and_then(|text| text.to_lowercase().parse().ok());
        if value.is_none() {
            let is_computed = node.text().is_some_and(|text| text.contains(template::OPEN));
            let advice = if is_computed { ", and can't be an expression" } else { "" };
            self.error(node.position, format!("{key} must be true or false{advice}"));
        }
        value
    }

    /// `id` may be that of an instance.
    fn check_resource(&mut self, id: &ResourceId, position: Position) -> bool {
        // Only expanding tells what lies within a module.
        self.check_name(&id.path().iter().take(2).cloned().collect())
            .map_err(|why| self.error(position, why))
            .is_ok()
    }

    fn check_keys<'e>(&mut self, entries: impl IntoIterator<Item = (&'e String, &'e Entry)>, valid: &[&str]) {
        for (key, entry) in entries.into_iter().filter(|(key, _)| !valid.contains(&key.as_str())) {
            let hint = self.hint(key, valid.iter().copied());
            self.error(entry.key_position, format!("unknown key {}{hint}", mention(key)));
        }
    }

    /// The map under `key`, which may be left out or empty.
    fn section<'n>(&mut self, parent: &'n Node, key: &str) -> &'n Entries {
        let entries = parent.get(key).and_then(|node| self.entries(node, key));
        entries.unwrap_or(const { &Entries::new() })
    }

    fn entries<'n>(&mut self, node: &'n Node, what: &str) -> Option<&'n Entries> {
        match &node.content {
            Content::Map(entries) => return Some(entries),
            _ if node.is_null() => {}
            _ => self.error(node.position, format!("{what} must be a map of `key: value` lines")),
        }
        None
    }

    fn hint<'v>(&self, name: &str, valid: impl IntoIterator<Item = &'v str>) -> String {
        if self.errors.len() < MAX_HINTS { hint(name, valid) } else { String::new() }
    }

    fn error(&mut self, position: Position, message: impl ToString) {
        checkpoint();
        self.errors.push(Diagnostic::at(position, message.to_string()));
    }
}

fn is_secret_key(name: &str) -> bool {
    let allowed = name.chars().all(|c| is_name_char(c) || c == '.');
    allowed && (1..=253).contains(&name.len()) && name != "." && !name.contains("..")
}
