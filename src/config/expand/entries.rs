//! What each instance of a resource or a data entry is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Expander;
use super::instances::{Instance, Undecided};
use super::names::{self, unknown};
use crate::config::MAX_RESOURCES;
use crate::config::declarations::{Declared, Selector};
use crate::config::file::{Resource, settings_path};
use crate::expr::{Expr, Reference};
use crate::lang::{self, Constraint, Kind, Node, Type};
use crate::model::{Problem, ResourceId};
use crate::value::{Path, Value};

/// Roughly the bytes of an instance without its settings, and of one dependency.
pub(super) const INSTANCE_WEIGHT: usize = 256;
pub(super) const EDGE_WEIGHT: usize = 64;

impl Expander<'_> {
    /// Adds its instances to the file, and returns what its name stands for.
    pub(super) fn entry(&mut self, name: &ResourceId, written: &Resource) -> Node {
        let id = self.id_of(name);
        let Some(declared) = self.module().declarations.entries.get(name) else {
            return self.meaning_of(&id);
        };
        let mut depends_on = self.written_dependencies(&id, declared);
        let instances = self.instances(&id, declared, &mut depends_on);
        let has_none = instances.as_ref().is_ok_and(|it| it.iter().next().is_none());
        if let Some(refusal) = declared.refusal.clone().filter(|_| !has_none) {
            self.refuse(refusal.problem(&id.path()));
            return unknown();
        }
        let instances = match instances {
            Ok(instances) => instances,
            Err(Undecided::Invalid) => return unknown(),
            Err(Undecided::Pending(selector)) => {
                self.scope_mut().expanded.insert(name.clone(), vec![id.clone()]);
                let stand_in = Resource::new(written.type_name.clone(), Expr::Map(BTreeMap::new()));
                let lifecycle = written.lifecycle.clone();
                return self.add_pending(id, selector, Resource { depends_on, lifecycle, ..stand_in });
            }
        };
        let present = if id.is_data() { self.file.data.len() } else { self.file.resources.len() };
        if present + instances.iter().count() > MAX_RESOURCES {
            let noun = if id.is_data() { "data entries" } else { "resources" };
            let message = format!("with these the file has more than the limit of {MAX_RESOURCES} {noun}");
            self.refuse(Problem { in_key: true, ..Problem::new(id.path(), message) });
            self.has_given_up = true;
            return unknown();
        }
        self.scope_mut().expanded.insert(name.clone(), instances.iter().map(|it| it.id.clone()).collect());
        let mut typed = BTreeMap::new();
        for Instance { id, each } in instances.iter() {
            self.scope_mut().meanings.each.clone_from(each);
            typed.extend(self.typed_data(id, written).map(|it| (id, it)));
            if self.given.wants_all {
                self.typed_settings(id, written);
            }
            let earlier = self.problems.len();
            let instance = self.instance(id, written, declared, &depends_on);
            let problems = self.problems.split_off(earlier);
            self.problems.extend(problems.into_iter().map(|it| Problem { instance: None, ..it }.about(id)));
            self.add(id.clone(), instance);
        }
        self.scope_mut().meanings.each = None;
        instances.meaning(|it| typed.remove(&it.id).unwrap_or_else(|| self.meaning_of(&it.id)))
    }

    /// The output of a `terraform_data` has the type of its input, which no schema tells and the record doesn't keep.
    fn typed_data(&mut self, id: &ResourceId, written: &Resource) -> Option<Node> {
        let Expr::Map(settings) = &written.settings else { return None };
        let is_meant =
            written.type_name.name() == "terraform_data" && written.lifecycle.ignore_changes.is_empty();
        let input = settings.get("input").filter(|_| is_meant && self.module().is_terraform())?;
        let problems = self.problems.len();
        let node = self.local(input, &id.path());
        let ty = self.sound_value(&node, &id.path()).map(|it| it.ty());
        // The settings report them.
        self.problems.truncate(problems);
        let constraint = Arc::new(Constraint::of_type(&ty.filter(|it| !it.is_open() && !it.is_primitive())?));
        let all = names::attributes(id);
        Some(names::fields(["id", "input", "output", "triggers_replace"].map(|name| {
            let attribute = all.indexed(&name.into());
            let is_typed = name == "input" || name == "output";
            (name, if is_typed { Node::new(Kind::Fit(attribute, constraint.clone()), 0) } else { attribute })
        })))
    }

    pub(super) fn meaning_of(&self, id: &ResourceId) -> Node {
        if self.module().is_terraform() { names::attributes(id) } else { names::instance(id) }
    }

    /// `stand_in` takes the place of all instances. Returns what their name stands for.
    pub(super) fn add_pending(&mut self, id: ResourceId, selector: Selector, stand_in: Resource) -> Node {
        self.take_room(INSTANCE_WEIGHT, &id.path());
        self.add(id.clone(), stand_in);
        self.file.pending.insert(id.clone(), selector);
        names::pending(&id)
    }

    pub(super) fn add(&mut self, id: ResourceId, resource: Resource) {
        if self.file.calls_modules() {
            self.by_block.entry(id.block()).or_default().insert(id.clone());
        }
        if id.is_data() { &mut self.file.data } else { &mut self.file.resources }.insert(id, resource);
    }

    /// Those of a joomiz.yaml on its own entries. All others follow from the order.
    fn written_dependencies(&mut self, id: &ResourceId, declared: &Declared) -> BTreeSet<ResourceId> {
        let mut all = BTreeSet::new();
        for name in &declared.depends_on {
            let Some(present) = self.scope().expanded.get(&name.declared()) else { continue };
            let other = self.id_of(name);
            if !other.is_instance() || self.file.pending.contains_key(other.name()) {
                all.extend(present.iter().cloned());
            } else if self.file.resources.contains_key(&other) {
                all.insert(other);
            } else if !present.is_empty() {
                self.refuse(Problem::new(
                    id.path().child("depends-on"),
                    format!("there is no instance {other}"),
                ));
            }
        }
        all
    }

    fn instance(
        &mut self,
        id: &ResourceId,
        written: &Resource,
        declared: &Declared,
        shared: &BTreeSet<ResourceId>,
    ) -> Resource {
        let mut settings = self.settings(&written.settings, &settings_path(id));
        if let (Expr::Map(all), true) = (&mut settings, self.module().is_terraform()) {
            // Modules pass null for all that their callers leave out.
            all.retain(|_, it| *it != Expr::Literal(Value::Null));
        }
        let mut instance = Resource {
            lifecycle: written.lifecycle.clone(),
            triggers: written.triggers.as_ref().map(|it| self.triggers(it, &id.path().child("lifecycle"))),
            ready_when: written.ready_when.as_ref().map(|it| self.ready_when(it, id)),
            conditions: self.conditions(&written.conditions, id),
            ..Resource::new(written.type_name.clone(), settings)
        };
        self.serve(id, declared, &mut instance);
        if let Some(condition) = &declared.prevent_destroy {
            instance.lifecycle.prevent_destroy = self.protects(condition, id);
        }
        instance.lifecycle.prevent_destroy |= self.scope().caller.as_ref().is_some_and(|it| it.protects_all);
        let named = instance.references().filter_map(Reference::resource);
        // A postcondition names the resource itself.
        let named: Vec<_> =
            named.filter(|other| *other != id || instance.conditions.after.is_empty()).cloned().collect();
        if self.take_room(INSTANCE_WEIGHT + EDGE_WEIGHT * shared.len(), &id.path()) {
            instance.depends_on.clone_from(shared);
        }
        instance.depends_on.extend(named);
        self.add_dependencies(id, &mut instance);
        instance
    }

    /// One that can't be worked out is an error, and the record keeps the protection that it has.
    pub(super) fn protects(&mut self, condition: &Expr, id: &ResourceId) -> bool {
        let path = id.path().join(&Path::of(["lifecycle", "prevent-destroy"]));
        let rule = "prevent-destroy must be true or false, and known without reading anything";
        let read = |value: &lang::Value| value.convert(&Type::Bool).ok()?.as_bool();
        self.known(condition, &path, rule, read).unwrap_or(false)
    }

    fn ready_when(&mut self, written: &Expr, id: &ResourceId) -> Expr {
        let path = id.path().join(&Path::of(["lifecycle", "ready-when"]));
        self.scope_mut().meanings.itself = Some(names::instance(id));
        let condition = self.steady(written, &path);
        self.scope_mut().meanings.itself = None;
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
}
