//! The commands: their arguments, their output and their exit codes, with one file for each.
//!
//! Results go to standard output, and questions, progress and warnings to standard error. The exit code
//! is 0 for success, 1 for an error, and 2 only where `--detailed-exitcode` asks for it. A command plans
//! nothing itself: it shows what the operator has answered through `client`.

mod absorb;
mod apply;
mod arguments;
mod ask;
mod cancel;
mod candidate;
mod connect;
mod drift;
mod emergency;
mod eval;
mod graph;
mod history;
mod hold;
mod import;
mod local;
mod manifests;
mod markdown;
mod migrate;
mod modules;
mod operator;
mod output;
mod plan;
mod plans;
mod progress;
mod record;
mod rollout;
mod types;
mod ui;
mod validate;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::connect::Connection;
use self::output::{print, print_json};
use crate::client::{Error, message};
use crate::value::text::printable;

/// Finds drift in infrastructure, and applies exactly the plan that you approve.
#[derive(Parser)]
#[command(name = "joomiz", version)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Refresh an Environment and show its plan, or that of a candidate file
    Plan(plan::Args),
    /// List the plans that wait, in groups that make the same change
    Plans(plans::Args),
    /// Show the plan, ask, approve it, and follow its apply to the end
    Apply(apply::Args),
    /// In an emergency, let one plan pass the windows and freezes of ApplyPolicies
    Override(emergency::Args),
    /// Stop the running apply, or keep a failed one from being retried. The rest waits for an approval
    Cancel(cancel::Args),
    /// Show the drift of one Environment, of a namespace or of all
    Drift(drift::Args),
    /// List past applies with their approvers, or past drift
    History(history::Args),
    /// Serve a page on loopback to review and approve plans, with your own rights
    Ui(ui::Args),
    /// Print an Environment's dependency graph
    Graph(graph::Args),
    /// Write the real values of drifted settings into a local file
    Absorb(absorb::Args),
    /// Plan no change to these resources, and keep reporting their drift
    Hold(hold::Args),
    /// Undo a hold
    Release(hold::Resources),
    /// Print a resource and its imports entry, drafted from an existing object
    Import(import::Args),
    /// Print the manifests that adopt or observe a Terraform root module, without a cluster
    Migrate(migrate::Args),
    /// Check a joomiz.yaml, or an Environment that holds one, without a cluster
    Validate(validate::Args),
    /// Print the value of an expression as JSON, without a cluster
    Eval(eval::Args),
    /// Print the JSON Schema of joomiz.yaml, for editors
    Schema,
    /// List the types on offer to a namespace, and their settings
    Types(types::Args),
    /// Look after records, as an administrator
    Record(record::Args),
    /// Run the controller. Its namespace (default joomiz-system) holds records and credentials
    Operator(operator::Args),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Print a shell's completion script
    Completion { shell: clap_complete::Shell },
}

/// The exit code of a command that has returned no error.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    Failure = 1,
    Changes = 2,
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // An unoptimized apply comes near the default of 2 MiB. Only the pages that are used cost memory.
    tokio::runtime::Builder::new_multi_thread().thread_stack_size(8 << 20).enable_all().build()
}

/// Runs the `joomiz` program with the process's arguments.
pub fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
        Ok(cli) => runtime().map_err(Error::from).and_then(|it| it.block_on(run(cli))),
        // Clap's own code for a wrong argument is 2, which a plan uses for "there are changes".
        Err(error) => {
            let is_help_or_version = !error.use_stderr();
            let is_printed = error.print().is_ok();
            Ok(if is_help_or_version && is_printed { Exit::Success } else { Exit::Failure })
        }
    };
    let exit = exit.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&message(&error)));
        Exit::Failure
    });
    ExitCode::from(exit as u8)
}

async fn run(Cli { connection, command }: Cli) -> Result<Exit, Error> {
    let remote = connection.open();
    match command {
        Command::Plan(args) => return plan::run(&remote.await?, &args).await,
        Command::Apply(args) => return apply::run(&remote.await?, &args).await,
        Command::Drift(args) => return drift::run(&remote.await?, &args).await,
        Command::Plans(args) => return plans::run(&remote.await?, &args).await,
        Command::Override(args) => emergency::run(&remote.await?, &args).await,
        Command::Cancel(args) => cancel::run(&remote.await?, &args).await,
        Command::History(args) => history::run(&remote.await?, &args).await,
        Command::Ui(args) => ui::run(&connection, &args).await,
        Command::Graph(args) => graph::run(&remote.await?, &args).await,
        Command::Absorb(args) => absorb::run(&remote.await?, &args).await,
        Command::Hold(args) => hold::hold(&remote.await?, &args).await,
        Command::Release(args) => hold::release(&remote.await?, &args).await,
        Command::Import(args) => import::run(&remote.await?, &args).await,
        Command::Migrate(args) => return migrate::run(connection.namespace.as_deref(), &args),
        Command::Validate(args) => validate::run(&args),
        Command::Eval(args) => eval::run(&args),
        Command::Schema => print_json(&crate::config::json_schema()),
        Command::Types(args) => types::run(&remote.await?, &args).await,
        Command::Record(args) => record::run(&remote.await?, args).await,
        Command::Operator(args) => operator::run(&connection, args).await,
        Command::Crds => print(&crate::api::crds().concat()),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "joomiz", &mut script);
            print(&String::from_utf8(script)?)
        }
    }
    .map(|()| Exit::Success)
}
