//! Start-up, and the controllers of Environments, Previews, Provisioners, AllowedSources, ApplyPolicies and
//! Notifiers.
//!
//! Only the leader reconciles. When it is told to stop, loses its Lease or loses a background task, it starts
//! no further call, records those that are running, and ends.

mod allowed_sources;
mod context;
mod environment;
mod gitops;
mod history;
mod inputs;
mod links;
mod notifier;
mod observer;
mod peers;
mod plan_key;
mod policies;
mod preview;
mod previewed;
mod provisioner;
mod ready;
mod records;
mod registry;
mod render;
mod secrets;
#[cfg(test)]
mod simulation;
mod sources;
mod startup_limiter;
mod states;
mod supervisor;
mod telemetry;
mod vitals;
mod witness;
mod workspaces;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::Api;
use kube::api::ListParams;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::history::OpenDrift;
pub use self::history::Retention;
pub use self::notifier::Host;
use self::notifier::Notifiers;
use self::peers::Peers;
use self::registry::Registry;
use self::startup_limiter::StartupLimiter;
use self::supervisor::Supervisor;
use self::telemetry::metrics::Metrics;
use self::telemetry::server::{self, ReadyProbe};
use self::vitals::Vitals;
use self::workspaces::Disks;
use crate::allowance::{FairSemaphore, Limits, Workload};
use crate::approval::seal::Sealer;
use crate::backends::terraform::{Packages, Pool, PoolLimits, Sources};
use crate::k8s::cache::Cache;
use crate::k8s::election::Election;
use crate::k8s::prefetch::Prefetch;
use crate::k8s::{Cluster, describe};
use crate::provisioner::LeaderGuard;
use crate::source;
use crate::store::{self, RecordIndex};
use crate::value::text::printable;

/// How many Environments may make background requests to the API server at once. One namespace gets half.
const AT_THE_API_SERVER: usize = 32;

const OWN_NAMESPACE: &str = "An Environment can use the Secrets of its namespace, and this one holds Joomiz's \
                             records and credentials. Move it to another namespace.";

