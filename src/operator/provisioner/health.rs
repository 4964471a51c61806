//! A Provisioner's status.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::Api;

use crate::api::{self, Lenient, ProvisionerStatus};
use crate::k8s::describe;
use crate::model::EnvironmentId;
use crate::operator::Operator;
use crate::provisioner::{Caller, Error, Provisioner};
use crate::status::conditions::{READY, Statement};
use crate::value::Redactor;

const WHILE_READY: Duration = Duration::from_secs(30);
const WHILE_UNREADY: Duration = Duration::from_secs(5);
const READS_FAIL: &str = "The backend answers, but all reads of resources fail. `joomiz drift -A` says why.";

/// A defect that one backend brings out must not freeze its status.
pub async fn keep_reporting(
    operator: Arc<Operator>,
    object: Lenient<api::Provisioner>,
    provisioner: Arc<Provisioner>,
) {
    let report = || AssertUnwindSafe(report(operator.clone(), object.clone(), provisioner.clone()));
    while report().catch_unwind().await.is_err() {
        tokio::time::sleep(WHILE_READY).await;
    }
}

/// Checks the backend again and again, and writes the status whenever the answer is another.
async fn report(
    operator: Arc<Operator>,
    mut object: Lenient<api::Provisioner>,
    provisioner: Arc<Provisioner>,
) {
    let api = Api::all(operator.cluster.requests.clone());
    let caller = Caller::background(EnvironmentId::new(&operator.namespace, ""), operator.stop.clone());
    let generation = object.metadata.generation.unwrap_or(0);
    let secrets = Redactor::of(&provisioner.credentials);
    let mut was_ready = true;
    let gauge = operator.metrics.provisioner_ready(&provisioner.name);
    loop {
        let checked = match &provisioner.backend {
            Ok(backend) => {
                backend.check(provisioner.call(&caller)).await.map_err(|error| ("CheckFailed", error))
            }
            Err(fault) => Err(("InvalidSpec", Error::Permanent(fault.clone()))),
        };
        let checked = match checked {
            // The errors are the tenants', and may quote what only they may see.
            Ok(_) if provisioner.budget.reads.all_fail() => Err(("ReadsFail", Error::transient(READS_FAIL))),
            other => other,
        };
        let ready = match &checked {
            Ok(None) => Statement::yes("Answering", "The backend answers."),
            Ok(Some(caveat)) => Statement::yes("Answering", format!("The backend answers, but {caveat}.")),
            Err((_, Error::Stopped)) => return,
            Err((reason, error)) => Statement::no(reason, error.explain(&[&secrets])),
        };
        let conditions =
            vec![ready.condition(READY, generation, &object.status.conditions, jiff::Timestamp::now())];
        let status = ProvisionerStatus { observed_generation: generation, conditions };
        gauge.set(checked.is_ok().into());
        if status != object.status && operator.leader_guard.holds().await {
            match object.write_status(&api, &status).await {
                Ok(written) => object = written,
                Err(error) => tracing::warn!(
                    provisioner = provisioner.name,
                    "can't write the status: {}",
                    describe(&error)
                ),
            }
        }
        // Environments need not wait out their interval once the backend is back.
        if checked.is_ok() && !was_ready {
            operator.registry.send_modify(|_| {});
        }
        was_ready = checked.is_ok();
        tokio::time::sleep(if was_ready { WHILE_READY } else { WHILE_UNREADY }).await;
    }
}
