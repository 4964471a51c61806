use super::Error;
use super::output::{Format, print, print_json, table};
use crate::api::status::{EnvironmentStatus, PastApply};
use crate::client::Remote;

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<(), Error> {
    let EnvironmentStatus { history, output_changes, .. } =
        remote.environment(&args.environment).await?.status;
    let header =
        ["APPLY", "PLAN", "REVISION", "CHANGES", "RESULT", "APPROVAL", "STARTED", "TOOK"].map(String::from);
    let row = |it: &PastApply| {
        let took = it
            .end_time
            .as_ref()
            .map(|end| format!("{:#}", end.0.duration_since(it.start_time.0)))
            .unwrap_or_default();
        let approval = if it.unasked { "unasked" } else { "annotation" }.to_owned();
        [
            it.id.clone(),
            it.plan.clone(),
            it.revision.clone(),
            it.summary.clone(),
            match it.stopped {
                Some(reason) => format!("{:?} ({reason:?})", it.result),
                None => format!("{:?}", it.result),
            },
            approval,
            it.start_time.0.to_string(),
            took,
        ]
    };
    match args.output {
        Format::Json => print_json(&history),
        Format::Text if history.is_empty() => print("Nothing has been applied yet.\n"),
        Format::Text => {
            print(&table([header].into_iter().chain(history.iter().map(row))))?;
            if output_changes.is_empty() {
                return Ok(());
            }
            let header = ["TIME", "REVISION", "OUTPUTS"].map(String::from);
            let rows = output_changes.into_iter().map(|it| [it.time.0.to_string(), it.revision, it.summary]);
            print(&format!("\n{}", table([header].into_iter().chain(rows))))
        }
    }
}
