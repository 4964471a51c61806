//! `joomiz override`.

use super::Error;
use super::output::print_lines;
use crate::client::{self, Remote};

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    /// Why it can't wait. The history keeps it
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// The plan's id. By default the plan that waits, or that of the paused apply
    #[arg(long, value_name = "ID", value_parser = super::apply::approvable_id)]
    plan: Option<String>,
}

pub async fn run(remote: &Remote, Args { environment, reason, plan }: &Args) -> Result<(), Error> {
    if reason.trim().is_empty() {
        return Err("an override needs a reason".into());
    }
    let status = remote.environment(environment).await?.status;
    let running = status.running_apply().map(|apply| &apply.plan);
    let id = plan.as_ref().or(running).or(status.plan.as_ref().and_then(|plan| plan.id.as_ref()));
    let id = id.ok_or_else(|| format!("no plan waits in the Environment {environment}"))?;
    client::override_policies(remote, environment, id, reason).await?;
    print_lines(&format!(
        "Plan {id} may pass windows and freezes, also later ones. Rules still hold, and so does any need for an approval."
    ))
}
