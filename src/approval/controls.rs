//! All that people can say to an Environment about its changes, in one place.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kube::ResourceExt;

use super::policy::Policies;
use crate::api::holds::Holds;
use crate::api::{APPROVE, ApprovalMode, CANCEL, DeletionPolicy, EnvironmentObject, EnvironmentSpec};
use crate::config::{File, Inputs};
use crate::model::{Approver, Consent, Override, PlanId, PreviewId, ResourceId, ThroughGit};
use crate::record::Safeguard;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Deletion {
    #[default]
    NotRequested,
    /// It is being deleted, and its resources stay.
    Retain,
    DestroyOnApproval,
    Destroy,
}

impl Deletion {
    pub fn destroys(self) -> bool {
        matches!(self, Self::DestroyOnApproval | Self::Destroy)
    }
}

/// Who stands behind the annotations. Each part comes with the id that it is for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signatures {
    pub approvers: Option<(String, Vec<Approver>)>,
    /// Of the approval annotation as it is.
    pub through_git: Option<ThroughGit>,
    pub overridden: Option<(String, Override)>,
    pub has_an_unverified_override: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Controls {
    pub uid: String,
    pub created: Timestamp,
    pub deletion: Deletion,
    pub mode: ApprovalMode,
    pub is_suspended: bool,
    pub approves: Option<PlanId>,
    /// In its place, the annotation may have the id from a Preview.
    pub approves_preview: Option<PreviewId>,
    pub signatures: Signatures,
    /// Those that select the Environment.
    pub policies: Policies,
    /// One of their rules would keep the running apply from starting now.
    pub is_apply_denied: bool,
    /// The id of the apply that is to be cancelled.
    pub cancels: Option<String>,
    /// The ids in the hold annotation whose holds are in force.
    pub held: BTreeSet<String>,
    /// Those whose holds have run out.
    pub lapsed: BTreeSet<String>,
    /// The old ids of those, where the file moves them. A running apply and a destroy know only these.
    pub held_before_move: BTreeSet<String>,
    /// What the file says against losing each object, under its old ids too.
    pub safeguards: BTreeMap<ResourceId, Safeguard>,
    pub revision: String,
    /// The id of the last apply that the status has shown.
    pub announced: Option<String>,
    /// Why `spec.dependsOn` is not met, if it isn't.
    pub unmet_dependency: Option<String>,
    /// Names the Environments that use its outputs, if any do.
    pub consumers: Option<String>,
}

impl Controls {
    /// Without signatures and policies.
    pub fn of(
        object: &EnvironmentObject,
        spec: &EnvironmentSpec,
        file: &File,
        inputs: &Inputs,
        now: Timestamp,
    ) -> Self {
        let deletion = match spec.deletion_policy {
            _ if object.metadata.deletion_timestamp.is_none() => Deletion::NotRequested,
            DeletionPolicy::DestroyOnApproval if object.has_finalizer() => Deletion::DestroyOnApproval,
            DeletionPolicy::Destroy if object.has_finalizer() => Deletion::Destroy,
            _ => Deletion::Retain,
        };
        let (held, lapsed) = Holds::of(object).at(now);
        let guarded = file.resources.iter().filter(|(_, resource)| resource.lifecycle.prevent_destroy);
        let guarded = guarded.map(|(id, _)| id).chain(&file.protected_instances);
        let protected = guarded.map(|id| (id.clone(), Safeguard::Protect));
        let leaving = file.handovers.forgotten.iter().map(|id| (id.clone(), Safeguard::Leave));
        let mut safeguards: BTreeMap<_, _> = protected.chain(leaving).collect();
        let mut held_before_move = BTreeSet::new();
        for (old, (_, new)) in &file.handovers.moved {
            if new.is_among(&held) {
                held_before_move.insert(old.to_string());
            }
            if let Some(&safeguard) = safeguards.get(new)
                && !file.resources.contains_key(old)
            {
                safeguards.insert(old.clone(), safeguard);
            }
        }
        Self {
            uid: object.uid().unwrap_or_default(),
            created: object.creation_timestamp().map(|time| time.0).unwrap_or_default(),
            deletion,
            mode: spec.approval,
            is_suspended: spec.suspend,
            approves: object.annotation(APPROVE).and_then(|value| value.trim().parse().ok()),
            cancels: object.annotation(CANCEL).map(|value| value.trim().to_owned()),
            approves_preview: object.annotation(APPROVE).and_then(|value| value.trim().parse().ok()),
            signatures: Signatures::default(),
            policies: Policies::default(),
            is_apply_denied: false,
            held,
            lapsed,
            held_before_move,
            safeguards,
            revision: file.revision(&inputs.vars),
            announced: object.status.last_apply.as_ref().map(|apply| apply.id.clone()),
            unmet_dependency: inputs.links.unmet_dependency.clone(),
            consumers: inputs.links.name_consumers(|_| true),
        }
    }

    /// A plan goes by its own id, and by that of the `preview` which is known to stand for it.
    pub fn override_of(&self, plan: &str, preview: Option<&str>) -> Option<&Override> {
        let (id, given) = self.signatures.overridden.as_ref()?;
        Some(given).filter(|_| id == plan || Some(&**id) == preview)
    }

    /// For a plan that the annotation approves.
    pub fn consent_to(&self, plan: &str, preview: Option<&str>) -> Consent {
        let approvers =
            self.signatures.approvers.as_ref().filter(|(id, _)| id == plan || Some(&**id) == preview);
        Consent {
            approvers: approvers.map(|(_, all)| all.clone()).unwrap_or_default(),
            through_git: self.signatures.through_git.clone(),
            preview: preview.map(str::to_owned),
            overridden: self.override_of(plan, preview).cloned(),
        }
    }
}
