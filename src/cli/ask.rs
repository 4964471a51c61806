//! Questions to the operator, which answers through the API server.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep};

use super::Error;
use super::connect::Remote;
use crate::api::details::{Details, PlanStatus};
use crate::api::status::{ApplyResult, EnvironmentStatus};
use crate::api::{EnvironmentObject, Preview, PreviewPhase, PreviewSpec, PreviewStatus, REFRESH};
use crate::k8s::describe;

const LONGEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, clap::Args)]
pub struct Patience {
    /// How long to wait for the operator, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    timeout: kube::core::Duration,
}

/// Pauses between looks, until the time is up.
pub struct Wait {
    timeout: Duration,
    deadline: Instant,
    pause: Duration,
}

impl Patience {
    pub fn start(self) -> Wait {
        let timeout = self.timeout.into();
        Wait { timeout, deadline: Instant::now() + timeout, pause: Duration::from_millis(20) }
    }
}

impl Wait {
    pub async fn pause(&mut self) {
        sleep(self.pause).await;
        self.pause = (self.pause * 3 / 2).min(LONGEST_PAUSE);
    }

    /// The error is `hindrance`, or else that nobody answers.
    pub async fn or_give_up(&mut self, hindrance: Option<String>) -> Result<(), String> {
        if Instant::now() >= self.deadline {
            let timeout = self.timeout;
            return Err(match hindrance {
                Some(why) => format!("gave up after {timeout:?}: {why}"),
                None => format!(
                    "no operator answered within {timeout:?}; check that one is running, or raise --timeout"
                ),
            });
        }
        self.pause().await;
        Ok(())
    }
}

/// The status after a refresh that began after this call.
pub async fn refresh(remote: &Remote, name: &str, patience: Patience) -> Result<EnvironmentStatus, Error> {
    let is_suspended = |object: &EnvironmentObject| object.spec.as_ref().is_ok_and(|spec| spec.suspend);
    let (before, mut wait) = (remote.environment(name).await?, patience.start());
    let token = format!("{}-{:04x}", jiff::Timestamp::now().as_second(), rand::random::<u16>());
    let mut object = if is_suspended(&before) {
        before.clone()
    } else {
        remote.annotate(name, REFRESH, Some(&token), None).await?
    };
    loop {
        if is_suspended(&object) {
            return Err(format!(
                "the Environment {name} is suspended, so it is not planned; `joomiz plan -f` still works"
            )
            .into());
        }
        let (status, handled) = (&object.status, object.status.last_handled_refresh.as_deref());
        // Somebody else's later request does as well as ours.
        let is_handled = handled == Some(&token)
            || handled == object.annotation(REFRESH) && handled != before.annotation(REFRESH);
        let running = status.last_apply.as_ref().filter(|apply| apply.result == ApplyResult::Running);
        if is_handled && running.is_none() && Some(status.observed_generation) == object.metadata.generation {
            return Ok(object.status);
        }
        wait.or_give_up(running.map(|apply| format!("the apply of plan {} is still running", apply.plan)))
            .await?;
        object = remote.environment(name).await?;
    }
}

/// What a refresh has found, in full.
pub async fn plan_status(
    remote: &Remote,
    status: EnvironmentStatus,
    shows_real: bool,
) -> Result<PlanStatus, Error> {
    let (Some(drift), Some(plan)) = (status.drift, status.plan) else {
        let stall = status.conditions.into_iter().find(|it| it.type_ == "Stalled");
        return Err(stall.map(|it| it.message).unwrap_or_default().into());
    };
    let details = match (&plan.secret_name, shows_real) {
        (Some(name), true) => Some(details(remote, name, &plan.secret_digest).await?),
        (Some(name), false) if plan.truncated || drift.truncated => {
            details(remote, name, &plan.secret_digest)
                .await
                .inspect_err(|error| eprintln!("warning: only a part is shown, since {error}"))
                .ok()
        }
        _ => None,
    };
    let whole = details.and_then(|it| if shows_real { it.real } else { it.uncut });
    Ok(whole.unwrap_or(PlanStatus { drift, plan, checks: status.checks }))
}

async fn details(remote: &Remote, first: &str, digest: &Option<String>) -> Result<Details, Error> {
    let (api, mut bytes) = (Api::<Secret>::namespaced(remote.client(), &remote.namespace), Vec::new());
    for name in (0..).map(|index| Details::part_name(first, index)) {
        let part = api
            .get_opt(&name)
            .await
            .map_err(|error| format!("the Secret {name} can't be read: {}", describe(&error)))?;
        let Some(part) = part else { break };
        bytes.extend(part.data.unwrap_or_default().remove(Details::KEY).unwrap_or_default().0);
        if Some(Details::digest(&bytes)) == *digest {
            return Ok(Details::decode(&bytes).ok_or("the operator is of another version")?);
        }
    }
    Err(format!("the Secret {first} is not the one that the status names: the plan has just changed, or somebody has written it").into())
}

/// Makes a Preview, and deletes it once it is answered. It has details where it names a Secret.
pub async fn preview(
    remote: &Remote,
    spec: PreviewSpec,
    patience: Patience,
) -> Result<(PreviewStatus, Details), Error> {
    let api = Api::<Preview>::namespaced(remote.client(), &remote.namespace);
    let needs_details = spec.show_real || spec.joomiz_yaml.is_none();
    let metadata = ObjectMeta { generate_name: Some("cli-".to_owned()), ..ObjectMeta::default() };
    let name =
        api.create(&PostParams::default(), &Preview { metadata, spec, status: None }).await?.name_any();
    let answer = async {
        let mut wait = patience.start();
        let status = loop {
            match api.get(&name).await?.status {
                Some(status) if status.phase != PreviewPhase::Pending => break status,
                _ => wait.or_give_up(None).await?,
            }
        };
        let details = match &status.secret_name {
            _ if status.phase == PreviewPhase::Failed && status.plan.is_none() => {
                return Err(status.message.unwrap_or_default().into());
            }
            Some(name) if needs_details => details(remote, name, &status.secret_digest).await?,
            Some(name) => details(remote, name, &status.secret_digest)
                .await
                .inspect_err(|error| eprintln!("warning: only a part is shown, since {error}"))
                .unwrap_or_default(),
            None => Details::default(),
        };
        Ok::<_, Error>((status, details))
    };
    let answer = tokio::select! {
        answer = answer => answer,
        _ = tokio::signal::ctrl_c() => Err("interrupted".into()),
    };
    // Without the right to delete it, the operator does so after an hour.
    _ = api.delete(&name, &DeleteParams::background()).await;
    answer
}
