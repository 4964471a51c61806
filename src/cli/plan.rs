use std::path::PathBuf;

use super::arguments::SelectArgs;
use super::ask::{self, WaitArgs};
use super::candidate::{self, Options, Shown};
use super::output::{is_for_a_person, print, print_json, print_lines, table};
use super::{Error, Exit, drift, local, manifests, markdown, plans};
use crate::api::APPROVE;
use crate::api::status::{self, EnvironmentStatus};
use crate::client::groups::grouped;
use crate::client::{self, Remote};
use crate::config::Source;
use crate::model::{EnvironmentId, ResourceId};
use crate::value::text::{count, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name. Without one, each Environment among the manifests of -f is planned, or one joomiz.yaml for all that -l and -A pick
    #[arg(required_unless_present = "file", conflicts_with_all = ["selector", "all_namespaces"])]
    environment: Option<String>,
    /// Plan this joomiz.yaml, its folder or these manifests instead, without changing anything. - is standard input. May be repeated
    #[arg(short, long, value_parser = local::file_or_folder)]
    file: Vec<PathBuf>,
    #[command(flatten)]
    select: SelectArgs,
    /// With -f: set a var, to a text, or to a number, a boolean, a [list] or a {map} as in YAML
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = local::var, requires = "file")]
    vars: Vec<(String, serde_json::Value)>,
    /// Show the plan as the operator last made it. That takes only the right to read
    #[arg(long, conflicts_with = "file")]
    cached: bool,
    /// Show the plan that takes the drift into the record and changes nothing real
    #[arg(long, conflicts_with = "file")]
    refresh_only: bool,
    /// Exit with 2 if there are changes or drift
    #[arg(long)]
    detailed_exitcode: bool,
    /// Exit with 1 if the plan is incomplete or out of date, a check has failed, or a policy denies it
    #[arg(long)]
    strict: bool,
    /// Show real text too. That takes the right to read the namespace's Secrets
    #[arg(long)]
    show_real: bool,
    /// By default diff on a terminal, and text otherwise
    #[arg(short, long, value_enum)]
    output: Option<Format>,
    #[command(flatten)]
    wait: WaitArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Diff,
    Json,
    Markdown,
}

impl Args {
    fn format(&self) -> Format {
        self.output.unwrap_or(if is_for_a_person() { Format::Diff } else { Format::Text })
    }

    fn options(&self) -> Options<'_> {
        Options { vars: &self.vars, show_real: self.show_real, wait: self.wait }
    }

    fn exit<'a>(&self, all: impl Iterator<Item = &'a Shown> + Clone) -> Result<Exit, Error> {
        if all.clone().any(|it| !it.found.plan.errors.is_empty()) {
            return Ok(Exit::Failure);
        }
        if let Some((shown, flaw)) = all.clone().find_map(|it| Some((it, it.flaw()?))).filter(|_| self.strict)
        {
            return Err(if self.environment.is_some() {
                flaw
            } else {
                format!("{}: {flaw}", shown.environment)
            }
            .into());
        }
        Ok(if self.detailed_exitcode && all.into_iter().any(Shown::has_changes) {
            Exit::Changes
        } else {
            Exit::Success
        })
    }
}

pub async fn run(remote: &Remote, args: &Args) -> Result<Exit, Error> {
    let Some(name) = &args.environment else { return many(remote, args).await };
    let environment = EnvironmentId::new(&remote.namespace, name);
    let (mut shown, mut advice) = match &args.file[..] {
        [] => {
            let status = match args.cached {
                true => cached(remote, name, args.strict).await?,
                false => client::refresh(remote, name, args.wait.timeout()).await?,
            };
            let objection =
                status.waiting_for.clone().or_else(|| Some(status.auto_approval.clone()?.message));
            (
                Shown {
                    environment,
                    found: ask::plan_status(remote, status, args.show_real).await?,
                    approval: None,
                },
                objection,
            )
        }
        [path] => {
            let source = Source::pick(&local::read(path)?, &environment);
            let shown = candidate::plan(remote, name, path, source, &args.options()).await?;
            let advice =
                shown.approval.as_ref().filter(|_| matches!(args.format(), Format::Text | Format::Diff));
            let advice = advice.map(|it| {
                format!(
                    "To approve this plan with its file, set {APPROVE}: {} before {}.",
                    it.id, it.expires.0
                )
            });
            (shown, advice)
        }
        _ => {
            return Err("one Environment takes one -f; without its name, all in the files are planned".into());
        }
    };
    if args.refresh_only {
        shown.found.plan = refresh_only(name, &shown.found.drift);
        advice = None;
    }
    let plan = &shown.found.plan;
    match args.format() {
        Format::Text => print_lines(&plan.text)?,
        Format::Diff => print_lines(plan.short_form())?,
        Format::Json => print_json(&shown.json())?,
        Format::Markdown => print(&markdown::of_one(&shown))?,
    }
    if let Some(advice) = advice {
        eprintln!("{}", printable(&advice));
    }
    args.exit([&shown].into_iter())
}

