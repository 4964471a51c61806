//! From a Terraform root module on the disk to the manifests that adopt or observe it.
//!
//! It needs no network and writes no file. The manifests go to standard output, and hold no value that is known or
//! likely to be a secret: those are named, and only `--secrets` prints them.

mod backend;
mod code;
mod manifests;
mod providers;
mod root;
mod secrets;
mod steps;
mod variables;

use std::io::IsTerminal;
use std::path::PathBuf;

use self::backend::StatePlace;
use self::code::Code;
use self::providers::Provider;
use self::root::Root;
use self::secrets::Secrets;
use super::output::print;
use super::{Error, Exit};
use crate::api::OPERATOR_NAMESPACE;
use crate::config::{Diagnostic, Expansion};
use crate::model::EnvironmentId;
use crate::value::Value;
use crate::value::text::{count, mention, printable};

/// What the Environment calls the root module, and its state.
const MAIN: &str = "main";

#[derive(clap::Args)]
pub struct Args {
    /// The root module, after `tofu init`
    dir: PathBuf,
    /// A copy of the state, as `tofu state pull` prints it, in place of the one in the backend
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Values of variables, besides terraform.tfvars and *.auto.tfvars
    #[arg(long = "var-file", value_name = "FILE")]
    var_files: Vec<PathBuf>,
    /// Only report drift, and leave Terraform in charge
    #[arg(long)]
    observe: bool,
    /// The Environment's name. The default is the folder's
    #[arg(long)]
    name: Option<String>,
    /// Where the operator finds the code. The default is the folder's Git remote, or else a ConfigMap
    #[arg(long, value_name = "ADDRESS")]
    source: Option<String>,
    /// The namespace that holds the credentials of Provisioners and AllowedSources
    #[arg(long, value_name = "NAMESPACE", default_value = OPERATOR_NAMESPACE)]
    operator_namespace: String,
    /// Print the Secrets that the manifests name instead, values and all, for a pipe to kubectl
    #[arg(long)]
    secrets: bool,
}

/// All that the manifests and the next steps are made from.
struct Migration<'a> {
    args: &'a Args,
    id: EnvironmentId,
    root: Root,
    state: StatePlace,
    /// None for one that only observes.
    code: Option<Code>,
    /// With references in the place of secrets.
    inputs: Value,
    providers: Vec<Provider>,
    /// The root module as the operator will see it.
    file: Expansion,
    secrets: Secrets,
    notes: Vec<String>,
}

pub fn run(namespace: Option<&str>, args: &Args) -> Result<Exit, Error> {
    if args.secrets && std::io::stdout().is_terminal() {
        return Err("--secrets prints passwords; pipe it to `kubectl apply --server-side -f -`".into());
    }
    let root = Root::read(&args.dir)?;
    let migration = Migration::of(root, namespace, args)?;
    if args.secrets {
        return print(&manifests::joined(&migration.secret_manifests()?)?).map(|()| Exit::Success);
    }
    print(&manifests::joined(&migration.manifests()?)?)?;
    for note in migration.notes.iter().chain(migration.file.notes.iter().filter(|it| !is_answered(it))) {
        eprintln!("note: {}", printable(note));
    }
    let errors = &migration.file.errors;
    if !errors.is_empty() {
        let consequence =
            if args.observe { "Observing works all the same" } else { "Mend that, and run this again" };
        eprintln!("\nJoomiz can't run the code as it is ({}). {consequence}:", count(errors.len(), "error"));
        errors.iter().for_each(|error| eprintln!("  {}", located(error)));
    }
    if !errors.is_empty() && !args.observe {
        return Ok(Exit::Failure);
    }
    eprintln!("\nNext:\n{}", migration.steps());
    Ok(Exit::Success)
}

/// The backend and the files of variables are what this command is about.
fn is_answered(note: &str) -> bool {
    note.contains("keeps its own record") || note.contains("give its values as the module's inputs")
}

/// A place in the file that this command makes would mean nothing to its user.
fn located(Diagnostic { file, position, message }: &Diagnostic) -> String {
    match (file, position) {
        (Some(file), Some(at)) => format!("{file}:{}:{}: {message}", at.line, at.column),
        (Some(file), None) => format!("{file}: {message}"),
        (None, _) => message.clone(),
    }
}

impl<'a> Migration<'a> {
    fn of(root: Root, namespace: Option<&str>, args: &'a Args) -> Result<Self, Error> {
        let mut notes = Vec::new();
        let backend = backend::of(&root)?;
        let namespace = namespace.or(backend::namespace_of(&backend)).unwrap_or("default");
        let name = args
            .name
            .clone()
            .unwrap_or_else(|| label(&root.dir.file_name().unwrap_or_default().to_string_lossy()));
        if let Some(wrong) = [&*name, namespace].into_iter().find(|it| it.is_empty() || label(it) != *it) {
            let rule = "use up to 63 of a-z, 0-9 and - for --name and --namespace";
            return Err(format!("{} is no name in Kubernetes; {rule}", mention(wrong)).into());
        }
        let id = EnvironmentId::new(namespace, &name);
        let state = StatePlace::of(&root, &backend, args.state.as_deref(), &id, &mut notes)?;

        let mut secrets = Secrets::new(format!("{name}-inputs"), state.sensitive_texts());
        let values = variables::read(&root, &args.var_files, &mut notes)?;
        let inputs = secrets.take_from_inputs(&values, &root.module);
        let file = root.expand(&id, &inputs)?;
        let providers = providers::of(&root, &file, &id, &secrets, &mut notes)?;
        let code = if args.observe {
            None
        } else {
            Some(Code::find(&root, &file, args.source.as_deref(), &mut notes)?)
        };
        let mut migration = Self { args, id, root, state, code, inputs, providers, file, secrets, notes };
        if args.observe {
            migration.keep_only_provider_secrets();
        }
        migration.notes.extend(migration.secrets.note());
        Ok(migration)
    }

    /// Observing needs no inputs, but the provider settings that they lead to.
    fn keep_only_provider_secrets(&mut self) {
        self.secrets.clear();
        for provider in &mut self.providers {
            for (block, settings) in &mut provider.blocks {
                if !settings.is_known() {
                    self.notes.push(format!("settings of the provider {block} come from resources; write them in where the file says fill-this-in"));
                }
                *settings = self.secrets.take(std::mem::take(settings), block);
            }
        }
    }

    /// That of a cluster-wide object, or of a Secret in the operator's namespace.
    fn name_for(&self, part: &str) -> String {
        format!("{}-{}-{}", self.id.namespace, self.id.name, label(part))
    }
}

/// The nearest name that Kubernetes takes.
fn label(text: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    text.chars().map(plain).take(63).collect::<String>().trim_matches('-').to_owned()
}
