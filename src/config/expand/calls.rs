//! The instances of a module, and the values that go in and come out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Expander;
use super::entries::INSTANCE_WEIGHT;
use super::instances::{Instance, Undecided};
use super::names::unknown;
use super::scope::Caller;
use super::tree::Placed;
use crate::config::MAX_RESOURCES;
use crate::config::declarations::{Call, Var};
use crate::config::file::Resource;
use crate::config::module::{output_id, var_id};
use crate::expr::Expr;
use crate::lang::{self, Absence, Kind, Node};
use crate::model::{Problem, ResourceId};
use crate::value::text::{hint, mention, printable, shortened};

impl Expander<'_> {
    pub(super) fn call(&mut self, name: &str) {
        let call = &self.module().declarations.calls[name];
        let local = ResourceId::of_module(name);
        let id = self.id_of(&local);
        // One that could not be read has its errors already.
        let place = self.scope().placed.children.get(name).copied();
        let Some(place) = place.filter(|it| self.tree.modules[*it].module.written.errors.is_empty()) else {
            return;
        };
        self.check_call(&id, call, place);
        let mut depends_on = BTreeSet::new();
        let instances = match self.instances(&id, &call.declared, &mut depends_on) {
            Ok(instances) => instances,
            Err(Undecided::Invalid) => return,
            Err(Undecided::Pending(selector)) => {
                let type_name = "terraform/module".parse().expect("it is a type's name");
                let stand_in =
                    Resource { depends_on, ..Resource::new(type_name, Expr::Map(BTreeMap::new())) };
                let meaning = self.add_pending(id, selector, stand_in);
                self.scope_mut().meanings.declared.insert(local, meaning);
                return;
            }
        };
        let count = instances.iter().count();
        if self.scopes.len() + count > MAX_RESOURCES + 1 {
            let message = format!(
                "with these the file has more than the limit of {MAX_RESOURCES} instances of modules"
            );
            self.refuse(Problem { in_key: true, ..Problem::new(id.path(), message) });
            self.has_given_up = true;
        }
        if !self.take_room(count * INSTANCE_WEIGHT, &id.path()) {
            return;
        }
        let scopes = instances.map(|instance| {
            let caller = self.caller(call, instance);
            self.open(place, format!("{}.", instance.id), Some(caller))
        });
        let scope = self.scope_mut();
        scope.calls.insert(name.to_owned(), scopes);
        scope.outdated_calls.insert(name.to_owned());
    }

    fn caller(&mut self, call: &Call, Instance { id, each }: &Instance) -> Caller {
        self.scope_mut().meanings.each.clone_from(each);
        let path = id.path().child("provisioners");
        let mut passed = BTreeMap::new();
        for (name, written) in &call.provisioners {
            passed
                .extend(self.name(written, &path.child(name.as_str())).map(|it| (name.clone(), (it, None))));
        }
        for (name, provider) in &call.providers {
            let key = provider.key.as_ref().and_then(|key| self.name(key, &path));
            passed.insert(name.clone(), (provider.name.clone(), key.map(Into::into)));
        }
        let protects = call.declared.prevent_destroy.as_ref().is_some_and(|it| self.protects(it, id));
        if protects {
            self.statements.protected.insert(id.block());
        }
        self.scope_mut().meanings.each = None;
        let protects_all = protects || self.scope().caller.as_ref().is_some_and(|it| it.protects_all);
        Caller { scope: self.current, each: each.clone(), passed, protects_all }
    }

    /// Whether the call gives the module what it has names for.
    fn check_call(&mut self, id: &ResourceId, call: &Call, place: usize) {
        let tree = self.tree;
        let called = &tree.modules[place].module;
        let at = |section: &str, key: &str, message: String| Problem {
            in_key: true,
            ..Problem::new(id.path().child(section).child(key), message)
        };
        if let Some(vars) = &called.declarations.vars {
            for name in call.inputs.keys().filter(|name| !vars.contains_key(*name)).take(20) {
                let hint = hint(name, vars.keys().map(String::as_str));
                self.refuse(at("inputs", name, format!("the module has no input {}{hint}", mention(name))));
            }
            for (name, var) in vars {
                if var.default.is_none() && !call.inputs.contains_key(name) {
                    self.refuse(at("inputs", name, format!("the module needs the input {}", mention(name))));
                }
                if let Some(why) = var.rules.deprecation.as_ref().filter(|_| call.inputs.contains_key(name)) {
                    self.note_deprecation(format!("the input {name} of {}", id.block()), why);
                }
            }
        }
        let within = (0..tree.modules.len())
            .filter(|it| !call.provisioners.is_empty() && tree.outwards(*it).any(|outer| outer == place));
        let within: Vec<&Placed> = within.map(|it| &tree.modules[it]).collect();
        let names: BTreeSet<_> = within.iter().flat_map(|it| it.module.provider_names()).collect();
        let can_tell = within
            .iter()
            .all(|it| it.module.is_terraform() && it.children.len() == it.module.declarations.calls.len());
        for name in call
            .provisioners
            .keys()
            .filter(|it| can_tell && !names.contains(it.split('.').next().unwrap_or(it)))
        {
            let hint = hint(name, names.iter().copied());
            self.refuse(at(
                "provisioners",
                name,
                format!("the module has no provider {}{hint}", mention(name)),
            ));
        }
    }

    fn note_deprecation(&mut self, what: String, why: &str) {
        self.file.notes.insert(format!("{what} is deprecated: {}", printable(&shortened(why.trim(), 300))));
    }

    /// What a var of the current module stands for.
    pub(super) fn input(&mut self, name: &str) -> Node {
        let inner = self.current;
        let var = self.module().declarations.vars.as_ref().and_then(|all| all.get(name));
        let own_path = self.id_of(&var_id(name)).path();
        let default = var.and_then(|it| it.default.as_ref()).map(|it| self.local(it, &own_path));
        let (Some(caller), Some((_, call))) = (&self.scope().caller, &self.scope().placed.parent) else {
            return unknown();
        };
        let (outer, each) = (caller.scope, caller.each.clone());
        self.enter(outer);
        let path = self.path_of(["modules", call, "inputs", name]);
        let written = self.module().declarations.calls[call].inputs.get(name);
        self.scope_mut().meanings.each = each;
        let given = written.map(|it| self.simplified(it, &path));
        self.scope_mut().meanings.each = None;
        let node = match (given.or_else(|| default.clone()), var) {
            (Some(node), _) if !self.is_sound(&node, &path) => unknown(),
            (Some(node), Some(var)) => {
                let at = written.and_then(|it| Some(it.formulas().first()?.1.node.at())).unwrap_or(0);
                let instance = Some(ResourceId::verbatim(self.scopes[inner].prefix.trim_end_matches('.')));
                let place = Problem { instance, ..lang::Error::new(at, "").problem(&path) };
                self.fitted(node, var, default.as_ref(), name, place)
            }
            (node, _) => node.unwrap_or_else(unknown),
        };
        self.enter(inner);
        if self.take_room(node.weight(), &path) { node } else { unknown() }
    }

    /// `place` is a problem at the input, with no message yet.
    fn fitted(&mut self, node: Node, var: &Var, default: Option<&Node>, name: &str, place: Problem) -> Node {
        let absence = match default.and_then(Node::as_constant) {
            _ if var.rules.is_nullable => Absence::Nullable,
            Some(default) => Absence::Default(default.clone()),
            None => Absence::Refused,
        };
        let constraint = var.constraint.clone().with_absence(absence);
        let guess = self.sound_value(&node, &place.path).unwrap_or_else(lang::Value::anything);
        let guess = if var.rules.is_sensitive { guess.marked(lang::Marks::SENSITIVE) } else { guess };
        let fitted = match constraint.apply(&guess, &mut self.evaluator) {
            Ok(value) if node.as_constant().is_some() => Node::constant(value.unmarked(), node.at()),
            Ok(_) => {
                let at = node.at();
                self.simplified(&Node::new(Kind::Fit(node, Arc::new(constraint)), at).into(), &place.path)
            }
            Err(why) => {
                self.refuse(Problem {
                    message: format!("the input {} doesn't fit its type: {why}", mention(name)),
                    ..place
                });
                return unknown();
            }
        };
        if var.rules.is_sensitive { sensitive(fitted) } else { fitted }
    }

    pub(super) fn output(&mut self, name: &str) {
        let Placed { module, prefix, parent, .. } = self.scope().placed;
        let id = output_id(name);
        let (Some(caller), Some((_, call))) = (self.scope().caller.as_ref().map(|it| it.scope), parent)
        else {
            return;
        };
        if !self.order.used_outputs.contains(&id.within(prefix)) {
            // Modules let an output fail in order to refuse their inputs.
            let path = self.id_of(&id).path();
            let node = self.simplified(&module.written.outputs[name], &path);
            self.is_sound(&node, &path);
            return;
        }
        let mut node = self.local(&module.written.outputs[name], &self.id_of(&id).path());
        if let Some(output) = module.declarations.terraform.as_ref().and_then(|it| it.outputs.get(name)) {
            node = if output.is_sensitive { sensitive(node) } else { node };
            if let Some(why) = &output.deprecation {
                self.note_deprecation(format!("the output {name} of {}", prefix.trim_end_matches('.')), why);
            }
        }
        let node = self.share(&node);
        self.scope_mut().outputs.insert(name.into(), node);
        self.scopes[caller].outdated_calls.insert(call.clone());
    }
}

fn sensitive(node: Node) -> Node {
    let at = node.at();
    Node::call("sensitive", vec![node], at)
}
