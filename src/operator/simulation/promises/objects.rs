//! Nothing is lost or made twice.
//!
//! Each thing that the operator has made is in the record, or has an open create there, or was given up by
//! a person who knew of it. A second thing for the same resource would be none of these.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use tokio::time::Instant;

use super::Promises;
use crate::model::{ApplyId, Key, Object};
use crate::operator::simulation::api_server::Etcd;
use crate::operator::simulation::world::World;
use crate::record::{Apply, Creating, Record, Step};
use crate::testing::cloud::Request;
use crate::value::Value;

/// A change that the operator has sent.
struct Sent {
    at: Instant,
    apply: Option<ApplyId>,
    key: Option<Key>,
    /// The setting `name`.
    name: Value,
    /// A person has given up whatever comes of it.
    is_written_off: bool,
}

/// A restore that the operator has not yet answered with a save.
struct Restore {
    /// The process that had the newer record in memory, if any had.
    witness: Option<u64>,
    /// The applies that the restored record knows of.
    applies: BTreeSet<ApplyId>,
}

#[derive(Default)]
pub struct Objects {
    sent: Vec<Sent>,
    /// The number of the create that made each thing.
    made: BTreeMap<String, usize>,
    /// The number of the last request that has landed, for each key and for each thing.
    newest: BTreeMap<String, usize>,
    restore: Option<Restore>,
}

impl Promises {
    pub fn is_restore_pending(&self) -> bool {
        self.objects.restore.is_some()
    }
}

impl World {
    pub(super) fn note_sent(&mut self, request: &Request) -> usize {
        let Promises { objects, record, .. } = &mut self.promises;
        objects.sent.push(Sent {
            at: Instant::now(),
            apply: record.running().map(|(apply, _)| apply.id.clone()).filter(|_| objects.restore.is_none()),
            key: if let Request::Create { key, .. } = request { key.clone() } else { None },
            name: request.settings().field("name").clone(),
            is_written_off: false,
        });
        objects.sent.len() - 1
    }

    pub(super) fn land_change(&mut self, request: Request, number: usize) -> Option<Object> {
        let objects = &mut self.promises.objects;
        let is_late = objects.sent[number].at.elapsed() > Duration::from_secs(1);
        // Like a real service, the cloud doesn't let a request overtake a later one for the same object.
        let subject = match &request {
            Request::Create { key, .. } => key.as_ref().map(ToString::to_string),
            Request::Update { id, .. } | Request::Delete { id, .. } => Some(id.clone()),
            _ => None,
        };
        if let Some(subject) = subject {
            let newest = objects.newest.entry(subject).or_default();
            if *newest > number {
                return None;
            }
            *newest = number;
        }
        // Nor does it bring an object back for a second copy of a create whose sender has long given up.
        let sent = &objects.sent[number];
        let has_made_it = |first: &usize| sent.key.is_some() && objects.sent[*first].key == sent.key;
        if sent.at.elapsed() > Duration::from_secs(20) && objects.made.values().any(has_made_it) {
            return None;
        }
        let is_create = matches!(request, Request::Create { .. });
        let object = self.cloud.serve(request);
        if let Some(Object { external_id, .. }) = object.as_ref().filter(|_| is_create) {
            let first = *objects.made.entry(external_id.clone()).or_insert(number);
            if first != number {
                self.count("create repeated under its key");
            }
            self.log(format!("< {external_id}"));
        }
        if is_late {
            self.disturb();
        }
        object
    }

    /// An approval gives up the things that it forgets, and those of the creates that its plan called uncertain.
    pub(super) fn note_write_offs(&mut self, apply: &Apply, record: &Record, before: &Record) {
        let Promises { objects, approvals, .. } = &mut self.promises;
        let shown = match &apply.consent.preview {
            Some(id) => approvals.previewed.get(id),
            None => approvals.shown.get(&*apply.plan),
        };
        let text = shown.and_then(|plan| plan["text"].as_str()).unwrap_or_default();
        for (id, step) in record.approved.iter().flat_map(|it| &it.steps) {
            let is_warned = apply.unasked.is_none() && text.contains(&format!(" {id} is uncertain"));
            let is_forget = matches!(step, Step::Forget { .. });
            if let Some(from) = step.from().filter(|_| is_forget)
                && let Some(number) = objects.made.get(&from.external_id)
            {
                objects.sent[*number].is_written_off = true;
            }
            if !is_warned && !is_forget && step.imports().is_none() {
                continue;
            }
            let is_its = |(other, open): &(&_, &Arc<Creating>)| {
                *other == id
                    || Some(*other) == step.moved_from()
                    || step.from().is_some_and(|from| from.key == open.incarnation.key)
            };
            for (_, open) in before.creating.iter().filter(is_its) {
                let is_recorded = |number: usize| {
                    before
                        .resources
                        .values()
                        .any(|it| objects.made.get(&it.object.external_id) == Some(&number))
                };
                let numbers: Vec<_> = (0..objects.sent.len())
                    .filter(|n| objects.sent[*n].is_of(open) && !is_recorded(*n))
                    .collect();
                for number in numbers {
                    objects.sent[number].is_written_off = true;
                }
            }
        }
    }

    pub(super) fn note_restore(&mut self, newer: &Etcd) {
        let uids = |etcd: &Etcd| {
            let head = etcd.secrets.values().find(|it| it.name_any().starts_with("record-"));
            Some((etcd.environment.as_ref()?["metadata"]["uid"].clone(), head?.uid()))
        };
        let has_witness =
            uids(newer).is_some() && uids(newer) == uids(&self.api.etcd) && self.has_loaded_the_record;
        let record = &self.promises.record;
        self.promises.objects.restore = Some(Restore {
            witness: Some(self.process).filter(|_| has_witness),
            applies: record.applies.iter().map(|apply| apply.id.clone()).collect(),
        });
        if self.promises.record.running().is_some() {
            self.count("restore during an apply");
        }
    }

    /// What later applies made than the backup knows of is lost to it, unless an operator remembers them.
    pub(super) fn end_restore(&mut self) {
        let objects = &mut self.promises.objects;
        let Some(Restore { witness, applies }) = objects.restore.take() else { return };
        if witness != Some(self.process) {
            for sent in &mut objects.sent {
                sent.is_written_off |= sent.apply.as_ref().is_none_or(|apply| !applies.contains(apply));
            }
        }
    }

    pub(super) fn check_nothing_is_lost_by_a_save(&mut self) {
        self.end_restore();
        self.check_nothing_is_lost();
    }

    pub(super) fn check_nothing_is_lost(&mut self) {
        let Promises { objects, record, .. } = &self.promises;
        let is_lost = |(id, number): &(&String, &usize)| {
            let sent = &objects.sent[**number];
            self.cloud.things.contains_key(*id)
                && !sent.is_written_off
                && !record.resources.values().any(|entry| entry.object.external_id == **id)
                && !record.creating.values().any(|open| sent.is_of(open))
        };
        let lost =
            objects.made.iter().find(is_lost).filter(|_| objects.restore.is_none()).map(|(id, _)| id.clone());
        self.expect(lost.is_none(), || {
            format!("the thing {} is lost, or was made twice", lost.unwrap_or_default())
        });
    }
}

impl Sent {
    fn is_of(&self, open: &Creating) -> bool {
        match &self.key {
            Some(key) => *key == open.incarnation.key,
            None => self.name == *open.intended.config.field("name"),
        }
    }
}
