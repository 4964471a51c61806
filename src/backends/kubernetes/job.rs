//! Jobs that Kubernetes deletes once they have finished, by `ttlSecondsAfterFinished`.
//!
//! One that has succeeded has done its work, so it is not absent when it is gone.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;

use crate::model::Object;
use crate::value::Value;

/// How a Job stood when it was last seen.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Unfinished,
    Succeeded,
    Failed,
}

impl Outcome {
    pub fn of(job: &Json) -> Self {
        let holds = |kind: &str| {
            let mut conditions = job["status"]["conditions"].as_array().into_iter().flatten();
            conditions.any(|it| it["type"] == kind && it["status"] == "True")
        };
        match (holds("Complete"), holds("Failed")) {
            (true, _) => Self::Succeeded,
            (_, true) => Self::Failed,
            _ => Self::Unfinished,
        }
    }
}

/// None for anything but a Job that has one.
pub fn time_to_live(manifest: &Value) -> Option<SignedDuration> {
    let is_job = manifest.field("kind").reveal_text() == Some("Job")
        && manifest.field("apiVersion").reveal_text() == Some("batch/v1");
    if !is_job {
        return None;
    }
    manifest
        .field("spec")
        .field("ttlSecondsAfterFinished")
        .reveal_json()
        .as_i64()
        .map(SignedDuration::from_secs)
}

/// Whether a Job that is gone has succeeded. `end` is how a watch saw it go. Without one, it is taken
/// to have succeeded if it is old enough for its time to live, since a second run may do harm.
pub fn has_expired(recorded: &Object, end: Option<Outcome>, now: Timestamp) -> bool {
    let Some(time_to_live) = time_to_live(&recorded.settings) else { return false };
    let created = recorded.outputs.field("metadata").field("creationTimestamp").reveal_text();
    let created = created.and_then(|it| it.parse::<Timestamp>().ok());
    match end {
        Some(outcome) => outcome == Outcome::Succeeded,
        None => created.is_some_and(|created| now.duration_since(created) >= time_to_live),
    }
}
