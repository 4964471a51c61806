//! Knows an Environment as the API server has it, and writes its status and events.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::api::ObjectMeta;
use kube::{Api, Client, Resource};

use super::conditions::{self, Situation, Stall, Standing};
use super::events;
use super::status::time;
use super::worker::Object;
use crate::api::status::EnvironmentStatus;
use crate::api::{APPROVE, REFRESH};
use crate::model::EnvironmentId;

const HEARTBEAT: SignedDuration = SignedDuration::from_mins(10);

pub struct Reporter {
    client: Client,
    api: Api<Object>,
    id: EnvironmentId,
    /// The version that is being reconciled.
    object: Arc<Object>,
    /// As last read or written, which may be later than `object`.
    pub status: EnvironmentStatus,
    /// The watch has shown something that `object` lacks, or a write may or may not have landed.
    is_outdated: bool,
}

impl Reporter {
    pub fn new(client: &Client, id: &EnvironmentId, object: Arc<Object>) -> Self {
        let api = Api::namespaced(client.clone(), &id.namespace);
        Self {
            client: client.clone(),
            api,
            id: id.clone(),
            status: object.status.clone(),
            object,
            is_outdated: false,
        }
    }

    /// Whether `seen` calls for a reconcile. It may just be the late echo of one of our own writes,
    /// so the API server has the last word.
    pub async fn is_news(&mut self, seen: &Object) -> bool {
        self.differs_from(seen) && self.reload().await.unwrap_or(true)
    }

    fn differs_from(&self, other: &Object) -> bool {
        let wishes = |it: &Object| {
            (
                it.metadata.generation,
                it.metadata.deletion_timestamp.is_some(),
                [APPROVE, REFRESH].map(|key| it.annotation(key).map(str::to_owned)),
            )
        };
        wishes(&self.object) != wishes(other) || self.status != other.status
    }

    /// Returns whether anything was new. Another object of this name is left to its own worker.
    async fn reload(&mut self) -> Result<bool, kube::Error> {
        self.is_outdated = true;
        let found = self.api.get_opt(&self.id.name).await?;
        let Some(object) = found.filter(|it| it.metadata.uid == self.object.metadata.uid) else {
            return Ok(false);
        };
        let is_news = self.differs_from(&object);
        (self.status, self.object, self.is_outdated) = (object.status.clone(), Arc::new(object), false);
        Ok(is_news)
    }

    /// None if it has been deleted.
    pub async fn object(&mut self, afresh: bool) -> Result<Option<Arc<Object>>, kube::Error> {
        if afresh || self.is_outdated {
            self.reload().await?;
        }
        Ok((!self.is_outdated).then(|| self.object.clone()))
    }

    /// For an object that should be deleted with the Environment.
    pub fn owned(&self) -> ObjectMeta {
        ObjectMeta {
            owner_references: self.object.owner_ref(&()).map(|owner| vec![owner]),
            ..ObjectMeta::default()
        }
    }

    /// Writes nothing if nothing is new, except the time of the refresh every ten minutes.
    pub async fn report(
        &mut self,
        mut status: EnvironmentStatus,
        stall: Option<(Stall, String)>,
        standing: Standing,
        has_refreshed: bool,
    ) -> Result<(), kube::Error> {
        let situation = Situation {
            generation: self.object.metadata.generation.unwrap_or(0),
            is_deleting: self.object.metadata.deletion_timestamp.is_some(),
            is_suspended: self.object.spec.as_ref().is_ok_and(|spec| spec.suspend),
            stall,
            standing,
        };
        conditions::settle(&mut status, &self.id, &situation);
        let now = Timestamp::now();
        let is_due =
            status.last_refresh_time.as_ref().is_none_or(|last| now.duration_since(last.0) >= HEARTBEAT);
        if has_refreshed && (is_due || status != self.status) {
            status.last_refresh_time = Some(time(now));
        }
        if status == self.status {
            return Ok(());
        }
        let written =
            self.object.write_status(&self.api, &status).await.inspect_err(|_| self.is_outdated = true)?;
        let earlier = std::mem::replace(&mut self.status, written.status);
        for notice in events::between(&earlier, &status) {
            events::send(&self.client, &self.object, notice).await;
        }
        Ok(())
    }
}
