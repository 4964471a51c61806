//! What the status answers to the approval annotation.

use crate::api::status::{Approval, ApprovalResult, SealedId};
use crate::api::{Ids, approve_command};
use crate::model::EnvironmentId;
use crate::record::Record;
use crate::value::text::{mention, printable, shortened};

pub struct Request<'a> {
    pub environment: &'a EnvironmentId,
    pub annotation: Option<&'a str>,
    pub record: &'a Record,
    pub is_suspended: bool,
    pub only_observes: bool,
    pub waiting_for: Option<&'a str>,
}

impl Request<'_> {
    /// For `status.approval`. An approval that is about to be accepted is in the record by now.
    pub fn answer(&self, ids: &Ids, previous: Option<&Approval>) -> Option<Approval> {
        use ApprovalResult::{Accepted, Rejected, Waiting};
        let accepted = previous.filter(|previous| previous.result == Accepted);
        let Some(annotation) = self.annotation.map(str::trim).filter(|it| !it.is_empty()) else {
            return accepted.cloned();
        };
        let value = shortened(&printable(annotation), 100).into_owned();
        let command = |waiting: &SealedId| approve_command(self.environment, &waiting.id);
        let advice = match (ids.accept.as_ref().filter(|_| value.starts_with("r-")), &ids.current) {
            (Some(drift), _) => format!("To take the present drift into the record, run: {}", command(drift)),
            (None, Some(plan)) => format!("To approve the plan that waits, run: {}", command(plan)),
            (None, None) => "No plan waits for approval.".to_owned(),
        };
        let (result, message) = match annotation.parse().map(|id| self.record.apply_of(&id)) {
            Err(_) => {
                (Rejected, format!("{} is not a plan id, so nothing was applied. {advice}", mention(&value)))
            }
            Ok(Some(apply)) => (
                Accepted,
                format!("Plan {value} was accepted as apply {}, and is applied only once.", apply.id),
            ),
            Ok(None) if accepted.is_some_and(|it| it.value == value) => return accepted.cloned(),
            Ok(None) if self.only_observes => {
                (Rejected, "Nothing is applied while spec.approval is Never.".to_owned())
            }
            Ok(None) if ids.includes(&value) && self.is_suspended => {
                (Waiting, "The Environment is suspended.".to_owned())
            }
            Ok(None) if ids.includes(&value) && self.waiting_for.is_some() => {
                let why = self.waiting_for.unwrap_or_default();
                (Waiting, format!("{why} Plan {value} is applied then, if it is still the same."))
            }
            Ok(None) if ids.includes(&value) => (
                Waiting,
                format!(
                    "Plan {value} is applied once everything can be read again, if it is still the same."
                ),
            ),
            Ok(None) => (
                Rejected,
                format!(
                    "Plan {value} is not the current plan, so nothing was applied. A plan is retired when \
                     the file, a Secret or reality changes what it would do. {advice}"
                ),
            ),
        };
        Some(Approval { value, result, message })
    }
}
