//! `joomiz apply` for many Environments: each group of plans is shown once, and exactly the ids shown are approved.

use std::num::NonZeroUsize;
use std::time::Duration;

use futures::StreamExt;

use super::output::print_lines;
use super::{Error, Exit, ask, plans};
use crate::api::EnvironmentObject;
use crate::api::status::{ApplyResult, Phase};
use crate::client::groups::{self, Waiting};
use crate::client::{self, ApplyEnd, Remote, Selection};
use crate::value::text::count;

/// Each apply that is followed asks the API server twice a second.
const FOLLOWED_AT_ONCE: usize = 50;
/// An approval would lie there until somebody resumes the Environment, who may know nothing of it.
const SUSPENDED: &str = "it is suspended";

#[derive(Default)]
struct Tally {
    applied: usize,
    waiting: usize,
    failed: usize,
}

pub async fn run(
    remote: &Remote,
    selection: &Selection,
    batch: Option<NonZeroUsize>,
    timeout: Duration,
) -> Result<Exit, Error> {
    let selected = remote.select(selection).await?;
    if selected.is_empty() {
        return Err("no Environment is selected".into());
    }
    let mut unplanned = 0;
    let mut candidates = Vec::new();
    for object in selected {
        match why_left_out(&object) {
            Some(why) => {
                print_lines(&format!("{} is left out: {why}", object.id()))?;
                unplanned += 1;
            }
            None => candidates.push(object),
        }
    }
    let agreed = agreed_plans(remote, candidates).await?;
    if agreed.is_empty() {
        return Ok(if unplanned == 0 { Exit::Success } else { Exit::Failure });
    }
    let user = &remote.user().await?;
    let mut tally = Tally::default();
    for plans in agreed.chunks(batch.map_or(agreed.len(), NonZeroUsize::get)) {
        let apply = async |plan: &'_ Waiting| {
            let within = remote.within(&plan.environment.namespace);
            (plan.environment.clone(), apply_unless_suspended(&within, plan, user, timeout).await)
        };
        let mut ends = futures::stream::iter(plans).map(apply).buffer_unordered(FOLLOWED_AT_ONCE);
        while let Some((environment, end)) = ends.next().await {
            let Some(end) = end.transpose() else {
                print_lines(&format!("{environment} is left out: {SUSPENDED}"))?;
                continue;
            };
            let (counter, news) = match end {
                Ok(ApplyEnd::Finished { result: ApplyResult::Succeeded, .. }) => {
                    (&mut tally.applied, "applied".to_owned())
                }
                Ok(ApplyEnd::EnvironmentGone) => (&mut tally.applied, "destroyed".to_owned()),
                Ok(ApplyEnd::Finished { report, .. }) => (&mut tally.failed, format!("failed\n{report}")),
                Ok(ApplyEnd::Waiting(why)) => (&mut tally.waiting, format!("approved, and waits. {why}")),
                Err(error) => (&mut tally.failed, format!("failed: {}", super::message(&error))),
            };
            *counter += 1;
            print_lines(&format!("{environment}: {news}"))?;
        }
        // What waits would be applied all at once later, so a rollout in batches ends there too.
        if tally.failed + tally.waiting > 0 {
            break;
        }
    }
    let Tally { applied, waiting, failed } = tally;
    let left = agreed.len() - applied - waiting - failed + unplanned;
    print_lines(&format!("{applied} applied, {waiting} waiting, {failed} failed, {left} left out."))?;
    Ok(if waiting + failed + left == 0 { Exit::Success } else { Exit::Failure })
}

/// It may have been suspended since its plan was shown.
async fn apply_unless_suspended(
    remote: &Remote,
    plan: &Waiting,
    user: &str,
    timeout: Duration,
) -> Result<Option<ApplyEnd>, client::Error> {
    let name = &plan.environment.name;
    if remote.environment(name).await?.is_suspended() {
        return Ok(None);
    }
    client::approve_and_follow(remote, name, &plan.id, user, timeout, |_| {}).await.map(Some)
}

/// For an Environment that has no plan to approve, and may need a change all the same.
fn why_left_out(object: &EnvironmentObject) -> Option<String> {
    let status = &object.status;
    match &status.plan {
        _ if object.is_suspended() => Some(SUSPENDED.to_owned()),
        Some(plan) if plan.id.is_some() => None,
        _ if Some(status.observed_generation) != object.metadata.generation => {
            Some("the operator has yet to plan it".to_owned())
        }
        _ if status.phase == Phase::InSync => None,
        Some(plan) if !plan.omitted_summary.is_empty() => Some(format!("it has {}", plan.omitted_summary)),
        _ => Some(format!("its phase is {:?}, and no plan waits", status.phase)),
    }
}

/// All questions come before the first approval.
async fn agreed_plans(remote: &Remote, selected: Vec<EnvironmentObject>) -> Result<Vec<Waiting>, Error> {
    let groups = groups::waiting(remote, selected).await;
    print_lines(&plans::total(&groups))?;
    let is_none_waiting = groups.is_empty();
    let mut agreed = Vec::new();
    for (number, group) in (1..).zip(groups) {
        print_lines(&format!("\n{}", plans::text(number, &group)))?;
        match ask::agrees(&format!("Apply plan {number} to {}?", count(group.members.len(), "Environment")))?
        {
            Some(true) => agreed.extend(group.members),
            Some(false) => {}
            None => return Err("there was no answer, so nothing was applied".into()),
        }
    }
    if agreed.is_empty() && !is_none_waiting { Err("nothing was applied".into()) } else { Ok(agreed) }
}
