use std::path::PathBuf;

use super::ask::{self, WaitArgs};
use super::output::print_lines;
use super::{Error, local};
use crate::api::{Absorb, PreviewSpec};
use crate::client::Remote;
use crate::config::{Correction, Source, absorb};
use crate::model::EnvironmentId;
use crate::value::text::{count, printable, shortened};

#[derive(clap::Args)]
pub struct Args {
    /// The Environment's name
    environment: String,
    /// The joomiz.yaml or Environment manifest to edit
    #[arg(short, long)]
    file: PathBuf,
    #[command(flatten)]
    wait: WaitArgs,
}

pub async fn run(remote: &Remote, args: &Args) -> Result<(), Error> {
    let environment = EnvironmentId::new(&remote.namespace, &args.environment);
    let read = || {
        let text = local::read(&args.file)?;
        let source = Source::pick(&text, &environment);
        let differs =
            |written: &Option<String>, wanted: &str| written.as_ref().is_some_and(|it| it != wanted);
        if differs(&source.name, &args.environment) || differs(&source.namespace, &remote.namespace) {
            return Err(format!(
                "{} is the manifest of another Environment than {}/{}",
                args.file.display(),
                remote.namespace,
                args.environment
            )
            .into());
        }
        local::check(&args.file, &source.place(source.blueprint.errors())).map(|()| text)
    };
    if args.file == *"-" {
        return Err("absorb edits a file in place, so it can't take standard input".into());
    }
    read()?;
    let spec = PreviewSpec {
        environment: args.environment.clone(),
        absorb: Some(Absorb {}),
        ..PreviewSpec::default()
    };
    let corrections = ask::preview(remote, spec, args.wait).await?.1.corrections;
    // Read the file again, since somebody may have saved it while the operator answered.
    let text = read()?;
    let (edited, results) = absorb(&text, &environment, &corrections);
    if edited != text {
        local::replace(&args.file, &edited)?;
    }
    for (Correction { id, path, real, .. }, result) in corrections.iter().zip(&results) {
        let subject = if path.is_empty() { id.to_string() } else { format!("{id}: {path}") };
        match (result, real) {
            (Err(why), _) | (_, Err(why)) => eprintln!("{subject} can't be absorbed: {}", printable(why)),
            (_, Ok(serde_json::Value::Null)) => print_lines(&format!("- {subject}"))?,
            (_, Ok(value)) => print_lines(&format!("~ {subject}: {}", shortened(&value.to_string(), 200)))?,
        }
    }
    // Absorbing needs no right to get the Environment.
    let drift = remote.environment(&args.environment).await.ok().and_then(|it| it.status.drift);
    if let Some(note) = drift.as_ref().and_then(super::drift::observed_note) {
        eprintln!("note: {note}");
    }
    let (name, refused) = (args.file.display(), results.iter().filter(|it| it.is_err()).count());
    print_lines(&match edited == text {
        true => format!("{name} is unchanged"),
        false => format!(
            "{name} has the real values of {}; apply or commit it",
            count(results.len() - refused, "setting")
        ),
    })?;
    if refused == 0 {
        Ok(())
    } else {
        Err(format!("{} could not be absorbed", count(refused, "difference")).into())
    }
}
