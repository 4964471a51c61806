//! `spec.replicas` of a workload whose manifest doesn't set it.
//!
//! The API server notes who scales a workload only while some manager owns the field, and never who
//! scales it to 0. So Joomiz owns the default itself, until somebody takes it over.

use serde_json::Value as Json;

use super::additions::Addition;
use super::owners::{Owners, Role};
use super::place::Place;

const DEFAULT: u8 = 1;

fn is_left_to_default(manifest: &Json) -> bool {
    let kind = manifest["kind"].as_str().unwrap_or_default();
    let is_workload = match manifest["apiVersion"].as_str() {
        Some("apps/v1") => ["Deployment", "ReplicaSet", "StatefulSet"].contains(&kind),
        Some("v1") => kind == "ReplicationController",
        _ => false,
    };
    is_workload && manifest["spec"].is_object() && manifest["spec"].get("replicas").is_none()
}

/// Adds the default to what is sent, unless the object is to have another value or a controller sets it.
pub fn claim_default(body: &mut Json, object: &Json, owners: &Owners<'_>) {
    let value = &object["spec"]["replicas"];
    let is_free =
        value.is_null() || *value == DEFAULT && owners.field("spec").field("replicas").controller().is_none();
    if is_left_to_default(body) && is_free {
        body["spec"]["replicas"] = DEFAULT.into();
    }
}

/// A scale that names no author: one to 0, or any after that.
pub fn unsigned_scale<'a>(manifest: &Json, live: &'a Json, owners: &Owners<'_>) -> Option<Addition<'a>> {
    let value = &live["spec"]["replicas"];
    let owners = owners.field("spec").field("replicas");
    let has_passed_zero = *value == 0 || *value != DEFAULT && owners.has(Role::Joomiz);
    let is_scaled = is_left_to_default(manifest) && has_passed_zero && !owners.has_others();
    let place = Place::default().field("spec").field("replicas");
    is_scaled.then_some(Addition { place, value, is_edited_by_hand: true, is_made_by_hand: true })
}
