//! The whole table of `decide`. docs/architecture.md shows the same rows.

mod policies;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Candidate, Controls, Decision, Deletion, Objection, decide};
use crate::api::ApprovalMode::{self, Auto, Manual, Never, SelfHeal};
use crate::api::Ids;
use crate::api::status::SealedId;
use crate::engine::{Clearance, Held, Hold};
use crate::model::{Action, ApplyId, PlanId, PreviewId, ResourceId};
use crate::plan::{Cause, Change, Drift, Obstacle, Omission, Plan, PlanOutcome};
use crate::record::{
    Apply, Approved, Authority, Edit, Outcome, Owner, Progress, Record, Safeguard, StopReason, Verdict,
};
use crate::testing::step;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const PLAN: &str = "p-0000000001";
const DRIFT: &str = "r-0000000001";
const EARLIER: &str = "p-0000000000";

fn plan_id(text: &str) -> PlanId {
    text.parse().unwrap()
}

fn db() -> ResourceId {
    "db".parse().unwrap()
}

/// All facts of one row. It starts as a `Manual` Environment with a plan that updates `db`.
struct Facts {
    controls: Controls,
    is_gone: bool,
    record: Record,
    /// None before planning.
    plan: Option<Plan>,
    previewed_as: Option<PreviewId>,
}

impl Facts {
    fn new() -> Self {
        let facts = Self {
            controls: Controls { uid: "object".into(), ..Controls::default() },
            is_gone: false,
            record: Record::default(),
            plan: None,
            previewed_as: None,
        };
        facts.plans(Action::Update)
    }

    fn plans(mut self, action: Action) -> Self {
        self.plan.get_or_insert_default().changes.insert(db(), Change::of(step(action)));
        self
    }

    fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    fn change(self, edit: impl FnOnce(&mut Change)) -> Self {
        self.with(|it| edit(it.plan.as_mut().unwrap().changes.get_mut("db").unwrap()))
    }

    fn mode(self, mode: ApprovalMode) -> Self {
        self.with(|it| it.controls.mode = mode)
    }

    fn deletion(self, deletion: Deletion) -> Self {
        self.with(|it| it.controls.deletion = deletion)
    }

    fn approves(self, id: &str) -> Self {
        self.with(|it| it.controls.approves = Some(plan_id(id)))
    }

    fn suspended(self) -> Self {
        self.with(|it| it.controls.is_suspended = true)
    }

    fn holds(self, id: &str) -> Self {
        self.with(|it| _ = it.controls.held.insert(id.to_owned()))
    }

    fn cancels(self) -> Self {
        self.with(|it| it.controls.cancels = Some(it.record.applies[0].id.to_string()))
    }

    fn incomplete(self) -> Self {
        let cause = Cause { obstacle: Obstacle::Unplannable(String::new()), id: "other".parse().unwrap() };
        let held_back = Omission::new(&"a/b".parse().unwrap(), cause, None);
        self.with(|it| _ = it.plan.as_mut().unwrap().held_back.insert("other".parse().unwrap(), held_back))
    }

    fn edit(self, edit: Edit) -> Self {
        self.with(|it| it.record.edit(edit))
    }

    /// An apply of one step runs, and the status has shown it.
    fn runs(mut self, action: Action, authority: Authority) -> Self {
        let apply = Apply {
            id: ApplyId::random(),
            plan: plan_id(EARLIER),
            revision: String::new(),
            summary: String::new(),
            started: NOW,
            finished: None,
            verdict: Verdict::Running,
            is_settled: false,
            unasked: (authority != Authority::Annotation).then(Vec::new),
            stopped: None,
            is_cancelled: false,
            consent: Default::default(),
        };
        let owner = Owner { uid: "object".into(), is_destroy: self.controls.deletion.destroys(), authority };
        let approved =
            Approved { steps: [(db(), step(action))].into(), owner: Some(owner), ..Approved::default() };
        self.controls.announced = Some(apply.id.to_string());
        self.edit(Edit::BeginApply(apply, Arc::new(approved)))
    }

    fn stopped(self, reason: StopReason) -> Self {
        let id = self.record.applies[0].id.clone();
        self.edit(Edit::StopApply(id, reason))
    }

    fn ended(self, seconds_ago: i64) -> Self {
        self.edit(Edit::EndApply(NOW - SignedDuration::from_secs(seconds_ago)))
    }

    fn succeeded(self) -> Self {
        self.edit(Edit::Progress(db(), Progress::Done(Outcome::Succeeded))).ended(0)
    }

