//! Which object of a Terraform state each resource is to take over.
//!
//! Not knowing a state is never taken for its having no object: what it could have waits, and is not created.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;

use super::Planner;
use crate::allowance::checkpoint;
use crate::config::{Adoption, File, Inputs};
use crate::engine::import::Holders;
use crate::engine::propose::Subject;
use crate::model::{Problem, ResourceId};
use crate::plan::{Obstacle, StateSummary};
use crate::provisioner::{Error, Served};
use crate::record::{Adopted, Entry, ImportedState, Record};
use crate::tfstate::{Snapshot, StateObject};
use crate::value::text::{count, hint, listed};

#[derive(Default)]
pub struct Adoptions<'a> {
    due: BTreeMap<&'a ResourceId, Due<'a>>,
    /// The modules and resources that wait for a state.
    waiting: BTreeMap<ResourceId, Obstacle>,
    /// For each entry whose state could be read: what the record says once a plan of it is approved.
    next: BTreeMap<&'a ResourceId, ImportedState>,
    notes: Vec<String>,
    states: Vec<StateSummary>,
}

/// Where objects are to go.
struct Target<'a, 't> {
    file: &'a File,
    record: &'t Record,
    place: &'t dyn Fn(&ResourceId) -> Option<&'a ResourceId>,
}

pub struct Due<'a> {
    adoption: &'a Adoption,
    snapshot: &'a Snapshot,
    object: &'a StateObject,
    deposed: Vec<&'a StateObject>,
}

