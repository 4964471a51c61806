//! An Environment's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::link::Link;
use crate::model::Consent;
use crate::plan::document::Omitted;
use crate::plan::rules::RuleResult;
use crate::plan::{StateSummary, StepSummary};
use crate::record::OutputNames;

/// What Joomiz last saw. It stays under 64 KiB: counts are exact, and lists and texts may be cut.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentStatus {
    /// The generation that this status describes, or -1 before Joomiz has seen the object.
    pub observed_generation: i64,
    /// The first that applies of Deleting, Suspended, Invalid, Applying, Failed, Drifted, ChangesPending, Incomplete and InSync. Pending before the first plan.
    pub phase: Phase,
    /// Ready: the file is applied and nothing is absent. Reconciling: an apply runs, or the file waits for one. Stalled: a person has to fix something. Drifted: reality differs from the record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// How reality differs from what Joomiz last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    /// The changes that take reality to the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// What became of the annotation joomiz.io/approve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Why spec.approval or spec.deletionPolicy has not applied the plan unasked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_approval: Option<AutoApproval>,
    /// Why the plan can't start, even with an approval: an ApplyPolicy, spec.dependsOn, or the consumers of one that is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    /// There if any ApplyPolicy selects the Environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Box<PolicyStatus>>,
    /// The Environments whose outputs this one uses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<Link>,
    /// What was fetched for the file and its modules. Those with a message come first, and there are up to 20.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<UsedSource>,
    /// The Terraform states that the file observes or imports. Those with a message come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<StateSummary>,
    /// A digest of the parsed file without its vars, which sameFile in spec.dependsOn compares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_revision: Option<String>,
    /// The file's checks, the failed ones first. A failed check is only a warning.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// The newest apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_apply: Option<LastApply>,
    /// The last ten applies, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<PastApply>,
    /// The last changes to the outputs Secret, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output_changes: Vec<OutputChange>,
    /// Where the operator has its Lease, by which a client can tell whether it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator_namespace: Option<String>,
    /// When reality was last read. While nothing else changes, it is written only every ten minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_refresh_time: Option<Time>,
    /// There while no refresh has ended for three intervals, with the time of the last one. Drift and plan may be out of date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_since: Option<Time>,
    /// The last value of the annotation joomiz.io/refresh that a refresh has answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_refresh: Option<String>,
    /// Stands for the drift that the history has as open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logged_drift: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    /// The first ten ApplyPolicies that select the Environment.
    pub names: Vec<String>,
    /// What keeps the plan from starting, or the apply from going on: Denied, AwaitingApprovers, Frozen or AwaitingWindow. waitingFor has it in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub barrier: Option<BarrierReason>,
    /// When the awaited window opens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// The longest of their minInterval, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_interval_seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum BarrierReason {
    Denied,
    AwaitingApprovers,
    Frozen,
    AwaitingWindow,
}

impl EnvironmentStatus {
    /// Leaves nothing that could be approved.
    pub fn retire_ids(&mut self) {
        if let Some(plan) = &mut self.plan {
            plan.retire_id();
        }
        if let Some(drift) = &mut self.drift {
            drift.retire_id();
        }
    }

    pub fn barrier(&self) -> Option<BarrierReason> {
        self.policy.as_ref()?.barrier
    }

    /// The approval that waits for this plan, by its own id or by a Preview's.
    pub fn waiting_approval_of(&self, plan: &str) -> Option<&Approval> {
        let waiting = self.approval.as_ref().filter(|it| it.result == ApprovalResult::Waiting);
        waiting.filter(|it| it.value == plan || it.plan.as_deref() == Some(plan))
    }

    /// How often reality is read, for an Environment that has asked for this.
    pub fn interval(&self, asked: kube::core::Duration) -> std::time::Duration {
        let least = self.policy.as_ref().and_then(|it| it.min_interval_seconds).unwrap_or(0);
        std::time::Duration::from_secs(least.unsigned_abs()).max(asked.into())
    }

