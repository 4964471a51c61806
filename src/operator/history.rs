//! HistoryEntries: writing them, and deleting the old ones. None is kept in memory.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams};
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};

use super::Operator;
use super::notifier::{self, Message};
use crate::api::history::{
    ENVIRONMENT, GraphNode, HistoryEntrySpec, LoggedApply, OF_AN_APPLY, OF_DRIFT, OF_OPEN_DRIFT, RUNNING,
    SUBJECT, entry_name, label_for,
};
use crate::api::status::ApplyResult;
use crate::api::{EnvironmentObject, FIELD_MANAGER, HistoryEntry};
use crate::k8s::pages;
use crate::model::{EnvironmentId, ambient, digest};
use crate::status::entries::{Finding, orphan};
use crate::status::history::time;
use crate::status::truncate::cost;

/// Annotations, so that a sweep needs only metadata.
const WRITTEN: &str = "joomiz.io/written";
const BYTES: &str = "joomiz.io/bytes";
/// About what an entry's metadata takes.
const OVERHEAD: usize = 1 << 10;

#[derive(Clone, Copy)]
pub struct Retention {
    pub age: Duration,
    /// Of all entries together.
    pub bytes: usize,
}

fn entries(operator: &Operator, namespace: &str) -> Api<HistoryEntry> {
    Api::namespaced(operator.cluster.requests.clone(), namespace)
}

async fn write(api: &Api<HistoryEntry>, name: &str, spec: HistoryEntrySpec) -> Result<(), kube::Error> {
    let subject = match &spec.apply {
        Some(_) => OF_AN_APPLY,
        None if spec.drift.iter().any(|it| it.end.is_none()) => OF_OPEN_DRIFT,
        None => OF_DRIFT,
    };
    let map = |pairs: [(&str, String); 2]| Some(pairs.map(|(key, it)| (key.to_owned(), it)).into());
    let mut metadata = ObjectMeta {
        name: Some(name.to_owned()),
        labels: map([(ENVIRONMENT, label_for(&spec.environment)), (SUBJECT, subject.to_owned())]),
        annotations: map([
            (WRITTEN, time(ambient::now()).0.to_string()),
            (BYTES, (cost(&spec) + OVERHEAD).to_string()),
        ]),
        ..ObjectMeta::default()
    };
    if spec.apply.as_ref().is_some_and(|it| it.apply.result == ApplyResult::Running) {
        metadata.labels.get_or_insert_default().insert(RUNNING.to_owned(), true.to_string());
    }
    let patch = Patch::Apply(HistoryEntry { metadata, spec });
    api.patch(name, &PatchParams::apply(FIELD_MANAGER).force(), &patch).await.map(drop)
}

pub async fn log_apply(
    operator: &Operator,
    id: &EnvironmentId,
    apply: &LoggedApply,
    graph: Vec<GraphNode>,
) -> Result<(), kube::Error> {
    let spec = HistoryEntrySpec {
        environment: id.name.to_string(),
        apply: Some(apply.clone()),
        graph,
        drift: Vec::new(),
    };
    write(&entries(operator, &id.namespace), &entry_name(&id.name, &apply.apply.id), spec).await
}

/// Ends the entries of applies that nobody runs and whose Environment is gone: of one, or else of all.
///
/// Their records stay as they are, for an Environment that is made again to look for what was half made.
pub async fn end_orphaned(operator: &Operator, only: Option<&EnvironmentObject>) -> Result<(), kube::Error> {
    let client = || operator.cluster.requests.clone();
    let (api, labels) = match only.map(EnvironmentObject::id) {
        Some(id) => (
            entries(operator, &id.namespace),
            format!("{ENVIRONMENT}={},{RUNNING}=true", label_for(&id.name)),
        ),
        None => (Api::all(client()), format!("{RUNNING}=true")),
    };
    for HistoryEntry { metadata, mut spec } in api.list(&ListParams::default().labels(&labels)).await? {
        let id = EnvironmentId::new(&metadata.namespace.unwrap_or_default(), &spec.environment);
        let environments = Api::<EnvironmentObject>::namespaced(client(), &id.namespace);
        let Some(logged) = &mut spec.apply else { continue };
        if environments.get_opt(&id.name).await?.is_some() {
            continue;
        }
        let notice = orphan(logged, ambient::now());
        let labels = only.map(ResourceExt::labels).cloned().unwrap_or_default();
        let messages = || vec![Message::of_an_apply(&id, &notice, logged.clone())];
        notifier::post_about(operator, &id.namespace, &labels, messages).await?;
        write(&entries(operator, &id.namespace), &metadata.name.unwrap_or_default(), spec).await?;
    }
    Ok(())
}

