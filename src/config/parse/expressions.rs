//! Values, and whether the names in them are the file's.

use std::collections::BTreeSet;

use super::{Entries, Parser};
use crate::allowance::checkpoint;
use crate::config::yaml::{Content, NEEDS_QUOTES, Node};
use crate::config::{MAX_ENVIRONMENTS, MAX_SECRETS, template};
use crate::expr::{Expr, Reference};
use crate::lang::{self, Kind};
use crate::model::ResourceId;
use crate::value::text::mention;
use crate::value::{Path, PathStep, Value};

const ROOTS: [&str; 9] =
    ["resources", "data", "modules", "vars", "locals", "each", "secrets", "environment", "environments"];

/// Each use of a name in a written formula, as far as its keys are written out, with its offset.
pub fn paths_in(node: &lang::Node) -> impl Iterator<Item = (Path, usize)> {
    node.uses().into_iter().filter_map(|(variable, keys)| {
        let Kind::Variable(root) = variable.kind() else { return None };
        let keys = keys.into_iter().map_while(|key| key.as_constant()?.as_text());
        Some(([root].into_iter().chain(keys).map(|key| PathStep::Key(key.clone())).collect(), variable.at()))
    })
}

/// The resources, data entries and locals that a written value names.
pub fn named_in(expr: &Expr) -> BTreeSet<ResourceId> {
    let paths = expr.formulas().into_iter().flat_map(|(_, formula)| paths_in(&formula.node));
    let in_formulas = paths.filter_map(|(path, _)| match (path.key(0)?, path.key(1)?) {
        ("resources", name) => ResourceId::named(name).ok(),
        ("data", name) => ResourceId::of_data(name).ok(),
        ("locals", name) => Some(ResourceId::of_local(name)),
        _ => None,
    });
    expr.references().into_iter().filter_map(|(_, it)| it.resource().cloned()).chain(in_formulas).collect()
}

/// For each byte of a scalar's text, where it is written. Quotes, escapes and folded lines come in between.
fn offsets(text: &str, source: &str, start: usize) -> Vec<usize> {
    const LONGEST_ESCAPE: usize = 12;
    let mut offsets = Vec::with_capacity(text.len() + 1);
    let mut next = start;
    for character in text.chars() {
        let mut at = next;
        if !character.is_whitespace() {
            let rest = source.get(next..).unwrap_or_default().trim_start();
            let mut ahead = rest.char_indices().filter(|(_, it)| !it.is_whitespace()).take(LONGEST_ESCAPE);
            at = source.len() - rest.len();
            next = at;
            if let Some((distance, _)) = ahead.find(|(_, it)| *it == character) {
                at += distance;
                next = at + character.len_utf8();
            }
        }
        offsets.extend(std::iter::repeat_n(at, character.len_utf8()));
    }
    offsets.push(next);
    offsets
}

