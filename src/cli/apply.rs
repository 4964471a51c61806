use std::collections::HashSet;

use indicatif::{ProgressBar, ProgressStyle};

use super::ask::{self, Patience};
use super::connect::Remote;
use super::output::print_lines;
use super::{Error, Exit, plan};
use crate::api::APPROVE;
use crate::api::status::{ApplyResult, ApprovalResult, LastApply};
use crate::model::PlanId;
use crate::plan::StepResult;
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
    patience: Patience,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<Exit, Error> {
    let id = match &args.plan {
        Some(id) => Some(id.to_string()),
        None => agreed_plan(remote, args).await?,
    };
    let Some(id) = id else { return Ok(Exit::Success) };
    let is_deleting = remote
        .annotate(&args.environment, APPROVE, Some(&id), None)
        .await?
        .metadata
        .deletion_timestamp
        .is_some();
    follow(remote, args, &id, is_deleting).await
}

/// None if there is nothing to apply.
async fn agreed_plan(remote: &Remote, args: &Args) -> Result<Option<String>, Error> {
    let status = ask::refresh(remote, &args.environment, args.patience).await?;
    let plan_status = ask::plan_status(remote, status, false).await?;
    let plan = if args.refresh_only {
        plan::refresh_only(&args.environment, &plan_status.drift)
    } else {
        plan_status.plan
    };
    print_lines(&plan.text)?;
    let Some(id) = plan.id else {
        return match (plan.errors.is_empty(), plan.summary.is_empty(), plan.incomplete) {
            (false, ..) => Err("the file is invalid".into()),
            (_, false, _) => Err("nothing is applied while spec.approval is Never".into()),
            (.., true) => {
                Err("the plan is incomplete, and has nothing that could be applied meanwhile".into())
            }
            _ => print_lines("Nothing to apply.").map(|()| None),
        };
    };
    eprint!("\nApply plan {id}? Type yes: ");
    let mut answer = String::new();
    match (std::io::stdin().read_line(&mut answer)?, answer.trim()) {
        (_, "yes") => Ok(Some(id)),
        (0, _) => Err(format!("there was no answer; to apply without one, pass --plan {id}").into()),
        _ => Err("nothing was applied".into()),
    }
}

/// The time-out holds until the apply has begun. From then on it may take as long as it needs.
async fn follow(remote: &Remote, args: &Args, id: &str, is_deleting: bool) -> Result<Exit, Error> {
    let (name, mut wait, mut progress) = (&args.environment, args.patience.start(), Progress::new());
    loop {
        let object = match remote.environments().get_opt(name).await {
            Ok(Some(object)) => object,
            Ok(None) if is_deleting => {
                return print_lines(&format!("the Environment {name} is gone")).map(|()| Exit::Success);
            }
            Ok(None) => return Err(format!("the Environment {name} was deleted").into()),
            Err(error) => {
                return Err(format!(
                    "lost sight of the apply, which goes on: {}",
                    crate::k8s::describe(&error)
                )
                .into());
            }
        };
        let status = &object.status;
        let (apply, past) = (
            status.last_apply.as_ref().filter(|it| it.plan == id),
            status.history.iter().find(|it| it.plan == id),
        );
        match (past.map(|it| it.result), status.approval.as_ref().filter(|it| it.value == id)) {
            (Some(ApplyResult::Running), _) if object.spec.as_ref().is_ok_and(|spec| spec.suspend) => {
                return Err("the apply has paused, since the Environment is suspended".into());
            }
            (Some(ApplyResult::Running), _) => {
                apply.into_iter().for_each(|apply| progress.show(name, apply));
                wait.pause().await;
            }
            (Some(result), _) => {
                drop(progress);
                print_lines(&apply.map_or_else(
                    || format!("apply {} (plan {id})", format!("{result:?}").to_lowercase()),
                    |it| it.text.clone(),
                ))?;
                return Ok(if result == ApplyResult::Succeeded { Exit::Success } else { Exit::Failure });
            }
            (None, Some(approval)) if approval.result != ApprovalResult::Waiting => {
                return Err(approval.message.clone().into());
            }
            (None, approval) => {
                let stall =
                    status.conditions.iter().find(|it| it.type_ == "Stalled" && status.plan.is_none());
                let hindrance = approval.map(|it| it.message.clone()).or(stall.map(|it| it.message.clone()));
                wait.or_give_up(hindrance).await.map_err(|why| {
                    format!(
                        "{}. The approval stays until: kubectl annotate environment {name} -n {} {APPROVE}-",
                        why.trim_end_matches('.'),
                        remote.namespace
                    )
                })?;
            }
        }
    }
}

/// On standard error: a line for each step that ends, and on a terminal a bar below them.
struct Progress {
    bar: ProgressBar,
    /// The ids of the steps that have had their line.
    shown: HashSet<String>,
}

impl Progress {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} applying [{bar:30}] {pos}/{len} {elapsed}")
            .expect("a valid template");
        Self { bar: ProgressBar::no_length().with_style(style.progress_chars("=> ")), shown: HashSet::new() }
    }

    fn show(&mut self, environment: &str, apply: &LastApply) {
        self.bar.set_length(apply.steps.unsigned_abs());
        self.bar.set_position(apply.ended.unsigned_abs());
        self.bar.tick();
        for step in apply.progress.iter().filter(|step| step.result != StepResult::Pending) {
            if self.shown.insert(step.id.clone()) {
                let line = printable(&step.line(environment));
                self.bar.suspend(|| eprintln!("[{}/{}] {line}", apply.ended, apply.steps));
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
