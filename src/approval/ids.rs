//! Which id a plan has, and what an approval annotation comes to.

use super::seal::Sealer;
use crate::api::approve_command;
use crate::api::status::{Approval, ApprovalResult, EnvironmentStatus, SealedId};
use crate::model::{EnvironmentId, PlanId};
use crate::plan::PlanOutcome;
use crate::record::Record;
use crate::value::text::{mention, printable, shortened};

/// The ids that can be approved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ids {
    pub current: Option<SealedId>,
    /// While the current plan is incomplete, the last complete one.
    pub complete: Option<SealedId>,
    pub is_incomplete: bool,
    /// For taking the drift into the record.
    pub accept: Option<SealedId>,
}

impl Ids {
    pub fn in_status(status: &EnvironmentStatus) -> Self {
        let sealed = |id: &Option<String>, seal: &Option<String>| {
            id.clone().zip(seal.clone()).map(|(id, seal)| SealedId { id, seal })
        };
        let plan = status.plan.as_ref();
        Self {
            current: plan.and_then(|plan| sealed(&plan.id, &plan.seal)),
            complete: plan.and_then(|plan| plan.complete.clone()),
            is_incomplete: plan.is_some_and(|plan| plan.incomplete),
            accept: status.drift.as_ref().and_then(|drift| sealed(&drift.accept_id, &drift.accept_seal)),
        }
    }

    /// The ids after a new plan, whose `content` is none if it has no changes. An id is kept only
    /// from one plan to the next, so one that is retired can never come back.
    pub fn followed_by(self, sealer: &Sealer, content: Option<&str>, is_incomplete: bool) -> Self {
        let current = content.map(|content| {
            let content = format!("{content} incomplete={is_incomplete}");
            id_for(sealer, &content, self.current.iter().chain(&self.complete), PlanId::random)
        });
        let last_complete = if self.is_incomplete { self.complete } else { self.current };
        Self { current, complete: last_complete.filter(|_| is_incomplete), is_incomplete, ..self }
    }

    /// Likewise, after a refresh that found the drift of this `content`.
    pub fn with_drift(self, sealer: &Sealer, content: Option<&str>) -> Self {
        Self {
            accept: content.map(|content| id_for(sealer, content, &self.accept, PlanId::random_refresh_only)),
            ..self
        }
    }

    pub fn current_id(&self) -> Option<PlanId> {
        self.current.as_ref()?.id.parse().ok()
    }

    pub fn includes(&self, value: &str) -> bool {
        self.current.iter().chain(&self.complete).chain(&self.accept).any(|it| it.id == value)
    }
}

/// An id is good for one Environment object, and only until the next apply of its kind begins.
pub fn assign(outcome: &PlanOutcome, earlier: Ids, sealer: &Sealer, uid: &str, record: &Record) -> Ids {
    let content = |is_refresh_only: bool, digest: String| {
        let last_apply = record.applies.iter().find(|apply| is_refresh_only || !apply.plan.is_refresh_only());
        format!("{uid} {} {digest}", last_apply.map_or("", |apply| &apply.id))
    };
    let ids = earlier.with_drift(sealer, outcome.drift.digest(record).map(|it| content(true, it)).as_deref());
    match outcome.plan() {
        Ok(plan) => {
            let content = (!plan.changes.is_empty()).then(|| content(false, plan.digest()));
            ids.followed_by(sealer, content.as_deref(), outcome.is_incomplete())
        }
        Err(_) => Ids { is_incomplete: outcome.is_incomplete(), accept: ids.accept, ..Ids::default() },
    }
}

fn id_for<'a>(
    sealer: &Sealer,
    content: &str,
    earlier: impl IntoIterator<Item = &'a SealedId>,
    new: fn() -> PlanId,
) -> SealedId {
    earlier.into_iter().find(|it| sealer.seal(&it.id, content) == it.seal).cloned().unwrap_or_else(|| {
        let id = new().to_string();
        SealedId { seal: sealer.seal(&id, content), id }
    })
}

pub struct Request<'a> {
    pub environment: &'a EnvironmentId,
    pub annotation: Option<&'a str>,
    pub record: &'a Record,
    pub is_suspended: bool,
    pub only_observes: bool,
}

impl Request<'_> {
    /// The plan that the annotation asks for, unless its apply has begun already.
    pub fn open_plan(&self) -> Option<PlanId> {
        self.annotation?.trim().parse().ok().filter(|id| self.record.apply_of(id).is_none())
    }

    /// For `status.approval`. An approval that is about to be accepted is in the record by now.
    pub fn outcome(&self, ids: &Ids, previous: Option<&Approval>) -> Option<Approval> {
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids after each of these plans; a `?` marks an incomplete one.
    fn ids(plans: &[&str]) -> Vec<Ids> {
        let sealer = Sealer::new(b"key");
        let step = |ids: &mut Ids, plan: &&str| {
            let content = Some(plan.trim_end_matches('?')).filter(|content| !content.is_empty());
            *ids = ids.clone().followed_by(&sealer, content, plan.ends_with('?'));
            Some(ids.clone())
        };
        plans.iter().scan(Ids::default(), step).collect()
    }

    #[test]
    fn an_id_stays_with_its_content_and_never_comes_back() {
        let ids = ids(&["a", "a", "b", "a", "", "a"]);
        assert_eq!(ids[0], ids[1]);
        assert_eq!(ids[4].current, None);
        let distinct: std::collections::BTreeSet<_> = ids.iter().filter_map(Ids::current_id).collect();
        assert_eq!(distinct.len(), 4);
    }

    #[test]
    fn a_passing_read_failure_retires_nothing() {
        let ids = ids(&["a", "a?", "?", "a"]);
        assert_ne!(ids[1].current, ids[0].current);
        assert_eq!((&ids[1].complete, &ids[2].complete), (&ids[0].current, &ids[0].current));
        assert_eq!(ids[3], ids[0]);
    }

    #[test]
    fn an_id_cant_be_moved_to_another_plan() {
        let [approved, other] =
            [ids(&["a"]).remove(0), ids(&["b"]).remove(0)].map(|ids| ids.current.unwrap());
        let forged =
            Ids { current: Some(SealedId { id: approved.id.clone(), seal: other.seal }), ..Ids::default() };
        assert!(!forged.followed_by(&Sealer::new(b"key"), Some("b"), false).includes(&approved.id));
    }
}