    /// As format 2 stored it.
    fn without_owner(self) -> Self {
        self.with(|it| Arc::make_mut(it.record.approved.as_mut().unwrap()).owner = None)
    }

    fn decide(self) -> Decision {
        let sealed = |id: &str| Some(SealedId { id: id.to_owned(), seal: String::new() });
        let has_changes = self.plan.as_ref().is_some_and(|plan| !plan.changes.is_empty());
        let ids =
            Ids { current: sealed(PLAN).filter(|_| has_changes), accept: sealed(DRIFT), ..Ids::default() };
        let outcome = self.plan.map(|plan| PlanOutcome {
            is_past_its_allowance: false,
            drift: Drift::default(),
            plan: Ok(plan),
            not_compared: Default::default(),
            baseline: Vec::new(),
            states: Vec::new(),
        });
        let candidate = outcome.as_ref().map(|outcome| Candidate {
            outcome,
            ids: &ids,
            previewed_as: self.previewed_as.as_ref(),
        });
        decide(Some(&self.controls).filter(|_| !self.is_gone), &self.record, candidate, NOW)
    }
}

/// The decision in brief, without the prose of an objection.
fn brief(decision: Decision) -> String {
    match decision {
        Decision::Wait(None) => "Wait".to_owned(),
        Decision::Wait(Some(Objection::NeedsApproval(_))) => "NeedsApproval".to_owned(),
        Decision::Wait(Some(Objection::BackOff { .. })) => "BackOff".to_owned(),
        Decision::Wait(Some(Objection::OtherEnvironments(_))) => "Others".to_owned(),
        Decision::RecordCancel(_) => "RecordCancel".to_owned(),
        Decision::Wait(Some(Objection::Policy(barrier))) => format!("{:?}", barrier.reason),
        Decision::Accept(id, _) if id == plan_id(DRIFT) => "Accept".to_owned(),
        Decision::Start(id, authority, _) if id == plan_id(PLAN) => format!("Start({authority:?})"),
        other => format!("{other:?}"),
    }
}

