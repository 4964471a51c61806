//! The history of one Environment, or of many.

use futures::TryStreamExt;
use kube::{Api, ResourceExt};
use serde::Serialize;

use super::{Error, Remote, Selection};
use crate::api::history::{
    ENVIRONMENT, GraphNode, LoggedApply, LoggedDrift, OF_AN_APPLY, SUBJECT, entry_name, label_for,
};
use crate::api::{EnvironmentObject, HistoryEntry};
use crate::k8s::pages;

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Environment(&'a str),
    Namespace,
    Cluster,
}

#[derive(Serialize)]
pub struct Row<T> {
    pub namespace: String,
    pub environment: String,
    #[serde(flatten)]
    pub logged: T,
}

async fn entries(remote: &Remote, scope: Scope<'_>, subject: &str) -> Result<Vec<HistoryEntry>, kube::Error> {
    let own = Api::namespaced(remote.client(), &remote.namespace);
    let (api, labels) = match scope {
        Scope::Environment(name) => (own, format!("{subject},{ENVIRONMENT}={}", label_for(name))),
        Scope::Namespace => (own, subject.to_owned()),
        Scope::Cluster => (Api::all(remote.client()), subject.to_owned()),
    };
    pages::listed(&api, &labels).try_collect().await
}

pub async fn environments(remote: &Remote, scope: Scope<'_>) -> Result<Vec<EnvironmentObject>, Error> {
    match scope {
        Scope::Environment(name) => Ok(remote.environments().get_opt(name).await?.into_iter().collect()),
        _ => {
            remote
                .select(&Selection {
                    all_namespaces: matches!(scope, Scope::Cluster),
                    ..Selection::default()
                })
                .await
        }
    }
}

pub async fn logged_applies(remote: &Remote, scope: Scope<'_>) -> Result<Vec<Row<LoggedApply>>, kube::Error> {
    let row = |entry: HistoryEntry| {
        Some(Row {
            namespace: entry.namespace()?,
            environment: entry.spec.environment,
            logged: entry.spec.apply?,
        })
    };
    Ok(entries(remote, scope, &format!("{SUBJECT}={OF_AN_APPLY}"))
        .await?
        .into_iter()
        .filter_map(row)
        .collect())
}

/// With the applies that only a status tells of, as those from before there was a history. Newest first.
pub fn with_those_in_status(
    mut rows: Vec<Row<LoggedApply>>,
    environments: &[EnvironmentObject],
) -> Vec<Row<LoggedApply>> {
    let logged: std::collections::HashSet<_> = rows.iter().map(|row| row.logged.apply.id.clone()).collect();
    let mut places = std::collections::HashMap::new();
    for object in environments {
        places.extend(object.status.history.iter().enumerate().map(|(place, it)| (it.id.clone(), place)));
        rows.extend(object.status.history.iter().filter(|it| !logged.contains(&it.id)).map(|apply| Row {
            namespace: object.namespace().unwrap_or_default(),
            environment: object.name_any(),
            logged: LoggedApply {
                apply: apply.clone(),
                consent: Default::default(),
                commit: None,
                plan_text: String::new(),
                report: String::new(),
            },
        }));
    }
    // Times are whole seconds, so within one the status has the order.
    rows.sort_by_key(|row| {
        let apply = &row.logged.apply;
        (std::cmp::Reverse(apply.start_time.0), places.get(&apply.id).copied().unwrap_or(usize::MAX))
    });
    rows
}

/// Newest first.
pub async fn drift(remote: &Remote, scope: Scope<'_>) -> Result<Vec<Row<LoggedDrift>>, kube::Error> {
    let mut rows = Vec::new();
    for entry in entries(remote, scope, &format!("{SUBJECT}!={OF_AN_APPLY}")).await? {
        let namespace = entry.namespace().unwrap_or_default();
        rows.extend(entry.spec.drift.into_iter().map(|logged| Row {
            namespace: namespace.clone(),
            environment: entry.spec.environment.clone(),
            logged: LoggedDrift { record_seal: String::new(), ..logged },
        }));
    }
    rows.sort_by_key(|Row { logged, .. }| {
        std::cmp::Reverse((
            logged.resource.since.0,
            logged.end.as_ref().map_or(jiff::Timestamp::MAX, |end| end.time.0),
        ))
    });
    Ok(rows)
}

/// The resources as of the last apply. There are none if the history doesn't have that.
pub async fn graph(remote: &Remote, environment: &EnvironmentObject) -> Vec<GraphNode> {
    let Some(apply) = &environment.status.last_apply else { return Vec::new() };
    let api = Api::<HistoryEntry>::namespaced(remote.client(), &remote.namespace);
    api.get(&entry_name(&environment.name_any(), &apply.id)).await.map(|it| it.spec.graph).unwrap_or_default()
}
