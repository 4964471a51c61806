//! A Vault server in development mode.

use std::process::Command;

use serde_json::{Value, json};

use super::{Daemon, SECRET, http, provider, tool};

pub struct Vault {
    pub url: String,
    _server: Daemon,
    _home: tempfile::TempDir,
}

impl Vault {
    pub fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new(tool("vault"));
        command
            .env_clear()
            .env("HOME", home.path())
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("VAULT_DEV_ROOT_TOKEN_ID", SECRET);
        command.args(["server", "-dev", "-dev-no-store-token", &format!("-dev-listen-address={address}")]);
        let server = Daemon::start(&mut command, &home.path().join("log"));
        server.announced("Root Token: ");
        Self { url: format!("http://{address}"), _server: server, _home: home }
    }

    /// The provider logs in once, for a token that lasts so many seconds.
    pub fn provider(&self, token_seconds: u32) -> Value {
        provider(
            "vault",
            json!({"address": self.url, "token": SECRET, "max_lease_ttl_seconds": token_seconds}),
        )
    }

    pub fn ask(&self, method: &str, path: &str, body: Value) -> Value {
        let (_, body) =
            http(method, &format!("{}/v1/{path}", self.url), &[("X-Vault-Token", SECRET)], body.to_string());
        serde_json::from_str(&body).unwrap_or_default()
    }
}
