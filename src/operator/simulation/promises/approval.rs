//! Nothing changes that wasn't approved, and no change starts once a person has said stop.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::Instant;

use crate::api::{APPROVE, CANCEL, HOLD};
use crate::model::{ApplyId, ResourceId};
use crate::operator::simulation::file::FLAT;
use crate::operator::simulation::world::World;
use crate::record::{Apply, Progress, Record, Step, StopReason};
use crate::testing::cloud::Request;

/// What a person says within the time of a few API requests before a change can't be heard.
const HEARSAY: Duration = Duration::from_millis(50);

/// The Environment at one time, with its file parsed. Null if there is none.
pub struct Said {
    since: Instant,
    pub policy: Json,
    metadata: Json,
    spec: Json,
    file: Json,
    /// The id of the apply in its status.
    last_apply: Json,
}

impl Said {
    pub fn annotation(&self, key: &str) -> &str {
        self.metadata["annotations"][key].as_str().unwrap_or_default()
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata["deletionTimestamp"].is_string()
    }

    /// Whether the spec lets a plan of such steps go ahead unasked, as far as their actions tell.
    fn allows_unasked<'a>(&self, is_destroy: bool, mut steps: impl Iterator<Item = &'a Step>) -> bool {
        match self.spec["approval"].as_str() {
            _ if is_destroy => self.spec["deletionPolicy"] == "Destroy" && steps.all(|it| !it.unprotects()),
            Some("Auto") => {
                steps.all(|it| !it.unprotects() && !matches!(it, Step::Delete { .. } | Step::Replace { .. }))
            }
            Some("SelfHeal") => steps.all(|it| matches!(it, Step::Update { .. })),
            _ => false,
        }
    }
}

/// An apply as it began.
#[derive(Clone)]
pub struct Begun {
    pub at: Instant,
    uid: Json,
    is_destroy: bool,
    /// The files that it can have been planned from.
    files: Vec<Json>,
    /// It can have begun only under the policy's rules.
    pub has_rules: bool,
    /// The ids that the record had before it.
    recorded: BTreeSet<ResourceId>,
}

#[derive(Default)]
pub struct Approvals {
    pub said: Vec<Said>,
    /// `status.plan` for each id that it has had.
    pub shown: BTreeMap<String, Json>,
    /// The same for each id that a Preview has given.
    pub previewed: BTreeMap<String, Json>,
    pub begun: BTreeMap<ApplyId, Begun>,
    used: BTreeMap<String, ApplyId>,
}

impl Approvals {
    /// All that was in force at some time of the last `span`.
    fn said_within(&self, span: Duration) -> &[Said] {
        let later = self.said.partition_point(|said| said.since + span <= Instant::now());
        &self.said[later.saturating_sub(1)..]
    }

    /// A restore takes back that they were used.
    pub fn forget_used_plans(&mut self) {
        self.used.clear();
    }
}

impl World {
    pub fn note_what_is_said(&mut self, disturbs: bool) {
        let object = self.api.etcd.environment.as_ref().unwrap_or(&Json::Null);
        self.promises.approvals.said.push(Said {
            since: Instant::now(),
            policy: self.api.etcd.policy.clone(),
            metadata: object["metadata"].clone(),
            spec: object["spec"].clone(),
            file: object["spec"]["joomizYaml"]
                .as_str()
                .map(|text| serde_json::from_str(text).unwrap())
                .unwrap_or_default(),
            last_apply: object["status"]["lastApply"]["id"].clone(),
        });
        if disturbs {
            self.disturb();
        }
    }

    pub(super) fn note_save(&mut self, before: &Record) {
        let record = self.promises.record.clone();
        let Some(apply) = record.applies.first() else { return };
        if !self.promises.approvals.begun.contains_key(&apply.id) {
            self.note_approval(apply, &record, before);
        }
        if record.report.0.values().any(|step| matches!(step.progress, Progress::Readying(_))) {
            self.count("wait for ready-when");
        }
        if let Some(reason) =
            apply.stopped.filter(|_| before.applies.first().is_none_or(|it| it.stopped != apply.stopped))
        {
            self.happen(match reason {
                StopReason::Cancelled => "stopped: Cancelled",
                StopReason::Withdrawn => "stopped: Withdrawn",
                StopReason::ModeLowered => "stopped: ModeLowered",
                StopReason::Denied => "stopped: Denied",
                StopReason::Observing => "stopped: Observing",
                StopReason::Retained => "stopped: Retained",
                StopReason::Orphaned => "stopped: Orphaned",
                StopReason::Restored => "stopped: Restored",
            });
        }
    }

