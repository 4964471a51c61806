//! Running a fleet as a team: approvers, history, policies, notifiers, and one review for many.

mod approvers;
mod examples;
mod history;
mod notifiers;
mod policies;
mod previewed;
mod review;

use serde_json::{Value, json};

use crate::support::*;

fn jobs(settings: &str) -> String {
    format!("resources:\n  jobs: {{type: mock/queue, settings: {{{settings}}}}}\n")
}

fn manifest(name: &str, metadata: Value, file: &str) -> String {
    let spec = json!({"joomizYaml": file, "interval": "1h"});
    let mut object = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Environment", "metadata": metadata, "spec": spec});
    object["metadata"]["name"] = name.into();
    object.to_string()
}

/// The API server takes a moment to follow a change of the chart's admission policy.
fn await_admission(team: &Team, is_in_force: bool) {
    let forged = manifest("probe", json!({"annotations": {"joomiz.io/approved-by": "v-0:nobody"}}), "");
    let args = ["create", "--dry-run=server", "-n", &team.namespace, "-f", "-"];
    until("the admission policy has changed", || {
        (team.world.kubectl(&args, &forged).code != Some(0)) == is_in_force
    });
}

#[track_caller]
fn barrier(environment: &Environment, barrier: &str) -> Status {
    environment.wait(|status| status["policy"]["barrier"] == barrier)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}
