//! The steps of the last apply, as `status.lastApply.progress` lists them.

use super::truncate::Truncator;
use crate::model::EnvironmentId;
use crate::plan::{StepResult, StepSummary};
use crate::record::Report;
use crate::value::text::shortened;

const LONGEST_MESSAGE: usize = 300;

/// The steps that fit into `bytes`, in the order of their ids.
///
/// A cut list keeps what somebody who follows the apply needs most: failures, steps that have begun, successes,
/// skipped steps, and then the rest. The record doesn't say when a step ended, but steps that are ready
/// together start in the order of their ids, so of the successes those with the last ids are kept.
pub fn progress(environment: &EnvironmentId, report: &Report, bytes: usize) -> Vec<StepSummary> {
    let (mut failed, mut begun, mut succeeded, mut skipped, mut pending) = Default::default();
    for (id, step) in &report.0 {
        let mut step = StepSummary::new(&environment.name, id, step);
        step.message = step.message.map(|message| shortened(&message, LONGEST_MESSAGE).into_owned());
        let group: &mut Vec<_> = match step.result {
            StepResult::Failed => &mut failed,
            StepResult::Succeeded => &mut succeeded,
            StepResult::Skipped => &mut skipped,
            StepResult::Pending if step.message.is_some() => &mut begun,
            StepResult::Pending => &mut pending,
        };
        group.push(step);
    }
    let by_need =
        failed.into_iter().chain(begun).chain(succeeded.into_iter().rev()).chain(skipped).chain(pending);
    let mut kept = Truncator::default().list(by_need, bytes);
    kept.sort_by(|a, b| a.id.cmp(&b.id));
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Action;
    use crate::record::{Outcome, Progress, StepReport};
    use crate::status::truncate::cost;

    fn listed(steps: impl IntoIterator<Item = Progress>) -> Vec<StepSummary> {
        let step = |(index, progress)| {
            let step = StepReport { type_name: "a/b".parse().unwrap(), action: Action::Create, progress };
            (format!("r{index:04}").parse().unwrap(), step)
        };
        let report = Report(steps.into_iter().enumerate().map(step).collect());
        progress(&EnvironmentId::new("shop", "test"), &report, 2048)
    }

    #[test]
    fn each_step_has_its_result_and_a_message_where_there_is_more_to_say() {
        let steps = listed([
            Progress::Waiting,
            Progress::Done(Outcome::Succeeded),
            Progress::Done(Outcome::Failed("no space".to_owned())),
            Progress::Done(Outcome::Skipped("it waits".to_owned())),
        ]);
        let expected = json!([
            {"id": "r0000", "type": "a/b", "action": "create", "result": "Pending"},
            {"id": "r0001", "type": "a/b", "action": "create", "result": "Succeeded"},
            {"id": "r0002", "type": "a/b", "action": "create", "result": "Failed", "message": "no space"},
            {"id": "r0003", "type": "a/b", "action": "create", "result": "Skipped", "message": "it waits"},
        ]);
        assert_eq!(json!(steps), expected);
        let lines: Vec<_> = steps.iter().map(|step| step.line("test")).collect();
        let expected = [
            "r0000 (created): pending",
            "r0001 (created): succeeded — Created 'r0001' (a/b) in environment 'test'.",
            "r0002 (created): failed — no space",
            "r0003 (created): skipped — it waits",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn a_cut_list_keeps_the_failure_and_the_last_successes() {
        let steps = listed((0..5000).map(|index| match index {
            7 => Progress::Done(Outcome::Failed("x".repeat(5000))),
            8 => Progress::Removed,
            ..3000 => Progress::Done(Outcome::Succeeded),
            _ => Progress::Waiting,
        }));
        assert!(cost(&steps) <= 2048 + 1 && steps.len() > 15);
        assert_eq!((&*steps[0].id, steps[0].result), ("r0007", StepResult::Failed));
        assert_eq!(steps.last().unwrap().id, "r2999");
        assert_eq!(steps[1].message.as_deref(), Some("the old object is deleted"));
        assert!(steps[2..].iter().all(|step| step.result == StepResult::Succeeded));
    }
}
