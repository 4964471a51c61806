//! What a reconcile tells the history. Each write can be repeated, and comes before the one that marks it as done.

use super::load::{Declared, Planned};
use super::{Error, Reconciler};
use crate::api::details::PlanStatus;
use crate::k8s::{describe, is_transient};
use crate::model::{Consent, ambient, digest};
use crate::operator::notifier::{self, Message};
use crate::operator::{gitops, history, previewed};
use crate::plan::{DriftState, PlanOutcome};
use crate::record::{Edit, Record, Unlogged};
use crate::status::entries::{self, Finding};
use crate::status::plan::PlanFacts;
use crate::status::truncate::{PLAN_TEXT, Truncator};
use crate::store::LoadedRecord;
use crate::value::Revealed;

/// How far the history has an Environment's drift.
pub struct DriftLog {
    /// For `status.loggedDrift`.
    pub mark: Option<String>,
    /// Stands for the last drift that was compared with it, and for what was unchecked then.
    seen: Option<String>,
    /// The history may have open drift that the mark doesn't tell of: an earlier Environment's, or from before a crash.
    pub is_doubtful: bool,
}

impl DriftLog {
    pub fn from_status(mark: Option<String>) -> Self {
        Self { mark, seen: None, is_doubtful: true }
    }
}

/// A history that refuses an entry, as in a namespace that is being deleted, holds nothing up.
pub(super) fn unless_refused<T: Default>(result: Result<T, kube::Error>) -> Result<T, kube::Error> {
    match result {
        Err(error) if !is_transient(&error) => {
            tracing::warn!("the history lacks an entry: {}", describe(&error));
            Ok(T::default())
        }
        other => other,
    }
}

impl Reconciler {
    /// What the history needs of a plan that is about to be approved.
    pub(super) async fn unlogged(
        &self,
        declared: &Declared<'_>,
        planned: &Planned,
        consent: &Consent,
    ) -> Unlogged {
        let PlanStatus { plan, .. } = &planned.rendered.status;
        let is_fetched = declared.spec.joomiz_yaml_from.is_some() && declared.spec.config_map().is_none();
        // The file's own source is the first to be fetched.
        let source = self.inputs.sources.as_ref().and_then(|it| it.used.first()).filter(|_| is_fetched);
        let commit = match (source, &consent.through_git) {
            (Some(source), _) => source.revision.clone(),
            (None, Some(git)) => git.commit.clone(),
            (None, None) => gitops::commit(&self.operator.cluster.requests, declared.object).await,
        };
        Unlogged { plan: Truncator::default().text(plan.short_form(), PLAN_TEXT), commit }
    }

    /// Tells the history and the Notifiers of the newest apply as it stands, unless they have its end.
    pub(super) async fn log_apply(&self, record: &Record) -> Result<(), kube::Error> {
        let Some((apply, notice)) = entries::apply(&self.id, record).zip(entries::notice(record)) else {
            return Ok(());
        };
        unless_refused(history::log_apply(&self.operator, &self.id, &apply, entries::graph(record)).await)?;
        let messages = || vec![Message::of_an_apply(&self.id, &notice, apply)];
        notifier::post(&self.operator, &self.reporter.object, messages).await
    }

    /// No plan is made before this has worked, so the record never has two applies to tell of.
    pub(super) async fn log_ended_apply(&self, record: &mut LoadedRecord) -> Result<(), Error> {
        if record.record().unlogged.is_none() || record.record().running().is_some() {
            return Ok(());
        }
        if let Some(id) = record.record().applies.first().and_then(|it| it.consent.preview.as_ref()) {
            previewed::use_up(&self.operator, id).await?;
        }
        self.log_apply(record.record()).await?;
        Ok(record.save([Edit::Unlogged(None)]).await?)
    }

    pub(super) async fn log_drift(
        &mut self,
        Planned { outcome, ids, .. }: &Planned,
        record: &Record,
    ) -> Result<(), Error> {
        let seal = |content: String| self.operator.sealer.seal("drift", &content)[..16].to_owned();
        let mark = outline(outcome, record).map(seal);
        let unchecked: Vec<_> = outcome.drift.unchecked().map(|(id, ..)| id).collect();
        let seen = (!unchecked.is_empty()).then(|| digest(&(&mark, &unchecked)));
        let is_logged = mark == self.drift_log.mark || seen.is_some() && seen == self.drift_log.seen;
        if is_logged && !self.drift_log.is_doubtful {
            return Ok(());
        }
        self.drift_log.is_doubtful = true;
        let of_the_record = |id: &str| {
            let entry = record.resources.get(id);
            seal(digest(&entry.map(|it| (Revealed(&it.object.settings), it.intended.ignored(), &it.key))))
        };
        let finding = Finding {
            resources: PlanFacts { environment: &self.id, outcome, ids, first_seen: &self.first_seen }
                .drifted_resources(),
            drift: &outcome.drift,
            record,
            seal: &of_the_record,
            now: ambient::now(),
        };
        let is_open = unless_refused(history::log_drift(&self.operator, &self.id, &finding).await)?;
        // What is unchecked may have open drift, which the next complete refresh has to look at.
        let mark =
            if is_open && seen.is_some() { Some(format!("{}?", mark.unwrap_or_default())) } else { mark };
        self.drift_log = DriftLog { mark, seen, is_doubtful: false };
        Ok(())
    }
}

/// Stands for the drift without its values. None if there is none. The same drift after an apply may be a new one.
fn outline(outcome: &PlanOutcome, record: &Record) -> Option<String> {
    let resources = outcome.drift.0.iter().filter_map(|(id, it)| match &it.state {
        DriftState::Changed { settings, authors, .. } => {
            let paths = settings.iter().map(|it| &it.path);
            Some((id, authors.of(paths.clone()), paths.collect()))
        }
        DriftState::Absent => Some((id, None, Vec::new())),
        DriftState::Unchecked(_) => None,
    });
    let resources: Vec<_> = resources.collect();
    (!resources.is_empty()).then(|| digest(&(resources, record.applies.first().map(|it| &it.id))))
}
