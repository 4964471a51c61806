//! The way to the API server.

use std::time::Duration;

use kube::{Client, Config};

use crate::backends::with_causes;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The server ends each watch after 290 seconds, so a longer silence means a lost connection.
const WATCH_TIMEOUT: Duration = Duration::from_secs(310);

#[derive(Clone)]
pub struct Cluster {
    pub requests: Client,
    pub watches: Client,
}

impl Cluster {
    pub fn new(config: Config) -> Result<Self, kube::Error> {
        let client = |timeout| {
            let mut config = config.clone();
            (config.read_timeout, config.write_timeout) = (Some(timeout), Some(REQUEST_TIMEOUT));
            Client::try_from(config)
        };
        Ok(Self { requests: client(REQUEST_TIMEOUT)?, watches: client(WATCH_TIMEOUT)? })
    }
}

/// Whether the same request may work later.
pub fn is_passing(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => matches!(status.code, 401 | 408 | 429 | 500..),
        _ => true,
    }
}

pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => with_causes(other),
    }
}