impl<'a> Adoptions<'a> {
    pub fn of(file: &'a File, inputs: &'a Inputs, record: &Record) -> Self {
        let mut all = Self::default();
        if file.adoptions.is_empty() {
            return all;
        }
        let place = file.placer();
        // An entry for a part of a state goes before one for more of it.
        let mut adoptions: Vec<_> = file.adoptions.iter().collect();
        adoptions.sort_by_key(|it| std::cmp::Reverse(it.from.as_ref().map(|from| from.len())));
        let mut claimed = BTreeSet::new();
        for adoption in adoptions {
            let imported = record.imported_states.get(&adoption.to).map(AsRef::as_ref);
            match inputs.states.get(&adoption.state) {
                Some(Ok(snapshot)) => {
                    let is_unclaimed = |it: &&'a StateObject| {
                        checkpoint();
                        adoption.id_for(&it.address).is_some()
                            && claimed.insert((&snapshot.lineage, &it.address, it.deposed_key()))
                    };
                    let objects: Vec<_> = snapshot.objects.iter().filter(is_unclaimed).collect();
                    let target = Target { file, record, place: &place };
                    match imported.filter(|it| !it.taken.is_empty() && it.lineage != snapshot.lineage) {
                        Some(it) if it.location == adoption.state.to_string() => {
                            all.refuse_another_lineage(adoption, snapshot, it, &target);
                        }
                        _ => {
                            let imported = imported.filter(|it| it.lineage == snapshot.lineage);
                            if imported.is_none() {
                                all.check_fits(adoption, snapshot, &objects, &target);
                            }
                            all.take(adoption, snapshot, &objects, imported, &target);
                        }
                    }
                }
                found => {
                    let imported = imported.filter(|it| it.location == adoption.state.to_string());
                    let reach = match imported {
                        Some(it) => {
                            it.open.iter().filter_map(|it| place(&adoption.id_for(it)?).cloned()).collect()
                        }
                        None => file.reach_of(adoption),
                    };
                    all.wait(adoption, found.and_then(|it| it.as_ref().err()), imported, reach);
                }
            }
        }
        all
    }

    /// A mistyped address, or the state of another project, would have all made a second time.
    fn check_fits(
        &mut self,
        adoption: &Adoption,
        snapshot: &Snapshot,
        objects: &[&StateObject],
        Target { file, place, .. }: &Target<'a, '_>,
    ) {
        let has_a_place =
            |it: &&StateObject| adoption.id_for(&it.address).and_then(|id| place(&id)).is_some();
        let what = match (objects.first(), &adoption.from) {
            (Some(first), _) if !objects.iter().any(has_a_place) => format!(
                "no object that {} has a place for; one is {}, so check `from`",
                adoption.to, first.address
            ),
            _ if snapshot.objects.iter().any(|it| adoption.id_for(&it.address).is_some()) => return,
            (_, Some(from)) => {
                format!("no {from}{}", hint(from, snapshot.objects.iter().map(|it| &*it.address)))
            }
            (_, None) => "no object".to_owned(),
        };
        let obstacle =
            Obstacle::Unplannable(format!("it is to be imported, but {} has {what}", adoption.state));
        self.waiting.extend(file.reach_of(adoption).into_iter().map(|id| (id, obstacle.clone())));
    }

    /// The objects of two states must not be mixed.
    fn refuse_another_lineage(
        &mut self,
        adoption: &Adoption,
        snapshot: &Snapshot,
        imported: &ImportedState,
        Target { place, .. }: &Target<'a, '_>,
    ) {
        let Adoption { to, state, .. } = adoption;
        let message = format!(
            "{state} has another lineage than the state that {to} was imported from, so nothing is taken from it; put \
             that one back, or take the entry out of imports"
        );
        let addresses = imported.open.iter().chain(snapshot.objects.iter().map(|it| &it.address));
        let open = addresses.filter(|it| !imported.taken.contains(*it));
        let reach = open.filter_map(|it| place(&adoption.id_for(it)?).cloned());
        self.waiting.extend(reach.map(|id| (id, Obstacle::Unplannable(message.clone()))));
        self.notes.push(message.clone());
        let summary = StateSummary::of(to, state, snapshot, imported.taken.len());
        self.states.push(StateSummary { changed_since_import: true, message: Some(message), ..summary });
    }

    /// Without `why`, it is a state that a preview doesn't get.
    fn wait(
        &mut self,
        adoption: &Adoption,
        why: Option<&String>,
        imported: Option<&ImportedState>,
        reach: Vec<ResourceId>,
    ) {
        let Adoption { to, state, .. } = adoption;
        let obstacle = match why {
            Some(why) => {
                Obstacle::Unplannable(format!("it is to be imported, but {state} can't be read: {why}"))
            }
            None => Obstacle::Unreviewed(format!(
                "a preview reads no state that the Environment's own file doesn't name, as {state}"
            )),
        };
        self.waiting.extend(reach.into_iter().map(|id| (id, obstacle.clone())));
        let objects = imported.map_or(0, |it| it.taken.len()).try_into().unwrap_or(i64::MAX);
        let summary = |why| StateSummary {
            objects,
            ..StateSummary::unreadable(to, state, &format!("{state} can't be read: {why}"))
        };
        self.states.extend(why.map(summary));
    }

    fn take(
        &mut self,
        adoption: &'a Adoption,
        snapshot: &'a Snapshot,
        objects: &[&'a StateObject],
        imported: Option<&ImportedState>,
        Target { file, record, place }: &Target<'a, '_>,
    ) {
        let taken = imported.map(|it| it.taken.clone()).unwrap_or_default();
        let mut open: Vec<_> = objects.iter().copied().filter(|it| !taken.contains(&it.address)).collect();
        open.sort_by_key(|it| it.deposed_key().is_some());
        let mut left = Vec::new();
        for &object in &open {
            checkpoint();
            let id = adoption.id_for(&object.address).and_then(|id| place(&id));
            match (id.and_then(|id| self.due.get_mut(id)), id, object.deposed_key()) {
                // Only a later plan knows whether there is such an instance.
                (_, Some(id), _) if file.pending.contains_key(id) => {}
                (Some(due), _, Some(_)) if due.object.address == object.address => due.deposed.push(object),
                (None, Some(id), None) if !record.resources.contains_key(id) => {
                    self.due.insert(id, Due { adoption, snapshot, object, deposed: Vec::new() });
                }
                // It was absent at the import, and has been made anew.
                (None, Some(_), None) if imported.is_some() => {}
                (None, Some(_), None) => {
                    left.push(format!("{} (its resource has an object)", object.address))
                }
                (_, _, None) => left.push(object.address.to_string()),
                (_, _, Some(_)) => left.push(format!("{} (deposed)", object.address)),
            }
        }
        self.report(adoption, snapshot, imported, &left);
        let next = ImportedState {
            location: adoption.state.to_string(),
            lineage: snapshot.lineage.clone(),
            serial: snapshot.serial,
            is_a_part: adoption.from.is_some() || objects.len() < snapshot.objects.len(),
            hosts: objects.iter().map(|it| (it.provider.source.clone(), it.provider.host.clone())).collect(),
            open: open.iter().map(|it| it.address.clone()).collect(),
            taken,
        };
        self.next.insert(&adoption.to, next);
    }

    fn report(
        &mut self,
        Adoption { to, state, .. }: &Adoption,
        snapshot: &Snapshot,
        imported: Option<&ImportedState>,
        left: &[String],
    ) {
        if !left.is_empty() {
            self.notes.push(format!(
                "{state} has {} that {to} has no place for, and that Joomiz neither imports nor deletes: {}",
                count(left.len(), "object"),
                listed(left, 100)
            ));
        }
        let mut summary = StateSummary::of(to, state, snapshot, imported.map_or(0, |it| it.taken.len()));
        if let Some(imported) = imported.filter(|it| it.serial != snapshot.serial && !it.taken.is_empty()) {
            let message = format!(
                "the state of {to} has changed since its import (serial {}, now {}), so Terraform still runs somewhere; \
                 stop that, and then take the entry out of imports",
                imported.serial, snapshot.serial
            );
            self.notes.push(message.clone());
            summary = StateSummary { changed_since_import: true, message: Some(message), ..summary };
        }
        self.states.push(summary);
    }

    pub fn due(&self, id: &ResourceId) -> Option<&Due<'a>> {
        self.due.get(id)
    }

    pub fn are_of_one_state(&self, one: &ResourceId, other: &ResourceId) -> bool {
        self.due(one).zip(self.due(other)).is_some_and(|(a, b)| a.snapshot.lineage == b.snapshot.lineage)
    }
}

