//! The other Environments that a file names.

use std::collections::BTreeSet;

use super::Expander;
use crate::config::template::is_object_name;
use crate::expr::Expr;
use crate::model::{EnvironmentId, Problem, ResourceId};
use crate::value::text::mention;

impl Expander<'_> {
    /// Leaves out those that only disabled entries name. What a pending entry will use can't be told yet.
    pub(super) fn locate_environments(&mut self) {
        let written = &self.module().written;
        self.file.environments = written.environments.clone();
        let used: BTreeSet<_> = self.file.used_keys().into_keys().cloned().collect();
        let named =
            written.environments.keys().filter(|id| used.contains(*id) || !self.file.pending.is_empty());
        let named: Vec<_> = named.collect();
        self.file.environments = named.into_iter().map(|id| (id.clone(), self.locate(id))).collect();
    }

    fn locate(&mut self, id: &ResourceId) -> Option<EnvironmentId> {
        let path = id.path();
        let location = self.module().declarations.environments.get(id);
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
