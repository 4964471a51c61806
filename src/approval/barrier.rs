//! What the ApplyPolicies say against a start, and against going on.

use jiff::Timestamp;

use super::{Controls, Policies};
use crate::api::status::BarrierReason;
use crate::api::{ApprovalMode, DeletionPolicy};
use crate::model::{Consent, PlanId};
use crate::plan::Plan;
use crate::plan::rules::{Effect, RuleResult};
use crate::record::{Apply, Authority};
use crate::value::text::{listed, printable};

/// It holds against an approval too.
#[derive(Clone, Debug, PartialEq)]
pub struct Barrier {
    pub reason: BarrierReason,
    pub why: String,
    /// When it falls by itself.
    pub until: Option<Timestamp>,
}

impl Barrier {
    fn new(reason: BarrierReason, why: String) -> Self {
        Self { reason, why, until: None }
    }
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    let first = letters.next().map(|it| it.to_ascii_uppercase());
    first.into_iter().chain(letters).chain(['.']).collect()
}

/// `consent` is there if the annotation approves the plan.
pub fn to_start(
    controls: &Controls,
    plan: &Plan,
    id: &PlanId,
    consent: Option<&Consent>,
    now: Timestamp,
) -> Option<Barrier> {
    let denied = |why: &str| Some(Barrier::new(BarrierReason::Denied, sentence(why)));
    if let Some(rule) = plan.rules.iter().find(|it| it.then == Effect::Deny && !it.undecided) {
        return denied(&rule.demand());
    }
    if let Some(why) = refusal_of(controls, Authority::Annotation, controls.deletion.destroys()) {
        return denied(&why);
    }
    let is_overridden = controls.override_of(id, consent.and_then(|it| it.preview.as_deref())).is_some();
    let untimely = in_time(&controls.policies, now).filter(|_| !is_overridden);
    if let Some((rule, consent)) = quorum(plan).zip(consent)
        && consent.verified_approvers() < rule.approvers.unwrap_or(1).into()
    {
        let mut barrier = lacking_approvers(rule, consent);
        if let Some(Barrier { why, until, .. }) = untimely {
            barrier.why += &format!(" {why}");
            barrier.until = until;
        }
        return Some(barrier);
    }
    let mut barrier = untimely?;
    if controls.signatures.has_an_unverified_override {
        barrier.why += " The override doesn't count, since the chart's admission policy is not in force.";
    }
    Some(barrier)
}

/// Of the rules that have matched, the one that asks for the most approvers.
pub fn quorum(plan: &Plan) -> Option<&RuleResult> {
    let asking = plan.rules.iter().filter(|it| it.then == Effect::RequireApprovers && !it.undecided);
    asking.max_by_key(|it| it.approvers)
}

fn lacking_approvers(rule: &RuleResult, consent: &Consent) -> Barrier {
    let so_far = match &consent.approvers[..] {
        [] => "An approval without a name doesn't count.".to_owned(),
        all if consent.verified_approvers() < all.len() => format!(
            "So far: {}. A name counts only if it is added while the chart's admission policy is in force.",
            listed(all, 3)
        ),
        all => format!("So far: {}.", listed(all, 3)),
    };
    Barrier::new(BarrierReason::AwaitingApprovers, format!("{} {so_far}", sentence(&rule.demand())))
}

/// Why a policy doesn't let a plan go ahead on this authority, if one doesn't.
pub fn refusal_of(controls: &Controls, authority: Authority, is_destroy: bool) -> Option<String> {
    use ApprovalMode::{Auto, Manual, SelfHeal};
    use DeletionPolicy::{Destroy, DestroyOnApproval};
    let (modes, applied): (&[_], _) = match authority {
        Authority::Annotation | Authority::Destroy => {
            (&[Manual, SelfHeal, Auto], "any approval mode but Never")
        }
        Authority::SelfHeal => (&[SelfHeal, Auto], "the approval mode SelfHeal"),
        Authority::Auto => (&[Auto], "the approval mode Auto"),
    };
    let (deletions, destroyed): (&[_], _) = match authority {
        Authority::Destroy => (&[Destroy], "the deletion policy Destroy"),
        _ => (&[DestroyOnApproval, Destroy], "any deletion policy but Retain"),
    };
    fn lacks<T: PartialEq>(allowed: &Option<Vec<T>>, any_of: &[T]) -> bool {
        allowed.as_ref().is_some_and(|allowed| !any_of.iter().any(|it| allowed.contains(it)))
    }
    let by_mode = controls.policies.find(|spec| lacks(&spec.approval_modes, modes)).zip(Some(applied));
    let by_deletion = controls.policies.find(|spec| is_destroy && lacks(&spec.deletion_policies, deletions));
    let (policy, what) = by_mode.or(by_deletion.zip(Some(destroyed)))?;
    Some(format!("the ApplyPolicy {} doesn't allow {what}", policy.name))
}

/// What an override can pass.
pub fn in_time(policies: &Policies, now: Timestamp) -> Option<Barrier> {
    frozen(policies).or_else(|| outside_the_windows(policies, now))
}

fn frozen(policies: &Policies) -> Option<Barrier> {
    let policy = policies.find(|spec| spec.freeze.is_some())?;
    let reason = printable(&policy.spec.freeze.as_ref()?.reason);
    Some(Barrier::new(
        BarrierReason::Frozen,
        sentence(&format!("the ApplyPolicy {} freezes all applies: {reason}", policy.name)),
    ))
}

fn outside_the_windows(policies: &Policies, now: Timestamp) -> Option<Barrier> {
    let name = &policies.closed(now)?.name;
    let until = policies.opening(now);
    let why = match until {
        Some(until) => format!("The ApplyPolicy {name} lets no apply start before {until}."),
        None => format!(
            "The ApplyPolicy {name} has no window open, and no time is in sight at which all policies have."
        ),
    };
    Some(Barrier { reason: BarrierReason::AwaitingWindow, why, until })
}

/// Only a freeze pauses an apply that has begun.
pub fn to_go_on(controls: &Controls, apply: &Apply) -> Option<Barrier> {
    let is_overridden = apply.consent.overridden.is_some()
        || controls.override_of(&apply.plan, apply.consent.preview.as_deref()).is_some();
    frozen(&controls.policies).filter(|_| !is_overridden)
}
