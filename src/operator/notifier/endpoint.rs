//! Where a Notifier sends. A URL is a secret, so no message here has any part of it, or of an answer's body.

use std::str::FromStr;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Client, Url};

use crate::model::is_loopback;
use crate::tls::{self, Verify};
use crate::value::text::listed;

const LONGEST_REQUEST: Duration = Duration::from_secs(30);

/// A `--notify-host`: a name or `*.` and a domain, with a port unless it is the scheme's own.
#[derive(Clone, Debug)]
pub struct Host(String);

impl FromStr for Host {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_lowercase();
        let name = text.strip_prefix("*.").unwrap_or(&text);
        match Url::parse(&format!("https://{name}")) {
            Ok(url) if !name.contains('*') && authority(&url) == name.trim_end_matches(":443") => {
                Ok(Self(text.trim_end_matches(":443").to_owned()))
            }
            _ => Err("write a host such as hooks.slack.com, *.example.com or chat.example.com:8443"),
        }
    }
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Host {
    fn allows(&self, url: &Url) -> bool {
        let authority = authority(url);
        self.0.strip_prefix('*').map_or(authority == self.0, |domain| authority.ends_with(domain))
    }
}

fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

pub struct Endpoint {
    url: Url,
    client: Client,
}

/// Why a request has failed. Every failure is tried again.
pub struct Failure {
    pub why: String,
    pub retry_after: Duration,
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self { why, retry_after: Duration::ZERO }
    }
}

impl Endpoint {
    /// There are `hosts` if the Notifier is a tenant's.
    pub fn new(url: &str, ca: Option<&str>, hosts: Option<&[Host]>) -> Result<Self, String> {
        let url = Url::parse(url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or("its urlSecretRef names no http or https URL")?;
        match hosts {
            Some([]) => {
                return Err(
                    "the operator has no --notify-host, so a namespace's Notifier may reach none".to_owned()
                );
            }
            Some(hosts) if !hosts.iter().any(|host| host.allows(&url)) => {
                return Err(format!(
                    "the host of its URL is not among the operator's --notify-host: {}",
                    listed(hosts, 10)
                ));
            }
            Some(_) if url.scheme() == "http" && !is_loopback(&url) => {
                return Err("its URL has to begin with https://".to_owned());
            }
            _ => {}
        }
        let client = Client::builder()
            .tls_backend_preconfigured(tls::client(Verify::IssuerAndName, ca)?.with_no_client_auth())
            .user_agent(concat!("joomiz/", env!("CARGO_PKG_VERSION")))
            // A redirect could lead past the list of hosts.
            .redirect(Policy::none())
            .timeout(LONGEST_REQUEST);
        Ok(Self { url, client: client.build().map_err(|error| error.to_string())? })
    }

    pub async fn post(
        &self,
        content_type: &str,
        headers: &[(&str, String)],
        body: String,
    ) -> Result<(), Failure> {
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, content_type).body(body);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let response = request.send().await.map_err(|error| {
            match (error.is_timeout(), error.is_connect()) {
                (true, _) => "the receiver doesn't answer in time",
                (_, true) => "there is no connection to the receiver, or its certificate isn't trusted",
                _ => "the receiver has broken off the request",
            }
            .to_owned()
        })?;
        if response.status().is_success() {
            return Ok(());
        }
        let seconds = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        Err(Failure {
            why: format!("the receiver answers {}", response.status()),
            retry_after: Duration::from_secs(seconds.unwrap_or(0)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_reaches_only_the_listed_hosts() {
        let hosts = ["Chat.example.com", "*.hooks.example", "other.example:8443"]
            .map(|it| it.parse::<Host>().unwrap());
        for (url, is_allowed) in [
            ("https://chat.example.com/a\n", true),
            ("https://chat.example.com:443/a", true),
            ("https://a.b.hooks.example/", true),
            ("https://other.example:8443/", true),
            ("http://chat.example.com/", false),
            ("https://chat.example.com:444/", false),
            ("https://chat.example.com.evil.example/", false),
            ("https://chat.example.com@evil.example/", false),
            ("https://evil.example/.hooks.example", false),
            ("https://evilhooks.example/", false),
            ("https://other.example/", false),
        ] {
            assert_eq!(Endpoint::new(url, None, Some(&hosts)).is_ok(), is_allowed, "{url}");
        }
        for wrong in ["*", "https://a.example", "a.example/path", "a.*.example", ""] {
            assert!(wrong.parse::<Host>().is_err(), "{wrong}");
        }
    }
}
