//! Drift of the objects in a Terraform state, which stays in charge of them.
//!
//! They are only read: no record has them, so no plan can. A state that can't be read is unchecked as a whole, and is
//! never taken for an empty one. All texts in a state count as real text.

mod baseline;
mod fillers;
mod read;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::baseline::Baseline;
use self::fillers::Fillers;
use self::read::Seen;
use super::Context;
use super::configuration::applied_config;
use crate::allowance::{self, Crowded};
use crate::config::{Estate, File, Inputs};
use crate::expr::Resolved;
use crate::model::{Authors, Key, Object, ResourceId};
use crate::plan::{DriftState, Drifted, Filled, Observation, Reading, StateSummary};
use crate::provisioner::Served;
use crate::record::{Entry, Intent, Record, Traits};
use crate::tfstate::{ProviderAddress, Snapshot, StateLocation, StateObject};
use crate::value::text::{listed, mention};
use crate::value::{Path, Value, differences};

/// The type under which a state that can't be read is listed.
const STATE: &str = "terraform/state";
/// How much is kept of the objects that have left a state.
const MOST_DEPARTED_BYTES: usize = 256 << 10;

/// One entry of `observe`, with what has to be known of its earlier states.
pub struct ObservedEstate {
    id: ResourceId,
    written: Estate,
    /// For each of its `provisioners`: the Provisioner, and the provider settings that the file gives it.
    picks: BTreeMap<String, (String, Value)>,
    last: Option<Arc<[u8]>>,
    /// What Terraform's last change has deleted or changed. Other objects' states still show its work.
    departed: Vec<StateObject>,
    /// The settings that were last taken as a baseline, by their objects' ids.
    filled: BTreeMap<ResourceId, BTreeSet<String>>,
}

impl ObservedEstate {
    /// `filled` is what an earlier operator has taken as a baseline.
    pub fn new(id: ResourceId, written: Estate, filled: BTreeMap<ResourceId, BTreeSet<String>>) -> Self {
        Self { id, written, picks: BTreeMap::new(), last: None, departed: Vec::new(), filled }
    }

    pub fn location(&self) -> &StateLocation {
        &self.written.state
    }

    /// Takes its entry from the file as it stands.
    pub fn follow(&mut self, file: &File, inputs: &Inputs, record: &Record) {
        self.written.clone_from(&file.estates[&self.id]);
        let pick = |name: &String| match file.configs.get(name) {
            Some(config) => {
                (config.provisioner.clone().unwrap_or_default(), applied_config(config, file, inputs, record))
            }
            None => (name.clone(), Value::Null),
        };
        self.picks =
            self.written.provisioners.iter().map(|(block, name)| (block.clone(), pick(name))).collect();
    }

    /// Whether these are the bytes that were last observed.
    pub fn has_seen(&self, state: &Result<Arc<[u8]>, String>) -> bool {
        state.as_ref().ok() == self.last.as_ref()
    }

    pub async fn observe(
        &mut self,
        context: &Context,
        state: &Result<Arc<[u8]>, String>,
    ) -> Result<Observation, Crowded> {
        let snapshot = match state {
            Ok(bytes) => read_state(bytes).await?.map(|snapshot| (bytes, snapshot)),
            Err(why) => Err(why.clone()),
        };
        let (bytes, snapshot) = match snapshot {
            Ok(read) => read,
            Err(why) => return Ok(self.unreadable(format!("{} can't be read: {why}", self.written.state))),
        };
        self.remember(bytes, &snapshot);
        let is_ignored = |it: &StateObject| self.ignores(it, &Path::default());
        let objects: Vec<_> =
            snapshot.objects.iter().filter(|it| it.deposed_key().is_none() && !is_ignored(it)).collect();
        let seen = self.read(context, &objects).await;
        allowance::renew();
        allowance::extend(snapshot.objects.len());
        let judged = allowance::bounded(async || self.judge(&snapshot, &seen)).await?;
        allowance::renew();
        let Ok(mut observation) = judged else {
            return Ok(
                self.unreadable("comparing its objects takes more than the file's allowance".to_owned())
            );
        };
        // What can't be read just now keeps what is known of it.
        let is_unchecked = |id: &ResourceId| {
            matches!(observation.drift.get(id), Some(Drifted { state: DriftState::Unchecked(_), .. }))
        };
        self.filled.retain(|id, _| is_unchecked(id));
        self.filled.extend(observation.baseline.iter().map(|it| (it.id.clone(), it.settings.clone())));
        observation.notes.extend(self.stray_names(&snapshot));
        observation.states.push(StateSummary::of(&self.id, &self.written.state, &snapshot, objects.len()));
        Ok(observation)
    }

    fn unreadable(&self, why: String) -> Observation {
        let type_name = STATE.parse().expect("it is a type's name");
        Observation {
            states: vec![StateSummary::unreadable(&self.id, &self.written.state, &why)],
            drift: [(self.id.clone(), Drifted { type_name, state: DriftState::Unchecked(why) })].into(),
            ..Observation::default()
        }
    }

