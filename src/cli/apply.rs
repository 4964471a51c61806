use std::num::NonZeroUsize;
use std::time::Duration;

use super::arguments::SelectArgs;
use super::ask::{self, WaitArgs};
use super::output::{is_for_a_person, print_lines};
use super::progress::Progress;
use super::{Error, Exit, plan, rollout};
use crate::api::status::{ApplyResult, BarrierReason};
use crate::client::{self, ApplyEnd, Remote};
use crate::model::{PlanId, PreviewId};
use crate::plan::document::Omitted;
use crate::value::text::printable;

const MANY: [&str; 3] = ["selector", "all_namespaces", "all"];

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name. Without one, -l, -A or --all pick many, whose plans are shown in groups
    #[arg(required_unless_present_any = MANY, conflicts_with_all = MANY)]
    environment: Option<String>,
    #[command(flatten)]
    select: SelectArgs,
    /// All Environments of the namespace
    #[arg(long)]
    all: bool,
    /// Of many, apply so many at a time, and stop after a batch in which one has failed or waits
    #[arg(long, value_name = "N", conflicts_with = "environment")]
    batch: Option<NonZeroUsize>,
    /// Approve the plan of this id, or of this Preview's id, without asking
    #[arg(long, value_name = "ID", value_parser = approvable_id, conflicts_with_all = MANY)]
    plan: Option<String>,
    /// Take the drift into the record, and change nothing real
    #[arg(long, conflicts_with = "plan", conflicts_with_all = MANY)]
    refresh_only: bool,
    #[command(flatten)]
    wait: WaitArgs,
}

pub fn approvable_id(text: &str) -> Result<String, String> {
    match (text.parse::<PlanId>(), text.parse::<PreviewId>()) {
        (Err(error), Err(_)) => Err(error.to_string()),
        _ => Ok(text.to_owned()),
    }
}

pub async fn run(remote: &Remote, args: &Args) -> Result<Exit, Error> {
    let Some(name) = &args.environment else {
        return rollout::run(remote, &args.select.selection(), args.batch, args.wait.timeout()).await;
    };
    let id = match &args.plan {
        Some(id) => Some(id.clone()),
        None => agreed_plan(remote, name, args).await?,
    };
    let Some(id) = id else { return Ok(Exit::Success) };
    let user = &remote.user().await?;
    let mut progress = Progress::new();
    let timeout = args.wait.timeout();
    let end =
        client::approve_and_follow(remote, name, &id, user, timeout, |apply| progress.show(name, apply))
            .await?;
    drop(progress);
    match end {
        ApplyEnd::EnvironmentGone => {
            print_lines(&format!("the Environment {name} is gone"))?;
            Ok(Exit::Success)
        }
        ApplyEnd::Waiting(why) => {
            print_lines(&format!("Your approval is recorded, and waits. {why}"))?;
            Ok(Exit::Failure)
        }
        ApplyEnd::Finished { result, report } => {
            print_lines(&report)?;
            say_what_is_left(remote, name, &id, timeout).await;
            Ok(if result == ApplyResult::Succeeded { Exit::Success } else { Exit::Failure })
        }
    }
}

fn eprint_omitted(omitted: &[Omitted]) {
    for line in omitted.iter().map(|it| it.lines("")).collect::<String>().lines() {
        eprintln!("{}", printable(line));
    }
}

/// Tells what the plan after the apply of `applied` still has, or leaves out.
async fn say_what_is_left(remote: &Remote, name: &str, applied: &str, timeout: Duration) {
    let Some(status) = client::status_after(remote, name, applied, timeout).await else { return };
    let Some(plan) = &status.plan else { return };
    eprint_omitted(&plan.omitted);
    if let Some(id) = &plan.id {
        let command = format!("joomiz apply {name} -n {}", remote.namespace);
        eprintln!(
            "The next plan {} ({}) waits. To see it, run: {command}",
            printable(id),
            printable(&plan.summary)
        );
    } else if !plan.errors.is_empty() {
        eprintln!("The file is invalid now. To see why, run: joomiz plan {name} -n {}", remote.namespace);
    }
}

/// Shows the plan and asks. Returns its id if the answer is yes, and None if there is nothing to apply.
async fn agreed_plan(remote: &Remote, name: &str, args: &Args) -> Result<Option<String>, Error> {
    let status = client::refresh(remote, name, args.wait.timeout()).await?;
    let waiting_for = status.waiting_for.clone().filter(|_| !args.refresh_only);
    let is_denied = status.barrier() == Some(BarrierReason::Denied);
    let plan_status = ask::plan_status(remote, status, false).await?;
    let plan =
        if args.refresh_only { plan::refresh_only(name, &plan_status.drift) } else { plan_status.plan };
    print_lines(plan.diff.as_ref().filter(|_| is_for_a_person()).unwrap_or(&plan.text))?;
    let Some(id) = plan.id else {
        if !plan.errors.is_empty() {
            return Err("the file is invalid".into());
        }
        if !plan.summary.is_empty() {
            return Err("nothing is applied while spec.approval is Never".into());
        }
        if !is_for_a_person() {
            eprint_omitted(&plan.omitted);
        }
        if plan.incomplete {
            return Err("the plan is incomplete, and has nothing that could be applied meanwhile".into());
        }
        print_lines("Nothing to apply.")?;
        return Ok(None);
    };
    if let Some(why) = waiting_for {
        if is_denied {
            return Err(why.into());
        }
        eprintln!("\n{}", printable(&why));
    }
    match ask::agrees(&format!("Apply plan {id}?"))? {
        Some(true) => Ok(Some(id)),
        Some(false) => Err("nothing was applied".into()),
        None => Err(format!("there was no answer; to apply without one, pass --plan {id}").into()),
    }
}