impl Parser<'_> {
    pub(super) fn expr(&mut self, node: &Node) -> Expr {
        checkpoint();
        match &node.content {
            _ if node.is_null() => Expr::Literal(Value::Null),
            Content::List(items) => Expr::List(items.iter().map(|item| self.expr(item)).collect()),
            Content::Map(entries) => self.map(entries),
            Content::Scalar { text, bare } => self.checked(node, template::scalar(text, *bare)),
        }
    }

    /// What a scalar was read as, or else an unknown value with errors in its place.
    pub(super) fn checked(&mut self, node: &Node, read: Result<Expr, lang::Error>) -> Expr {
        let errors = self.errors.len();
        let expr =
            read.map_err(|error| self.errors_within(node, [error])).unwrap_or(Expr::Literal(Value::Null));
        for (_, reference) in expr.references() {
            if let Err(why) = self.check_reference(reference) {
                self.error(node.position, why);
            }
        }
        let mut faults = Vec::new();
        for (_, formula) in expr.formulas() {
            faults.extend(lang::check_calls(&formula.node));
            let names = paths_in(&formula.node).map(|(path, at)| (self.check_name(&path), at));
            faults
                .extend(names.filter_map(|(result, at)| Some(lang::Error::new(at, result.err()?))).take(20));
        }
        self.errors_within(node, faults);
        if self.errors.len() > errors {
            return Expr::Literal(Value::Unknown);
        }
        if expr.formulas().is_empty() {
            return expr;
        }
        let offsets = offsets(node.text().unwrap_or_default(), self.source, node.offset);
        expr.map_leaves(&mut |leaf| match leaf {
            Expr::Formula(it) => it.node.moved(&|at| self.base + offsets[at]).into(),
            _ => leaf.clone(),
        })
    }

    /// The errors have offsets into the scalar's text.
    pub(super) fn errors_within(&mut self, node: &Node, errors: impl IntoIterator<Item = lang::Error>) {
        let mut table = None;
        for lang::Error { at, message } in errors {
            let table = table
                .get_or_insert_with(|| offsets(node.text().unwrap_or_default(), self.source, node.offset));
            let before = table.get(at).and_then(|end| self.source.get(node.offset..*end));
            self.error(node.position.after(before.unwrap_or_default()), message);
        }
    }

    pub(super) fn map(&mut self, entries: &Entries) -> Expr {
        let entry = |(key, entry): (&String, &crate::config::yaml::Entry)| {
            if let Some((_, inside)) = key.rsplit_once(template::OPEN) {
                let rule = "a reference can stand in a value, but not in a key";
                self.error(entry.key_position, if inside.contains("}}") { rule } else { NEEDS_QUOTES });
            }
            (key.clone(), self.expr(&entry.value))
        };
        Expr::Map(entries.iter().map(entry).collect())
    }

    fn check_reference(&mut self, reference: &Reference) -> Result<(), String> {
        match (reference, reference.resource()) {
            (Reference::Secret { name, .. }, _) => self.note_secret(name),
            (Reference::Var(path), _) => self.check_name(&Path::of(["vars"]).join(path)),
            (_, Some(id)) => self.check_name(&id.path()),
            _ => Ok(()),
        }
    }

    /// A module may be anybody's, so it gets only what its caller gives it.
    pub(super) fn check_is_own_file(&self) -> Result<(), String> {
        let rule = "a module reads no Secret and no other Environment; declare a var, and give it the value as an input";
        if self.base == 0 { Ok(()) } else { Err(rule.to_owned()) }
    }

    fn note_secret(&mut self, name: &str) -> Result<(), String> {
        self.check_is_own_file()?;
        if self.secrets.len() == MAX_SECRETS && !self.secrets.contains(name) {
            return Err(format!("the file refers to more than {MAX_SECRETS} Secrets"));
        }
        self.secrets.insert(name.to_owned());
        Ok(())
    }

    fn note_environment(&mut self, name: &str) -> Result<(), String> {
        self.check_is_own_file()?;
        let id = ResourceId::of_environment(name).map_err(|error| error.to_string())?;
        if self.environments.len() == MAX_ENVIRONMENTS && !self.environments.contains(&id) {
            return Err(format!("the file refers to more than {MAX_ENVIRONMENTS} Environments"));
        }
        self.environments.insert(id);
        Ok(())
    }

    pub(super) fn check_name(&mut self, path: &Path) -> Result<(), String> {
        checkpoint();
        let invalid = |advice: &str| Err(format!("invalid reference {}{advice}", mention(&path.to_string())));
        let among = |noun: &str, name: &str, names: &BTreeSet<&str>| match names.contains(name) {
            true => Ok(()),
            false => {
                Err(format!("there is no {noun} {}{}", mention(name), self.hint(name, names.iter().copied())))
            }
        };
        match (path.key(0).unwrap_or_default(), path.key(1)) {
            (root @ ("resources" | "data"), Some(name)) => {
                let is_data = root == "data";
                if is_data {
                    among("data entry", name, &self.data_names)
                } else {
                    among("resource", name, &self.ids)
                }?;
                let has_keys = self.root.get(root).and_then(|it| it.get(name)?.get("for-each")).is_some();
                match path.key(2) {
                    Some(_) if !has_keys => template::reference(path).map(drop),
                    _ => Ok(()),
                }
            }
            ("modules", Some(name)) => {
                among("module", name, &self.call_names)?;
                let has_keys =
                    self.root.get("modules").and_then(|it| it.get(name)?.get("for-each")).is_some();
                match path.key(2) {
                    Some(other) if other != "outputs" && !has_keys => {
                        invalid("; write modules.<name>.outputs.<key>")
                    }
                    _ => Ok(()),
                }
            }
            ("secrets", None) => self.check_is_own_file(),
            ("locals", Some(name)) => among("local", name, &self.local_names),
            ("environments", Some(name)) => match path.key(2) {
                None | Some("outputs") => self.note_environment(name),
                Some(_) => template::reference(path).map(drop),
            },
            (root @ ("resources" | "data" | "locals" | "environments" | "modules"), None) => {
                invalid(&format!("; write {root}.<name>"))
            }
            ("vars", Some(name)) if self.root.get("vars").is_some() => {
                among("declared var", name, &self.var_names)
            }
            ("self", _) if !self.has_self => invalid("; only ready-when has `self`"),
            ("self", None | Some("outputs" | "settings")) => Ok(()),
            ("self", Some(other)) => invalid(&self.hint(other, ["outputs", "settings"])),
            ("each", _) if !self.is_repeated => {
                invalid("; only the settings, lifecycle and provisioner of a for-each have `each`")
            }
            ("each", Some("key" | "value")) | ("environment", Some("name" | "namespace")) => Ok(()),
            ("each", Some(other)) => invalid(&self.hint(other, ["key", "value"])),
            ("environment", Some(_)) => template::reference(path).map(drop),
            ("secrets", Some(name)) => {
                template::reference(&Path::of(["secrets", name, "key"]))?;
                self.note_secret(name)
            }
            ("path", _) => invalid("; a file's path starts beside joomiz.yaml, so write it without this"),
            (root, _) if ROOTS.contains(&root) => Ok(()),
            (root, _) => invalid(&self.hint(root, ROOTS)),
        }
    }
}
