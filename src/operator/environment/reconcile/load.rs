//! The first half of a reconcile: loading, refreshing and planning. None of it changes anything real.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use tokio::time::Instant;

use super::{Error, Reconciler};
use crate::allowance;
use crate::api::holds::Holds;
use crate::api::status::{ApprovalResult, EnvironmentStatus};
use crate::api::{ApprovalMode, EnvironmentObject, EnvironmentSpec, Ids, REFRESH};
use crate::approval::{Candidate, Controls, Decision, decide, ids};
use crate::config::{Expansion, Inputs};
use crate::engine::{self, Context, Interrupted, PlanRequest, Reality};
use crate::model::{PreviewId, ambient};
use crate::operator::environment::Latest;
use crate::operator::environment::reporter::Reporter;
use crate::operator::environment::schedule::Requeue;
use crate::operator::inputs::{self, InputCache};
use crate::operator::render::{Rendered, render};
use crate::operator::{policies, previewed};
use crate::plan::PlanOutcome;
use crate::plan::previewed::Comparison;
use crate::provisioner::Priority;
use crate::record::Record;
use crate::status::outcome;
use crate::store::LoadedRecord;

/// One reconcile, and the version of the Environment that it is about.
pub struct Pass<'a> {
    pub object: &'a EnvironmentObject,
    pub spec: &'a EnvironmentSpec,
    pub priority: Priority,
    pub due: Option<Instant>,
    /// From then on, the status says that the refresh is overdue.
    pub deadline: Instant,
    pub latest: Latest,
}

impl<'a> Pass<'a> {
    pub fn new(
        object: &'a EnvironmentObject,
        spec: &'a EnvironmentSpec,
        reporter: &Reporter,
        due: Option<Instant>,
        latest: Latest,
    ) -> Self {
        let status = reporter.status();
        let is_urgent = object.approves_any_in(status) || status.running_apply().is_some();
        let priority = if is_urgent { Priority::Approved } else { Priority::Background };
        Self {
            object,
            spec,
            priority,
            due,
            deadline: reporter.deadline(status.interval(spec.interval)),
            latest,
        }
    }

    /// After the interval, and at `retry` too. The `status` has what the policies say of the interval.
    pub fn requeue(&self, status: &EnvironmentStatus, retry: Option<Timestamp>) -> Requeue {
        let interval = status.interval(self.spec.interval);
        let until_retry =
            retry.map(|time| time.duration_since(ambient::now()).try_into().unwrap_or_default());
        match until_retry.filter(|pause: &Duration| *pause < interval) {
            Some(pause) => Requeue::AfterAndAt(interval, Instant::now() + pause),
            None => Requeue::After(interval),
        }
    }

    /// Background work may wait long for its places, so it is dropped when an approval comes or the
    /// Environment goes.
    pub async fn yielding<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let mut latest = self.latest.clone();
        let overtaken = async {
            while latest.changed().await.is_ok() {
                if latest.borrow().as_ref().is_none_or(|seen| seen.approves_any_in(&seen.status)) {
                    return;
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            result = work => result,
            () = overtaken, if self.priority == Priority::Background => Err(Error::Outdated),
        }
    }
}

/// All that people have declared: the Environment, its file, and what that refers to.
pub struct Declared<'a> {
    pub object: &'a EnvironmentObject,
    pub spec: &'a EnvironmentSpec,
    pub file: Arc<Expansion>,
    pub inputs: Inputs,
    pub controls: Controls,
}

impl<'a> Declared<'a> {
    pub async fn load(
        cache: &mut InputCache,
        object: &'a EnvironmentObject,
        spec: &'a EnvironmentSpec,
        record: &Record,
    ) -> Result<Self, inputs::Error> {
        let (file, inputs) = cache.load(spec, record).await?;
        let policies = cache.policies(&[object.labels()], record).await?;
        let controls = Controls {
            is_apply_denied: policies::forbid_the_apply(&policies, &object.id(), record).await?,
            policies,
            signatures: cache.signatures(object, record).await?,
            ..Controls::of(object, spec, &file, &inputs, ambient::now())
        };
        Ok(Self { object, spec, file, inputs, controls })
    }

