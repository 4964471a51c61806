//! Who may use the page: only a browser that has been given a printed address.
//!
//! A session is no cookie, since a browser sends those to every port of a host, and so to other local users' servers.
//! The script keeps it in its origin's storage and sends it in a header, which no other origin can.

use std::net::SocketAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderName};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::watch;

/// Comparing digests tells nothing of a secret by its timing.
type Fingerprint = [u8; 32];

fn fingerprint(secret: &str) -> Fingerprint {
    Sha256::digest(secret).into()
}

fn secret() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}

pub struct Door {
    address: SocketAddr,
    token: Mutex<Fingerprint>,
    sessions: Mutex<Vec<Fingerprint>>,
    printed: watch::Sender<String>,
}

impl Door {
    pub fn new(address: SocketAddr) -> Self {
        let door = Self {
            address,
            token: Mutex::default(),
            sessions: Mutex::default(),
            printed: watch::Sender::default(),
        };
        *door.token.lock() = door.new_token();
        door
    }

    /// The address with the token that is still unused.
    pub fn addresses(&self) -> watch::Receiver<String> {
        self.printed.subscribe()
    }

    fn new_token(&self) -> Fingerprint {
        let token = secret();
        // A browser sends the part after # to no server.
        self.printed.send_replace(format!("http://{}/#token={token}", self.address));
        fingerprint(&token)
    }

    /// Returns a session, and uses the token up.
    pub fn exchange(&self, token: &str) -> Option<String> {
        let mut unused = self.token.lock();
        if fingerprint(token) != *unused {
            return None;
        }
        *unused = self.new_token();
        let session = secret();
        self.sessions.lock().push(fingerprint(&session));
        Some(session)
    }

    /// Another site can point a name of its own at loopback, and is then known by that name.
    pub fn is_for_us(&self, headers: &HeaderMap) -> bool {
        let Some(host) = text(headers, HOST) else { return false };
        let own = [self.address.to_string(), format!("localhost:{}", self.address.port())];
        let is_own = own.iter().any(|it| it == host || it.strip_suffix(":80") == Some(host));
        is_own && (!headers.contains_key(ORIGIN) || text(headers, ORIGIN) == Some(&format!("http://{host}")))
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let session = text(headers, AUTHORIZATION).and_then(|it| it.strip_prefix("Bearer "));
        session.is_some_and(|it| self.sessions.lock().contains(&fingerprint(it)))
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
