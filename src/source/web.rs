//! Requests to the host of one source, and to those that it refers to.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use serde::de::DeserializeOwned;

use super::Error;
use super::room::{Room, SMALL};
use crate::model::is_loopback;
use crate::tls::{self, Verify};
use crate::value::text::{printable, shortened};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 5;
pub const LARGEST_DOCUMENT: usize = 16 << 20;

/// What an AllowedSource's Secret has. It has no `Debug`, so that it shows nowhere.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Trust {
    pub login: Option<Login>,
    /// In the place of the system's.
    pub ca: Option<String>,
    /// For S3, GCS and Azure.
    pub store: BTreeMap<&'static str, String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Login {
    /// Without one, `secret` is a token.
    pub user: Option<String>,
    pub secret: String,
}

pub struct Web<'a> {
    /// The second is for other hosts, for which the source's CA says nothing.
    clients: [Client; 2],
    pub home: Url,
    login: Option<&'a Login>,
    pub room: &'a Room,
}

/// A server elsewhere must not send the operator to its own loopback.
fn may_follow(home: &Url, url: &Url) -> bool {
    if is_loopback(url) {
        is_loopback(home)
    } else {
        url.scheme() == "https" || url.origin() == home.origin()
    }
}

pub fn client(ca: Option<&str>, redirects: Policy) -> Result<Client, Error> {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls::client(Verify::IssuerAndName, ca)?.with_no_client_auth())
        // Some Git servers speak their protocol only to an agent whose name starts so.
        .user_agent(concat!("git/joomiz-", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .referer(false)
        .connect_timeout(LONGEST_CONNECT)
        .read_timeout(LONGEST_SILENCE);
    Ok(builder.build()?)
}

impl<'a> Web<'a> {
    pub fn new(home: Url, trust: &'a Trust, room: &'a Room) -> Result<Self, Error> {
        let following = |ca: Option<&str>| {
            let home = home.clone();
            // reqwest takes the login off when a redirect leaves the host.
            let redirects = Policy::custom(move |attempt| match attempt.previous().len() {
                count if count > MOST_REDIRECTS => attempt.error("there are too many redirects"),
                _ if !may_follow(&home, attempt.url()) => {
                    attempt.error("it redirects to an address without TLS, or to loopback")
                }
                _ => attempt.follow(),
            });
            client(ca, redirects)
        };
        Ok(Self {
            clients: [following(trust.ca.as_deref())?, following(None)?],
            home,
            login: trust.login.as_ref(),
            room,
        })
    }

    pub fn anonymous(&self, method: Method, url: &Url) -> Result<RequestBuilder, Error> {
        if !may_follow(&self.home, url) {
            return Err("it refers to an address without TLS, or to loopback".into());
        }
        Ok(self.clients[usize::from(url.origin() != self.home.origin())].request(method, url.clone()))
    }

    /// With the login as it is, if the address is the source's own.
    pub fn get(&self, url: &Url) -> Result<RequestBuilder, Error> {
        match self.login_for(url) {
            Some(Login { user: None, secret }) => Ok(self.anonymous(Method::GET, url)?.bearer_auth(secret)),
            _ => self.with_password(Method::GET, url),
        }
    }

    /// Git servers and OCI registries take a token as a password.
    pub fn with_password(&self, method: Method, url: &Url) -> Result<RequestBuilder, Error> {
        let request = self.anonymous(method, url)?;
        Ok(match self.login_for(url) {
            Some(Login { user, secret }) => {
                request.basic_auth(user.as_deref().unwrap_or("x-access-token"), Some(secret))
            }
            None => request,
        })
    }

    fn login_for(&self, url: &Url) -> Option<&Login> {
        self.login.filter(|_| url.origin() == self.home.origin())
    }

    pub async fn body(&self, mut response: Response, most_bytes: usize) -> Result<Vec<u8>, Error> {
        let too_large = || format!("it is larger than the limit of {} MiB", most_bytes >> 20).into();
        if response.content_length().is_some_and(|length| length > most_bytes as u64) {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            if bytes.len() + chunk.len() > most_bytes {
                return Err(too_large());
            }
            if bytes.len() > SMALL {
                self.room.claim().await;
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// With the address after all redirects, against which the document's links are resolved.
    pub async fn document<T: DeserializeOwned>(&self, url: &Url) -> Result<(T, Url), Error> {
        let response = success(send(self.get(url)?).await?)?;
        let url = response.url().clone();
        Ok((json(&self.body(response, LARGEST_DOCUMENT).await?)?, url))
    }
}

/// An address may hold a signature that grants access, so no error has one.
pub async fn send(request: RequestBuilder) -> Result<Response, Error> {
    Ok(request.send().await.map_err(reqwest::Error::without_url)?)
}

pub fn success(response: Response) -> Result<Response, Error> {
    if response.status().is_success() {
        return Ok(response);
    }
    Err(refusal(response.url().host_str().unwrap_or_default(), response.status()).into())
}

pub fn refusal(host: &str, status: StatusCode) -> String {
    let host = printable(&shortened(host, 100));
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            format!(
                "{host} answers {status}; it may not exist, or need a login in the AllowedSource's secretRef"
            )
        }
        _ => format!("{host} answers {status}"),
    }
}

/// The parser's own message could quote the answer.
pub fn json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(bytes).map_err(|_| "the server's answer doesn't follow the protocol".into())
}

pub fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}
