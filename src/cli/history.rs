use std::time::Duration;

use jiff::Timestamp;

use super::output::{Format, print, print_json, print_lines, table};
use super::{Error, arguments};
use crate::api::history::{LoggedApply, LoggedDrift};
use crate::api::status::{DriftState, OutputChange};
use crate::client::Remote;
use crate::client::history::{self, Row, Scope};
use crate::k8s::{describe, is_unserved};
use crate::status::entries::approvers;
use crate::value::text::{listed, mention, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name, also of one that is deleted. Without one, all of the namespace
    environment: Option<String>,
    /// The Environments of all namespaces
    #[arg(short = 'A', long, conflicts_with = "environment")]
    all_namespaces: bool,
    /// Only so far back, such as 12h or 30d
    #[arg(long, value_name = "DURATION", value_parser = arguments::duration)]
    since: Option<Duration>,
    /// List drift, and not applies
    #[arg(long)]
    drift: bool,
    /// Show one apply with its plan and its report. A plan's or a Preview's id works too
    #[arg(long, value_name = "ID", conflicts_with_all = ["drift", "since"])]
    apply: Option<String>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<(), Error> {
    let scope = match (&args.environment, args.all_namespaces) {
        (Some(name), _) => Scope::Environment(name),
        (None, true) => Scope::Cluster,
        (None, false) => Scope::Namespace,
    };
    let oldest = args.since.and_then(|it| Timestamp::now().checked_sub(it).ok()).unwrap_or(Timestamp::MIN);
    if args.drift {
        let mut rows = history::drift(remote, scope).await?;
        check_name(remote, scope, &rows).await?;
        rows.retain(|row| row.logged.end.as_ref().is_none_or(|end| end.time.0 >= oldest));
        return match args.output {
            Format::Json => print_json(&rows),
            Format::Text if rows.is_empty() => print("The history has no drift.\n"),
            Format::Text => print(&with_names(scope, DRIFT_HEADER, &rows, drift_cells)),
        };
    }
    let logged = match history::logged_applies(remote, scope).await {
        Err(error) if is_unserved(&error) => {
            eprintln!(
                "warning: this has only the last ten applies, without approvers: {}",
                printable(&describe(&error))
            );
            Vec::new()
        }
        other => other?,
    };
    check_name(remote, scope, &logged).await?;
    let environments = history::environments(remote, scope).await?;
    let mut rows = history::with_those_in_status(logged, &environments);
    if let Some(id) = &args.apply {
        let is_meant = |Row { logged, .. }: &&Row<LoggedApply>| {
            [&logged.apply.id, &logged.apply.plan].contains(&id)
                || logged.consent.preview.as_ref() == Some(id)
        };
        let row =
            rows.iter().find(is_meant).ok_or_else(|| format!("the history has no apply {}", mention(id)))?;
        return if args.output == Format::Json { print_json(row) } else { print_lines(&in_full(row)) };
    }
    rows.retain(|row| row.logged.apply.start_time.0 >= oldest);
    for Row { logged, .. } in &mut rows {
        (logged.plan_text, logged.report) = Default::default();
    }
    match args.output {
        Format::Json => print_json(&rows),
        Format::Text if rows.is_empty() && args.since.is_some() => {
            print("Nothing has been applied in that time.\n")
        }
        Format::Text if rows.is_empty() => print("Nothing has been applied yet.\n"),
        Format::Text => {
            print(&with_names(scope, APPLY_HEADER, &rows, apply_cells))?;
            let own = environments.iter().filter(|_| args.environment.is_some());
            print(&output_changes(
                own.flat_map(|it| &it.status.output_changes).filter(|it| it.time.0 >= oldest),
            ))
        }
    }
}

/// A name that neither the history nor the cluster has is a typing error.
async fn check_name<T>(remote: &Remote, scope: Scope<'_>, rows: &[T]) -> Result<(), Error> {
    match scope {
        Scope::Environment(name)
            if rows.is_empty()
                && history::logged_applies(remote, scope).await.unwrap_or_default().is_empty() =>
        {
            remote.environment(name).await.map(drop)
        }
        _ => Ok(()),
    }
}

fn with_names<T, const N: usize>(
    scope: Scope<'_>,
    header: [&str; N],
    rows: &[Row<T>],
    cells: fn(&T) -> [String; N],
) -> String {
    let skipped = match scope {
        Scope::Cluster => 0,
        Scope::Namespace => 1,
        Scope::Environment(_) => 2,
    };
    let line = |names: [&str; 2], cells: [String; N]| {
        names.map(str::to_owned).into_iter().skip(skipped).chain(cells).collect::<Vec<_>>()
    };
    let rows = rows.iter().map(|row| line([&row.namespace, &row.environment], cells(&row.logged)));
    table([line(["NAMESPACE", "ENVIRONMENT"], header.map(String::from))].into_iter().chain(rows))
}

const APPLY_HEADER: [&str; 9] =
    ["APPLY", "PLAN", "REVISION", "CHANGES", "RESULT", "APPROVAL", "STARTED", "TOOK", "APPROVERS"];

fn apply_cells(LoggedApply { apply, consent, .. }: &LoggedApply) -> [String; 9] {
    let took = apply.end_time.as_ref().map(|end| format!("{:#}", end.0.duration_since(apply.start_time.0)));
    let people = (!apply.unasked).then(|| approvers(consent, false));
    let overrider = consent.overridden.as_ref().map(|it| format!("(override by {})", it.by));
    [
        apply.id.clone(),
        apply.plan.clone(),
        apply.revision.clone(),
        apply.summary.clone(),
        match apply.stopped {
            Some(reason) => format!("{:?} ({reason:?})", apply.result),
            None => format!("{:?}", apply.result),
        },
        if apply.unasked { "unasked" } else { "annotation" }.to_owned(),
        apply.start_time.0.to_string(),
        took.unwrap_or_default(),
        Vec::from_iter(people.into_iter().chain(overrider)).join(" "),
    ]
}

fn in_full(Row { namespace, environment, logged }: &Row<LoggedApply>) -> String {
    let LoggedApply { apply, consent, commit, plan_text, report } = logged;
    let [.., result, _, started, took, _] = apply_cells(logged);
    let facts = [
        ("Apply:", Some(format!("{} of plan {} in {namespace}/{environment}", apply.id, apply.plan))),
        ("Result:", Some(result)),
        ("Started:", Some(started)),
        ("Took:", Some(took).filter(|it| !it.is_empty())),
        ("Approval:", Some(approvers(consent, apply.unasked))),
        ("Previewed as:", consent.preview.clone()),
        ("Override:", consent.overridden.as_ref().map(|it| format!("by {}: {}", it.by, it.reason))),
        ("Revision:", Some(apply.revision.clone())),
        ("Commit:", commit.clone()),
    ];
    let facts = table(facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])));
    match plan_text.is_empty() {
        true => {
            format!("{facts}\nThe history has no entry for it, so its approvers and its plan are not known.")
        }
        false => format!("{facts}\n{plan_text}\n{report}"),
    }
}

