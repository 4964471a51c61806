use std::path::{Path, PathBuf};

use serde_json::json;

use super::ask::{self, WaitArgs};
use super::output::{print, print_json, print_lines};
use super::{Error, Exit, drift, local, markdown};
use crate::api::details::PlanStatus;
use crate::api::status::{self, CheckResult};
use crate::api::{AnyMap, PreviewSpec};
use crate::client::{self, Remote};
use crate::config::Source;
use crate::value::text::count;

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    /// Plan this joomiz.yaml or Environment manifest instead, without changing anything. - is standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Show the plan that takes the drift into the record and changes nothing real
    #[arg(long, conflicts_with = "file")]
    refresh_only: bool,
    /// Exit with 2 if there are changes or drift
    #[arg(long)]
    detailed_exitcode: bool,
    /// Exit with 1 if the plan is incomplete or a check has failed
    #[arg(long)]
    strict: bool,
    /// Show real text too. That takes the right to read the namespace's Secrets
    #[arg(long)]
    show_real: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    wait: WaitArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<Exit, Error> {
    let name = &args.environment;
    let (mut plan_status, mut auto_approval) = match &args.file {
        Some(path) => (candidate(remote, path, args).await?, None),
        None => {
            let status = client::refresh(remote, name, args.wait.timeout()).await?;
            let auto_approval = status.auto_approval.clone();
            (ask::plan_status(remote, status, args.show_real).await?, auto_approval)
        }
    };
    if args.refresh_only {
        plan_status.plan = refresh_only(name, &plan_status.drift);
        auto_approval = None;
    }
    let PlanStatus { drift, plan, checks } = &mut plan_status;
    // These fields are the operator's own bookkeeping, and no part of the output.
    (plan.seal, plan.complete, plan.secret_name, plan.secret_digest, drift.accept_seal) = Default::default();
    match args.output {
        Format::Text => print_lines(&plan.text)?,
        Format::Json => print_json(
            &json!({"namespace": remote.namespace, "environment": name, "plan": plan, "drift": drift, "checks": checks}),
        )?,
        Format::Markdown => print(&markdown::render(&format!("{}/{name}", remote.namespace), &plan_status))?,
    }
    if let Some(auto_approval) = auto_approval {
        eprintln!("{}", auto_approval.message);
    }
    let PlanStatus { drift, plan, checks } = &plan_status;
    if !plan.errors.is_empty() {
        return Ok(Exit::Failure);
    }
    if args.strict {
        if plan.incomplete {
            return Err("the plan is incomplete".into());
        }
        if let Some(check) = checks.iter().find(|check| check.result == CheckResult::Failed) {
            return Err(format!("the check {} has failed", check.name).into());
        }
    }
    let has_changes = drift.count > 0 || !plan.summary.is_empty();
    Ok(if args.detailed_exitcode && has_changes { Exit::Changes } else { Exit::Success })
}

async fn candidate(remote: &Remote, path: &Path, args: &Args) -> Result<PlanStatus, Error> {
    let source = Source::read(&local::read(path)?);
    // Errors are reported here only if there is no text to send. Otherwise they come back as part of the
    // plan, in the format that was asked for.
    let unsendable = if source.file.text().is_empty() { source.file.errors.clone() } else { Vec::new() };
    local::check(path, &source.place(unsendable))?;
    let spec = PreviewSpec {
        environment: args.environment.clone(),
        joomiz_yaml: Some(source.file.text().to_owned()),
        vars: source.vars.as_ref().map(|vars| {
            AnyMap(vars.entries().iter().map(|(name, it)| (name.clone(), it.reveal_json())).collect())
        }),
        provisioners: source.provisioners,
        show_real: args.show_real,
        ..PreviewSpec::default()
    };
    let (status, details) = ask::preview(remote, spec, args.wait).await?;
    let shown = PlanStatus {
        drift: status.drift.unwrap_or_default(),
        plan: status.plan.unwrap_or_default(),
        checks: status.checks,
    };
    Ok(details.real.or(details.uncut).unwrap_or(shown))
}

pub fn refresh_only(name: &str, drift: &status::Drift) -> status::Plan {
    let resources = count(drift.count.try_into().unwrap_or(0), "resource");
    let id = drift.accept_id.as_ref().map(|id| format!(" (plan {id})")).unwrap_or_default();
    let incomplete = drift.unchecked > 0;
    status::Plan {
        id: drift.accept_id.clone(),
        summary: if drift.count > 0 { format!("accept:{}", drift.count) } else { String::new() },
        incomplete,
        truncated: drift.truncated,
        text: format!(
            "refresh-only plan in environment {name}\n{}  Plan: take the drift of {resources} into the record. Nothing real changes.\nplan succeeded{id}\n{}",
            drift::lines(drift),
            if incomplete { "incomplete\n" } else { "" }
        ),
        ..status::Plan::default()
    }
}
