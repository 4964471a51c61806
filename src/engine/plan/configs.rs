//! Entries whose provider has settings from the file.
//!
//! Where they differ from the recorded ones, the object is looked for with the new. If the same one is there, an
//! update has the record take them over. If none is, the resource is made there. Anything else needs a person.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::Planner;
use crate::config::Resource;
use crate::engine::configuration::{configuration_of, is_one_object};
use crate::engine::refresh::read_through;
use crate::expr::Resolver;
use crate::model::ResourceId;
use crate::plan::{Change, Detail, Obstacle, Reading};
use crate::provisioner::{Error, Served};
use crate::record::{Entry, Goal, Reconfiguration};
use crate::value::text::listed;
use crate::value::{Shape, Value};

/// A read with the file's provider settings, which the next pass takes in the place of the refresh's.
pub struct Reconfigured {
    pub served: Served,
    pub reading: Reading,
}

/// What one entry of `provisioners` has come to.
pub struct Config {
    value: Value,
    /// In a preview: the Environment's own file doesn't have it.
    is_unreviewed: bool,
}

impl<'a> Planner<'a> {
    /// Fills `configured` for the entries that have provider settings, or had some.
    pub(super) async fn configure(&mut self, level: &[&'a ResourceId]) {
        let mut changed = Vec::new();
        for &id in level {
            let Some((resource, served)) = self.file.entry(id).zip(self.serving.served(id)) else { continue };
            let entry = self.record.resources.get(id).filter(|it| {
                it.intended.type_name == resource.type_name
                    && it.intended.provisioner == served.binding.provisioner
            });
            let had = entry.map_or(&Value::Null, |it| &it.intended.configuration);
            let configured = match &resource.config_name {
                Some(name) => self.with_config(name, resource, served),
                None if had.is_null() => continue,
                None if resource.picks_its_config() => Ok(served.clone()),
                None => served
                    .clone()
                    .configured(had)
                    .map_err(|error| Obstacle::Unplannable(self.context.explain(&error))),
            };
            if let (Ok(served), Some(entry)) = (&configured, entry) {
                let configuration = &served.binding.configuration;
                let reconfiguration = entry.intended.compare_configuration(configuration);
                self.plan.file_is_applied &= reconfiguration != Reconfiguration::OfSettings;
                let is_read =
                    self.reality.served.get(id).is_some_and(|it| it.binding.configuration == *configuration);
                if reconfiguration != Reconfiguration::None && !is_read {
                    changed.push((id, &**entry, served.clone()));
                } else if reconfiguration != Reconfiguration::None {
                    self.note_doubt(id, entry, reconfiguration);
                }
            }
            self.configured.insert(id, configured);
        }
        let reads =
            join_all(changed.iter().map(|(id, entry, served)| read_through(self.context, served, id, entry)))
                .await;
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
            self.configs
                .insert(name, Config { value: served.backend.marked_config(&config.value), ..config });
        }
        let written = &self.file.configs[name];
        let Config { value, is_unreviewed, .. } = &self.configs[name];
        let value = &if written.is_a_block { served.backend.without_repeats(value) } else { value.clone() };
        let configured = served.clone().configured(value).map_err(|error| {
            let mut problems =
                error.problems().into_iter().flatten().cloned().map(|it| it.under(&written.path));
            if let Some(first) = problems.next().filter(|it| !self.resolver.problems.contains(it)) {
                self.resolver.problems.extend([first].into_iter().chain(problems));
            }
            Obstacle::Unplannable(self.context.explain(&error))
        })?;
        if *is_unreviewed && !(written.is_a_block && value.is_null()) {
            let why = format!(
                "a preview starts no provider with a config of {name} that the Environment's own file lacks"
            );
            return Err(Obstacle::Unreviewed(why));
        }
        if !value.is_known() {
            return Err(Obstacle::Deferred(format!("the config of {name} is known only after an apply")));
        }
        Ok(configured)
    }

    fn resolve_config(&mut self, name: &String, user: &Resource) -> Config {
        let config = &self.file.configs[name];
        let path = &config.path;
        let vetted = self.vetted_config(&config.settings);
        let scope = self.scope.marking(&user.depends_on);
        let value = self
            .resolver
            .resolve(vetted.as_ref().unwrap_or(&config.settings), &Shape::Any, path, &scope)
            .value;
        let is_unreviewed = self.request.reviewed.is_some_and(|reviewed| {
            let mut own = reviewed.file.configs.values();
            let is_written = own.any(|it| {
                it.is_used && it.provisioner == config.provisioner && it.settings == config.settings
            });
            let own_value =
                || Resolver::default().resolve(&config.settings, &Shape::Any, path, reviewed).value;
            !is_written || value.is_known() && value != own_value()
        });
        Config { value: configuration_of(value), is_unreviewed }
    }

