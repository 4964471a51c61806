//! A step's calls to its backend: retried while their errors are transient, and only past the gate.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use rand::RngExt;
use tokio::time::Instant;

use super::StepRun;
use crate::engine::apply::check::outdated;
use crate::engine::apply::gate::Exemption;
use crate::engine::{Gate, Store};
use crate::model::{Binding, ResourceId, ambient};
use crate::provisioner::{
    Admission, Call, Caller, Dependency, Directory, Error, Failure, PartialState, Purpose, Served,
};

const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// About half a minute to a minute in all. After that the step fails, and is part of a new plan.
fn backoff() -> ExponentialBackoff {
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(7);
    backoff.with_jitter().with_jitter_seed(ambient::rng().random()).build()
}

/// One try at a change, with the Provisioner as it is at that time.
pub struct Attempt {
    pub served: Served,
    caller: Caller,
    dependencies: Vec<Dependency>,
}

impl Attempt {
    pub fn call(&self) -> Call<'_> {
        Call { dependencies: &self.dependencies, ..self.served.call(&self.caller) }
    }
}

/// Lets the first request of an attempt pass only if the gate does. Later ones only follow it up.
struct Ticket {
    gate: Arc<Gate>,
    id: ResourceId,
    exemption: Exemption,
    is_used: AtomicBool,
}

#[async_trait]
impl Admission for Ticket {
    async fn admit(&self) -> bool {
        if !self.is_used.load(Ordering::Relaxed) && !self.gate.admits(&self.id, self.exemption).await {
            return false;
        }
        self.is_used.store(true, Ordering::Relaxed);
        true
    }
}

/// A change that was given up, with what all of its attempts together may have done.
pub struct GivenUp {
    pub error: Error,
    pub left: PartialState,
    /// A request got no answer, so its effect may still come.
    pub may_still_land: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Harmless,
    /// A second call could make a second object.
    OnlyIfUnsent,
}

impl<S: Store> StepRun<'_, S> {
    /// Gives up a wait or a read as soon as the gate refuses this step.
    pub(super) async fn unless_refused<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.run.gate.refuses(self.id, self.exemption) => Err(Error::Stopped),
            result = work => result,
        }
    }

    /// Waits before the next attempt, or returns the error if there is to be none.
    async fn pause_after(&self, error: Error, pauses: &mut ExponentialBackoff) -> Result<(), Error> {
        match (&error, pauses.next()) {
            (Error::Transient { retry_after, .. }, Some(pause)) => {
                let pause = pause.max(retry_after.unwrap_or_default()).min(LONGEST_PAUSE);
                self.unless_refused(self.run.context.caller.pause(pause)).await
            }
            _ => Err(error),
        }
    }

    async fn serve_from(&self, directory: &Directory, binding: &Binding) -> Result<Served, Error> {
        let caller = &self.run.context.caller;
        let Binding { type_name, provisioner, configuration, .. } = binding;
        directory.served_by(caller, provisioner, configuration, type_name, Purpose::of(self.id)).await
    }

    /// The Provisioner with its newest credentials. If it has another target by now, the apply keeps the one
    /// that it began with.
    async fn serve_once(&self, binding: &Binding) -> Result<Served, Error> {
        for directory in [&self.run.provisioners(), &self.run.context.directory] {
            let served = self.serve_from(directory, binding).await?;
            if served.binding == *binding {
                return Ok(served);
            }
        }
        Err(outdated("the Provisioner's target has changed"))
    }

    pub(super) async fn serve(&self, binding: &Binding) -> Result<Served, Error> {
        self.read(binding, async |served| Ok(served)).await
    }

    /// Whether the Provisioner has been given other credentials or settings since it was `served`.
    async fn is_renewed(&self, served: &Served) -> bool {
        self.serve_once(&served.binding).await.is_ok_and(|now| !now.has_the_backend_of(served))
    }

    /// Makes a call that changes nothing.
    pub(super) async fn read<T, F>(&self, binding: &Binding, call: impl Fn(Served) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut pauses = backoff();
        loop {
            let error = match self.unless_refused(self.serve_once(binding)).await {
                Err(error) => error,
                Ok(served) => match self.unless_refused(call(served.clone())).await {
                    Ok(value) => return Ok(value),
                    Err(Error::Permanent(_)) if self.is_renewed(&served).await => continue,
                    Err(error) => error,
                },
            };
            self.pause_after(error, &mut pauses).await?;
        }
    }

    /// Makes a call that changes something. Once its request is sent, the gate no longer cuts it short.
    pub(super) async fn change<T, E, F>(
        &self,
        binding: &Binding,
        repeat: Repeat,
        call: impl Fn(Attempt) -> F,
    ) -> Result<T, GivenUp>
    where
        E: Into<Failure>,
        F: Future<Output = Result<T, E>>,
    {
        let mut pauses = backoff();
        let mut left = PartialState::Nothing;
        let mut may_still_land = false;
        let error = loop {
            let served = match self.serve(binding).await {
                Ok(served) => served,
                Err(error) => break error,
            };
            let ticket = Arc::new(Ticket {
                gate: self.run.gate.clone(),
                id: self.id.clone(),
                exemption: self.exemption,
                is_used: AtomicBool::new(false),
            });
            let caller = Caller { admission: Some(ticket.clone()), ..self.run.context.caller.clone() };
            let dependencies = self.dependencies(&served).await;
            let started = Instant::now();
            let failure: Failure = match call(Attempt { served: served.clone(), caller, dependencies }).await
            {
                Ok(value) => return Ok(value),
                Err(failure) => failure.into(),
            };
            self.may_have_sent.fetch_or(ticket.is_used.load(Ordering::Relaxed), Ordering::Relaxed);
            match failure.left {
                _ if !ticket.is_used.load(Ordering::Relaxed) => {}
                PartialState::Nothing => {}
                PartialState::Unknown => {
                    let is_overdue = started.elapsed() >= served.budget.limits.apply_timeout;
                    may_still_land |=
                        is_overdue || matches!(failure.error, Error::Transient { .. } | Error::Stopped);
                    left = PartialState::Unknown;
                }
                object => {
                    left = object;
                    break failure.error;
                }
            }
            if repeat == Repeat::OnlyIfUnsent && !matches!(left, PartialState::Nothing) {
                break failure.error;
            }
            // The old credentials may have been revoked during the call.
            if matches!(failure.error, Error::Permanent(_)) && self.is_renewed(&served).await {
                continue;
            }
            if let Err(error) = self.pause_after(failure.error, &mut pauses).await {
                break error;
            }
        };
        Err(GivenUp { error, left, may_still_land })
    }
}
