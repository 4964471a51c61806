//! The way to the API server.

use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use kube::client::Body;
use kube::{Client, Config};
use tokio_util::task::AbortOnDropHandle;

use crate::allowance::FairSemaphore;
use crate::value::text::with_causes;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The server ends each watch after 290 seconds, so a longer silence means a lost connection.
const WATCH_TIMEOUT: Duration = Duration::from_secs(310);

/// Each request that is under way has a connection.
const MOST_REQUESTS: usize = 64;
/// An admission webhook can make all requests in its namespace slow.
const MOST_IN_A_NAMESPACE: usize = 32;

#[derive(Clone)]
pub struct Cluster {
    /// For Joomiz's own objects. Namespaces take turns at a limited number of connections.
    pub requests: Client,
    /// It repeats no request, since that would hold a place in a Provisioner's budget.
    pub for_backends: Client,
    pub watches: Client,
    pub watch_config: Config,
}

impl Cluster {
    pub fn new(config: Config) -> Result<Self, kube::Error> {
        let watch_config = with_timeout(&config, WATCH_TIMEOUT);
        let mut for_backends = with_timeout(&config, REQUEST_TIMEOUT);
        for_backends.default_retry = false;
        Ok(Self {
            requests: bounded(with_timeout(&config, REQUEST_TIMEOUT).try_into()?),
            for_backends: for_backends.try_into()?,
            watches: watch_config.clone().try_into()?,
            watch_config,
        })
    }

    /// A client that waits behind no other request.
    pub fn separate_client(&self) -> Result<Client, kube::Error> {
        with_timeout(&self.watch_config, REQUEST_TIMEOUT).try_into()
    }

    /// When the API server that answers was started, to the second. None if it won't say.
    pub async fn api_server_start(&self) -> Result<Option<Timestamp>, kube::Error> {
        let request =
            http::Request::get("/metrics/slis").body(Body::empty()).map_err(kube::Error::HttpError)?;
        let response = self.requests.send(request).await?;
        let status = response.status();
        if status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS {
            return Err(kube::Error::Service(format!("/metrics/slis answered {status}").into()));
        }
        let seconds =
            response.headers().get("Process-Start-Time-Unix").and_then(|it| it.to_str().ok()?.parse().ok());
        Ok(seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()))
    }
}

fn with_timeout(config: &Config, timeout: Duration) -> Config {
    let mut config = config.clone();
    config.read_timeout = Some(timeout);
    config.write_timeout = Some(REQUEST_TIMEOUT);
    config
}

fn bounded(client: Client) -> Client {
    let places = FairSemaphore::new(MOST_REQUESTS, MOST_IN_A_NAMESPACE);
    let default_namespace = client.default_namespace().to_owned();
    let send = move |request: http::Request<Body>| {
        let mut parts = request.uri().path().split('/').skip_while(|part| *part != "namespaces");
        let place = places.clone().acquire(parts.nth(1).unwrap_or_default().into(), 1);
        let client = client.clone();
        // In a task of its own, so that a caller who waits for its turn at the CPU holds no place meanwhile.
        let task = tokio::spawn(async move {
            let _place = place.await;
            client.send(request).await
        });
        AbortOnDropHandle::new(task).map(|sent| sent.map_err(|error| kube::Error::Service(error.into()))?)
    };
    Client::new(tower::service_fn(send), default_namespace)
}

pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => with_causes(other),
    }
}

/// Whether the same request to the API server may work later.
pub fn is_transient(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => matches!(status.code, 401 | 408 | 429 | 500..),
        // Asking again would give the same request, or the same answer that can't be read.
        kube::Error::SerdeError(error) => error.is_eof(),
        kube::Error::FromUtf8(_) | kube::Error::BuildRequest(_) | kube::Error::HttpError(_) => false,
        _ => true,
    }
}

/// For a list: the kind's CRD is missing, or the right to it.
pub fn is_unserved(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if [403, 404].contains(&status.code))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn requests_are_bounded_and_one_namespace_cant_take_all_places() {
        let arrived = Arc::new(Mutex::new(Vec::new()));
        let server = arrived.clone();
        let hang = move |request: http::Request<Body>| {
            server.lock().push(request.uri().path().to_owned());
            std::future::pending::<Result<http::Response<Body>, kube::Error>>()
        };
        let client = bounded(Client::new(tower::service_fn(hang), "default"));
        let mut under_way = Vec::new();
        for (namespace, in_all) in [("a", 32), ("b", 64), ("c", 64)] {
            for _ in 0..100 {
                let client = client.clone();
                let request = http::Request::get(format!("/api/v1/namespaces/{namespace}/secrets/it"));
                under_way.push(tokio::spawn(async move {
                    client.send(request.body(Body::empty()).unwrap()).await
                }));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            assert_eq!(arrived.lock().len(), in_all);
        }

        // A caller who gives up frees its place, and the namespace that has had none gets it.
        under_way.drain(..100).for_each(|request| request.abort());
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(arrived.lock().iter().filter(|path| path.contains("/c/")).count(), 32);
    }
}
