//! `spec.replicas` of a workload whose manifest doesn't set it.
//!
//! The API server notes who scales a workload only while some manager owns the field, and never who
//! scales it to 0. So Joomiz owns the value itself, until somebody takes it over.

use serde_json::Value as Json;

use super::additions::Addition;
use super::address::Location;
use super::api::Api;
use super::defaults::Defaults;
use super::owners::{Owners, Role};
use super::place::Place;
use crate::provisioner::{Caller, Error};
use crate::value::Path;

const DEFAULT: u8 = 1;

pub fn path() -> Path {
    Path::of(["spec", "replicas"])
}

fn is_left_to_default(manifest: &Json) -> bool {
    let kind = manifest["kind"].as_str().unwrap_or_default();
    let is_workload = match manifest["apiVersion"].as_str() {
        Some("apps/v1") => ["Deployment", "ReplicaSet", "StatefulSet"].contains(&kind),
        Some("v1") => kind == "ReplicationController",
        _ => false,
    };
    is_workload && manifest["spec"].is_object() && manifest["spec"].get("replicas").is_none()
}

/// Adds the value that `object` has to what is sent, unless a controller sets it.
pub fn claim(body: &mut Json, object: &Json, owners: &Owners<'_>) {
    let value = &object["spec"]["replicas"];
    let is_free = value.is_null() || owners.field("spec").field("replicas").controller().is_none();
    if is_left_to_default(body) && is_free {
        body["spec"]["replicas"] = if value.is_null() { DEFAULT.into() } else { value.clone() };
    }
}

/// A scale that names no author: one to 0, or any after that.
pub fn unsigned_scale<'a>(
    manifest: &Json,
    live: &'a Json,
    owners: &Owners<'_>,
    defaults: &Defaults,
) -> Option<Addition<'a>> {
    let value = &live["spec"]["replicas"];
    let owners = owners.field("spec").field("replicas");
    let place = Place::default().field("spec").field("replicas");
    let has_passed_zero = if owners.has(Role::Joomiz) { !defaults.has(&place, value) } else { *value == 0 };
    let is_scaled = is_left_to_default(manifest) && has_passed_zero && !owners.has_others();
    is_scaled.then_some(Addition { place, value, is_edited_by_hand: true, is_made_by_hand: true })
}

/// Whether a HorizontalPodAutoscaler aims at the workload, as far as the account may see. KEDA makes one too.
pub async fn has_autoscaler(api: &Api, caller: &Caller, workload: &Location) -> Result<bool, Error> {
    let mut autoscalers = Location { api_version: "autoscaling/v2".to_owned(), ..workload.clone() };
    autoscalers.resource.name = "horizontalpodautoscalers".to_owned();
    let Ok(list) = api.list(caller, &autoscalers).await? else { return Ok(false) };
    let mut targets = list["items"].as_array().into_iter().flatten().map(|it| &it["spec"]["scaleTargetRef"]);
    Ok(targets.any(|it| it["kind"] == workload.resource.kind && it["name"] == workload.name))
}
