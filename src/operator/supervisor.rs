//! The tasks without which the operator would look healthy and be blind.

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// Its tasks end with it.
#[derive(Default)]
pub struct Supervisor(FuturesUnordered<BoxFuture<'static, &'static str>>);

impl Supervisor {
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.adopt(name, AbortOnDropHandle::new(tokio::spawn(task)));
    }

    pub fn adopt(&mut self, name: &'static str, task: AbortOnDropHandle<()>) {
        self.0.push(Box::pin(async move {
            _ = task.await;
            name
        }));
    }

    /// Runs `work` to its end. If a task ends or panics first, `stop` is cancelled, and the error names the task.
    pub async fn oversee<T>(
        &mut self,
        stop: &CancellationToken,
        work: impl Future<Output = T>,
    ) -> Result<T, &'static str> {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            biased;
            value = &mut work => Ok(value),
            Some(name) = self.0.next() => {
                stop.cancel();
                work.await;
                Err(name)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_stops_the_work_and_is_named() {
        let stop = CancellationToken::new();
        let mut supervisor = Supervisor::default();
        supervisor.spawn("sound", std::future::pending());
        assert_eq!(supervisor.oversee(&stop, async { 1 }).await, Ok(1));
        supervisor.spawn("faulty", async { panic!("a defect") });
        assert_eq!(supervisor.oversee(&stop, stop.cancelled()).await, Err("faulty"));
    }
}