    /// Its save may have been slow, so the approval can be a little older than the save.
    fn note_approval(&mut self, apply: &Apply, record: &Record, before: &Record) {
        self.log(format!(
            "begin {} of {} ({}), unasked: {}",
            apply.id,
            apply.plan,
            apply.summary,
            apply.unasked.is_some()
        ));
        let age = crate::model::ambient::now().duration_since(apply.started).unsigned_abs();
        let steps = || record.approved.iter().flat_map(|it| it.steps.values());
        let approves = |said: &&Said| {
            let is_open = said.spec["suspend"] == false && said.spec["approval"] != "Never";
            let is_in_time = said.since + age <= Instant::now();
            let is_approved = match apply.unasked {
                None => said.annotation(APPROVE) == approved_id(apply),
                Some(_) => said.allows_unasked(said.is_deleted(), steps()),
            };
            let owner = record.approved.as_ref().and_then(|it| it.owner.as_ref());
            let is_its_object =
                owner.is_none_or(|it| said.metadata["uid"] == it.uid && said.is_deleted() == it.is_destroy);
            is_its_object
                && is_open
                && is_in_time
                && is_approved
                && said.policy_lets_start(apply, steps().any(Step::destroys))
        };
        let approvals = &self.promises.approvals;
        let approving: Vec<_> = approvals.said_within(age + HEARSAY).iter().filter(approves).collect();
        let begun = Begun {
            at: Instant::now() - age,
            uid: approving.first().map(|said| said.metadata["uid"].clone()).unwrap_or_default(),
            is_destroy: approving.first().is_some_and(|said| said.is_deleted()),
            has_rules: approving.iter().all(|said| said.policy["rules"].is_array()),
            recorded: before.resources.keys().cloned().collect(),
            files: approving.iter().map(|said| said.file.clone()).collect(),
        };
        let depends = approving.iter().all(|said| said.spec["dependsOn"].is_array());
        self.check_peer_allows(begun.at, begun.is_destroy, depends, record, before);
        self.expect(!begun.files.is_empty(), || format!("{} was saved with no approval in force", apply.id));
        // An operator that has run through a restore saves a newer record than the stored one.
        let earlier =
            if self.promises.is_restore_pending() { &record.applies[1..] } else { &before.applies[..] };
        let last_change = earlier.iter().find(|it| !it.plan.is_refresh_only());
        let is_after_cancel = last_change.is_some_and(|it| it.is_cancelled && !it.is_settled);
        self.expect(apply.unasked.is_none() || !is_after_cancel, || {
            format!("{} began unasked after a cancel", apply.id)
        });
        let earlier = self.promises.approvals.used.insert(approved_id(apply).to_owned(), apply.id.clone());
        self.expect(earlier.is_none(), || format!("{} was applied twice", apply.plan));
        self.count(if apply.unasked.is_some() { "apply unasked" } else { "apply by annotation" });
        self.count_consent(apply, record);
        if begun.is_destroy {
            self.count("destroy");
        }
        self.promises.approvals.begun.insert(apply.id.clone(), begun);
        self.note_write_offs(apply, record, before);
    }

    pub(super) fn check_is_approved(&mut self, request: &Request) {
        let (id, name) = match request {
            Request::Create { resource, .. } => (resource, "create"),
            Request::Update { resource, .. } => (resource, "update"),
            Request::Delete { resource, .. } => (resource, "delete of a thing"),
            Request::Read { .. } | Request::Find { .. } => return,
        };
        self.count(name);
        if id.is_in_a_module() {
            self.count(if self.is_git_away { "change while Git is away" } else { "change in a module" });
        }
        // An operator that has not yet noticed a restore goes by a newer record than the stored one.
        if self.promises.is_restore_pending() {
            return;
        }
        let record = self.promises.record.clone();
        // The delete of a deposed object is sent under its resource's id, and its step has another.
        let is_its_step = |(step_id, step): &(&ResourceId, &Step)| match request {
            Request::Delete { id, .. } => step.from().is_some_and(|from| from.external_id == *id),
            _ => *step_id == id,
        };
        let running = record
            .running()
            .and_then(|(apply, approved)| Some((apply, approved.steps.iter().find(is_its_step)?)));
        let Some((apply, (id, step))) = running else {
            return self.expect(false, || format!("no stored apply has a step for {request:?}"));
        };
        let has_intent = !matches!(record.report.progress(id), Some(Progress::Waiting | Progress::Done(_)));
        self.expect(has_intent, || format!("no intent was saved for {request:?}"));
        self.check_is_as_shown(request, id, apply, step);
        self.check_rules_hold(request, apply);
        let used = step.to().into_iter().flat_map(|to| &to.traits.depends_on);
        let is_early =
            used.into_iter().any(|id| matches!(record.report.progress(id), Some(Progress::Readying(_))));
        let is_delete = matches!(request, Request::Delete { .. });
        self.expect(!is_early || is_delete, || format!("{request:?} was sent before what it uses was ready"));

        let is_old_object_gone =
            step.from().is_some_and(|from| !self.cloud.things.contains_key(&from.external_id));
        let completes =
            step.deletes_first() && is_old_object_gone && matches!(request, Request::Create { .. });
        let prepares = matches!(step, Step::Create { .. }) && is_needed(&record, id);
        let approvals = &self.promises.approvals;
        let mut stops = approvals
            .said_within(HEARSAY)
            .iter()
            .map(|said| self.stop_in(said, &record, request, id, completes, prepares));
        let stop = stops.try_fold("", |_, stop| stop);
        self.expect(stop.is_none(), || format!("{request:?} was sent although {}", stop.unwrap_or_default()));
        if completes && apply.stopped == Some(StopReason::Cancelled) {
            self.count("replacement completed after a cancel");
        }
    }

