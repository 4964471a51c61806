//! Leader election on a Lease.
//!
//! Clocks are never compared: a Lease counts as abandoned once it was seen unchanged for its duration.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::{Cluster, describe, is_transient};

pub fn lease_name(shard: Option<&str>) -> String {
    shard.map_or("joomiz".to_owned(), |shard| format!("joomiz-shard-{shard}"))
}

/// One process, and the Lease that it leads by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leader {
    pub lease: String,
    pub identity: String,
}

/// Tells how long a Lease has been the same.
#[derive(Default)]
pub struct LeaseObserver(Option<(Option<String>, Instant)>);

impl LeaseObserver {
    /// None if it has no holder, or one that has stopped renewing it.
    pub fn holder<'a>(&mut self, lease: &'a Lease) -> Option<&'a str> {
        if self.0.as_ref().is_some_and(|(version, _)| *version != lease.resource_version()) {
            self.0 = None;
        }
        let (_, since) = self.0.get_or_insert_with(|| (lease.resource_version(), Instant::now()));
        let spec = lease.spec.as_ref()?;
        let duration = Duration::from_secs(spec.lease_duration_seconds?.unsigned_abs().into());
        spec.holder_identity.as_deref().filter(|holder| !holder.is_empty() && since.elapsed() < duration)
    }
}

pub struct Election {
    pub api: Api<Lease>,
    pub me: Leader,
    /// With the `_` that ends it.
    pod: Option<String>,
    duration: Duration,
}

impl Election {
    pub fn new(
        cluster: &Cluster,
        namespace: &str,
        shard: Option<&str>,
        pod: Option<&str>,
        duration: Duration,
    ) -> Self {
        let pod = pod.map(|pod| format!("{pod}_"));
        let me = Leader {
            lease: lease_name(shard),
            identity: format!("{}{:016x}", pod.as_deref().unwrap_or_default(), rand::random::<u64>()),
        };
        Self { api: Api::namespaced(cluster.requests.clone(), namespace), me, pod, duration }
    }

    /// The same candidate, whose requests go through `client`.
    pub fn through(&self, client: Client) -> Self {
        let api = Api::namespaced(client, self.api.namespace().unwrap_or_default());
        Self { api, me: self.me.clone(), pod: self.pod.clone(), duration: self.duration }
    }

    fn pause(&self) -> Duration {
        self.duration / 7
    }

    /// A third of the duration is left for clocks that run at different speeds, and for requests on their way.
    fn leads_until(&self, asked: Instant) -> Instant {
        asked + self.duration * 2 / 3
    }

    /// Returns once this process leads, with the time until which it is sure to. `stand_by` is told of each other leader.
    pub async fn win(&self, mut stand_by: impl FnMut(&str)) -> Result<Instant, kube::Error> {
        let mut observer = LeaseObserver::default();
        let mut leader = String::new();
        loop {
            let mut attempt = async || {
                let lease = self.api.get_opt(&self.me.lease).await?;
                // A Pod runs one operator at a time, so an earlier one of this Pod is dead.
                let is_other = |holder: &&str| {
                    *holder != self.me.identity
                        && self.pod.as_ref().is_none_or(|pod| !holder.starts_with(pod))
                };
                if let Some(holder) = lease.as_ref().and_then(|lease| observer.holder(lease)).filter(is_other)
                {
                    if leader != holder {
                        leader = holder.to_owned();
                        stand_by(holder);
                    }
                    return Ok(None);
                }
                let asked = Instant::now();
                self.write(lease, Some(&self.me.identity)).await.map(|_| Some(self.leads_until(asked)))
            };
            let result = attempt().await;
            // The leader couldn't renew either while the API server was away.
            if result.is_err() {
                observer = LeaseObserver::default();
            }
            match result {
                Ok(Some(until)) => return Ok(until),
                Ok(None) => {}
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                // An API server that is starting refuses what it has allowed before.
                Err(error) if is_transient(&error) || !leader.is_empty() => {
                    tracing::warn!("waiting for the API server: {}", describe(&error))
                }
                Err(error) => return Err(error),
            }
            sleep(self.pause()).await;
        }
    }

    /// Renews the Lease, and returns once another has it. An API server that is away ends nothing:
    /// nobody else can win meanwhile, and the leadership is in doubt until it is back.
    pub async fn keep(&self, leader_guard: watch::Sender<Instant>) {
        let mut known = None;
        loop {
            sleep(self.pause()).await;
            let asked = Instant::now();
            let last = known.take();
            let renew = async {
                let lease = if last.is_some() { last } else { self.api.get_opt(&self.me.lease).await? };
                if lease.as_ref().is_none_or(|lease| self.is_mine(lease)) {
                    self.write(lease, Some(&self.me.identity)).await.map(Some)
                } else {
                    Ok(None)
                }
            };
            match timeout(self.duration / 2, renew).await {
                Ok(Ok(None)) => return,
                Ok(Ok(lease)) => {
                    known = lease;
                    leader_guard.send_replace(self.leads_until(asked));
                }
                Ok(Err(error)) => tracing::warn!("the Lease can't be renewed: {}", describe(&error)),
                Err(_) => tracing::warn!("the Lease can't be renewed: the API server doesn't answer"),
            }
        }
    }

    /// Gives the Lease up, so that a successor need not wait for it to run out.
    pub async fn resign(&self) {
        let resign = async {
            // A renewal that was cut short may still land first.
            while let Ok(Some(lease)) = self.api.get_opt(&self.me.lease).await
                && self.is_mine(&lease)
                && self.write(Some(lease), None).await.is_err()
            {}
        };
        _ = timeout(self.duration / 2, resign).await;
    }

    fn is_mine(&self, lease: &Lease) -> bool {
        lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_ref()) == Some(&self.me.identity)
    }

    /// Compare-and-swap.
    async fn write(&self, earlier: Option<Lease>, holder: Option<&str>) -> Result<Lease, kube::Error> {
        let now = Some(MicroTime(Timestamp::now()));
        let kept = earlier
            .as_ref()
            .filter(|lease| self.is_mine(lease))
            .and_then(|lease| lease.spec.as_ref()?.acquire_time.clone());
        let spec = Some(LeaseSpec {
            holder_identity: holder.map(str::to_owned),
            lease_duration_seconds: self.duration.as_secs().try_into().ok(),
            acquire_time: kept.or(now.clone()),
            renew_time: now,
            ..LeaseSpec::default()
        });
        let name = &self.me.lease;
        let params = PostParams::default();
        match earlier {
            Some(lease) => self.api.replace(name, &params, &Lease { spec, ..lease }).await,
            None => {
                self.api
                    .create(
                        &params,
                        &Lease {
                            metadata: ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() },
                            spec,
                        },
                    )
                    .await
            }
        }
    }
}
