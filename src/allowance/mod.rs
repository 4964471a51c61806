//! Keeps the work on users' files within bounds, and shares what is scarce fairly among namespaces.
//!
//! A task that runs through a [`Workload`] has an account of the CPU time and the memory that it takes. Its
//! namespace takes turns with the others, and work that is not small leaves the threads that all share.
//!
//! Parsing, planning and rendering run within [`bounded`], and call [`checkpoint`] as they go. Past the
//! allowance, a checkpoint unwinds to `bounded`, which returns an error. So code needs no error path for it, and
//! no half-finished result can pass for a whole one. Outside a `Workload`, none of this has any effect.

mod account;
mod fair_semaphore;
mod meter;
mod round_robin;
#[cfg(test)]
mod tests;
mod workload;

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::Poll;

use self::account::{Account, Interruption};
pub use self::account::{Limits, Overdraft};
pub use self::fair_semaphore::{FairSemaphore, Permit};
pub use self::round_robin::{Queue, RoundRobin};
pub use self::workload::{Lane, Workload};

/// The work was given up, since other files hold the memory that it needs. It has to let go of all that it
/// holds and start again as a new [`job`], after [`wait_for_memory`].
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("other files hold the memory that this one needs")]
pub struct Crowded;

/// Runs one reconcile, or one attempt at a Preview, on a new allowance.
pub async fn job<T>(work: impl Future<Output = T>) -> T {
    Account::with(Account::begin_job);
    let result = work.await;
    Account::with(Account::end_job);
    result
}

/// Waits for the namespace's turn, if the last job was [`Crowded`] out. Returns true if it was.
pub async fn wait_for_memory() -> bool {
    let Some(Some(reservation)) = Account::with(Account::reservation) else { return false };
    let permit = reservation.await;
    Account::with(|account| account.hold(permit));
    true
}

/// Claims memory for the rest of the job. Call it before work that can't be given up halfway.
pub fn reserve(bytes: usize) -> Result<(), Crowded> {
    if Account::with(|account| account.reserve(bytes)) == Some(false) { Err(Crowded) } else { Ok(()) }
}

/// Call it before long work that has no checkpoints.
pub async fn leave_shared_threads() {
    if Account::with(|account| !std::mem::replace(&mut account.needs_thread, true)) == Some(true) {
        tokio::task::yield_now().await;
    }
}

/// Gives a job that lasts, such as an apply, a new allowance for the next version of its file.
pub fn renew() {
    Account::with(Account::renew);
}

/// Adds the time for so many resources, or for so many KiB of a file.
pub fn extend(units: usize) {
    Account::with(|account| account.extend(units));
}

/// Adds memory, up to half as much again.
pub fn extend_memory(bytes: usize) {
    Account::with(|account| account.extend_memory(bytes));
}

/// Runs `work` within the job's allowance. It may be dropped and begun again, so it must change nothing.
pub async fn bounded<T, F: Future<Output = T>>(
    work: impl Fn() -> F,
) -> Result<Result<T, Overdraft>, Crowded> {
    loop {
        match attempt(work()).await {
            Ok(result) => return Ok(Ok(result)),
            Err(Interruption::Overdraft(overdraft)) => return Ok(Err(overdraft)),
            Err(Interruption::Crowded) => return Err(Crowded),
            Err(Interruption::NeedsThread) => tokio::task::yield_now().await,
        }
    }
}

async fn attempt<T>(work: impl Future<Output = T>) -> Result<T, Interruption> {
    let mut work = Some(Box::pin(work));
    poll_fn(|context| {
        Account::with(|account| account.set_bounded(true));
        let polled = catch_unwind(AssertUnwindSafe(|| {
            // Taken out, so that unwinding drops it while the account still counts what that frees.
            let mut running = work.take().expect("no future is polled after its end");
            checkpoint();
            let polled = running.as_mut().poll(context);
            work = Some(running);
            polled
        }));
        Account::with(|account| account.set_bounded(false));
        match polled.map_err(|payload| payload.downcast::<Interruption>()) {
            Ok(polled) => polled.map(Ok),
            Err(Ok(interruption)) => Poll::Ready(Err(*interruption)),
            Err(Err(panic)) => resume_unwind(panic),
        }
    })
    .await
}

/// Call it in every loop whose length a user decides. It costs about as much as a look at the clock.
pub fn checkpoint() {
    if let Some(Err(interruption)) = Account::with(Account::check) {
        resume_unwind(Box::new(interruption));
    }
}
