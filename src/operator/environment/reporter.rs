//! Knows an Environment as the API server has it, and writes its status and events.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::time::Instant;

use super::events;
use crate::api::HEARTBEAT;
use crate::api::status::{ApplyResult, EnvironmentStatus, LastApply};
use crate::api::{EnvironmentObject, FIELD_MANAGER, FINALIZER};
use crate::k8s::describe;
use crate::model::{EnvironmentId, ambient, digest};
use crate::operator::Operator;
use crate::operator::notifier::{self, Message};
use crate::operator::telemetry::metrics::Share;
use crate::status::conditions::{self, Readiness, Situation, Stall};
use crate::status::events::{Notice, between};
use crate::status::history::time;

/// Keeps the sums of times from overflowing.
const LONGEST_INTERVAL: Duration = Duration::from_secs(365 * 86_400);

pub struct Reporter {
    operator: Arc<Operator>,
    share: Share,
    pub api: Api<EnvironmentObject>,
    id: EnvironmentId,
    /// The version that is being reconciled.
    pub object: Arc<EnvironmentObject>,
    /// The status that was last written, until `object` has it too. At rest a fleet keeps each status only once.
    written: Option<Box<EnvironmentStatus>>,
    /// The watch has shown something that `object` lacks, or a write may or may not have landed.
    is_outdated: bool,
    /// When the last refresh ended, or else when this operator took the Environment on.
    last_read: Instant,
    has_read: bool,
}

impl Reporter {
    pub fn new(operator: &Arc<Operator>, id: &EnvironmentId, object: Arc<EnvironmentObject>) -> Self {
        let api = Api::namespaced(operator.cluster.requests.clone(), &id.namespace);
        Self {
            operator: operator.clone(),
            share: Share::new(&operator.metrics, &object.status),
            api,
            id: id.clone(),
            object,
            written: None,
            is_outdated: false,
            last_read: Instant::now(),
            has_read: false,
        }
    }

    /// As last read or written.
    pub fn status(&self) -> &EnvironmentStatus {
        self.written.as_deref().unwrap_or(&self.object.status)
    }

    /// Whether `seen` calls for a reconcile. It may just be the late echo of one of our own writes,
    /// so the API server has the last word.
    pub async fn is_news(&mut self, seen: Arc<EnvironmentObject>) -> bool {
        if self.differs_from(&seen) {
            return self.reload().await.unwrap_or(true);
        }
        // The same for our purposes, and one copy less to keep.
        self.adopt(seen);
        false
    }

    fn adopt(&mut self, object: Arc<EnvironmentObject>) {
        self.object = object;
        self.written = None;
    }

    fn differs_from(&self, other: &EnvironmentObject) -> bool {
        !self.object.asks_the_same_as(other) || *self.status() != other.status
    }

    /// Fetches the Environment. Returns true if it has changed or is gone. Another object of this name is left to its own worker.
    pub async fn reload(&mut self) -> Result<bool, kube::Error> {
        self.is_outdated = true;
        let found = self.api.get_opt(&self.id.name).await?;
        let Some(object) = found
            .filter(|it| it.metadata.uid == self.object.metadata.uid && it.shard() == self.object.shard())
        else {
            return Ok(true);
        };
        let is_news = self.differs_from(&object);
        self.adopt(Arc::new(object));
        self.is_outdated = false;
        Ok(is_news)
    }

    /// Makes the next `current` ask the API server.
    pub fn invalidate(&mut self) {
        self.is_outdated = true;
    }

    /// None if it has been deleted, or has left this shard.
    pub async fn current(&mut self) -> Result<Option<Arc<EnvironmentObject>>, kube::Error> {
        if self.is_outdated {
            self.reload().await?;
        }
        Ok(if self.is_outdated { None } else { Some(self.object.clone()) })
    }

    /// Does nothing if the Environment has changed since it was last read.
    pub async fn set_finalizer(&mut self, is_wanted: bool) -> Result<(), kube::Error> {
        if self.reload().await? {
            return Ok(());
        }
        let others = self.object.finalizers().iter().map(String::as_str).filter(|it| *it != FINALIZER);
        let finalizers: Vec<_> = others.chain(is_wanted.then_some(FINALIZER)).collect();
        let patch = json!({"metadata": {"resourceVersion": self.object.resource_version(), "finalizers": finalizers}});
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        self.is_outdated = true;
        self.api.patch(&self.id.name, &params, &Patch::Merge(patch)).await.map(drop)
    }

