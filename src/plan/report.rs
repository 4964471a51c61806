//! An apply's text.

use super::render::{Lines, by_type, verb};
use crate::model::EnvironmentId;
use crate::record::{Apply, Outcome, Report, Verdict};
use crate::value::text::count;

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
            let (verb, done) = verb(step.action);
            let subject = format!("'{id}' ({type_name}) in environment '{name}'");
            let result = match step.outcome() {
                None => "pending".to_owned(),
                Some(Outcome::Succeeded) => {
                    format!("succeeded — {}{} {subject}.", done[..1].to_uppercase(), &done[1..])
                }
                Some(Outcome::Needless) => format!("succeeded — It turned out needless to {verb} {subject}."),
                Some(Outcome::UpdatedInstead) => format!("succeeded — It was enough to update {subject}."),
                Some(Outcome::Spared) => {
                    "succeeded — The old object has the id of a live one, so it was not deleted.".to_owned()
                }
                Some(Outcome::Failed(reason)) => format!("failed — {reason}"),
                Some(Outcome::Skipped(reason)) => format!("skipped — {reason}"),
            };
            lines.add(2, format!("{id} ({done}): {result}"));
        }
    }
    lines.add_counts(groups.len(), report.0.len());
    lines.add(0, format!("apply {verdict} (plan {}, apply {})", apply.plan, apply.id));
    lines.0
}
