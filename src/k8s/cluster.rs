//! The way to the API server.

use std::time::Duration;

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
        _ => true,
    }
}