fn output_changes<'a>(changes: impl Iterator<Item = &'a OutputChange>) -> String {
    let rows: Vec<_> =
        changes.map(|it| [it.time.0.to_string(), it.revision.clone(), it.summary.clone()]).collect();
    if rows.is_empty() {
        return String::new();
    }
    format!("\n{}", table([["TIME", "REVISION", "OUTPUTS"].map(String::from)].into_iter().chain(rows)))
}

const DRIFT_HEADER: [&str; 6] = ["RESOURCE", "DRIFT", "BY", "SINCE", "UNTIL", "END"];

fn drift_cells(LoggedDrift { resource, end, .. }: &LoggedDrift) -> [String; 6] {
    let paths: Vec<_> =
        resource.settings.iter().map(|it| it.named_path.as_ref().unwrap_or(&it.path)).collect();
    let how = end.as_ref().map(|end| match &end.apply {
        Some(apply) => format!("{:?} ({apply})", end.how),
        None => format!("{:?}", end.how),
    });
    [
        resource.id.clone(),
        if resource.state == DriftState::Absent { "absent".to_owned() } else { listed(&paths, 3) },
        resource.changed_by.clone().unwrap_or_else(|| "unknown".to_owned()),
        resource.since.0.to_string(),
        end.as_ref().map(|end| end.time.0.to_string()).unwrap_or_default(),
        how.unwrap_or_else(|| "open".to_owned()),
    ]
}