    /// Whether both give the same plan, for the same record and reality.
    pub fn plans_like(&self, other: &Self) -> bool {
        self.controls.revision == other.controls.revision
            && self.file.errors == other.file.errors
            && self.inputs.secrets == other.inputs.secrets
            && self.inputs.links.producers == other.inputs.links.producers
            && self.inputs.links.errors == other.inputs.links.errors
            && self.states().eq(other.states())
            && self.controls.held == other.controls.held
            && self.controls.policies == other.controls.policies
            && self.controls.deletion.destroys() == other.controls.deletion.destroys()
            && self.spec.provisioners == other.spec.provisioners
            && self.spec.service_account_name == other.spec.service_account_name
            && self.spec.compare_references == other.spec.compare_references
    }

    fn states(&self) -> impl Iterator<Item = Option<(&String, u64)>> {
        self.inputs.states.values().map(|it| it.as_ref().ok().map(|it| (&it.lineage, it.serial)))
    }

    /// The file that is planned: while the Environment is being destroyed, an empty one.
    pub fn planned_file(&self, record: &Record) -> Arc<Expansion> {
        if self.controls.deletion.destroys() {
            Arc::new(engine::final_file(record).into())
        } else {
            self.file.clone()
        }
    }

    pub fn has_nothing_left_to_destroy(&self, record: &Record) -> bool {
        self.controls.deletion.destroys() && record.resources.is_empty() && record.creating.is_empty()
    }
}

/// What a refresh and its plan have found.
pub struct Planned {
    pub context: Context,
    pub reality: Reality,
    /// The fingerprint of what was found in the observed states.
    pub observed: u64,
    pub outcome: PlanOutcome,
    pub ids: Ids,
    /// If the annotation has a Preview's id that can still count.
    pub previewed: Option<(PreviewId, Comparison)>,
    /// Taken out when it is reported.
    pub rendered: Rendered,
}

impl Planned {
    pub fn decide(&self, declared: &Declared<'_>, record: &Record) -> Decision {
        let previewed_as =
            self.previewed.as_ref().filter(|(_, it)| *it == Comparison::Same).map(|(id, _)| id);
        let candidate = Candidate { outcome: &self.outcome, ids: &self.ids, previewed_as };
        decide(Some(&declared.controls), record, Some(candidate), ambient::now())
    }
}

impl Reconciler {
    /// The wait can take minutes. Returns true if the Environment has changed meanwhile.
    pub(super) async fn wait_for_memory(&mut self, pass: &Pass<'_>) -> Result<bool, Error> {
        let memory = self.operator.stop.run_until_cancelled(allowance::wait_for_memory());
        let has_waited =
            self.reporter.while_reading(pass.deadline, memory).await.ok_or(Interrupted::Stopped)?;
        Ok(has_waited && self.reporter.reload().await?)
    }

    pub(super) async fn load_record(&mut self, pass: &Pass<'_>) -> Result<LoadedRecord, Error> {
        if self.has_changed_inputs() {
            self.fast_path = None;
        }
        // Taking a record for missing here would end the deletion with nothing destroyed.
        if pass.object.is_being_destroyed() {
            self.records.invalidate();
        }
        // A refresh reads as much as the record holds, and can't be given up halfway. An apply claims its own.
        if pass.priority == Priority::Background {
            allowance::reserve(self.records.weight()).map_err(Interrupted::from)?;
        }
        let _place = if self.fast_path.is_some() {
            None
        } else {
            self.operator.api_place(&self.id, pass.priority).await?
        };
        Ok(self.records.load(&self.inputs.namespace_uid().await?).await?)
    }

