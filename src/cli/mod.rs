//! Commands and terminal output.

mod connect;
mod operator;
mod record;
mod validate;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::connect::Connection;

type Error = Box<dyn std::error::Error>;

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
    /// Run the controller. Its namespace (default joomiz-system) holds records and credentials
    Operator(operator::Args),
    /// Check a joomiz.yaml, or an Environment that holds one, without a cluster
    Validate(validate::Args),
    /// Look after records, as an administrator
    #[command(subcommand)]
    Record(record::Command),
    /// Print the CustomResourceDefinitions
    Crds,
}

/// Runs the `joomiz` program with the process's arguments.
pub fn main() -> ExitCode {
    let Cli { connection, command } = match Cli::try_parse() {
        Ok(cli) => cli,
        // Clap's own code for a wrong argument is 2, which a plan uses for "there are changes".
        Err(error) => {
            return if error.print().is_ok() && !error.use_stderr() {
                ExitCode::SUCCESS
            } else {
                ExitCode::FAILURE
            };
        }
    };
    let result = match command {
        Command::Operator(args) => block_on(operator::run(connection, args)),
        Command::Validate(args) => validate::run(&args),
        Command::Record(command) => block_on(record::run(connection, command)),
        Command::Crds => print(&crate::api::crds().concat()),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn block_on(command: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    tokio::runtime::Runtime::new()?.block_on(command)
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<(), Error> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