    pub fn running_apply(&self) -> Option<&LastApply> {
        self.last_apply.as_ref().filter(|apply| apply.result == ApplyResult::Running)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Deleting,
    Suspended,
    Invalid,
    Applying,
    Failed,
    Drifted,
    ChangesPending,
    Incomplete,
    InSync,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    /// How many resources are changed or absent.
    pub count: i64,
    /// How many of those are only observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<i64>,
    /// How many resources could not be read.
    pub unchecked: i64,
    /// The value for the annotation joomiz.io/approve that takes this drift into the record and changes nothing real.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accept_id: Option<String>,
    /// Ties that id to the whole drift.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accept_seal: Option<String>,
    /// The resources that are changed, absent or unchecked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<DriftedResource>,
    /// The settings that hold a reference, and so are not compared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_compared: Vec<NotCompared>,
    /// The settings of observed resources in which their state is stale, since other resources have filled them in. What those account for is no drift.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub baseline: Vec<Baseline>,
    /// Whether a list here was cut.
    #[serde(default)]
    pub truncated: bool,
}

impl Drift {
    pub fn retire_id(&mut self) {
        (self.accept_id, self.accept_seal) = Default::default();
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftedResource {
    /// The resource's id in the file.
    pub id: String,
    /// Its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// changed, absent, or unchecked if it could not be read.
    pub state: DriftState,
    /// When this state was first seen.
    pub since: Time,
    /// Who made the change, where the backend knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<String>,
    /// Why it is unchecked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The settings that differ.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<DriftedSetting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum DriftState {
    Changed,
    Absent,
    Unchecked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftedSetting {
    /// The setting, such as parameters.work_mem.
    pub path: String,
    /// The same with the items of lists by name, such as env[HOST].value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_path: Option<String>,
    /// The recorded value. Left out if it is unset or hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded: Option<String>,
    /// The real value. Left out if it is unset, text or sensitive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub real: Option<String>,
    /// Which of the two is left out because it is unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unset: Option<DriftSide>,
    /// Whether both values are hidden as sensitive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// Who changed this setting, if several have changed the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum DriftSide {
    Recorded,
    Real,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NotCompared {
    /// The resource's id in the file.
    pub id: String,
    /// The paths of its settings that hold a reference.
    pub settings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    /// The observed resource's id.
    pub id: String,
    /// The names of its settings that others have filled in.
    pub settings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The value for the annotation joomiz.io/approve. Only there when there is something to approve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Ties the id to the plan's whole content, without giving any of it away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seal: Option<String>,
    /// While this plan is incomplete: the last complete one, whose approval would wait for the reads to work again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<SealedId>,
    /// A digest of the parsed file and its vars. Comments and layout don't move it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The changes in brief: + create, ~ update, - delete, -/+ and +/- replace, <= read, and other actions by name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub summary: String,
    /// Whether it deletes or replaces anything.
    pub destructive: bool,
    /// Whether something could not be read or planned.
    pub incomplete: bool,
    /// Whether the text or a list here was cut.
    pub truncated: bool,
    /// The plan, for people. One that is too long comes in its short form.
    pub text: String,
    /// The short form: the summary and warnings first, and then only what changes. Left out if there is no room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// The Secret that holds the text in full and with real text shown, if anything is cut or hidden here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
    /// Lets the command line tell that nobody else has written that Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_digest: Option<String>,
    /// The resources that would change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// The resources whose changes a hold keeps out of the plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<String>,
    /// How many resources are held back, held and deferred, such as: 1 held, 2 deferred.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub omitted_summary: String,
    /// Those resources, by their root cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<Omitted>,
    /// The changes to the outputs Secret that have not taken effect.
    #[serde(default, skip_serializing_if = "OutputNames::is_empty")]
    pub outputs: OutputNames,
    /// The rules of ApplyPolicies that have matched, or that wait for unknown values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleResult>,
    /// Why the file is invalid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<FileError>,
}

impl Plan {
    /// The text stands in where a status has no room for both forms.
    pub fn short_form(&self) -> &str {
        self.diff.as_ref().unwrap_or(&self.text)
    }

    /// Whether a rule asks for named approvers.
    pub fn needs_approvers(&self) -> bool {
        self.rules.iter().any(|it| it.approvers.is_some() && !it.undecided)
    }

    /// Its text goes on naming the id.
    pub fn retire_id(&mut self) {
        (self.id, self.seal, self.complete) = Default::default();
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SealedId {
    /// The plan's id.
    pub id: String,
    /// Ties the id to the plan's whole content.
    pub seal: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// The resource's id in the file.
    pub id: String,
    /// Its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// What would happen to it.
    pub action: Action,
    /// Whether a replacement creates the new object before it deletes the old one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub creates_first: bool,
    /// The id of the object that is imported first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imports: Option<String>,
    /// The id from which it is moved first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// Whether its prevent-destroy is lifted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unprotects: bool,
    /// The settings that would change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<ChangedSetting>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChangedSetting {
    /// The setting, such as parameters.work_mem.
    pub path: String,
    /// The same with the items of lists by name, such as env[HOST].value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub named_path: Option<String>,
    /// Its value as the plan's text has it. Left out if it is unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    /// Its value after the apply, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// Whether no update can make this change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forces_replacement: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Delete,
    Replace,
    Read,
    Import,
    Move,
    Forget,
    Unprotect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// Its name in the file.
    pub name: String,
    /// Passed, Failed, or Unknown while its value is.
    pub result: CheckResult,
    /// Why it has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum CheckResult {
    Passed,
    Failed,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoApproval {
    /// NeedsApproval or BackingOff.
    pub reason: AutoApprovalReason,
    /// The cause.
    pub message: String,
    /// When the backing off ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_time: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum AutoApprovalReason {
    NeedsApproval,
    BackingOff,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UsedSource {
    /// As an AllowedSource's globs see it.
    pub source: String,
    /// The commit, the version or the digest that is in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Why it can't be fetched just now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileError {
    /// The file of a module, after its source and //. Left out for the Environment's own joomiz.yaml.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line within the file, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<i64>,
    /// The column, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<i64>,
    /// The cause.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    /// The annotation's value.
    pub value: String,
    /// Accepted, Waiting or Rejected.
    pub result: ApprovalResult,
    /// Why, and what to do next.
    pub message: String,
    #[serde(flatten)]
    pub consent: Box<Consent>,
    /// For a Preview's id: the id of the real plan, once that is known to be the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ApprovalResult {
    Accepted,
    Waiting,
    Rejected,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastApply {
    /// The apply's id.
    pub id: String,
    /// The id of the plan that it carries out.
    pub plan: String,
    /// Running, Succeeded or Failed.
    pub result: ApplyResult,
    /// Why it was stopped before its end, if it was. Its result is then Failed, unless no step was left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<StopReason>,
    /// How many steps it has.
    #[serde(default)]
    pub steps: i64,
    /// How many of them have ended.
    #[serde(default)]
    pub ended: i64,
    /// The steps, by id. If it has fewer entries than `steps`, it is cut: failed steps are kept first, then the others that have ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub progress: Vec<StepSummary>,
    /// The report, with a line for each resource.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PastApply {
    /// The apply's id.
    pub id: String,
    /// The id of the plan that it carried out.
    pub plan: String,
    /// The revision of the file.
    pub revision: String,
    /// The plan's changes in brief.
    pub summary: String,
    /// Running, Succeeded or Failed.
    pub result: ApplyResult,
    /// Whether spec.approval or spec.deletionPolicy let it go ahead, and not the annotation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unasked: bool,
    /// Why it was stopped before its end, if it was. Its result is then Failed, unless no step was left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<StopReason>,
    /// When the approval was accepted.
    pub start_time: Time,
    /// When the last step ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputChange {
    /// When it took effect.
    pub time: Time,
    /// The revision of the file.
    pub revision: String,
    /// The keys that were added (+), changed (~) and removed (-).
    pub summary: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ApplyResult {
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum StopReason {
    Cancelled,
    Withdrawn,
    ModeLowered,
    Denied,
    Observing,
    Retained,
    Orphaned,
    Restored,
}
