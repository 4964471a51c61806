//! What all requests share.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::live::{Link, Live};
use super::rights::{Permission, Right, Rights};
use super::row::Row;
use crate::api::details::PlanStatus;
use crate::api::status::BarrierReason;
use crate::client::{self, Remote};
use crate::model::EnvironmentId;

const PLANS_KEPT: usize = 4;

/// Its digest, and whether it has real text.
type PlanKey = (String, bool);

pub struct Site {
    pub live: Live,
    rights: Rights,
    /// The last that were read from Secrets.
    plans: Mutex<VecDeque<(PlanKey, Arc<PlanStatus>)>>,
}

/// Drift and plan, as whole as the user may have them.
pub struct Found {
    pub status: Arc<PlanStatus>,
    /// Why there is no more than the status has, if more was wanted.
    pub lack: Option<String>,
}

impl Site {
    pub fn new(remote: Remote) -> Self {
        Self { live: Live::new(remote), rights: Rights::default(), plans: Mutex::default() }
    }

    pub async fn may(&self, id: &EnvironmentId, rights: &[Right]) -> Permission {
        if self.live.read().link != Link::Live {
            return Err("The page is out of touch with the cluster.".to_owned());
        }
        let remote = self.live.remote(&id.namespace);
        for right in rights {
            self.rights.check(&remote, &id.name, *right).await?;
        }
        Ok(())
    }

    /// Of the plan that waits.
    pub async fn may_approve(&self, row: &Row) -> Permission {
        if row.object.status.barrier() == Some(BarrierReason::Denied) {
            return Err("A policy denies this plan.".to_owned());
        }
        self.may(&row.id, &[Right::Approve, Right::Edit]).await
    }

    /// None if the Environment has no plan.
    pub async fn found(&self, row: &Row, shows_real: bool) -> Option<Found> {
        let status = &row.object.status;
        let (drift, plan) = status.drift.clone().zip(status.plan.clone())?;
        let wants_more = shows_real || plan.truncated || drift.truncated;
        let more = match plan.secret_digest.clone().filter(|_| wants_more) {
            Some(digest) => self.read_in_full(row, (digest, shows_real)).await.map_err(Some),
            None => Err(None),
        };
        Some(match more {
            Ok(status) => Found { status, lack: None },
            Err(lack) => {
                Found { status: Arc::new(PlanStatus { drift, plan, checks: status.checks.clone() }), lack }
            }
        })
    }

    async fn read_in_full(&self, row: &Row, key: PlanKey) -> Result<Arc<PlanStatus>, String> {
        self.may(&row.id, &[Right::ReadSecrets]).await?;
        if let Some((_, known)) = self.plans.lock().iter().find(|(other, _)| *other == key) {
            return Ok(known.clone());
        }
        let mut failure = None;
        let remote = self.live.remote(&row.id.namespace);
        let whole = client::plan_status(&remote, row.object.status.clone(), key.1, |error| {
            failure = Some(client::message(error))
        })
        .await;
        let whole = Arc::new(whole.map_err(|error| client::message(&error))?);
        failure.map_or(Ok(()), Err)?;
        let mut plans = self.plans.lock();
        plans.push_front((key, whole.clone()));
        plans.truncate(PLANS_KEPT);
        Ok(whole)
    }
}
