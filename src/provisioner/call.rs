//! One request to a backend, within its Provisioner's limits.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::budget::Lane;
use super::workspace::Workspaces;
use super::{Budget, Error, LeaderGuard};
use crate::model::{EnvironmentId, Key, Object, TypeName};
use crate::value::Redactor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallKind {
    Read,
    Change,
}

/// Is told of each request: whether it worked, and how long it took.
pub type Observer = Box<dyn Fn(CallKind, bool, Duration) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Priority {
    Approved,
    Background,
}

/// Has the last word before a change is sent, after any wait for the Provisioner's budget.
#[async_trait]
pub trait Admission: Send + Sync {
    async fn admit(&self) -> bool;
}

/// On whose behalf calls are made.
#[derive(Clone)]
pub struct Caller {
    pub environment: EnvironmentId,
    pub service_account: String,
    pub priority: Priority,
    /// The Environment's interval, if nothing else has asked for this read. A costly finding may then be reused.
    pub idle_interval: Option<Duration>,
    /// The Environment's namespace is being deleted, and takes all that is in it along.
    pub namespace_is_ending: bool,
    /// Once cancelled, no request starts. Running changes finish.
    pub stop: CancellationToken,
    /// No change starts while this is in doubt.
    pub leader_guard: LeaderGuard,
    /// Without one, no change is sent.
    pub admission: Option<Arc<dyn Admission>>,
    /// A backend that watches its objects notifies this when one that was read has changed.
    pub alarm: Weak<Notify>,
    /// Every secret that a backend has been given for this Environment, as far as known at the start.
    pub secrets: Arc<Redactor>,
    pub workspaces: Workspaces,
}

impl Caller {
    /// A caller for reads that no Environment waits for, so backends register no watch.
    pub fn background(environment: EnvironmentId, stop: CancellationToken) -> Self {
        Self {
            environment,
            service_account: String::new(),
            priority: Priority::Background,
            idle_interval: None,
            namespace_is_ending: false,
            stop,
            leader_guard: LeaderGuard::default(),
            admission: None,
            alarm: Weak::new(),
            secrets: Arc::default(),
            workspaces: Workspaces::default(),
        }
    }

    /// Waits between two requests.
    pub async fn pause(&self, duration: Duration) -> Result<(), Error> {
        self.stop.run_until_cancelled(tokio::time::sleep(duration)).await.ok_or(Error::Stopped)
    }
}

/// A resource of the same Environment and Provisioner that the subject of a call depends on.
pub struct Dependency {
    pub type_name: TypeName,
    /// None until it is recorded.
    pub key: Option<Key>,
    /// As the plan expects it, or as an apply has recorded it so far.
    pub object: Object,
    /// The same plan creates or replaces it.
    pub is_new: bool,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub caller: &'a Caller,
    pub budget: &'a Arc<Budget>,
    /// Given only to plans and changes, and only for a type that `needs_dependencies`.
    pub dependencies: &'a [Dependency],
}

impl Call<'_> {
    /// Runs a request that changes nothing. It waits for its turn for as long as the backend keeps
    /// answering others, so a backend that hangs fails its whole queue on time.
    pub async fn read<T>(self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let limit = self.budget.limits.read_timeout;
        let silence = || Error::transient(format!("no answer within {limit:?}"));
        let lane = match self.caller.priority {
            Priority::Approved => Lane::ApprovedRead,
            Priority::Background => Lane::BackgroundRead,
        };
        let read = async {
            let mut turn = pin!(self.budget.turn(lane, &self.caller.environment));
            let mut quiet_since = Instant::now();
            let permit = loop {
                tokio::select! {
                    biased;
                    () = sleep_until(quiet_since + limit) => match self.budget.last_answer() {
                        Some(answer) if answer > quiet_since => quiet_since = answer,
                        _ => return Err(silence()),
                    },
                    permit = &mut turn => break permit?,
                }
            };
            let answer = self.timed(CallKind::Read, limit, request).await.ok_or_else(silence)?;
            permit.answered();
            answer
        };
        self.caller.stop.run_until_cancelled(read).await.unwrap_or(Err(Error::Stopped))
    }

    /// Runs a request that changes something. Once begun, it is not cut short by a stop.
    pub async fn change<T, E: From<Error>>(
        self,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let turn = async {
            let permit = self.budget.turn(Lane::Change, &self.caller.environment).await?;
            let Some(admission) = &self.caller.admission else { return Err(Error::Stopped) };
            // Either may wait, so the leadership is checked on both sides of the admission.
            let guard = &self.caller.leader_guard;
            if guard.holds().await && admission.admit().await && guard.holds().await {
                Ok(permit)
            } else {
                Err(Error::Stopped)
            }
        };
        let permit = self.caller.stop.run_until_cancelled(turn).await.ok_or(Error::Stopped)??;
        let answer = self
            .timed(CallKind::Change, self.budget.limits.apply_timeout, request)
            .await
            .ok_or_else(|| self.overdue())?;
        permit.answered();
        answer
    }

    /// Like `change`, for a backend whose late answer still says what was made. At `applyTimeout`
    /// the request gives up its place in the budget but goes on, and `interrupt` starts beside it.
    /// The request is dropped only when `interrupt` ends.
    pub async fn change_or_interrupt<T, E: From<Error>>(
        self,
        request: impl Future<Output = Result<T, E>>,
        interrupt: impl Future<Output = ()>,
    ) -> Result<T, E> {
        let mut request = pin!(request);
        let mut is_running = false;
        let within_limit = self.change(async {
            is_running = true;
            let answer = request.as_mut().await;
            is_running = false;
            answer
        });
        let answer = within_limit.await;
        if !is_running {
            return answer;
        }
        tokio::select! {
            biased;
            late_answer = request => late_answer,
            () = interrupt => answer,
        }
    }

    /// None after the limit.
    async fn timed<T, E>(
        self,
        kind: CallKind,
        limit: Duration,
        request: impl Future<Output = Result<T, E>>,
    ) -> Option<Result<T, E>> {
        let started = Instant::now();
        let answer = timeout(limit, request).await.ok();
        (self.budget.observer)(kind, matches!(answer, Some(Ok(_))), started.elapsed());
        answer
    }

    /// For an error that is kept for each of many resources. Take the backend's own secrets out first.
    pub fn abridged(self, error: Error) -> Error {
        error.abridged(&self.caller.secrets)
    }

    pub fn overdue(self) -> Error {
        let limit = self.budget.limits.apply_timeout;
        Error::Permanent(format!("not finished within the Provisioner's applyTimeout of {limit:?}"))
    }
}