async fn many(remote: &Remote, args: &Args) -> Result<Exit, Error> {
    let selection = args.select.is_given().then(|| args.select.selection());
    let (all, failures) =
        manifests::plan_all(remote, &args.file, selection.as_ref(), &args.options()).await?;
    let groups = grouped(all, |it| (it.environment.clone(), &it.found.plan));
    let all = groups.iter().flat_map(|group| &group.members);
    match args.format() {
        Format::Json => print_json(&all.clone().map(Shown::json).collect::<Vec<_>>())?,
        Format::Markdown => print(&markdown::of_many(&groups, &failures))?,
        Format::Text | Format::Diff => {
            for (number, group) in (1..).zip(&groups) {
                let Some(first) = group.members.first() else { continue };
                let row = |it: &Shown| {
                    [
                        format!("  {}", it.environment),
                        it.approval.as_ref().map(|it| it.id.clone()).unwrap_or_default(),
                    ]
                };
                let members = table(group.members.iter().map(row));
                print_lines(&format!("{}\n", plans::block(number, group, &first.found.plan, &members)))?;
            }
        }
    }
    for (environment, why) in &failures {
        eprintln!("error: {}", printable(&format!("{environment}: {why}")));
    }
    let exit = args.exit(all)?;
    Ok(if failures.is_empty() { exit } else { Exit::Failure })
}

/// The status as it is, with a warning if it may be out of date, or an error if `is_strict`.
async fn cached(remote: &Remote, name: &str, is_strict: bool) -> Result<EnvironmentStatus, Error> {
    let environment = remote.environment(name).await?;
    let is_behind = Some(environment.status.observed_generation) != environment.metadata.generation;
    let doubt = match client::Operators::default().staleness(remote, &environment).await {
        Some(why) => Some(format!("this plan may be out of date, since {why}")),
        None if is_behind => Some("this plan is from before the last edit of the Environment".to_owned()),
        None => None,
    };
    match doubt {
        Some(doubt) if is_strict => return Err(doubt.into()),
        Some(doubt) => eprintln!("warning: {doubt}"),
        None => {}
    }
    if environment.status.conditions.is_empty() {
        return Err(format!("the Environment {name} has no plan yet").into());
    }
    Ok(environment.status)
}

pub fn refresh_only(name: &str, drift: &status::Drift) -> status::Plan {
    let left = drift::observed_note(drift).map(|it| format!("  Note: {it}\n")).unwrap_or_default();
    let mut drift = status::Drift {
        count: drift.count - drift.observed.unwrap_or(0),
        baseline: Vec::new(),
        ..drift.clone()
    };
    drift.resources.retain(|it| {
        it.state == status::DriftState::Unchecked || !ResourceId::verbatim(&it.id).is_observed()
    });
    let resources = count(drift.count.try_into().unwrap_or(0), "resource");
    let id = drift.accept_id.as_ref().map(|id| format!(" (plan {id})")).unwrap_or_default();
    let incomplete = drift.unchecked > 0;
    status::Plan {
        id: drift.accept_id.clone(),
        summary: if drift.count > 0 { format!("accept:{}", drift.count) } else { String::new() },
        incomplete,
        truncated: drift.truncated,
        text: format!(
            "refresh-only plan in environment {name}\n{}{left}  Plan: take the drift of {resources} into the record. Nothing real changes.\nplan succeeded{id}\n{}",
            drift::lines(&drift),
            if incomplete { "incomplete\n" } else { "" }
        ),
        ..status::Plan::default()
    }
}
