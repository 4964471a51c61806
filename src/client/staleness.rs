//! Whether an operator still keeps an Environment's status up to date.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, ResourceExt};

use super::Remote;
use crate::api::{EnvironmentObject, HEARTBEAT, OPERATOR_NAMESPACE};
use crate::k8s::election::lease_name;

/// For clocks that differ, and for an operator that has just started.
const GRACE: SignedDuration = SignedDuration::from_mins(5);

/// Remembers for each Lease whether an operator holds it. None if it can't be read.
#[derive(Default)]
pub struct Operators(HashMap<(String, String), Option<bool>>);

impl Operators {
    /// Whether any Lease that it has looked at has no holder.
    pub fn has_missed_one(&self) -> bool {
        self.0.values().any(|is_held| *is_held == Some(false))
    }

    /// Why the status may be out of date, if it may.
    pub async fn staleness(&mut self, remote: &Remote, environment: &EnvironmentObject) -> Option<String> {
        let status = &environment.status;
        let namespace = status.operator_namespace.as_deref().unwrap_or(OPERATOR_NAMESPACE);
        let name = lease_name(environment.shard().map(String::as_str));
        let key = (namespace.to_owned(), name.clone());
        if !self.0.contains_key(&key) {
            self.0.insert(key.clone(), is_held(&Api::namespaced(remote.client(), namespace), &name).await);
        }
        // An operator that doesn't name its namespace may have another.
        if self.0[&key] == Some(false)
            && (status.operator_namespace.is_some() || status.conditions.is_empty())
        {
            return Some(format!("no operator serves it: nobody holds the Lease {namespace}/{name}"));
        }
        let spec = environment.spec.as_ref().ok()?;
        if spec.suspend {
            return Some("it is suspended".to_owned());
        }
        if status.running_apply().is_some() && status.barrier().is_some() {
            return Some("a freeze has paused its apply".to_owned());
        }
        if let Some(since) = &status.unread_since {
            return Some(format!("its refresh is overdue, and none has ended since {}", since.0));
        }
        let last = status.last_refresh_time.as_ref().or(environment.metadata.creation_timestamp.as_ref())?;
        let interval =
            SignedDuration::try_from(status.interval(spec.interval)).unwrap_or(SignedDuration::MAX);
        let is_overdue = Timestamp::now().duration_since(last.0)
            > interval.saturating_mul(2).saturating_add(HEARTBEAT + GRACE);
        if is_overdue && status.running_apply().is_none() {
            return Some(format!("no operator has read it since {}", last.0));
        }
        None
    }
}

async fn is_held(api: &Api<Lease>, name: &str) -> Option<bool> {
    let Some(lease) = api.get_opt(name).await.ok()? else { return Some(false) };
    let spec = lease.spec.as_ref()?;
    if spec.holder_identity.as_deref().is_none_or(str::is_empty) {
        return Some(false);
    }
    let duration = SignedDuration::from_secs(spec.lease_duration_seconds?.into());
    if Timestamp::now().duration_since(spec.renew_time.as_ref()?.0).abs() < duration / 3 {
        return Some(true);
    }
    // The two clocks may differ, so only a renewal that fails to come is proof.
    tokio::time::sleep((duration / 3).unsigned_abs()).await;
    Some(
        api.get_opt(name)
            .await
            .ok()?
            .is_some_and(|again| again.resource_version() != lease.resource_version()),
    )
}
