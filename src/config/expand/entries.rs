//! Which instances a resource or a data entry has, and what each of them is.

use std::collections::{BTreeMap, BTreeSet};

use super::Expander;
use super::names::{self, fields, unknown};
use crate::config::MAX_RESOURCES;
use crate::config::declarations::{Declared, Selector};
use crate::config::file::{Resource, settings_path};
use crate::expr::{Expr, Reference};
use crate::lang::{self, Kind, Marks, Name, Node, Type};
use crate::model::{LONGEST_KEY, Problem, ResourceId};
use crate::value::text::{looks_like_a_name, mention};
use crate::value::{Path, Value};

/// Roughly the bytes of an instance without its settings, and of one dependency.
const INSTANCE_WEIGHT: usize = 256;
pub(super) const EDGE_WEIGHT: usize = 64;

/// Why the instances can't be told.
enum Undecided {
    Pending(Selector),
    Invalid,
}

/// A selector's value, and the tree that it comes from.
struct Selected {
    value: lang::Value,
    node: Node,
}

impl<'a> Expander<'a> {
    /// Adds its instances to the file, and returns what its name stands for.
    pub(super) fn entry(&mut self, id: &'a ResourceId, resource: &Resource) -> Node {
        let declared = self.declarations.entries.get(id);
        let Some(declared) = declared else { return names::instance(id) };
        let mut depends_on = self.written_dependencies(id, declared);
        let (instances, meaning) = match self.instances(id, declared, &mut depends_on) {
            Ok(None) => (Vec::new(), Node::constant(lang::Value::NULL, 0)),
            Ok(Some(None)) => (vec![(id.clone(), None)], names::instance(id)),
            Ok(Some(Some(values))) => {
                let each = |(key, value): (&Name, &Node)| {
                    let each = fields([("key", Node::constant(key.clone(), 0)), ("value", value.clone())]);
                    (id.instance(key), Some(each))
                };
                let meaning =
                    fields(values.keys().map(|key| (key.clone(), names::instance(&id.instance(key)))));
                (values.iter().map(each).collect(), meaning)
            }
            Err(Undecided::Invalid) => return unknown(),
            Err(Undecided::Pending(selector)) => {
                let settings = Expr::Map(BTreeMap::new());
                self.add(
                    id.clone(),
                    Resource { settings, triggers: None, ready_when: None, depends_on, ..resource.clone() },
                );
                self.file.pending.insert(id.clone(), selector);
                self.expanded.insert(id, vec![id.clone()]);
                return names::pending(id);
            }
        };
        let present = if id.is_data() { self.file.data.len() } else { self.file.resources.len() };
        if present + instances.len() > MAX_RESOURCES {
            let noun = if id.is_data() { "data entries" } else { "resources" };
            let message = format!("with these the file has more than the limit of {MAX_RESOURCES} {noun}");
            self.refuse(Problem { in_key: true, ..Problem::new(id.path(), message) });
            self.has_given_up = true;
            return unknown();
        }
        self.expanded.insert(id, instances.iter().map(|(id, _)| id.clone()).collect());
        for (id, each) in instances {
            self.meanings.each = each;
            let earlier = self.problems.len();
            let provisioner =
                declared.provisioner.as_ref().and_then(|it| self.name(it, &id.path().child("provisioner")));
            let mut instance = Resource { provisioner, ..self.instance(&id, resource, &depends_on) };
            if let Some(condition) = &declared.prevent_destroy {
                instance.lifecycle.prevent_destroy = self.protects(condition, &id);
            }
            let problems = self.problems.split_off(earlier);
            self.problems.extend(problems.into_iter().map(|it| it.about(&id)));
            self.add(id, instance);
        }
        self.meanings.each = None;
        meaning
    }

    fn add(&mut self, id: ResourceId, resource: Resource) {
        if id.is_data() { &mut self.file.data } else { &mut self.file.resources }.insert(id, resource);
    }

