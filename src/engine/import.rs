//! Taking over an object that Joomiz didn't make, unless some Environment holds it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;

use super::propose::{Proposal, Subject};
use super::{Context, desired};
use crate::model::{Action, EnvironmentId, Key, ResourceId, TypeName};
use crate::provisioner::{Error, Imported};
use crate::record::{Entry, Intent, Record, Step};

/// A real object that a record has, or that its running apply is about to import.
pub struct Holding<'a> {
    pub key: &'a Key,
    /// Empty for an open create.
    pub external_id: &'a str,
    pub provisioner: &'a str,
    pub type_name: &'a TypeName,
}

impl<'a> Holding<'a> {
    fn new(key: &'a Key, external_id: &'a str, intended: &'a Intent) -> Self {
        Self { key, external_id, provisioner: &intended.provisioner, type_name: &intended.type_name }
    }

    pub fn all_of(record: &'a Record) -> impl Iterator<Item = Self> {
        let recorded =
            record.resources.values().map(|it| Self::new(&it.key, &it.object.external_id, &it.intended));
        let open = record.creating.values().map(|it| Self::new(&it.incarnation.key, "", &it.intended));
        let steps = record.approved.iter().flat_map(|it| it.steps.values());
        let imported =
            steps.filter(|step| step.imports().is_some()).filter_map(Step::from).map(|from| Self {
                key: &from.key,
                external_id: &from.external_id,
                provisioner: &from.binding.provisioner,
                type_name: &from.binding.type_name,
            });
        recorded.chain(open).chain(imported)
    }
}

/// An object that somebody may hold: under its key, or under its name with a type that `is_alike`.
pub struct Sought<'a> {
    pub key: &'a Key,
    pub name: Option<&'a str>,
    /// Takes a Provisioner's name and one of its types.
    pub is_alike: &'a dyn Fn(&str, &TypeName) -> bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// As far as a watch has told.
    Recent,
    /// With every save, by any operator, that came before the last one of the Environment that asks.
    SinceOwnSave,
}

/// Knows the records of all Environments, deleted ones included.
#[async_trait]
pub trait OwnershipIndex: Send + Sync {
    async fn catch_up(&self, asker: &EnvironmentId, freshness: Freshness) -> Result<(), Error>;

    fn is_held_by_another(&self, asker: &EnvironmentId, object: &Sought<'_>) -> bool;
}

/// The Environment's own resources that could stand in the way of an import. Having one means that the index of
/// all other Environments has caught up.
pub struct Holders {
    by_key: HashMap<Key, ResourceId>,
    by_external_id: HashMap<String, Vec<(ResourceId, Arc<Entry>)>>,
}

impl Holders {
    pub async fn ask(
        context: &Context,
        own: &Record,
        forgotten: &BTreeSet<ResourceId>,
        freshness: Freshness,
    ) -> Result<Self, Error> {
        context.ownership.catch_up(&context.caller.environment, freshness).await?;
        let mut holders = Self { by_key: HashMap::new(), by_external_id: HashMap::new() };
        for (id, entry) in own.resources.iter().filter(|(id, _)| !forgotten.contains(*id)) {
            holders.by_key.insert(entry.key.clone(), id.clone());
            let holder = (id.clone(), entry.clone());
            holders.by_external_id.entry(entry.object.external_id.clone()).or_default().push(holder);
        }
        Ok(holders)
    }

    /// Terraform lets two resources of one state have the same id, so those of this `lineage` count only by their keys.
    fn own(&self, Sought { key, name, is_alike }: &Sought<'_>, lineage: Option<&str>) -> Option<&ResourceId> {
        let named = name.and_then(|name| self.by_external_id.get(name)).into_iter().flatten();
        let mut others =
            named.filter(|(_, it)| it.origin.as_ref().is_none_or(|origin| Some(&*origin.lineage) != lineage));
        let alike = others.find(|(_, it)| is_alike(&it.intended.provisioner, &it.intended.type_name));
        alike.map(|(id, ..)| id).or_else(|| self.by_key.get(*key))
    }
}

impl Subject<'_> {
    /// The entry that the object would have. Nothing is changed.
    pub async fn import(self, external_id: &str, holders: &Holders) -> Result<Entry, Error> {
        let Self { context, id, served, intended, .. } = self;
        served.check_allows_import().map_err(Error::refusal)?;
        let key = Key::of_import(&context.caller.environment, &intended.type_name, external_id);
        let import =
            served.backend.import(served.call(&context.caller), desired(id, intended), external_id, &key);
        let Imported { object, mark } = import.await?;
        let entry = Entry::imported(mark.unwrap_or(key), intended.clone(), object, &served.schema.settings);
        self.check_is_free(&entry, holders)?;
        Ok(entry)
    }

    pub fn check_is_free(self, entry: &Entry, holders: &Holders) -> Result<(), Error> {
        let Self { context, served, .. } = self;
        let is_alike = &|provisioner: &str, type_name: &TypeName| {
            context.directory.is_alike(provisioner, type_name, served)
        };
        let object = Sought { key: &entry.key, name: entry.object.name(), is_alike };
        if let Some(holder) = holders.own(&object, entry.origin.as_ref().map(|it| &*it.lineage)) {
            return Err(Error::refusal(format!(
                "this Environment holds the object already, as {holder}; `moved` renames it"
            )));
        }
        if context.ownership.is_held_by_another(&context.caller.environment, &object) {
            return Err(Error::refusal(
                "another Environment holds this object, and has to let go of it first: under `removed`, with `destroy: false`",
            ));
        }
        Ok(())
    }

    /// Nobody imports an object in order to lose it, so a replacement is an error.
    pub async fn propose_for_import(self, entry: &Entry) -> Result<Proposal, Error> {
        let planned = self.plan_update(entry, &entry.object).await?;
        if !self.is_called_for(entry, &entry.object, &planned) {
            return Ok(Proposal { action: None, planned, may_create_first: false });
        }
        let causes: Vec<_> = planned.forced_by.iter().take(5).map(ToString::to_string).collect();
        if causes.is_empty() {
            Ok(Proposal { action: Some(Action::Update), planned, may_create_first: false })
        } else {
            Err(Error::refusal(format!(
                "the object would be replaced at once, since it has another {} than the file; \
                 write the real value, which `joomiz import` shows, or list it in ignore-changes",
                causes.join(", ")
            )))
        }
    }
}