    /// `read` was made with the new settings, which `served` has. Without an error, the refresh's read stands.
    fn compare_places(
        &mut self,
        id: &'a ResourceId,
        entry: &Entry,
        served: Served,
        read: Result<Reading, Error>,
    ) -> Result<(), Obstacle> {
        let refuse = |why: String| Err(Obstacle::Unplannable(why));
        let reading = match read {
            Ok(reading) => reading,
            Err(error) => {
                return refuse(format!(
                    "it can't be read with its new provider config: {}",
                    self.context.explain(&error)
                ));
            }
        };
        let reconfiguration = entry.intended.compare_configuration(&served.binding.configuration);
        let is_rotation = reconfiguration == Reconfiguration::OfSecrets;
        let is_unchecked = self.reality.obstacle(id).is_some();
        match (self.reality.object(id), reading.object()) {
            // Some providers answer a refused login with "gone".
            (Some(_), None) if is_rotation => {
                return refuse(
                    "it can't be found with the new secrets of its provider config, which may be wrong"
                        .to_owned(),
                );
            }
            (_, None) if !is_unchecked => return Ok(()),
            (_, None) => {}
            // It may just have drifted. With the old read missing the plan is incomplete, so a person decides.
            (_, Some(now)) if is_rotation && is_unchecked && now.external_id == entry.object.external_id => {}
            (before, Some(now))
                if is_one_object(entry, before.unwrap_or(&entry.object), now, reconfiguration) => {}
            (_, Some(_)) => {
                return refuse(format!(
                    "its new provider config leads to another object of its name; to import that one, list {id} under \
                     `removed` with `destroy: false`, and give it another id"
                ));
            }
        }
        let recorded_id = self.old_ids.get(id).copied().unwrap_or(id);
        self.reconfigured.insert(recorded_id.clone(), Reconfigured { served, reading });
        Err(Obstacle::Deferred("the next pass plans it".to_owned()))
    }

    /// For a resource that is planned with a read through its new settings.
    fn note_doubt(&mut self, id: &ResourceId, entry: &Entry, reconfiguration: Reconfiguration) {
        let doubt = match self.reality.object(id) {
            None => {
                "can't be read with its recorded provider config, and is not where the new one leads; if the old \
                     object still exists, making the new one leaves it behind"
            }
            Some(now) if is_one_object(entry, &entry.object, now, reconfiguration) => return,
            Some(_) => {
                "is not as recorded where its new provider config leads; make sure that this is the same object"
            }
        };
        self.plan.notes.insert(format!("{id} {doubt}"));
    }

    /// An approval stands for the configs that its changes are made with, so the plan shows them.
    pub(super) fn note_configs(&mut self) {
        let mut users = BTreeMap::<_, (&Value, Vec<&str>)>::new();
        for (id, change) in &self.plan.changes {
            let name = self.file.entry(id).and_then(|it| it.config_name.as_ref());
            let Some((name, Goal { binding, .. })) = name.zip(change.step.to()) else { continue };
            let value = if self.file.configs[name].is_a_block {
                &binding.configuration
            } else {
                &self.configs[name].value
            };
            if !self.file.configs[name].is_a_block || !value.is_null() {
                users.entry((name, &binding.provisioner)).or_insert((value, Vec::new())).1.push(id);
            }
        }
        let keeps_its_own = |(id, change): &(&ResourceId, &Change)| {
            let has_config = change.step.to().is_some_and(|to| !to.binding.configuration.is_null());
            has_config && self.file.entry(id).is_some_and(|it| !it.picks_its_config())
        };
        for (id, _) in self.plan.changes.iter().filter(keeps_its_own).take(20) {
            self.plan.notes.insert(format!(
                "{id} names no provisioner, so it keeps the provider config that it was made with"
            ));
        }
        for ((name, provisioner), (value, ids)) in users {
            self.plan.notes.insert(format!(
                "{name} is Provisioner {provisioner} with the config {}, and serves {}",
                Detail::Public.value(value),
                listed(&ids, 5)
            ));
        }
    }
}