impl Due<'_> {
    /// None if the object is absent.
    pub async fn adopt(&self, subject: Subject<'_>, holders: &Holders) -> Result<Option<Adopted>, Error> {
        let adopt = |object| subject.adopt(&self.snapshot.lineage, object, holders);
        let Some(entry) = adopt(self.object).await? else { return Ok(None) };
        let deposed: Vec<Option<Entry>> = try_join_all(self.deposed.iter().copied().map(adopt)).await?;
        let deposed = deposed.into_iter().flatten().collect();
        Ok(Some(Adopted {
            import: self.adoption.to.clone(),
            address: self.object.address.clone(),
            entry,
            deposed,
        }))
    }
}

impl Planner<'_> {
    /// What keeps a resource that the record lacks from being planned.
    pub(super) fn wait_for_a_state(&mut self, id: &ResourceId, served: &Served) -> Option<Obstacle> {
        let Some(due) = self.adoptions.due(id) else {
            return id.enclosing().find_map(|outer| self.adoptions.waiting.get(outer)).cloned();
        };
        let why = self.context.directory.check_reads_states(served).err()?;
        let problem = Problem::new(due.adoption.path.child("state"), why.clone());
        if !self.resolver.problems.contains(&problem) {
            self.resolver.problems.push(problem);
        }
        Some(Obstacle::Unplannable(why))
    }

    pub(super) fn conclude_adoptions(&mut self) {
        let Adoptions { mut next, notes, states, .. } = std::mem::take(&mut self.adoptions);
        let imports = self.plan.context.adopted.values().filter_map(|it| next.remove_entry(&it.import));
        self.plan.imported_states = imports.map(|(to, state)| (to.clone(), Arc::new(state))).collect();
        self.plan.notes.extend(notes);
        self.plan.states = states;
    }
}
