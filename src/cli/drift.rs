use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::output::{Format, print_json, print_lines};
use super::{Error, Exit, ask};
use crate::api::EnvironmentObject;
use crate::api::status::{Drift, DriftState, DriftedResource, DriftedSetting};
use crate::client::Remote;
use crate::value::text::count;

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name. Without one, all of the namespace
    environment: Option<String>,
    /// The Environments of all namespaces
    #[arg(short = 'A', long, conflicts_with = "environment")]
    all_namespaces: bool,
    /// Exit with 2 if there is drift
    #[arg(long)]
    detailed_exitcode: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

/// Shows what the operator has last seen, and asks it for nothing.
pub async fn run(remote: &Remote, args: &Args) -> Result<Exit, Error> {
    let mut all = match (&args.environment, args.all_namespaces) {
        (Some(name), _) => vec![remote.environment(name).await?],
        (None, true) => {
            Api::<EnvironmentObject>::all(remote.client()).list(&ListParams::default()).await?.items
        }
        (None, false) => remote.environments().list(&ListParams::default()).await?.items,
    };
    if let [one] = &mut all[..]
        && args.environment.is_some()
        && one.status.drift.as_ref().is_some_and(|it| it.truncated)
    {
        one.status.drift = Some(ask::plan_status(remote, one.status.clone(), false).await?.drift);
    }
    for drift in all.iter_mut().flat_map(|it| &mut it.status.drift) {
        drift.accept_seal = None;
    }
    let drifted =
        all.iter().filter(|it| it.status.drift.as_ref().is_some_and(|drift| drift.count > 0)).count();
    if args.output == Format::Json {
        let entry = |it: &EnvironmentObject| {
            let status = &it.status;
            json!({"namespace": it.namespace(), "environment": it.name_any(), "phase": status.phase, "lastRefreshTime": status.last_refresh_time, "drift": status.drift})
        };
        print_json(&all.iter().map(entry).collect::<Vec<_>>())?;
    } else {
        let blocks: String = all.iter().map(block).collect();
        print_lines(&format!("{blocks}{drifted} of {} drifted", count(all.len(), "Environment")))?;
    }
    Ok(if args.detailed_exitcode && drifted > 0 { Exit::Changes } else { Exit::Success })
}

fn block(environment: &EnvironmentObject) -> String {
    let (status, name) = (
        &environment.status,
        format!("{}/{}", environment.namespace().unwrap_or_default(), environment.name_any()),
    );
    match &status.drift {
        None => format!("{name}: not read ({:?})\n", status.phase),
        Some(_) if environment.spec.as_ref().is_ok_and(|spec| spec.suspend) => format!(
            "{name}: suspended, and last seen like this\n{}",
            status.drift.iter().map(lines).collect::<String>()
        ),
        Some(drift) if drift.count + drift.unchecked > 0 => format!("{name}\n{}", lines(drift)),
        Some(_) => String::new(),
    }
}

pub fn lines(drift: &Drift) -> String {
    let resource = |it: &DriftedResource| {
        let state = match it.state {
            DriftState::Changed => {
                it.changed_by.as_ref().map_or("changed".to_owned(), |who| format!("changed by {who}"))
            }
            DriftState::Absent => "absent".to_owned(),
            DriftState::Unchecked => format!("unchecked — {}", it.reason.as_deref().unwrap_or_default()),
        };
        let settings: String =
            it.settings.iter().map(|it| format!("    {}: {}\n", it.path, sides(it))).collect();
        format!("  {} {}: {state} (since {})\n{settings}", it.type_name, it.id, it.since.0)
    };
    let mut lines: String = drift.resources.iter().map(resource).collect();
    if drift.truncated {
        lines +=
            &format!("  … cut short: {} changed or absent, {} unchecked\n", drift.count, drift.unchecked);
    }
    lines
}

/// The status leaves out a value that is unset and one that is hidden alike, so neither is named here.
fn sides(setting: &DriftedSetting) -> String {
    match (&setting.recorded, &setting.real) {
        _ if setting.sensitive => "differs (sensitive)".to_owned(),
        (Some(recorded), Some(real)) => format!("recorded {recorded}, real {real}"),
        (Some(recorded), None) => format!("differs (recorded {recorded})"),
        (None, Some(real)) => format!("differs (real {real})"),
        (None, None) => "differs".to_owned(),
    }
}
