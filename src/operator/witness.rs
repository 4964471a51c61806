//! Who stands behind an Environment's approval and its override.
//!
//! The API server doesn't say who has written an annotation. Only the chart's admission policy makes a name in one
//! true, so the operator finds out whether that is in force, by a dry run that it has to refuse.

use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::gitops;
use crate::api::status::ApprovalResult;
use crate::api::{APPROVE, APPROVED_BY, EnvironmentObject, Ids, OVERRIDE, OVERRIDE_REASON, Signed};
use crate::approval::Signatures;
use crate::k8s::is_transient;
use crate::model::{Approver, Override};
use crate::record::{Record, Verdict};
use crate::value::text::{printable, shortened};

const ADMISSION_POLICY: &str = "'joomiz-approval'";

/// As far as it can still count, so that annotations which stay for ever cost nothing.
#[derive(Default, PartialEq)]
struct Said {
    approval: Option<String>,
    approvers: Option<Signed>,
    /// With its reason.
    overridden: Option<(Signed, String)>,
}

impl Said {
    fn on(object: &EnvironmentObject, record: &Record) -> Self {
        let annotation = |key| object.annotation(key).map(str::trim).filter(|it| !it.is_empty());
        let signed = |key| object.annotation(key).and_then(Signed::parse).filter(|it| !it.users.is_empty());
        let answered = object.status.approval.as_ref().filter(|it| it.result != ApprovalResult::Waiting);
        let approval = annotation(APPROVE)
            .filter(|id| record.apply_approved_as(id).is_none() && answered.is_none_or(|it| it.value != *id));
        let can_be_overridden = |id: &str| match record.apply_approved_as(id) {
            Some(apply) => apply.verdict == Verdict::Running && apply.consent.overridden.is_none(),
            None => approval == Some(id) || Ids::in_status(&object.status).includes(id),
        };
        Self {
            approvers: signed(APPROVED_BY).filter(|_| approval.is_some()),
            overridden: signed(OVERRIDE)
                .filter(|it| can_be_overridden(&it.id))
                .zip(annotation(OVERRIDE_REASON).map(|it| shortened(&printable(it), 300).into_owned())),
            approval: approval.map(str::to_owned),
        }
    }
}

/// Remembers its last answer.
#[derive(Default)]
pub struct Witness(Option<Box<(Said, Signatures)>>);

impl Witness {
    pub async fn signatures(
        &mut self,
        client: &Client,
        object: &EnvironmentObject,
        record: &Record,
    ) -> Result<Signatures, kube::Error> {
        let said = Said::on(object, record);
        if said == Said::default() {
            self.0 = None;
            return Ok(Signatures::default());
        }
        if let Some((_, signatures)) = self.0.as_deref().filter(|(earlier, _)| *earlier == said) {
            return Ok(signatures.clone());
        }
        let has_names = said.approvers.is_some() || said.overridden.is_some();
        let is_verified = has_names && admission_refuses_false_names(client, object).await?;
        let shown = object.status.approval.as_ref().filter(|it| Some(&it.value) == said.approval.as_ref());
        let shown = shown.map(|it| &it.consent);
        let approver = |name: &String| {
            let name = short_name(name);
            // A name that was added unchecked stays so when the policy comes into force.
            let was_unverified =
                shown.is_some_and(|it| it.approvers.iter().any(|it| it.name == name && !it.verified));
            Approver { verified: is_verified && !was_unverified, name }
        };
        let through_git = match shown {
            Some(shown) => shown.through_git.clone(),
            None if said.approval.is_some() => gitops::behind_the_approval(client, object).await,
            None => None,
        };
        let overridden = said.overridden.as_ref().map(|(Signed { id, users }, reason)| {
            (id.clone(), Override { by: short_name(&users.join(", ")), reason: reason.clone() })
        });
        let signatures = Signatures {
            approvers: said
                .approvers
                .as_ref()
                .map(|it| (it.id.clone(), it.users.iter().map(approver).collect())),
            has_an_unverified_override: overridden.is_some() && !is_verified,
            overridden: overridden.filter(|_| is_verified),
            through_git,
        };
        self.0 = Some(Box::new((said, signatures.clone())));
        Ok(signatures)
    }
}

fn short_name(name: &str) -> String {
    shortened(&printable(name), 150).into_owned()
}

async fn admission_refuses_false_names(
    client: &Client,
    object: &EnvironmentObject,
) -> Result<bool, kube::Error> {
    let api = Api::<EnvironmentObject>::namespaced(client.clone(), &object.id().namespace);
    // Anybody may write a name that is there already.
    let nobody = format!("dry-run:{:016x}", rand::random::<u64>());
    let patch = Patch::Merge(json!({"metadata": {"annotations": {APPROVED_BY: nobody}}}));
    match api.patch(&object.name_any(), &PatchParams::default().dry_run(), &patch).await {
        Err(kube::Error::Api(status)) if status.code == 403 => Ok(status.message.contains(ADMISSION_POLICY)),
        Err(error) if is_transient(&error) => Err(error),
        _ => Ok(false),
    }
}
