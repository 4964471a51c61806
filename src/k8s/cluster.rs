//! The way to the API server.

use std::time::Duration;

use jiff::Timestamp;
use kube::client::Body;
use kube::{Client, Config};

use crate::value::text::with_causes;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The server ends each watch after 290 seconds, so a longer silence means a lost connection.
const WATCH_TIMEOUT: Duration = Duration::from_secs(310);

#[derive(Clone)]
pub struct Cluster {
    pub requests: Client,
    pub watches: Client,
    pub watch_config: Config,
}

impl Cluster {
    pub fn new(config: Config) -> Result<Self, kube::Error> {
        let [requests, watch_config] = [REQUEST_TIMEOUT, WATCH_TIMEOUT].map(|timeout| {
            let mut config = config.clone();
            (config.read_timeout, config.write_timeout) = (Some(timeout), Some(REQUEST_TIMEOUT));
            config
        });
        Ok(Self { requests: requests.try_into()?, watches: watch_config.clone().try_into()?, watch_config })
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
