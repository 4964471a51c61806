//! Servers on loopback, and ways to talk to them.

pub mod browser;
mod environment;
mod gate;
mod git;
mod mock;
#[cfg(feature = "aws-tests")]
mod moto;
pub mod neighbours;
mod postgres;
mod process;
mod project;
mod receiver;
mod rest;
mod team;
mod tofu;
mod user;
mod vault;
mod world;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

pub use browser::Browser;
pub use environment::{Environment, Status};
pub use gate::Gate;
pub use git::{Git, Repository, copy_folder};
pub use mock::{Fault, Mock};
#[cfg(feature = "aws-tests")]
pub use moto::Moto;
pub use postgres::Postgres;
pub use process::{Daemon, Output, is_running, run, signal};
pub use project::Project;
pub use receiver::Receiver;
pub use rest::Rest;
pub use team::{Team, provider};
pub use tofu::Tofu;
pub use user::User;
pub use vault::Vault;
pub use world::World;

/// Tests put this into every secret. No status, event, log or plan may ever hold it.
pub const SECRET: &str = "hunter2-s3cr3t";

pub const JOOMIZ: &str = match option_env!("OPTIMIZED_JOOMIZ") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_joomiz"),
};

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn example(path: &str) -> String {
    std::fs::read_to_string(in_project("examples").join(path)).unwrap()
}

pub fn tool(name: &str) -> PathBuf {
    let paths = ["env", "providers", "deploy", "browser", "aws"]
        .map(|set| in_project(&format!(".tools/{set}/bin/{name}")));
    paths
        .into_iter()
        .find(|path| path.exists())
        .unwrap_or_else(|| panic!("{name} is not installed: run `make test-tools`"))
}

/// The folders of Terraform providers that are installed.
pub fn provider_folders() -> Vec<PathBuf> {
    let folders = ["providers", "more-providers", "old-providers", "aws"]
        .map(|set| in_project(&format!(".tools/{set}/plugins")));
    folders.into_iter().filter(|folder| folder.exists()).collect()
}

/// The `spec` of a manifest among the examples.
pub fn example_spec(path: &str) -> Value {
    serde_yaml::from_str::<Value>(&example(path)).unwrap()["spec"].take()
}

/// For a program that can't choose one itself. It lies below those that the kernel gives out.
pub fn free_port() -> u16 {
    let ports = std::iter::repeat_with(|| rand::random_range(10_000..32_000));
    ports.take(1000).find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// Serves on a free port until the tests end, and returns the URL.
pub fn serve(routes: axum::Router) -> String {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(axum::serve(listener, routes).into_future());
    url
}

/// One request to a server of the tests' own: the status code and the body.
pub fn http(method: &str, url: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> (u16, String) {
    RUNTIME.block_on(async {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = client.request(method.parse().unwrap(), url).body(body.as_ref().to_vec());
        let response = headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, *value))
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}

/// Waits until `attempt` works. The limit only ends a test that has failed.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + Duration::from_secs(if cfg!(feature = "aws-tests") { 400 } else { 240 });
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(last) => assert!(Instant::now() < deadline, "gave up waiting: {last}"),
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| holds().then_some(()).ok_or_else(|| what.to_owned()));
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is missing from:\n{}", text.as_ref());
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: &str) {
    assert!(!text.as_ref().contains(part), "{part:?} should not be in:\n{}", text.as_ref());
}

/// The Environment `test` in a new namespace, which has a mock of its own.
pub fn with_mock(namespace: &str, file: &str) -> (Environment, Mock) {
    let mock = Mock::start();
    (Team::new(namespace).with_mock(&mock).environment("test", file), mock)
}