#[test]
fn whether_a_change_may_start() {
    let new = Facts::new;
    let unplanned = || new().with(|it| it.plan = None);
    let reverts = || new().change(|it| it.is_revert = true);
    let destroy = || new().plans(Action::Delete).deletion(Deletion::Destroy);
    let failed = || new().mode(Auto).runs(Action::Update, Authority::Auto);
    let cancelled = || failed().stopped(StopReason::Cancelled).ended(9000);
    let early = |facts: Facts| facts.with(|it| it.controls.unmet_dependency = Some(String::new()));
    let used = |facts: Facts| facts.with(|it| it.controls.consumers = Some(String::new()));
    let repairs = || reverts().with(|it| it.plan.as_mut().unwrap().file_is_applied = true);
    let rows = [
        ("the annotation, before a dependency", early(new().approves(PLAN)), "Others"),
        ("Auto, before a dependency", early(new().mode(Auto)), "Others"),
        ("a repair, before a dependency", early(repairs().approves(PLAN)), "Start(Annotation)"),
        ("the drift, before a dependency", early(new().approves(DRIFT)), "Accept"),
        ("a destroy, before a dependency", early(destroy()), "Start(Destroy)"),
        ("a destroy, with consumers", used(destroy().approves(PLAN)), "Others"),
        ("a change, with consumers", used(new().approves(PLAN)), "Start(Annotation)"),
        ("before planning", unplanned(), "Plan"),
        ("Never still plans", unplanned().mode(Never), "Plan"),
        ("gone", new().approves(PLAN).with(|it| it.is_gone = true), "Rest"),
        ("suspended", new().approves(PLAN).suspended(), "Rest"),
        ("deleted under Retain", new().approves(PLAN).deletion(Deletion::Retain), "Rest"),
        ("nobody approves", new(), "Wait"),
        ("the annotation", new().approves(PLAN), "Start(Annotation)"),
        ("the annotation, for a delete", new().plans(Action::Delete).approves(PLAN), "Start(Annotation)"),
        ("the annotation, for an incomplete plan", new().incomplete().approves(PLAN), "Start(Annotation)"),
        ("the annotation, for the drift", new().approves(DRIFT), "Accept"),
        ("another plan's id", new().approves(EARLIER), "Wait"),
        (
            "an id that is used",
            new()
                .runs(Action::Update, Authority::Annotation)
                .succeeded()
                .with(|it| it.record.applies[0].plan = plan_id(PLAN))
                .approves(PLAN),
            "Wait",
        ),
        ("Never, for a plan", new().mode(Never).approves(PLAN), "Wait"),
        ("Never, for the drift", new().mode(Never).approves(DRIFT), "Wait"),
        ("Never, for a destroy", destroy().mode(Never), "Wait"),
        ("Auto, with no changes", new().mode(Auto).with(|it| it.plan = Some(Plan::default())), "Wait"),
        ("Auto", new().mode(Auto), "Start(Auto)"),
        ("Auto creates", new().mode(Auto).plans(Action::Create), "Start(Auto)"),
        ("Auto forgets", new().mode(Auto).plans(Action::Forget), "Start(Auto)"),
        ("Auto reverts", reverts().mode(Auto), "Start(SelfHeal)"),
        ("Auto deletes", new().mode(Auto).plans(Action::Delete), "NeedsApproval"),
        ("Auto replaces", new().mode(Auto).plans(Action::Replace), "NeedsApproval"),
        ("Auto unprotects", new().mode(Auto).plans(Action::Unprotect), "NeedsApproval"),
        (
            "Auto, without the data",
            new().mode(Auto).plans(Action::Create).change(|it| it.holds_data = true.into()),
            "NeedsApproval",
        ),
        (
            "Auto, when uncertain",
            new().mode(Auto).plans(Action::Create).change(|it| it.is_uncertain = true),
            "NeedsApproval",
        ),
        ("Auto, when incomplete", new().mode(Auto).incomplete(), "NeedsApproval"),
        ("SelfHeal reverts", reverts().mode(SelfHeal), "Start(SelfHeal)"),
        ("SelfHeal, for more", new().mode(SelfHeal), "NeedsApproval"),
        ("Destroy", destroy(), "Start(Destroy)"),
        ("Destroy, when incomplete", destroy().incomplete(), "NeedsApproval"),
        ("Destroy unprotects", destroy().plans(Action::Unprotect), "NeedsApproval"),
        (
            "Destroy forgets an open create",
            destroy().plans(Action::Forget).change(|it| it.is_uncertain = true),
            "NeedsApproval",
        ),
        ("DestroyOnApproval", destroy().deletion(Deletion::DestroyOnApproval).mode(Auto), "Wait"),
        (
            "DestroyOnApproval, approved",
            destroy().deletion(Deletion::DestroyOnApproval).approves(PLAN),
            "Start(Annotation)",
        ),
        ("just after a failure", failed().ended(1), "BackOff"),
        ("the annotation, just after a failure", failed().ended(1).approves(PLAN), "Start(Annotation)"),
        ("a while after a failure", failed().ended(11), "Start(Auto)"),
        ("a cancel after a failure", failed().ended(11).cancels(), "RecordCancel"),
        ("a cancel after a success", failed().succeeded().cancels(), "Start(Auto)"),
        (
            "a cancel, and then Never",
            failed().stopped(StopReason::Cancelled).stopped(StopReason::Observing).ended(9000),
            "NeedsApproval",
        ),
        ("Auto, after a cancel", cancelled().cancels(), "NeedsApproval"),
        (
            "SelfHeal, after a cancel",
            cancelled().mode(SelfHeal).change(|it| it.is_revert = true),
            "NeedsApproval",
        ),
        (
            "Destroy, after a cancel",
            cancelled().plans(Action::Delete).deletion(Deletion::Destroy),
            "NeedsApproval",
        ),
        ("the annotation, after a cancel", cancelled().approves(PLAN), "Start(Annotation)"),
        ("Auto, once nothing is left of a cancel", cancelled().edit(Edit::Settle), "Start(Auto)"),
    ];
    for (name, facts, expected) in rows {
        assert_eq!(brief(facts.decide()), expected, "{name}");
    }
}

