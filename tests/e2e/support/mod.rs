//! Servers on loopback, and ways to talk to them.

mod environment;
mod mock;
mod postgres;
mod process;
mod team;
mod world;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use environment::Environment;
pub use mock::{Fault, Mock};
pub use postgres::Postgres;
pub use process::{Daemon, Output, run};
pub use team::Team;
pub use world::World;

/// Tests put this into every secret. No status, event, log or plan may ever hold it.
pub const SECRET: &str = "hunter2-s3cr3t";

pub const JOOMIZ: &str = env!("CARGO_BIN_EXE_joomiz");

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn example(path: &str) -> String {
    std::fs::read_to_string(in_project("examples").join(path)).unwrap()
}

pub fn tool(name: &str) -> PathBuf {
    let path = in_project(".tools/env/bin").join(name);
    assert!(path.exists(), "{name} is not installed: run `make tools`");
    path
}

/// Waits until `attempt` works. The limit only ends a test that has failed.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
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
