//! The rows that ApplyPolicies, Previews' ids and lapsed holds add to the table.

use serde_json::{Value as Json, json};

use super::*;
use crate::approval::{Policies, Policy};
use crate::model::{Approver, EnvironmentId, Override};

const PREVIEW: &str = "v-0000000001";

fn policies(specs: &[Json]) -> Policies {
    let policy = |spec: &Json| {
        Arc::new(Policy::new("p", serde_json::from_value(spec.clone()).map_err(|it| it.to_string())))
    };
    Policies(specs.iter().map(policy).collect())
}

fn rule(when: &str, then: &str) -> Json {
    json!({"rules": [{"name": "r", "when": when, "then": then, "approvers": (then == "RequireApprovers").then_some(2)}]})
}

/// `NOW` is at 08:00 UTC.
fn window(schedule: &str) -> Json {
    json!({"windows": [{"schedule": schedule, "duration": "1h"}]})
}

impl Facts {
    fn under(mut self, spec: Json) -> Self {
        self.controls.policies = policies(&[spec]);
        if let Some(plan) = &mut self.plan {
            plan.rules = self.controls.policies.judge(&EnvironmentId::new("shop", "test"), plan);
        }
        self
    }

    fn signed(self, id: &str, verified: &[bool]) -> Self {
        let approvers =
            verified.iter().enumerate().map(|(n, it)| Approver { name: n.to_string(), verified: *it });
        self.with(|it| it.controls.signatures.approvers = Some((id.to_owned(), approvers.collect())))
    }

    fn overridden(self, id: &str) -> Self {
        let given = Override { by: String::new(), reason: String::new() };
        self.with(|it| it.controls.signatures.overridden = Some((id.to_owned(), given)))
    }

    fn approves_preview(self, is_the_same: bool) -> Self {
        self.with(|it| {
            it.controls.approves_preview = PREVIEW.parse().ok();
            it.previewed_as = PREVIEW.parse().ok().filter(|_| is_the_same);
        })
    }

    fn lapsed(self, id: &str) -> Self {
        self.with(|it| _ = it.controls.lapsed.insert(id.to_owned()))
    }
}

#[test]
fn whether_a_policy_lets_a_change_start() {
    let new = Facts::new;
    let approved = || new().approves(PLAN);
    let reverts = || new().change(|it| it.is_revert = true);
    let destroy = || new().plans(Action::Delete).deletion(Deletion::Destroy);
    let freeze = || json!({"freeze": {"reason": "year end"}});
    let two = || rule("true", "RequireApprovers");
    let used = |facts: Facts| {
        let facts = facts.runs(Action::Update, Authority::Annotation).succeeded();
        facts.with(|it| it.record.applies[0].consent.preview = Some(PREVIEW.to_owned()))
    };
    let rows = [
        ("a freeze", approved().under(freeze()), "Frozen"),
        ("a freeze, unasked", new().mode(Auto).under(freeze()), "Frozen"),
        ("a freeze, and a destroy", destroy().under(freeze()), "Frozen"),
        ("a freeze, and the drift", new().approves(DRIFT).under(freeze()), "Accept"),
        ("an override", approved().under(freeze()).overridden(PLAN), "Start(Annotation)"),
        ("an override, unasked", new().mode(Auto).under(freeze()).overridden(PLAN), "Start(Auto)"),
        ("an override is no approval", new().under(freeze()).overridden(PLAN), "Wait"),
        ("another plan's override", approved().under(freeze()).overridden(EARLIER), "Frozen"),
        ("an open window", approved().under(window("30 7 * * *")), "Start(Annotation)"),
        ("a window that has just closed", approved().under(window("0 7 * * *")), "AwaitingWindow"),
        ("an invalid window", approved().under(window("0 25 * * *")), "AwaitingWindow"),
        ("a window, overridden", approved().under(window("0 7 * * *")).overridden(PLAN), "Start(Annotation)"),
        ("an unreadable spec", approved().under(json!({"windows": 1})), "Frozen"),
        ("a rule denies", approved().under(rule("true", "Deny")), "Denied"),
        ("no override passes that", approved().under(rule("true", "Deny")).overridden(PLAN), "Denied"),
        ("a rule fails", approved().under(rule("plan.changes[7].id == 1", "Deny")), "Denied"),
        ("an invalid rule", approved().under(rule("(", "Deny")), "Denied"),
        ("a rule doesn't match", approved().under(rule("plan.destructive", "Deny")), "Start(Annotation)"),
        ("a rule denies a destroy", destroy().under(rule("plan.destructive", "Deny")), "Denied"),
        ("a rule warns", new().mode(Auto).under(rule("true", "Warn")), "Start(Auto)"),
        ("a quorum, unnamed", approved().under(two()), "AwaitingApprovers"),
        ("a quorum, one name", approved().under(two()).signed(PLAN, &[true]), "AwaitingApprovers"),
        (
            "a quorum, one unverified",
            approved().under(two()).signed(PLAN, &[true, false]),
            "AwaitingApprovers",
        ),
        (
            "a quorum for another plan",
            approved().under(two()).signed(EARLIER, &[true, true]),
            "AwaitingApprovers",
        ),
        ("a quorum", approved().under(two()).signed(PLAN, &[true, true]), "Start(Annotation)"),
        ("names, and no approval", new().under(two()).signed(PLAN, &[true, true]), "Wait"),
        ("a quorum, unasked", new().mode(Auto).under(two()), "NeedsApproval"),
        ("a quorum, and a destroy", destroy().under(two()), "NeedsApproval"),
        (
            "Auto is not allowed",
            new().mode(Auto).under(json!({"approvalModes": ["SelfHeal"]})),
            "NeedsApproval",
        ),
        (
            "its reverts are",
            reverts().mode(Auto).under(json!({"approvalModes": ["SelfHeal"]})),
            "Start(SelfHeal)",
        ),
        ("only Never is allowed", approved().under(json!({"approvalModes": ["Never"]})), "Denied"),
        (
            "Destroy is not allowed",
            destroy().under(json!({"deletionPolicies": ["DestroyOnApproval"]})),
            "NeedsApproval",
        ),
        ("only Retain is", destroy().approves(PLAN).under(json!({"deletionPolicies": ["Retain"]})), "Denied"),
        (
            "that is no other plan's matter",
            approved().under(json!({"deletionPolicies": ["Retain"]})),
            "Start(Annotation)",
        ),
        ("the previewed plan", new().approves_preview(true), "Start(Annotation)"),
        ("another plan", new().approves_preview(false), "Wait"),
        ("a used Preview", used(new()).approves_preview(true), "Wait"),
        ("a Preview, and a freeze", new().approves_preview(true).under(freeze()), "Frozen"),
        (
            "a Preview, and a quorum",
            new().approves_preview(true).under(two()).signed(PREVIEW, &[true, true]),
            "Start(Annotation)",
        ),
        ("a lapsed hold", reverts().mode(SelfHeal).lapsed("db"), "NeedsApproval"),
        ("a lapsed hold on all", new().mode(Auto).lapsed("*"), "NeedsApproval"),
        ("a lapsed hold on another", new().mode(Auto).lapsed("other"), "Start(Auto)"),
        ("a lapsed hold, approved", approved().lapsed("db"), "Start(Annotation)"),
    ];
    for (name, facts, expected) in rows {
        assert_eq!(brief(facts.decide()), expected, "{name}");
    }
}