    pub(super) async fn load_inputs<'a>(
        &mut self,
        pass: &Pass<'a>,
        record: &mut LoadedRecord,
    ) -> Result<Declared<'a>, Error> {
        // Whoever asks for a refresh may just have pushed a commit.
        let is_asked = self.handled_refresh(pass.object.annotation(REFRESH))
            != self.reporter.status().last_handled_refresh;
        if is_asked && record.record().running().is_none() {
            self.inputs.sources_since = Some(Instant::now());
        }
        let declared = Declared::load(&mut self.inputs, pass.object, pass.spec, record.record());
        let declared = self.reporter.while_reading(pass.deadline, declared).await?;
        // A running apply may be another operator's, whom a save would fence out. Its gatekeeper saves them.
        if record.record().running().is_none() {
            let safeguards = engine::safeguards(&declared.file, record.record());
            let bindings = declared.controls.policies.bindings(record.record());
            record.save(safeguards.into_iter().chain(bindings)).await?;
        }
        Ok(declared)
    }

    pub(super) async fn context(
        &mut self,
        pass: &Pass<'_>,
        declared: &Declared<'_>,
        record: &Record,
    ) -> Result<Context, Error> {
        let namespace = self.inputs.namespace.get().await?;
        let mut context = self.operator.context(declared.spec, namespace, &declared.inputs, record);
        context.caller.alarm = Arc::downgrade(&self.alarm);
        context.caller.priority = pass.priority;
        context.caller.workspaces = self.inputs.workspaces(&declared.file, record);
        Ok(context)
    }

    /// `read` is what the fast path has just read, if that is of use.
    pub(super) async fn refresh_and_plan(
        &mut self,
        pass: &Pass<'_>,
        declared: &Declared<'_>,
        record: &mut LoadedRecord,
        read: Option<(Reality, Instant)>,
    ) -> Result<Planned, Error> {
        let Declared { inputs, controls, .. } = declared;
        let context = self.context(pass, declared, record.record()).await?;
        let file = &declared.planned_file(record.record());
        let (mut reality, started) = match read {
            Some(read) => read,
            None => {
                let started = Instant::now();
                let refresh = engine::refresh_and_save(&context, record, file);
                (self.reporter.while_reading(pass.deadline, refresh).await?, started)
            }
        };
        let renewal = engine::renew_credentials(&context, record, &declared.file, inputs, &mut reality);
        self.reporter.while_reading(pass.deadline, renewal).await?;
        self.follow_estates(declared, record.record());
        let observation = self.observe(pass, &context).await?;
        let observed = observation.fingerprint();
        let is_destroy = controls.deletion.destroys();
        let held =
            &if is_destroy { &controls.held | &controls.held_before_move } else { controls.held.clone() };
        let only_observes = controls.mode == ApprovalMode::Never;
        let request = PlanRequest { file, inputs, held, is_destroy, only_observes, reviewed: None };
        let plan = engine::plan_and_save(&context, record, request, &reality);
        let mut outcome = self.reporter.while_reading(pass.deadline, plan).await?;
        for note in self.inputs.sources.iter().flat_map(|it| it.notes()) {
            outcome.note(note);
        }
        for line in Holds::of(declared.object).lines(ambient::now()).take(10) {
            outcome.note(line);
        }
        outcome.add(observation);
        policies::judge(&controls.policies, &self.id, &mut outcome).await.map_err(Interrupted::from)?;
        outcome::keep_reasons(&mut outcome, self.reporter.status().drift.as_ref());
        self.operator.metrics.refreshed(pass.due, started);
        self.check_leadership().await?;

        let record = record.record();
        let assign_ids = |outcome: &PlanOutcome| {
            if only_observes {
                return Ids { is_incomplete: outcome.is_incomplete(), ..Ids::default() };
            }
            let earlier = Ids::in_status(self.reporter.status());
            ids::assign(outcome, earlier, &self.operator.sealer, &controls.uid, record)
        };
        self.first_seen.update(&outcome.drift, ambient::now());
        let rendered = render(&self.id, &mut outcome, &self.first_seen, assign_ids).await;
        let (ids, rendered) = rendered.map_err(Interrupted::from)?;
        let previewed = self.compare_with_its_preview(controls, &outcome, record).await?;
        Ok(Planned { context, reality, observed, outcome, ids, previewed, rendered })
    }

    async fn compare_with_its_preview(
        &mut self,
        controls: &Controls,
        outcome: &PlanOutcome,
        record: &Record,
    ) -> Result<Option<(PreviewId, Comparison)>, Error> {
        let answered =
            self.reporter.status().approval.as_ref().filter(|it| it.result != ApprovalResult::Waiting);
        let is_open = |id: &&PreviewId| {
            record.apply_approved_as(id).is_none() && answered.is_none_or(|it| it.value != ***id)
        };
        let Some(id) = controls.approves_preview.as_ref().filter(is_open) else { return Ok(None) };
        let owner =
            previewed::Owner { environment: &self.id, namespace_uid: &self.inputs.namespace_uid().await? };
        let comparison = match previewed::find(&self.operator, &owner, id).await? {
            Ok(shown) => {
                allowance::renew();
                allowance::extend(outcome.plan().map_or(0, |plan| plan.changes.len()));
                let compared = allowance::bounded(async || shown.compare(outcome, &controls.revision)).await;
                compared.map_err(Interrupted::from)?.unwrap_or(Comparison::Undecided)
            }
            Err(comparison) => comparison,
        };
        Ok(Some((id.clone(), comparison)))
    }
}
