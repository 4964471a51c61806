//! Entries whose provider has settings from the file.
//!
//! The record keeps those that an object was made with. Other settings may be new credentials for the same place,
//! or name another place, and only a read with them tells which. If it finds the same object, the record takes them
//! over. If it finds none, the resource is replaced. Anything else needs a person.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;

use super::Planner;
use crate::config::{Resource, config_path};
use crate::engine::recorded;
use crate::engine::refresh::reading;
use crate::expr::Resolver;
use crate::model::ResourceId;
use crate::plan::{Detail, Obstacle, Reading};
use crate::provisioner::{Error, Served};
use crate::record::Entry;
use crate::value::{RealTexts, Shape, Value};

/// A recorded object that has been found with other provider settings.
pub struct Reconfigured {
    pub served: Arc<Served>,
    pub reading: Reading,
}

/// What one entry of `provisioners` has come to.
pub struct Config {
    value: Value,
    real_texts: RealTexts,
    /// In a preview: the Environment's own file doesn't have it.
    is_unreviewed: bool,
}

impl<'a> Planner<'a> {
    /// Fills `configured` for the entries that have provider settings, or had some.
    pub(super) async fn configure(&mut self, level: &[&'a ResourceId]) {
        let mut changed = Vec::new();
        for &id in level.iter().filter(|id| !self.file.pending.contains_key(**id)) {
            let (Some(resource), Ok(served)) = (self.file.entry(id), self.serving.of(id)) else { continue };
            let entry = self.record.resources.get(id).filter(|it| {
                it.intended.type_name == resource.type_name
                    && it.intended.provisioner == served.binding.provisioner
            });
            let had = entry.map_or(&Value::Null, |it| &it.intended.configuration);
            let configured = match &resource.config_name {
                Some(name) => self.with_config(name, resource, served),
                None if had.is_null() => continue,
                None if resource.provisioner.is_some() => Ok(served.clone()),
                None => served
                    .clone()
                    .configured(had)
                    .map_err(|error| Obstacle::Unplannable(self.context.explain(&error))),
            };
            if let (Ok(served), Some(entry)) = (&configured, entry)
                && served.binding.configuration != *had
            {
                changed.push((id, &**entry, served.clone()));
            }
            self.configured.insert(id, configured);
        }
        let reads = changed.iter().map(async |(id, entry, served)| {
            let found =
                served.backend.read(served.call(&self.context.caller), &[recorded(id, entry)]).await.pop();
            found.unwrap_or_else(|| Err(Error::no_such_object())).map(|it| reading(self.context, entry, it))
        });
        let reads = join_all(reads).await;
        for ((id, entry, served), read) in changed.into_iter().zip(reads) {
            if let Err(obstacle) = self.compare_places(id, entry, served, read) {
                self.configured.insert(id, Err(obstacle));
            }
        }
    }

    fn with_config(
        &mut self,
        name: &'a String,
        user: &Resource,
        served: &Served,
    ) -> Result<Served, Obstacle> {
        if !self.configs.contains_key(name) {
            let config = self.resolve_config(name, user);
            self.configs.insert(name, config);
        }
        let Config { value, is_unreviewed, .. } = &self.configs[name];
        let configured = served.clone().configured(value).map_err(|error| {
            let mut problems =
                error.problems().into_iter().flatten().cloned().map(|it| it.under(&config_path(name)));
            if let Some(first) = problems.next().filter(|it| !self.resolver.problems.contains(it)) {
                self.resolver.problems.extend([first].into_iter().chain(problems));
            }
            Obstacle::Unplannable(self.context.explain(&error))
        })?;
        if *is_unreviewed {
            let why = format!(
                "a preview starts no provider with a config of {name} that the Environment's own file lacks"
            );
            return Err(Obstacle::Deferred(why));
        }
        if !value.is_known() {
            return Err(Obstacle::Deferred(format!("the config of {name} is known only after an apply")));
        }
        Ok(configured)
    }

    fn resolve_config(&mut self, name: &String, user: &Resource) -> Config {
        let expr = &self.file.configs[name];
        let path = config_path(name);
        let is_same_user =
            |own: &Resource| own.config_name == user.config_name && own.provisioner == user.provisioner;
        let is_own = self.request.reviewed.is_none_or(|it| {
            it.file.configs.get(name) == Some(expr) && it.file.entries().any(|(_, own)| is_same_user(own))
        });
        let vetted = self.vetted_config(name, expr);
        let scope = self.scope.marking(&user.depends_on);
        let mut value =
            self.resolver.resolve(vetted.as_ref().unwrap_or(expr), &Shape::Any, &path, &scope).value;
        let mut real_texts = BTreeSet::new();
        value.take_real_marks(&mut real_texts);
        let has_own_values = self.request.reviewed.is_none_or(|reviewed| {
            is_own
                && (!value.is_known()
                    || value == Resolver::default().resolve(expr, &Shape::Any, &path, reviewed).value)
        });
        let value = Some(value.without_nulls()).filter(|it| !it.entries().is_empty()).unwrap_or_default();
        Config { value, real_texts: RealTexts(real_texts), is_unreviewed: !has_own_values }
    }

    /// `read` was made with the new settings, which `served` has. It is planned with those unless there is an error.
    fn compare_places(
        &mut self,
        id: &'a ResourceId,
        entry: &Entry,
        served: Served,
        read: Result<Reading, Error>,
    ) -> Result<(), Obstacle> {
        let let_go = format!("list {id} under `removed` with `destroy: false`, and give it another id");
        let before = self.reality.object(id).unwrap_or(&entry.object);
        let is_only_rotated = !entry.intended.is_configured_unlike(&served.binding.configuration);
        let why = match read.as_ref().map(Reading::object) {
            Ok(Some(now))
                if now.external_id == before.external_id
                    && (is_only_rotated || now.has_computed_outputs_of(before)) =>
            {
                let recorded_id = self.old_ids.get(id).copied().unwrap_or(id).clone();
                self.reconfigured.extend(
                    read.map(|reading| (recorded_id, Reconfigured { served: Arc::new(served), reading })),
                );
                return Err(Obstacle::Deferred("it is planned in the next pass".to_owned()));
            }
            Ok(None) if self.reality.obstacle(id).is_none() => {
                self.plan.file_is_applied &= is_only_rotated && self.reality.object(id).is_none();
                if self.reality.object(id).is_some() {
                    self.plan.notes.insert(format!(
                        "{id} can't be found with its new provider config, so it is made anew there"
                    ));
                }
                return Ok(());
            }
            Ok(None) => format!(
                "it is not where its new provider config leads, and can't be read with the old one; if it is gone, {let_go}"
            ),
            Ok(Some(_)) => format!(
                "its new provider config leads to another object of its name; to import that one, {let_go}"
            ),
            Err(error) => {
                format!("it can't be read with its new provider config: {}", self.context.explain(error))
            }
        };
        self.plan.file_is_applied &= is_only_rotated;
        Err(Obstacle::Unplannable(why))
    }

    /// An approval stands for the configs that its changes are made with, so the plan shows them.
    pub(super) fn note_configs(&mut self) {
        let mut users = BTreeMap::<_, Vec<&str>>::new();
        for (id, entry) in self.file.entries().filter(|(id, _)| self.plan.changes.contains_key(*id)) {
            if let Some(names) = entry.config_name.as_ref().zip(entry.provisioner.as_ref()) {
                users.entry(names).or_default().push(id);
            }
        }
        for ((name, provisioner), ids) in users {
            let Some(Config { value, real_texts, .. }) = self.configs.get(name) else { continue };
            let more = if ids.len() > 5 { format!(" and {} more", ids.len() - 5) } else { String::new() };
            self.plan.notes.insert(format!(
                "{name} is Provisioner {provisioner} with the config {}, and serves {}{more}",
                Detail::Public.value(&real_texts.mark(value.clone())),
                ids[..ids.len().min(5)].join(", ")
            ));
        }
    }
}
