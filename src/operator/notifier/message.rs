//! One event, as it is queued and as a webhook gets it. It is made of what a status or the history shows.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::history::LoggedApply;
use crate::api::status::{Approval, BarrierReason, EnvironmentStatus};
use crate::api::{Reason, apply_command};
use crate::model::{EnvironmentId, digest};
use crate::status::events::Notice;
use crate::status::truncate::Truncator;
use crate::value::text::shortened;

const PLAN_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    /// The same whenever this event is made or sent again.
    pub id: String,
    pub time: Timestamp,
    pub reason: Reason,
    pub namespace: String,
    pub environment: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<ShortPlan>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub apply: Option<LoggedApply>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShortPlan {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub summary: String,
    pub destructive: bool,
    pub text: String,
    /// Approves it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Message {
    fn new(id: &EnvironmentId, notice: &Notice, occasion: &str, time: Timestamp) -> Self {
        Self {
            id: digest(&(id, occasion, notice.reason, &notice.note))[..32].to_owned(),
            time,
            reason: notice.reason,
            namespace: id.namespace.to_string(),
            environment: id.name.to_string(),
            message: shortened(&notice.note, 1024).into_owned(),
            plan: None,
            approval: None,
            apply: None,
        }
    }

    /// `occasion` stands for the status before.
    pub fn of_a_status(
        id: &EnvironmentId,
        notice: &Notice,
        occasion: &str,
        status: &EnvironmentStatus,
        now: Timestamp,
    ) -> Self {
        use Reason::*;
        let is_of_an_approval =
            matches!(notice.reason, ApprovalAccepted | ApprovalWaiting | ApprovalRejected);
        let is_of_the_plan = matches!(
            notice.reason,
            Planned
                | PlanDenied
                | DriftDetected
                | NeedsApproval
                | BackingOff
                | ApprovalWaiting
                | ApprovalRejected
        );
        let can_be_approved = status.barrier() != Some(BarrierReason::Denied);
        let plan = status.plan.as_ref().filter(|_| is_of_the_plan).map(|plan| ShortPlan {
            id: plan.id.clone(),
            summary: plan.summary.clone(),
            destructive: plan.destructive,
            text: Truncator::default().text(plan.short_form(), PLAN_BYTES),
            command: plan.id.as_ref().filter(|_| can_be_approved).map(|plan| apply_command(id, plan)),
        });
        let occasion = &match notice.reason {
            // Its note names the apply, so it is the same event when a lost status is written anew.
            ApprovalAccepted => String::new(),
            // If a status was not written, the next attempt may have another plan, and is another event.
            _ => format!("{occasion}{}", plan.as_ref().and_then(|it| it.id.as_deref()).unwrap_or_default()),
        };
        Self {
            plan,
            approval: status.approval.clone().filter(|_| is_of_an_approval),
            ..Self::new(id, notice, occasion, now)
        }
    }

    pub fn of_an_apply(id: &EnvironmentId, notice: &Notice, apply: LoggedApply) -> Self {
        let time = apply.apply.end_time.as_ref().unwrap_or(&apply.apply.start_time).0;
        let message = Self::new(id, notice, &apply.apply.id, time);
        Self { apply: Some(apply), ..message }
    }
}