    /// A write that fails is left to the next one.
    pub async fn report_progress(&mut self, last_apply: Option<LastApply>) {
        let is_running =
            |apply: &Option<LastApply>| apply.as_ref().is_some_and(|it| it.result == ApplyResult::Running);
        if is_running(&last_apply)
            && is_running(&self.status().last_apply)
            && last_apply != self.status().last_apply
            && self.operator.leader_guard.holds().now_or_never() == Some(true)
        {
            match self
                .object
                .write_status(&self.api, &EnvironmentStatus { last_apply, ..self.status().clone() })
                .await
            {
                Ok(written) => self.written = Some(Box::new(written.status)),
                Err(_) => self.is_outdated = true,
            }
        }
    }

    /// Writes nothing if nothing is new, except the time of the refresh every ten minutes. `object` is the
    /// version that the status describes.
    pub async fn report(
        &mut self,
        object: &EnvironmentObject,
        mut status: EnvironmentStatus,
        stall: Option<(Stall, String)>,
        readiness: Readiness,
        has_refreshed: bool,
    ) -> Result<(), kube::Error> {
        let now = ambient::now();
        let situation = Situation {
            now,
            generation: object.metadata.generation.unwrap_or(0),
            is_deleting: object.metadata.deletion_timestamp.is_some(),
            is_being_destroyed: object.is_being_destroyed(),
            is_suspended: object.is_suspended(),
            stall,
            readiness,
        };
        status.unread_since = None;
        conditions::settle(&mut status, &self.id, &situation);
        if has_refreshed {
            self.note_read();
        }
        let is_due =
            status.last_refresh_time.as_ref().is_none_or(|last| now.duration_since(last.0) >= HEARTBEAT);
        if has_refreshed && (is_due || status != *self.status()) {
            status.last_refresh_time = Some(time(now));
        }
        self.write(status).await
    }

    fn note_read(&mut self) {
        self.last_read = Instant::now();
        self.has_read = true;
    }

    /// When a reconcile that starts now becomes overdue. One after a suspension or an apply gets its time too.
    pub fn deadline(&self, interval: Duration) -> Instant {
        let interval = interval.min(LONGEST_INTERVAL);
        (self.last_read + 3 * interval).max(Instant::now() + 2 * interval)
    }

    /// Waits for a part of a refresh, and says in the status if that goes on past the `deadline`.
    pub async fn while_reading<T>(&mut self, deadline: Instant, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(result) = tokio::time::timeout_at(deadline, &mut work).await {
            return result;
        }
        let (result, reported) = tokio::join!(work, self.report_overdue());
        if let Err(error) = reported {
            tracing::warn!("the status can't say that its refresh is overdue: {}", describe(&error));
        }
        result
    }

    async fn report_overdue(&mut self) -> Result<(), kube::Error> {
        if self.status().unread_since.is_some() {
            return Ok(());
        }
        let now = ambient::now();
        let since = match &self.status().last_refresh_time {
            Some(written) if !self.has_read => written.clone(),
            _ => time(now - self.last_read.elapsed()),
        };
        let mut status = self.status().clone();
        conditions::set_unread_since(&mut status, Some(since), now);
        self.write(status).await
    }

    /// For a refresh that has found all as the status says.
    pub async fn report_the_same(&mut self) -> Result<(), kube::Error> {
        self.note_read();
        if self.status().unread_since.is_none() {
            return Ok(());
        }
        let now = ambient::now();
        let mut status = EnvironmentStatus { last_refresh_time: Some(time(now)), ..self.status().clone() };
        conditions::set_unread_since(&mut status, None, now);
        self.write(status).await
    }

    async fn write(&mut self, status: EnvironmentStatus) -> Result<(), kube::Error> {
        self.share = Share::new(&self.operator.metrics, &status);
        if status == *self.status() || !self.operator.leader_guard.holds().await {
            return Ok(());
        }
        let notices = between(self.status(), &status);
        self.notify(&notices, &status).await?;
        let was_outdated = std::mem::replace(&mut self.is_outdated, true);
        let written = self.object.write_status(&self.api, &status).await?;
        self.is_outdated = was_outdated;
        self.written = Some(Box::new(written.status));
        for notice in notices {
            events::send(&self.operator.cluster.requests, &self.object, notice).await;
        }
        Ok(())
    }

    /// Comes before the write, after which these would be no news. Applies are told of with their history.
    async fn notify(&self, notices: &[Notice], status: &EnvironmentStatus) -> Result<(), kube::Error> {
        let notices: Vec<_> = notices.iter().filter(|it| !it.reason.is_of_an_apply()).collect();
        if notices.is_empty() {
            return Ok(());
        }
        let messages = || {
            let occasion = digest(&(&self.object.metadata.uid, self.status()));
            notices
                .iter()
                .map(|it| Message::of_a_status(&self.id, it, &occasion, status, ambient::now()))
                .collect()
        };
        notifier::post(&self.operator, &self.object, messages).await
    }
}