/// Doing it again changes nothing. Returns true if any drift stays open.
pub async fn log_drift(
    operator: &Operator,
    id: &EnvironmentId,
    finding: &Finding<'_>,
) -> Result<bool, kube::Error> {
    let api = entries(operator, &id.namespace);
    let labels = format!("{ENVIRONMENT}={},{SUBJECT}={OF_OPEN_DRIFT}", label_for(&id.name));
    // Without a limit, the API server answers from its cache.
    let before = api.list(&ListParams::default().labels(&labels)).await?.items;
    let mut after: Vec<_> = before.iter().map(|it| it.spec.clone()).collect();
    let new = finding.settle(after.iter_mut().flat_map(|it| &mut it.drift));
    let is_open = !new.is_empty() || after.iter().flat_map(|it| &it.drift).any(|it| it.end.is_none());
    for (entry, spec) in before.iter().zip(after).filter(|(entry, spec)| entry.spec != *spec) {
        write(&api, &entry.name_any(), spec).await?;
    }
    for drift in new {
        let name = entry_name(&id.name, &format!("d-{}", &digest(&(&drift, finding.now))[..10]));
        write(
            &api,
            &name,
            HistoryEntrySpec { environment: id.name.to_string(), drift, ..Default::default() },
        )
        .await?;
    }
    Ok(is_open)
}

type Listed = PartialObjectMeta<HistoryEntry>;

fn written(entry: &Listed) -> Timestamp {
    let annotated = entry.annotations().get(WRITTEN).and_then(|it| it.parse().ok());
    annotated.or(entry.creation_timestamp().map(|it| it.0)).unwrap_or_default()
}

fn bytes(entry: &Listed) -> usize {
    entry.annotations().get(BYTES).and_then(|it| it.parse().ok()).unwrap_or(OVERHEAD)
}

/// Deletes what is too old, and then the oldest of the namespaces that take the most room.
pub async fn sweep(operator: &Operator, retention: Retention) -> Result<(), kube::Error> {
    let client = || operator.cluster.requests.clone();
    let oldest = ambient::now().checked_sub(retention.age).unwrap_or(Timestamp::MIN);
    let mut taken = BTreeMap::<_, usize>::new();
    let mut all = pages::listed(&Api::<Listed>::all(client()), "");
    while let Some(entry) = all.try_next().await? {
        let namespace = entry.namespace().unwrap_or_default();
        if written(&entry) < oldest && !still_lasts(operator, &entry).await? {
            pages::delete(&entries(operator, &namespace), &entry.name_any()).await?;
        } else {
            let sum = taken.entry(namespace).or_default();
            *sum = sum.saturating_add(bytes(&entry));
        }
    }
    let share = fair_share(taken.values().copied().collect(), retention.bytes);
    for (namespace, mut taken) in taken.into_iter().filter(|(_, taken)| *taken > share) {
        let own = pages::listed(&Api::<Listed>::namespaced(client(), &namespace), "");
        let mut own: Vec<_> =
            own.map_ok(|it| (is_open(&it), written(&it), bytes(&it), it.name_any())).try_collect().await?;
        own.sort();
        tracing::warn!(
            "the history is past --history-size, so namespace {namespace} loses its oldest entries"
        );
        for (_, _, bytes, name) in own {
            if taken <= share {
                break;
            }
            pages::delete(&entries(operator, &namespace), &name).await?;
            taken = taken.saturating_sub(bytes);
        }
    }
    Ok(())
}

/// The Environments that the history has open drift of, as of the operator's start.
pub struct OpenDrift(HashSet<(String, String)>);

impl OpenDrift {
    pub async fn list(operator: &Operator) -> Option<Self> {
        let api = Api::<Listed>::all(operator.cluster.requests.clone());
        let name = |it: Listed| {
            (it.namespace().unwrap_or_default(), it.labels().get(ENVIRONMENT).cloned().unwrap_or_default())
        };
        pages::listed(&api, &format!("{SUBJECT}={OF_OPEN_DRIFT}"))
            .map_ok(name)
            .try_collect()
            .await
            .ok()
            .map(Self)
    }

    pub fn has(&self, id: &EnvironmentId) -> bool {
        self.0.contains(&(id.namespace.to_string(), label_for(&id.name)))
    }
}

fn is_open(entry: &Listed) -> bool {
    entry.labels().get(SUBJECT).is_some_and(|it| it == OF_OPEN_DRIFT)
}

/// Drift stays open for ever if its Environment is deleted.
async fn still_lasts(operator: &Operator, entry: &Listed) -> Result<bool, kube::Error> {
    if !is_open(entry) {
        return Ok(false);
    }
    let namespace = entry.namespace().unwrap_or_default();
    let Some(entry) = entries(operator, &namespace).get_opt(&entry.name_any()).await? else {
        return Ok(false);
    };
    let environments = Api::<EnvironmentObject>::namespaced(operator.cluster.requests.clone(), &namespace);
    Ok(environments.get_opt(&entry.spec.environment).await?.is_some())
}

/// The most that one may keep so that all fit, if those who take less keep all of theirs.
fn fair_share(mut taken: Vec<usize>, mut room: usize) -> usize {
    taken.sort_unstable_by(|a, b| b.cmp(a));
    while let Some(least) = taken.pop() {
        let share = room / (taken.len() + 1);
        if least > share {
            return share;
        }
        room -= least;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_those_who_take_the_most_lose_any() {
        assert_eq!(fair_share(vec![10, 20, 70], 100), usize::MAX);
        assert_eq!(fair_share(vec![10, 500, 20], 100), 70);
        assert_eq!(fair_share(vec![500, 10, 60], 100), 45);
    }
}
