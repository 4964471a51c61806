use jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::output::{Format, print_json, print_lines};
use super::{Error, Exit, ask};
use crate::api::EnvironmentObject;
use crate::api::status::{Baseline, Drift, DriftState, DriftedResource, DriftedSetting};
use crate::client::{Operators, Remote};
use crate::plan::document::Omitted;
use crate::plan::render::comment;
use crate::value::text::{count, printable};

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
    /// Exit with 1 if a resource is unchecked, or a result may be out of date
    #[arg(long)]
    strict: bool,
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
        let whole = ask::plan_status(remote, one.status.clone(), false).await?;
        (one.status.drift, one.status.plan) = (Some(whole.drift), Some(whole.plan));
    }
    for drift in all.iter_mut().flat_map(|it| &mut it.status.drift) {
        drift.accept_seal = None;
    }
    let drifted =
        all.iter().filter(|it| it.status.drift.as_ref().is_some_and(|drift| drift.count > 0)).count();
    let mut operators = Operators::default();
    let mut results = Vec::new();
    for environment in &all {
        results.push(Seen { environment, stale: operators.staleness(remote, environment).await });
    }
    if args.output == Format::Json {
        print_json(&results.iter().map(Seen::json).collect::<Vec<_>>())?;
    } else {
        let blocks: String = results.iter().map(Seen::block).collect();
        print_lines(&format!("{blocks}{drifted} of {} drifted", count(all.len(), "Environment")))?;
    }
    let stale = results.iter().filter(|it| it.stale.is_some()).count();
    if let Some((first, why)) = results.iter().find_map(|it| Some((it.name(), it.stale.as_ref()?))) {
        let others =
            if stale > 1 { format!("; so may {}", count(stale - 1, "other")) } else { String::new() };
        eprintln!("warning: the result of {first} may be out of date, since {}{others}", printable(why));
    }
    let unchecked =
        all.iter().filter(|it| it.status.drift.as_ref().is_none_or(|drift| drift.unchecked > 0)).count();
    if args.strict && unchecked > 0 {
        return Err(format!("not everything could be read in {}", count(unchecked, "Environment")).into());
    }
    Ok(match (args.strict && stale > 0, args.detailed_exitcode && drifted > 0) {
        (true, _) => Exit::Failure,
        (_, true) => Exit::Changes,
        _ => Exit::Success,
    })
}

/// What the operator has last seen of one Environment.
struct Seen<'a> {
    environment: &'a EnvironmentObject,
    /// Why that may be out of date.
    stale: Option<String>,
}

impl Seen<'_> {
    fn name(&self) -> String {
        format!("{}/{}", self.environment.namespace().unwrap_or_default(), self.environment.name_any())
    }

    fn omitted(&self) -> &[Omitted] {
        self.environment.status.plan.as_ref().map_or(&[], |plan| &plan.omitted)
    }

    fn json(&self) -> serde_json::Value {
        let Self { environment, stale } = self;
        let status = &environment.status;
        json!({
            "namespace": environment.namespace(),
            "environment": environment.name_any(),
            "phase": status.phase,
            "lastRefreshTime": status.last_refresh_time,
            "stale": stale,
            "drift": status.drift,
            "omitted": self.omitted(),
        })
    }

    fn block(&self) -> String {
        let (name, status) = (self.name(), &self.environment.status);
        let Some(drift) = &status.drift else { return format!("{name}: not read ({:?})\n", status.phase) };
        let state = match drift.count + drift.unchecked {
            _ if self.environment.is_suspended() => ": suspended, and last seen like this",
            0 => ": no drift",
            _ => "",
        };
        let age = status.unread_since.as_ref().or(status.last_refresh_time.as_ref()).map(|last| {
            let age = SignedDuration::from_secs(Timestamp::now().duration_since(last.0).as_secs().max(0));
            // An operator that finds nothing new doesn't write the time at each read.
            if self.stale.is_some() {
                format!(" (STALE: read {age:#} ago)")
            } else {
                format!(" (read within the last {age:#})")
            }
        });
        let omitted: String = self.omitted().iter().map(|it| it.lines("  ")).collect();
        format!("{name}{state}{}\n{}{omitted}", age.unwrap_or_default(), lines(drift))
    }
}

pub fn observed_note(drift: &Drift) -> Option<String> {
    let resources = count(drift.observed?.try_into().ok()?, "observed resource");
    Some(format!("only Terraform can answer the drift of {resources}"))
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
        let settings: String = it.settings.iter().map(setting).collect();
        format!("  {} {}: {state} (since {})\n{settings}", it.type_name, it.id, it.since.0)
    };
    let mut lines: String = drift.resources.iter().map(resource).collect();
    for Baseline { id, settings } in &drift.baseline {
        lines += &format!("  baseline: {id}: other resources fill in {}\n", settings.join(", "));
    }
    if drift.truncated {
        lines +=
            &format!("  … cut short: {} changed or absent, {} unchecked\n", drift.count, drift.unchecked);
    }
    lines
}

fn setting(setting: &DriftedSetting) -> String {
    let by = setting.changed_by.as_ref().map(|who| format!(", by {who}")).unwrap_or_default();
    format!("    {}: {}{by}{}\n", setting.path, sides(setting), comment(&setting.named_path))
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
