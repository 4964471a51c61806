//! `joomiz plans`, and how a group of plans is shown.

use serde_json::json;

use super::arguments::SelectArgs;
use super::output::{Format, print_json, print_lines, table};
use super::{Error, Exit};
use crate::api::status::Plan;
use crate::client::Remote;
use crate::client::groups::{self, Group, Waiting};
use crate::value::text::count;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    select: SelectArgs,
    /// Exit with 2 if a plan waits
    #[arg(long)]
    detailed_exitcode: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

/// Shows what the operator has last planned, and asks it for nothing.
pub async fn run(remote: &Remote, args: &Args) -> Result<Exit, Error> {
    let groups = groups::waiting(remote, remote.select(&args.select.selection()).await?).await;
    match args.output {
        Format::Json => print_json(&groups.iter().map(as_json).collect::<Vec<_>>())?,
        Format::Text => {
            for (number, group) in (1..).zip(&groups) {
                print_lines(&format!("{}\n", text(number, group)))?;
            }
            print_lines(&total(&groups))?;
        }
    }
    Ok(if args.detailed_exitcode && !groups.is_empty() { Exit::Changes } else { Exit::Success })
}

fn as_json(Group { diff, members }: &Group<Waiting>) -> serde_json::Value {
    let plan = members.first().map(|it| &it.plan);
    let member = |it: &Waiting| {
        json!({
            "namespace": it.environment.namespace,
            "environment": it.environment.name,
            "id": it.id,
            "approved": it.is_approved,
            "waitingFor": it.obstacle,
        })
    };
    json!({
        "summary": plan.map(|it| &it.summary),
        "destructive": plan.map(|it| it.destructive),
        "truncated": plan.map(|it| it.truncated),
        "diff": diff,
        "plans": members.iter().map(member).collect::<Vec<_>>(),
    })
}

pub fn total<T>(groups: &[Group<T>]) -> String {
    match groups.iter().map(|group| group.members.len()).sum() {
        0 => "No plan waits.".to_owned(),
        plans => format!("{} in {}.", count(plans, "plan"), count(groups.len(), "group")),
    }
}

pub fn text(number: usize, group: &Group<Waiting>) -> String {
    let row = |it: &Waiting| {
        let approved = if it.is_approved { "Approved. " } else { "" };
        [
            format!("  {}", it.environment),
            it.id.clone(),
            format!("{approved}{}", it.obstacle.as_deref().unwrap_or_default()),
        ]
    };
    let members = table(group.members.iter().map(row));
    group.members.first().map(|first| block(number, group, &first.plan, &members)).unwrap_or_default()
}

/// `plan` is any of the group's.
pub fn block<T>(number: usize, group: &Group<T>, plan: &Plan, members: &str) -> String {
    let verdict = match (plan.errors.is_empty(), plan.summary.is_empty()) {
        (false, _) => "the file is invalid",
        (_, true) => "no changes",
        (_, false) => &plan.summary,
    };
    let gap = if plan.incomplete { " (incomplete)" } else { "" };
    let cut = if plan.truncated {
        "  Warning: this plan is cut, and only who may read the namespace's Secrets sees all of it\n"
    } else {
        ""
    };
    format!(
        "Plan {number}, for {}: {verdict}{gap}\n{members}{cut}{}",
        count(group.members.len(), "Environment"),
        group.diff
    )
}
