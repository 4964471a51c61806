//! Resolving one entry of the file, before its backend is asked.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::{Draft, Planner};
use crate::config::{Resource, settings_path};
use crate::expr::{Expr, Reference, Resolved, Scope};
use crate::model::{HoldsData, Lifecycle, Problem, ResourceId, TypeSchema};
use crate::plan::{Cause, Obstacle};
use crate::provisioner::{Served, Unserved};
use crate::record::{Intent, Traits};
use crate::value::{Path, Shape, Value};

impl<'a> Planner<'a> {
    /// Resolves an entry of the file. None if it is invalid, blocked or held, so that its backend is not asked.
    pub(super) fn draft(&mut self, id: &'a ResourceId) -> Option<Draft<'a>> {
        let resource = self.file.entry(id)?;
        let problems = self.resolver.problems.len();
        if let Some(selector) = self.file.pending.get(id) {
            self.select(id, resource, *selector);
            return None;
        }
        let served = self.served(id, resource);
        let entry = self.record.resources.get(id);
        let guess = entry.filter(|_| served.is_err()).map(|entry| Shape::of(&entry.intended.config));
        let shape = served.as_ref().map_or(guess.as_ref().unwrap_or(&Shape::Any), |it| &it.schema.settings);
        let mut carried = BTreeSet::new();
        let mut resolved = self.resolve(id, &resource.settings, shape, &settings_path(id), &mut carried);
        let configured = self.configured.remove(id).transpose();
        let configuration = configured.iter().flatten().map(|it| &it.binding.configuration);
        if !configuration
            .chain([&resolved.value])
            .all(|it| self.room.take(id, it, &mut self.resolver.problems))
        {
            return None;
        }
        if let Ok(served) = served {
            resolved.value = self.confined(id, served, resolved.value);
        }
        let triggers = resource.triggers.as_ref().map(|expr| {
            self.resolve(
                id,
                expr,
                &Shape::Any,
                &id.path().join(&Path::of(["lifecycle", "replace-triggered-by"])),
                &mut carried,
            )
            .value
        });
        self.scope.add_real_texts(id, carried.iter().cloned());
        let lifecycle =
            served.as_ref().map(|it| self.lifecycle(id, resource, &it.schema)).unwrap_or_default();
        let import =
            served.as_ref().ok().filter(|_| entry.is_none()).and_then(|served| self.import_id(id, served));
        let upstream = self.upstream_of(resource);
        let unmet = self.judge_all(id, &resource.conditions.before).err().map(Obstacle::Unplannable);
        let is_missing = |other: &&ResourceId| {
            self.plan.held.contains_key(*other) && !self.scope.resources.contains_key(other)
        };
        let own = |obstacle| Cause { obstacle, id: id.clone() };
        let recordable = served.as_ref().ok().and_then(|it| it.schema.without_write_only(&resolved.value));
        let config = recordable.as_ref().unwrap_or(&resolved.value);
        let (configured, unconfigured) = match configured {
            Ok(served) => (served, None),
            Err(obstacle) => (None, Some(obstacle)),
        };
        let served = match &unconfigured {
            Some(Obstacle::Unplannable(why)) => Err(why.clone()),
            _ => served,
        };
        let unreadable =
            self.reality.obstacle(id).filter(|_| !matches!(unconfigured, Some(Obstacle::Unplannable(_))));
        match (served, unreadable, upstream, resource.depends_on.iter().find(is_missing)) {
            _ if self.resolver.problems.len() > problems => {}
            (_, Some(why), ..) => self.block(id, config, own(Obstacle::Unreadable(why.to_owned())), None),
            (Err(why), ..) => self.block(id, config, own(Obstacle::Unplannable(why)), None),
            (_, _, Some((cause, other)), _) => self.block(id, config, cause, Some(other)),
            (.., Some(other)) => self.hold(id, config, Some(other)),
            (Ok(served), None, None, None) => {
                let unnamed = import.as_ref().and_then(|it| it.as_ref().err()).cloned();
                let unadoptable = if entry.is_none() { self.wait_for_a_state(id, served) } else { None };
                if let Some(obstacle) = unadoptable.or(unconfigured).or(unmet).or(unnamed) {
                    self.block(id, config, own(obstacle), None);
                    return None;
                }
                let served = configured.map_or(Cow::Borrowed(served), Cow::Owned);
                let traits =
                    Traits { carried, lifecycle, ..self.traits(id, resource, &served, &resolved.value) };
                let intended = Intent {
                    triggers: triggers.unwrap_or_default(),
                    ..Intent::new(&served.binding, resolved, traits).for_schema(&served.schema)
                };
                return Some(Draft { id, served, intended, import: import.and_then(Result::ok) });
            }
        }
        None
    }

    fn traits(&self, id: &ResourceId, resource: &'a Resource, served: &Served, config: &Value) -> Traits {
        // Nearly all settings of a Terraform module hold a reference, and all of them are compared.
        let references =
            if resource.is_written_in_terraform() { Vec::new() } else { resource.settings.referring_paths() };
        let recorded = || self.record.resources.get(id)?.intended.traits.config_name.clone();
        Traits {
            depends_on: self.resources_behind(resource),
            references: references.iter().map(|path| served.schema.settings.place_of(path)).collect(),
            holds_data: served.holds_data(config) != HoldsData::No,
            config_name: if resource.picks_its_config() { resource.config_name.clone() } else { recorded() },
            publishes_secrets: served.schema.publishes_secrets,
            ..Traits::default()
        }
    }

    /// The dependency that keeps an entry from being planned, with its root cause.
    fn upstream_of(&self, resource: &'a Resource) -> Option<(Cause, &'a ResourceId)> {
        let blocked = resource.depends_on.iter().filter_map(|other| Some((self.blocked.get(other)?, other)));
        let blocked =
            blocked.min_by_key(|(cause, _)| cause.is_deferral()).map(|(cause, other)| (cause.clone(), other));
        if self.awaited.is_empty() {
            return blocked;
        }
        let in_config =
            self.file.config_of(resource).into_iter().flat_map(Expr::references).map(|(_, it)| it);
        self.awaited_by(resource.references().chain(in_config)).or(blocked)
    }

    /// The value is for a backend and the record, which take no marks for real text. So those come off,
    /// and the texts that had one are added to `carried`.
    fn resolve(
        &mut self,
        id: &ResourceId,
        expr: &Expr,
        shape: &Shape,
        path: &Path,
        carried: &mut BTreeSet<String>,
    ) -> Resolved {
        let vetted = self.vetted(id, expr);
        let entry = self.file.entry(id).expect("a draft is of an entry of the file");
        let scope = self.scope.marking(&entry.depends_on);
        let earlier = self.resolver.problems.len();
        let mut resolved = self.resolver.resolve(vetted.as_ref().unwrap_or(expr), shape, path, &scope);
        let problems = self.resolver.problems.split_off(earlier);
        self.resolver.problems.extend(problems.into_iter().map(|it| it.about(id)));
        resolved.value.take_real_marks(carried);
        for secret in &mut resolved.secrets {
            secret.take_real_marks(&mut BTreeSet::new());
        }
        resolved
    }

    /// The error says why the Provisioner can't be asked now. A lasting cause is a problem too.
    fn served(&mut self, id: &ResourceId, resource: &'a Resource) -> Result<&'a Served, String> {
        let entry =
            self.record.resources.get(id).filter(|entry| entry.intended.type_name == resource.type_name);
        let answer = self.serving.of(id).ok_or("its instances are not known")?;
        let message = match (answer, entry.map(|it| &it.intended.provisioner)) {
            (Ok(served), Some(recorded)) if *recorded != served.binding.provisioner => format!(
                "this resource was made by Provisioner {recorded}, but {} would serve it now; \
                 keep it with {recorded}, or let go of it under `removed` and import it under another id",
                served.binding.provisioner
            ),
            (Ok(served), _) => return Ok(served),
            (Err(Unserved::Invalid(message)), _)
                if let Some(config) = resource
                    .config_name
                    .as_ref()
                    .map(|it| &self.file.configs[it])
                    .filter(|it| !it.is_a_block) =>
            {
                let entry: Path = config.path[..config.path.len() - 1].iter().cloned().collect();
                self.resolver.problems.push(Problem::new(entry.child("use"), message));
                return Err(message.clone());
            }
            (Err(Unserved::Invalid(message)), _)
                if resource.provisioner.is_some()
                    && !id.is_in_a_module()
                    && !self.file.configs.is_empty() =>
            {
                let own: Vec<_> = self.file.configs.keys().map(String::as_str).collect();
                format!("{message} (the file's own provisioners are {})", own.join(", "))
            }
            (Err(Unserved::Invalid(message)), _) => message.clone(),
            (Err(Unserved::Unavailable(error)), _) => return Err(self.context.explain(error)),
        };
        let key = if resource.provisioner.is_some() { "provisioner" } else { "type" };
        self.resolver.problems.push(Problem::new(id.path().child(key), message.clone()));
        Err(message)
    }

    /// The file's lifecycle in the type's own paths. The record takes it over at once.
    fn lifecycle(&mut self, id: &'a ResourceId, resource: &Resource, schema: &TypeSchema) -> Lifecycle {
        let shape = &schema.settings;
        // Terraform lets a module ignore what nobody can set.
        let is_computed = |path: &&Path| {
            resource.is_written_in_terraform()
                && shape.check_path(path).is_err()
                && schema.outputs.check_path(path).is_ok()
        };
        let written = resource.lifecycle.ignore_changes.iter().filter(|path| !is_computed(path));
        let ignore_changes: Vec<_> = written.map(|path| shape.place_of(path)).collect();
        for (index, path) in ignore_changes.iter().enumerate() {
            let place = || id.path().join(&Path::of(["lifecycle", "ignore-changes"])).child(index);
            self.resolver.problems.extend(shape.check_path(path).err().map(|why| Problem::new(place(), why)));
        }
        let lifecycle = Lifecycle { ignore_changes, ..resource.lifecycle.clone() };
        self.record_lifecycle(id, &lifecycle);
        lifecycle
    }

    /// The resources that it depends on, also by way of data entries.
    fn resources_behind(&self, resource: &'a Resource) -> BTreeSet<ResourceId> {
        self.file.through_data(&resource.depends_on).into_iter().filter(|id| !id.is_data()).cloned().collect()
    }

    /// None if there is nothing to import.
    fn import_id(&mut self, id: &ResourceId, served: &Served) -> Option<Result<String, Obstacle>> {
        let ((_, expr), path) = (self.file.handovers.imports.get(id)?, self.file.import_path(id));
        let expr = self.with_vetted_formulas(expr, []);
        // `kubectl apply` drops a null, so a var that is missing has to count as one.
        let scope = |reference: &Reference| match reference {
            Reference::Var(_) => Ok(self.scope.lookup(reference).unwrap_or(Value::Null)),
            _ => self.scope.lookup(reference),
        };
        let resolved = self.resolver.resolve(&expr, &Shape::Text, &path, &scope).value;
        if resolved.holds_sensitive() {
            self.resolver
                .problems
                .push(Problem::new(path, "the id of an import shows in the plan, so it can't be sensitive"));
            return None;
        }
        if !resolved.is_known() {
            return Some(Err(Obstacle::Deferred("the id to import is known only after an apply".to_owned())));
        }
        let external_id = resolved.reveal_text().filter(|text| !text.is_empty())?;
        self.resolver.problems.extend(served.check_allows_import().err().map(|why| Problem::new(path, why)));
        Some(Ok(external_id.to_owned()))
    }
}
