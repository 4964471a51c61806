use super::connect::{Connection, OPERATOR_NAMESPACE};
use super::{Error, print};
use crate::model::EnvironmentId;
use crate::operator::{adopt, describe};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Hand a record to its namespace, after that was deleted and made again
    Adopt {
        /// The Environment's name
        environment: String,
        /// The namespace that holds the records
        #[arg(long, value_name = "NAMESPACE", default_value = OPERATOR_NAMESPACE)]
        operator_namespace: String,
    },
}

pub async fn run(connection: Connection, command: Command) -> Result<(), Error> {
    let Command::Adopt { environment, operator_namespace } = command;
    let config = connection.config().await?;
    let id =
        EnvironmentId::new(connection.namespace.as_ref().unwrap_or(&config.default_namespace), &environment);
    let client = config.try_into().map_err(|error| describe(&error))?;
    match adopt(client, &operator_namespace, &id).await? {
        true => print(&format!("the record of {id} now belongs to the present namespace {}\n", id.namespace)),
        false => Err(format!("namespace {operator_namespace} holds no record of {id}").into()),
    }
}
