use super::Error;
use super::ask::{self, WaitArgs};
use super::output::{Format, print, print_json, table};
use crate::api::{Describe, OfferedSetting, OfferedType, PreviewSpec};
use crate::client::Remote;
use crate::value::text::{mention, printable};

#[derive(clap::Args)]
pub struct Args {
    /// A type, or a part of the names to list. Settings are shown for up to 25 types
    #[arg(value_name = "TYPE", default_value = "", hide_default_value = true)]
    matching: String,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    wait: WaitArgs,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<(), Error> {
    // Types are offered to a namespace, so no Environment has to exist.
    let environment = format!("types-{:08x}", rand::random::<u32>());
    let spec = PreviewSpec {
        environment,
        describe: Some(Describe { matching: args.matching.clone() }),
        ..PreviewSpec::default()
    };
    let (status, _) = ask::preview(remote, spec, args.wait).await?;
    if let Some(message) = &status.message {
        eprintln!("warning: {}", printable(message));
    }
    let with = if args.matching.is_empty() {
        String::new()
    } else {
        format!(" with {} in its name", mention(&args.matching))
    };
    match args.output {
        Format::Json => print_json(&status.types),
        Format::Text if status.types.is_empty() => {
            Err(format!("no type{with} is offered to namespace {}", remote.namespace).into())
        }
        Format::Text => print(&status.types.iter().map(block).collect::<String>()),
    }
}

fn block(offered: &OfferedType) -> String {
    let kind = if offered.is_data_source { "data source, " } else { "" };
    let row = |it: &OfferedSetting| {
        [format!("  {}", it.path), format!("{}{}", it.takes, if it.required { " (required)" } else { "" })]
    };
    let title = printable(&format!("{} ({kind}Provisioner {})", offered.name, offered.provisioner));
    format!("{title}\n{}", table(offered.settings.iter().flatten().map(row)))
}
