//! What a file names outside itself: Provisioners, and other Environments.

use std::collections::{BTreeMap, BTreeSet};

use super::Expander;
use super::entries::EDGE_WEIGHT;
use super::names::unknown;
use crate::config::file::{Config, config_path};
use crate::config::template::is_object_name;
use crate::expr::Expr;
use crate::lang::Type;
use crate::model::{EnvironmentId, Problem, ResourceId};
use crate::value::Path;
use crate::value::text::mention;

impl Expander<'_> {
    /// A text that is known without reading anything. None for null, which is the same as leaving it out.
    pub(super) fn name(&mut self, written: &Expr, path: &Path) -> Option<String> {
        let node = self.local(written, path);
        let name = node.as_constant().and_then(|it| it.convert(&Type::Text).ok()).filter(|it| it.is_plain());
        // Without a cluster the vars may be unknown.
        if name.is_none()
            && self.given.vars.is_some()
            && self.given.environment.is_some()
            && node != unknown()
        {
            self.refuse(Problem::new(
                path.clone(),
                "this must be a name that is known without reading anything",
            ));
        }
        name?.as_text().map(ToString::to_string)
    }

    /// Gives each entry that picks one of `provisioners` its Provisioner, and makes it depend on what its config does.
    pub(super) fn configure_entries(&mut self) {
        let mut declared = BTreeMap::new();
        for (name, written) in &self.declarations.provisioners {
            let path = Path::of(["provisioners", name, "use"]);
            let problems = self.problems.len();
            let provisioner = self.name(&written.provisioner, &path);
            if provisioner.is_none() && self.given.environment.is_some() && self.problems.len() == problems {
                self.refuse(Problem::new(path, "this must be the name of a Provisioner"));
            }
            let config = self.settings(&written.config, &config_path(name));
            for (_, formula) in config.formulas() {
                self.is_steady(&formula.node, &config_path(name));
            }
            let needs: BTreeSet<_> =
                config.references().iter().filter_map(|(_, it)| it.resource().cloned()).collect();
            let users = self.file.entries().filter(|(_, it)| it.provisioner.as_ref() == Some(name)).count();
            if self.take_room(users * needs.len() * EDGE_WEIGHT, &config_path(name)) {
                declared.insert(name, (provisioner.clone(), needs));
                self.file
                    .configs
                    .insert(name.clone(), Config { provisioner, settings: config, is_used: users > 0 });
            }
        }
        for entry in self.file.resources.values_mut().chain(self.file.data.values_mut()) {
            if let Some((provisioner, needs)) = entry.provisioner.as_ref().and_then(|it| declared.get(it)) {
                entry.config_name = std::mem::replace(&mut entry.provisioner, provisioner.clone());
                entry.depends_on.extend(needs.iter().cloned());
            }
        }
    }

    /// Leaves out those that only disabled entries name. What a pending entry will use can't be told yet.
    pub(super) fn locate_environments(&mut self) {
        self.file.environments = self.written.environments.clone();
        let used: BTreeSet<_> = self.file.used_keys().into_keys().cloned().collect();
        let named =
            self.written.environments.keys().filter(|id| used.contains(*id) || !self.file.pending.is_empty());
        let named: Vec<_> = named.collect();
        self.file.environments = named.into_iter().map(|id| (id.clone(), self.locate(id))).collect();
    }

    fn locate(&mut self, id: &ResourceId) -> Option<EnvironmentId> {
        let path = id.path();
        let location = self.declarations.environments.get(id);
        let own = self.given.environment.as_ref().map(|it| &*it.namespace);
        let mut part = |key: &str, written: Option<&Expr>, usual: Option<&str>| {
            let is_left_out = written.is_none_or(|it| *it == Expr::Literal(Default::default()));
            let text = match written.filter(|_| !is_left_out) {
                Some(written) => self.name(written, &path.child(key)),
                None => usual.map(str::to_owned),
            };
            let is_valid = match &text {
                Some(text) => is_object_name(text) && (key == "name" || !text.contains('.')),
                None => self.given.environment.is_none() || !self.problems.is_empty(),
            };
            if !is_valid {
                let text = text.as_ref().map_or_else(|| "null".to_owned(), |it| mention(it).to_string());
                let message =
                    format!("{text} can't be an Environment's {key}; set the right one as {id}.{key}");
                self.refuse(Problem::new(path.child(key), message));
            }
            text.filter(|_| is_valid)
        };
        let name = part("name", location.and_then(|it| it.name.as_ref()), path.key(1));
        let namespace = part("namespace", location.and_then(|it| it.namespace.as_ref()), own);
        Some(EnvironmentId::new(&namespace?, &name?))
    }
}
