//! Which GitOps controller has set an approval, and at which commit.
//!
//! This goes by the Environment's own metadata, so it is for the history alone, and no decision rests on it.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client, ResourceExt};
use serde_json::Value as Json;

use crate::api::{APPROVE, ARGO_TRACKING, EnvironmentObject};
use crate::model::ThroughGit;
use crate::value::text::{printable, shortened};

const FLUX_NAME: &str = "kustomize.toolkit.fluxcd.io/name";
const FLUX_NAMESPACE: &str = "kustomize.toolkit.fluxcd.io/namespace";
const FLUX_RELEASE: &str = "helm.toolkit.fluxcd.io/name";
/// Before its version 3, Argo CD names its Application in this label.
const ARGO_INSTANCE: &str = "app.kubernetes.io/instance";
const FIELD_MANAGERS: [&str; 4] =
    ["kustomize-controller", "helm-controller", "argocd-controller", "argocd-application-controller"];

pub async fn behind_the_approval(client: &Client, object: &EnvironmentObject) -> Option<ThroughGit> {
    let is_labelled =
        [FLUX_NAME, FLUX_RELEASE, ARGO_INSTANCE].iter().any(|it| object.labels().contains_key(*it));
    if !is_labelled && object.annotation(ARGO_TRACKING).is_none() {
        return None;
    }
    let api = Api::<EnvironmentObject>::namespaced(client.clone(), &object.id().namespace);
    let metadata = api.get_metadata(&object.name_any()).await.ok()?.metadata;
    let field = format!("f:{APPROVE}");
    let owners = metadata.managed_fields?.into_iter().filter(|entry| {
        entry.fields_v1.as_ref().is_some_and(|it| it.0["f:metadata"]["f:annotations"].get(&field).is_some())
    });
    let controller = owners.filter_map(|entry| entry.manager).find(|it| FIELD_MANAGERS.contains(&&**it))?;
    let commit = match object.labels().get(ARGO_INSTANCE) {
        Some(name) if controller.starts_with("argocd") && object.annotation(ARGO_TRACKING).is_none() => {
            of_an_application(client, name).await
        }
        _ => commit(client, object).await,
    };
    Some(ThroughGit { controller, commit })
}

/// What the controller that keeps the Environment has last applied.
pub async fn commit(client: &Client, object: &EnvironmentObject) -> Option<String> {
    if let Some((name, namespace)) = object.labels().get(FLUX_NAME).zip(object.labels().get(FLUX_NAMESPACE)) {
        let kind = kind("kustomize.toolkit.fluxcd.io", "v1", "Kustomization");
        let found =
            Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &kind).get(name).await.ok()?;
        return revision(&found.data["status"]["lastAttemptedRevision"]);
    }
    of_an_application(client, object.annotation(ARGO_TRACKING)?.split(':').next()?).await
}

/// The `instance` is its name, after its namespace and `_` unless that is Argo CD's own.
async fn of_an_application(client: &Client, instance: &str) -> Option<String> {
    let fields = match instance.split_once('_') {
        Some((namespace, name)) => format!("metadata.namespace={namespace},metadata.name={name}"),
        None => format!("metadata.name={instance}"),
    };
    let api = Api::<DynamicObject>::all_with(client.clone(), &kind("argoproj.io", "v1alpha1", "Application"));
    let found = api.list(&ListParams::default().fields(&fields).limit(2)).await.ok()?.items;
    let [application] = &found[..] else { return None };
    let operation = &application.data["status"]["operationState"];
    revision(&operation["syncResult"]["revision"])
        .or_else(|| revision(&operation["operation"]["sync"]["revision"]))
}

fn kind(group: &str, version: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

fn revision(field: &Json) -> Option<String> {
    Some(shortened(&printable(field.as_str()?), 200).into_owned())
}
