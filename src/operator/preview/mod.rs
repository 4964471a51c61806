//! The controller of Previews: it answers each one once, and deletes it after an hour.
//!
//! An answer is made from a copy of the record, so a Preview changes neither that nor anything real.

pub(super) mod answer;
mod types;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::{FutureExt, StreamExt};
use jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, Preconditions};
use kube::runtime::watcher::Event;
use kube::{Api, ResourceExt};
use tokio_util::task::AbortOnDropHandle;

use super::Operator;
use super::secrets::PlanSecret;
use crate::allowance::{self, FairSemaphore, Lane};
use crate::api::{Lenient, Preview, PreviewPhase, PreviewStatus};
use crate::k8s::watch::events;
use crate::k8s::{describe, is_transient};

const LIFE: SignedDuration = SignedDuration::from_hours(1);
const AT_ONCE: usize = 64;
/// So that one pipeline can't keep the others waiting.
const AT_ONCE_IN_A_NAMESPACE: usize = 4;

type PreviewObject = Lenient<Preview>;

pub async fn run(operator: Arc<Operator>) {
    let mut events = events(Api::<PreviewObject>::all(operator.cluster.watches.clone()));
    let mut tasks = HashMap::<_, (_, AbortOnDropHandle<()>)>::new();
    let places = FairSemaphore::new(AT_ONCE, AT_ONCE_IN_A_NAMESPACE);
    while let Some(event) = events.next().await {
        match event {
            Event::InitApply(preview) | Event::Apply(preview) => {
                let uid = preview.uid();
                let generation = preview.metadata.generation;
                if tasks.get(&uid).is_none_or(|(seen, _)| *seen != generation) {
                    let namespace = preview.namespace().unwrap_or_default().into();
                    let life = live(operator.clone(), places.clone(), preview);
                    let task = tokio::spawn(operator.workload.run(&namespace, Lane::Previews, life));
                    tasks.insert(uid, (generation, AbortOnDropHandle::new(task)));
                }
            }
            Event::Delete(preview) => _ = tasks.remove(&preview.uid()),
            Event::Init | Event::InitDone => tasks.retain(|_, (_, task)| !task.is_finished()),
        }
    }
}

async fn live(operator: Arc<Operator>, places: Arc<FairSemaphore>, mut preview: PreviewObject) {
    let namespace = preview.namespace().unwrap_or_default();
    let api = Api::<PreviewObject>::namespaced(operator.cluster.requests.clone(), &namespace);
    let backoff = ExponentialBuilder::new().with_max_delay(Duration::from_secs(30)).without_max_times();
    if Some(preview.status.observed_generation) != preview.metadata.generation {
        let _place = places.acquire(namespace.into(), 1).await;
        let respond = async || {
            while allowance::job(Box::pin(respond(&operator, &api, &preview))).await? == Attempt::Crowded {}
            Ok(())
        };
        let answered = respond.retry(backoff).when(is_transient).await;
        if let Err(error) = answered {
            tracing::warn!(preview = preview.name_any(), "it can't be answered: {}", describe(&error));
        }
    }
    let metadata = std::mem::take(&mut preview.metadata);
    drop(preview);
    let born = metadata.creation_timestamp.map_or_else(Timestamp::now, |time| time.0);
    tokio::time::sleep((born + LIFE).duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
    let params =
        DeleteParams::default().preconditions(Preconditions { uid: metadata.uid, resource_version: None });
    let name = metadata.name.unwrap_or_default();
    _ = (|| api.delete(&name, &params)).retry(backoff).when(is_transient).await;
}

#[derive(PartialEq)]
enum Attempt {
    Done,
    Crowded,
}

async fn respond(
    operator: &Arc<Operator>,
    api: &Api<PreviewObject>,
    preview: &PreviewObject,
) -> Result<Attempt, kube::Error> {
    allowance::wait_for_memory().await;
    let namespace = preview.namespace().unwrap_or_default();
    let failure = |message| PreviewStatus {
        phase: PreviewPhase::Failed,
        message: Some(message),
        ..PreviewStatus::default()
    };
    // A defect that one Preview brings out must not leave it unanswered.
    let answer = AssertUnwindSafe(answer::answer(operator, &namespace, preview)).catch_unwind().await;
    let defect = |_| {
        Err(answer::Error::Refused("Joomiz has met a defect of its own; its log has the place".to_owned()))
    };
    let (mut status, details) = match answer.unwrap_or_else(defect) {
        Ok(answer) => answer,
        Err(answer::Error::Refused(message)) => (failure(message), None),
        Err(answer::Error::Api(error)) if is_transient(&error) => return Err(error),
        Err(answer::Error::Api(error)) => (failure(describe(&error)), None),
        Err(answer::Error::NotOurs) => return Ok(Attempt::Done),
        Err(answer::Error::Crowded) => return Ok(Attempt::Crowded),
    };
    if !operator.leader_guard.holds().await {
        return Ok(Attempt::Done);
    }
    let mut plan_secret =
        PlanSecret::new(operator, &namespace, format!("{}-preview", preview.name_any()), &Arc::default());
    match plan_secret.write(details, preview.as_owner()).await {
        Ok(written) => (status.secret_name, status.secret_digest) = written.unzip(),
        Err(error) => status = failure(error.to_string()),
    }
    status.observed_generation = preview.metadata.generation.unwrap_or(0);
    preview.write_status(api, &status).await.map(|_| Attempt::Done)
}
