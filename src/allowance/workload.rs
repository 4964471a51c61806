//! Where and when a task runs.
//!
//! The tasks of one namespace and lane are polled one at a time, so the runtime's scheduler goes round the
//! namespaces, however many tasks each has. A job that is not small is polled on a blocking thread, one for each
//! namespace and lane, and there the kernel goes round them. A task that waits holds no thread and no turn.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Account, FairSemaphore, Limits};

/// A Preview's file is unreviewed, so it never waits in one queue with the Environments of its namespace.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Environments,
    Previews,
}

type NamespaceAndLane = (Arc<str>, Lane);

pub struct Workload {
    limits: Arc<Limits>,
    pub memory: Arc<FairSemaphore>,
    turns: Mutex<HashMap<NamespaceAndLane, Weak<Turns>>>,
}

#[derive(Default)]
struct Turns {
    /// Holds the CPU time since the other namespaces were last let in.
    shared: tokio::sync::Mutex<Duration>,
    own_thread: Arc<tokio::sync::Mutex<()>>,
}

/// Keeps a wake-up that comes while the task waits for its turn, or is being polled on another thread.
#[derive(Default)]
struct Alarm(Notify);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

struct Task<F> {
    work: Pin<Box<F>>,
    account: Box<Account>,
    waker: Waker,
}

impl<F: Future> Task<F> {
    fn poll(mut self) -> (Self, Poll<F::Output>, Duration) {
        let (account, polled, took) =
            self.account.count(|| self.work.as_mut().poll(&mut Context::from_waker(&self.waker)));
        (Self { account, ..self }, polled, took)
    }
}

impl Workload {
    pub fn new(limits: Limits) -> Self {
        Self {
            memory: FairSemaphore::new(limits.memory_of_all, limits.memory_of_a_namespace),
            limits: Arc::new(limits),
            turns: Mutex::default(),
        }
    }

    fn turns(&self, namespace: &Arc<str>, lane: Lane) -> Arc<Turns> {
        let mut all = self.turns.lock();
        let key = (namespace.clone(), lane);
        if let Some(turns) = all.get(&key).and_then(Weak::upgrade) {
            return turns;
        }
        if all.len() == all.capacity() {
            all.retain(|_, turns| turns.strong_count() > 0);
        }
        let turns = Arc::default();
        all.insert(key, Arc::downgrade(&turns));
        turns
    }

    /// Runs `work` to its end, with an account of its own.
    pub fn run<F>(
        &self,
        namespace: &Arc<str>,
        lane: Lane,
        work: F,
    ) -> impl Future<Output = F::Output> + use<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let turns = self.turns(namespace, lane);
        let time_slice = self.limits.time_slice;
        let alarm = Arc::<Alarm>::default();
        let account = Account::new(self.limits.clone(), self.memory.clone(), namespace.clone());
        let mut task = Task { work: Box::pin(work), account, waker: alarm.clone().into() };
        async move {
            loop {
                let polled;
                (task, polled) = if task.account.needs_thread {
                    turns.poll_on_own_thread(task).await
                } else {
                    turns.poll_here(task, time_slice).await
                };
                if let Poll::Ready(output) = polled {
                    return output;
                }
                alarm.0.notified().await;
            }
        }
    }
}

impl Turns {
    async fn poll_here<F: Future>(&self, task: Task<F>, time_slice: Duration) -> (Task<F>, Poll<F::Output>) {
        let mut used = self.shared.lock().await;
        let (task, polled, took) = task.poll();
        *used += took;
        if *used > time_slice {
            *used = Duration::ZERO;
            // The turn is held meanwhile, so only other namespaces run.
            tokio::task::yield_now().await;
        }
        (task, polled)
    }

    async fn poll_on_own_thread<F>(&self, task: Task<F>) -> (Task<F>, Poll<F::Output>)
    where
        F: Future<Output: Send> + Send + 'static,
    {
        // The thread takes the turn along, since it goes on even if this future is dropped.
        let turn = self.own_thread.clone().lock_owned().await;
        let thread = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            task.poll()
        });
        match thread.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok((task, polled, _)) => (task, polled),
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}
