//! Reading reality.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::{join, join_all};

use super::propose::Subject;
use super::{Context, desired, recorded};
use crate::model::{Authors, Object, ResourceId, TypeName, TypeSchema, digest};
use crate::plan::{DataRead, Drift, DriftState, Drifted, Reading};
use crate::provisioner::{Error, Found, Intake, Purpose, Served};
use crate::record::{Creating, Edit, Entry, Intent, Record, Soundness, rekey};
use crate::value::Revealed;
use crate::value::text::{printable, shortened};

#[derive(Clone, Default)]
pub struct Reality {
    pub(super) readings: BTreeMap<ResourceId, Reading>,
    /// There for each resource that is not unchecked.
    pub(super) served: BTreeMap<ResourceId, Arc<Served>>,
    /// Unfinished creates whose object could not be looked for, with the reason.
    pub(super) unfound: BTreeMap<ResourceId, (TypeName, String)>,
    /// Unfinished creates whose backend has no way to look.
    pub(super) uncertain: BTreeSet<ResourceId>,
    /// What a backend could not compare of an object that it has read.
    pub(super) caveats: BTreeMap<ResourceId, String>,
    /// Records upgraded states, and the objects of unfinished creates that were found. Save these before planning.
    pub discoveries: Vec<Edit>,
    /// The data entries that were read along with it. A plan asks none again whose settings are the same.
    pub data: BTreeMap<ResourceId, DataRead>,
}

impl Reality {
    pub fn drift(&self, context: &Context, record: &Record) -> Drift {
        let no_schema = TypeSchema::default();
        let recorded = record.resources.iter().filter_map(|(id, entry)| {
            let schema = self.served.get(id).map_or(&no_schema, |served| &served.schema);
            let state =
                DriftState::of(entry, self.readings.get(id)?, schema, context.uncompared(&entry.intended))?;
            Some((id.clone(), Drifted { type_name: entry.intended.type_name.clone(), state }))
        });
        let unfound = self.unfound.iter().map(|(id, (type_name, reason))| {
            (
                id.clone(),
                Drifted { type_name: type_name.clone(), state: DriftState::Unchecked(reason.clone()) },
            )
        });
        Drift(recorded.chain(unfound).collect())
    }

    /// Whether nothing is unchecked.
    pub(super) fn is_whole(&self) -> bool {
        self.readings.keys().all(|id| self.obstacle(id).is_none())
    }

    /// None if it is absent, unchecked, or was not read at all.
    pub(super) fn object(&self, id: &ResourceId) -> Option<&Object> {
        self.readings.get(id)?.object()
    }

    pub(super) fn rename(&mut self, new_ids: &BTreeMap<ResourceId, ResourceId>) {
        rekey(&mut self.readings, new_ids);
        rekey(&mut self.served, new_ids);
        rekey(&mut self.unfound, new_ids);
        rekey(&mut self.caveats, new_ids);
        self.uncertain = self.uncertain.iter().map(|id| new_ids.get(id).unwrap_or(id).clone()).collect();
    }

    /// Takes a read through other provider settings in the place of the refresh's.
    pub(super) fn replace(&mut self, id: &ResourceId, served: Served, reading: Reading) {
        self.served.insert(id.clone(), Arc::new(served));
        self.readings.insert(id.clone(), reading);
    }

    /// Why nothing can be planned for a resource.
    pub(super) fn obstacle(&self, id: &ResourceId) -> Option<&str> {
        match (self.readings.get(id), self.unfound.get(id)) {
            (Some(Reading::Unchecked(reason)), _) | (_, Some((_, reason))) => Some(reason),
            _ => None,
        }
    }
}

/// Reads every recorded resource, in one batch for each Provisioner and config. Those that are about to be
/// `forgotten` need no read.
pub async fn refresh(context: &Context, record: &Record, forgotten: &BTreeSet<ResourceId>) -> Reality {
    let mut batches = BTreeMap::<_, (&Intent, Vec<_>)>::new();
    for (id, entry) in record.resources.iter().filter(|(id, _)| !forgotten.contains(*id)) {
        let intended = &entry.intended;
        let configuration = Some(&intended.configuration).filter(|it| !it.is_null());
        let key = (&intended.provisioner, configuration.map(|it| digest(&Revealed(it))));
        batches.entry(key).or_insert((intended, Vec::new())).1.push((id, &**entry));
    }
    let reads = join_all(batches.values().map(|(first, batch)| read_batch(context, first, batch)));
    let creating = record.creating.iter().filter(|(id, _)| !forgotten.contains(*id));
    let searches = join_all(creating.clone().map(|(id, creating)| find(context, id, creating)));
    let (reads, searches) = join(reads, searches).await;

    let mut reality = Reality::default();
    for (id, answer) in reads.into_iter().flatten() {
        let reading = match answer {
            Ok((served, mut found)) => {
                let mut entry = record.resources[id].clone();
                if let Some(upgraded) = found.as_mut().and_then(|found| found.upgraded.take()) {
                    let upgraded = entry.intended.guard(upgraded, Some(&entry.object));
                    let next =
                        entry.followed_by(entry.intended.clone(), upgraded.clone(), &upgraded.settings);
                    entry = Arc::new(next);
                    reality.discoveries.push(Edit::Put(id.clone(), entry.clone()));
                }
                if let Some(caveat) = found.as_mut().and_then(|found| found.caveat.take()) {
                    reality.caveats.insert(id.clone(), context.explain(&Error::Permanent(caveat)));
                }
                reality.served.insert(id.clone(), served);
                reading(context, &entry, found)
            }
            Err(error) => Reading::Unchecked(context.explain(&error)),
        };
        reality.readings.insert(id.clone(), reading);
    }
    for ((id, creating), answer) in creating.zip(searches) {
        match answer {
            Ok((served, Some(object))) => {
                if creating.goes_first
                    && let Some(earlier) = record.resources.get(id)
                {
                    let (old_id, old) = earlier.deposed(id);
                    reality.rename(&BTreeMap::from([(id.clone(), old_id.clone())]));
                    reality.discoveries.push(Edit::Put(old_id, Arc::new(old)));
                }
                let entry = Entry::new(
                    creating.incarnation.key.clone(),
                    creating.intended.clone(),
                    object,
                    Soundness::Unfinished,
                )
                .with_unwritten_texts_as_real();
                let entry = Entry { is_leaving: creating.is_leaving, ..entry };
                reality.served.insert(id.clone(), Arc::new(served));
                reality.readings.insert(
                    id.clone(),
                    Reading::Present { object: entry.object.clone(), authors: Authors::default() },
                );
                reality
                    .discoveries
                    .extend([Edit::Put(id.clone(), Arc::new(entry)), Edit::EndCreate(id.clone())]);
            }
            Ok((served, None)) if !served.backend.has_idempotent_create() => {
                reality.uncertain.insert(id.clone());
            }
            Ok((_, None)) if creating.is_answered => reality.discoveries.push(Edit::EndCreate(id.clone())),
            Ok((_, None)) => {}
            // After a restore, even the object's name may depend on what the record has lost.
            Err(Error::Permanent(_)) if !creating.intended.config.is_known() => {
                reality.uncertain.insert(id.clone());
            }
            Err(error) => {
                let reason = format!(
                    "its create did not finish, and looking for it failed: {}",
                    context.explain(&error)
                );
                reality.unfound.insert(id.clone(), (creating.intended.type_name.clone(), reason));
            }
        }
    }
    reality
}