#[test]
fn whether_a_running_apply_may_go_on() {
    use StopReason::*;
    let new = Facts::new;
    let asked = || new().runs(Action::Delete, Authority::Annotation);
    let replacing = || new().runs(Action::Replace, Authority::Annotation);
    let unasked = |authority| new().mode(Auto).runs(Action::Update, authority);
    let destroy = |authority| new().deletion(Deletion::Destroy).runs(Action::Delete, authority);
    let unannounced = || asked().approves(EARLIER).with(|it| it.controls.announced = None);
    let protected =
        |facts: Facts| facts.with(|it| _ = it.controls.safeguards.insert(db(), Safeguard::Protect));
    let go = || Clearance::Go(Held::new());
    let holding = |hold| Held::from([(db(), hold)]);
    let wind_down = |reason| Clearance::WindDown(reason, Held::new());
    let rows = [
        ("nothing is said", asked(), go()),
        ("another plan is approved", asked().approves(PLAN), go()),
        ("the file is edited", asked().with(|it| it.controls.revision = "other".into()), go()),
        ("deleted under Destroy", asked().deletion(Deletion::Destroy), go()),
        ("another apply is cancelled", asked().with(|it| it.controls.cancels = Some("a-other".into())), go()),
        ("not yet in the status", unannounced(), go()),
        ("withdrawn before that", unannounced().with(|it| it.controls.approves = None), wind_down(Withdrawn)),
        (
            "edited before that",
            unannounced().with(|it| it.controls.revision = "other".into()),
            wind_down(Withdrawn),
        ),
        ("gone", asked().with(|it| it.is_gone = true), Clearance::Stop(Orphaned)),
        ("made again", asked().with(|it| it.controls.uid = "other".into()), Clearance::Stop(Orphaned)),
        (
            "made again, suspended",
            asked().suspended().with(|it| it.controls.uid = "other".into()),
            Clearance::Stop(Orphaned),
        ),
        ("deleted under Retain", asked().deletion(Deletion::Retain), Clearance::Stop(Retained)),
        ("Never", replacing().mode(Never), Clearance::Stop(Observing)),
        ("Never, and taken back", asked().stopped(Observing), Clearance::Stop(Observing)),
        ("restored", asked().stopped(Restored), Clearance::Stop(Restored)),
        ("suspended", asked().suspended(), Clearance::Pause(None)),
        ("cancelled", asked().cancels(), wind_down(Cancelled)),
        ("cancelled, and taken back", asked().stopped(Cancelled), wind_down(Cancelled)),
        ("cancelled while suspended", asked().cancels().suspended(), Clearance::Stop(Cancelled)),
        ("the same, before a replacement", replacing().cancels().suspended(), Clearance::Stop(Cancelled)),
        (
            "the same, halfway through it",
            replacing().edit(Edit::Progress(db(), Progress::Removed)).cancels().suspended(),
            Clearance::Pause(Some(Cancelled)),
        ),
        (
            "cancelled and held",
            replacing().cancels().holds("db"),
            Clearance::WindDown(Cancelled, holding(Hold::Annotation)),
        ),
        ("held", asked().holds("db"), Clearance::Go(holding(Hold::Annotation))),
        ("another is held", asked().holds("other"), go()),
        (
            "held under its next id",
            asked().with(|it| _ = it.controls.held_before_move.insert("db".into())),
            Clearance::Go(holding(Hold::Annotation)),
        ),
        ("protected", protected(replacing()), Clearance::Go(holding(Hold::Protected))),
        (
            "protected, and taken back",
            replacing().edit(Edit::Safeguard(db(), Safeguard::Protect)),
            Clearance::Go(holding(Hold::Protected)),
        ),
        ("protected, in an update", protected(unasked(Authority::Auto)), go()),
        ("Auto stays", unasked(Authority::Auto), go()),
        ("Auto to SelfHeal", unasked(Authority::Auto).mode(SelfHeal), wind_down(ModeLowered)),
        ("Auto to SelfHeal, in a revert", unasked(Authority::SelfHeal).mode(SelfHeal), go()),
        ("SelfHeal to Manual", unasked(Authority::SelfHeal).mode(Manual), wind_down(ModeLowered)),
        ("a destroy", destroy(Authority::Destroy), go()),
        (
            "Destroy to Retain",
            destroy(Authority::Destroy).deletion(Deletion::Retain),
            Clearance::Stop(Retained),
        ),
        (
            "Destroy to DestroyOnApproval",
            destroy(Authority::Destroy).deletion(Deletion::DestroyOnApproval),
            wind_down(ModeLowered),
        ),
        ("the same, if approved", destroy(Authority::Annotation).deletion(Deletion::DestroyOnApproval), go()),
        (
            "a destroy with no deletion",
            destroy(Authority::Annotation).deletion(Deletion::NotRequested),
            Clearance::Stop(Restored),
        ),
        ("format 2", asked().without_owner(), go()),
        ("format 2, a destroy", destroy(Authority::Destroy).without_owner(), go()),
        (
            "format 2, made again",
            asked().without_owner().with(|it| it.controls.created = NOW + SignedDuration::from_secs(1)),
            Clearance::Stop(Orphaned),
        ),
    ];
    for (name, facts, expected) in rows {
        assert_eq!(facts.decide(), Decision::Running(expected), "{name}");
    }
}