#[test]
fn whether_a_policy_lets_an_apply_go_on() {
    let runs = |authority| Facts::new().mode(Auto).runs(Action::Update, authority);
    let asked = || runs(Authority::Annotation);
    let freeze = || json!({"freeze": {"reason": "year end"}});
    let given = Override { by: String::new(), reason: String::new() };
    let go = Clearance::Go(Held::new());
    let rows = [
        ("a freeze", asked().under(freeze()), Clearance::Pause(None)),
        ("an override", asked().under(freeze()).overridden(EARLIER), go.clone()),
        ("a recorded override", asked().under(freeze()).edit(Edit::Override(given)), go.clone()),
        ("a cancel in a freeze", asked().under(freeze()).cancels(), Clearance::Stop(StopReason::Cancelled)),
        ("a window has closed", asked().under(window("0 7 * * *")), go.clone()),
        ("a lapsed hold", asked().lapsed("db"), go),
        (
            "a lapsed hold, unasked",
            runs(Authority::Auto).lapsed("db"),
            Clearance::Go([(db(), Hold::Annotation)].into()),
        ),
        (
            "a new rule forbids it",
            Facts { controls: Controls { is_apply_denied: true, ..asked().controls }, ..asked() },
            Clearance::WindDown(StopReason::Denied, Held::new()),
        ),
        (
            "its mode is no longer allowed",
            runs(Authority::Auto).under(json!({"approvalModes": ["Manual"]})),
            Clearance::WindDown(StopReason::ModeLowered, Held::new()),
        ),
    ];
    for (name, facts, expected) in rows {
        assert_eq!(facts.decide(), Decision::Running(expected), "{name}");
    }
}

#[test]
fn the_windows_of_all_policies_have_to_meet() {
    let later = |hours| Some(NOW + SignedDuration::from_hours(hours));
    assert_eq!(policies(&[window("0 9,12 * * *"), window("0 10,12 * * *")]).opening(NOW), later(4));
    assert_eq!(policies(&[window("0 9 * * *"), window("0 10 * * *")]).opening(NOW), None);
    assert_eq!(policies(&[window("0 8 * * *"), json!({})]).closing(NOW), later(1));
}

#[test]
fn a_policy_outlasts_the_label_until_its_selector_changes() {
    let selecting = |stage| policies(&[json!({"environmentSelector": {"matchLabels": {"stage": stage}}})]);
    let labelled = [("stage".to_owned(), "production".to_owned())].into();
    let selects =
        |all: Policies, record: &Record| !all.for_environment(&[&Default::default()], record).0.is_empty();
    let mut record = Record::default();
    assert!(!selects(selecting("production"), &record));
    for edit in selecting("production").for_environment(&[&labelled], &record).bindings(&record) {
        record.edit(edit);
    }
    assert!(selects(selecting("production"), &record) && !selects(selecting("test"), &record));
}
