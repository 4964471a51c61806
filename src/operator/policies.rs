//! ApplyPolicies: the controller that keeps the registry in step with them, and how an Environment asks for its own.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::ListParams;
use kube::runtime::watcher::Event;
use kube::{Api, ResourceExt};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::sources::Labels;
use super::{Operator, ready};
use crate::allowance::{self, Crowded};
use crate::api::{ApplyPolicy, Lenient};
use crate::approval::{Policies, Policy};
use crate::k8s::watch::{Listed, events};
use crate::k8s::{describe, is_unserved};
use crate::model::EnvironmentId;
use crate::plan::PlanOutcome;
use crate::plan::rules::Answer;
use crate::record::Record;
use crate::status::conditions::Statement;

type Object = Lenient<ApplyPolicy>;

/// Returns once the registry holds the policies that exist, since no apply may start before that.
pub async fn start(operator: Arc<Operator>) -> AbortOnDropHandle<()> {
    let (started, has_started) = oneshot::channel();
    let is_listable = ready::is_listable::<Object>(&operator).await;
    let task = AbortOnDropHandle::new(tokio::spawn(run(operator, is_listable.then_some(started))));
    _ = has_started.await;
    task
}

async fn run(operator: Arc<Operator>, mut started: Option<oneshot::Sender<()>>) {
    let mut events = events(Api::<Object>::all(operator.cluster.watches.clone()));
    let mut listed = Listed::default();
    let mut is_behind = false;
    loop {
        let mut is_listed_anew = false;
        tokio::select! {
            Some(event) = events.next() => {
                is_listed_anew = matches!(event, Event::InitDone);
                listed.follow(event);
            }
            () = tokio::time::sleep(Duration::from_secs(2)), if is_behind => {}
        }
        if !listed.is_complete() {
            continue;
        }
        let known = operator.registry.borrow().policies.clone();
        let policies = Arc::new(read(listed.objects.values(), &known));
        if is_listed_anew || policies != known {
            operator.registry.send_modify(|registry| registry.policies = policies.clone());
        }
        drop(started.take());
        is_behind = false;
        for (object, policy) in listed.objects.values_mut().zip(&policies.0) {
            let statement = match &policy.faults[..] {
                [] => Statement::yes("InForce", "It holds for the Environments that it selects."),
                faults => Statement::no("InvalidSpec", faults.join(" ")),
            };
            let api = Api::all(operator.cluster.requests.clone());
            if let Err(error) = ready::report(&operator, &api, object, statement).await {
                tracing::warn!(
                    "the status of the ApplyPolicy {} can't be written: {}",
                    policy.name,
                    describe(&error)
                );
                is_behind = true;
            }
        }
    }
}

/// Those that are `known` already are not parsed again.
pub fn read<'a>(objects: impl IntoIterator<Item = &'a Object>, known: &Policies) -> Policies {
    let policy = |object: &Object| {
        let name = object.name_any();
        let same = known.0.iter().find(|it| it.name == name && object.spec.as_ref() == Ok(&it.spec));
        same.cloned().unwrap_or_else(|| Arc::new(Policy::new(&name, object.spec.clone())))
    };
    Policies(objects.into_iter().map(policy).collect())
}

/// The policies as one Environment knows them.
#[derive(Default)]
pub struct PolicyCache {
    /// While the watch lags: the registry's, and what the API server had instead.
    ahead: Option<(Arc<Policies>, Arc<Policies>)>,
    /// The namespace's, as of the last `load`.
    loaded: Policies,
}

impl PolicyCache {
    fn all(&self, operator: &Operator) -> Arc<Policies> {
        let watched = operator.registry.borrow().policies.clone();
        match &self.ahead {
            Some((behind, listed)) if Arc::ptr_eq(behind, &watched) => listed.clone(),
            _ => watched,
        }
    }

    /// `labels` are the namespace's.
    pub fn load(&mut self, operator: &Operator, labels: &Labels) -> &Policies {
        self.loaded = self.all(operator).for_namespace(labels);
        &self.loaded
    }

    pub fn has_changed(&self, operator: &Operator, labels: &Labels) -> bool {
        self.all(operator).for_namespace(labels) != self.loaded
    }

    /// Asks the API server, so that no change is sent after a freeze that the watch has yet to show.
    pub async fn reload(&mut self, operator: &Operator) -> Result<(), kube::Error> {
        let api = Api::<Object>::all(operator.cluster.requests.clone());
        loop {
            let watched = operator.registry.borrow().policies.clone();
            let listed = match api.list(&ListParams::default()).await {
                Ok(list) => read(&list.items, &watched),
                Err(error) if is_unserved(&error) => return Ok(()),
                Err(error) => return Err(error),
            };
            // If the watch has moved meanwhile, nobody can tell which of the two is newer.
            let now = operator.registry.borrow().policies.clone();
            if Arc::ptr_eq(&now, &watched) || *now == listed {
                self.ahead = (*now != listed).then(|| (now, Arc::new(listed)));
                return Ok(());
            }
        }
    }
}

/// Puts the results of the rules into the plan. Past the file's allowance, all count as matched.
pub async fn judge(
    policies: &Policies,
    id: &EnvironmentId,
    outcome: &mut PlanOutcome,
) -> Result<(), Crowded> {
    if let Ok(plan) = &mut outcome.plan
        && !plan.changes.is_empty()
        && policies.has_rules()
    {
        allowance::renew();
        allowance::extend(plan.changes.len());
        let results = allowance::bounded(async || policies.judge(id, plan)).await?;
        plan.rules =
            results.unwrap_or_else(|overdraft| policies.results(|_| Answer::Failed(overdraft.to_string())));
    }
    Ok(())
}

/// Rules can be added while an apply runs or is paused, and hold for the rest of it.
pub async fn forbid_the_apply(
    policies: &Policies,
    id: &EnvironmentId,
    record: &Record,
) -> Result<bool, Crowded> {
    let Some((apply, approved)) = record.running().filter(|_| policies.has_rules()) else { return Ok(false) };
    allowance::renew();
    allowance::extend(approved.steps.len());
    let approvers = apply.consent.verified_approvers();
    Ok(allowance::bounded(async || policies.forbid(id, approved, approvers)).await?.unwrap_or(true))
}