/// Asks data entries what they were asked before. Those that fail are left out.
pub async fn read_data(
    context: &Context,
    entries: &BTreeMap<ResourceId, Intent>,
) -> BTreeMap<ResourceId, DataRead> {
    let Context { caller, directory, .. } = context;
    let intake = Intake::default();
    let read = async |(id, intended): (&ResourceId, &Intent)| {
        let served = directory
            .served_by(
                caller,
                &intended.provisioner,
                &intended.configuration,
                &intended.type_name,
                Purpose::of(id),
            )
            .await;
        let outputs = Subject::new(context, id, &served.ok()?, intended).read_data().await.ok()?;
        intake.count(outputs.weight()).ok()?;
        Some((id.clone(), DataRead { intended: intended.clone(), outputs }))
    };
    join_all(entries.iter().map(read)).await.into_iter().flatten().collect()
}

type Answer = Result<(Arc<Served>, Option<Found>), Error>;

async fn read_batch<'a>(
    context: &Context,
    Intent { provisioner, configuration, .. }: &Intent,
    batch: &[(&'a ResourceId, &Entry)],
) -> Vec<(&'a ResourceId, Answer)> {
    let Context { caller, directory, .. } = context;
    let types: BTreeSet<_> = batch.iter().map(|(_, entry)| &entry.intended.type_name).collect();
    let served = join_all(types.iter().map(|type_name| {
        directory.served_by(caller, provisioner, configuration, type_name, Purpose::Resource)
    }))
    .await;
    let served: BTreeMap<_, _> =
        types.into_iter().zip(served.into_iter().map(|it| it.map(Arc::new))).collect();

    let mut answers = Vec::new();
    let mut readable = Vec::new();
    for &(id, entry) in batch {
        match &served[&entry.intended.type_name] {
            Ok(served) => readable.push((id, entry, served)),
            Err(error) => answers.push((id, Err(error.clone()))),
        }
    }
    if let Some((.., served)) = readable.first() {
        let requests: Vec<_> = readable.iter().map(|(id, entry, _)| recorded(id, entry)).collect();
        let found = served.backend.read(served.call(caller), &requests).await;
        // With a file's own settings, a failure says nothing of the Provisioner.
        if !caller.stop.is_cancelled() && configuration.is_null() {
            served.budget.reads.note(&caller.environment, found.iter().any(Result::is_ok));
        }
        answers.extend(
            readable
                .iter()
                .zip(found)
                .map(|(&(id, _, served), found)| (id, found.map(|found| (served.clone(), found)))),
        );
    }
    answers
}

pub(super) async fn read_through(
    context: &Context,
    served: &Served,
    id: &ResourceId,
    entry: &Entry,
) -> Result<Reading, Error> {
    let found = served.backend.read(served.call(&context.caller), &[recorded(id, entry)]).await.pop();
    Ok(reading(context, entry, found.unwrap_or_else(|| Err(Error::transient("the backend gave no answer")))?))
}

pub(super) fn reading(context: &Context, entry: &Entry, found: Option<Found>) -> Reading {
    let Some(Found { object, mut authors, .. }) = found else { return Reading::Absent };
    for (_, who) in &mut authors.0 {
        *who = shortened(&printable(&context.caller.secrets.scrub(who)), 128).into_owned();
    }
    Reading::Present { object: entry.intended.guard(object, Some(&entry.object)), authors }
}

async fn find(
    context: &Context,
    id: &ResourceId,
    creating: &Creating,
) -> Result<(Served, Option<Object>), Error> {
    let (Creating { intended, incarnation, .. }, caller) = (creating, &context.caller);
    let served = context
        .directory
        .served_by(
            caller,
            &intended.provisioner,
            &intended.configuration,
            &intended.type_name,
            Purpose::Resource,
        )
        .await?;
    let desired = desired(creating.first_id.as_ref().unwrap_or(id), intended);
    let object = served.backend.find(served.call(caller), desired, incarnation).await?;
    Ok((served, object))
}
