//! The states that the file observes or imports, and the values that a state has with their types.

use std::collections::BTreeSet;

use super::Expander;
use crate::config::MAX_STATES;
use crate::config::declarations::{WrittenAdoption, WrittenLocation};
use crate::config::file::{Resource, TypedFormula};
use crate::config::states::{Adoption, Estate};
use crate::config::template::is_object_name;
use crate::expr::Expr;
use crate::model::{Problem, ResourceId};
use crate::tfstate::StateLocation;
use crate::value::Path;
use crate::value::text::{is_name_char, mention};

impl Expander<'_> {
    pub(super) fn states(&mut self) {
        let declarations = &self.module().declarations;
        for (id, written) in &declarations.estates {
            let path: Path = id.split('.').map(Into::into).collect();
            let names = written.provisioners.iter().filter_map(|(block, name)| {
                Some((block.clone(), self.name(name, &path.child("provisioners").child(block.as_str()))?))
            });
            let provisioners = names.collect();
            if let Some(state) = self.location(&written.state, &path.child("state")) {
                self.file
                    .estates
                    .insert(id.clone(), Estate { state, provisioners, ignored: written.ignored.clone() });
            }
        }
        for written in &declarations.adoptions {
            self.check_target(written);
            if let Some(state) = self.location(&written.state, &written.path().child("state")) {
                let (to, from) = (written.to.clone(), written.from.clone());
                self.file.adoptions.push(Adoption { path: written.path(), to, from, state });
            }
        }
        if self.file.adoptions.iter().map(|it| &it.state).collect::<BTreeSet<_>>().len() > MAX_STATES {
            self.refuse(Problem::new(
                Path::of(["imports"]),
                format!("a file may import up to {MAX_STATES} states"),
            ));
            self.file.adoptions.clear();
        }
        if !self.file.adoptions.is_empty() {
            self.file.moves.clone_from(&self.statements.moves);
        }
    }

    /// A mistyped target would make second objects where some were to be taken over.
    fn check_target(&mut self, written: &WrittenAdoption) {
        let to = &written.to;
        let is_open = self.file.pending_around(to).is_some() || !self.knows_all();
        if is_open || crate::config::destination(&self.statements.moves, to).is_some() {
            return;
        }
        let takes_all_instances = written.from.as_ref().is_some_and(|from| !from.is_instance());
        let is_meant =
            |id: &ResourceId| id.is_within(to) && (takes_all_instances || !id[to.len()..].starts_with('['));
        let outermost = ResourceId::verbatim(to.enclosing().next().unwrap_or_default());
        let mut others = self.file.resources.keys().filter(|id| id.is_within(&outermost)).peekable();
        // Nothing is imported into what is disabled.
        if others.peek().is_some() && !others.any(is_meant) {
            let message = format!("there is no resource at {to}; where it has instances, name one");
            self.refuse(Problem::new(written.path().child("to"), message));
        }
    }

    /// None also if a var leaves it out, so that one file can serve stages with and without a state.
    fn location(&mut self, written: &WrittenLocation, path: &Path) -> Option<StateLocation> {
        let (path, read) = match written {
            WrittenLocation::Url(url) => {
                let path = path.child("url");
                let url = self.name(url, &path).filter(|it| !it.is_empty())?;
                (path, url.parse().map(StateLocation::Url))
            }
            WrittenLocation::Secret { name, key } => {
                let path = path.child("secretKeyRef");
                let name = self.name(name, &path.child("name")).filter(|it| !it.is_empty())?;
                let key = self.name(key, &path.child("key")).unwrap_or_default();
                let is_a_key =
                    (1..=253).contains(&key.len()) && key.chars().all(|c| is_name_char(c) || c == '.');
                let read = match (is_object_name(&name), is_a_key) {
                    (false, _) => Err(format!(
                        "{} is no name of a Secret in the Environment's namespace",
                        mention(&name)
                    )),
                    (_, false) if !self.knows_all() && key.is_empty() => return None,
                    (_, false) => Err(format!("{} is no key of a Secret", mention(&key))),
                    _ => Ok(StateLocation::Secret { name, key }),
                };
                (path, read)
            }
        };
        read.map_err(|why| self.refuse(Problem::new(path, why))).ok()
    }

    /// Those of the current module, if it is one that Terraform could run as its root.
    pub(super) fn typed_outputs(&mut self) {
        let scope = self.scope();
        let is_a_root = self.module().is_terraform() && scope.caller.as_ref().is_some_and(|it| it.scope == 0);
        let module = ResourceId::verbatim(scope.prefix.trim_end_matches('.'));
        for (name, node) in scope.outputs.clone().into_iter().filter(|_| is_a_root) {
            let declared =
                self.module().declarations.terraform.as_ref().and_then(|it| it.outputs.get(&*name));
            let is_sensitive = declared.map(|it| it.is_sensitive);
            let formula = self.formula(&node, &module.path());
            self.file
                .typed
                .insert((module.clone(), name.to_string()), TypedFormula { formula, is_sensitive });
        }
    }

    pub(super) fn typed_settings(&mut self, id: &ResourceId, written: &Resource) {
        let Expr::Map(settings) = &written.settings else { return };
        for (name, expr) in settings.iter().filter(|_| written.type_name.name() == "terraform_data") {
            let node = self.local(expr, &id.path());
            let formula = self.formula(&node, &id.path());
            self.file.typed.insert((id.clone(), name.clone()), TypedFormula { formula, is_sensitive: None });
        }
    }
}
