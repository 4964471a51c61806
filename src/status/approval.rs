//! What the status answers to the approval annotation.

use crate::api::status::{Approval, ApprovalResult, SealedId};
use crate::api::{Ids, apply_command, approve_command};
use crate::model::{Consent, EnvironmentId, PlanId, PreviewId};
use crate::plan::previewed::Comparison;
use crate::record::Record;
use crate::value::text::{listed, mention, printable, shortened};

use ApprovalResult::{Accepted, Rejected, Waiting};

pub struct Request<'a> {
    pub environment: &'a EnvironmentId,
    pub annotation: Option<&'a str>,
    /// Who stands behind it.
    pub consent: Consent,
    /// For a Preview's id, if the plan was made just now.
    pub comparison: Option<&'a Comparison>,
    pub record: &'a Record,
    pub is_suspended: bool,
    pub only_observes: bool,
    pub waiting_for: Option<&'a str>,
    pub lacks_approvers: bool,
}

impl Request<'_> {
    /// For `status.approval`. An approval that is about to be accepted is in the record by now.
    pub fn answer(&self, ids: &Ids, previous: Option<&Approval>) -> Option<Approval> {
        let accepted = previous.filter(|previous| previous.result == Accepted);
        let Some(annotation) = self.annotation.map(str::trim).filter(|it| !it.is_empty()) else {
            return accepted.cloned();
        };
        let value = shortened(&printable(annotation), 100).into_owned();
        let is_a_preview = annotation.parse::<PreviewId>().is_ok();
        if let Some(apply) = self.record.apply_approved_as(annotation) {
            let plan = &apply.plan;
            return Some(Approval {
                message: format!("Plan {plan} was accepted as apply {}, and is applied only once.", apply.id),
                result: Accepted,
                consent: apply.consent.clone(),
                plan: is_a_preview.then(|| plan.to_string()),
                value,
            });
        }
        // A Preview's id that was rejected must not come to life when reality changes again.
        let is_final = |it: &&Approval| it.result == Accepted || is_a_preview && it.result == Rejected;
        if let Some(previous) = previous.filter(|it| it.value == value).filter(is_final) {
            return Some(previous.clone());
        }
        let advice = self.advice(&value, ids);
        let (result, message) = match self.comparison {
            _ if !is_a_preview && annotation.parse::<PlanId>().is_err() => {
                (Rejected, format!("{} is not a plan id, so nothing was applied. {advice}", mention(&value)))
            }
            _ if self.only_observes => {
                (Rejected, "Nothing is applied while spec.approval is Never.".to_owned())
            }
            Some(comparison) if *comparison != Comparison::Same => of_a_preview(&value, comparison, &advice),
            _ if is_a_preview || ids.includes(&value) => (Waiting, self.why_it_waits(&value, ids)),
            _ => (
                Rejected,
                format!(
                    "Plan {value} is not the current plan, so nothing was applied. A plan is retired when \
                     the file, a Secret or reality changes what it would do. {advice}"
                ),
            ),
        };
        let plan = ids.current.as_ref().filter(|_| self.comparison == Some(&Comparison::Same));
        // Only an approval that waits can still come to anything.
        let consent = Box::new(if result == Waiting { self.consent.clone() } else { Consent::default() });
        Some(Approval { value, result, message, consent, plan: plan.map(|it| it.id.clone()) })
    }

    fn advice(&self, value: &str, ids: &Ids) -> String {
        let command = |waiting: &SealedId| approve_command(self.environment, &waiting.id);
        match (ids.accept.as_ref().filter(|_| value.starts_with("r-")), &ids.current) {
            (Some(drift), _) => format!("To take the present drift into the record, run: {}", command(drift)),
            (None, Some(plan)) => format!("To approve the plan that waits, run: {}", command(plan)),
            (None, None) => "No plan waits for approval.".to_owned(),
        }
    }

    fn why_it_waits(&self, value: &str, ids: &Ids) -> String {
        match (self.waiting_for, &ids.current) {
            _ if self.is_suspended => "The Environment is suspended.".to_owned(),
            _ if self.record.running().is_some() => "Another apply has to end first.".to_owned(),
            (Some(why), Some(plan)) if self.lacks_approvers => {
                format!("{why} Each further approver runs: {}", apply_command(self.environment, &plan.id))
            }
            (Some(why), _) => {
                format!("{why} Plan {value} is applied once that has changed, if it is still the same.")
            }
            (None, _) => {
                format!("Plan {value} is applied once everything can be read again, if it is still the same.")
            }
        }
    }
}

fn of_a_preview(id: &str, comparison: &Comparison, advice: &str) -> (ApprovalResult, String) {
    let rejected = |why: String| (Rejected, format!("{why}, so nothing was applied. {advice}"));
    match comparison {
        Comparison::OtherFile(revision) => (
            Waiting,
            format!(
                "{id} waits for the file and the vars that were previewed, which have the revision {revision}. {advice}"
            ),
        ),
        Comparison::Same | Comparison::Undecided => {
            (Waiting, format!("{id} waits for a plan that is valid and complete, to compare it with."))
        }
        Comparison::Different(all) => {
            let all: Vec<_> = all.iter().map(|it| shortened(it, 150)).collect();
            rejected(format!("The plan is not the one that {id} stands for ({})", listed(&all, 3)))
        }
        Comparison::Expired => rejected(format!("{id} has expired, a week after its Preview")),
        Comparison::Unknown => rejected(format!(
            "{id} is not from a Preview of this Environment, or is used or more than a week old"
        )),
    }
}
