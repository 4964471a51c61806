//! The controller: watches, scheduling, approval, status, and Secrets as the record's store.

mod approval;
mod assembly;
mod cluster;
mod conditions;
mod context;
mod environments;
mod events;
mod fit;
mod health;
mod outlook;
mod pace;
mod preview;
mod provisioners;
mod published;
mod reconcile;
mod records;
mod reporter;
mod seal;
mod server;
mod sources;
mod status;
mod store;
mod survey;
mod tracked;
mod unasked;
mod watched;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use self::cluster::{Cluster, describe};
use self::provisioners::Registry;
use self::seal::Sealer;
use self::server::Metrics;
pub use self::store::Archive;
use self::tracked::Tracker;
pub use self::watched::Watched;
use crate::backends::terraform::Pool;

const OWN_NAMESPACE: &str = "An Environment can use the Secrets of its namespace, and this one holds Joomiz's \
                             records and credentials. Move it to another namespace.";

pub struct Options {
    /// Holds records and credentials.
    pub namespace: String,
    pub listen: SocketAddr,
    pub providers: Arc<Pool>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("can't listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    #[error(transparent)]
    Key(#[from] seal::Error),
}

/// What all Environments share.
struct Operator {
    cluster: Cluster,
    namespace: String,
    sealer: Sealer,
    archive: Arc<Archive>,
    providers: Arc<Pool>,
    secrets: Arc<Tracker<Secret>>,
    config_maps: Arc<Tracker<ConfigMap>>,
    namespaces: Arc<Tracker<Namespace>>,
    registry: watch::Sender<Registry>,
    metrics: Arc<Metrics>,
    stop: CancellationToken,
}

/// Runs until `stop` is cancelled and the calls that were running have been recorded.
pub async fn run(cluster: Cluster, options: Options, stop: CancellationToken) -> Result<(), Error> {
    let listener =
        TcpListener::bind(options.listen).await.map_err(|error| Error::Listen(options.listen, error))?;
    let metrics = Arc::new(Metrics::default());
    let _server = AbortOnDropHandle::new(tokio::spawn(server::serve(listener, metrics.clone())));
    let Some(sealer) = stop.run_until_cancelled(Sealer::load(&cluster, &options.namespace)).await else {
        return Ok(());
    };
    let operator = Arc::new(Operator {
        archive: Arc::new(Archive::new(&cluster, &options.namespace)),
        namespace: options.namespace,
        sealer: sealer?,
        providers: options.providers,
        secrets: Tracker::new(&cluster),
        config_maps: Tracker::new(&cluster),
        namespaces: Tracker::new(&cluster),
        registry: watch::Sender::default(),
        cluster,
        metrics,
        stop,
    });
    // An Environment that started before these were known would report errors that aren't there.
    let start = async {
        let trackers =
            tokio::join!(operator.secrets.start(), operator.config_maps.start(), operator.namespaces.start());
        (trackers, provisioners::start(operator.clone()).await)
    };
    if let Some(_watches) = operator.stop.run_until_cancelled(start).await {
        let _previews = AbortOnDropHandle::new(tokio::spawn(preview::run(operator.clone())));
        environments::run(&operator).await;
    }
    Ok(())
}