    /// How what was `said` forbids the request, if it does.
    fn stop_in(
        &self,
        said: &Said,
        record: &Record,
        request: &Request,
        id: &ResourceId,
        completes: bool,
        prepares: bool,
    ) -> Option<&'static str> {
        let (apply, approved) = record.running()?;
        let begun = &self.promises.approvals.begun[&apply.id];
        let is_announced = said.last_apply == *apply.id;
        // What a module says can be known only once it is fetched.
        let is_protected = said.file[FLAT][&**id]["is_protected"] == true && !id.is_in_a_module();
        let holds = [&**id, id.name(), id.modules().trim_end_matches('.'), "*"];
        let is_held = holds.contains(&said.annotation(HOLD))
            && !said.annotation(HOLD).is_empty()
            && (apply.unasked.is_some() || !said.has_a_lapsed_hold());
        let hard_stops = [
            (said.metadata["uid"] != begun.uid, "its Environment is gone"),
            (said.is_deleted() && said.spec["deletionPolicy"] == "Retain", "the policy is Retain"),
            (said.spec["suspend"] == true, "it is suspended"),
            (said.policy["freeze"].is_object() && !self.was_overridden(apply), "there is a freeze"),
            (said.spec["approval"] == "Never", "the mode is Never"),
            (is_held && !completes, "it is on hold"),
            (is_protected && matches!(request, Request::Delete { .. }), "it has prevent-destroy"),
        ];
        let is_lowered =
            apply.unasked.is_some() && !said.allows_unasked(begun.is_destroy, approved.steps.values());
        let soft_stops = [
            (said.annotation(CANCEL) == &*apply.id || apply.stopped.is_some(), "it is cancelled or stopped"),
            (is_lowered, "no mode allows it"),
            (
                apply.unasked.is_none()
                    && !is_announced
                    && said.annotation(APPROVE) != approved_id(apply)
                    && said.annotation(APPROVE) != &*apply.plan,
                "it is withdrawn",
            ),
        ];
        let stops = hard_stops.into_iter().chain(soft_stops.into_iter().filter(|_| !completes && !prepares));
        stops.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    /// A plan is true: the request is one that the approved id stood for, with the values of the file.
    fn check_is_as_shown(&mut self, request: &Request, id: &ResourceId, apply: &Apply, step: &Step) {
        let allowed = match request {
            Request::Create { .. } => ["create", "replace"],
            Request::Update { .. } => ["update", "replace"],
            _ => ["delete", "replace"],
        };
        let approvals = &self.promises.approvals;
        let shown = || {
            apply
                .consent
                .preview
                .as_ref()
                .map_or_else(|| &approvals.shown[&*apply.plan], |id| &approvals.previewed[id])
        };
        let is_shown = apply.unasked.is_some()
            || shown()["changes"].as_array().unwrap().iter().any(|change| {
                change["id"] == **id && allowed.iter().any(|action| change["action"] == *action)
            });
        let begun = &approvals.begun[&apply.id];
        let is_as_written = begun.files.iter().any(|file| {
            let written = &file[FLAT][&**id]["settings"];
            match request {
                Request::Delete { .. } => begun.is_destroy || written.is_null() || step.creates(),
                _ => ["name", "size"]
                    .iter()
                    .all(|key| request.settings().field(key).reveal_json() == written[key]),
            }
        });
        // As in Terraform, nothing is imported to an id that has an object, even an absent one.
        if matches!(step, Step::Create { .. }) && !begun.recorded.contains(id) {
            self.check_is_not_to_be_adopted(id, &begun.files.clone());
        }
        self.expect(is_shown, || format!("the plan didn't show {request:?}"));
        self.expect(is_as_written, || format!("the file didn't ask for {request:?}"));
    }
}

pub fn approved_id(apply: &Apply) -> &str {
    apply.consent.preview.as_deref().unwrap_or(&apply.plan)
}

/// Whether a replacement that is halfway depends on this resource, directly or through other creates.
fn is_needed(record: &Record, id: &ResourceId) -> bool {
    let Some((_, approved)) = record.running() else { return false };
    let mut users = approved.graph.iter().filter(|(_, uses)| uses.contains(id));
    users.any(|(user, _)| match approved.steps.get(user) {
        Some(Step::Create { .. }) => is_needed(record, user),
        Some(step) => step.deletes_first() && record.report.is_halfway(user),
        None => false,
    })
}