    fn written_dependencies(&mut self, id: &ResourceId, declared: &Declared) -> BTreeSet<ResourceId> {
        let mut all = BTreeSet::new();
        for other in &declared.depends_on {
            let Some(present) = self.expanded.get(&other.declared()) else { continue };
            if !other.is_instance() || self.file.pending.contains_key(other.name()) {
                all.extend(present.iter().cloned());
            } else if self.file.resources.contains_key(other) {
                all.insert(other.clone());
            } else if !present.is_empty() {
                self.refuse(Problem::new(
                    id.path().child("depends-on"),
                    format!("there is no instance {other}"),
                ));
            }
        }
        all
    }

    /// None if it is disabled. Else the values by their keys, if it is a loop.
    fn instances(
        &mut self,
        id: &ResourceId,
        declared: &Declared,
        depends_on: &mut BTreeSet<ResourceId>,
    ) -> Result<Option<Option<BTreeMap<Name, Node>>>, Undecided> {
        if let Some(expr) = &declared.enabled {
            let Selected { value, .. } = self.select(id, Selector::Enabled, expr, depends_on)?;
            match value.convert(&Type::Bool).ok().and_then(|it| it.as_bool()) {
                Some(true) => {}
                Some(false) => return Ok(None),
                None => {
                    let message = format!("enabled must be true or false, but this is {}", value.noun());
                    return Err(self.invalid(id, Selector::Enabled, message));
                }
            }
        }
        let Some(expr) = &declared.for_each else { return Ok(Some(None)) };
        let selected = self.select(id, Selector::ForEach, expr, depends_on)?;
        elements(&selected)
            .map(|values| Some(Some(values)))
            .map_err(|why| self.invalid(id, Selector::ForEach, why))
    }

    fn invalid(&mut self, id: &ResourceId, selector: Selector, message: String) -> Undecided {
        self.refuse(Problem::new(id.path().child(selector.key()), message));
        Undecided::Invalid
    }

    fn select(
        &mut self,
        id: &ResourceId,
        selector: Selector,
        expr: &Expr,
        depends_on: &mut BTreeSet<ResourceId>,
    ) -> Result<Selected, Undecided> {
        let path = id.path().child(selector.key());
        let node = self.simplified(expr, &path);
        if !self.is_sound(&node, &path) || self.has_given_up {
            return Err(Undecided::Invalid);
        }
        let value = match node.kind() {
            Kind::Constant(value) => value.clone(),
            Kind::Fields(all) => {
                lang::Value::object(all.keys().map(|key| (key.clone(), lang::Value::anything())).collect())
            }
            _ if !self.is_steady(&node, &path) || !self.take_room(node.weight(), &path) => {
                return Err(Undecided::Invalid);
            }
            _ => {
                let formula = self.formula(&node, &path);
                depends_on.extend(formula.references().filter_map(|it| it.resource().cloned()));
                self.file.selectors.insert((id.clone(), selector), formula);
                self.given.selected.get(&(id.clone(), selector)).ok_or(Undecided::Pending(selector))?.clone()
            }
        };
        if value.marks.is_sensitive {
            let message =
                format!("{} can't come from a sensitive value, since ids show everywhere", selector.key());
            return Err(self.invalid(id, selector, message));
        }
        Ok(Selected { value, node })
    }

    fn instance(&mut self, id: &ResourceId, written: &Resource, shared: &BTreeSet<ResourceId>) -> Resource {
        let settings = self.settings(&written.settings, &settings_path(id));
        let triggers =
            written.triggers.as_ref().map(|triggers| self.triggers(triggers, &id.path().child("lifecycle")));
        let has_room = self.take_room(INSTANCE_WEIGHT + EDGE_WEIGHT * shared.len(), &id.path());
        let mut instance = Resource {
            type_name: written.type_name.clone(),
            settings,
            depends_on: if has_room { shared.clone() } else { BTreeSet::new() },
            lifecycle: written.lifecycle.clone(),
            triggers,
            ready_when: written.ready_when.as_ref().map(|it| self.ready_when(it, id)),
            provisioner: None,
            config_name: None,
        };
        let named: Vec<_> = instance.references().filter_map(|it| it.resource().cloned()).collect();
        instance.depends_on.extend(named);
        instance
    }

