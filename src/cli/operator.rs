use std::io::IsTerminal;
use std::net::SocketAddr;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Error;
use super::connect::{Connection, OPERATOR_NAMESPACE};
use crate::operator::{self, Cluster, Options, describe};

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
}

pub async fn run(connection: Connection, args: Args) -> Result<(), Error> {
    // Libraries log the bodies that they handle, and those hold secrets.
    let only_ours = Targets::new().with_target("joomiz", Level::INFO);
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry()
        .with(log.with_ansi(std::io::stderr().is_terminal()))
        .with(only_ours)
        .init();

    let cluster = Cluster::new(connection.config().await?).map_err(|error| describe(&error))?;
    let namespace = connection.namespace.unwrap_or_else(|| OPERATOR_NAMESPACE.to_owned());
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            tracing::info!("stopping once the running calls are recorded");
            stop.cancel();
        });
    }
    Ok(operator::run(cluster, Options { namespace, listen: args.listen }, stop).await?)
}
