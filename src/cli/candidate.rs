//! Planning a file on the user's disk, through a Preview.

use std::path::Path;

use k8s_openapi::ByteString;

use super::ask::{self, WaitArgs};
use super::local::{self, Var};
use super::{Error, modules};
use crate::api::details::PlanStatus;
use crate::api::status::CheckResult;
use crate::api::{AnyMap, Approvable, KeyRef, PreviewSpec};
use crate::client::Remote;
use crate::config::{Given, Source};
use crate::lang::Folder;
use crate::model::EnvironmentId;
use crate::plan::rules::{Effect, RuleResult};

/// In base64 that is near all that etcd takes for one object.
const MOST_SENT_BYTES: usize = 1 << 20;

pub struct Options<'a> {
    pub vars: &'a [Var],
    pub show_real: bool,
    pub wait: WaitArgs,
}

/// A plan as `joomiz plan` shows it.
pub struct Shown {
    pub environment: EnvironmentId,
    pub found: PlanStatus,
    /// Only a Preview has one.
    pub approval: Option<Approvable>,
}

impl Shown {
    pub fn json(&self) -> serde_json::Value {
        let PlanStatus { mut drift, mut plan, checks } = self.found.clone();
        // These fields are the operator's own bookkeeping, and no part of the output.
        (plan.seal, plan.complete, plan.secret_name, plan.secret_digest, drift.accept_seal) =
            Default::default();
        let EnvironmentId { namespace, name } = &self.environment;
        serde_json::json!({
            "namespace": namespace, "environment": name, "plan": plan, "drift": drift, "checks": checks, "approval": self.approval,
        })
    }

    pub fn has_changes(&self) -> bool {
        let PlanStatus { drift, plan, .. } = &self.found;
        drift.count > 0 || !plan.summary.is_empty() || !plan.outputs.is_empty()
    }

    /// What `--strict` has against it.
    pub fn flaw(&self) -> Option<String> {
        let PlanStatus { plan, checks, .. } = &self.found;
        let check = checks.iter().find(|check| check.result == CheckResult::Failed);
        let denial = plan.rules.iter().find(|rule| rule.then == Effect::Deny && !rule.undecided);
        let incomplete = plan.incomplete.then(|| "the plan is incomplete".to_owned());
        incomplete
            .or(check.map(|it| format!("the check {} has failed", it.name)))
            .or(denial.map(RuleResult::demand))
    }
}

/// Asks for the plan of the `source` for the Environment of this `name`.
pub async fn plan(
    remote: &Remote,
    name: &str,
    path: &Path,
    mut source: Source,
    options: &Options<'_>,
) -> Result<Shown, Error> {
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
    let (folder, directory) = files(remote, name, path, &source, options).await?.unzip();
    if folder.as_ref().is_some_and(|it| it.weight() > MOST_SENT_BYTES) {
        return Err("the folder's modules and files come to more than 1 MiB, which no Preview can hold; push them, and name that source in the file".into());
    }
    let spec = PreviewSpec {
        environment: name.to_owned(),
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
        var_overrides: AnyMap(options.vars.iter().cloned().collect()),
        service_account_name: source.service_account,
        provisioners: source.provisioners,
        labels: source.labels,
        show_real: options.show_real,
        ..PreviewSpec::default()
    };
    let (status, details) = ask::preview(remote, spec, options.wait).await?;
    let shown = PlanStatus {
        drift: status.drift.unwrap_or_default(),
        plan: status.plan.unwrap_or_default(),
        checks: status.checks,
    };
    let found = details.real.or(details.uncut).unwrap_or(shown);
    Ok(Shown { environment: EnvironmentId::new(&remote.namespace, name), found, approval: status.approval })
}

/// Of the files beside a bare joomiz.yaml, only those leave the disk that it names or matches, or the Environment already has.
/// The modules that it calls go whole. With the folder comes the directory within it that has the file.
async fn files(
    remote: &Remote,
    name: &str,
    path: &Path,
    source: &Source,
    options: &Options<'_>,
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
    let spec = remote.environments().get_opt(name).await?.and_then(|it| it.spec.ok()).unwrap_or_default();
    let live = match spec.config_map() {
        Some(reference) => remote.file_in(reference).await?.1,
        None => Folder::default(),
    };
    let beside = beside.only(live.paths().map(str::to_owned).chain(blueprint.named_files(&beside)));
    let mut vars: crate::value::Value = spec.vars.json().into();
    for (name, value) in options.vars {
        vars.set(&[name.as_str().into()], value.clone().into());
    }
    let environment = Some(EnvironmentId::new(&remote.namespace, name));
    let home = modules::folder_of(
        path,
        blueprint,
        &Given { environment, vars: Some(vars), ..Given::default() },
        &beside,
    )?;
    Ok(Some((home.package.folder.clone(), home.directory)))
}
