use std::io::IsTerminal;
use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::connect::Connection;
use super::output::Format;
use super::{Error, arguments};
use crate::api::OPERATOR_NAMESPACE;
use crate::backends::terraform::{PoolLimits, Sources};
use crate::k8s::{Cluster, describe};
use crate::operator::{self, Host, Options, Retention};

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// A folder of Terraform providers, as `tofu providers mirror` writes it, or unpacked. May be repeated
    #[arg(long, value_name = "DIR")]
    provider_dir: Vec<PathBuf>,
    /// Where to download a provider whose source names no host, if no folder has it
    #[arg(long, value_name = "HOST")]
    provider_registry: Option<String>,
    /// A network mirror to download providers from, in place of their registries
    #[arg(long, value_name = "URL")]
    provider_mirror: Option<url::Url>,
    /// How many provider processes may run. Idle ones make way
    #[arg(long, value_name = "COUNT", default_value = "16")]
    max_providers: NonZeroU16,
    /// How much memory they may take together, such as 1Gi. Past it, grown ones are renewed and idle ones make way
    #[arg(long, value_name = "SIZE")]
    provider_memory: Option<ByteSize>,
    /// Where to fetch a module whose source names no host. By default the --provider-registry
    #[arg(long, value_name = "HOST")]
    module_registry: Option<String>,
    /// How much memory the files of all fetched sources may take
    #[arg(long, value_name = "SIZE", default_value = "256Mi")]
    source_memory: ByteSize,
    /// A host that the Notifiers of tenants may reach, such as hooks.slack.com or *.example.com. May be repeated
    #[arg(long, value_name = "HOST")]
    notify_host: Vec<Host>,
    /// How long the history keeps an entry
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = arguments::duration)]
    history_age: Duration,
    /// How much all entries may take together. Past it, the namespaces with the most lose their oldest
    #[arg(long, value_name = "SIZE", default_value = "256Mi")]
    history_size: ByteSize,
    /// Take the Environments labelled joomiz.io/shard=NAME, and not the unlabelled ones
    #[arg(long, value_name = "NAME", value_parser = shard_name)]
    shard: Option<String>,
    /// How long a successor waits for a leader that has fallen silent
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = clap::value_parser!(u16).range(1..))]
    lease_seconds: u16,
    /// Names this Pod among all. After a crash, its next operator then takes the Lease back at once
    #[arg(long, value_name = "ID", env = "JOOMIZ_POD")]
    pod: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    log_format: Format,
}

/// It has to fit in a label, and in the name of a Lease.
fn shard_name(text: &str) -> Result<String, &'static str> {
    let is_valid = (1..=40).contains(&text.len())
        && text.trim_matches('-') == text
        && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if is_valid { Ok(text.to_owned()) } else { Err("use up to 40 of a-z and 0-9, with - between them") }
}

pub async fn run(connection: &Connection, args: Args) -> Result<(), Error> {
    // Libraries log the bodies that they handle, and those hold secrets.
    let only_ours = Targets::new().with_target("joomiz", Level::INFO);
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let log = match args.log_format {
        Format::Text => log.with_ansi(std::io::stderr().is_terminal()).boxed(),
        Format::Json => log.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(log).with(only_ours).init();

    if let Some(missing) = args.provider_dir.iter().find(|folder| !folder.is_dir()) {
        return Err(format!("--provider-dir {} is not a folder", missing.display()).into());
    }
    let cluster = Cluster::new(connection.config().await?).map_err(|error| describe(&error))?;
    let namespace = connection.namespace.clone().unwrap_or_else(|| OPERATOR_NAMESPACE.to_owned());
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            tracing::info!("stopping once the running calls are recorded");
            stop.cancel();
        });
    }
    let module_registry =
        args.module_registry.or(args.provider_registry.clone()).map(|host| host.to_lowercase());
    let sources = Sources {
        folders: args.provider_dir,
        mirror: args.provider_mirror,
        registry: args.provider_registry,
    };
    let provider_limits = PoolLimits {
        processes: args.max_providers.get().into(),
        memory: args.provider_memory.map_or(u64::MAX, |size| size.as_u64()),
    };
    let lease_duration = Duration::from_secs(args.lease_seconds.into());
    let options = Options {
        namespace,
        listen: args.listen,
        provider_sources: sources,
        provider_limits,
        module_registry,
        source_memory: args.source_memory.as_u64().try_into()?,
        shard: args.shard,
        pod: args.pod,
        lease_duration,
        history: Retention { age: args.history_age, bytes: args.history_size.as_u64().try_into()? },
        notify_hosts: args.notify_host,
    };
    Ok(operator::run(cluster, options, stop).await?)
}
