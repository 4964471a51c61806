//! The client's requests as a terminal makes them: with `--timeout`, warnings and Ctrl-C.

use std::time::Duration;

use super::Error;
use crate::api::details::{Details, PlanStatus};
use crate::api::status::EnvironmentStatus;
use crate::api::{PreviewSpec, PreviewStatus};
use crate::client::{self, Remote};

#[derive(Clone, Copy, clap::Args)]
pub struct WaitArgs {
    /// How long to wait for the operator, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    timeout: kube::core::Duration,
}

impl WaitArgs {
    pub fn timeout(self) -> Duration {
        self.timeout.into()
    }
}

pub async fn plan_status(
    remote: &Remote,
    status: EnvironmentStatus,
    shows_real: bool,
) -> Result<PlanStatus, Error> {
    client::plan_status(remote, status, shows_real, warn_of_partial).await
}

pub async fn preview(
    remote: &Remote,
    spec: PreviewSpec,
    wait: WaitArgs,
) -> Result<(PreviewStatus, Details), Error> {
    client::preview(remote, spec, wait.timeout(), tokio::signal::ctrl_c(), warn_of_partial).await
}

fn warn_of_partial(error: &Error) {
    eprintln!("warning: only a part is shown, since {error}");
}

/// None if standard input has ended.
pub fn agrees(question: &str) -> Result<Option<bool>, Error> {
    eprint!("\n{question} Type yes: ");
    let mut answer = String::new();
    let bytes = std::io::stdin().read_line(&mut answer)?;
    Ok((bytes > 0).then(|| answer.trim() == "yes"))
}