    fn remember(&mut self, bytes: &Arc<[u8]>, snapshot: &Snapshot) {
        let Some(last) = self.last.replace(bytes.clone()).filter(|last| last != bytes) else { return };
        let earlier = Snapshot::read(&last).ok().filter(|it| it.lineage == snapshot.lineage);
        if earlier.is_none() {
            self.filled.clear();
        }
        let present: BTreeSet<_> =
            snapshot.objects.iter().map(|it| (&it.address, it.attribute_text())).collect();
        let departed = earlier.into_iter().flat_map(|it| it.objects);
        let mut room = MOST_DEPARTED_BYTES;
        let fits =
            |it: &StateObject| room.checked_sub(it.attribute_text().len()).map(|left| room = left).is_some();
        self.departed = departed
            .filter(|it| !present.contains(&(&it.address, it.attribute_text())))
            .filter(fits)
            .collect();
    }

    fn id_of(&self, object: &StateObject) -> ResourceId {
        object.address.within(&format!("{}.", self.id))
    }

    fn ignores(&self, object: &StateObject, path: &Path) -> bool {
        self.written.ignored.iter().any(|pattern| pattern.covers(&object.address, path))
    }

    fn judge(&self, snapshot: &Snapshot, seen: &[(&StateObject, Seen)]) -> Observation {
        let changed = seen.iter().filter_map(|(object, seen)| match seen {
            Seen::Changed(_, changed) => Some((*object, &**changed)),
            _ => None,
        });
        let fillers = Fillers::of(&changed.collect::<Vec<_>>(), &snapshot.objects, &self.departed);
        let mut observation = Observation::default();
        for (object, seen) in seen {
            let id = self.id_of(object);
            let state = match seen {
                Seen::Absent => Some(DriftState::Absent),
                Seen::Unchecked(why) => Some(DriftState::Unchecked(why.clone())),
                Seen::Changed(served, changed) => {
                    let baseline = Baseline::of(
                        object,
                        changed,
                        &served.schema.settings,
                        &fillers,
                        self.filled.get(&id),
                    );
                    let Baseline { settings, filled, has_losses } = baseline;
                    if !filled.is_empty() {
                        observation.baseline.push(Filled { id: id.clone(), settings: filled, has_losses });
                    }
                    self.drift(object, served, &changed.real, settings)
                }
            };
            observation
                .drift
                .extend(state.map(|state| (id, Drifted { type_name: object.type_name.clone(), state })));
        }
        observation
    }

    /// `expected` are the state's settings, with what other resources have filled in.
    fn drift(
        &self,
        object: &StateObject,
        served: &Served,
        real: &Object,
        expected: Value,
    ) -> Option<DriftState> {
        let shape = &served.schema.settings;
        let paths = differences(&expected, &real.settings, shape).into_iter().map(|it| it.path);
        let mut traits = Traits::default();
        traits.lifecycle.ignore_changes = paths.filter(|path| self.ignores(object, path)).collect();
        // No file has written any of it, so all of it is real text.
        let intended =
            Intent::new(&served.binding, Resolved { value: Value::Null, secrets: Vec::new() }, traits);
        let key = Key::of_state_object("", &object.address, None, "");
        let entry = Entry::imported(key, intended, Object { settings: expected, ..Object::default() }, shape);
        let reading = Reading::Present { object: real.clone(), authors: Authors::default() };
        DriftState::of(&entry, &reading, &served.schema, &[])
    }

    /// A mistyped name does nothing, and a provider block without one may be read in the wrong place.
    fn stray_names(&self, Snapshot { objects, .. }: &Snapshot) -> Vec<String> {
        let Self { id, written, .. } = self;
        let patterns =
            written.ignored.iter().filter(|it| !objects.iter().any(|object| it.is_about(&object.address)));
        let mut notes: Vec<_> = patterns
            .map(|it| format!("{id}: {} in ignore-changes names nothing in the state", mention(&it.text)))
            .collect();
        let blocks: BTreeSet<_> = objects.iter().map(|it| &*it.provider).collect();
        let used: BTreeSet<_> = blocks.iter().filter_map(|it| written.key_for(it)).collect();
        let unused: Vec<_> =
            written.provisioners.keys().filter(|it| !used.contains(it)).map(|it| mention(it)).collect();
        if !unused.is_empty() {
            notes.push(format!("{id}: no object in the state has the provider block {}", listed(&unused, 5)));
        }
        let has_none = |it: &&&ProviderAddress| {
            it.block != it.name() && written.key_for(it).is_none_or(|key| key == it.name())
        };
        let unnamed: Vec<_> = blocks.iter().filter(has_none).map(|it| mention(&it.block)).collect();
        if !unnamed.is_empty() {
            notes.push(format!(
                "{id}: the objects of {} are read with the provider's usual Provisioner; if they lie elsewhere, name another under `provisioners`",
                listed(&unnamed, 5)
            ));
        }
        notes
    }
}

/// The inner error says why it is no state.
pub async fn read_state(bytes: &[u8]) -> Result<Result<Snapshot, String>, Crowded> {
    let memory = Snapshot::memory_for(bytes);
    allowance::reserve(memory)?;
    if memory > 1 << 20 {
        allowance::leave_shared_threads().await;
    }
    Ok(Snapshot::read(bytes).map_err(|error| error.to_string()))
}
