//! An apply's report: each step as data, and the whole as text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::render::{Lines, by_type};
use super::show::verb;
use crate::model::{Action, EnvironmentId, ResourceId};
use crate::record::{Apply, Outcome, Progress, Report, StepReport, Verdict};
use crate::value::text::count;

// The doc comments of this type are what `kubectl explain` shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepSummary {
    /// The resource's id in the file.
    pub id: String,
    /// Its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// What the step does to it.
    pub action: Action,
    /// Pending until the step has ended, and then Succeeded, Failed or Skipped.
    pub result: StepResult,
    /// Why it has failed or was skipped, or how its success differs from the plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum StepResult {
    Pending,
    Succeeded,
    Failed,
    Skipped,
}

/// How far a step has come that has begun and not ended.
fn stage(progress: &Progress) -> Option<&'static str> {
    match progress {
        Progress::Waiting | Progress::Done(_) => None,
        Progress::Removing => Some("its delete has begun"),
        Progress::Removed => Some("the old object is deleted"),
        Progress::Putting => Some("its create or update has begun"),
        Progress::Readying(_) => Some("it waits for its ready-when to hold"),
        Progress::Placed => Some("the new object exists, and the old one is still to be deleted"),
    }
}

impl StepSummary {
    pub fn new(environment_name: &str, id: &ResourceId, step: &StepReport) -> Self {
        let subject = || subject(environment_name, id, &step.type_name);
        let (result, message) = match step.outcome() {
            None => (StepResult::Pending, stage(&step.progress).map(str::to_owned)),
            Some(Outcome::Succeeded) => (StepResult::Succeeded, None),
            Some(Outcome::Needless) => {
                let (verb, _) = verb(step.action);
                (StepResult::Succeeded, Some(format!("It turned out needless to {verb} {}.", subject())))
            }
            Some(Outcome::UpdatedInstead) => {
                (StepResult::Succeeded, Some(format!("It was enough to update {}.", subject())))
            }
            Some(Outcome::Spared) => {
                let message = "The old object has the id of a live one, so it was not deleted.";
                (StepResult::Succeeded, Some(message.to_owned()))
            }
            Some(Outcome::Failed(reason)) => (StepResult::Failed, Some(reason.clone())),
            Some(Outcome::Skipped(reason)) => (StepResult::Skipped, Some(reason.clone())),
        };
        Self {
            id: id.to_string(),
            type_name: step.type_name.to_string(),
            action: step.action,
            result,
            message,
        }
    }

    /// The step's line in the report, such as `db (created): failed — no space`.
    pub fn line(&self, environment_name: &str) -> String {
        let (_, done) = verb(self.action);
        let result = match (self.result, self.message.as_deref()) {
            (StepResult::Pending, _) => "pending".to_owned(),
            (StepResult::Succeeded, None) => {
                let subject = subject(environment_name, &self.id, &self.type_name);
                format!("succeeded — {}{} {subject}.", done[..1].to_uppercase(), &done[1..])
            }
            (StepResult::Succeeded, Some(message)) => format!("succeeded — {message}"),
            (StepResult::Failed, reason) => format!("failed — {}", reason.unwrap_or_default()),
            (StepResult::Skipped, reason) => format!("skipped — {}", reason.unwrap_or_default()),
        };
        format!("{} ({done}): {result}", self.id)
    }
}

fn subject(environment_name: &str, id: &str, type_name: &str) -> String {
    format!("'{id}' ({type_name}) in environment '{environment_name}'")
}

/// The report for people, as in `status.lastApply.text`.
pub fn apply_text(environment: &EnvironmentId, apply: &Apply, report: &Report) -> String {
    let name = &environment.name;
    let (title, verdict) = match apply.verdict {
        Verdict::Running => ("applying", "running"),
        Verdict::Succeeded => ("applied", "succeeded"),
        Verdict::Failed => ("applied", "failed"),
    };
    let mut lines = Lines::default();
    let what = if apply.plan.is_refresh_only() { "drift to the record of" } else { "joomiz.yaml to" };
    lines.add(0, format!("{title} {what} environment {name}"));
    let groups = by_type(&report.0, |(_, step)| &step.type_name);
    for (type_name, steps) in &groups {
        let done = steps.iter().filter(|(_, step)| step.outcome().is_some_and(Outcome::is_success)).count();
        let all = count(steps.len(), "change");
        let result = match done == steps.len() {
            true => format!("succeeded — Applied {all}"),
            false => format!("{verdict} — Applied {done} of {all}"),
        };
        lines.add(1, format!("{type_name}: {result} for {type_name}."));
        for (id, step) in steps {
            lines.add(2, StepSummary::new(name, id, step).line(name));
        }
    }
    lines.add_counts(groups.len(), report.0.len());
    lines.add(0, format!("apply {verdict} (plan {}, apply {})", apply.plan, apply.id));
    lines.0
}
