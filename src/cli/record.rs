use std::collections::HashMap;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde::Serialize;

use super::output::{Format, print, print_json, table};
use super::{Error, local};
use crate::api::{EnvironmentObject, OPERATOR_NAMESPACE};
use crate::client::Remote;
use crate::model::EnvironmentId;
use crate::record::export;
use crate::record::tfstate::{self, Export};
use crate::store::Archive;
use crate::value::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// The namespace that holds the records
    #[arg(long, global = true, value_name = "NAMESPACE", default_value = OPERATOR_NAMESPACE)]
    operator_namespace: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List all records, and mark those that a deleted Environment has left
    List {
        #[arg(short, long, value_enum, default_value_t)]
        output: Format,
    },
    /// Print a record, passwords and all, as a backup or as a Terraform state
    Export {
        environment: String,
        #[arg(short, long, value_enum, default_value_t)]
        output: ExportFormat,
        /// For tfstate: the module that Terraform is to run as its root module. All else is left out
        #[arg(long, value_name = "NAME")]
        module: Option<String>,
    },
    /// Store a backup as the record of an Environment that has none
    Import {
        environment: String,
        /// The backup, or - for standard input
        #[arg(short, long)]
        file: PathBuf,
    },
    /// Hand a record to its namespace, after that was deleted and made again
    Adopt { environment: String },
    /// Delete a record. Its resources stay, and Joomiz no longer knows them
    Forget {
        environment: String,
        /// Also if the Environment still exists, which would then plan to create everything again
        #[arg(long)]
        force: bool,
    },
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ExportFormat {
    /// For `joomiz record import`
    #[default]
    Backup,
    /// For Terraform or OpenTofu
    Tfstate,
}

pub async fn run(remote: &Remote, Args { operator_namespace, command }: Args) -> Result<(), Error> {
    let archive = Archive::new(&remote.cluster, &operator_namespace);
    let id = |name: &str| EnvironmentId::new(&remote.namespace, name);
    let missing = |name: &str| format!("namespace {operator_namespace} holds no record of {}", id(name));
    match command {
        Command::List { output } => list(remote, &archive, output).await,
        Command::Export { output: ExportFormat::Backup, module: Some(_), .. } => {
            Err("--module needs -o tfstate".into())
        }
        Command::Export { environment, output, module } => {
            let filed = archive.load(&id(&environment)).await?.ok_or_else(|| missing(&environment))?;
            if output == ExportFormat::Backup {
                return print(&export::write(&id(&environment), &filed.record));
            }
            let Export { state, notes } =
                tfstate::export(&id(&environment), &filed.record, module.as_deref())?;
            notes.iter().for_each(|note| eprintln!("note: {}", printable(note)));
            print_json(&state)
        }
        Command::Import { environment, file } => {
            let (origin, record) =
                export::read(local::open(&file)?).map_err(|error| format!("{}: {error}", file.display()))?;
            archive.restore(&id(&environment), record).await?;
            print(&format!("the backup of {origin} is now the record of {}\n", id(&environment)))
        }
        Command::Adopt { environment } => match archive.adopt(&id(&environment)).await? {
            true => print(&format!(
                "the record of {} now belongs to the present namespace {}\n",
                id(&environment),
                remote.namespace
            )),
            false => Err(missing(&environment).into()),
        },
        Command::Forget { environment, force } => {
            if !force && remote.environments().get_opt(&environment).await?.is_some() {
                return Err(format!(
                    "the Environment {} still exists; delete it first, or pass --force",
                    id(&environment)
                )
                .into());
            }
            match archive.delete(&id(&environment)).await? {
                true => {
                    print(&format!("the record of {} is deleted; its resources stay\n", id(&environment)))
                }
                false => Err(missing(&environment).into()),
            }
        }
    }
}

#[derive(Serialize)]
struct Row {
    namespace: String,
    environment: String,
    state: State,
    resources: Option<usize>,
}

#[derive(Debug, Serialize)]
enum State {
    InUse,
    EnvironmentDeleted,
    NeedsAdoption,
    Unreadable,
}

async fn list(remote: &Remote, archive: &Archive, output: Format) -> Result<(), Error> {
    let environments =
        Api::<EnvironmentObject>::all(remote.client()).list_metadata(&ListParams::default()).await?;
    let environments: std::collections::HashSet<_> = environments
        .iter()
        .map(|it| EnvironmentId::new(&it.namespace().unwrap_or_default(), &it.name_any()))
        .collect();
    let namespaces = Api::<Namespace>::all(remote.client()).list_metadata(&ListParams::default()).await?;
    let uids: HashMap<_, _> =
        namespaces.iter().map(|it| (it.name_any(), it.uid().unwrap_or_default())).collect();
    let mut rows = Vec::new();
    for id in archive.list().await? {
        let filed = archive.load(&id).await.ok().flatten();
        let state = match &filed {
            None => State::Unreadable,
            Some(_) if !environments.contains(&id) => State::EnvironmentDeleted,
            Some(filed) if uids.get(&*id.namespace) != Some(&filed.namespace_uid) => State::NeedsAdoption,
            Some(_) => State::InUse,
        };
        rows.push(Row {
            namespace: id.namespace.to_string(),
            environment: id.name.to_string(),
            state,
            resources: filed.map(|it| it.record.resources.len()),
        });
    }
    let header = ["NAMESPACE", "ENVIRONMENT", "RESOURCES", "STATE"].map(String::from);
    let cells = |it: &Row| {
        [
            it.namespace.clone(),
            it.environment.clone(),
            it.resources.map(|n| n.to_string()).unwrap_or_default(),
            format!("{:?}", it.state),
        ]
    };
    match output {
        Format::Json => print_json(&rows),
        Format::Text => print(&table([header].into_iter().chain(rows.iter().map(cells)))),
    }
}
