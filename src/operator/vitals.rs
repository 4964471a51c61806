//! A thread of their own for the Lease and the endpoints, so that no load on the others can hold them up.

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;

pub struct Vitals {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Vitals {
    pub fn start() -> std::io::Result<Self> {
        let runtime =
            Builder::new_multi_thread().worker_threads(1).thread_name("vitals").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// A socket or a client belongs to the runtime that it was made in.
    pub fn make<T>(&self, make: impl FnOnce() -> T) -> T {
        let _entered = self.handle.enter();
        make()
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(self.handle.spawn(task))
    }
}

impl Drop for Vitals {
    /// Dropping a runtime waits for its threads, which no async code may do.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