pub struct Options {
    /// Holds records and credentials.
    pub namespace: String,
    pub listen: SocketAddr,
    pub provider_sources: Sources,
    pub provider_limits: PoolLimits,
    /// The host for modules whose source names none.
    pub module_registry: Option<String>,
    /// How many bytes the files of all sources may take.
    pub source_memory: usize,
    pub shard: Option<String>,
    /// Names the Pod that this process runs in, if it does.
    pub pod: Option<String>,
    pub lease_duration: Duration,
    pub history: Retention,
    pub notify_hosts: Vec<Host>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("can't listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    #[error("can't start a thread: {0}")]
    Thread(std::io::Error),
    #[error(transparent)]
    Key(#[from] plan_key::Error),
    #[error("can't take part in the election on the Lease {0}: {cause}", cause = describe(.1))]
    Election(String, kube::Error),
    #[error("another operator has taken over the Lease {0}")]
    Deposed(String),
    #[error("{0} has ended, which is a defect; the operator stops, so that another can take over")]
    Task(&'static str),
}

/// What all Environments share.
struct Operator {
    cluster: Cluster,
    namespace: String,
    sealer: Sealer,
    record_index: Arc<RecordIndex>,
    workload: Workload,
    providers: Arc<Pool>,
    sources: Arc<source::Cache>,
    module_registry: Option<String>,
    disks: Disks,
    secrets: Arc<Cache<Secret>>,
    config_maps: Arc<Cache<ConfigMap>>,
    namespaces: Arc<Cache<Namespace>>,
    peers: Arc<Peers>,
    notifiers: Notifiers,
    registry: watch::Sender<Registry>,
    metrics: Arc<Metrics>,
    ready_probe: ReadyProbe,
    shard: Option<String>,
    election: Election,
    leader_guard: LeaderGuard,
    api_places: Arc<FairSemaphore>,
    startup_limiter: StartupLimiter,
    stop: CancellationToken,
}

#[derive(Clone)]
struct Prefetches {
    secrets: Arc<Prefetch<Secret>>,
    namespaces: Arc<Prefetch<Namespace>>,
    open_drift: Option<Arc<OpenDrift>>,
}

/// Runs until `stop` is cancelled and the calls that were running have been recorded.
pub async fn run(cluster: Cluster, options: Options, stop: CancellationToken) -> Result<(), Error> {
    let vitals = Vitals::start().map_err(Error::Thread)?;
    let listener = TcpListener::bind(options.listen).await.and_then(TcpListener::into_std);
    let listener = listener
        .and_then(|listener| vitals.make(|| TcpListener::from_std(listener)))
        .map_err(|error| Error::Listen(options.listen, error))?;
    let metrics = Arc::new(Metrics::default());
    let ready_probe = ReadyProbe::default();
    let mut supervisor = Supervisor::default();
    let server = server::serve(listener, metrics.clone(), ready_probe.clone());
    supervisor.adopt("the HTTP server", vitals.spawn(server));
    let Options {
        namespace,
        provider_sources,
        provider_limits,
        module_registry,
        source_memory,
        shard,
        pod,
        lease_duration,
        history,
        notify_hosts,
        ..
    } = options;
    let election = Election::new(&cluster, &namespace, shard.as_deref(), pod.as_deref(), lease_duration);
    let lease = election.me.lease.clone();
    let lease_client =
        vitals.make(|| cluster.separate_client()).map_err(|error| Error::Election(lease.clone(), error))?;
    let lease_keeper = election.through(lease_client);
    let stand_by = |leader: &str| {
        tracing::info!("standing by while {} holds the Lease {lease}", printable(leader));
        ready_probe.set(true);
    };
    let campaign = async {
        let sealer = plan_key::load(&cluster, &namespace).await?;
        Ok::<_, Error>((
            sealer,
            election.win(stand_by).await.map_err(|error| Error::Election(lease.clone(), error))?,
        ))
    };
    let Some((sealer, until)) = stop.run_until_cancelled(campaign).await.transpose()? else {
        return Ok(());
    };
    tracing::info!("leading, as {} on the Lease {lease}", election.me.identity);
    let (renewal, leader_guard) = LeaderGuard::new(until);
    let record_index = RecordIndex::new(Api::namespaced(cluster.requests.clone(), &namespace));
    tokio::task::spawn_blocking(crate::provisioner::remove_abandoned_sites);
    let counters = metrics.clone();
    let count_renewal = move |reason| _ = counters.provider_renewals(reason).inc();
    let operator = Arc::new(Operator {
        providers: Pool::new(Packages::new(provider_sources), provider_limits, count_renewal),
        sources: source::Cache::new(source::Network(cluster.requests.clone()), source_memory),
        module_registry,
        disks: Disks::default(),
        workload: Workload::new(Limits::default()),
        secrets: Cache::new(&cluster, Some(record_index.clone())),
        config_maps: Cache::new(&cluster, None),
        namespaces: Cache::new(&cluster, None),
        peers: Arc::default(),
        notifiers: Notifiers::new(notify_hosts),
        registry: watch::Sender::new(Registry::new(Vec::new())),
        api_places: FairSemaphore::new(AT_THE_API_SERVER, AT_THE_API_SERVER / 2),
        startup_limiter: StartupLimiter::default(),
        stop: stop.child_token(),
        namespace,
        sealer,
        record_index,
        cluster,
        metrics,
        ready_probe,
        shard,
        election,
        leader_guard,
    });
    // The Lease is kept while the last calls end, so that no successor repeats them.
    supervisor
        .adopt("the renewal of the Lease", vitals.spawn(keep_lease(operator.clone(), lease_keeper, renewal)));
    let result = supervisor.oversee(&operator.stop, lead(&operator, history)).await.flatten();
    drop(supervisor);
    operator.election.resign().await;
    match result {
        Err(task) => Err(Error::Task(task)),
        Ok(()) if stop.is_cancelled() => Ok(()),
        Ok(()) => Err(Error::Deposed(lease)),
    }
}

async fn keep_lease(
    operator: Arc<Operator>,
    election: Election,
    renewal: watch::Sender<tokio::time::Instant>,
) {
    operator.metrics.leader.set(1);
    election.keep(renewal).await;
    operator.metrics.leader.set(0);
    operator.stop.cancel();
    // Losing the Lease is no defect for the supervisor to report.
    std::future::pending().await
}

/// The error names the background task that has ended.
async fn lead(operator: &Arc<Operator>, history: Retention) -> Result<(), &'static str> {
    let mut supervisor = Supervisor::default();
    let Some(prefetches) = operator.stop.run_until_cancelled(start_watches(operator, &mut supervisor)).await
    else {
        return Ok(());
    };
    supervisor.spawn("the controller of Previews", preview::run(operator.clone()));
    supervisor.spawn("the sweeper", sweep(operator.clone(), history));
    supervisor.oversee(&operator.stop, environment::run(operator, prefetches)).await
}

/// Deletes the old entries of the history, and the previewed plans that have expired.
async fn sweep(operator: Arc<Operator>, retention: Retention) {
    if let Err(error) = history::end_orphaned(&operator, None).await {
        tracing::warn!("the history may show an apply as running that has ended: {}", describe(&error));
    }
    loop {
        for result in [history::sweep(&operator, retention).await, previewed::sweep(&operator).await] {
            if let Err(error) = result {
                tracing::warn!("what has expired stays for another hour: {}", describe(&error));
            }
        }
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
}

/// An Environment that started before these were known would report errors that aren't there.
async fn start_watches(operator: &Arc<Operator>, supervisor: &mut Supervisor) -> Prefetches {
    let ((secret_watch, secrets), (config_map_watch, _), (namespace_watch, namespaces)) =
        tokio::join!(operator.secrets.start(), operator.config_maps.start(), operator.namespaces.start());
    supervisor.adopt("the watch of Secrets", secret_watch);
    supervisor.adopt("the watch of ConfigMaps", config_map_watch);
    supervisor.adopt("the watch of namespaces", namespace_watch);
    let client = || operator.cluster.requests.clone();
    let outputs = ListParams::default().fields(&format!("type={}", secrets::OUTPUTS_TYPE));
    let (provisioners, allowed_sources, policies, notifiers, open_drift, peers, ..) = tokio::join!(
        provisioner::start(operator.clone()),
        allowed_sources::start(operator.clone()),
        policies::start(operator.clone()),
        notifier::start(operator.clone()),
        OpenDrift::list(operator),
        operator.peers.start(operator.cluster.watches.clone()),
        secrets.fill(Api::namespaced(client(), &operator.namespace), store::all_heads()),
        secrets.fill(Api::all(client()), outputs),
        namespaces.fill(Api::all(client()), ListParams::default()),
    );
    supervisor.adopt("the controller of Provisioners", provisioners);
    supervisor.adopt("the controller of AllowedSources", allowed_sources);
    supervisor.adopt("the controller of ApplyPolicies", policies);
    supervisor.adopt("the controller of Notifiers", notifiers);
    supervisor.adopt("the watch of all Environments", peers);
    Prefetches { secrets, namespaces, open_drift: open_drift.map(Arc::new) }
}
