use std::path::{Path, PathBuf};

use k8s_openapi::ByteString;
use serde_json::json;

use super::ask::{self, WaitArgs};
use super::output::{is_for_a_person, print, print_json, print_lines};
use super::{Error, Exit, drift, local, markdown, modules};
use crate::api::KeyRef;
use crate::api::details::PlanStatus;
use crate::api::status::{self, CheckResult, EnvironmentStatus};
use crate::api::{AnyMap, PreviewSpec};
use crate::client::{self, Remote};
use crate::config::{Given, Source};
use crate::lang::Folder;
use crate::model::{EnvironmentId, ResourceId};
use crate::value::text::count;

/// In base64 that is near all that etcd takes for one object.
const MOST_SENT_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    /// Plan this joomiz.yaml, its folder or an Environment manifest instead, without changing anything. - is standard input
    #[arg(short, long, value_parser = local::file_or_folder)]
    file: Option<PathBuf>,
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
    /// Exit with 1 if the plan is incomplete or out of date, or a check has failed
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

pub async fn run(remote: &Remote, args: &Args) -> Result<Exit, Error> {
    let name = &args.environment;
    let (mut plan_status, mut objection) = match &args.file {
        Some(path) => (candidate(remote, path, args).await?, None),
        None => {
            let status = match args.cached {
                true => cached(remote, name, args.strict).await?,
                false => client::refresh(remote, name, args.wait.timeout()).await?,
            };
            let objection =
                status.waiting_for.clone().or_else(|| Some(status.auto_approval.clone()?.message));
            (ask::plan_status(remote, status, args.show_real).await?, objection)
        }
    };
    if args.refresh_only {
        plan_status.plan = refresh_only(name, &plan_status.drift);
        objection = None;
    }
    let PlanStatus { drift, plan, checks } = &mut plan_status;
    // These fields are the operator's own bookkeeping, and no part of the output.
    (plan.seal, plan.complete, plan.secret_name, plan.secret_digest, drift.accept_seal) = Default::default();
    match args.output.unwrap_or(if is_for_a_person() { Format::Diff } else { Format::Text }) {
        Format::Text => print_lines(&plan.text)?,
        Format::Diff => print_lines(plan.diff.as_ref().unwrap_or(&plan.text))?,
        Format::Json => print_json(
            &json!({"namespace": remote.namespace, "environment": name, "plan": plan, "drift": drift, "checks": checks}),
        )?,
        Format::Markdown => print(&markdown::render(&format!("{}/{name}", remote.namespace), &plan_status))?,
    }
    if let Some(objection) = objection {
        eprintln!("{objection}");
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
    let has_changes = drift.count > 0 || !plan.summary.is_empty() || !plan.outputs.is_empty();
    Ok(if args.detailed_exitcode && has_changes { Exit::Changes } else { Exit::Success })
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

async fn candidate(remote: &Remote, path: &Path, args: &Args) -> Result<PlanStatus, Error> {
    let mut source =
        Source::pick(&local::read(path)?, &EnvironmentId::new(&remote.namespace, &args.environment));
    if let Some((name, key)) = &source.missing_config_map {
        let reference = KeyRef { name: name.clone(), key: key.clone() };
        let (blueprint, folder) = remote.file_in(&reference).await.map_err(|error| {
            format!(
                "the file's ConfigMap is not in {}, and the cluster's can't be read: {error}",
                path.display()
            )
        })?;
        source.blueprint = blueprint;
        source.folder = Some(folder);
        eprintln!("note: the ConfigMap {name} is not in {}, so the cluster's is planned", path.display());
    }
    // Errors are reported here only if there is no text to send. Otherwise they come back as part of the
    // plan, in the format that was asked for.
    let unsendable = if source.blueprint.text().is_empty() { source.blueprint.errors() } else { Vec::new() };
    local::check(path, &source.place(unsendable))?;
    let (folder, directory) = candidate_files(remote, path, &source, args).await?.unzip();
    if folder.as_ref().is_some_and(|it| it.weight() > MOST_SENT_BYTES) {
        return Err("the folder's modules and files come to more than 1 MiB, which no Preview can hold; push them, and name that source in the file".into());
    }
    let spec = PreviewSpec {
        environment: args.environment.clone(),
        joomiz_yaml: Some(source.blueprint.text().to_owned()),
        path: directory.filter(|it| it != "."),
        executables: (folder.iter())
            .flat_map(|folder| folder.paths().filter(|it| folder.is_executable(it)).map(str::to_owned))
            .collect(),
        files: folder.map(|folder| {
            folder.files().map(|(name, bytes)| (name.to_owned(), ByteString(bytes.to_vec()))).collect()
        }),
        vars: source.vars.as_ref().map(|vars| {
            AnyMap(vars.entries().iter().map(|(name, it)| (name.clone(), it.reveal_json())).collect())
        }),
        var_overrides: AnyMap(args.vars.iter().cloned().collect()),
        service_account_name: source.service_account,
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

/// Of the files beside a bare joomiz.yaml, only those leave the disk that it names or matches, or the Environment already has.
/// The modules that it calls go whole. With the folder comes the directory within it that has the file.
async fn candidate_files(
    remote: &Remote,
    path: &Path,
    source: &Source,
    args: &Args,
) -> Result<Option<(Folder, String)>, Error> {
    let blueprint = &source.blueprint;
    if source.folder.is_some() || !blueprint.reads_files() {
        return Ok(source
            .folder
            .clone()
            .filter(|_| blueprint.reads_files())
            .map(|folder| (folder, ".".to_owned())));
    }
    let Some(beside) = local::files_beside(path)? else { return Ok(None) };
    let spec = remote
        .environments()
        .get_opt(&args.environment)
        .await?
        .and_then(|it| it.spec.ok())
        .unwrap_or_default();
    let live = match spec.config_map() {
        Some(reference) => remote.file_in(reference).await?.1,
        None => Folder::default(),
    };
    let beside = beside.only(live.paths().map(str::to_owned).chain(blueprint.named_files(&beside)));
    let mut vars: crate::value::Value = spec.vars.json().into();
    for (name, value) in &args.vars {
        vars.set(&[name.as_str().into()], value.clone().into());
    }
    let environment = Some(EnvironmentId::new(&remote.namespace, &args.environment));
    let home = modules::folder_of(
        path,
        blueprint,
        &Given { environment, vars: Some(vars), ..Given::default() },
        &beside,
    )?;
    Ok(Some((home.package.folder.clone(), home.directory)))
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