    /// One that can't be worked out is an error, and the record keeps the protection that it has.
    fn protects(&mut self, condition: &Expr, id: &ResourceId) -> bool {
        let path = id.path().join(&Path::of(["lifecycle", "prevent-destroy"]));
        let node = self.local(condition, &path);
        let value = node.as_constant().and_then(|it| it.convert(&Type::Bool).ok()?.as_bool());
        if value.is_none()
            && self.given.vars.is_some()
            && self.given.environment.is_some()
            && node != unknown()
        {
            self.refuse(Problem::new(
                path,
                "prevent-destroy must be true or false, and known without reading anything",
            ));
        }
        value.unwrap_or(false)
    }

    fn ready_when(&mut self, written: &Expr, id: &ResourceId) -> Expr {
        let path = id.path().join(&Path::of(["lifecycle", "ready-when"]));
        self.meanings.itself = Some(names::instance(id));
        let condition = self.steady(written, &path);
        self.meanings.itself = None;
        let is_foreign = |(_, it): &(Path, &Reference)| !it.is_plain() && it.resource() != Some(id);
        if condition.references().iter().any(is_foreign) {
            self.refuse(Problem::new(path, "ready-when can't refer to a Secret or another resource"));
        } else if !condition.is_computed()
            && !matches!(condition, Expr::Literal(Value::Bool(true) | Value::Unknown))
        {
            self.refuse(Problem::new(
                path,
                "this can never hold; write a condition such as self.outputs.ready == true",
            ));
        }
        condition
    }

    /// Each that has become a reference is known by that, so that `moved` can rename it.
    fn triggers(&mut self, written: &Expr, path: &Path) -> Expr {
        match self.expr(written, path) {
            Expr::Map(triggers) => {
                let named = |(text, expr)| match &expr {
                    Expr::Reference(reference) => (reference.to_string(), expr),
                    _ => (text, expr),
                };
                Expr::Map(triggers.into_iter().map(named).collect())
            }
            other => other,
        }
    }
}

/// What `each.value` is for each key.
fn elements(Selected { value: collection, node }: &Selected) -> Result<BTreeMap<Name, Node>, String> {
    const RULE: &str = "for-each must be a map, or a list or set of texts";
    let is_map = collection.ty().is_mapping();
    if collection.is_null() || !is_map && !collection.ty().is_sequence() {
        let advice = if collection.ty() == Type::Text { "; an expression stands within ${{ }}" } else { "" };
        return Err(format!("{RULE}, but this is {}{advice}", collection.noun()));
    }
    let mut elements = BTreeMap::new();
    for (key, value) in collection.pairs() {
        let key = if is_map { key } else { value.convert(&Type::Text).unwrap_or(lang::Value::NULL) };
        let marks = key.marks | collection.marks;
        let key = key
            .as_text()
            .ok_or_else(|| format!("{RULE}, but an item is {}; give it keys with `for`", value.noun()))?;
        if marks.is_sensitive || marks.is_real_text && !looks_like_a_name(key) {
            return Err(
                "a key can't be sensitive or somebody's free text, since ids show everywhere".to_owned()
            );
        }
        if key.len() > LONGEST_KEY {
            return Err(format!("the key {} is longer than {LONGEST_KEY} bytes", mention(key)));
        }
        let element = match node.kind() {
            Kind::Fields(all) => all.get(key).cloned().unwrap_or_else(unknown),
            _ if !is_map => Node::constant(value.unmarked(), 0),
            _ if value.is_plain() && marks == Marks::NONE => Node::constant(value.clone(), 0),
            // What is unknown or marked is worked out again, as any other value is.
            _ => node.indexed(key),
        };
        if elements.insert(key.clone(), element).is_some() {
            return Err(format!("for-each has the key {} twice; distinct() drops repeats", mention(key)));
        }
    }
    Ok(elements)
}
