use std::time::Duration;

use super::ask::{self, WaitArgs};
use super::output::{is_for_a_person, print_lines};
use super::progress::Progress;
use super::{Error, Exit, plan};
use crate::api::status::ApplyResult;
use crate::client::{self, ApplyEnd, Remote};
use crate::model::PlanId;
use crate::plan::document::Omitted;
use crate::value::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    /// Approve the plan of this id, without asking
    #[arg(long, value_name = "ID")]
    plan: Option<PlanId>,
    /// Take the drift into the record, and change nothing real
    #[arg(long, conflicts_with = "plan")]
    refresh_only: bool,
    #[command(flatten)]
    wait: WaitArgs,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<Exit, Error> {
    let id = match &args.plan {
        Some(id) => Some(id.to_string()),
        None => agreed_plan(remote, args).await?,
    };
    let Some(id) = id else { return Ok(Exit::Success) };
    let name = &args.environment;
    let mut progress = Progress::new();
    let timeout = args.wait.timeout();
    let end =
        client::approve_and_follow(remote, name, &id, timeout, |apply| progress.show(name, apply)).await?;
    drop(progress);
    match end {
        ApplyEnd::EnvironmentGone => {
            print_lines(&format!("the Environment {name} is gone"))?;
            Ok(Exit::Success)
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
async fn agreed_plan(remote: &Remote, args: &Args) -> Result<Option<String>, Error> {
    let status = client::refresh(remote, &args.environment, args.wait.timeout()).await?;
    let waiting_for = status.waiting_for.clone().filter(|_| !args.refresh_only);
    let plan_status = ask::plan_status(remote, status, false).await?;
    let plan = if args.refresh_only {
        plan::refresh_only(&args.environment, &plan_status.drift)
    } else {
        plan_status.plan
    };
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
        eprintln!("\n{}", printable(&why));
    }
    eprint!("\nApply plan {id}? Type yes: ");
    let mut answer = String::new();
    match (std::io::stdin().read_line(&mut answer)?, answer.trim()) {
        (_, "yes") => Ok(Some(id)),
        (0, _) => Err(format!("there was no answer; to apply without one, pass --plan {id}").into()),
        _ => Err("nothing was applied".into()),
    }
}
