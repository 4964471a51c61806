//! Taking over an object that Joomiz didn't make, unless some Environment holds it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;

use super::propose::{Proposal, Subject};
use super::{Context, desired};
use crate::model::{Action, Binding, EnvironmentId, Key, ResourceId, TypeName};
use crate::provisioner::{Error, Imported, Served};
use crate::record::{Entry, Record};

/// The real objects of one record, with those that its running apply is about to import.
#[derive(Default)]
pub struct Holdings {
    by_key: HashMap<Key, ResourceId>,
    /// Each with its resource, its Provisioner and its type.
    by_external_id: HashMap<String, Vec<(ResourceId, String, TypeName)>>,
}

impl Holdings {
    pub fn of(record: &Record) -> Self {
        let mut holdings = Self::default();
        let mut add =
            |id: &ResourceId, key: &Key, external_id: &str, provisioner: &str, type_name: &TypeName| {
                holdings.by_key.insert(key.clone(), id.clone());
                let holder = (id.clone(), provisioner.to_owned(), type_name.clone());
                holdings.by_external_id.entry(external_id.to_owned()).or_default().push(holder);
            };
        for (id, entry) in &record.resources {
            add(
                id,
                &entry.key,
                &entry.object.external_id,
                &entry.intended.provisioner,
                &entry.intended.type_name,
            );
        }
        for (id, it) in &record.creating {
            add(id, &it.incarnation.key, "", &it.intended.provisioner, &it.intended.type_name);
        }
        let steps =
            record.approved.iter().flat_map(|it| &it.steps).filter(|(_, step)| step.imports().is_some());
        for (id, from) in steps.filter_map(|(id, step)| Some((id, step.from()?))) {
            let Binding { provisioner, type_name, .. } = &from.binding;
            add(id, &from.key, &from.external_id, provisioner, type_name);
        }
        holdings
    }

    fn holder(&self, context: &Context, served: &Served, entry: &Entry) -> Option<&ResourceId> {
        let mut named =
            entry.object.name().and_then(|name| self.by_external_id.get(name)).into_iter().flatten();
        let alike = named
            .find(|(_, provisioner, type_name)| context.directory.is_alike(provisioner, type_name, served));
        alike.map(|(id, ..)| id).or_else(|| self.by_key.get(&entry.key))
    }
}

/// Knows the records of all Environments, deleted ones included.
#[async_trait]
pub trait OwnershipIndex: Send + Sync {
    async fn holdings(&self, except: &EnvironmentId) -> Result<Vec<Arc<Holdings>>, Error>;
}

/// All who could stand in the way of an import.
pub struct Holders {
    own: Holdings,
    others: Vec<Arc<Holdings>>,
}

impl Holders {
    pub async fn ask(
        context: &Context,
        own: &Record,
        forgotten: &BTreeSet<ResourceId>,
    ) -> Result<Self, Error> {
        let mut resources = own.resources.clone();
        resources.retain(|id, _| !forgotten.contains(id));
        let own = Holdings::of(&Record { resources, ..Record::default() });
        Ok(Self { own, others: context.ownership.holdings(&context.caller.environment).await? })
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
        if let Some(holder) = holders.own.holder(context, served, &entry) {
            return Err(Error::refusal(format!(
                "this Environment holds the object already, as {holder}; `moved` renames it"
            )));
        }
        if holders.others.iter().any(|it| it.holder(context, served, &entry).is_some()) {
            Err(Error::refusal(
                "another Environment holds this object, and has to let go of it first: under `removed`, with `destroy: false`",
            ))
        } else {
            Ok(entry)
        }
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
