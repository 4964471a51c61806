//! What the page's forms do.

use std::time::Duration;

use futures::StreamExt;
use serde::{Deserialize, Serialize};

use super::site::Site;
use crate::api::holds::HoldNote;
use crate::api::{APPROVE, APPROVED_BY, Absorb, CANCEL, EnvironmentObject, PreviewSpec, REFRESH};
use crate::client::{self, Error, Remote};
use crate::config::Correction;
use crate::status::history::time;
use crate::value::text::{count, listed};
use crate::value::{PathStep, Value};

const PREVIEW_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
pub struct Action {
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    name: String,
    #[serde(flatten)]
    kind: Kind,
}

/// A form's fields are texts.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
enum Kind {
    /// `typed` is the name that a destructive plan asks for.
    Approve {
        id: String,
        typed: Option<String>,
    },
    /// `namespace/name/id` for each, with spaces between them.
    ApproveAll {
        plans: String,
    },
    Withdraw,
    Cancel {
        id: String,
    },
    Refresh,
    /// With no `hours`, until it is released.
    Hold {
        id: String,
        reason: String,
        hours: String,
    },
    Release {
        id: String,
    },
    Edit,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    is_done: bool,
    message: String,
    /// For the form's own `output`.
    text: Option<String>,
}

pub async fn perform(site: &Site, Action { namespace, name, kind }: Action) -> Outcome {
    let remote = &site.live.remote(&namespace);
    let name = &name;
    let mut text = None;
    let result = match kind {
        Kind::Approve { id, typed } => {
            approve(remote, name, &id, typed.as_deref()).await.map(|()| match id.starts_with("r-") {
                true => "You have accepted the drift.".to_owned(),
                false => format!("You have approved {id}."),
            })
        }
        Kind::ApproveAll { plans } => approve_all(remote, &plans).await,
        Kind::Withdraw => {
            let withdrawn = remote
                .edit_annotations(name, async |_: &EnvironmentObject| {
                    Ok(vec![(APPROVE, None), (APPROVED_BY, None)])
                })
                .await;
            withdrawn.map(|_| "The approval is withdrawn.".to_owned())
        }
        Kind::Cancel { id } => remote
            .annotate(name, CANCEL, &id)
            .await
            .map(|_| format!("You have cancelled {id}. Running calls end first.")),
        Kind::Refresh => {
            let token = jiff::Timestamp::now().as_millisecond().to_string();
            remote
                .annotate(name, REFRESH, &token)
                .await
                .map(|_| "The operator is asked to read it again.".to_owned())
        }
        Kind::Hold { id, reason, hours } => hold(remote, name, id, reason, &hours).await,
        Kind::Release { id } => client::hold::release(remote, name, &[id].into())
            .await
            .map(|_| "The hold is released.".to_owned()),
        Kind::Edit => edit(remote, name).await.map(|edit| {
            text = Some(edit);
            String::new()
        }),
    };
    match result {
        Ok(message) => Outcome { is_done: true, message, text },
        Err(error) => Outcome { message: client::message(&error), ..Outcome::default() },
    }
}

/// A rejected id would also replace somebody's waiting approval of the present plan.
async fn approve(remote: &Remote, name: &str, id: &str, typed: Option<&str>) -> Result<(), Error> {
    let status = remote.environment(name).await?.status;
    let plan = status.plan.filter(|plan| plan.id.as_deref() == Some(id));
    if plan.is_none() && status.drift.and_then(|it| it.accept_id).as_deref() != Some(id) {
        return Err(format!(
            "{id} is no longer the plan of {}/{name}, so nothing was approved",
            remote.namespace
        )
        .into());
    }
    if plan.is_some_and(|it| it.destructive) && typed.map(str::trim) != Some(name) {
        return Err(format!(
            "the plan of {}/{name} destroys resources, so type that Environment's name",
            remote.namespace
        )
        .into());
    }
    client::approve(remote, name, id, &remote.user().await?).await.map(drop)
}

async fn approve_all(remote: &Remote, plans: &str) -> Result<String, Error> {
    let one = async |plan: &str| match plan.split('/').collect::<Vec<_>>()[..] {
        [namespace, name, id] => approve(&remote.within(namespace), name, id, None).await,
        _ => Err("a plan is named wrongly".into()),
    };
    let results: Vec<_> =
        futures::stream::iter(plans.split_whitespace()).map(one).buffered(8).collect().await;
    let failures: Vec<_> = results.iter().filter_map(|it| it.as_ref().err()).map(client::message).collect();
    let approved = format!("You have approved {}", count(results.len() - failures.len(), "plan"));
    match failures.len() {
        0 => Ok(format!("{approved}.")),
        number => Err(format!("{approved}, and {number} failed: {}", listed(&failures, 3)).into()),
    }
}

async fn hold(remote: &Remote, name: &str, id: String, reason: String, hours: &str) -> Result<String, Error> {
    if reason.trim().is_empty() {
        return Err("a hold needs a reason".into());
    }
    let hours = Some(hours).filter(|it| !it.is_empty()).map(str::parse::<u16>).transpose()?;
    let until =
        hours.map(|hours| time(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours.into())).0);
    client::hold::hold(remote, name, &[id].into(), &HoldNote { reason: Some(reason), until }).await?;
    Ok("It is on hold.".to_owned())
}

/// The real values as a part of a joomiz.yaml. The file itself may hold a password, so none of it is quoted.
async fn edit(remote: &Remote, name: &str) -> Result<String, Error> {
    let spec =
        PreviewSpec { environment: name.to_owned(), absorb: Some(Absorb {}), ..PreviewSpec::default() };
    let (_, details) =
        client::preview(remote, spec, PREVIEW_TIMEOUT, std::future::pending::<()>(), |_| {}).await?;
    let mut file = Value::Null;
    let mut remarks = String::new();
    for Correction { id, path, real, .. } in details.corrections {
        let is_plain = !id.is_instance()
            && !id.is_in_a_module()
            && path.iter().all(|step| matches!(step, PathStep::Key(_)));
        let remark = match real {
            Ok(serde_json::Value::Null) => format!("{id}: take out {path}"),
            Ok(value) if is_plain => {
                let place = ["resources", &*id, "settings"]
                    .map(PathStep::from)
                    .into_iter()
                    .chain(path.iter().cloned());
                file.set(&place.collect::<Vec<_>>(), value.into());
                continue;
            }
            Ok(value) => format!("{id}: set {path} to {value}"),
            Err(why) => {
                format!("{id}: {}{why}", if path.is_empty() { String::new() } else { format!("{path}: ") })
            }
        };
        remarks += &format!("# {}\n", crate::value::text::printable(&remark));
    }
    let yaml = if file.is_null() { String::new() } else { serde_yaml::to_string(&file.reveal_json())? };
    Ok(Some(yaml + &remarks)
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| "# The file lacks nothing.".to_owned()))
}
